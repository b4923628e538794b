//! `tree`, `print`, `find` and `/under`, and paths that do not resolve.

use std::path::Path;

use serde_json::Value;

use crate::support::*;

const SESSIONS: &str = "__main__.registry.sessions";

fn service() -> Cores {
    Workload::script(&python("3.12"), "python_service.py").args(["4000"]).cores()
}

fn children(limb: &Value) -> &[Value] {
    limb["children"].as_array().unwrap()
}

fn limbs(top: &Value) -> Vec<&Value> {
    [top].into_iter().chain(children(top).iter().flat_map(limbs)).collect()
}

fn refusal(core: &Path, command: &str) -> String {
    let outcome = heapcore(&[&core, &"-c", &command]);
    assert_eq!(outcome.status, 2, "{command}");
    outcome.stderr
}

#[apply(trial)]
fn a_tree_adds_up_and_each_of_its_paths_leads_on() {
    let core = service();
    let core = &core.core("after");
    let tree = json(core, &format!("tree {SESSIONS}"));
    assert_eq!(
        (tree["count"].as_u64().unwrap(), tree["bytes"].as_u64().unwrap()),
        count(core, &format!("used /under {SESSIONS}"))
    );
    let elements = &children(&tree)[0];
    assert_eq!((&elements["name"], &elements["members"]), (&"[*]".into(), &5000.into()));
    let fields: Vec<_> = children(elements).iter().map(|it| it["name"].as_str().unwrap()).collect();
    assert_eq!(fields, [".headers", ".scores", ".user"]);
    for limb in limbs(&tree) {
        let parts: u64 = children(limb).iter().map(|it| it["bytes"].as_u64().unwrap()).sum();
        assert!(parts <= limb["bytes"].as_u64().unwrap(), "{limb}");
    }
    let commands = limbs(&tree)
        .into_iter()
        .map(|it| format!("tree {} /depth 0", it["path"].as_str().unwrap()));
    assert_eq!(
        text(core, &commands.collect::<Vec<_>>().join("\n")).lines().count(),
        2 * limbs(&tree).len()
    );
    let shallow = json(core, &format!("tree {SESSIONS} /depth 1"));
    assert!(
        children(&shallow).len() == 2
            && children(&shallow).iter().all(|it| children(it).is_empty())
    );
    assert_eq!(json(core, "tree")["bytes"], count(core, "used").1);
}

#[apply(trial)]
fn values_are_printed_as_python_would_and_found_by_their_text() {
    let core = service();
    let core = &core.core("after");
    let session = "__main__.Session(user='user-17', scores=[17.5, 18.5], headers={'accept': 'text/html', 'id': 1017})";
    for (path, value) in [
        (format!("{SESSIONS}['session-17']"), session),
        (format!("{SESSIONS}[\"session-17\"].scores[1]"), "18.5"),
        ("__main__.__doc__".into(), "'A Python service"),
        ("__main__.__spec__".into(), "None"),
        (format!("{SESSIONS}[*].user"), "'user-0' | 'user-1' | "),
    ] {
        let printed = json(core, &format!("print {path}"))["value"].take();
        assert!(printed.as_str().unwrap().starts_with(value), "{path} is {printed}");
    }
    for huge_or_cyclic in [SESSIONS, "sys.modules", "sys.modules['__main__'].__dict__"] {
        assert!(text(core, &format!("print {huge_or_cyclic}")).len() < 4000);
    }
    let found = json(core, "find user-4321")["allocations"].take();
    assert_eq!(found.as_array().unwrap().len(), 1);
    assert_eq!(found[0]["path"], format!("{SESSIONS}['session-4321'].user"));
    assert_eq!(json(core, "find user- /top 3")["count"], 3);
    assert_eq!(json(core, "find /no such text")["count"], 0);
    assert_eq!(count(core, &format!("used list /under {SESSIONS}[*].scores")).0, 5000);
    let types = json(core, &format!("summarize types /under {SESSIONS}['session-17']"));
    assert_eq!(crate::diff::row(&types["rows"], "float")["count"], 2);
}

#[apply(trial)]
fn a_path_that_does_not_resolve_says_which_part_failed() {
    let core = service();
    for (path, problem) in [
        (
            "__main__.regstry.sessions",
            "no block is at `.regstry` in `__main__`; did you mean `__main__.registry`?",
        ),
        ("registry.sessions", "did you mean `__main__.registry.sessions`?"),
        ("head->@0 ...9 steps... ->@0", "give its block's address"),
        ("__mian__.registry", "did you mean `__main__`?"),
        ("__main__.registry.cache", "no block is at `.cache` in `__main__.registry`; it has "),
        ("__main__.registry.sessions['nobody']", "no block is at `['nobody']`"),
        ("__main__.registry.sessions['open", "no block is at `['open`"),
        ("__main__.__spec__", "is not in the heap"),
    ] {
        assert_says(refusal(&core.core("after"), &format!("tree {path}")), &[problem], &[]);
    }
    assert_says(refusal(&core.core("after"), "count used /depth 2"), &["does not apply"], &[]);
}

#[apply(trial)]
fn the_tree_of_an_untyped_table_shows_its_heavy_key() {
    for flags in [["-g0"], ["-s"]] {
        let cores = Workload::compile("cpp/totals.cpp", &flags).cores();
        let (core, found) = (&cores.core("full"), json(&cores.core("full"), "find bigkey"));
        let key = found["allocations"][0]["path"].as_str().unwrap();
        let (entry, variable) =
            (key.strip_suffix("->@0").unwrap(), key.split("->").next().unwrap());
        let tree = json(core, &format!("tree {variable}"));
        let heavy = &children(&tree)[0];
        assert_eq!(
            (&heavy["path"], &heavy["sample"]),
            (&entry.into(), &"\"bigkey\"".into()),
            "{tree}"
        );
        assert_says(text(core, &format!("print {entry}")), &["{@0 = \"bigkey\", @8 = 0x"], &[]);
        assert_eq!(count(core, &format!("used /under {entry}->@8[*]")).0, 4000);
        assert!(text(core, "tree").lines().count() < 60);
    }
}

#[apply(trial)]
fn keys_numbers_and_names_outside_ascii_are_told_apart() {
    for version in ["2.7", "3.13"] {
        let cores = Workload::script(&python(version), "leads/values.py").cores();
        let core = &cores.core("full");
        let tree = json(core, "tree __main__.names");
        let parts = children(&tree)
            .iter()
            .map(|it| (it["name"].as_str().unwrap(), it["members"].as_u64().unwrap()));
        assert_eq!(parts.collect::<Vec<_>>(), [("[*]", 3000), (".<key>", 3000)], "{version}");
        assert_eq!(
            text(core, "print __main__.numbers[1]\nprint __main__.numbers[*]"),
            "2.5\n1000 | 2.5 | None\n"
        );
        assert_eq!(text(core, "print __main__.größe"), "[7]\n", "{version}");
        let outcome = heapcore(&[&core, &"-c", &"count used /under __main__.pair[0]"]);
        assert_says(outcome.stderr, &["more with other holders"], &[]);
    }
}
