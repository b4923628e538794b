//! One HTML page that needs nothing else. What the core says reaches it only as JSON, which the
//! page's script shows as text.

use std::io::Write;

use serde_json::{Value, json};

use super::{caveat, diff, escape, json, why};
use crate::analysis::diff::{Core, Diff};
use crate::analysis::fragmentation::HeapMap;
use crate::analysis::portrait::Portrait;
use crate::analysis::retainers::Tree;
use crate::base::Result;
use crate::graph::Tier;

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
const ROWS_OF_A_STEP: usize = 50;

/// `diff` ends with the core of `portrait`, and may have no other.
pub fn write(
    out: &mut dyn Write,
    portrait: &Portrait,
    diff: &Diff,
    has_values: bool,
) -> Result<()> {
    let Portrait { why, tree, arenas, maps, problems } = portrait;
    let warnings = problems.iter().map(caveat).chain(diff.warnings.iter().cloned());
    let data = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "hasValues": has_values,
        "process": why::process(&why.identity),
        "warnings": warnings.collect::<Value>(),
        "why": why::json(why),
        "branches": branches(tree),
        "arenas": json::rows(&arenas.rows),
        "freeMemory": arenas.remarks.first(),
        "maps": maps.iter().map(map).collect::<Value>(),
        "cores": diff.cores.iter().map(core).collect::<Value>(),
        "diff": diff::json(diff, Some(ROWS_OF_A_STEP)),
        "core": why.identity.name(),
    });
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

/// Each comes after its parent and names it, so that any start of the list is a tree.
fn branches(tree: &Tree) -> Value {
    let branches = tree.branches.iter().zip(tree.parents()).map(|(branch, parent)| {
        let tier = match branch.tier {
            Tier::Leaked => "leaked",
            Tier::Garbage => "garbage",
            _ => "live",
        };
        json!({
            "parent": parent,
            "step": branch.step,
            "type": branch.kind,
            "tier": tier,
            "members": branch.members,
            "count": branch.size.held.count,
            "bytes": branch.size.held.bytes,
            "retained": branch.size.retained.bytes,
        })
    });
    branches.collect()
}

fn map(HeapMap { name, used, free, cell_bytes, cells }: &HeapMap) -> Value {
    json!({"name": name, "used": used.bytes, "free": free.bytes, "cellBytes": cell_bytes, "cells": cells})
}

fn core(Core { identity, footprint, .. }: &Core) -> Value {
    let blocks = &footprint.blocks;
    json!({
        "name": identity.name(),
        "live": blocks.live.totals.bytes,
        "leaked": blocks.leaked.totals.bytes,
        "garbage": blocks.garbage.totals.bytes,
        "free": blocks.free().totals.bytes,
        "writable": footprint.writable.bytes,
    })
}

#[cfg(test)]
mod tests {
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
