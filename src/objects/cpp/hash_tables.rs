//! The buckets and nodes of `std::unordered_map` and its kin.
//!
//! All nodes form one singly linked list, and each bucket points at the node before its first.

use rayon::prelude::*;

use super::headers::{FIRST_NODE_FIELD, HashTable, SINGLE_BUCKET_FIELD, fits};
use super::part::{Claim, Part, Parts};
use super::probe::{Found, Probe};
use crate::base::{Addr, Result, parallel};
use crate::heap::{AllocId, Block};

const LARGEST_WALKED_TABLE: u64 = 4096;
const NODES_PER_TASK: usize = 4096;

impl Probe<'_> {
    pub fn hash_table(&self, table: HashTable, found: &mut Found) {
        let has_own_bucket = table.buckets.len() == self.word
            && table.buckets.start.wrapping_sub(table.address) == SINGLE_BUCKET_FIELD * self.word;
        let buckets = self.block(table.buckets.start).filter(|b| fits(table.buckets.len(), b.span));
        if (buckets.is_none() && !has_own_bucket) || table.count > self.heap.len() as u64 {
            return;
        }
        // Only the true header is pointed at. A copy of it, or a chance likeness, is not.
        let before_first = table.address + FIRST_NODE_FIELD * self.word;
        let is_no_node = |entry: &Addr| *entry == before_first || !self.may_be_block(*entry);
        let mut entries =
            self.memory.words(table.buckets).map(|(_, entry)| entry).filter(|e| *e != 0);
        let is_true = match table.count {
            0 => entries.next().is_none(),
            _ => entries.find(is_no_node) == Some(before_first),
        };
        if !is_true {
            return;
        }
        found.claims.extend(buckets.map(|block| Claim::new(block.id, Part::Buckets, table.count)));
        let mut nodes = self.chain(table.first).take(table.count as usize);
        found
            .claims
            .extend(nodes.next().map(|first| Claim::new(first.id, Part::HashNode, table.count)));
        if table.count > LARGEST_WALKED_TABLE {
            found.large_tables.push(table);
        } else {
            found.claims.extend(nodes.map(|node| Claim::new(node.id, Part::HashNode, 0)));
        }
    }

    fn chain(&self, first: Addr) -> impl Iterator<Item = Block> {
        std::iter::successors(self.block(first), |block| {
            self.block(self.memory.word(block.span.start)?)
        })
    }

    /// One walk of a long list waits for a cache miss at each node. The buckets cut it into pieces,
    /// and each round claims one more node of every piece, in address order.
    pub fn large_table(&self, table: &HashTable, parts: &mut Parts) -> Result<()> {
        let entries = self.memory.words(table.buckets).map(|(_, entry)| entry);
        let mut front: Vec<Addr> = entries.chain(self.memory.word(table.first)).collect();
        while !front.is_empty() {
            self.context.check()?;
            front.retain(|address| *address != 0);
            front.par_sort_unstable();
            let advance = |addresses: &[Addr]| -> (Vec<Addr>, Vec<AllocId>) {
                let blocks = addresses.iter().filter_map(|address| self.block(*address));
                let fresh = blocks.filter(|block| parts.of(block.id) < Part::HashNode);
                fresh
                    .map(|block| (self.memory.word(block.span.start).unwrap_or(0), block.id))
                    .unzip()
            };
            let (next, ids): (Vec<_>, Vec<_>) =
                parallel::map(front.chunks(NODES_PER_TASK), advance).into_iter().unzip();
            ids.into_iter().flatten().for_each(|id| parts.add(Claim::new(id, Part::HashNode, 0)));
            front = next.concat();
        }
        Ok(())
    }
}
