//! The sets and switches of the command language, on a heap whose links are known.

use std::fs;

use crate::support::*;

struct Linked(Cores);

impl Linked {
    fn new() -> Linked {
        Linked(Workload::compile("native/linked.c", &["-g"]).cores())
    }

    /// Puts each block's address in place of its `$name`.
    fn expand(&self, command: &str) -> String {
        let word =
            |word: &str| word.strip_prefix('$').map_or(word, |name| self.0.said(name)).to_owned();
        command.split(' ').map(word).collect::<Vec<_>>().join(" ")
    }

    fn text(&self, command: &str) -> String {
        text(&self.0.core("linked"), &self.expand(command))
    }

    /// The names of the members of the last set in `script`, in their order.
    fn names(&self, script: &str) -> String {
        let name = |address: &str| {
            let line = self.0.output.lines().find(|line| line.ends_with(&format!(" 0x{address}")));
            line.map_or("?", |line| line.split(' ').next().unwrap())
        };
        let output = self.text(script);
        output.lines().filter(|line| !line.contains(' ')).map(name).collect::<Vec<_>>().join(" ")
    }
}

#[apply(trial)]
fn each_set_has_the_members_that_the_program_gave_it() {
    let heap = Linked::new();
    for (set, expected) in [
        ("leaked", "held lost ping pong"),
        ("unreferenced", "lost"),
        ("threadcached", "freed"),
        ("allocation $leaf", "leaf"),
        ("outgoing $first", "second leaf"),
        ("incoming $leaf", "first"),
        ("incoming $freed", "third"),
        ("exactincoming $leaf", ""),
        ("exactincoming $second", "first"),
        ("freeoutgoing $third", "freed"),
        ("chain $first 10", "first second third freed"),
        ("chain $ping 10", "ping pong"),
        ("reversechain $third 10 0", "third second first"),
        ("staticanchorpoints /size 28", "first"),
        ("staticanchored /size 28", "third second first"),
        ("leaked /minsize 69", "held"),
        ("leaked /maxsize 68 /geometricSample 3", "lost pong"),
        ("leaked /allocator pymalloc", ""),
        ("leaked unrecognized (104 bytes)", "ping pong"),
        ("used /minoutgoing 2", "first"),
        ("leaked /minincoming=1 /maxoutgoing 0", "held"),
        ("used /size 28 /minfreeoutgoing 1", "third"),
        ("allocation $first /extend ->", "first second third leaf"),
        ("allocation $first /extend @18->@8", "first leaf"),
        ("allocation $first /extend ->@0=>Once", "first second"),
        ("allocation $third /extend <-=>Up /extend Up<-=>Stop", "third second first"),
        ("allocation $first /extend ~>", "first"),
        ("unreferenced /extend ~>", "lost held"),
    ] {
        assert_eq!(heap.names(&format!("enumerate {set}")), expected, "{set}");
    }
}

#[apply(trial)]
fn sets_combine_through_the_derived_set() {
    let heap = Linked::new();
    let script = "count leaked /setOperation assign\ncount used /size 68 /setOperation subtract\n\
                  count outgoing $first /setOperation add\ncount used /minsize 100 /setOperation intersect\n\
                  enumerate derived";
    assert_eq!(heap.names(script), "leaf held");
}

#[apply(trial)]
fn top_shortens_a_summary_of_ranges_and_keeps_its_total() {
    let heap = Linked::new();
    let (all, first) = (heap.text("summarize writable"), heap.text("summarize writable /top 1"));
    let lines: Vec<&str> = first.lines().collect();
    assert_eq!(lines.len(), 3, "{first}");
    assert_eq!((Some(lines[0]), Some(lines[2])), (all.lines().next(), all.lines().last()));
    let summary = json(&heap.0.core("linked"), "summarize writable /top 1");
    assert_eq!(summary["rows"].as_array().unwrap().len(), 1);
}

#[apply(trial)]
fn a_block_is_explained_by_its_path_and_what_it_retains() {
    let heap = Linked::new();
    assert_eq!(heap.text("path $third"), "list->next->next\n");
    assert_eq!(heap.text("path list->@10->@10"), "list->next->next\n");
    let explanation = heap.text("explain $first");
    let retained = format!("It retains {} bytes in 4 blocks", 3 * 0x28 + 0x108);
    for part in ["an anchored allocation at", "Path: list", "Anchored by list", &retained] {
        assert!(explanation.contains(part), "{part}: {explanation}");
    }
    assert!(heap.text("describe allocation $lost").starts_with("Unreferenced allocation at"));
    assert!(heap.text("show allocation $leaf /showUpTo 8 /showAscii true").contains("leaf...."));
    assert!(heap.text("list allocation $first /annotate @18.*").contains("Points 0x8 bytes into"));
    let link = format!("{:x}", hex(heap.0.said("first")) + 0x10);
    assert!(heap.text("enumerate pointers $second").lines().any(|line| line == link));
    assert_eq!(hex(&heap.text(&format!("dump {link} 8"))), hex(heap.0.said("second")));
}

#[apply(trial)]
fn check_groups_leaks_and_honours_budgets_and_suppressions() {
    let heap = Linked::new();
    let core = heap.0.core("linked");
    let outcome = heapcore(&[&"check", &core, &"--json"]);
    let report = outcome.json();
    assert_eq!(outcome.status, 1);
    assert_eq!(report["leaked"], serde_json::json!({"count": 4, "bytes": 0x48 + 0x208 + 2 * 0x68}));
    let groups: Vec<_> =
        report["groups"].as_array().unwrap().iter().map(|row| &row["bytes"]).collect();
    assert_eq!(groups, [0x48 + 0x208, 2 * 0x68]);
    for (options, status) in [
        ("--max-leaked 799", 1),
        ("--max-leaked 800", 0),
        ("--suppress-size 0x48", 1),
        ("--suppress-size 0x48 --suppress-size 104", 0),
        ("--suppress Widget", 1),
        ("--suppress unrec*", 0),
    ] {
        let outcome = Outcome::of(
            std::process::Command::new(HEAPCORE).arg("check").arg(&core).args(options.split(' ')),
        );
        assert_eq!(outcome.status, status, "{options}");
    }
}

#[apply(trial)]
fn results_go_beside_the_core_only_when_redirected() {
    let heap = Linked::new();
    let files = || fs::read_dir(heap.0.file("")).unwrap().count();
    let (before, direct) = (files(), heap.text("count leaked /size 68"));
    assert_eq!(files(), before);
    heap.text("redirect on\ncount leaked /size 68\nredirect off\ncount used\ncount leaked /size 68 /redirectSuffix mine");
    assert_eq!(
        fs::read_to_string(heap.0.file("linked.core.count_leaked::size:68")).unwrap(),
        direct
    );
    assert_eq!(fs::read_to_string(heap.0.file("linked.core.mine")).unwrap(), direct);
    assert_eq!(files(), before + 2);
}

#[apply(trial)]
fn a_pointer_deep_inside_a_block_owns_it_only_if_nothing_else_does() {
    let cores = Workload::compile("native/deep_pointers.c", &[]).cores();
    let path = |name| text(&cores.core("deep"), &format!("path {}", cores.said(name)));
    assert_eq!(path("held_twice"), "owner->@0\n");
    assert_eq!(path("held_deeply"), "cursor\n");
}

#[apply(trial)]
fn a_word_that_is_hexadecimal_by_accident_is_pointed_out() {
    let core = fixture("cores/first.core.zst");
    let run = |command: &str| heapcore(&[&core, &"-c", &command]);
    for (command, warning) in [
        ("count used /minsize 100B", "`100B` is 4,107 bytes; for 100 write 0x64"),
        ("count used /maxsize=1b", "for 1 write 0x1"),
        ("count used /minsize 10e6", "for 10,000,000 write 0x989680"),
        ("count used /minsize 1e8", "for 100,000,000"),
        ("count used Face", "write 0xface"),
        ("count used /minincoming Add=1", "write 0xadd"),
        ("count used Ed25519", "read as a signature"),
    ] {
        let outcome = run(command);
        assert!(outcome.status == 0 && outcome.stderr.contains(warning), "{command}: {outcome:?}");
    }
    assert_eq!(run("count used /minsize 100B").stdout, run("count used /minsize 0x100b").stdout);
    assert!(json(&core, "count used /minsize 100B")["warnings"].to_string().contains("100B"));

    let meant = [
        "/minsize 1000000",
        "/minsize 0x100B",
        "/size 1e8",
        "/minsize 3e8",
        "/maxsize 2e0",
        "/size ab",
        "0xface",
        "7f12ab00",
        "f7a01230",
        "- /extend ->",
    ];
    let outcome = run(&meant.map(|words| format!("count used {words}\n")).concat());
    assert!(outcome.status == 0 && !outcome.stderr.contains("write"), "{outcome:?}");
}

#[apply(trial)]
fn units_and_dashed_switches_are_refused_with_the_mend() {
    for (words, mend) in [
        ("/minsize 100MB", "for 100,000,000 bytes write 0x5f5e100"),
        ("/size 4KiB", "write 0x1000"),
        ("/minsize 4K", "write 0xfa0"),
        ("/minsize 1,000", "write 0x3e8"),
        ("--minsize 100", "write `/minsize SIZE`"),
        ("dict --min-size=100", "write `/minsize SIZE`"),
        ("-top 3", "write `/top N`"),
        ("--json", "outside the command"),
    ] {
        let outcome =
            heapcore(&[&fixture("cores/first.core.zst"), &"-c", &format!("count used {words}")]);
        assert!(outcome.status == 2 && outcome.stderr.contains(mend), "{words}: {outcome:?}");
    }
}
