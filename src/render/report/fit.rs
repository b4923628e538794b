//! Cuts the page's data to a size, and notes what it cut.

use std::cmp::Reverse;

use serde_json::{Map, Value, json};

use crate::base::Order;
use crate::base::units::counted;
use crate::render::escape;

/// With the page around it, the data stays under 5 MB.
const LARGEST_DATA: usize = 4_500_000;
/// Lists are cut to this length, and then to half of it until the data fits.
const LONGEST_LIST: usize = 8192;
/// The tables of a step are so many times shorter, since there may be many steps.
const SHORTER_IN_A_STEP: usize = 128;
const LONGEST_TEXT: usize = 1000;
/// The page needs their order. Of all other lists the rows with most bytes stay.
const CUT_AT_THE_END: [&str; 4] = ["branches", "steps", "findings", "groups"];
/// Their lengths are bounded, and each item is needed.
const NEVER_CUT: [&str; 7] = ["pictures", "charts", "names", "layers", "bytes", "cells", "pids"];

/// JSON of bounded size that cannot end the element that it is in. An object whose list was cut has
/// the number and the bytes of the lost items in `omitted`, under the key of the list.
pub fn embed(mut data: Value) -> String {
    tame_texts(&mut data);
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

fn tame_texts(value: &mut Value) {
    match value {
        Value::String(text) => {
            *text = escape(text).into_owned();
            if let Some((end, _)) = text.char_indices().nth(LONGEST_TEXT) {
                let more = counted(text[end..].chars().count() as u64, "more character");
                text.replace_range(end.., &format!("… ({more})"));
            }
        }
        Value::Array(items) => items.iter_mut().for_each(tame_texts),
        Value::Object(fields) => fields.values_mut().for_each(tame_texts),
        _ => {}
    }
}

fn shorten(value: &mut Value, longest: usize) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| shorten(item, longest)),
        Value::Object(fields) => shorten_fields(fields, longest),
        _ => {}
    }
}

fn shorten_fields(fields: &mut Map<String, Value>, longest: usize) {
    let mut omitted = fields.remove("omitted").unwrap_or_default();
    for (key, field) in fields.iter_mut().filter(|(key, _)| !NEVER_CUT.contains(&key.as_str())) {
        if let Some(items) = field.as_array_mut().filter(|it| it.len() > longest) {
            if !CUT_AT_THE_END.contains(&key.as_str()) {
                items.order_by_key(|item| Reverse(weight(item)));
            }
            let (lost, note) = (items.split_off(longest), &mut omitted[key]);
            let bytes = lost.iter().chain([&*note]).map(bytes_of).fold(0, i64::saturating_add);
            let count = note["count"].as_u64().unwrap_or(0) + lost.len() as u64;
            *note = json!({"count": count, "bytes": bytes});
        }
        shorten(field, if key == "steps" { longest.div_ceil(SHORTER_IN_A_STEP) } else { longest });
    }
    if !omitted.is_null() {
        fields.insert("omitted".into(), omitted);
    }
}

fn bytes_of(row: &Value) -> i64 {
    row["bytes"].as_i64().unwrap_or(0)
}

/// A fall weighs as much as a rise. The rows of processes have a PSS instead.
fn weight(row: &Value) -> u64 {
    row["pss"].as_i64().unwrap_or(bytes_of(row)).unsigned_abs()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn embedded(data: Value) -> Value {
        let text = embed(data);
        assert!(text.len() <= LARGEST_DATA && !text.contains('<'));
        serde_json::from_str(&text).unwrap()
    }

    #[test]
    fn data_of_any_size_is_cut_to_fit_holds_no_markup_and_says_what_it_lost() {
        let row = json!({"name": "</script>".repeat(2) + &"<".repeat(1082), "bytes": 3});
        let kept = embedded(json!({"types": vec![row; 4000]}));
        assert_eq!(kept["types"].as_array().unwrap().len(), 512);
        assert_eq!(kept["omitted"]["types"], json!({"count": 3488, "bytes": 3 * 3488}));
        let name = kept["types"][0]["name"].as_str().unwrap();
        assert!(name.starts_with("</script></script>") && name.ends_with("(100 more characters)"));
    }

    #[test]
    fn a_step_keeps_its_largest_changes_in_either_direction() {
        let rows: Vec<_> = (1..=99).chain([-500]).map(|bytes| json!({"bytes": bytes})).collect();
        let kept = embedded(json!({"steps": vec![json!({"types": rows}); 100]}));
        assert_eq!(kept["steps"].as_array().unwrap().len(), 100);
        assert_eq!(kept["steps"][99]["types"][0]["bytes"], -500);
        assert_eq!(kept["steps"][99]["omitted"]["types"], json!({"count": 36, "bytes": 666}));
    }
}
