//! One HTML page that needs nothing else. What the core says reaches it only as JSON, which the
//! page's script shows as text.

mod data;
mod fit;
mod growth;
mod picture;

use std::io::Write;

use super::json;
use crate::analysis::diff::Diff;
use crate::analysis::portrait::Portrait;
use crate::base::Result;

const PAGE: &str = include_str!("page.html");
const STYLES: [&str; 3] =
    [include_str!("style.css"), include_str!("narrow.css"), include_str!("print.css")];
const SCRIPTS: [&str; 17] = [
    include_str!("common.js"),
    include_str!("terms.js"),
    include_str!("theme.js"),
    include_str!("table.js"),
    include_str!("tabs.js"),
    include_str!("summary.js"),
    include_str!("memory.js"),
    include_str!("devices.js"),
    include_str!("family.js"),
    include_str!("chart.js"),
    include_str!("growth.js"),
    include_str!("branches.js"),
    include_str!("icicle.js"),
    include_str!("picture.js"),
    include_str!("listings.js"),
    include_str!("maps.js"),
    include_str!("main.js"),
];

/// `diff` ends with the core of `portrait`, and may have no other.
pub fn write(
    out: &mut dyn Write,
    portrait: &Portrait,
    diff: &Diff,
    warnings: &[String],
    has_values: bool,
) -> Result<()> {
    let data = json::value(data::PageData::new(portrait, diff, warnings, has_values), &[])?;
    let page = PAGE.replace("/*STYLE*/", &STYLES.concat()).replace("/*SCRIPT*/", &SCRIPTS.concat());
    // The data goes in last, so that nothing in it is taken for a placeholder.
    Ok(out.write_all(page.replace("/*DATA*/", &fit::embed(data)).as_bytes())?)
}
