//! A page, in terms that all versions share, and its blocks.

use crate::allocators::{Run, State, is_at_work_on, marking};
use crate::base::{Addr, Caveat, Corruption, Result, Span, parallel};
use crate::dump::Dump;

/// The low bits of `xthread_free` are flags.
pub const LIST_FLAGS: u64 = 3;

#[derive(Clone, Copy, Debug)]
pub struct Page {
    /// The address of its `mi_page_t`.
    pub address: Addr,
    pub start: Addr,
    pub block_size: u64,
    /// How many blocks were ever put on a free list, and how many fit.
    pub capacity: u64,
    pub reserved: u64,
    /// The blocks that its own thread does not know to be free.
    pub used: u64,
    /// `free`, `local_free` and `xthread_free`.
    pub lists: [Addr; 3],
    pub arena: Addr,
}

impl Page {
    pub fn span(&self) -> Span {
        Span::sized(self.start, self.block_size.saturating_mul(self.reserved))
    }

    pub fn is_sound(&self) -> bool {
        self.block_size >= 8
            && self.block_size.is_multiple_of(8)
            && self.reserved > 0
            && self.used <= self.capacity
            && self.capacity <= self.reserved
    }

    /// Whether each list starts at a block.
    pub fn lists_fit(&self) -> bool {
        self.lists.iter().all(|head| {
            *head == 0
                || self.span().contains(*head)
                    && (head - self.start).is_multiple_of(self.block_size)
        })
    }

    fn decode(&self, dump: &Dump) -> (Run, Option<Corruption>) {
        let states = vec![State::Used; self.reserved as usize];
        let slab = Run::slab(self.start, self.block_size, self.block_size, states);
        let mut run = [slab.in_arena(self.arena)];
        let counts = self.lists.map(|head| {
            marking::mark_list(&dump.memory, &mut run, self.address, head, State::Free)
        });
        let [mut run] = run;
        run.states[self.capacity as usize..].fill(State::Free);
        let damage = match counts {
            [Err(damage), ..] | [_, Err(damage), _] | [.., Err(damage)] => Some(damage),
            [Ok(free), Ok(local), _] => self.miscount(free + local),
        };
        // A list that runs into memory that the core lacks is no fault of the program's.
        let carved = self.block_size.saturating_mul(self.capacity.saturating_sub(1));
        let is_whole = || dump.memory.bytes(self.start, carved.saturating_add(8)).is_some();
        if damage.is_some() {
            marking::doubt(&mut run.states);
        }
        (run, damage.filter(|_| is_whole() && !is_at_work_on(dump, self.address)))
    }

    /// A thread that is stopped in `malloc` or `free` leaves the count off by one.
    fn miscount(&self, listed: u64) -> Option<Corruption> {
        let expected = self.capacity - self.used;
        (listed.abs_diff(expected) > 1).then(|| Corruption {
            address: self.start,
            kind: "broken free list",
            detail: format!("this mimalloc page lists {listed} free blocks and counts {expected}"),
            suspect: None,
        })
    }
}

/// The runs of sound pages, with their damage. `None` if most free lists make no sense, as in the
/// secure and debug builds, which encrypt them.
pub fn decode_all(dump: &Dump, pages: &[Page]) -> Result<Option<(Vec<Run>, Vec<Caveat>)>> {
    let progress = dump.context.progress("Reading mimalloc's pages", pages.len() as u64);
    let decoded = parallel::try_map(pages, |page| progress.advance(1).map(|()| page.decode(dump)));
    let (runs, damage): (Vec<Run>, Vec<Option<Corruption>>) = decoded?.into_iter().unzip();
    let caveats: Vec<Caveat> = damage.into_iter().flatten().map(Caveat::Corruption).collect();
    let with_lists = pages.iter().filter(|page| page.lists != [0; 3]).count();
    Ok((caveats.len() <= (with_lists / 2).max(1)).then_some((runs, caveats)))
}

pub fn unsound(count: usize) -> Option<Caveat> {
    let message =
        format!("{count} mimalloc pages are damaged or not in the core, and are left out");
    (count > 0).then_some(Caveat::Missing(message))
}
