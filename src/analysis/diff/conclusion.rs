//! Accounts for the growth in at most four sentences, with names from the program and no values.

use super::verdict::Growth;
use super::{Step, Verdict};
use crate::analysis::footprint::Footprint;
use crate::analysis::retainers::{Point, is_live};
use crate::base::units::{counted, size};
use crate::graph::Tier;
use crate::runtimes::undecoded::Runtime;

const MOST_SENTENCES: usize = 4;
/// Allocators take address space in steps, so less that stays untouched is not worth a word.
const SMALLEST_RESERVE: i64 = 2 << 20;

struct Cause {
    verdict: Verdict,
    bytes: i64,
    /// What follows its size.
    what: String,
    /// The runtime in whose heap it lies, if that is not decoded.
    runtime: Option<&'static Runtime>,
}

fn amount(bytes: i64) -> String {
    size(bytes.unsigned_abs())
}

pub(super) fn conclude(step: &Step, growth: &Growth<'_>, is_obscured: bool) -> String {
    if is_obscured {
        let change = step.writable.bytes;
        return format!(
            "Too much is missing from a core to tell where memory went. Writable memory {} by {}.",
            if change < 0 { "fell" } else { "grew" },
            amount(change)
        );
    }
    let causes = causes(step, growth);
    let is_harmless = |cause: &Cause| matches!(cause.verdict, Verdict::Free | Verdict::Garbage);
    let runtime = causes.iter().find_map(|cause| cause.runtime);
    let sentences = [
        Some(account(step, growth, &causes)),
        runtime.map(|runtime| format!("Note that {}.", runtime.blind_spot())),
        (!step.is_reliable)
            .then(|| "A core is incomplete or damaged, so this is unreliable.".into()),
        zeros(growth),
        left_out(growth),
        (!causes.is_empty() && causes.iter().all(is_harmless) && step.is_reliable)
            .then(|| "It is no leak.".into()),
        reserved(step, growth),
    ];
    sentences.into_iter().flatten().take(MOST_SENTENCES).collect::<Vec<_>>().join(" ")
}

fn account(step: &Step, growth: &Growth<'_>, causes: &[Cause]) -> String {
    let told = |cause: &Cause| format!("{} {}", amount(cause.bytes), cause.what);
    let fall = step.used.bytes.min(step.real);
    match causes {
        [] if fall < -growth.floor => {
            let what = if fall == step.used.bytes { "used" } else { "touched" };
            format!("No growth to speak of; {what} memory fell by {}.", amount(fall))
        }
        [] => "No growth to speak of.".into(),
        [only] if only.verdict == Verdict::Leaked => {
            format!("The growth is a leak: {}.", told(only))
        }
        [only] => format!("The growth is {}.", told(only)),
        [all @ .., last] => {
            let all: Vec<String> = all.iter().map(told).collect();
            let total = amount(growth.total());
            format!("Of {total} of growth, there is {}; and {}.", all.join("; "), told(last))
        }
    }
}

/// The large ones, largest first. The verdict's own is always among them, and so is any leak.
fn causes(step: &Step, growth: &Growth<'_>) -> Vec<Cause> {
    let mut causes = Vec::new();
    for &(verdict, bytes) in &growth.kinds {
        if !growth.is_large(bytes) && verdict != step.verdict && verdict != Verdict::Leaked {
            continue;
        }
        let whole = |what: String| Cause { verdict, bytes, what, runtime: None };
        let culprits = step.culprits(verdict);
        let led_by = culprits.first().map(|point| point.led_by()).unwrap_or_default();
        match verdict {
            Verdict::Used => causes.extend(live(growth, bytes, &culprits)),
            Verdict::Mappings => causes.extend(mappings(growth)),
            Verdict::Leaked => causes.push(whole(leak(step, &led_by))),
            Verdict::Garbage => {
                causes.push(whole(format!("of garbage{led_by}, which gc.collect() would free")));
            }
            Verdict::Free => {
                causes.push(whole("of free memory that the allocator keeps for reuse".into()));
            }
            Verdict::Unknown | Verdict::None => {
                causes.push(whole("in an allocator that is not decoded".into()));
            }
        }
    }
    causes.sort_by_key(|cause| std::cmp::Reverse(cause.bytes));
    causes
}

fn leak(step: &Step, led_by: &str) -> String {
    let blocks = match u64::try_from(step.leaked.count).ok().filter(|count| *count > 0) {
        Some(count) if led_by.is_empty() && count > 1 => {
            let each = size(step.leaked.bytes.unsigned_abs() / count);
            format!("{} of about {each}", counted(count, "block"))
        }
        Some(count) => counted(count, "block"),
        None => "blocks".into(),
    };
    format!("more in {blocks} that nothing refers to{led_by}")
}

fn live(growth: &Growth<'_>, bytes: i64, culprits: &[&Point]) -> Vec<Cause> {
    let runtime_of = |point: &Point| {
        growth.after.runtimes.iter().copied().find(|runtime| runtime.as_holder() == point.shape)
    };
    let cause = |bytes, point: Option<&Point>, what| Cause {
        verdict: Verdict::Used,
        bytes,
        what,
        runtime: point.and_then(runtime_of),
    };
    let by_itself = |point: &&Point| {
        let what = match (runtime_of(point), point.tier) {
            (Some(runtime), _) => format!("of blocks that {} holds", runtime.name),
            (_, Tier::Frozen) => "of cycles that gc.freeze() keeps from the collector".into(),
            (_, Tier::Unattributed) => "that only weak or stale references lead to".into(),
            (_, Tier::Uncertain) => "that a thread may have been moving or freeing".into(),
            _ => format!("of live memory in {}", point.shape),
        };
        cause(point.real().min(bytes), Some(point), what)
    };
    let large: Vec<&Point> =
        culprits.iter().copied().filter(|it| growth.is_large(it.real())).collect();
    if large.len() > 1 || large.first().is_some_and(|point| !is_live(point.tier)) {
        return large.iter().map(by_itself).collect();
    }
    let first = culprits.first().copied();
    let place = first.map(|point| match point.real() {
        part if part >= bytes - bytes / 20 => format!(", nearly all of it in {}", point.shape),
        part => format!(", {} of it in {}", amount(part), point.shape),
    });
    let what =
        format!("of live memory that the program still refers to{}", place.unwrap_or_default());
    vec![cause(bytes, first, what)]
}

/// The kind of mapping that grew most, and any other that grew much.
fn mappings(growth: &Growth<'_>) -> Vec<Cause> {
    let cause = |bytes, what, runtime| Cause { verdict: Verdict::Mappings, bytes, what, runtime };
    let stacks = match growth.in_bytes(|all| all.stacks.totals.count) {
        more @ 1.. => format!("in {}", counted(more as u64, "more stack")),
        _ => "in deeper stacks".into(),
    };
    let mut causes = vec![
        cause(growth.of(|all| all.stacks), stacks, None),
        cause(growth.of(|all| all.modules), "in the static data of modules".into(), None),
    ];
    for mapped in &growth.after.mappings {
        let alike = |all: &Footprint| {
            all.mappings.iter().filter(|it| it.name == mapped.name).map(|it| it.share).sum()
        };
        let what = match mapped.runtime {
            Some(_) => format!("in the {}", mapped.name),
            None => format!("outside any allocator, in ranges of the kind \"{}\"", mapped.name),
        };
        causes.push(cause(growth.of(alike), what, mapped.runtime));
    }
    causes.sort_by_key(|cause| std::cmp::Reverse(cause.bytes));
    let large = causes.iter().filter(|cause| growth.is_large(cause.bytes)).count();
    causes.truncate(large.max(1));
    causes
}

fn zeros(growth: &Growth<'_>) -> Option<String> {
    let bytes = growth.in_bytes(|all| all.blocks.used().doubtful).min(growth.total());
    (growth.is_large(bytes))
        .then(|| format!("{} of it holds only zeros, and may not be resident.", amount(bytes)))
}

fn left_out(growth: &Growth<'_>) -> Option<String> {
    let bytes = growth.in_bytes(|all| all.left_out);
    let cause = if growth.after.has_residency { "" } else { "never written, or " };
    growth.is_large(bytes).then(|| {
        format!("{} more is not in the core: {cause}kept out with MADV_DONTDUMP.", amount(bytes))
    })
}

fn reserved(step: &Step, growth: &Growth<'_>) -> Option<String> {
    let unknown = if growth.after.has_residency { 0 } else { growth.in_bytes(|all| all.left_out) };
    let bytes = step.writable.bytes.saturating_sub(step.real.max(0)).saturating_sub(unknown.max(0));
    let state = match growth.after.has_residency {
        true => "is only reserved",
        false => "holds nothing but zeros, so it seems only reserved",
    };
    (bytes >= SMALLEST_RESERVE && growth.is_large(bytes))
        .then(|| format!("Another {} of address space {state}.", amount(bytes)))
}
