//! The buckets and nodes of `std::unordered_map` and its kin.
//!
//! All nodes form one singly linked list, and each bucket points at the node before its first.

use rayon::prelude::*;

use super::headers::{FIRST_NODE_FIELD, HashTable, SINGLE_BUCKET_FIELD, fits};
use super::part::{Claim, Part, Parts};
use super::probe::{Found, Probe};
use crate::base::{Addr, Result, Span, cancel};
use crate::heap::Block;

const LARGEST_WALKED_TABLE: u64 = 4096;
const BUCKET_BYTES_PER_TASK: u64 = 32 << 10;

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
            found.claims.extend(nodes.map(node));
        }
    }

    fn chain(&self, first: Addr) -> impl Iterator<Item = Block> {
        std::iter::successors(self.block(first), |block| {
            self.block(self.memory.word(block.span.start)?)
        })
    }

    /// One walk of a long list waits for a cache miss at each node. The buckets cut it into pieces,
    /// which all threads walk at once.
    pub fn large_table(&self, table: &HashTable, parts: &mut Parts) -> Result<()> {
        let task = |number: u64| {
            cancel::check()?;
            let span = Span::sized(
                table.buckets.start + number * BUCKET_BYTES_PER_TASK,
                BUCKET_BYTES_PER_TASK,
            );
            let entries = self.memory.words(span.intersect(table.buckets));
            Ok(entries.map(|(_, entry)| entry).filter(|entry| *entry != 0).collect())
        };
        let tasks = 0..table.buckets.len().div_ceil(BUCKET_BYTES_PER_TASK);
        let mut fronts: Vec<Vec<Addr>> = tasks.into_par_iter().map(task).collect::<Result<_>>()?;
        fronts.push(vec![self.memory.word(table.first).unwrap_or(0)]);
        // Each round claims one more node of every piece, until the piece meets the next one.
        while !fronts.is_empty() {
            cancel::check()?;
            let advance = |front: Vec<Addr>| {
                let ids = front.into_iter().filter_map(|address| self.block(address));
                let fresh: Vec<Block> =
                    ids.filter(|block| parts.of(block.id) < Part::HashNode).collect();
                let next = fresh.iter().filter_map(|block| self.memory.word(block.span.start));
                (next.collect::<Vec<Addr>>(), fresh.into_iter().map(node).collect::<Vec<Claim>>())
            };
            let claims: Vec<Vec<Claim>>;
            (fronts, claims) = fronts.into_par_iter().map(advance).unzip();
            fronts.retain(|front| !front.is_empty());
            claims.into_iter().flatten().for_each(|claim| parts.add(claim));
        }
        Ok(())
    }
}

fn node(block: Block) -> Claim {
    Claim::new(block.id, Part::HashNode, 0)
}
