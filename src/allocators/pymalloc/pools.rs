//! The pools of one arena become runs.

use super::layout::{ArenaObject, Geometry, PoolHeader};
use crate::allocators::marking::{self, BROKEN_LINK, DOUBLE_FREE};
use crate::allocators::{Run, State, is_at_work_on};
use crate::base::{Addr, Corruption, Span};
use crate::dump::{Dump, View};

#[derive(Default)]
pub struct Pools {
    pub runs: Vec<Run>,
    pub damage: Vec<Corruption>,
    /// How many pools the core lacks.
    pub absent: u64,
}

pub fn decode(dump: &Dump, geometry: &Geometry, arena: &ArenaObject, span: Span) -> Pools {
    let (memory, size) = (&dump.memory, geometry.pool_size);
    let unused = unused_pools(dump, geometry, arena, span);
    let mut pools = Pools::default();
    let mut view = memory.view(span);
    for (pool, is_unused) in (span.start..span.end).step_by(size as usize).zip(unused) {
        if !view.span().contains(pool) {
            view = memory.view(Span::new(pool, span.end));
        }
        let run = if is_unused {
            Run::single(pool, size, State::Free)
        } else if let Some(header) =
            view.slice(pool, size).and_then(|_| PoolHeader::read(view, pool))
        {
            let (run, damage) = Pool { view, geometry, address: pool, header }.decode();
            let damage = damage.filter(|_| !is_at_work_on(dump, pool));
            pools.damage.extend(damage.map(|damage| blame(damage, pools.runs.last(), &run)));
            run
        } else {
            pools.absent += 1;
            continue;
        };
        pools.runs.push(run.in_arena(arena.address));
    }
    pools
}

/// For each pool, whether it is uncarved or on the arena's list of empty pools.
fn unused_pools(dump: &Dump, geometry: &Geometry, arena: &ArenaObject, span: Span) -> Vec<bool> {
    let index = |pool: Addr| ((pool - span.start) / geometry.pool_size) as usize;
    let mut unused = vec![false; index(span.end)];
    unused[index(arena.uncarved)..].fill(true);
    let mut pool = arena.free_pools;
    while span.contains(pool) && pool.is_multiple_of(geometry.pool_size) && !unused[index(pool)] {
        let header = PoolHeader::read(dump.memory.view(span), pool);
        let Some(header) = header.filter(|header| header.used == 0) else { break };
        unused[index(pool)] = true;
        pool = header.next;
    }
    unused
}

/// An overflow comes from the used block just below the damage.
fn blame(damage: Corruption, before: Option<&Run>, run: &Run) -> Corruption {
    let below = match run.find(damage.address) {
        Some(index) if index > 0 => Some((run, index - 1)),
        _ if damage.kind == BROKEN_HEADER => before.map(|run| (run, run.states.len() - 1)),
        _ => None,
    };
    let below = below.filter(|(run, index)| !run.states[*index].is_free());
    let suspect = below.filter(|_| damage.kind != DOUBLE_FREE);
    Corruption { suspect: suspect.map(|(run, index)| run.block(index).start), ..damage }
}

const BROKEN_HEADER: &str = "broken pymalloc pool";

struct Pool<'a> {
    view: View<'a>,
    geometry: &'a Geometry,
    address: Addr,
    header: PoolHeader,
}

impl Pool<'_> {
    fn decode(&self) -> (Run, Option<Corruption>) {
        let whole = |state| Run::single(self.address, self.geometry.pool_size, state);
        let Some(size) = self.geometry.block_size(&self.header) else {
            return (whole(State::Unknown), Some(self.broken("its size class is impossible")));
        };
        let capacity = (self.geometry.pool_size - self.geometry.overhead) / size;
        let mut states = vec![State::Used; capacity as usize];
        let damage = self.mark_free(size, &mut states).err();
        if damage.is_some() {
            marking::doubt(&mut states);
        } else if self.header.used == 0 {
            return (whole(State::Free), None);
        }
        (Run::slab(self.address + self.geometry.overhead, size, size, states), damage)
    }

    fn mark_free(&self, size: u64, states: &mut [State]) -> Result<(), Corruption> {
        let carved_bytes = self.header.next_offset.wrapping_sub(self.geometry.overhead);
        let carved = carved_bytes / size;
        if !carved_bytes.is_multiple_of(size) || carved > states.len() as u64 {
            return Err(self.broken("the offset of its first unused block is impossible"));
        }
        states[carved as usize..].fill(State::Free);
        let (first, mut used) = (self.address + self.geometry.overhead, carved);
        let (mut holder, mut block) = (None, self.header.free_block);
        while block != 0 {
            let offset = block.wrapping_sub(first);
            if offset >= carved_bytes || !offset.is_multiple_of(size) {
                return Err(match holder {
                    None => self.broken("its free list starts outside its blocks"),
                    Some(holder) => {
                        let detail = format!("this free pymalloc block links to {block:#x}");
                        Corruption { address: holder, kind: BROKEN_LINK, detail, suspect: None }
                    }
                });
            }
            if std::mem::replace(&mut states[(offset / size) as usize], State::Free).is_free() {
                return Err(marking::double_free(block));
            }
            used -= 1;
            (holder, block) = (Some(block), self.view.word(block).unwrap_or(0));
        }
        match holder {
            _ if used == self.header.used => Ok(()),
            Some(last) if used > self.header.used && self.header.used > 0 => {
                let lost = used - self.header.used;
                let detail = format!("its pool's free list ends here, {lost} blocks early");
                Err(Corruption { address: last, kind: BROKEN_LINK, detail, suspect: None })
            }
            _ => {
                Err(self.broken(&format!("it counts {} used blocks, not {used}", self.header.used)))
            }
        }
    }

    fn broken(&self, problem: &str) -> Corruption {
        let detail = format!("the pool's header is damaged: {problem}");
        Corruption { address: self.address, kind: BROKEN_HEADER, detail, suspect: None }
    }
}
