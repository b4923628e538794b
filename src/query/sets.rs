//! The members of each named set of blocks, before any switch applies.

use std::borrow::Cow;

use rustc_hash::FxHashSet;

use super::command::{BlockSet, Query, Side};
use super::neighbors::Neighbors;
use super::scope::Scope;
use crate::allocators::State;
use crate::analysis::dig;
use crate::base::{Addr, BitSet, Context, Error, Result};
use crate::graph::{AnchorKind, Tier};
use crate::heap::{AllocId, Block};
use crate::snapshot::Snapshot;

pub(super) type Blocks<'a> = Box<dyn Iterator<Item = Block> + 'a>;

/// For the sets that a block's state alone decides.
pub(super) fn state_test(set: BlockSet) -> Option<fn(State) -> bool> {
    match set {
        BlockSet::All => Some(|_| true),
        BlockSet::Used => Some(|state| !state.is_free()),
        BlockSet::Free => Some(State::is_free),
        BlockSet::ThreadCached => Some(|state| state == State::Cached),
        _ => None,
    }
}

pub(super) fn members<'a>(scope: Scope<'a>, set: BlockSet, query: &Query) -> Result<Blocks<'a>> {
    let heap = scope.snapshot.heap()?;
    if let Some(wanted) = state_test(set) {
        return Ok(Box::new(heap.blocks().filter(move |block| wanted(block.state))));
    }
    if set == BlockSet::Holding {
        return Ok(Box::new(
            heap.blocks_of(dig::holding(scope.snapshot.image()?, &query.text)?.into_ones()),
        ));
    }
    Ok(match id_set(scope, set)? {
        Some(Cow::Borrowed(ids)) => Box::new(heap.blocks_of(ids.ones())),
        Some(Cow::Owned(ids)) => Box::new(heap.blocks_of(ids.into_ones())),
        None => Box::new(around(scope, set, query)?.into_iter()),
    })
}

/// For the sets that are neither of a state nor of one block.
pub(super) fn id_set(scope: Scope<'_>, set: BlockSet) -> Result<Option<Cow<'_, BitSet>>> {
    let snapshot = scope.snapshot;
    let of_kind =
        |wanted: Option<AnchorKind>| move |kind| wanted.is_none_or(|wanted| wanted == kind);
    let of_thread = |kind| matches!(kind, AnchorKind::Stack | AnchorKind::Register);
    let without = |mut ids: BitSet, others: &BitSet| {
        ids.difference_with(others);
        ids
    };
    let not_static = |ids| -> Result<BitSet> {
        Ok(without(ids, &snapshot.graph()?.anchored(of_kind(Some(AnchorKind::Static)))?))
    };
    let ids = match set {
        BlockSet::Leaked => return Ok(Some(Cow::Borrowed(&snapshot.leaks()?.leaked))),
        BlockSet::Unreferenced => snapshot.leaks()?.unreferenced(&snapshot.graph()?.edges),
        BlockSet::Anchored(None) => {
            without(snapshot.graph()?.live.clone(), &snapshot.leaks()?.leaked)
        }
        BlockSet::Anchored(kind) => snapshot.graph()?.anchored(of_kind(kind))?,
        BlockSet::AnchorPoints(None) => {
            snapshot.graph()?.anchor_points(|kind| kind != AnchorKind::External)
        }
        BlockSet::AnchorPoints(kind) => snapshot.graph()?.anchor_points(of_kind(kind)),
        BlockSet::ThreadOnlyAnchored => not_static(snapshot.graph()?.anchored(of_thread)?)?,
        BlockSet::ThreadOnlyAnchorPoints => not_static(snapshot.graph()?.anchor_points(of_thread))?,
        BlockSet::Garbage => {
            snapshot.ownership()?.blocks_in(Tier::Garbage).map(AllocId::index).collect()
        }
        BlockSet::Uncertain => {
            snapshot.ownership()?.blocks_in(Tier::Uncertain).map(AllocId::index).collect()
        }
        BlockSet::Overcounted => {
            let objects = snapshot.objects()?;
            let found = objects
                .offering(|it| it.counts)
                .map(|(_, counts)| counts.overcounted(&objects.labels));
            found.collect::<Result<Vec<_>>>()?.into_iter().flatten().map(AllocId::index).collect()
        }
        BlockSet::Derived => scope.derived().clone(),
        _ => return Ok(None),
    };
    Ok(Some(Cow::Owned(ids)))
}

pub(super) fn block_at(snapshot: &Snapshot, address: Addr) -> Result<Block> {
    let absent =
        || Error::command(format!("no allocation holds {address:x}; try `describe {address:x}`"));
    snapshot.heap()?.block_at(address).ok_or_else(absent)
}

/// The sets that are defined by one block.
fn around(scope: Scope<'_>, set: BlockSet, query: &Query) -> Result<Vec<Block>> {
    let (snapshot, address) = (scope.snapshot, scope.address(&query.target)?);
    let [source_offset, target_offset] = query.numbers;
    let (block, neighbors) =
        (block_at(snapshot, address)?, Neighbors::new(snapshot, &query.switches));
    let (heap, memory) = (snapshot.heap()?, &snapshot.dump.memory);
    let link_of =
        |from: Block| memory.view(from.span).word(from.span.start.checked_add(source_offset)?);
    match set {
        BlockSet::Incoming => neighbors.of(block, Side::Incoming),
        BlockSet::Outgoing => neighbors.of(block, Side::Outgoing),
        BlockSet::FreeOutgoing => neighbors.of(block, Side::FreeOutgoing),
        BlockSet::ExactIncoming => {
            let mut sources = neighbors.of(block, Side::Incoming)?;
            sources.retain(|source| {
                memory.words(source.span).any(|(_, word)| word == block.span.start)
            });
            Ok(sources)
        }
        BlockSet::Chain => follow(&snapshot.dump.context, block, |last| {
            Ok(link_of(last).and_then(|next| heap.block_at(next)))
        }),
        BlockSet::ReverseChain => follow(&snapshot.dump.context, block, |last| {
            let mut sources = neighbors.of(last, Side::Incoming)?;
            sources.retain(|source| {
                link_of(*source) == Some(last.span.start.wrapping_add(target_offset))
            });
            Ok(sources.pop().filter(|_| sources.is_empty()))
        }),
        _ => Ok(vec![block]),
    }
}

/// A list, up to its end or to where it meets itself.
fn follow(
    context: &Context,
    first: Block,
    next: impl Fn(Block) -> Result<Option<Block>>,
) -> Result<Vec<Block>> {
    let (mut chain, mut seen, mut current) = (Vec::new(), FxHashSet::default(), Some(first));
    while let Some(block) = current.filter(|block| seen.insert(block.id)) {
        context.check()?;
        chain.push(block);
        current = next(block)?;
    }
    Ok(chain)
}
