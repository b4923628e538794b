//! pandas, polars, Arrow and odd arrays of numpy's, against their own sizes.

use std::fs;

use serde_json::{Value, json};

use super::{ask, lose_binaries, number, row, script};
use crate::capture;
use crate::support::heapcore;

#[apply(trial)]
fn frames_have_their_shapes_and_columns_and_buffers_their_true_sizes() {
    let cores = script("readers", &[], "data_frames.py").cores_by(capture::take);
    let own: Value = serde_json::from_slice(&fs::read(cores.file("sizes.json")).unwrap()).unwrap();
    let core = cores.core("frames");
    lose_binaries(&core);
    let cell = format!("path {}", cores.said("cell"));
    let answers = ask(&core, ["summarize frames", "summarize buffers /top 0", "why", &cell]);
    let [frames, buffers, why, cell] = &answers[..] else { unreachable!() };

    for (name, shape, heaviest) in [
        ("orders", [200_000, 6], ["comment", "city", "price"]),
        ("plain", [200_000, 4], ["w", "x", "y"]),
    ] {
        let frame = &row(frames, &format!("__main__.{name}"))["frame"];
        assert_eq!(frame["shape"], json!(shape));
        for (index, column) in heaviest.into_iter().enumerate() {
            let (found, told) = (&frame["columns"][index], number(&own[name][column]));
            assert_eq!(found["name"], format!("'{column}'"), "{frame}");
            // Blocks are rounded up.
            assert!((told..told * 5 / 4).contains(&number(&found["bytes"])), "{found} for {told}");
        }
    }
    let trips = &row(frames, "__main__.trips")["frame"];
    assert_eq!(trips["shape"], json!([200_000, 4]));
    assert_eq!(trips["columns"][0]["name"], "'a_name_that_is_too_long_to_lie_inside'");
    assert_eq!(trips["columns"][1]["name"], "'fare'");
    assert!(
        number(&trips["columns"][1]["bytes"]).abs_diff(number(&own["fare"])) < 100_000,
        "{trips}"
    );
    assert_eq!(why["retainers"][0]["name"], "__main__.orders");
    assert_eq!(why["retainers"][0]["frame"]["columns"][0]["name"], "'comment'");
    assert!(!heapcore(&[&"why", &core, &"--no-values"]).stdout.contains("'comment'"));

    let rows = buffers["rows"].as_array().unwrap();
    let named = |part: &'static str| {
        rows.iter().filter(move |it| it["name"].as_str().unwrap().contains(part))
    };
    let in_batches: u64 = named("arrow buffer (4000000,)").map(|it| number(&it["bytes"])).sum();
    assert_eq!(in_batches, own["batches"]);
    assert_eq!(row(buffers, "__main__.series")["bytes"], 8_000_000);
    assert_eq!(named("__main__.windows").count(), 0);
    assert_eq!(row(buffers, "__main__.mapped")["file"], own["file"]);
    assert_eq!(buffers["totals"]["files"]["bytes"], 4_000_000);
    // Elements of 16 bytes, texts of 40 in an arena with room to grow, and one of a million.
    let text = number(&row(buffers, "ndarray StringDType (200000,)  __main__.text")["bytes"]);
    assert!((12_200_000..15_000_000).contains(&text), "{text}");
    assert_eq!(cell["path"], "__main__.grid.flat[6]");
}
