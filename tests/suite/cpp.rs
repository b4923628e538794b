//! C++ classes and containers, against what the programs themselves record.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::support::*;

fn addresses(core: &Path, set: &str) -> BTreeSet<u64> {
    blocks(core, set).into_iter().map(|(address, _)| address).collect()
}

fn check_patterns(compiler: &str, flags: &[&str], seeds: &[&str]) {
    let built = Workload::compile_with(compiler, "cpp/containers.cpp", flags);
    for seed in seeds {
        let cores = Workload::new(built.command.get_program()).args([seed]).cores();
        let mut ledger: BTreeMap<&str, BTreeSet<u64>> = BTreeMap::new();
        for line in cores.output.lines() {
            let [sign, pattern, address] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            let live = ledger.entry(pattern).or_default();
            assert!(if sign == "+" {
                live.insert(hex(address))
            } else {
                live.remove(&hex(address))
            });
        }
        assert_eq!(ledger.len(), 8);
        for (pattern, truth) in ledger {
            let found = addresses(&cores.core("containers"), &format!("used %{pattern}"));
            let (missed, false_ones) = (&truth - &found, &found - &truth);
            assert!(
                missed.is_empty() && false_ones.is_empty(),
                "{pattern} with seed {seed}: missed {missed:x?}, wrongly found {false_ones:x?}"
            );
        }
        assert_eq!(count(&cores.core("containers"), "leaked").0, 0);
    }
}

#[apply(trial)]
fn every_block_of_every_container_has_its_pattern() {
    check_patterns("c++", &[], &["1", "2", "3"]);
}

#[apply(trial)]
fn patterns_hold_with_the_old_abi_linked_statically() {
    check_patterns("c++", &["-D_GLIBCXX_USE_CXX11_ABI=0", "-static", "-s"], &["4"]);
}

#[apply(trial)]
fn patterns_hold_on_i386() {
    check_patterns("i686-linux-gnu-g++", &["-static"], &["5"]);
}

fn type_counts(core: &Path) -> BTreeMap<String, u64> {
    let rows = json(core, "summarize types")["rows"].as_array().unwrap().clone();
    rows.iter()
        .map(|row| (row["name"].as_str().unwrap().into(), row["count"].as_u64().unwrap()))
        .collect()
}

fn check_class_counts(core: &Path) {
    let counts = type_counts(core);
    for (name, count) in [
        ("ns::Widget", 34),
        ("ns::Button", 20),
        ("ns::Box<unsigned long>", 10),
        ("ns::Plain", 8),
        ("ns::Plain (expired, kept by std::weak_ptr)", 4),
        ("std::shared_ptr<ns::Plain> control block", 1),
        ("std::vector<ns::Widget> body", 1),
    ] {
        assert_eq!(counts.get(name), Some(&count), "{name} in {counts:#?}");
    }
}

#[apply(trial)]
fn classes_are_named_and_their_holders_spelled_as_in_the_source() {
    let cores = Workload::compile("cpp/classes.cpp", &["-g"]).cores();
    let core = cores.core("classes");
    check_class_counts(&core);
    assert_eq!(count(&core, "used ns::Box<unsigned_long>").0, 10);
    assert_eq!(count(&core, "used ns::Printable").0, 20);
    assert_eq!(count(&core, "used ns::Base").0, 65);
    for (block, path) in [
        ("pixels", "objects[33]->pixels"),
        ("slot", "ns::application.index.slots[2]"),
        ("named", "ns::application.named[\"a key too long to fit inside\"]"),
        ("numbered", "numbered[42]"),
        ("kept", "shrunk[0]"),
        ("text", "text"),
        ("behind_reuser", "reuser->@8"),
        ("scratch", "scratch[0]"),
    ] {
        assert_eq!(json(&core, &format!("path {}", cores.said(block)))["path"], path);
        // The characters of a long key go by the same path as its value.
        if block != "named" {
            let found = addresses(&core, &format!("allocation {path}"));
            assert_eq!(found, [hex(cores.said(block))].into());
        }
    }
    let outgoing = format!("outgoing {}", cores.said("shrunk"));
    let [kept, popped] = ["kept", "popped"].map(|name| hex(cores.said(name)));
    assert_eq!(addresses(&core, &outgoing), [kept, popped].into());
    assert_eq!(addresses(&core, &format!("{outgoing} /skipTaintedReferences true")), [kept].into());
}

#[apply(trial)]
fn without_rtti_the_symbol_table_names_classes() {
    let cores = Workload::compile("cpp/classes.cpp", &["-fno-rtti"]).cores();
    check_class_counts(&cores.core("classes"));
}

#[apply(trial)]
fn a_full_core_names_classes_without_the_binary() {
    let workload = Workload::compile("cpp/classes.cpp", &[]);
    let cores = workload.coredump_filter("0x37").cores();
    fs::remove_file(cores.file("program")).unwrap();
    check_class_counts(&cores.core("classes"));
    assert!(
        text(&cores.core("classes"), "summarize signatures").contains("from the process image")
    );
}

#[apply(trial)]
fn a_global_map_is_the_first_retainer_with_what_clearing_it_frees() {
    let cores = Workload::compile("cpp/registry.cpp", &[]).args(["20000"]).cores();
    let first = &json(&cores.core("full"), "summarize retainers")["rows"][0];
    assert_eq!(first["name"], "app::sessions");
    let ratio = first["bytes"].as_f64().unwrap() / cores.said("freed").parse::<f64>().unwrap();
    assert!((0.98..=1.02).contains(&ratio), "{first} against {}", cores.said("freed"));
}

#[apply(trial)]
fn openssl_contexts_and_connections_are_recognised() {
    tool("/usr/include/openssl/ssl.h");
    let cores = Workload::compile("cpp/openssl.c", &["-lssl"]).cores();
    for (pattern, key) in [("SSL_CTX", "contexts"), ("SSL", "connections")] {
        let truth = cores.said(key).split(' ').map(hex).collect();
        assert_eq!(addresses(&cores.core("openssl"), &format!("used %{pattern}")), truth);
    }
}
