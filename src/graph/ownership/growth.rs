//! Grows a tier breadth first. Threads fetch the rows of one batch while another places the last one's
//! targets, in order.

use crate::base::bits::{self, WORD};
use crate::base::machine::{SCATTER_LEAD, prefetch_item};
use crate::base::{BitSet, Context, Progress, Result, machine, parallel};
use crate::graph::dominators::CrossEdges;
use crate::graph::edges::{Edges, Mark, Marks, Row};
use crate::graph::homes::Homes;
use crate::heap::AllocId;

const BATCH: usize = 1 << 15;
const PART: usize = 1 << 11;
/// Fewer rows are read one by one, as in a long list.
const FEWEST_IN_STEP: usize = 8;

/// A node, and the id of a block that it owns.
pub type Claim = [u32; 2];

/// Says which edges lead on.
pub struct Follower<'a> {
    pub edges: &'a Edges,
    pub marks: Marks,
    /// Doubtful edges are followed too, but not to these.
    pub better_owned: &'a BitSet,
    /// The words of the set of blocks that earlier tiers have, if there are any.
    pub earlier: &'a [usize],
}

impl Follower<'_> {
    /// `first` is the node of the first source.
    fn follow(&self, first: usize, sources: &[u32], out: &mut Vec<Claim>) {
        if sources.len() < FEWEST_IN_STEP {
            for (node, id) in (first..).zip(sources) {
                self.follow_row(node as u32, self.edges.from(AllocId(*id)), Marks::ALL, out);
            }
            return;
        }
        machine::at_its_best(
            #[inline(always)]
            || {
                self.edges.of_each(
                    sources,
                    #[inline(always)]
                    |at, row, kinds| self.follow_row((first + at) as u32, row, kinds, out),
                )
            },
        );
    }

    #[inline(always)]
    fn follow_row(&self, node: u32, row: Row<'_>, kinds: Marks, out: &mut Vec<Claim>) {
        let are_all_followed = self.marks.covers(kinds);
        for (at, &id) in row.ids.iter().enumerate() {
            let is_followed = are_all_followed
                || match row.edge(at).mark {
                    mark if self.marks.has(mark) => true,
                    mark => mark == Mark::Doubtful && !self.better_owned.contains(id as usize),
                };
            if is_followed && !bits::has(self.earlier, id as usize) {
                out.push([node, id]);
            }
        }
    }
}

/// Gives each block to the first node that claims it.
pub struct Placer<'a> {
    pub context: &'a Context,
    pub seen: &'a mut BitSet,
    pub parents: &'a mut [u32],
    pub len: &'a mut usize,
    pub cross_edges: &'a mut CrossEdges,
    pub homes: &'a Homes,
    /// The blocks that another holder reached before their home did.
    pub waiting: &'a mut Vec<AllocId>,
}

impl Placer<'_> {
    /// `old` are the items of all nodes that claim, and `new` the room after them.
    fn place(&mut self, claims: &mut Vec<Claim>, (old, new): (&[u32], &mut [u32])) -> Result<()> {
        let (seen, parents) = (self.seen.as_mut_slice(), &mut self.parents[old.len()..]);
        let (mut len, mut crossing) = (*self.len - old.len(), 0);
        for at in 0..claims.len() {
            let [source, target] = claims[at];
            prefetch_item(
                seen,
                claims.get(at + SCATTER_LEAD).unwrap_or(&[0; 2])[1] as usize / WORD,
            );
            let (id, bit) = (AllocId(target), 1 << (target as usize % WORD));
            let word = &mut seen[id.index() / WORD];
            let mut is_new = *word & bit == 0;
            if self.homes.has_one(id)
                && is_new
                && !self.homes.is_home(AllocId(old[source as usize]), id)
            {
                self.waiting.push(id);
                is_new = false;
            } else {
                *word |= bit;
            }
            // Writing to both places is quicker than guessing which is right.
            (new[len], parents[len], claims[crossing]) = (target, source, [source, target]);
            len += usize::from(is_new);
            crossing += usize::from(!is_new);
        }
        *self.len = old.len() + len;
        self.cross_edges.extend(self.context, &claims[..crossing])?;
        claims.clear();
        Ok(())
    }
}

/// Places the seeds and all that they lead to. `items` has room for one node more than there will be.
pub fn grow(
    follower: &Follower<'_>,
    mut placer: Placer<'_>,
    items: &mut [u32],
    seeds: Vec<Claim>,
    progress: &Progress<'_>,
) -> Result<()> {
    let (mut visited, mut ready, mut next) = (*placer.len, vec![seeds], Vec::new());
    let mut reported = visited;
    loop {
        if visited - reported >= BATCH {
            progress.advance((visited - std::mem::replace(&mut reported, visited)) as u64)?;
        }
        let (first, len) = (visited, *placer.len);
        let (old, new) = items.split_at_mut(len);
        let old = &*old;
        let mut place = || ready.iter_mut().try_for_each(|claims| placer.place(claims, (old, new)));
        if len - first > PART {
            visited = len.min(first + BATCH);
            next.resize_with((visited - first).div_ceil(PART), Vec::new);
            let parts = next.iter_mut().zip(old[first..visited].chunks(PART)).enumerate();
            let follow = |(number, (out, part)): (usize, (&mut Vec<Claim>, &[u32]))| {
                // Neighbouring vectors share a cache line, so each is filled elsewhere.
                let mut own = std::mem::take(out);
                follower.follow(first + number * PART, part, &mut own);
                *out = own;
            };
            parallel::join(place, || parallel::map(parts, follow)).0?;
            std::mem::swap(&mut ready, &mut next);
            continue;
        }
        place()?;
        match *placer.len - first {
            0 => return Ok(()),
            1..=PART => {
                visited = *placer.len;
                ready.resize_with(1, Vec::new);
                follower.follow(first, &items[first..visited], &mut ready[0]);
            }
            _ => {}
        }
    }
}
