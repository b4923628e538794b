//! What changed in a family: the steps of its processes added up, and who came and went.

use std::cmp::Reverse;

use super::causes::Cause;
use super::conclusion::{MOST_STATEMENTS, Statement};
use super::moment::Moment;
use super::step::{DiffStep, Presence, ProcessStep};
use super::verdict::{LARGE_SHARE, Verdict, floor};
use crate::analysis::Subject;
use crate::analysis::copies::Copies;
use crate::analysis::digest::Digest;
use crate::analysis::family::Member;
use crate::base::{Change, Order, Resident, Totals};

/// Workers differ by so much without growing.
const SMALLEST_TURNOVER: i64 = 4 << 20;

/// One kind of growth, in all processes that have it.
struct Kind {
    verdict: Verdict,
    bytes: i64,
    statements: Vec<Statement>,
    /// The step that has most of it.
    step: Option<usize>,
}

pub(super) fn step(before: &Moment, after: &Moment) -> Option<DiffStep> {
    let pid = |it: &Digest| it.charge.as_ref().map_or(0, |it| it.lineage.pid);
    let steps: Vec<([u32; 2], DiffStep)> =
        before.paired(after).map(|[a, b]| ([pid(a), pid(b)], of_member(a, b))).collect();
    let (processes, copied) =
        (processes(before, after, &steps), after.copied.since(&before.copied));
    let turnover = |presence| -> Totals {
        let moved = processes.iter().filter(|it| it.presence == presence);
        moved.map(|it| Totals::one(it.before.private.max(it.after.private))).sum()
    };
    let (started, ended) = (turnover(Presence::Started), turnover(Presence::Ended));

    let mut kinds = kinds(&steps);
    // One member's share of shared memory grows as that of another falls.
    let mapped = |moment: &Moment| -> Totals {
        moment.digests.iter().map(|it| Totals::one(it.footprint.outside_allocators().real())).sum()
    };
    kinds.retain_mut(|kind| {
        let is_mapped = kind.verdict == Verdict::Mappings;
        kind.bytes = kind.bytes.min(if is_mapped {
            (mapped(after) - mapped(before)).bytes
        } else {
            i64::MAX
        });
        !is_mapped || kind.bytes >= floor(0)
    });
    if copied.is_notable(after.members.iter().filter(|it| it.is_fork).count()) {
        let causes = Cause::of_copies(&copied);
        let advice = copied.leaders().into_iter().take(1).map(Statement::Unshare);
        let bytes = copied.bytes().min(i64::MAX as u64) as i64;
        let account = match kinds.iter().any(|kind| kind.bytes >= bytes) {
            true => Statement::Also(causes),
            false => Statement::Growth { total: copied.bytes(), causes },
        };
        let statements = [account].into_iter().chain(advice).collect();
        kinds.push(Kind { verdict: Verdict::Copied, bytes, statements, step: None });
    }
    let newcomers = uncopied(after, Presence::Started, &processes).saturating_sub(uncopied(
        before,
        Presence::Ended,
        &processes,
    ));
    if newcomers >= SMALLEST_TURNOVER {
        kinds.push(Kind {
            verdict: Verdict::Used,
            bytes: newcomers,
            statements: Vec::new(),
            step: None,
        });
    }
    kinds.order_by_key(|kind| Reverse(kind.bytes));
    let total = kinds.iter().map(|kind| kind.bytes).fold(0, i64::saturating_add);
    let is_told = |it: &&Kind| {
        it.bytes >= total / LARGE_SHARE || matches!(it.verdict, Verdict::Leaked | Verdict::Unknown)
    };
    let told = || kinds.iter().filter(is_told).map(|kind| &kind.statements);
    let accounts = told().flat_map(|all| all.first());
    let mut conclusion: Vec<_> =
        accounts.chain(told().flat_map(|all| all.get(1))).cloned().collect();
    conclusion.extend(kinds.is_empty().then_some(Statement::NoGrowth));
    let has_turnover = started.count + ended.count > 0;
    conclusion.truncate(MOST_STATEMENTS - usize::from(has_turnover));
    conclusion.extend(has_turnover.then_some(Statement::Turnover { started, ended }));

    let (verdict, growth) = kinds.first().map_or((Verdict::None, 0), |it| (it.verdict, it.bytes));
    let place = match kinds.first().and_then(|kind| kind.step) {
        Some(index) => steps[index].1.place.clone(),
        None if verdict == Verdict::Copied => (None, copied.largest_place()),
        None => (None, None),
    };
    let sum = steps.into_iter().map(|(_, step)| step).reduce(add)?;
    let resident = before.resident().zip(after.resident()).map(Into::into);
    Some(DiffStep { verdict, conclusion, growth, place, copied, processes, resident, ..sum })
}

/// Address space says nothing of a family, whose shared memory each member maps whole.
fn of_member(before: &Digest, after: &Digest) -> DiffStep {
    let mut step = DiffStep::new(before, after, Copies::default(), 0);
    step.conclusion.retain(|it| !matches!(it, Statement::Reserved { .. }));
    step
}

fn kinds(steps: &[([u32; 2], DiffStep)]) -> Vec<Kind> {
    let mut grown: Vec<usize> =
        (0..steps.len()).filter(|at| steps[*at].1.verdict != Verdict::None).collect();
    grown.order_by_key(|at| (steps[*at].1.verdict as u8, Reverse(steps[*at].1.growth)));
    let alike = grown.chunk_by(|a, b| steps[*a].1.verdict == steps[*b].1.verdict);
    let kind = |indexes: &[usize]| {
        let ([_, pid], largest) = &steps[indexes[0]];
        let bytes = indexes.iter().map(|at| steps[*at].1.growth).fold(0, i64::saturating_add);
        // Those that grew elsewhere, or far less, are not like it.
        let peers = indexes.iter().skip(1).map(|at| &steps[*at].1);
        let peers = peers.filter(|it| it.place == largest.place).map(|it| it.growth);
        let peers = peers.filter(|it| *it >= largest.growth / LARGE_SHARE);
        let others: Totals = peers.map(|it| Totals::one(it.unsigned_abs())).sum();
        let mut statements = largest.conclusion.clone();
        statements.retain(|it| !matches!(it, Statement::NoLeak));
        if let Some(first) = statements.first_mut() {
            *first = Statement::In { pid: *pid, others, told: Box::new(first.clone()) };
        }
        Kind { verdict: largest.verdict, bytes, statements, step: Some(indexes[0]) }
    };
    alike.map(kind).collect()
}

fn processes(before: &Moment, after: &Moment, steps: &[([u32; 2], DiffStep)]) -> Vec<ProcessStep> {
    let alone = |member: &Member, presence| {
        let (own, none) = (member.charge.resident, Resident::default());
        let (before, after) = if presence == Presence::Ended { (own, none) } else { (none, own) };
        let (pid, name) = (member.pid(), member.name.clone());
        ProcessStep { pid, name, presence, before, after, verdict: None, conclusion: Vec::new() }
    };
    let step_of = |side: usize, member: &Member| steps.iter().find(|it| it.0[side] == member.pid());
    let now = after.members.iter().map(|member| match step_of(1, member) {
        None => alone(member, Presence::Started),
        Some((_, step)) => ProcessStep {
            before: step.resident.unwrap_or_default()[0],
            verdict: Some(step.verdict),
            conclusion: step.conclusion.clone(),
            ..alone(member, Presence::Stayed)
        },
    });
    let gone = before.members.iter().filter(|member| step_of(0, member).is_none());
    now.chain(gone.map(|member| alone(member, Presence::Ended))).collect()
}

/// The private bytes of the members that came or went, but for their copies, which count as such.
fn uncopied(moment: &Moment, presence: Presence, processes: &[ProcessStep]) -> i64 {
    let has_moved = |pid| processes.iter().any(|it| it.pid == pid && it.presence == presence);
    let moved = moment.members.iter().filter(|member| has_moved(member.pid()));
    let bytes =
        moved.map(|it| it.charge.own.saturating_sub(it.copied)).fold(0, u64::saturating_add);
    bytes.min(i64::MAX as u64) as i64
}

/// The figures and the rows of two processes together.
fn add(mut sum: DiffStep, part: DiffStep) -> DiffStep {
    sum.is_reliable &= part.is_reliable;
    sum.touched = sum.touched.saturating_add(part.touched);
    sum.real = sum.real.saturating_add(part.real);
    let totals = [
        (&mut sum.writable, part.writable),
        (&mut sum.used, part.used),
        (&mut sum.free, part.free),
        (&mut sum.leaked, part.leaked),
        (&mut sum.garbage, part.garbage),
        (&mut sum.mappings, part.mappings),
    ];
    totals.into_iter().for_each(|(sum, part)| *sum += part);
    let tables = [
        (&mut sum.ranges, part.ranges),
        (&mut sum.allocators, part.allocators),
        (&mut sum.sizes, part.sizes),
        (&mut sum.types, part.types),
        (&mut sum.tasks, part.tasks),
        (&mut sum.owners, part.owners),
    ];
    tables.into_iter().for_each(|(sum, part)| add_rows(sum, part));
    for retainer in part.retainers {
        match sum.retainers.iter_mut().find(|it| it.shape == retainer.shape) {
            None => sum.retainers.push(retainer),
            Some(same) => {
                same.amount += retainer.amount;
                same.shared = same.shared.saturating_add(retainer.shared);
                (same.path, same.lengths) = (retainer.shape, (None, None));
            }
        }
    }
    sum.retainers.order_by_key(|it| Reverse(it.amount.bytes));
    for (cluster, lead) in part.leaks {
        match sum.leaks.iter_mut().find(|(it, _)| it.kind == cluster.kind) {
            None => sum.leaks.push((cluster, lead)),
            Some((same, _)) => same.totals += cluster.totals,
        }
    }
    sum.leaks.order_by_key(|(it, _)| Reverse(it.totals.bytes));
    sum.devices.extend(part.devices);
    sum
}

fn add_rows(sum: &mut Vec<(Subject, Change)>, part: Vec<(Subject, Change)>) {
    sum.extend(part);
    sum.order_by(|a, b| a.0.cmp(&b.0));
    sum.dedup_by(|next, kept| {
        let is_same = next.0 == kept.0;
        kept.1 += if is_same { next.1 } else { Change::default() };
        is_same
    });
    sum.order_by_key(|(_, change)| Reverse(change.bytes));
}
