//! Finds containers' headers in a stretch of memory, and checks each against the blocks it names.

use super::headers::{Deque, HashTable, LongString, SINGLE_BUCKET_FIELD, Vector, fits, words};
use super::part::{Claim, Part};
use crate::allocators::State;
use crate::base::{Addr, Context, Span};
use crate::dump::{Memory, View};
use crate::heap::{Block, Heap};
use crate::objects::ProcessImage;

/// glibc's `FILE` starts with this in the upper half of its flags.
const FILE_MAGIC: u32 = 0xfbad;
/// The words of a `FILE` from its flags to the last triple of pointers into its buffer.
const FILE_POINTERS: u64 = 7;
const SMALLEST_FILE_BUFFER: u64 = 1024;
const LONG_TEXT: u64 = 256;
const SMALLEST_EXCEPTION_POOL: u64 = 0x2000;

#[derive(Default)]
pub struct Found {
    pub claims: Vec<Claim>,
    /// Those with too many nodes for one thread to walk.
    pub large_tables: Vec<HashTable>,
}

#[derive(Clone, Copy)]
pub struct Probe<'a> {
    pub context: &'a Context,
    pub memory: &'a Memory,
    pub heap: &'a Heap,
    pub word: u64,
    extent: Span,
    /// No block is longer. Sizes are below this, and most pointers above.
    longest: u64,
    /// A runtime is there whose buffers have a pointer and two sizes, as strings do.
    has_buffers: bool,
    pub has_llvm: bool,
}

impl<'a> Probe<'a> {
    pub fn new(image: &'a ProcessImage) -> Probe<'a> {
        let (memory, heap) = (&image.dump.memory, &*image.heap);
        let longest = heap.runs().iter().map(|placed| placed.run.span().len()).max().unwrap_or(0);
        let (word, has_buffers) = (memory.word_size(), !image.ranges.guests.is_empty());
        Probe {
            context: image.context(),
            memory,
            heap,
            word,
            extent: heap.extent(),
            longest,
            has_buffers,
            has_llvm: false,
        }
    }

    #[inline]
    pub fn may_be_block(&self, pointer: Addr) -> bool {
        pointer.wrapping_sub(self.extent.start) < self.extent.len() && pointer.is_multiple_of(8)
    }

    /// The used block that starts at `address`, if `operator new` could have returned it.
    #[inline]
    pub fn block(&self, address: Addr) -> Option<Block> {
        self.heap.block_at(address).filter(|block| {
            block.span.start == address
                && block.state == State::Used
                && !block.allocator.is_a_runtimes()
        })
    }

    /// Looks for headers that start in `starts` and end in `view`.
    #[inline]
    pub fn scan(&self, view: View<'_>, starts: Span, found: &mut Found) {
        let single_bucket = SINGLE_BUCKET_FIELD * self.word;
        let starts = view.clip(starts);
        let own = Span::sized(starts.start, starts.span().len() + single_bucket);
        let range = Span::new(self.extent.start.min(own.start), self.extent.end.max(own.end));
        starts.each_word_in(range, |at, pointer| {
            if self.may_be_block(pointer) || pointer == at.wrapping_add(single_bucket) {
                self.header(view, at, found);
            }
        });
    }

    fn header(&self, view: View<'_>, at: Addr, found: &mut Found) {
        if self.has_llvm {
            self.llvm_header(view, at, &mut found.claims);
        }
        let Some(fields @ [pointer, second, _]) = words(view, at) else { return };
        if let Some(vector) = Vector::parse(fields).filter(|vector| vector.capacity <= self.longest)
            && let Some(block) = self.block(pointer)
            && fits(vector.capacity, block.span)
            && !self.is_file(view, at, vector)
        {
            found.claims.push(Claim::new(block.id, Part::VectorBody, vector.live));
        }
        if second > self.longest {
            return;
        }
        if let Some(string) =
            LongString::parse(fields).filter(|string| string.bytes <= self.longest)
            && let Some(block) = self.block(pointer)
            && fits(string.bytes, block.span)
            && self.is_text(block.span, string.len)
        {
            found.claims.push(Claim::new(block.id, Part::LongString, string.len));
        }
        if let Some(table) = HashTable::parse(view, at) {
            self.hash_table(table, found);
        }
        if let Some(deque) = Deque::parse(view, at) {
            self.deque(deque, &mut found.claims);
        }
    }

    /// Old copies of headers point at blocks that have been reused. A short block with zeros in
    /// front is more likely a structure than a string of binary data.
    pub fn is_text(&self, block: Span, len: u64) -> bool {
        let bytes = self.memory.view(block).bytes;
        let front = || &bytes[..len.min(2 * self.word) as usize];
        let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
        bytes.get(len as usize) == Some(&0)
            && (len >= LONG_TEXT || !front().contains(&0))
            && !(self.has_buffers && front().iter().any(is_binary))
    }

    /// A stream's pointers into its buffer look just like a vector's.
    fn is_file(&self, view: View<'_>, at: Addr, vector: Vector) -> bool {
        let flags = |back| view.u32(at.wrapping_sub(back * self.word));
        vector.capacity >= SMALLEST_FILE_BUFFER
            && (1..=FILE_POINTERS).filter_map(flags).any(|flags| flags >> 16 == FILE_MAGIC)
    }

    fn deque(&self, Deque { map, front, back }: Deque, claims: &mut Vec<Claim>) {
        let Some(map_block) = self.block(map.start).filter(|block| fits(map.len(), block.span))
        else {
            return;
        };
        if [front, back].iter().any(|end| self.memory.word(end.slot) != Some(end.block.start)) {
            return;
        }
        let claim = |block: Block, part, live: Span| Claim {
            start: u32::try_from(live.start - block.span.start).unwrap_or(0),
            ..Claim::new(block.id, part, live.end - block.span.start)
        };
        let slots = Span::new(front.slot, back.slot.saturating_add(self.word));
        claims.push(claim(map_block, Part::DequeMap, slots));
        let size = front.block.len();
        for (slot, pointer) in self.memory.words(slots) {
            let Some(block) = self.block(pointer).filter(|block| fits(size, block.span)) else {
                break;
            };
            let start = if slot == front.slot { front.position } else { pointer };
            let end = if slot == back.slot { back.position } else { pointer + size };
            claims.push(claim(block, Part::DequeBlock, Span::new(start, end)));
        }
    }

    /// libstdc++ sets memory aside at its start, to throw exceptions when there is no other.
    pub fn exception_pool(&self, data: View<'_>) -> Option<Claim> {
        data.words().filter(|(_, arena)| self.may_be_block(*arena)).find_map(|(at, arena)| {
            let [first_free, _, size] = words(data, at.checked_sub(self.word)?)?;
            let is_unused = first_free == arena && self.memory.word(arena) == Some(size);
            let block =
                (is_unused && size >= SMALLEST_EXCEPTION_POOL).then(|| self.block(arena))??;
            fits(size, block.span).then(|| Claim::new(block.id, Part::ExceptionPool, 0))
        })
    }
}
