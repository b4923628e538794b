//! Puts the runs of all instances in one order, taking out the blocks that host other runs.

use super::PlacedRun;
use crate::allocators::Instance;
use crate::base::{Caveat, Context, Order, Result, Span};

/// Returns disjoint runs in address order, and the hosting blocks.
pub(super) fn flatten(
    context: &Context,
    instances: &mut [Instance],
) -> Result<(Vec<PlacedRun>, Vec<Span>)> {
    let mut sorted = Vec::new();
    for instance in instances.iter_mut() {
        let runs =
            std::mem::take(&mut instance.runs).into_iter().filter(|run| !run.span().is_empty());
        sorted.extend(runs.map(|run| PlacedRun { run, first: 0, allocator: instance.allocator }));
    }
    // A host sorts before what it holds, even where both start at one address.
    sorted.order_by_key(|placed| (placed.run.span().start, !placed.run.span().end));
    let spans: Vec<Span> = sorted.iter().map(|placed| placed.run.span()).collect();

    let (mut runs, mut containers) = (Vec::with_capacity(sorted.len()), Vec::new());
    for (position, placed) in sorted.into_iter().enumerate() {
        let guests =
            spans[position + 1..].iter().take_while(|guest| guest.start < spans[position].end);
        let mut hosts: Vec<usize> = guests
            .filter_map(|guest| {
                placed.run.find(guest.start).filter(|host| placed.run.block(*host).covers(*guest))
            })
            .collect();
        hosts.dedup();
        if hosts.is_empty() {
            runs.push(placed);
            continue;
        }
        containers.extend(hosts.iter().map(|host| placed.run.block(*host)));
        let mut start = 0;
        for end in hosts.into_iter().chain([placed.run.states.len()]) {
            if start < end {
                runs.push(PlacedRun { run: placed.run.part(context, start..end)?, ..placed });
            }
            start = end + 1;
        }
    }
    if !runs.is_sorted_by_key(|placed| placed.run.span().start) {
        runs.order_by_key(|placed| placed.run.span().start);
    }
    containers.sort_unstable();

    let before = runs.len();
    runs.dedup_by(|next, kept| next.run.span().start < kept.run.span().end);
    if let Some(instance) = instances.first_mut().filter(|_| runs.len() < before) {
        let dropped = before - runs.len();
        let message = format!(
            "{dropped} runs of blocks overlap others and are left out; the heap may be damaged"
        );
        instance.caveats.push(Caveat::Missing(message));
    }
    Ok((runs, containers))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::allocators::{Allocator, Run, State};
    use crate::heap::Heap;

    #[test]
    fn a_hosting_block_gives_way_to_its_guests() {
        let (mut outer, mut inner) =
            (Instance::new(Allocator::Glibc), Instance::new(Allocator::Pymalloc));
        outer.runs.push(
            Run::packed(
                &Default::default(),
                0x1000,
                vec![0, 0x20, 0x420, 0x440],
                8,
                vec![State::Used; 3],
            )
            .unwrap(),
        );
        inner.runs.push(Run::slab(0x1100, 0x10, 0x10, vec![State::Used, State::Free]));
        let heap = Heap::new(&Context::default(), vec![outer, inner]).unwrap();
        let starts: Vec<_> = heap.blocks().map(|block| block.span.start).collect();
        assert_eq!(starts, [0x1000, 0x1100, 0x1110, 0x1420]);
        assert_eq!(heap.containers, [Span::sized(0x1020, 0x3f8)]);
        assert_eq!(heap.find(0x1030), None);
        assert_eq!(heap.block_at(0x1118).unwrap().state, State::Free);
    }
}
