//! The pages of Go's arenas that are in no span: kept for reuse, or given back to the system.

use crate::base::{Addr, Span, align_down};
use crate::dump::Memory;
use crate::runtimes::go::{ARENA, Go, PAGE};

/// A chunk has a bitmap of its pages in use, and then one of those that were given back.
const CHUNK: u64 = 512 * PAGE;
const BITMAP_SIZE: u64 = 64;
const CHUNKS_IN_A_TABLE: u64 = 8192;
const TABLE_SIZE: u64 = CHUNKS_IN_A_TABLE * 2 * BITMAP_SIZE;
/// `mheap` has the pointers to those tables within so many bytes before its list of spans.
const TABLES_REACH: u64 = 68 << 10;
const PROBED_SPANS: usize = 64;

#[derive(Default)]
pub struct Idle {
    pub kept: Vec<Span>,
    pub released: Vec<Span>,
    pub tables: Vec<Span>,
}

/// The arenas, in order. One may have no span left, but then it lies beside one that has.
pub fn arenas(memory: &Memory, go: &Go) -> Vec<Span> {
    let parts = go.spans.iter().map(|it| {
        Span::new(
            align_down(it.pages.start, ARENA),
            align_down(it.pages.end - 1, ARENA).saturating_add(ARENA),
        )
    });
    let mut all = Span::merge(parts.collect());
    for arenas in &mut all {
        while let Some(below) =
            arenas.start.checked_sub(ARENA).filter(|at| go.arena(memory, *at).is_some())
        {
            arenas.start = below;
        }
        while go.arena(memory, arenas.end).is_some() {
            arenas.end += ARENA;
        }
    }
    Span::merge(all)
}

pub fn find(memory: &Memory, go: &Go, arenas: &[Span]) -> Idle {
    let taken = Span::merge(go.spans.iter().map(|span| span.pages).collect());
    let mapped = arenas.iter().flat_map(|arenas| {
        let writable = memory.mappings_in(*arenas).filter(|it| it.permissions.write);
        writable.map(|mapping| mapping.span.intersect(*arenas))
    });
    let (mut idle, mut table) = (Idle::default(), None);
    for gap in Span::merge(mapped.collect()).into_iter().flat_map(|span| span.subtract(&taken)) {
        for start in (gap.start..gap.end).step_by(PAGE as usize) {
            let number = start.wrapping_add(go.address_bias) / (CHUNK * CHUNKS_IN_A_TABLE);
            if table.is_none_or(|(own, _)| own != number) {
                let found = table_for(memory, go, number);
                idle.tables.extend(found.map(|at| Span::sized(at, TABLE_SIZE)));
                table = Some((number, found));
            }
            let is_released =
                table.and_then(|(_, at)| bit(memory, at?, start, BITMAP_SIZE)) == Some(true);
            let (list, page) = (
                if is_released { &mut idle.released } else { &mut idle.kept },
                Span::sized(start, PAGE).intersect(gap),
            );
            match list.last_mut().filter(|last| last.end == page.start) {
                Some(last) => last.end = page.end,
                None => list.push(page),
            }
        }
    }
    idle
}

fn bit(memory: &Memory, table: Addr, page: Addr, bitmap: u64) -> Option<bool> {
    let (chunk, index) = (page / CHUNK % CHUNKS_IN_A_TABLE, page % CHUNK / PAGE);
    Some(
        memory.u8(table.checked_add(chunk * 2 * BITMAP_SIZE + bitmap + index / 8)?)? >> (index % 8)
            & 1
            == 1,
    )
}

/// The one in which the spans are in use and not given back.
fn table_for(memory: &Memory, go: &Go, number: u64) -> Option<Addr> {
    let starts = go.spans.iter().map(|span| span.pages.start);
    let own = starts
        .filter(|at| at.wrapping_add(go.address_bias) / (CHUNK * CHUNKS_IN_A_TABLE) == number);
    let own: Vec<Addr> = own.take(PROBED_SPANS).collect();
    let agrees = |table: &Addr| {
        let is_in_use = |at: &Addr| {
            [0, BITMAP_SIZE].map(|it| bit(memory, *table, *at, it)) == [Some(true), Some(false)]
        };
        *table != 0 && !own.is_empty() && own.iter().all(is_in_use)
    };
    let before = Span::new(go.all_spans.saturating_sub(TABLES_REACH), go.all_spans);
    memory.words(before).map(|(_, word)| word).find(agrees)
}
