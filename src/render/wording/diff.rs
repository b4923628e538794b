//! The verdict and the conclusion of each step of a diff, and the trend of all.

use super::devices::{keepers, keeping};
use super::findings::led_by;
use super::leads::{in_pieces, led_by_heads, tied_to};
use super::leaks::{in_cycles, mend_leak};
use super::warnings::blind_spot;
use super::why::only_zeros;
use super::{families, languages};
use crate::analysis::diff::{Cause, CauseKind, Course, Statement, Trend, Verdict};
use crate::analysis::leads::{Cluster, Lead};
use crate::analysis::paths::Path;
use crate::base::Change;
use crate::base::units::{counted, size};
use crate::graph::Root;

pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Free => "free",
        Verdict::Used => "used",
        Verdict::Leaked => "leaked",
        Verdict::Garbage => "garbage",
        Verdict::Mappings => "mappings",
        Verdict::Copied => "copied",
        Verdict::None => "none",
        Verdict::Unknown => "unknown",
    }
}

pub fn step_conclusion(statements: &[Statement]) -> String {
    sentences(statements, Account::Whole)
}

/// For a page that gives the whole change itself. The causes leave out overhead, and what shrank or
/// hardly grew, so their sum would contradict that.
pub fn step_causes(statements: &[Statement]) -> String {
    sentences(statements, Account::MainCauses)
}

/// One statement of [`step_causes`], to follow other words.
pub(super) fn main_clause(statement: &Statement) -> String {
    clause(statement, Account::MainCauses)
}

#[derive(Clone, Copy)]
enum Account {
    Whole,
    MainCauses,
}

fn sentences(statements: &[Statement], account: Account) -> String {
    statements.iter().map(|it| sentence(it, account)).collect::<Vec<_>>().join(" ")
}

fn sentence(statement: &Statement, account: Account) -> String {
    match *statement {
        Statement::Obscured { writable } => format!(
            "Too much is missing from a core to tell where memory went. Writable memory {} by {}.",
            if writable < 0 { "fell" } else { "grew" },
            size(writable.unsigned_abs())
        ),
        Statement::NoGrowth => "No growth to speak of.".into(),
        Statement::Fall { bytes, is_used } => {
            let what = if is_used { "used" } else { "touched" };
            format!("No growth to speak of; {what} memory fell by {}.", size(bytes))
        }
        Statement::Growth { total, ref causes } => growth(total, causes, account),
        Statement::On(ref device, ref told) => {
            format!("On {}, {}", device.as_deref().unwrap_or("the host"), clause(told, account))
        }
        Statement::In { pid, others, ref told } => {
            let others = (others.count > 0).then(|| {
                format!("; {} more grew likewise, by {} in all", others.count, size(others.bytes))
            });
            format!(
                "In process {pid}, {}{}.",
                clause(told, account).trim_end_matches('.'),
                others.unwrap_or_default()
            )
        }
        Statement::Also(ref causes) => {
            format!(
                "There is also {}.",
                causes.iter().map(cause).collect::<Vec<_>>().join("; and ")
            )
        }
        Statement::Turnover { started, ended } => {
            let moved =
                [(started, "started"), (ended, "ended")].into_iter().filter(|it| it.0.count > 0);
            let told = moved.map(|(all, verb)| {
                format!(
                    "{} {verb}, with {} private",
                    families::process_count(all.count),
                    size(all.bytes)
                )
            });
            format!("{}.", told.collect::<Vec<_>>().join("; "))
        }
        Statement::Unshare(ref row) => families::mend_copies(row).into(),
        Statement::Bequeathed(bytes) => format!(
            "{} is no longer shared, but a process that shared it has ended, so it counts as no copy.",
            size(bytes)
        ),
        Statement::Kept(ref kept) => {
            let mend = keeping(kept.keeper).1;
            format!(
                "It is kept by {}; {}{}",
                keepers(kept, "more "),
                mend[..1].to_lowercase(),
                &mend[1..]
            )
        }
        Statement::Mend(ref cluster) => mend_leak(cluster),
        Statement::Releasable(bytes) => {
            format!("It is no leak, and torch.cuda.empty_cache() would give back {}.", size(bytes))
        }
        Statement::OtherDevices { count, bytes } => {
            format!("{} grew by {} in all.", counted(count, "other device"), size(bytes))
        }
        Statement::UndecodedDevice => {
            "The memory of a device could not be read, and is left out.".into()
        }
        Statement::PileUp(ref stations) => {
            let told = stations.iter().map(|(station, change)| {
                let more = counted(change.count.unsigned_abs(), &format!("more {}", station.noun));
                format!(
                    "{more} wait in {}{} and hold {}",
                    station.function,
                    station.inside.iter().map(|inner| format!(" ({inner})")).collect::<String>(),
                    size(change.bytes.max(0) as u64)
                )
            });
            format!("{}.", told.collect::<Vec<_>>().join("; "))
        }
        Statement::BlindSpot(runtime) => format!("Note that {}.", blind_spot(runtime)),
        Statement::Unreliable => "A core is incomplete or damaged, so this is unreliable.".into(),
        Statement::Zeros(bytes) => only_zeros(bytes),
        Statement::LeftOut { bytes, has_residency } => {
            let cause = if has_residency { "" } else { "never written, or " };
            format!("{} more is not in the core: {cause}kept out with MADV_DONTDUMP.", size(bytes))
        }
        Statement::NoLeak => "It is no leak.".into(),
        Statement::Reserved { bytes, has_residency } => {
            let state = match has_residency {
                true => "is only reserved",
                false => "holds nothing but zeros, so it seems only reserved",
            };
            format!("Another {} of address space {state}.", size(bytes))
        }
    }
}

fn growth(total: u64, causes: &[Cause], account: Account) -> String {
    let (one, several) = match account {
        Account::Whole => ("The growth is", format!("Of {} of growth, there is", size(total))),
        Account::MainCauses => ("The main cause is", "The main causes are".into()),
    };
    match causes {
        [only @ Cause { kind: CauseKind::Leak { .. }, .. }] => {
            format!("{one} a leak: {}.", cause(only))
        }
        [only] => format!("{one} {}.", cause(only)),
        _ => {
            let mut told: Vec<String> = causes.iter().map(cause).collect();
            let last = told.pop().unwrap_or_default();
            format!("{several} {}; and {last}.", told.join("; "))
        }
    }
}

/// A sentence that follows other words.
fn clause(statement: &Statement, account: Account) -> String {
    let told = sentence(statement, account);
    let (first, rest) = told.split_at(1);
    first.to_lowercase() + rest
}

fn cause(Cause { bytes, kind }: &Cause) -> String {
    let what = match kind {
        CauseKind::Leak { change, cause } => leak(*change, cause.as_deref()),
        CauseKind::Garbage { language, head, cycle } => {
            let cycle =
                cycle.as_ref().map(|it| format!(", in cycles such as {it}")).unwrap_or_default();
            format!(
                "of garbage{}{cycle}, which {} would free",
                led_by(head),
                languages::of(language).collection()
            )
        }
        CauseKind::Free => "of free memory that the allocator keeps for reuse".into(),
        CauseKind::Copied(row) => format!(
            "of pages {} that were shared since a fork, and that {} made private",
            families::copied_in(row),
            families::copiers(row)
        ),
        CauseKind::Undecoded => "in an allocator that is not decoded".into(),
        CauseKind::Ownerless => "in blocks that have no known owner".into(),
        CauseKind::Live { most_in, lead } => {
            let place = most_in.iter().map(|(path, part)| {
                format!(", {} of it in {path}", part.map_or("nearly all".into(), size))
            });
            format!(
                "of live memory that the program still refers to{}{}",
                place.collect::<String>(),
                tied_to(lead)
            )
        }
        CauseKind::Retainer(path, lead) => retainer(path) + &tied_to(lead),
        CauseKind::Unattributed(cause) => {
            let (cluster, lead) = &**cause;
            let cycle = cluster.cycle.as_ref().map(|it| format!(", {}", in_cycles(it)));
            retainer(&Root::Unattributed.into())
                + &cycle.unwrap_or_else(|| led_by_heads(cluster, u64::MAX) + &tied_to(lead))
        }
        CauseKind::Stacks { more: Some(more) } => format!("in {}", counted(*more, "more stack")),
        CauseKind::Stacks { more: None } => "in deeper stacks".into(),
        CauseKind::Modules => "in the static data of modules".into(),
        CauseKind::Mapped { usage, runtime: Some(_), .. } => format!("in the {usage}"),
        CauseKind::Mapped { usage, owner, inside, .. } => {
            let inside: String =
                inside.iter().map(|(lead, piece)| in_pieces(*piece) + &tied_to(lead)).collect();
            let owner =
                owner.as_ref().map(|path| format!(" that {path} holds")).unwrap_or_default();
            format!("outside any allocator, in ranges of the kind \"{usage}\"{owner}{inside}")
        }
    };
    format!("{} {what}", size(bytes.unsigned_abs()))
}

fn leak(change: Change, cause: Option<&(Cluster, Lead)>) -> String {
    let count = u64::try_from(change.count).unwrap_or(0);
    let blocks = if count == 0 { "blocks".into() } else { counted(count, "block") };
    match cause {
        Some((Cluster { cycle: Some(cycle), .. }, _)) => {
            format!("more {}", in_cycles(cycle))
        }
        Some((cluster, lead)) => format!(
            "more in {blocks} that nothing refers to{}{}",
            led_by_heads(cluster, count),
            tied_to(lead)
        ),
        None if count < 2 => format!("more in {blocks} that nothing refers to"),
        None => format!(
            "more in {blocks} of about {} that nothing refers to",
            size(change.bytes.unsigned_abs() / count)
        ),
    }
}

fn retainer(path: &Path) -> String {
    match *path.root {
        Root::Undecoded(runtime) => format!("of blocks that {} holds", runtime.name),
        Root::Frozen(language) => format!(
            "of cycles that {} keeps from the collector",
            languages::of(language).freezing()
        ),
        Root::HeldByLeaks => "that only leaks keep alive".into(),
        Root::Unattributed => "that only weak or stale references lead to".into(),
        Root::Uncertain => "that a thread may have been moving or freeing".into(),
        _ => format!("of live memory in {path}"),
    }
}

/// Its stable name, and a sentence.
pub fn trend(course: &Course) -> (&'static str, String) {
    match course.trend {
        None => ("uneven", "Too much is missing from a core to tell a trend.".into()),
        Some(Trend::Flat) => ("flat", "No step grows.".into()),
        Some(Trend::Uneven) => {
            ("uneven", "Some steps grow and others do not; more cores would tell a trend.".into())
        }
        Some(Trend::WarmUp) => {
            let last = if course.last == 0 { "nothing".into() } else { size(course.last) };
            let sentence = format!(
                "If the load went on, this is a warm-up that levels off: of {} in all, the last \
                 step adds {last}.",
                size(course.total)
            );
            ("warm-up", sentence)
        }
        Some(Trend::Steady) => {
            let place: String =
                course.place.iter().map(|it| format!(", each time in {it}")).collect();
            let device: String = course.device.iter().map(|name| format!(" on {name}")).collect();
            let sentence = format!(
                "The growth{device} is steady, {} a step on average{place}, with no sign of levelling off.",
                size(course.average)
            );
            ("steady", sentence)
        }
    }
}
