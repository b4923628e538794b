//! Follows the singly linked lists, fastbins and thread caches, whose chunks look used from outside.

use std::ops::RangeInclusive;

use rustc_hash::FxHashSet;

use super::chunk::Chunks;
use crate::base::{Addr, Result};
use crate::dump::View;

/// So many lists are followed in step, so that their cache misses overlap.
pub const LANES: usize = 16;
/// The steps that each list takes before they are checked.
const STRIDE: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Fastbin { arena: Addr },
    Tcache { address: Addr, count: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Null,
    /// The last member links to this, which is no readable, aligned block.
    Broken(Addr),
    /// The last member links back to this member.
    Cycle(Addr),
}

#[derive(Clone, Debug)]
pub struct List {
    pub owner: Owner,
    /// Of its chunks.
    pub sizes: RangeInclusive<u64>,
    /// The first block.
    pub head: Addr,
    /// It cannot be longer than this.
    pub capacity: u64,
    pub members: Vec<Addr>,
    pub end: End,
}

impl List {
    pub fn new(owner: Owner, sizes: RangeInclusive<u64>, head: Addr, capacity: u64) -> List {
        List { owner, sizes, head, capacity, members: Vec::new(), end: End::Null }
    }

    pub fn is_tcache(&self) -> bool {
        matches!(self.owner, Owner::Tcache { .. })
    }

    /// Cuts the list where it first repeats itself.
    fn close_cycle(&mut self, next: Addr) {
        let mut seen = FxHashSet::default();
        let repeat = self.members.iter().position(|member| !seen.insert(*member));
        let target = repeat.map_or(next, |index| self.members[index]);
        self.members.truncate(repeat.unwrap_or(usize::MAX));
        self.end = if seen.contains(&target) { End::Cycle(target) } else { End::Broken(target) };
    }
}

/// How links are stored.
#[derive(Clone, Copy)]
pub struct LinkEncoding<'a> {
    pub chunks: Chunks<'a>,
    /// Safe-linking: each link is mixed with its own address.
    pub are_mangled: bool,
}

impl<'a> LinkEncoding<'a> {
    /// Whichever reading makes sense of more of the lists' first links.
    pub fn by_vote<'l>(chunks: Chunks<'a>, lists: impl Iterator<Item = &'l List> + Clone) -> Self {
        let votes = |are_mangled| {
            let links = LinkEncoding { chunks, are_mangled };
            lists.clone().filter(|list| links.could_belong(list.head, list)).count()
        };
        LinkEncoding { chunks, are_mangled: votes(true) > votes(false) }
    }

    /// The block that `stored`, the first word of `block`, links to, or 0.
    #[inline]
    pub fn target(self, block: Addr, stored: u64, is_tcache: bool) -> Addr {
        let link = if self.are_mangled { stored ^ (block >> 12) } else { stored };
        if link == 0 || is_tcache { link } else { self.chunks.block(link) }
    }

    /// Whether the first word of `block` would do as a link of `list`.
    pub fn could_belong(self, block: Addr, list: &List) -> bool {
        let (chunks, memory) = (self.chunks, self.chunks.memory);
        memory.word(block).is_some_and(|stored| {
            let target = self.target(block, stored, list.is_tcache());
            let chunk = chunks.chunk_of(target);
            let is_lost = || memory.mapping_at(chunk).is_some_and(|at| at.permissions.write);
            let fits =
                || chunks.size(chunk).map_or_else(is_lost, |size| list.sizes.contains(&size));
            target == 0 || (chunks.is_aligned(chunk) && fits())
        })
    }

    /// Fills in the members of each list. Whether those are real blocks is checked later.
    pub fn follow(self, lists: &mut [List]) -> Result<()> {
        let nothing = self.chunks.memory.view(Default::default());
        let mut lanes: Vec<Lane> = lists.iter_mut().map(|list| Lane::new(list, nothing)).collect();
        while !lanes.is_empty() {
            self.chunks.context.check()?;
            // This loop is kept short, so that the processor has a load of each lane in flight.
            for step in 0..STRIDE {
                for lane in &mut lanes {
                    let block = lane.next;
                    lane.trail[step] = block;
                    lane.next = match lane.view.word(block).or_else(|| lane.look_up(self, block)) {
                        Some(stored) => self.target(block, stored, lane.is_tcache),
                        None => 0,
                    };
                }
            }
            lanes.retain_mut(|lane| lane.take_trail(self.chunks));
        }
        Ok(())
    }
}

struct Lane<'a, 'l> {
    next: Addr,
    view: View<'a>,
    is_tcache: bool,
    trail: [Addr; STRIDE],
    /// An earlier member, renewed ever more rarely. Meeting it again proves a cycle.
    landmark: Addr,
    list: &'l mut List,
}

impl<'a, 'l> Lane<'a, 'l> {
    fn new(list: &'l mut List, view: View<'a>) -> Self {
        (list.members, list.end) = (Vec::new(), End::Null);
        let (next, is_tcache) = (list.head, list.is_tcache());
        Lane { next, view, is_tcache, trail: [0; STRIDE], landmark: 0, list }
    }

    #[cold]
    fn look_up(&mut self, links: LinkEncoding<'a>, block: Addr) -> Option<u64> {
        self.view = links.chunks.memory.around(Some(block).filter(|block| *block != 0)?)?;
        self.view.word(block)
    }

    /// Makes members of the latest steps, and says whether there may be more.
    fn take_trail(&mut self, chunks: Chunks) -> bool {
        for (step, block) in self.trail.into_iter().enumerate() {
            let len = self.list.members.len();
            if block == 0 {
                return false;
            }
            if block == self.landmark || len as u64 > self.list.capacity {
                self.list.close_cycle(block);
                return false;
            }
            let is_last = *self.trail.get(step + 1).unwrap_or(&self.next) == 0;
            let is_aligned = block & (chunks.alignment - 1) == 0;
            if !is_aligned || (is_last && chunks.memory.word(block).is_none()) {
                self.list.end = End::Broken(block);
                return false;
            }
            if len.is_power_of_two() {
                self.landmark = block;
            }
            self.list.members.push(block);
        }
        true
    }
}
