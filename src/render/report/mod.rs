//! One HTML page that needs nothing else. What the core says reaches it only as JSON, which the
//! page's script shows as text.

mod data;

use std::io::Write;

use serde_json::Value;

use super::{escape, json};
use crate::analysis::diff::Diff;
use crate::analysis::portrait::Portrait;
use crate::base::Result;

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("style.css");
const SCRIPTS: [&str; 5] = [
    include_str!("common.js"),
    include_str!("icicle.js"),
    include_str!("tables.js"),
    include_str!("charts.js"),
    include_str!("main.js"),
];

/// With the page around it, the data stays under 5 MB.
const LARGEST_DATA: usize = 4_500_000;
/// Lists are cut to this length, and then to half of it until the data fits.
const LONGEST_LIST: usize = 8192;
const LONGEST_TEXT: usize = 600;

/// `diff` ends with the core of `portrait`, and may have no other.
pub fn write(
    out: &mut dyn Write,
    portrait: &Portrait,
    diff: &Diff,
    has_values: bool,
) -> Result<()> {
    let data = json::value(data::PageData::new(portrait, diff, has_values), &[])?;
    // The data goes in last, so that nothing in it is taken for a placeholder.
    let page = PAGE.replace("/*STYLE*/", STYLE).replace("/*SCRIPT*/", &SCRIPTS.concat());
    Ok(out.write_all(page.replace("/*DATA*/", &embed(data)).as_bytes())?)
}

/// JSON of bounded size that cannot end the element that it is in.
fn embed(mut data: Value) -> String {
    let mut longest = LONGEST_LIST;
    loop {
        shorten(&mut data, longest);
        let text = data.to_string().replace('<', "\\u003c");
        if text.len() <= LARGEST_DATA || longest == 1 {
            return text;
        }
        longest /= 2;
    }
}

fn shorten(value: &mut Value, longest: usize) {
    match value {
        Value::String(text) => {
            *text = escape(text).into_owned();
            if let Some((end, _)) = text.char_indices().nth(LONGEST_TEXT) {
                text.replace_range(end.., "…");
            }
        }
        Value::Array(items) => {
            items.truncate(longest);
            items.iter_mut().for_each(|item| shorten(item, longest));
        }
        Value::Object(fields) => fields.values_mut().for_each(|field| shorten(field, longest)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn data_of_any_size_is_cut_to_fit_and_holds_no_markup() {
        let rows = vec![json!({"name": "</script>".repeat(2) + &"<".repeat(900)}); 4000];
        let text = embed(json!({"types": rows}));
        assert!(text.len() <= LARGEST_DATA && !text.contains('<'));
        let kept: Value = serde_json::from_str(&text).unwrap();
        assert_eq!(kept["types"].as_array().unwrap().len(), 1024);
        assert!(kept["types"][0]["name"].as_str().unwrap().starts_with("</script></script>"));
    }
}
