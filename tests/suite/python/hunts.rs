//! Hunts modelled on real reports, each of which must take one command.

use std::env;

use super::{ask, lose_binaries, number, row, script};
use crate::support::{count, fixture, toolbox};

#[apply(trial)]
fn cythons_table_of_tuple_types_is_the_first_retainer() {
    let (cython, run) = (toolbox("cython-0.22"), script("2.7", &[], "cython_tuples.py"));
    let path = env::join_paths([fixture("python"), cython]).unwrap();
    let cores = run.env("PYTHONPATH", path).cores();
    let answers = ask(&cores.core("modules200"), ["summarize retainers /top 1", "count used"]);
    let first = &answers[0]["rows"][0];
    assert_eq!(first["name"], "Cython.Compiler.PyrexTypes.c_tuple_types");
    let freed = number(&answers[1]["bytes"]) - count(&cores.core("cleared"), "used").1;
    assert!(number(&first["bytes"]).abs_diff(freed) < freed / 20, "{first} against {freed}");
}

#[apply(trial)]
fn a_forgotten_reference_and_a_missing_decref_are_found() {
    for version in ["debian", "science"] {
        let cores = script(version, &[], "hidden_reference.py").cores();
        let path = format!("path {}", cores.said("forgotten"));
        let answers = ask(&cores.core("hidden"), [&path, "count overcounted list"]);
        assert_eq!(answers[0]["path"], "__main__.f.defaults[0][2]");
        assert!((1000..=1010).contains(&number(&answers[1]["count"])), "{version}: {}", answers[1]);
    }
}

#[apply(trial)]
fn each_array_has_its_shape_dtype_variable_and_line() {
    // Debian has numpy 1, and the other numpy 2.
    for (version, allocator) in [("debian", "debug"), ("science", "malloc")] {
        let run = script(version, &["-X", "tracemalloc=5"], "numpy_buffers.py");
        let cores = run.env("PYTHONMALLOC", allocator).cores();
        lose_binaries(&cores.core("buffers"));
        let answers = ask(
            &cores.core("buffers"),
            ["summarize buffers", "summarize sites", "summarize types"],
        );
        for (name, bytes, line) in [
            ("ndarray float64 (1000, 1000)  __main__.cache['big']", 8_000_000, 10),
            ("ndarray float32 (1000,)  __main__.cache['small']", 4000, 11),
            (
                "ndarray float64 (1, 1000), a view of (2000, 1000)  __main__.cache['view']",
                16_000_000,
                12,
            ),
        ] {
            let buffer = row(&answers[0], name);
            assert_eq!(buffer["bytes"], bytes);
            assert!(
                buffer["site"].as_str().unwrap().contains(&format!("numpy_buffers.py:{line} ")),
                "{buffer}"
            );
        }
        assert!(answers[1]["rows"][0]["name"].as_str().unwrap().contains("numpy_buffers.py:12 "));
        assert!(number(&row(&answers[2], "tracemalloc overhead")["bytes"]) > 1 << 20);
        assert!(number(&row(&answers[2], "numpy.ndarray")["bytes"]) > 24_000_000);
    }
}

#[apply(trial)]
fn garbage_pins_tensors_until_the_collector_runs() {
    let cores = script("science", &[], "lazy_garbage.py").cores();
    let pinned = ask(&cores.core("pinned"), ["count garbage", "count leaked /minsize 100000"]);
    assert!((240_000_000..241_000_000).contains(&number(&pinned[0]["bytes"])), "{}", pinned[0]);
    assert_eq!(pinned[1]["count"], 0);
    assert!(count(&cores.core("collected"), "garbage").1 < 10_000);
}
