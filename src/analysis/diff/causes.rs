//! The large causes of the growth, each by the name that leads to it.

use super::verdict::{Growth, Verdict};
use crate::analysis::Subject;
use crate::analysis::copies::{CopiedRow, Copies};
use crate::analysis::finding::Head;
use crate::analysis::footprint::Footprint;
use crate::analysis::leads::{Cluster, Cycle, Lead};
use crate::analysis::owned::Owned;
use crate::analysis::paths::Path;
use crate::analysis::retainers::{Retainer, policy};
use crate::base::{Change, Order, Totals};
use crate::graph::{Root, Tier};
use crate::notation::{Language, NATIVE};
use crate::runtimes::undecoded::Runtime;

/// A cause of leaks is told from this share of their growth.
const SHARE_OF_LEAKS: i64 = 5;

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
    Copied(CopiedRow),
    /// A device's blocks that nothing on the host is known to hold.
    Ownerless,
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
    pub(super) fn of_copies(copies: &Copies) -> Vec<Cause> {
        let cause =
            |row: CopiedRow| Cause { bytes: row.bytes() as i64, kind: CauseKind::Copied(row) };
        copies.leaders().into_iter().map(cause).collect()
    }

    /// The runtime in whose heap it lies, if that is not decoded.
    pub(super) fn runtime(&self) -> Option<&'static Runtime> {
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

/// The large ones, largest first. The verdict's own is always among them, and so is any leak.
pub(super) fn causes(growth: &Growth<'_>, suspects: &Suspects<'_>) -> Vec<Cause> {
    let mut causes = Vec::new();
    for &(verdict, bytes) in &growth.kinds {
        if !growth.is_large(bytes) && verdict != growth.verdict().0 && verdict != Verdict::Leaked {
            continue;
        }
        let culprits = verdict.culprits(suspects.retainers);
        let whole = |kind| vec![Cause { bytes, kind }];
        causes.extend(match verdict {
            Verdict::Used => {
                live(&|part| growth.is_large(part), bytes, &culprits, suspects.unattributed)
            }
            Verdict::Mappings => mappings(growth, suspects),
            Verdict::Leaked => {
                let held = growth.held_by_leaks();
                let kind = CauseKind::Retainer(Root::HeldByLeaks.into(), Lead::default());
                let kept = growth.is_large(held).then_some(Cause { bytes: held, kind });
                leaks(
                    growth.change(|all| all.blocks.leaked.totals),
                    bytes.saturating_sub(held),
                    suspects.leaks,
                )
                .into_iter()
                .chain(kept)
                .collect()
            }
            Verdict::Garbage => vec![garbage(bytes, &culprits, suspects.garbage)],
            Verdict::Copied => Cause::of_copies(growth.copied),
            Verdict::Free => whole(CauseKind::Free),
            Verdict::Unknown | Verdict::None => whole(CauseKind::Undecoded),
        });
    }
    causes.order_by_key(|cause| std::cmp::Reverse(cause.bytes));
    causes
}

/// One cause that is nearly all speaks for all leaks. Else each large one is told, and then the rest.
pub(super) fn leaks(mut rest: Change, bytes: i64, clusters: &[(Cluster, Lead)]) -> Vec<Cause> {
    let told = |bytes, change, cause: Option<&(Cluster, Lead)>| Cause {
        bytes,
        kind: CauseKind::Leak { change, cause: cause.cloned().map(Box::new) },
    };
    let growth_of = |it: &(Cluster, Lead)| it.0.totals - Totals::default();
    let least = rest.bytes / SHARE_OF_LEAKS;
    let is_large = |part: i64| part >= least;
    let large: Vec<_> = clusters.iter().take_while(|it| is_large(growth_of(it).bytes)).collect();
    if large.first().is_none_or(|first| policy::is_nearly_all(growth_of(first).bytes, rest.bytes)) {
        return vec![told(bytes, rest, large.first().copied())];
    }
    let mut causes = Vec::new();
    for cause in large {
        let part = growth_of(cause);
        causes.push(told(part.bytes.min(bytes), part, Some(cause)));
        rest = Change {
            count: rest.count.saturating_sub(part.count),
            bytes: rest.bytes.saturating_sub(part.bytes),
        };
    }
    // A lone cause would be told as the whole.
    causes.extend(
        (causes.len() == 1 || is_large(rest.bytes))
            .then(|| told(rest.bytes.min(bytes), rest, None)),
    );
    causes
}

pub(super) fn garbage(bytes: i64, culprits: &[&Retainer], clusters: &[(Cluster, Lead)]) -> Cause {
    let head = culprits.first().map(|first| first.head.clone()).unwrap_or_default();
    let language = culprits.first().and_then(|first| first.shape.root.collector());
    let cycle = clusters.first().and_then(|(cluster, _)| cluster.cycle.clone());
    Cause { bytes, kind: CauseKind::Garbage { language: language.unwrap_or(&NATIVE), head, cycle } }
}

pub(super) fn live(
    is_large: &dyn Fn(i64) -> bool,
    bytes: i64,
    culprits: &[&Retainer],
    unattributed: &[(Cluster, Lead)],
) -> Vec<Cause> {
    let large: Vec<_> = culprits.iter().filter(|it| is_large(it.real())).collect();
    if large.len() > 1 || large.first().is_some_and(|only| !only.tier.is_live()) {
        let by_itself = |it: &&Retainer| Cause {
            bytes: it.real().min(bytes),
            kind: match unattributed.first().filter(|_| it.tier == Tier::Unattributed) {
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
