//! Reports and exports, read by the programs that they are for.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;
use crate::why::hoard;

const SECRET: &str = "hunter2";

fn output_of(command: &mut Command) -> String {
    let outcome = Outcome::of(command);
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    outcome.stdout
}

fn export(core: &Path, format: &str, output: &Path, options: &[&str]) {
    let mut command = Command::new(HEAPCORE);
    command.arg("export").arg(core).args(["--format", format, "-o"]).arg(output).args(options);
    output_of(&mut command);
}

#[apply(trial)]
fn the_report_keeps_secrets_unless_asked() {
    let cores = hoard();
    let (empty, full, page) = (cores.core("empty"), cores.core("full"), cores.file("page.html"));
    assert_eq!(heapcore(&[&"report", &empty, &full, &"-o", &page]).status, 0);
    let html = fs::read_to_string(&page).unwrap();
    assert!(html.len() < 5_000_000 && !html.contains(SECRET) && !html.contains("hoard.py"));

    assert_eq!(heapcore(&[&"report", &full, &"-o", &page, &"--include-values"]).status, 0);
    let html = fs::read_to_string(&page).unwrap();
    assert!(html.contains(SECRET) && html.contains("hoard.py"));
}

#[apply(trial)]
fn pprof_opens_the_profile_and_its_total_is_the_used_heap() {
    let (go, cores) = (tool("go"), hoard());
    let (core, profile) = (cores.core("full"), cores.file("heap.pb.gz"));
    let pprof = |options: &[&str]| {
        output_of(Command::new(&go).args(["tool", "pprof"]).args(options).arg(&profile))
    };
    export(&core, "pprof", &profile, &[]);
    let (blocks, bytes) = count(&core, "used");
    let top = pprof(&["-top", "-cum", "-unit=B"]);
    assert!(top.contains(&format!(" of {bytes}B total")), "{top}");
    let names: Vec<&str> =
        top.lines().filter_map(|line| line.rsplit_once("%  ")).map(|l| l.1).collect();
    assert_eq!(names[1..3], ["__main__", "__main__.images"], "{top}");
    assert!(pprof(&["-top", "-inuse_objects"]).contains(&format!(" of {blocks} total")));
    assert!(!pprof(&["-raw"]).contains(SECRET));
    export(&core, "pprof", &profile, &["--include-values"]);
    assert!(pprof(&["-raw"]).contains(SECRET));
}

#[apply(trial)]
fn duckdb_queries_two_cores_as_one() {
    let (python, cores) = (toolbox("readers/bin/python"), hoard());
    let ask = |query: &str| -> Value {
        let script =
            "import duckdb, json, sys; print(json.dumps(duckdb.sql(sys.argv[1]).fetchall()))";
        let mut duckdb = Command::new(&python);
        duckdb.args(["-c", script, query]).current_dir(cores.file("fleet"));
        serde_json::from_str(&output_of(&mut duckdb)).unwrap()
    };
    let names = ["empty", "full"];
    for name in names {
        export(&cores.core(name), "parquet", &cores.file("fleet").join(name), &[]);
    }
    for (set, condition) in [
        ("used", "state = 'used'"),
        ("free", "state = 'free'"),
        ("leaked", "reachability = 'leaked'"),
    ] {
        let totals = ask(&format!(
            "SELECT count(*) FILTER ({condition}), coalesce(sum(size) FILTER ({condition}), 0)
             FROM '*/allocations.parquet' JOIN '*/cores.parquet' USING (core_id)
             GROUP BY file ORDER BY file"
        ));
        assert_eq!(totals, json!(names.map(|name| count(&cores.core(name), set))), "{set}");
    }
    let links = ask("SELECT count(*) FROM '*/references.parquet' r
         JOIN '*/allocations.parquet' s ON s.core_id = r.core_id AND s.address = r.source
         JOIN '*/allocations.parquet' t ON t.core_id = r.core_id AND t.address = r.target
         WHERE s.type = '__main__.Link' AND t.type = s.type AND t.owner = s.address");
    assert_eq!(links, json!([[699]]));
    let paths = ask("SELECT path FROM '*/retainers.parquet' ORDER BY bytes DESC LIMIT 2");
    assert_eq!(paths, json!([["__main__.images"], ["__main__.vault[*]"]]));

    export(&cores.core("empty"), "parquet", &cores.file("fleet/one.parquet"), &[]);
    let query =
        "SELECT count(*) FROM (FROM 'one.parquet' INTERSECT FROM 'empty/allocations.parquet')
         UNION ALL SELECT count(*) FROM 'one.parquet'";
    let blocks = count(&cores.core("empty"), "allocations").0;
    assert_eq!(ask(query), json!([[blocks], [blocks]]));
}

#[apply(trial)]
fn four_readers_find_the_same_rows_in_parquet() {
    let python = toolbox("readers/bin/python");
    ["duckdb", "fastparquet", "polars", "pyarrow"]
        .iter()
        .for_each(|name| require_module(&python, name));
    // More blocks than one row group takes.
    let cores = Workload::compile("native/native_heap.c", &[]).args(["140000", "0", "1"]).cores();
    let (core, folder) = (cores.core("native"), cores.file("tables"));
    export(&core, "parquet", &folder, &[]);
    let mut compare = Command::new(python);
    let said = output_of(compare.arg(fixture("readers/compare_parquet.py")).arg(folder));
    let (blocks, bytes) = count(&core, "allocations");
    assert!(blocks > 1 << 17);
    assert_eq!(said, format!("4 tables, {blocks} blocks, {bytes} bytes\n"));
}

#[apply(trial)]
fn no_output_replaces_a_core_or_is_left_half_written() {
    let cores = hoard();
    let (core, page) = (cores.core("empty"), cores.file("page.html"));
    let size = core.metadata().unwrap().len();
    let refusals = [
        heapcore(&[&"report", &core, &"-o", &core]),
        heapcore(&[&"export", &core, &"--format", &"pprof", &"-o", &core]),
        heapcore(&[&"report", &core, &"absent.core", &"-o", &page]),
        heapcore(&[&"report", &core, &"-o", &cores.file("absent/page.html")]),
    ];
    let causes = ["is an input", "is an input", "no such file", "its folder does not exist"];
    for (outcome, cause) in refusals.iter().zip(causes) {
        assert_says(&outcome.stderr, &[cause], &[]);
        assert_eq!((outcome.status, outcome.stderr.lines().count()), (2, 1), "{outcome:?}");
    }
    assert_eq!(core.metadata().unwrap().len(), size);
    assert_eq!(fs::read_dir(cores.file("")).unwrap().count(), 2);
}
