//! `check` and the budgets of `diff` neither pass blind nor fail on a doubt.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::capture::take;
use crate::support::*;
use crate::verdicts::growth;

fn budget(before: &Path, after: &Path, options: &str) -> i32 {
    let mut diff = Command::new(HEAPCORE);
    let outcome = Outcome::of(diff.arg("diff").args([before, after]).args(options.split(' ')));
    // Wrong usage and an unreadable core exit with 2 as well, but judge no budget.
    let judged = outcome.stdout.matches(" against --max-").count();
    assert_eq!(judged, options.matches("--max-").count(), "{outcome:?}");
    outcome.status
}

#[apply(trial)]
fn a_core_that_is_cut_short_passes_no_gate() {
    let cores = growth(&["leak"]).cores();
    let (before, after, cut) = (cores.core("before"), cores.core("after"), cores.core("cut"));
    fs::write(&cut, &fs::read(&after).unwrap()[..1_000_000]).unwrap();
    let (status, result) = check(&after, &[]);
    assert_eq!((status, &result["reliable"], &result["passed"]), (1, &true.into(), &false.into()));
    let (status, result) = check(&cut, &[]);
    assert_eq!((status, &result["reliable"], &result["passed"]), (2, &false.into(), &false.into()));
    assert_eq!(check(&cut, &["--allow-incomplete"]).0, 0);

    assert_eq!(budget(&before, &after, "--max-leaked-growth 0"), 1);
    assert_eq!(budget(&before, &cut, "--max-leaked-growth 0 --max-used-growth 5M"), 2);
    assert_eq!(budget(&before, &cut, "--max-leaked-growth 0 --allow-incomplete"), 0);
    // The headers still tell how much is mapped.
    assert_eq!(budget(&before, &cut, "--max-growth 5M"), 1);
    // What the first core lacks is no growth.
    assert_eq!(budget(&cut, &after, "--max-used-growth 5M"), 2);
    for step in [step(&before, &cut), step(&cut, &after)] {
        assert_eq!((&step["verdict"], &step["reliable"]), (&"unknown".into(), &false.into()));
    }
}

#[apply(trial)]
fn the_growth_budget_counts_reserved_and_touched_memory() {
    for kind in ["reserve", "arena"] {
        let cores = growth(&[kind]).cores_by(take);
        let budget = |options| budget(&cores.core("before"), &cores.core("after"), options);
        assert_eq!((budget("--max-growth 10M"), budget("--max-used-growth 10M")), (1, 0), "{kind}");
    }
}

#[apply(trial)]
fn a_program_that_never_called_malloc_passes() {
    for flags in [&[][..], &["-no-pie"]] {
        let cores = Workload::compile("native/no_heap.c", flags).cores();
        let (status, result) = check(&cores.core("bare"), &[]);
        assert_eq!((status, &result["reliable"]), (0, &true.into()), "{result}");
        assert_says(text(&cores.core("bare"), "why"), &["never called malloc"], &["damaged"]);
    }
    for flags in [&[][..], &["-static"]] {
        let cores = Workload::compile_with("musl-gcc", "native/no_heap.c", flags).cores();
        assert_eq!(check(&cores.core("bare"), &[]).0, 0, "musl {flags:?}");
    }
}

#[apply(trial)]
fn a_malloc_that_is_not_decoded_passes_no_gate() {
    let cores = Workload::compile("native/no_heap.c", &["-DOWN_MALLOC"]).cores();
    let (status, result) = check(&cores.core("bare"), &[]);
    assert_eq!((status, &result["reliable"]), (2, &false.into()), "{result}");
    assert_says(&result["warnings"], &["program replaces malloc"], &[]);
}

#[apply(trial)]
fn a_heap_whose_arena_is_lost_is_not_taken_for_none() {
    let cores = growth(&["leak"]).cores_by(take);
    let core = cores.core("after");
    let arena = &json(&core, "describe arenas")["arenas"][0]["address"];
    erase(&core, hex(arena.as_str().unwrap()), 2200);
    let (status, result) = check(&core, &[]);
    assert_eq!((status, &result["reliable"]), (2, &false.into()), "{result}");
    assert_says(&result["warnings"], &["malloc was called"], &[]);
}

#[apply(trial)]
fn memory_that_is_kept_out_of_the_core_passes_with_a_warning() {
    let program = |name| Workload::compile(name, &[]);
    let block = || program("native/withheld_block.c");
    let (range, chunk) = ("was not checked", "neither counted nor checked");
    for (cores, words) in [
        (program("native/withheld.c").cores_by(take), range),
        (block().cores(), chunk),
        (block().cores_by(take), range),
    ] {
        let (status, result) = check(&cores.core("withheld"), &[]);
        assert_eq!((status, &result["reliable"]), (0, &true.into()), "{result}");
        assert_says(&result["warnings"], &["MADV_DONTDUMP", words], &[]);
    }
}
