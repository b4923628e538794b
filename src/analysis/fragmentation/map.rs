//! Where the used and the free bytes of each heap lie.

use super::arenas::ArenaUse;
use super::pins::runs_within;
use crate::allocators::Allocator;
use crate::analysis::ArenaName;
use crate::base::{Order, Result, Span, Totals};
use crate::heap::PlacedRun;
use crate::objects::ProcessImage;

const CELLS: u64 = 512;
const MOST_MAPS: usize = 64;

/// An arena's memory, with its spans laid end to end and cut into equal cells.
pub struct HeapMap {
    pub name: ArenaName,
    pub used: Totals,
    pub free: Totals,
    /// The percentage of each cell's block bytes that is in use.
    pub cells: Vec<u8>,
}

/// The largest first, and the number and the bytes of the heaps that get none. All of pymalloc's small
/// arenas make one map.
pub fn maps(image: &ProcessImage, arenas: &[ArenaUse<'_>]) -> Result<(Vec<HeapMap>, Totals)> {
    let is_pool = |usage: &ArenaUse<'_>| usage.allocator == Allocator::Pymalloc;
    let bytes =
        |group: &[ArenaUse<'_>]| group.iter().map(|a| a.used + a.free).sum::<Totals>().bytes;
    let mut groups: Vec<_> = arenas.chunk_by(|a, b| is_pool(a) && is_pool(b)).collect();
    groups.retain(|group| bytes(group) > 0);
    let all: Totals = groups.iter().map(|group| Totals::one(bytes(group))).sum();
    groups.retain(|group| group.iter().any(|usage| usage.arena.is_some()));
    groups.order_by_key(|group| std::cmp::Reverse(bytes(group)));
    groups.truncate(MOST_MAPS);
    let unmapped = all.less(groups.iter().map(|group| Totals::one(bytes(group))).sum());
    Ok((groups.into_iter().map(|group| map(image, group)).collect::<Result<_>>()?, unmapped))
}

fn map(image: &ProcessImage, group: &[ArenaUse<'_>]) -> Result<HeapMap> {
    let arenas = group.iter().filter_map(|usage| usage.arena);
    let spans: Vec<Span> = arenas.flat_map(|arena| arena.spans.iter().copied()).collect();
    let length = spans.iter().map(|span| span.len()).fold(0, u64::saturating_add);
    let cell_bytes = length.div_ceil(CELLS).max(1);
    // Used and free bytes.
    let mut cells = vec![[0u64; 2]; length.div_ceil(cell_bytes) as usize];
    let mut offset = 0u64;
    for span in spans {
        image.context().check()?;
        for block in runs_within(&image.heap, span).iter().flat_map(PlacedRun::blocks) {
            let inside = block.span.intersect(span);
            let part = Span::sized(offset.saturating_add(inside.start - span.start), inside.len());
            let covered = (part.start / cell_bytes..part.end.div_ceil(cell_bytes)).zip(0..CELLS);
            for (index, _) in covered {
                let overlap = part.intersect(Span::sized(index * cell_bytes, cell_bytes)).len();
                if let Some(cell) = cells.get_mut(index as usize) {
                    let side = &mut cell[usize::from(block.state.is_free())];
                    *side = side.saturating_add(overlap);
                }
            }
        }
        offset = offset.saturating_add(span.len());
    }
    let percent = |[used, free]: [u64; 2]| {
        (used as f64 * 100.0 / used.saturating_add(free).max(1) as f64).ceil() as u8
    };
    Ok(HeapMap {
        name: match group {
            [only] => only.name(),
            _ => ArenaName::Several(group[0].allocator, group.len()),
        },
        used: group.iter().map(|usage| usage.used).sum(),
        free: group.iter().map(|usage| usage.free).sum(),
        cells: cells.into_iter().map(percent).collect(),
    })
}
