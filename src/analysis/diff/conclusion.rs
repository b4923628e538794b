//! Accounts for the growth in at most four statements, with names from the program and no values.

use super::verdict::{Growth, Verdict};
use crate::analysis::finding::Head;
use crate::analysis::footprint::Footprint;
use crate::analysis::leads::{Cluster, Cycle, Lead};
use crate::analysis::owned::Owned;
use crate::analysis::paths::Path;
use crate::analysis::retainers::{Retainer, policy};
use crate::analysis::{Station, Subject};
use crate::base::{Change, Order, Totals};
use crate::graph::{Root, Tier};
use crate::notation::{Language, NATIVE};
use crate::runtimes::undecoded::Runtime;

const MOST_STATEMENTS: usize = 4;
/// One cause speaks for all leaks from this share of their growth.
const SHARE_OF_LEAKS: i64 = 3;
/// So many more tasks at one place are a pile-up if they hold much, and so many whatever they hold.
const FEWEST_PILED_UP: i64 = 10;
const SURELY_PILED_UP: i64 = 1000;
const MOST_STATIONS: usize = 3;
/// Allocators take address space in steps, so less that stays untouched is not worth a word.
const SMALLEST_RESERVE: i64 = 2 << 20;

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

#[derive(Clone, Debug)]
pub struct Cause {
    pub bytes: i64,
    pub kind: CauseKind,
}

/// Its paths are shapes.
#[derive(Clone, Debug)]
pub enum CauseKind {
    Leak {
        change: Change,
        /// Its cause, unless there are only small ones.
        cause: Option<Box<(Cluster, Lead)>>,
    },
    Garbage {
        language: &'static Language,
        head: Head,
        cycle: Option<Cycle>,
    },
    Free,
    Undecoded,
    /// All live memory, with the retainer that has most of it: nearly all, or so many bytes.
    Live {
        most_in: Option<(Path, Option<u64>)>,
        lead: Lead,
    },
    /// One of several large retainers, or one that is no variable.
    Retainer(Path, Lead),
    /// With its largest cause.
    Unattributed(Box<(Cluster, Lead)>),
    /// So many more of them, or deeper ones.
    Stacks {
        more: Option<u64>,
    },
    Modules,
    /// The ranges of one use, which may be a runtime's heap.
    Mapped {
        usage: String,
        runtime: Option<&'static Runtime>,
        /// What holds most of their growth.
        owner: Option<Path>,
        /// Without that, what is known of those that have no owner.
        inside: Option<(Lead, Option<u64>)>,
    },
}

/// The rows that grew, each kind largest first.
pub(super) struct Suspects<'a> {
    pub retainers: &'a [Retainer],
    pub leaks: &'a [(Cluster, Lead)],
    pub garbage: &'a [(Cluster, Lead)],
    pub unattributed: &'a [(Cluster, Lead)],
    pub tasks: &'a [(Subject, Change)],
    pub owners: &'a [(Subject, Change)],
    pub ownerless: &'a [Owned],
}

impl Cause {
    /// The runtime in whose heap it lies, if that is not decoded.
    fn runtime(&self) -> Option<&'static Runtime> {
        match &self.kind {
            CauseKind::Live { most_in: Some((path, _)), .. } | CauseKind::Retainer(path, _) => {
                if let Root::Undecoded(runtime) = *path.root {
                    Some(runtime)
                } else {
                    None
                }
            }
            CauseKind::Mapped { runtime, .. } => *runtime,
            _ => None,
        }
    }
}

pub(super) fn conclude(growth: &Growth<'_>, suspects: &Suspects<'_>) -> Vec<Statement> {
    if growth.is_obscured {
        return vec![Statement::Obscured { writable: growth.change(|all| all.writable).bytes }];
    }
    let causes = causes(growth, suspects);
    let pile_up = pile_up(growth, suspects).filter(|_| !causes.is_empty());
    let is_harmless = |it: &Cause| matches!(it.kind, CauseKind::Free | CauseKind::Garbage { .. });
    let is_no_leak = !causes.is_empty() && causes.iter().all(is_harmless) && growth.is_reliable;
    let runtime = causes.iter().find_map(Cause::runtime);
    let statements = [
        Some(account(growth, causes)),
        runtime.map(Statement::BlindSpot),
        (!growth.is_reliable).then_some(Statement::Unreliable),
        pile_up,
        zeros(growth),
        left_out(growth),
        is_no_leak.then_some(Statement::NoLeak),
        reserved(growth),
    ];
    statements.into_iter().flatten().take(MOST_STATEMENTS).collect()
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

/// The large ones, largest first. The verdict's own is always among them, and so is any leak.
fn causes(growth: &Growth<'_>, suspects: &Suspects<'_>) -> Vec<Cause> {
    let mut causes = Vec::new();
    for &(verdict, bytes) in &growth.kinds {
        if !growth.is_large(bytes) && verdict != growth.verdict().0 && verdict != Verdict::Leaked {
            continue;
        }
        let culprits = verdict.culprits(suspects.retainers);
        let head = culprits.first().map(|first| first.head.clone()).unwrap_or_default();
        let whole = |kind| vec![Cause { bytes, kind }];
        causes.extend(match verdict {
            Verdict::Used => live(growth, bytes, &culprits, suspects),
            Verdict::Mappings => mappings(growth, suspects),
            Verdict::Leaked => {
                let held = growth.held_by_leaks();
                let kind = CauseKind::Retainer(Root::HeldByLeaks.into(), Lead::default());
                let kept = growth.is_large(held).then_some(Cause { bytes: held, kind });
                leaks(growth, bytes - held, suspects.leaks).into_iter().chain(kept).collect()
            }
            Verdict::Garbage => {
                let language = culprits.first().and_then(|first| first.shape.root.collector());
                let cycle = suspects.garbage.first().and_then(|(cluster, _)| cluster.cycle.clone());
                whole(CauseKind::Garbage { language: language.unwrap_or(&NATIVE), head, cycle })
            }
            Verdict::Free => whole(CauseKind::Free),
            Verdict::Unknown | Verdict::None => whole(CauseKind::Undecoded),
        });
    }
    causes.order_by_key(|cause| std::cmp::Reverse(cause.bytes));
    causes
}

/// Each large cause by itself, if there are several. Else the largest speaks for all leaks.
fn leaks(growth: &Growth<'_>, bytes: i64, clusters: &[(Cluster, Lead)]) -> Vec<Cause> {
    let told = |bytes, change, cause: Option<&(Cluster, Lead)>| Cause {
        bytes,
        kind: CauseKind::Leak { change, cause: cause.cloned().map(Box::new) },
    };
    let growth_of = |it: &(Cluster, Lead)| it.0.totals - Totals::default();
    let large: Vec<_> = clusters.iter().filter(|it| growth.is_large(growth_of(it).bytes)).collect();
    if large.len() > 1 {
        return large
            .into_iter()
            .map(|it| told(growth_of(it).bytes.min(bytes), growth_of(it), Some(it)))
            .collect();
    }
    let change = growth.change(|all| all.blocks.leaked.totals);
    let first = clusters.first().filter(|it| growth_of(it).bytes >= change.bytes / SHARE_OF_LEAKS);
    vec![told(bytes, change, first)]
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

fn live(
    growth: &Growth<'_>,
    bytes: i64,
    culprits: &[&Retainer],
    suspects: &Suspects<'_>,
) -> Vec<Cause> {
    let large: Vec<_> = culprits.iter().filter(|it| growth.is_large(it.real())).collect();
    if large.len() > 1 || large.first().is_some_and(|only| !only.tier.is_live()) {
        let by_itself = |it: &&Retainer| Cause {
            bytes: it.real().min(bytes),
            kind: match suspects.unattributed.first().filter(|_| it.tier == Tier::Unattributed) {
                Some(cause) => CauseKind::Unattributed(Box::new(cause.clone())),
                None => CauseKind::Retainer(it.shape.clone(), it.lead.clone()),
            },
        };
        return large.into_iter().map(by_itself).collect();
    }
    let most_in = culprits.first().map(|first| {
        let is_nearly_all = policy::stands_for_the_growth(first.real(), bytes);
        (first.shape.clone(), (!is_nearly_all).then_some(first.real().unsigned_abs()))
    });
    let lead = culprits.first().map(|first| first.lead.clone()).unwrap_or_default();
    vec![Cause { bytes, kind: CauseKind::Live { most_in, lead } }]
}

/// The kind of mapping that grew most, and any other that grew much.
fn mappings(growth: &Growth<'_>, suspects: &Suspects<'_>) -> Vec<Cause> {
    let more =
        u64::try_from(growth.change(|all| all.stacks.totals).count).ok().filter(|it| *it > 0);
    let mut causes = vec![
        Cause { bytes: growth.of(|all| all.stacks), kind: CauseKind::Stacks { more } },
        Cause { bytes: growth.of(|all| all.modules), kind: CauseKind::Modules },
    ];
    for mapped in &growth.after.mappings {
        let alike = |all: &Footprint| {
            all.mappings.iter().filter(|it| it.name == mapped.name).map(|it| it.share).sum()
        };
        let bytes = growth.of(alike);
        let owner = suspects.owners.iter().find_map(|(subject, change)| match subject {
            Subject::Mappings(usage, owner)
                if *usage == mapped.name && policy::is_heavy(change.bytes, bytes) =>
            {
                owner.clone()
            }
            _ => None,
        });
        let inside =
            suspects.ownerless.iter().find(|it| it.usage == mapped.name && owner.is_none());
        let inside = inside.map(|it| (it.lead.clone(), it.piece));
        let kind = CauseKind::Mapped {
            usage: mapped.name.clone(),
            runtime: mapped.runtime,
            owner,
            inside,
        };
        causes.push(Cause { bytes, kind });
    }
    causes.order_by_key(|cause| std::cmp::Reverse(cause.bytes));
    let large = causes.iter().filter(|cause| growth.is_large(cause.bytes)).count();
    causes.truncate(large.max(1));
    causes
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
