//! Applies a query's type and switches to a set of blocks. Members stream; nothing is collected.

use super::answer::Stream;
use super::command::{BlockSet, Query, SetOperation};
use super::extend::{Extender, Member};
use super::neighbors::Neighbors;
use super::scope::Scope;
use super::{dig, sets};
use crate::base::{BitSet, Result, Totals, bits, parallel};
use crate::heap::{Block, PlacedRun};

pub(super) fn select<'a>(
    scope: Scope<'a>,
    set: BlockSet,
    query: &'a Query,
) -> Result<Stream<'a, Member<'a>>> {
    let members = extended(scope, set, query)?;
    if let Some(operation) = query.switches.set_operation {
        // `members` has its own copy of the derived set, so it is safe to change that first.
        let mut ids = BitSet::with_capacity(scope.snapshot.heap()?.len());
        for member in extended(scope, set, query)? {
            ids.insert(member?.block.id.index());
        }
        let derived = &mut *scope.derived();
        match operation {
            SetOperation::Assign => *derived = ids,
            SetOperation::Add => derived.union_with(&ids),
            SetOperation::Subtract => derived.difference_with(&ids),
            SetOperation::Intersect => derived.intersect_with(&ids),
        }
    }
    Ok(members)
}

/// Calls `visit` once for each member.
pub(super) fn for_each(
    scope: Scope<'_>,
    set: BlockSet,
    query: &Query,
    mut visit: impl FnMut(Block),
) -> Result<()> {
    for member in select(scope, set, query)? {
        let member = member?;
        if member.is_new {
            visit(member.block);
        }
    }
    Ok(())
}

pub(super) fn count(scope: Scope<'_>, set: BlockSet, query: &Query) -> Result<Totals> {
    let switches = &query.switches;
    let looks_at_blocks = query.type_name.is_some()
        || switches.under.is_some()
        || switches.min_size.or(switches.max_size).or(switches.sample_base).is_some()
        || !(switches.bounds.is_empty()
            && switches.rules.is_empty()
            && switches.set_operation.is_none());
    let sum = |measure: &(dyn Fn(&PlacedRun) -> Totals + Sync)| {
        let parts = parallel::try_map(parallel::shares(scope.snapshot.heap()?.runs()), |runs| {
            let runs = runs.iter().filter(|run| switches.allows_allocator(run.allocator));
            scope.snapshot.dump.context.check().map(|()| runs.map(measure).sum::<Totals>())
        });
        Ok(parts?.into_iter().sum())
    };
    if let Some(wanted) = sets::state_test(set).filter(|_| !looks_at_blocks) {
        // A table, because a call for each block would keep the sums from being vectorised.
        use crate::allocators::State::*;
        let mask = [Used, Free, Cached, Unknown]
            .map(|state| u8::from(wanted(state)) << state as u8)
            .iter()
            .sum::<u8>();
        return sum(&|it| {
            it.run.measure(0..it.run.states.len(), |state| mask >> state as u8 & 1 == 1)
        });
    }
    if !looks_at_blocks && let Some(ids) = sets::id_set(scope, set)? {
        return sum(&|placed| {
            let members = bits::ones_in(&ids, placed.ids(0..placed.run.states.len()));
            members.map(|id| Totals::one(placed.run.size(id - placed.first as usize))).sum()
        });
    }
    let mut totals = Totals::default();
    for_each(scope, set, query, |block| totals += Totals::one(block.span.len()))?;
    Ok(totals)
}

fn extended<'a>(
    scope: Scope<'a>,
    set: BlockSet,
    query: &'a Query,
) -> Result<Stream<'a, Member<'a>>> {
    let base = restricted(scope, set, query)?;
    if query.switches.rules.is_empty() {
        return Ok(Box::new(
            base.map(|block| Ok(Member { block: block?, trail: None, is_new: true })),
        ));
    }
    Ok(Box::new(
        Extender::new(scope, query, base)?
            .map(move |member| scope.snapshot.dump.context.check().and(member)),
    ))
}

fn restricted<'a>(scope: Scope<'a>, set: BlockSet, query: &'a Query) -> Result<Stream<'a, Block>> {
    let switches = &query.switches;
    let (matcher, neighbors) =
        (scope.matcher(query.type_name.as_deref())?, Neighbors::new(scope.snapshot, switches));
    let bounds =
        switches.bounds.iter().map(|bound| Ok((bound, scope.matcher(bound.type_name.as_deref())?)));
    let bounds = bounds.collect::<Result<Vec<_>>>()?;
    let under = switches.under.as_ref().map(|path| dig::under(scope, path)).transpose()?;
    let (mut passed, mut next_sample) = (0u64, 1u64);
    let mut admits = move |block: Block| -> Result<bool> {
        scope.snapshot.dump.context.check()?;
        if !(switches.allows_size(block.span.len())
            && switches.allows_allocator(block.allocator)
            && under.as_ref().is_none_or(|ids| ids.contains(block.id.index()))
            && matcher.matches(block))
        {
            return Ok(false);
        }
        for (bound, matcher) in &bounds {
            let count = neighbors
                .of(block, bound.side)?
                .into_iter()
                .filter(|other| matcher.matches(*other))
                .count();
            if !bound.counts.contains(&(count as u64)) {
                return Ok(false);
            }
        }
        let Some(base) = switches.sample_base.filter(|base| *base > 1) else { return Ok(true) };
        passed += 1;
        let is_sampled = passed == next_sample;
        if is_sampled {
            next_sample = next_sample.saturating_mul(base);
        }
        Ok(is_sampled)
    };
    let blocks = sets::members(scope, set, query)?;
    let admitted =
        blocks.filter_map(move |block| admits(block).map(|yes| yes.then_some(block)).transpose());
    let most = switches.top.filter(|top| *top > 0 && set == BlockSet::Holding);
    Ok(Box::new(admitted.take(most.unwrap_or(usize::MAX))))
}
