//! `heapcore diff` on programs that grow in a known way.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::*;

pub fn python_growth(version: &str, name: &str, rounds: &[&str]) -> Cores {
    Workload::script(&python(version), &format!("growth/{name}.py")).args(rounds).cores()
}

fn diff(cores: &[PathBuf], options: &[&str]) -> Outcome {
    Outcome::of(std::process::Command::new(HEAPCORE).arg("diff").args(cores).args(options))
}

fn steps(cores: &Cores, names: &[&str]) -> Value {
    let outcome = diff(&names.iter().map(|name| cores.core(name)).collect::<Vec<_>>(), &["--json"]);
    assert_eq!((outcome.status, outcome.stderr.contains(".core and ")), (0, false), "{outcome:?}");
    outcome.json()["steps"].take()
}

/// Each program adds about a megabyte, in 980 requests.
fn assert_culprit(cores: &Cores, verdict: &str, name: &str) -> Value {
    let mut step = steps(cores, &["0", "1"])[0].take();
    let first = step["retainers"][0].take();
    assert_eq!((step["verdict"].as_str(), first["name"].as_str()), (Some(verdict), Some(name)));
    let share = first["bytes"].as_f64().unwrap() / step["used"]["bytes"].as_f64().unwrap();
    assert!((0.85..1.02).contains(&share), "{first} of {}", step["used"]);
    first
}

macro_rules! culprits {
    ($($language:ident $program:ident: $verdict:literal, $name:literal;)*) => {$(
        #[apply(trial)]
        fn $program() {
            let cores = $language(stringify!($program));
            assert_culprit(&cores, $verdict, $name);
        }
    )*};
}

mod python_culprit {
    use super::*;

    fn old(program: &str) -> Cores {
        python_growth("3.8", program, &[])
    }

    fn debian(program: &str) -> Cores {
        python_growth("debian", program, &[])
    }

    fn new(program: &str) -> Cores {
        python_growth("3.14", program, &[])
    }

    culprits! {
        old memo: "used", "__main__.results";
        debian lru_cache: "used", "__main__.render.<cache>";
        new instances: "used", "__main__.Widget.instances";
        old default_argument: "used", "__main__.remember.__defaults__[0]";
        debian closure: "used", "__main__.handle.<closure>.calls";
        new log_buffer: "used", "logging.root.handlers[0].buffer";
        old listeners: "used", "__main__.bus.listeners['tick']";
        debian backlog: "used", "__main__.jobs.queue";
        new histories: "used", "__main__.users[*].history";
        old two_indexes: "used", "__main__.orders_by_id";
        debian exceptions: "used", "__main__.failures";
        new tasks: "used", "__main__.pending";
        old undo_chain: "used", "__main__.editor.current";
        debian transcript: "used", "__main__.connection.received";
        new local_rows: "used", "__main__.main.<locals>.rows";
        debian cycles: "garbage", "(garbage)";
        old new_alias: "used", "__main__.audit_log";
    }
}

fn cpp(program: &str) -> Cores {
    Workload::compile(&format!("growth/{program}.cpp"), &["-g"]).cores()
}

mod native_culprit {
    use super::*;

    culprits! {
        cpp map_cache: "used", "app::responses";
        cpp sessions: "used", "server->sessions";
        cpp backlog: "used", "backlog";
        cpp callbacks: "used", "callbacks";
        cpp linked_list: "used", "events";
        cpp transcript: "used", "record(int)::transcript";

        cpp shared_cycle: "leaked", "(leaked)";
    }
}

#[apply(trial)]
fn an_object_that_only_a_stack_holds_is_named_by_its_type() {
    let typed = steps(&cpp("local_rows"), &["0", "1"])[0]["retainers"][0].take();
    assert_eq!(typed["name"], "main::batch->rows");
    let cores = Workload::compile("growth/local_rows.cpp", &[]).cores();
    let first = &steps(&cores, &["0", "1"])[0]["retainers"][0];
    let name = first["name"].as_str().unwrap();
    assert!(name.starts_with("(thread 1, ") && name.contains(") Batch"), "{first}");
}

#[apply(trial)]
fn stacks_that_pile_up_are_mappings() {
    let cores = cpp("unjoined_threads");
    let step = &steps(&cores, &["0", "1"])[0];
    assert_eq!(step["verdict"], "mappings");
    assert_eq!(step["ranges"][0]["count"], 19);
    assert!(step["conclusion"].as_str().unwrap().contains(" 19 more stacks"), "{step}");
}

#[apply(trial)]
fn a_session_cache_is_named_with_its_lengths_and_the_changes_are_those_of_count() {
    let interpreter = python("3.11");
    let cores = Workload::script(&interpreter, "python_service.py").args(["8000"]).cores();
    let first = assert_culprit_between(&cores, ["before", "after"], "__main__.registry.sessions");
    assert_eq!((&first["length_before"], &first["length"]), (&8000.into(), &10_000.into()));
    let step = &steps(&cores, &["before", "after"])[0];
    for set in ["writable", "used", "free"] {
        let [before, after] = ["before", "after"].map(|name| count(&cores.core(name), set));
        assert_eq!(step[set]["count"], after.0 as i64 - before.0 as i64, "{set}");
        assert_eq!(step[set]["bytes"], after.1 as i64 - before.1 as i64, "{set}");
    }
    assert_eq!(row(&step["types"], "__main__.Session")["count"], 2000);

    let in_repl = heapcore(&[&cores.core("before"), &cores.core("after"), &"-c", &"diff 1 2"]);
    assert!(in_repl.stdout.contains("8,000 -> 10,000 entries"), "{in_repl:?}");
    assert_eq!(in_repl.stdout, diff(&[cores.core("before"), cores.core("after")], &[]).stdout);
}

pub fn row<'a>(rows: &'a Value, name: &str) -> &'a Value {
    let found = rows.as_array().unwrap().iter().find(|row| row["name"] == name);
    found.unwrap_or_else(|| panic!("no row is named {name}"))
}

fn assert_culprit_between(cores: &Cores, names: [&str; 2], culprit: &str) -> Value {
    let first = steps(cores, &names)[0]["retainers"][0].take();
    assert_eq!(first["name"], culprit);
    first
}

#[apply(trial)]
fn the_leak_in_cython_is_named_and_sized() {
    let (interpreter, cython) = (python("2.7"), toolbox("cython-0.22"));
    let path = std::env::join_paths([fixture("python"), cython]).unwrap();
    let workload = Workload::script(&interpreter, "cython_tuples.py").env("PYTHONPATH", path);
    let cores = workload.cores();
    let name = "Cython.Compiler.PyrexTypes.c_tuple_types";
    let first = assert_culprit_between(&cores, ["modules20", "modules200"], name);
    assert_eq!((&first["length_before"], &first["length"]), (&20.into(), &200.into()));

    let first = &json(&cores.core("modules200"), "summarize retainers")["rows"][0];
    let freed =
        count(&cores.core("modules200"), "used").1 - count(&cores.core("cleared"), "used").1;
    assert_eq!(first["name"], name);
    assert!(first["bytes"].as_u64().unwrap().abs_diff(freed) < freed / 20, "{first}, {freed}");
}

#[apply(trial)]
fn memory_that_malloc_keeps_is_free_and_then_no_growth() {
    let interpreter = python("debian");
    let cores = Workload::script(&interpreter, "numpy_ones.py").cores();
    let names = ["beforeFirst", "beforeSecond", "afterSecond"];
    let result = diff(&names.map(|name| cores.core(name)), &["--json"]).json();
    let steps = &result["steps"];
    assert_eq!((&steps[0]["verdict"], &steps[1]["verdict"]), (&"free".into(), &"none".into()));
    assert!((3_900_000..4_500_000).contains(&steps[0]["free"]["bytes"].as_i64().unwrap()));
    assert_eq!(result["trend"], "warm-up");
}

#[apply(trial)]
fn steady_growth_breaks_a_budget_and_the_wrong_order_gets_a_warning() {
    let cores = python_growth("3.12", "memo", &["500", "1500", "2500"]);
    let all = ["0", "1", "2"].map(|name| cores.core(name));
    let over = diff(&all, &["--max-growth", "1M", "--json"]);
    assert_eq!((over.status, &over.json()["trend"]), (1, &"steady".into()));
    let budget = &over.json()["budgets"][0];
    assert_eq!((&budget["limit"], &budget["passed"]), (&1_000_000.into(), &false.into()));
    assert!((2_000_000..4_000_000).contains(&budget["growth"].as_i64().unwrap()), "{budget}");
    let within = diff(&all, &["--max-growth", "10M", "--max-leaked-growth", "1K"]);
    assert_eq!((within.status, within.stdout.matches("Within budget: ").count()), (0, 2));

    let backwards =
        diff(&[cores.core("2"), cores.core("0")], &["--max-used-growth", "0", "--json"]);
    assert_eq!(backwards.status, 0, "{backwards:?}");
    assert_says(&backwards.stderr, &["0.core are in the wrong order: malloc's peak size"], &[]);
    let step = &backwards.json()["steps"][0];
    assert_eq!(step["verdict"], "none");
    assert!(row(&step["retainers"], "__main__.results")["bytes"].as_i64().unwrap() < -2_000_000);
}

#[apply(trial)]
fn two_runs_of_one_program_compare_and_two_programs_get_a_warning() {
    let run = |program, requests| python_growth("3.13", program, &[requests]);
    let (short, long, other) =
        (run("histories", "100"), run("histories", "2000"), run("closure", "1"));
    let runs = diff(&[short.core("0"), long.core("0")], &["--json"]);
    assert!(runs.stderr.contains("different processes"), "{runs:?}");
    assert_eq!(runs.json()["steps"][0]["retainers"][0]["name"], "__main__.users[*].history");
    let programs = diff(&[short.core("0"), other.core("0")], &[]);
    assert!(programs.stderr.contains("different programs"), "{programs:?}");

    let absent = diff(&[short.core("0"), Path::new("absent.core").into()], &[]);
    assert!(
        absent.status == 2 && absent.stderr.contains("absent.core: no such file"),
        "{absent:?}"
    );
    let alone = diff(&[short.core("0")], &[]);
    assert!(alone.status == 2 && alone.stderr.contains("2 values required"), "{alone:?}");
}
