//! Accounts for the growth in at most four statements, with names from the program and no values.

use super::causes::{Cause, CauseKind, Suspects, causes};
use super::devices::DeviceStep;
use super::verdict::{Growth, LARGE_SHARE, Verdict};
use crate::analysis::copies::CopiedRow;
use crate::analysis::device_figures::Kept;
use crate::analysis::footprint::Footprint;
use crate::analysis::leads::Cluster;
use crate::analysis::retainers::policy;
use crate::analysis::{Station, Subject};
use crate::base::{Change, Totals};
use crate::runtimes::undecoded::Runtime;

pub(super) const MOST_STATEMENTS: usize = 4;
/// So many more tasks at one place are a pile-up if they hold much, and so many whatever they hold.
const FEWEST_PILED_UP: i64 = 10;
const SURELY_PILED_UP: i64 = 1000;
const MOST_STATIONS: usize = 3;
/// Allocators take address space in steps, so less that stays untouched is not worth a word.
const SMALLEST_RESERVE: i64 = 2 << 20;
const SMALLEST_BEQUEST: u64 = 8 << 20;

#[derive(Clone, Debug)]
pub enum Statement {
    /// Too much is missing to tell more than the change in writable memory.
    Obscured {
        writable: i64,
    },
    NoGrowth,
    /// Either used memory or real memory fell, by most the one named.
    Fall {
        bytes: u64,
        is_used: bool,
    },
    /// The causes come largest first, and there is at least one.
    Growth {
        total: u64,
        causes: Vec<Cause>,
    },
    /// Another statement, of a device or of the host.
    On(Option<String>, Box<Statement>),
    /// Another statement, of one process of a family, with the growth of those that grew alike.
    In {
        pid: u32,
        others: Totals,
        told: Box<Statement>,
    },
    /// A further cause in a family.
    Also(Vec<Cause>),
    /// The processes that came and went, with their private bytes.
    Turnover {
        started: Totals,
        ended: Totals,
    },
    /// How to keep these pages shared.
    Unshare(CopiedRow),
    /// So much became private only because the processes that shared it have ended.
    Bequeathed(u64),
    /// What has most of the live growth.
    Kept(Kept),
    /// What is likely behind its leak.
    Mend(Box<Cluster>),
    /// What emptying a device's cache would give back.
    Releasable(u64),
    /// So much growth on so many further devices.
    OtherDevices {
        count: u64,
        bytes: u64,
    },
    UndecodedDevice,
    /// So many more wait at each place, and hold so much more.
    PileUp(Vec<(Station, Change)>),
    BlindSpot(&'static Runtime),
    Unreliable,
    /// So much of the growth holds only zeros.
    Zeros(u64),
    LeftOut {
        bytes: u64,
        has_residency: bool,
    },
    NoLeak,
    Reserved {
        bytes: u64,
        has_residency: bool,
    },
}

pub(super) fn conclude(
    growth: &Growth<'_>,
    suspects: &Suspects<'_>,
    bequeathed: u64,
) -> Vec<Statement> {
    if growth.is_obscured {
        return vec![Statement::Obscured { writable: growth.change(|all| all.writable).bytes }];
    }
    let causes = causes(growth, suspects);
    let pile_up = pile_up(growth, suspects).filter(|_| !causes.is_empty());
    let is_harmless = |it: &Cause| matches!(it.kind, CauseKind::Free | CauseKind::Garbage { .. });
    let is_no_leak = !causes.is_empty() && causes.iter().all(is_harmless) && growth.is_reliable;
    let runtime = causes.iter().find_map(Cause::runtime);
    let first = Verdict::Used.culprits(suspects.retainers).into_iter().next();
    let graphs = first.filter(|it| {
        growth.verdict().0 == Verdict::Used && policy::is_heavy(it.real(), growth.total())
    });
    let graphs = graphs.and_then(|it| it.graphs.clone());
    let copied = causes.iter().find_map(|it| match &it.kind {
        CauseKind::Copied(row) => Some(Statement::Unshare(row.clone())),
        _ => None,
    });
    let is_much = bequeathed >= SMALLEST_BEQUEST && growth.is_large(bequeathed as i64);
    let statements = [
        Some(account(growth, causes)),
        runtime.map(Statement::BlindSpot),
        (!growth.is_reliable).then_some(Statement::Unreliable),
        graphs.map(Statement::Kept),
        copied,
        pile_up,
        is_much.then_some(Statement::Bequeathed(bequeathed)),
        zeros(growth),
        left_out(growth),
        is_no_leak.then_some(Statement::NoLeak),
        reserved(growth),
    ];
    statements.into_iter().flatten().take(MOST_STATEMENTS).collect()
}

/// Puts the devices that grew, largest first, beside what is said of the host.
pub(super) fn with_devices(
    mut of_host: Vec<Statement>,
    host: &Growth<'_>,
    grown: &[&DeviceStep],
    has_undecoded: bool,
) -> Vec<Statement> {
    let account = |step: &DeviceStep| {
        let told = match step.verdict {
            Verdict::Unknown => Statement::Unreliable,
            _ => Statement::Growth { total: step.total, causes: step.causes.clone() },
        };
        Statement::On(Some(step.after.name.clone()), Box::new(told))
    };
    let mut statements = Vec::new();
    if let [first, others @ ..] = grown {
        let is_only_cached = first.causes.iter().all(|it| matches!(it.kind, CauseKind::Free))
            && first.verdict == Verdict::Free;
        let cache = is_only_cached.then_some(Statement::Releasable(first.after.releasable));
        let leak = first.causes.iter().find_map(|it| match &it.kind {
            CauseKind::Leak { cause, .. } => {
                Some(Statement::Mend(Box::new(cause.as_ref()?.0.clone())))
            }
            _ => None,
        });
        statements.extend([
            Some(account(first)),
            leak.or(first.kept.clone().map(Statement::Kept)).or(cache),
        ]);
        statements.push(match others {
            [] => None,
            [second] => Some(account(second)),
            _ => {
                let bytes = others.iter().map(|it| it.total).fold(0, u64::saturating_add);
                Some(Statement::OtherDevices { count: others.len() as u64, bytes })
            }
        });
        let (verdict, bytes) = host.verdict();
        let is_told = matches!(verdict, Verdict::Leaked | Verdict::Unknown)
            || bytes > first.growth / LARGE_SHARE;
        let on_host =
            Some(of_host.remove(0)).filter(|_| is_told).map(|it| Statement::On(None, Box::new(it)));
        statements.insert(if bytes > first.growth { 0 } else { statements.len() }, on_host);
        of_host.retain(|it| {
            matches!(it, Statement::Unreliable)
                || is_told && !matches!(it, Statement::NoLeak | Statement::Kept(_))
        });
    }
    let mut statements: Vec<_> = statements.into_iter().flatten().chain(of_host).collect();
    statements.truncate(MOST_STATEMENTS - usize::from(has_undecoded));
    statements.extend(has_undecoded.then_some(Statement::UndecodedDevice));
    statements
}

fn account(growth: &Growth<'_>, causes: Vec<Cause>) -> Statement {
    let used = growth.change(|all| all.blocks.used().totals).bytes;
    match used.min(growth.of(Footprint::total)) {
        _ if !causes.is_empty() => {
            Statement::Growth { total: growth.total().unsigned_abs(), causes }
        }
        fall if fall < -growth.floor => {
            Statement::Fall { bytes: fall.unsigned_abs(), is_used: fall == used }
        }
        _ => Statement::NoGrowth,
    }
}

fn pile_up(growth: &Growth<'_>, suspects: &Suspects<'_>) -> Option<Statement> {
    let grown = suspects.tasks.iter().filter_map(|(subject, change)| match subject {
        Subject::Tasks(station) if change.count >= FEWEST_PILED_UP => {
            Some((station.clone(), *change))
        }
        _ => None,
    });
    // The stacks of tasks, and what they wait for, may be most of the growth.
    let is_large = |it: &(Station, Change)| {
        growth.is_large(it.1.bytes.saturating_mul(2)) || it.1.count >= SURELY_PILED_UP
    };
    let large: Vec<_> = grown.filter(is_large).take(MOST_STATIONS).collect();
    (!large.is_empty()).then_some(Statement::PileUp(large))
}

fn zeros(growth: &Growth<'_>) -> Option<Statement> {
    let bytes = growth.in_bytes(|all| all.blocks.used().doubtful).min(growth.total());
    growth.is_large(bytes).then_some(Statement::Zeros(bytes.unsigned_abs()))
}

fn left_out(growth: &Growth<'_>) -> Option<Statement> {
    let (bytes, has_residency) = (growth.in_bytes(|all| all.left_out), growth.after.has_residency);
    growth
        .is_large(bytes)
        .then_some(Statement::LeftOut { bytes: bytes.unsigned_abs(), has_residency })
}

fn reserved(growth: &Growth<'_>) -> Option<Statement> {
    let has_residency = growth.after.has_residency;
    let unknown = if has_residency { 0 } else { growth.in_bytes(|all| all.left_out) };
    let accounted = growth.of(Footprint::total).max(0).saturating_add(unknown.max(0));
    let bytes = growth.change(|all| all.writable).bytes.saturating_sub(accounted);
    (bytes >= SMALLEST_RESERVE && growth.is_large(bytes))
        .then_some(Statement::Reserved { bytes: bytes.unsigned_abs(), has_residency })
}
