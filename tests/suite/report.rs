//! The HTML report, in Chromium. The checks are in `readers/browse_report.py`, which is given each
//! page with what its program said of itself.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::families::workers;
use crate::support::*;

/// Asked for first, so that no core is taken in vain.
fn browser() -> Command {
    let (chromium, python) = (tool("chromium"), toolbox("readers/bin/python"));
    let mut command = Command::new(python);
    command.arg("-B").arg(fixture("readers/browse_report.py")).arg(chromium);
    command
}

fn browse(mut browser: Command, visits: Value) {
    let outcome = Outcome::of(browser.arg(visits.to_string()));
    note!("{}", outcome.stdout);
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
}

fn report(cores: &Cores, names: &[&str]) -> PathBuf {
    let (page, mut command) = (cores.file("report.html"), Command::new(HEAPCORE));
    command.arg("report").args(names.iter().map(|name| cores.core(name))).arg("-o").arg(&page);
    let outcome = Outcome::of(&mut command);
    assert_eq!(outcome.status, 0, "{outcome:?}");
    page
}

#[apply(trial)]
fn a_growing_service_and_a_family_read_true_in_a_browser() {
    let browser = browser();
    let shop = Workload::script(&python("3.12"), "shop.py").args(["long"]).cores();
    let family = workers("3.12", "refcounts");
    let pages = [report(&shop, &["09h", "10h", "11h"]), report(&family, &["before", "after"])];
    let html = fs::read_to_string(&pages[0]).unwrap();
    assert!(!html.contains("-secret") && !html.contains("item-1"));
    assert!(!fs::read_to_string(&pages[1]).unwrap().contains("/data/images"));

    let statistics = fs::read_to_string(shop.file("stats.txt")).unwrap();
    let arenas = statistics.lines().find_map(|it| it.strip_prefix("# arenas allocated current"));
    let ledger = format!("{}arenas {}", shop.output, arenas.unwrap().replace('=', "").trim());
    let visits = json!([
        {"kind": "service", "page": pages[0], "said": ledger},
        {"kind": "family", "page": pages[1], "said": family.output},
    ]);
    browse(browser, visits);
}

/// For the tests of devices, since a core of PyTorch takes long to make.
pub fn browse_report_of(kind: &str, cores: &Cores, names: &[&str], said: &str) {
    let browser = browser();
    browse(browser, json!([{"kind": kind, "page": report(cores, names), "said": said}]));
}
