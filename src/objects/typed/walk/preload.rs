//! The walk mostly waits for memory. Reading ahead in short loops lets the misses of the cache overlap.

use std::hint::black_box;

use super::state::Walk;

use crate::base::{Addr, Span};
use crate::heap::Block;

pub(super) const BATCH: usize = 128;
/// So many values are read ahead, and so much of each.
const VALUES: usize = 32;
const BYTES_OF_A_VALUE: u64 = 1024;
const CACHE_LINE: usize = 64;

impl Walk<'_> {
    /// The used block of each pointer, and all that following them will read first.
    pub(super) fn preload(
        &self,
        pointers: impl Iterator<Item = Addr> + Clone,
    ) -> Vec<Option<Block>> {
        let program = self.program;
        Vec::from_iter(pointers.clone().map(|it| program.heap.probe(it)))
            .iter()
            .flatten()
            .for_each(|probe| probe.prefetch());
        let blocks: Vec<_> = pointers.map(|pointer| program.used_block(pointer)).collect();
        self.typing.preload(self.labels, &blocks);
        blocks
    }

    pub(super) fn touch(&self, spans: impl Iterator<Item = Span>) {
        let bytes = spans
            .flat_map(|span| self.program.dump.memory.view(span).bytes.iter().step_by(CACHE_LINE));
        black_box(Vec::from_iter(bytes).into_iter().fold(0, |all, byte| all ^ byte));
    }

    /// Reads values, and looks up whatever they may point at.
    pub(super) fn preload_targets(&self, values: impl Iterator<Item = Span>) -> Vec<Addr> {
        let (memory, extent) = (&self.program.dump.memory, self.program.extent);
        let spans =
            Vec::from_iter(values.map(|it| Span::sized(it.start, it.len().min(BYTES_OF_A_VALUE))));
        self.touch(spans.iter().copied());
        let mut pointers = Vec::new();
        for span in spans {
            let words = memory.view(span).words().map(|(_, word)| word);
            words
                .filter(|it| extent.contains(*it) && !span.contains(*it))
                .for_each(|it| pointers.push(it));
        }
        self.preload(pointers.iter().copied());
        pointers
    }

    /// Reads ahead of the values that are pending, once the last ones are used up or buried.
    #[inline]
    pub(super) fn preload_pending(&mut self) {
        let len = self.pending.len();
        if len <= self.warm.start || len > self.warm.end + VALUES {
            self.warm = len.saturating_sub(VALUES)..len;
            if len >= VALUES {
                let values = self.pending[self.warm.clone()].iter();
                self.preload_targets(values.map(|(value, _)| self.program.span(*value)));
            }
        }
    }
}
