//! Which Go this is, and where its heap's records lie. All is found by shape, without the binary.

mod layout;
mod spans;

pub use layout::{KNOWN, Layout, Masks};
use memchr::memmem;
pub use spans::{HeapSpan, PAGE, RECORD_SIZE};

use crate::base::{Addr, Order, Span};
use crate::dump::{Arch, Dump, Memory, Module};

pub const BUILD_INFO: &[u8] = b"\xff Go buildinf:";
const BUILD_FLAGS: u64 = 15;
/// From 1.18 the version follows the header, after a byte with its length.
const HAS_VERSION: u8 = 2;
const BUILD_VERSION: u64 = 32;
const BUILD_INFO_REACH: u64 = 8 << 20;

pub const ARENA: u64 = 64 << 20;
pub const ARENA_TABLE_SIZE: u64 = 32 << 20;
/// `mheap` has the table of arenas within so many bytes after its list of spans.
const ARENA_TABLE_REACH: u64 = 512;
/// That list starts with room for so many.
const FEWEST_RECORDS: u64 = 8192;
const PROBED_RECORDS: usize = 8;

/// A `g` starts with the bounds of its stack, and has one of these sizes.
const GOROUTINE_SIZES: std::ops::RangeInclusive<u64> = 384..=512;
pub const SMALLEST_STACK: u64 = 2048;
const IS_BEING_SCANNED: u32 = 0x1000;

pub struct Go {
    /// Such as `1.22.3`.
    pub release: String,
    pub layout: &'static Layout,
    /// The address of `mheap`'s list of spans, and that list.
    pub all_spans: Addr,
    pub records: Span,
    /// Those in use, in order and disjoint.
    pub spans: Vec<HeapSpan>,
    pub damaged: u64,
    pub arena_table: Option<Addr>,
    /// Added to an address before it indexes a table.
    pub address_bias: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Running,
    Suspended,
    /// It keeps its stack for the next goroutine.
    Finished,
    /// A thread's own, for the scheduler or for signals.
    System,
}

#[derive(Clone, Copy, Debug)]
pub struct Goroutine {
    pub address: Addr,
    pub stack: Span,
    pub status: Status,
}

/// Each module with a runtime that has started, or else with the release that cannot be read.
pub fn find(dump: &Dump) -> impl Iterator<Item = Result<Go, String>> {
    dump.modules.iter().filter_map(|module| {
        let release = release(&dump.memory, module)?;
        let minor = release.strip_prefix("1.").map(|it| it.split(|it: char| !it.is_ascii_digit()));
        let layout = minor.and_then(|mut it| layout::of(it.next()?.parse().ok()?));
        match layout.filter(|_| dump.memory.word_size() == 8) {
            Some(layout) => Go::read(dump, module, release, layout).map(Ok),
            None => Some(Err(release)),
        }
    })
}

/// That of the Go which built a module.
pub fn release(memory: &Memory, module: &Module) -> Option<String> {
    let starts =
        module.data.iter().map(|data| data.intersect(Span::sized(data.start, BUILD_INFO_REACH)));
    let mut pieces = starts.flat_map(|span| memory.pieces(span));
    let header =
        pieces.find_map(|it| Some(it.start + memmem::find(it.bytes, BUILD_INFO)? as u64))?;
    if memory.u8(header.checked_add(BUILD_FLAGS)?)? & HAS_VERSION == 0 {
        return Some("before 1.18".into());
    }
    let at = header.checked_add(BUILD_VERSION)?;
    let text = String::from_utf8_lossy(memory.bytes(at.checked_add(1)?, memory.u8(at)?.into())?);
    let version = text.split_once("go").map_or(&*text, |(_, version)| version);
    Some(version.split(' ').next()?.into())
}

impl Go {
    fn read(dump: &Dump, module: &Module, release: String, layout: &'static Layout) -> Option<Go> {
        let memory = &dump.memory;
        let read = |(_, record): (Addr, Addr)| HeapSpan::read(memory, layout, record);
        let as_list = |(at, start): (Addr, Addr)| {
            let (len, room) = (memory.word_at(at, 1)?, memory.word_at(at, 2)?);
            let list = Span::sized(
                start,
                len.checked_mul(8).filter(|_| len <= room && room >= FEWEST_RECORDS)?,
            );
            let first = || memory.words(list).take(PROBED_RECORDS).map(read);
            let sound = first().filter(Result::is_ok).count();
            let is_in_use = || memory.words(list).any(|it| matches!(read(it), Ok(Some(_))));
            let has_room = memory.bytes(start, room.checked_mul(8)?).is_some();
            (has_room && sound > PROBED_RECORDS / 2 && is_in_use()).then_some((at, list))
        };
        let is_mapping = |(_, word): &(Addr, Addr)| *word != 0 && word.is_multiple_of(4096);
        let (all_spans, records) =
            memory.words_in(&module.data).filter(is_mapping).find_map(as_list)?;
        let (mut spans, mut sound) = (Vec::new(), 0);
        for span in memory.words(records).filter_map(|it| read(it).ok()) {
            spans.extend(span);
            sound += 1;
        }
        spans.order_by_key(|span| span.pages);
        spans.dedup_by(|next, kept| next.pages.start < kept.pages.end);
        let address_bias = if dump.arch == Arch::X86_64 { 1 << 47 } else { 0 };
        let damaged = records.len() / 8 - sound;
        let mut go = Go {
            release,
            layout,
            all_spans,
            records,
            spans,
            damaged,
            arena_table: None,
            address_bias,
        };
        let first = go.spans.first()?.pages.start;
        let mut after =
            memory.words(Span::sized(all_spans, ARENA_TABLE_REACH)).skip(1).filter(is_mapping);
        go.arena_table =
            after.find(|(_, table)| go.arena_in(memory, *table, first).is_some()).map(|it| it.1);
        Some(go)
    }

    /// The record of the arena that `address` is in.
    pub fn arena(&self, memory: &Memory, address: Addr) -> Option<Addr> {
        self.arena_in(memory, self.arena_table?, address)
    }

    fn arena_in(&self, memory: &Memory, table: Addr, address: Addr) -> Option<Addr> {
        let index = Some(address.checked_add(self.address_bias)? / ARENA)
            .filter(|it| *it < ARENA_TABLE_SIZE / 8)?;
        memory.word_at(table, index).filter(|record| memory.mapping_at(*record).is_some())
    }

    pub fn span_at(&self, address: Addr) -> Option<&HeapSpan> {
        Some(&self.spans[Span::search(&self.spans, address, |span| span.pages)?])
    }

    /// Whether a collection has yet to mark some objects, or to free some.
    pub fn is_collecting(&self, memory: &Memory) -> bool {
        // `mheap`'s own generation stands before its list. A span in a processor's cache is 3 ahead.
        let generation = memory.u32(self.all_spans.wrapping_sub(8)).unwrap_or(0);
        self.spans.iter().filter(|span| !span.is_manual).any(|span| {
            let marks = memory.bytes(span.marked, span.slots.div_ceil(8)).unwrap_or_default();
            ![0, 3].contains(&span.generation.wrapping_sub(generation))
                || marks.iter().any(|it| *it != 0)
        })
    }

    /// One for each stack that some goroutine has, in the order of those.
    pub fn goroutines(&self, memory: &Memory) -> Vec<Goroutine> {
        let read = |address: Addr| {
            let stack = Span::new(memory.word(address)?, memory.word_at(address, 1)?);
            let span = self
                .span_at(stack.start)
                .filter(|it| it.is_manual && it.slot_size == stack.len())?;
            let is_a_slot = stack.len() >= SMALLEST_STACK
                && (stack.start - span.pages.start).is_multiple_of(stack.len());
            let status =
                match memory.u32(address + self.layout.goroutine_status)? & !IS_BEING_SCANNED {
                    0 => Status::System,
                    2 | 8 => Status::Running,
                    1 | 3 | 4 | 9 | 10 => Status::Suspended,
                    6 | 11 => Status::Finished,
                    _ => return None,
                };
            is_a_slot.then_some(Goroutine { address, stack, status })
        };
        let spans = self.spans.iter().filter(|it| {
            !it.is_manual && it.has_pointers && GOROUTINE_SIZES.contains(&it.slot_size)
        });
        let objects = spans.flat_map(|span| {
            let slots = (0..).zip(span.in_use(memory).into_iter().flatten());
            slots
                .filter(|(_, is_used)| *is_used)
                .map(|(at, _)| span.pages.start + at * span.slot_size)
        });
        let mut all: Vec<Goroutine> = objects.filter_map(read).collect();
        // That of a thread which has ended still has its old bounds.
        all.order_by_key(|it| (it.stack, it.status));
        all.dedup_by_key(|it| it.stack);
        all
    }
}
