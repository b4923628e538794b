//! Blocks that no root reaches, and that may yet be in use: mostly, the core caught a thread at work.

use super::walk::spread_and_weigh;
use super::{AnchorKind, Graph};
use crate::allocators::{is_waiting, words_at_hand};
use crate::base::{Addr, BitSet, Result, Span, Totals};
use crate::dump::Thread;
use crate::heap::{AllocId, Block, Stack};
use crate::objects::{Objects, ProcessImage};

/// The sizes that a stack within a stack may have.
const NESTED_STACK: std::ops::RangeInclusive<u64> = 4096..=64 << 20;
/// `SS_ONSTACK` and `SS_AUTODISARM`.
const STACK_FLAGS: u32 = 1 | 1 << 31;
/// How far into a block the description of a stack is looked for.
const CONTEXT_REACH: u64 = 4096;

/// Why a core cannot settle whether a block is leaked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    InsideAllocator,
    BeingFreed,
    BeingMoved,
    SuspendedFrames,
    GeneratedCode,
}

#[derive(Clone, Debug)]
pub struct Uncertain {
    pub doubt: Doubt,
    /// They lead to the rest.
    pub heads: Vec<AllocId>,
    pub totals: Totals,
}

/// Adds the uncertain blocks to `reached`, which has all that roots and garbage lead to.
pub(super) fn find(
    image: &ProcessImage,
    objects: &Objects,
    graph: &Graph,
    reached: &mut BitSet,
) -> Result<Vec<Uncertain>> {
    let mut found = Vec::new();
    if graph.live.is_subset(reached) {
        return Ok(found);
    }
    let suspects = [
        (Doubt::InsideAllocator, inside_allocator(image)),
        (Doubt::BeingFreed, being_freed(image, objects, graph)),
        (Doubt::BeingMoved, being_moved(image)),
        (Doubt::SuspendedFrames, in_suspended_frames(image, graph)),
        (Doubt::GeneratedCode, in_generated_code(image)),
    ];
    for (doubt, mut heads) in suspects {
        heads.retain(|id| graph.live[id.index()] && !reached[id.index()]);
        let measure = |id| Totals::one(image.heap.block(id).span.len());
        let totals = spread_and_weigh(&graph.edges, reached, heads.iter().map(|id| id.0), measure)?;
        found.extend((totals.count > 0).then_some(Uncertain { doubt, heads, totals }));
    }
    Ok(found)
}

fn inside_allocator(image: &ProcessImage) -> Vec<AllocId> {
    let spans = image.heap.instances.iter().flat_map(|instance| &instance.in_flight);
    spans.flat_map(|span| image.heap.blocks_in(*span)).map(|block| block.id).collect()
}

fn being_freed(image: &ProcessImage, objects: &Objects, graph: &Graph) -> Vec<AllocId> {
    let points =
        graph.anchor_points(|kind| matches!(kind, AnchorKind::Stack | AnchorKind::Register));
    let held: Vec<Block> = image.heap.blocks_of(points.ones()).collect();
    objects
        .offering(|it| it.counts)
        .flat_map(|(_, counts)| counts.being_freed(&objects.labels, &held))
        .collect()
}

/// A running thread may have the only copy of a pointer in a vector register, or in a block whose
/// type does not account for it yet, as when an item is stored before the length grows. A thread
/// that waits has only leftovers there.
fn being_moved(image: &ProcessImage) -> Vec<AllocId> {
    let (dump, heap) = (&image.dump, &image.heap);
    let running = || dump.threads.iter().filter(|thread| !is_waiting(dump.arch, thread));
    let mut at_hand: Vec<AllocId> = running()
        .flat_map(|thread| words_at_hand(dump, thread).chain(thread.vector_words.iter().copied()))
        .filter_map(|word| heap.find(word))
        .collect();
    at_hand.sort_unstable();
    at_hand.dedup();
    let used = at_hand.iter().map(|id| heap.block(*id)).filter(|block| !block.state.is_free());
    let contents: Vec<AllocId> = used.flat_map(|block| targets(image, block.span)).collect();
    [at_hand, contents].concat()
}

/// A signal handler or a coroutine may run on an array in a caller's frame. The frames that it
/// interrupted then lie below the stack pointer, among dead ones.
fn in_suspended_frames(image: &ProcessImage, graph: &Graph) -> Vec<AllocId> {
    let ProcessImage { dump, heap, ranges, .. } = image;
    let stacks = ranges.stacks.iter().filter(|stack| stack.span.start < stack.live.start);
    let running: Vec<(&Stack, &Thread)> =
        stacks.filter_map(|stack| Some((stack, &dump.threads[stack.thread?]))).collect();
    let points = graph.anchor_points(|kind| kind != AnchorKind::External);
    let contexts = heap.blocks_of(points.ones()).map(|block| block.span);
    let places = (contexts.map(|span| span.intersect(Span::sized(span.start, CONTEXT_REACH))))
        .chain(dump.modules.iter().flat_map(|module| module.data.iter().copied()))
        .chain(running.iter().map(|(stack, _)| stack.live));
    let mut nested = vec![false; running.len()];
    for (address, base) in places.flat_map(|span| dump.memory.words(span)) {
        if let Some(index) = Span::search(&running, base, |(stack, _)| stack.span) {
            let (stack, thread) = running[index];
            nested[index] |= described_stack(image, address).is_some_and(|inner| {
                inner.contains(thread.stack_pointer)
                    && stack.span.start < inner.start
                    && inner.end < stack.span.end
            });
        }
    }
    let below = running.iter().zip(nested).filter(|(_, is_nested)| *is_nested);
    let below = below.map(|((stack, _), _)| Span::new(stack.span.start, stack.live.start));
    below.flat_map(|span| targets(image, span)).collect()
}

/// The `stack_t` at `address`, as in a signal's frame or a `ucontext_t`: a base, flags and a size.
fn described_stack(image: &ProcessImage, address: Addr) -> Option<Span> {
    let field = |index| image.dump.memory.word_at(address, index);
    let (flags, size) = (field(1)? as u32, field(2)?);
    (flags & !STACK_FLAGS == 0 && NESTED_STACK.contains(&size))
        .then_some(Span::sized(field(0)?, size))
}

/// A compiler at run time puts addresses inside instructions, where they are not aligned.
fn in_generated_code(ProcessImage { dump, heap, .. }: &ProcessImage) -> Vec<AllocId> {
    let code = dump.memory.mappings().iter().filter(|mapping| {
        let start = mapping.span.start;
        mapping.permissions.execute && dump.module_at(start).is_none()
    });
    let (extent, pieces) = (heap.extent(), code.flat_map(|it| dump.memory.pieces(it.span)));
    let words =
        pieces.flat_map(|piece| (piece.start..piece.span().end).map(move |at| piece.word(at)));
    let pointers = words.flatten().filter(|word| extent.contains(*word));
    pointers.filter_map(|at| Some(heap.block_at(at).filter(|it| it.span.start == at)?.id)).collect()
}

fn targets(image: &ProcessImage, span: Span) -> impl Iterator<Item = AllocId> {
    image.dump.memory.words(span).filter_map(|(_, word)| image.heap.find(word))
}
