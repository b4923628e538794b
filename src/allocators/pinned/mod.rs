//! PyTorch's cache of page-locked host memory. Each block has a record among malloc's blocks, and
//! an entry in a hash table that leads from the block's address to that record.

use rustc_hash::FxHashMap;

use super::{Allocator, Instance, Role, Run, State};
use crate::base::{Addr, Order, Result, Span, parallel};
use crate::dump::{Dump, Memory};

/// `HostBlock` has its size and its pointer after a mutex, or in 2.0 before it.
const SIZE_OFFSETS: [u64; 2] = [40, 0];
const IS_ALLOCATED: u64 = 56;
const RECORD_SIZES: std::ops::Range<u64> = 80..512;
const ALIGNMENT: u64 = 256;
/// Sizes are powers of two, unless a setting spares the large ones.
const SMALLEST_UNROUNDED: u64 = 1 << 20;

pub fn decode(dump: &Dump, earlier: &[Instance]) -> Result<Vec<Instance>> {
    let has_cuda = dump.modules.iter().any(|it| it.name().starts_with("libc10_"));
    if !has_cuda || dump.memory.word_size() != 8 {
        return Ok(Vec::new());
    }
    let mallocs = earlier.iter().filter(|it| !it.allocator.is_a_runtimes());
    let runs: Vec<&Run> = mallocs.flat_map(|it| &it.runs).collect();
    let in_record = |block: Span| Some((block.start, read(&dump.memory, block)?));
    let records: FxHashMap<Addr, (Span, State)> =
        search(dump, &runs, &in_record)?.into_iter().collect();
    let is_entry = |(at, word): &(Addr, Addr)| {
        records
            .get(word)
            .is_some_and(|(span, _)| dump.memory.word(at.wrapping_sub(8)) == Some(span.start))
    };
    let in_table = |block: Span| {
        let listed: Vec<Addr> =
            dump.memory.words(block).filter(is_entry).map(|(_, record)| record).collect();
        (!listed.is_empty()).then_some(listed)
    };
    let listed =
        if records.is_empty() { Vec::new() } else { search(dump, &runs, &in_table)?.concat() };
    let mut blocks: Vec<(Span, State)> = listed.iter().map(|record| records[record]).collect();
    blocks.order_by_key(|(span, _)| *span);
    blocks.dedup_by(|next, kept| next.0.start < kept.0.end);
    if blocks.is_empty() {
        return Ok(Vec::new());
    }
    let mut instance = Instance::new(Allocator::Pinned);
    instance
        .facts
        .push(format!("PyTorch's cache of page-locked memory has {} blocks.", blocks.len()));
    instance.runs =
        blocks.iter().map(|(span, state)| Run::single(span.start, span.len(), *state)).collect();
    // With pinned_use_cuda_host_register, they come from malloc.
    let claims = earlier.iter().flat_map(|it| &it.claims);
    let taken = Span::merge(claims.map(|claim| claim.span).collect());
    let own = blocks.iter().flat_map(|(span, _)| span.subtract(&taken));
    instance.claim(own.collect(), "PyTorch pinned memory", Role::Blocks);
    Ok(vec![instance])
}

fn search<T: Send>(
    dump: &Dump,
    runs: &[&Run],
    look: &(dyn Fn(Span) -> Option<T> + Sync),
) -> Result<Vec<T>> {
    let found = parallel::try_map(parallel::shares(runs), |runs| {
        let used = runs.iter().flat_map(|run| {
            (0..run.states.len()).filter(|at| !run.states[*at].is_free()).map(|at| run.block(at))
        });
        dump.context.check().map(|()| used.filter_map(look).collect::<Vec<T>>())
    })?;
    Ok(found.into_iter().flatten().collect())
}

fn read(memory: &Memory, block: Span) -> Option<(Span, State)> {
    let record = RECORD_SIZES.contains(&block.len()).then(|| memory.view(block))?;
    SIZE_OFFSETS.iter().find_map(|offset| {
        let base = block.start + offset;
        let span = Span::sized(record.u64(base + 8)?, record.u64(base)?);
        let is_sound = span.start.is_multiple_of(ALIGNMENT)
            && (span.len().is_power_of_two() || span.len() >= SMALLEST_UNROUNDED)
            && memory
                .mapping_at(span.start)
                .is_some_and(|it| it.permissions.write && it.span.covers(span));
        match record.u8(block.start + IS_ALLOCATED).filter(|_| is_sound)? {
            0 => Some((span, State::Free)),
            1 => Some((span, State::Used)),
            _ => None,
        }
    })
}
