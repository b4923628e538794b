//! R's heap against `gc()` and lobstr, and against what the scripts are written to hold.
//! `scripts/runtime-matrix.sh` runs all releases.

use std::path::Path;
use std::{env, fs};

use serde_json::Value;

use crate::capture::take;
use crate::support::*;

const MB: u64 = 1_000_000;
const VECTOR_HEADER: u64 = 48;

fn with_package(rscript: &Path, script: &str) -> Cores {
    Workload::r_script(rscript, script)
        .with_r_library("cc", "runtimes/package.c", &[])
        .cores_by(take)
}

fn finding<'a>(why: &'a Value, kind: &str) -> &'a Value {
    let found = why["findings"].as_array().unwrap().iter().find(|it| it["kind"] == kind);
    found.unwrap_or_else(|| panic!("no {kind}: {}", why["findings"]))
}

fn check_session(rscript: &Path) -> Cores {
    let cores = with_package(rscript, "session.R");
    for name in ["start", "grown"] {
        let told: Vec<u64> = cores.said(name).split(' ').map(|it| it.parse().unwrap()).collect();
        let described = text(&cores.core(name), "describe allocators").replace(',', "");
        // `gc()` returns its figures in one more vector, of which it counts only the cells.
        assert_says(
            described,
            &[&format!("uses {} Ncells and {} Vcells", told[0] + 1, told[1])],
            &[],
        );
        assert_eq!(count(&cores.core(name), "used /allocator r").0, told[0] + 1);
        assert!(count(&cores.core(name), "garbage").0 < 20);
    }
    let [start, grown, running, dropped] =
        ["start", "grown", "running", "dropped"].map(|it| cores.core(it));
    let grew = step(&start, &grown);
    assert_eq!(
        (&grew["verdict"], &grew["retainers"][0]["name"]),
        (&"used".into(), &"cache$memo".into())
    );

    let large = [
        ("environment(logger)$lines", 50_000 * 8),
        ("model@weights", 300_000 * 8),
        ("model@notes$raw.data", 2 * MB),
        (r#"attr(tagged,"history")"#, 200_000 * 8),
        ("utils:::.CompletionEnv$stash", 400_000 * 8),
        ("tables[[7]]$x", 2000 * 8),
        (r#"cache$memo[["query 77"]]"#, 500 * 8),
        ("fit()$residuals", 3 * MB * 8),
    ];
    for (path, bytes) in large {
        let own =
            blocks(&running, &format!("used /under {path} /size {:x}", VECTOR_HEADER + bytes));
        assert_eq!(own.len(), 1, "{path}");
        assert_says(text(&running, &format!("path {:x}", own[0].0)), &[path], &[]);
    }
    for (path, value) in [
        (r#"cache$memo[["a"]]"#, "c(1.5, NA, 3)"),
        ("cache$memo$a", "c(1.5, NA, 3)"),
        ("nested[[40]]", "list(id = 40.5, values = numeric())"),
        ("counting", "<integer[1000000000], compact_intseq>"),
    ] {
        assert_eq!(text(&start, &format!("print {path}")).trim(), value);
    }
    assert_exports_have(&grown, "$memo");
    assert!(count(&start, "used /under counting").1 < 200);
    assert_eq!(count(&start, "used data.frame /under tables").0, 50);
    assert_says(text(&running, "describe threads"), &["fit ()", "residuals = c("], &[]);

    assert!((24 * MB..27 * MB).contains(&count(&dropped, "garbage").1));
    assert_says(
        finding(&json(&dropped, "why"), "garbage"),
        &["gc()", "numeric"],
        &["cycle", "external"],
    );
    assert_eq!(check(&dropped, &["--max-leaked", "1K"]).0, 0);
    cores
}

fn check_against_lobstr(cores: &Cores) {
    for name in ["tables", "nested", "cache", "logger", "tagged"] {
        let told: u64 = cores.said(name).trim().parse().unwrap();
        let retained = count(&cores.core("start"), &format!("used /under {name}")).1;
        note!("{name}: {retained} of {told}");
        assert!(retained.abs_diff(told) <= told / 50);
    }
}

fn check_handles(rscript: &Path) {
    let cores = with_package(rscript, "handles.R");
    let [start, dropped, collected, preserved] =
        ["start", "dropped", "collected", "preserved"].map(|it| cores.core(it));
    assert_eq!(count(&dropped, "used /allocator glibc /under kept").0, 10);
    assert_eq!(count(&dropped, "garbage /allocator glibc /minsize f0000").0, 40);
    assert_eq!(step(&start, &dropped)["verdict"], "garbage");
    assert_says(finding(&json(&dropped, "why"), "garbage"), &["external pointers", "gc()"], &[]);
    let buffers = |core| count(core, "used /allocator glibc /minsize f4240 /maxsize f5000").0;
    assert_eq!(buffers(&dropped) - buffers(&collected), 40);
    assert_says(&step(&collected, &preserved)["conclusion"], &["R_PreserveObject"], &[]);
}

#[apply(trial)]
fn the_systems_r() {
    let rscript = tool("Rscript");
    require_success(std::process::Command::new(&rscript).args(["-e", "library(lobstr)"]), "lobstr");
    check_against_lobstr(&check_session(&rscript));
}

#[apply(trial)]
fn external_pointers_pin_what_their_finalizers_would_free() {
    check_handles(&tool("Rscript"));
}

#[apply(trial)]
#[ignore = "scripts/runtime-matrix.sh installs the releases"]
fn every_release() {
    for release in ["3.6", "4.5", "4.6"] {
        note!("{release}");
        let rscript = toolbox(&format!("r-{release}/bin/Rscript"));
        let cores = check_session(&rscript);
        if release == "4.5" {
            check_against_lobstr(&cores);
        }
        check_handles(&rscript);
    }
}

#[apply(trial)]
fn dropped_handles_keep_a_devices_memory() {
    let torch = toolbox("torch-2.16.0");
    let (libraries, standins) = (torch.join("torch/lib"), torch.join("standins"));
    let flags = format!(
        "-std=c++20 -I{} -L{} -Wl,--no-as-needed -ltorch_cuda -ltorch_cpu -lc10",
        torch.join("torch/include").display(),
        libraries.display()
    );
    let script = Workload::r_script(&tool("Rscript"), "tensors.R");
    let script =
        script.with_r_library("c++", "runtimes/tensors.cc", &flags.split(' ').collect::<Vec<_>>());
    let script = script.env("LD_LIBRARY_PATH", env::join_paths([libraries, standins]).unwrap());
    let cores = script.env("OMP_NUM_THREADS", "1").cores_by(take);
    let [start, dropped, collected] = ["start", "dropped", "collected"].map(|it| cores.core(it));

    let grew = step(&start, &dropped);
    assert_eq!(grew["verdict"], "garbage");
    assert_says(&grew["conclusion"], &["cuda:0", "503.3 MB of garbage", "gc()"], &[]);
    let why = json(&dropped, "why");
    let garbage = finding(&why, "garbage");
    assert_eq!(
        (&garbage["device"], &garbage["bytes"]),
        (&"cuda:0".into(), &(30 * (16 << 20)).into())
    );
    assert_says(garbage, &["torch_tensor", "Call gc()"], &["gc.collect"]);
    assert_eq!(count(&collected, "used /device cuda:0"), (1, 64 << 20));
    assert_eq!(
        json(&collected, "summarize retainers /device cuda:0")["rows"][0]["name"],
        "weights"
    );
}

#[apply(trial)]
fn r_inside_python_is_one_graph() {
    let python = python("debian");
    require_module(&python, "rpy2");
    let script = Workload::new(python).args(["-B"]).args([fixture("runtimes/embedded.py")]);
    let cores = script.env("PATH", "/usr/bin:/bin").cores_by(take);
    let after = cores.core("after");
    let grew = step(&cores.core("before"), &after);
    assert_says(&grew["conclusion"], &["__main__.samples"], &[]);
    assert_eq!(count(&after, "used /allocator r /under own").0, 1);
    assert!(count(&after, "garbage").1 < MB);
}

#[apply(trial)]
fn a_collection_in_progress_is_told_and_frees_nothing_live() {
    let rounds = env::var("HEAPCORE_CAPTURES").map_or(6, |it| it.parse().unwrap());
    let busy = Workload::r_script(&tool("Rscript"), "busy.R").args([rounds.to_string()]);
    let mut told = 0;
    busy.cores_while_running(|pid, core| {
        take(pid, core);
        let answer = heapcore(&[
            &core,
            &"-c",
            &"count used /under kept",
            &"-c",
            &"count leaked /minsize 400",
        ]);
        assert_says(&answer.stdout, &["600001 allocations", "0 allocations use 0x0 "], &[]);
        told += usize::from(answer.stderr.contains("middle of a collection"));
        // The script looks only at whether it is there.
        fs::write(core, "").unwrap();
    });
    note!("{told} of {rounds} were in a collection");
    assert!(told > 0);
}
