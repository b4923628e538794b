//! The builder that tests use.

use super::area::{Area, PAGE, WORD};
use super::arena::Arena;
use super::core_file::CoreFile;
use super::elf::{self, DATA_START};
use super::thread::SyntheticThread;
use crate::base::{Addr, Context, Span};
use crate::snapshot::Snapshot;
use crate::symbols::Search;

/// The page before is glibc's.
const FIRST_STATIC: Addr = DATA_START + PAGE;
const FIRST_MAPPING: Addr = 0x7f00_0000_0000;
/// Neither an address, a small number nor text.
const FILLER: u64 = 0xa5a5_a5a5_a5a5_a5a5;

/// A static C program with one thread and an empty heap. The same calls give the same addresses.
///
/// The program's file does not exist, so a static is named `program+0x...`, and naming one adds a
/// warning to the caveats.
#[derive(Clone)]
pub struct SyntheticProcess {
    data: Area,
    arena: Arena,
    mappings: Vec<Area>,
    threads: Vec<SyntheticThread>,
    lost_bytes: usize,
}

impl SyntheticProcess {
    pub fn new() -> SyntheticProcess {
        SyntheticProcess {
            data: Area::new(DATA_START, PAGE),
            arena: Arena::new(),
            mappings: Vec::new(),
            threads: vec![SyntheticThread::new(0)],
            lost_bytes: 0,
        }
    }

    /// A block of zeros, after all earlier ones: freed memory is not used again.
    ///
    /// Its usable size is the least of 24, 40, 56 and so on that holds `size`. A heap's first block
    /// passes for a thread cache if it is blank and has 584 to 824 bytes.
    pub fn malloc(&mut self, size: u64) -> Addr {
        self.arena.malloc(size)
    }

    /// The block merges with free neighbours, and keeps what glibc's links do not overwrite.
    pub fn free(&mut self, block: Addr) {
        self.arena.free(block);
    }

    /// Whole pages of zeros, which touch no other mapping.
    pub fn map_anonymous(&mut self, bytes: u64) -> Addr {
        let start = self.mappings.last().map_or(FIRST_MAPPING, |last| last.span().end + PAGE);
        self.mappings.push(Area::new(start, bytes));
        start
    }

    pub fn write(&mut self, base: Addr, offset: u64, word: u64) {
        self.write_bytes(base, offset, &word.to_le_bytes());
    }

    /// They must stay within the block or mapping that holds `base`.
    pub fn write_bytes(&mut self, base: Addr, offset: u64, bytes: &[u8]) {
        let (segment, bounds) = self.holding(base);
        let span = Span::sized(base + offset, bytes.len() as u64);
        assert!(bounds.covers(span), "the write overflows {bounds:x?}");
        segment.put_bytes(span.start, bytes);
    }

    /// Overwrites the words of a block or mapping that are still zero, so that it counts as touched.
    pub fn fill(&mut self, base: Addr) {
        let (segment, bounds) = self.holding(base);
        for word in segment.words_in(bounds) {
            if *word == 0 {
                *word = FILLER;
            }
        }
    }

    /// Each slot is a variable of one word. Returns its address.
    pub fn set_static(&mut self, slot: u64, word: u64) -> Addr {
        let address = FIRST_STATIC + slot * WORD;
        self.data.grow_to(address + WORD);
        self.data.put(address, &[word]);
        address
    }

    /// Starts a thread, whose stack and registers the later calls use.
    pub fn spawn_thread(&mut self) {
        self.threads.push(SyntheticThread::new(self.threads.len()));
    }

    /// Returns the slot's address, which is the new stack pointer.
    pub fn push_on_stack(&mut self, word: u64) -> Addr {
        self.newest_thread().push(word)
    }

    /// Each call takes another of the thread's registers, of which there are 8.
    pub fn set_register(&mut self, word: u64) {
        self.newest_thread().hold(word);
    }

    /// Cuts bytes off the core's end: first the stacks, of 64 KiB each, then the mappings and the heap.
    pub fn truncate_core(&mut self, lost_bytes: usize) {
        self.lost_bytes = lost_bytes;
    }

    pub fn core_file(&self) -> CoreFile {
        let mut data = self.data.clone();
        let heap = self.arena.finish(&mut data);
        let code = elf::program_code(&data);
        let stacks = self.threads.iter().rev().map(|thread| &thread.stack);
        let segments: Vec<&Area> =
            [&code, &data, &heap].into_iter().chain(&self.mappings).chain(stacks).collect();
        let bytes = elf::core(&segments, &self.threads);
        CoreFile::new(&bytes[..bytes.len() - self.lost_bytes])
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot::open(&self.core_file().path(), &Search::default(), &Context::default()).unwrap()
    }

    fn newest_thread(&mut self) -> &mut SyntheticThread {
        self.threads.last_mut().expect("there is a main thread")
    }

    /// The segment that holds `address`, and the bounds of its block or, outside the heap, its own.
    fn holding(&mut self, address: Addr) -> (&mut Area, Span) {
        if let Some(block) = self.arena.usable(address) {
            return (&mut self.arena.heap, block);
        }
        let stacks = self.threads.iter_mut().map(|thread| &mut thread.stack);
        let mut segments = self.mappings.iter_mut().chain(stacks);
        let segment = segments.find(|segment| segment.span().contains(address));
        let segment = segment.unwrap_or_else(|| panic!("{address:#x} is in no block or mapping"));
        let bounds = segment.span();
        (segment, bounds)
    }
}
