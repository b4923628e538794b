//! What CPython keeps for reuse, where it does not look like a dead object.

use crate::base::{Addr, Span};
use crate::dump::View;
use crate::heap::{AllocId, Block};
use crate::objects::python::reading::ReadField;
use crate::objects::python::state::Python;
use crate::objects::python::types::{Role, Shape, Storage};
use crate::objects::{Labels, TypeId};
use crate::runtimes::cpython::ABSENT;

/// The slots in the smallest keys, which alone are kept, and the entries that they have room for.
const SMALLEST_KEYS: u64 = 8;
const SMALLEST_ENTRIES: u64 = 5;
/// The length of the arrays of dead lists, dicts and keys.
const FREE_ARRAY: usize = 80;
const MOST_OWN_DICTS: usize = 8;
/// A program that embeds Python may have any amount of static data. This much is read at a time.
const WINDOW: u64 = 16 << 20;
const MOST_DEAD_FLOATS: usize = 100;
/// What Python 2 asks for when it needs more ints or floats, give or take one of them.
const NUMBER_BLOCK: std::ops::Range<u64> = 968..1048;

impl Python {
    /// Whether a block holds the keys of no dict. They still point to their last entries.
    #[inline(always)]
    pub fn is_dead_keys(&self, view: View) -> bool {
        let (py, layout) = (&self.py, &self.py.layout);
        let keys = self.classes.headers.payload(view, view.span());
        let count = view.field(keys, 0);
        // From 3.14 the count's word links the free list.
        if count != 0 && (py.version < (3, 14) || count <= 0xffff) {
            return false;
        }
        let (is_smallest, entry_words) = if layout.dk_log2_size == ABSENT {
            let has_lookup = py.runtime.module.span.contains(view.field(keys, 2 * py.word));
            (view.field(keys, py.word) == SMALLEST_KEYS && has_lookup, 3)
        } else {
            (view.slice(keys.wrapping_add(layout.dk_log2_size), 3) == Some(&[3, 3, 1]), 2)
        };
        let size = layout.dk_indices + SMALLEST_KEYS + SMALLEST_ENTRIES * entry_words * py.word;
        is_smallest
            && view.field(keys, layout.dk_nentries) <= SMALLEST_ENTRIES
            && (size..size + 64).contains(&(view.span().end - keys))
    }

    fn unlabelled_at(&self, labels: &Labels, address: Addr) -> Option<Block> {
        let is_unlabelled = |block: &Block| labels.type_of(block.id) == TypeId::UNRECOGNIZED;
        self.heap
            .block_at(address)
            .filter(|block| is_unlabelled(block) && self.starts_block(address))
    }

    /// Until 3.14 a dead float has the next one in place of its type.
    pub fn label_dead_floats(&mut self, labels: &mut Labels) {
        let (py, layout) = (&self.py, &self.py.layout);
        if py.version.0 == 2 || py.version >= (3, 14) || py.runtime.is_free_threaded() {
            return;
        }
        let size = layout.ob_fval + 8;
        let dead_float = |address| {
            let block = self.unlabelled_at(labels, address)?;
            let fits = (size..size + 32).contains(&(block.span.end - address));
            (fits && py.field(address, layout.ob_refcnt) == 0).then_some(block.id)
        };
        let list = |head: Addr| {
            let links = std::iter::successors(Some(head), |float| Some(py.type_of(*float)));
            links
                .take_while(|float| *float != 0)
                .take(MOST_DEAD_FLOATS + 1)
                .map(dead_float)
                .collect::<Option<Vec<_>>>()
        };
        let words = py.memory().words_among(&self.runtime_spans(), self.heap.extent());
        let lists =
            words.into_iter().filter_map(|(_, word)| list(word)).filter(|list| list.len() > 1);
        let longest: Vec<AllocId> = lists.max_by_key(Vec::len).unwrap_or_default();
        longest.iter().for_each(|id| labels.set(*id, self.roles.of_storage(Storage::DeadSimple)));
        self.dead.extend(longest);
    }

    /// Python 2's ints and floats lie in a list of blocks, each of which starts with the next.
    pub fn label_number_blocks(&self, labels: &mut Labels) {
        let py = &self.py;
        let is_number = |(_, word): (Addr, u64)| {
            self.classes
                .at(word)
                .is_some_and(|class| matches!(class.shape, Shape::ShortInt | Shape::Float))
        };
        for (_, head) in py.static_words().filter(|_| py.version.0 == 2) {
            let (mut next, mut blocks, mut has_numbers) = (head, Vec::new(), false);
            while let Some(block) = self
                .unlabelled_at(labels, next)
                .filter(|block| NUMBER_BLOCK.contains(&block.span.len()))
            {
                has_numbers = has_numbers
                    || self.block_view(block).words().filter(|word| is_number(*word)).count() > 8;
                labels.set(block.id, self.roles.of_storage(Storage::Numbers));
                blocks.push(block.id);
                next = py.field(next, 0);
            }
            if next != 0 || !has_numbers {
                blocks.into_iter().for_each(|id| labels.set(id, TypeId::UNRECOGNIZED));
            }
        }
    }

    /// The arrays of dead lists and dicts. Their slots are not cleared, so most point to live ones.
    pub fn free_arrays(&self, labels: &Labels) -> Vec<Span> {
        let (py, mut arrays) = (&self.py, Vec::new());
        let windows = |span: Span| {
            (span.start..span.end)
                .step_by(WINDOW as usize)
                .map(move |start| span.intersect(Span::sized(start, WINDOW)))
        };
        for span in
            self.runtime_spans().into_iter().filter(|_| py.version < (3, 14)).flat_map(windows)
        {
            let words: Vec<(Addr, u64)> = py.memory().words(span).collect();
            let extent = self.heap.extent();
            let is_pointer = |(_, word): &(Addr, u64)| {
                extent.contains(*word) && !py.runtime.module.span.contains(*word)
            };
            let mut end = 0;
            for run in words.chunk_by(|a, b| is_pointer(a) == is_pointer(b)) {
                end += run.len();
                let unused = FREE_ARRAY.saturating_sub(run.len());
                let is_padded = || words[end..].iter().take(unused).all(|(_, word)| *word == 0);
                if !is_pointer(&run[0])
                    || !(3..=2 * FREE_ARRAY).contains(&run.len())
                    || !is_padded()
                {
                    continue;
                }
                let was_recycled =
                    |word: &&(Addr, u64)| self.may_have_been_recycled(labels, word.1);
                // An interpreter has a few dicts of its own side by side, all of them alive.
                let is_dead = |(_, word): &(Addr, u64)| self.object_id(labels, *word).is_none();
                if run.len() > MOST_OWN_DICTS && self.are_in_blocks_of_one_size(run) {
                    // Objects of any type may have taken the blocks since.
                    arrays.extend(run.iter().map(|(address, _)| Span::sized(*address, py.word)));
                } else if run.iter().filter(was_recycled).count() * 2 > run.len()
                    && (run.len() > MOST_OWN_DICTS || run.iter().any(is_dead))
                {
                    let slots = run.iter().filter(was_recycled);
                    arrays.extend(slots.map(|(address, _)| Span::sized(*address, py.word)));
                }
            }
        }
        arrays
    }

    /// Whether each points just past a collector's header, and the blocks are as large as a list.
    fn are_in_blocks_of_one_size(&self, slots: &[(Addr, u64)]) -> bool {
        let (py, header) = (&self.py, self.classes.headers.gc);
        let least = header + py.layout.list_items + 2 * py.word;
        slots.iter().all(|(_, word)| {
            let block = self.heap.block_at(*word).map(|block| block.span);
            block.is_some_and(|it| {
                it.start + header == *word && (least..least + 3 * py.word).contains(&it.len())
            })
        }) && header != 0
    }

    /// Whether `address` is that of a list, of a dict or of nothing alive.
    fn may_have_been_recycled(&self, labels: &Labels, address: Addr) -> bool {
        let Some(block) = self.heap.used_block_at(address) else {
            return true;
        };
        match self.object(labels, block) {
            Some(object) => {
                object.address != address || matches!(object.class.shape, Shape::List | Shape::Dict)
            }
            None => {
                matches!(self.role(labels, block.id), Some(Role::Storage(kind)) if kind.is_dead())
            }
        }
    }
}
