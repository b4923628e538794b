//! Tells the nodes of each doubly linked ring from its header, which has the same links.

use std::cmp::Reverse;

use super::headers::LIST_LINKS;
use super::part::{Claim, LINKED, Part, Parts};
use super::probe::Probe;
use crate::base::{Addr, Result};
use crate::heap::{AllocId, Block};

/// glibc may answer equal requests with blocks that differ by this much.
const SIZE_JITTER: u64 = 16;
const NODES_BETWEEN_CHECKS: usize = 1 << 16;

impl Probe<'_> {
    pub fn resolve_lists(&self, parts: &mut Parts) -> Result<()> {
        let (mut ring, mut from) = (Vec::new(), 0);
        while let Some(skipped) = parts.codes[from..].iter().position(|code| code & LINKED != 0) {
            from += skipped;
            ring.clear();
            let first = self.heap.block(AllocId::at(from));
            if let Some(header) = self.walk(first, parts, &mut ring)? {
                let is_counted = self.count_at(header) == Some(ring.len() as u64);
                let part = if is_counted { Part::ListNode } else { Part::RingNode };
                ring.iter().for_each(|id| parts.add(Claim::new(*id, part, 0)));
                let front = self.memory.word(header).and_then(|front| self.block(front));
                front
                    .into_iter()
                    .for_each(|front| parts.add(Claim::new(front.id, part, ring.len() as u64)));
            }
        }
        Ok(())
    }

    /// Collects the nodes of the ring that `first` is in, and returns its header. Every block that
    /// it passes loses its mark, so none is passed twice.
    fn walk(
        &self,
        first: Block,
        parts: &mut Parts,
        ring: &mut Vec<AllocId>,
    ) -> Result<Option<Addr>> {
        let (mut address, mut outsider) = (first.span.start, None);
        loop {
            if let Some(block) =
                self.block(address).filter(|b| parts.codes[b.id.index()] & LINKED != 0)
            {
                parts.codes[block.id.index()] &= !LINKED;
                ring.push(block.id);
                if ring.len().is_multiple_of(NODES_BETWEEN_CHECKS) {
                    self.context.check()?;
                }
            } else if outsider.replace(address).is_some() {
                return Ok(None);
            }
            address = self.memory.word(address).unwrap_or(0);
            if address == first.span.start {
                return Ok(outsider.or_else(|| self.take_header(ring)));
            }
        }
    }

    /// The header starts a block too. It is the one of another size, else the one that counts the
    /// others, else the larger, else the first, since an owner is made before its nodes.
    fn take_header(&self, ring: &mut Vec<AllocId>) -> Option<Addr> {
        let spans = || ring.iter().map(|id| self.heap.block(*id).span);
        let mut sizes: Vec<u64> = spans().take(3).map(|span| span.len()).collect();
        sizes.sort_unstable();
        let nodes = ring.len() as u64 - 1;
        let (position, header) = spans().enumerate().min_by_key(|(_, span)| {
            let is_odd = sizes.len() == 3 && span.len().abs_diff(sizes[1]) > SIZE_JITTER;
            (!is_odd, self.count_at(span.start) != Some(nodes), Reverse(span.len()), span.start)
        })?;
        ring.swap_remove(position);
        Some(header.start)
    }

    fn count_at(&self, header: Addr) -> Option<u64> {
        self.memory.word_at(header, LIST_LINKS)
    }
}
