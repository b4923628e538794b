//! The process's address space. A read never panics and never invents zeros.

use std::cell::Cell;
use std::os::unix::fs::MetadataExt;
use std::sync::OnceLock;

use memmap2::Advice;
use rustix::fs::{SeekFrom, seek};

use super::container::Image;
use super::elf::CoreLayout;
use super::{MappedFile, View};
use crate::base::{Addr, Span, align_down, align_up};

/// Shorter spans are read without asking where the file's holes are.
const SMALLEST_SPARSE_SPAN: u64 = 64 << 10;
/// [`Memory::around`] keeps a guess for each 64 KiB of addresses, modulo the slots.
const GUESS_SHIFT: u32 = 16;
const GUESS_SLOTS: usize = 1024;
/// Smaller holes are read like data.
const SMALLEST_HOLE: u64 = 32 << 10;
const PAGE: u64 = 0x1000;

/// Why an address cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Unmapped,
    /// Mapped, but left out of the core: a file's pages, or memory never touched.
    NotDumped,
    Truncated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Permissions {
    pub read: bool,
    pub write: bool,
    pub execute: bool,
}

/// One `PT_LOAD` segment.
#[derive(Clone, Copy, Debug)]
pub struct Mapping {
    pub span: Span,
    pub permissions: Permissions,
    /// How many leading bytes were dumped, whether or not truncation then lost them.
    pub dumped: u64,
}

/// Addresses whose bytes lie side by side in the file.
struct Extent {
    span: Span,
    offset: u64,
}

pub struct Memory {
    image: Image,
    word_size: u64,
    mappings: Vec<Mapping>,
    /// Where files are mapped. gcore writes no segment for most of that.
    files: Vec<Span>,
    extents: Vec<Extent>,
    /// The holes of a sparse file, as file offsets.
    holes: OnceLock<Vec<Span>>,
    has_telling_holes: OnceLock<bool>,
}

impl Memory {
    pub(super) fn new(image: Image, layout: &CoreLayout, files: &[MappedFile]) -> Memory {
        let (mut mappings, mut extents) = (Vec::<Mapping>::new(), Vec::<Extent>::new());
        for load in &layout.loads {
            let span = Span::sized(load.p_vaddr, load.p_memsz);
            let (read, write, execute) = (load.is_read(), load.is_write(), load.is_executable());
            let dumped = load.p_filesz;
            mappings.push(Mapping {
                span,
                permissions: Permissions { read, write, execute },
                dumped,
            });
            let present = dumped.min((image.bytes.len() as u64).saturating_sub(load.p_offset));
            let span = Span::sized(span.start, present);
            match extents.last_mut() {
                _ if span.is_empty() => {}
                Some(last)
                    if last.span.end == span.start
                        && last.offset + last.span.len() == load.p_offset =>
                {
                    last.span.end = span.end;
                }
                _ => extents.push(Extent { span, offset: load.p_offset }),
            }
        }
        let files = Span::merge(files.iter().map(|file| file.span).collect());
        let word_size = layout.arch.word_size();
        let (holes, has_telling_holes) = Default::default();
        let memory =
            Memory { image, word_size, mappings, files, extents, holes, has_telling_holes };
        memory.limit_readahead();
        memory
    }

    /// Whether the file was written to since it was opened.
    pub fn has_changed(&self) -> bool {
        self.image.has_changed()
    }

    pub fn word_size(&self) -> u64 {
        self.word_size
    }

    /// In address order, and disjoint.
    pub fn mappings(&self) -> &[Mapping] {
        &self.mappings
    }

    pub fn mapping_at(&self, address: Addr) -> Option<&Mapping> {
        Some(&self.mappings[Span::search(&self.mappings, address, |mapping| mapping.span)?])
    }

    pub fn mappings_in(&self, span: Span) -> impl Iterator<Item = &Mapping> {
        let first = self.mappings.partition_point(|mapping| mapping.span.end <= span.start);
        self.mappings[first..].iter().take_while(move |mapping| mapping.span.start < span.end)
    }

    /// Why `address` cannot be read, or `None` if it can.
    pub fn fault(&self, address: Addr) -> Option<Fault> {
        if self.around(address).is_some() {
            return None;
        }
        Some(match self.mapping_at(address) {
            None if Span::search(&self.files, address, |span| *span).is_some() => Fault::NotDumped,
            None => Fault::Unmapped,
            Some(mapping) if address - mapping.span.start < mapping.dumped => Fault::Truncated,
            Some(_) => Fault::NotDumped,
        })
    }

    /// The longest readable stretch that holds `address`. It may cover several mappings.
    #[inline(always)]
    pub fn around(&self, address: Addr) -> Option<View<'_>> {
        thread_local! {
            /// The extent of the last read near each address. Only guesses, so all cores share them.
            /// They are few, since inside Python each thread that ends leaves them in the program's heap.
            static GUESSES: [Cell<u16>; GUESS_SLOTS] = const { [const { Cell::new(0) }; _] };
        }
        let slot = (address >> GUESS_SHIFT) as usize % GUESS_SLOTS;
        let guess = self.extents.get(GUESSES.with(
            #[inline(always)]
            |guesses| usize::from(guesses[slot].get()),
        ));
        if let Some(extent) = guess.filter(|extent| extent.span.contains(address)) {
            return Some(self.extent_view(extent));
        }
        let index = self.extent_at(address)?;
        GUESSES.with(|guesses| guesses[slot].set(index as u16));
        Some(self.extent_view(&self.extents[index]))
    }

    #[cold]
    fn extent_at(&self, address: Addr) -> Option<usize> {
        Span::search(&self.extents, address, |extent| extent.span)
    }

    /// As much of `span` as can be read from its start, which may be nothing.
    #[inline]
    pub fn view(&self, span: Span) -> View<'_> {
        self.view_in_line(span)
    }

    /// The same for a hot loop, where a view that is returned through memory stalls the processor.
    #[inline(always)]
    pub fn view_in_line(&self, span: Span) -> View<'_> {
        match self.around(span.start) {
            Some(view) => view.clip(span),
            None => View { start: span.start, bytes: &[], word_size: self.word_size },
        }
    }

    /// The end of `mapping` that was dumped, and then cut off with the end of the core.
    pub fn lost_part(&self, mapping: &Mapping) -> Span {
        let dumped = Span::sized(mapping.span.start, mapping.dumped);
        Span::new(self.view(dumped).span().end, dumped.end)
    }

    /// The parts of `span` worth scanning: those in the core, less the holes of a sparse file.
    pub fn pieces(&self, span: Span) -> impl Iterator<Item = View<'_>> {
        let holes = if span.len() < SMALLEST_SPARSE_SPAN { &[][..] } else { self.holes() };
        let first = self.extents.partition_point(|extent| extent.span.end <= span.start);
        let extents = self.extents[first..].iter().take_while(move |e| e.span.start < span.end);
        extents.flat_map(move |extent| {
            let view = self.extent_view(extent).clip(span);
            let offset = extent.offset + (view.start - extent.span.start);
            let data = Span::sized(offset, view.span().len()).subtract(holes);
            data.into_iter().map(move |part| {
                // gcore's offsets are unaligned, so a hole's edge may fall within a word.
                let part = Span::sized(view.start + (part.start - offset), part.len());
                view.clip(Span::new(align_down(part.start, PAGE), align_up(part.end, PAGE)))
            })
        })
    }

    /// Every aligned word of [`Memory::pieces`], with its address.
    pub fn words(&self, span: Span) -> impl Iterator<Item = (Addr, u64)> {
        // Most spans are short, and lie in one piece.
        let whole = self.around(span.start).and_then(|view| view.part(span));
        let whole = whole.filter(|_| span.len() < SMALLEST_SPARSE_SPAN);
        let pieces = whole.is_none().then(|| self.pieces(span));
        whole.into_iter().chain(pieces.into_iter().flatten()).flat_map(View::words)
    }

    /// As [`Memory::words`], for several spans, such as a module's data.
    pub fn words_in(&self, spans: &[Span]) -> impl Iterator<Item = (Addr, u64)> {
        spans.iter().flat_map(|span| self.words(*span))
    }

    /// Those of [`Memory::words_in`] whose values are in `range`. It is much quicker than a filter.
    pub fn words_among(&self, spans: &[Span], range: Span) -> Vec<(Addr, u64)> {
        let mut found = Vec::new();
        for piece in spans.iter().flat_map(|span| self.pieces(*span)) {
            piece.each_word_in(range, |at, word| found.push((at, word)));
        }
        found
    }

    #[inline]
    pub fn bytes(&self, address: Addr, len: u64) -> Option<&[u8]> {
        self.around(address)?.slice(address, len)
    }

    #[inline]
    pub fn u8(&self, address: Addr) -> Option<u8> {
        self.around(address)?.u8(address)
    }

    #[inline]
    pub fn u16(&self, address: Addr) -> Option<u16> {
        self.around(address)?.u16(address)
    }

    #[inline]
    pub fn u32(&self, address: Addr) -> Option<u32> {
        self.around(address)?.u32(address)
    }

    #[inline]
    pub fn u64(&self, address: Addr) -> Option<u64> {
        self.around(address)?.u64(address)
    }

    #[inline]
    pub fn word(&self, address: Addr) -> Option<u64> {
        self.around(address)?.word(address)
    }

    /// The word `index` words after `base`.
    #[inline]
    pub fn word_at(&self, base: Addr, index: u64) -> Option<u64> {
        self.word(base.checked_add(index.checked_mul(self.word_size)?)?)
    }

    pub fn c_string(&self, address: Addr, limit: u64) -> Option<&[u8]> {
        self.around(address)?.c_string(address, limit)
    }

    #[inline(always)]
    fn extent_view(&self, extent: &Extent) -> View<'_> {
        let bytes = &self.image.bytes[extent.offset as usize..][..extent.span.len() as usize];
        View { start: extent.span.start, bytes, word_size: self.word_size }
    }

    /// The kernel reads ahead into holes too. In a core that is nearly all holes, that would fill
    /// the page cache with zeros, so it is told to read ahead only in the data.
    fn limit_readahead(&self) {
        const NEARLY_ALL: u64 = 16;
        /// Each stretch with advice of its own takes one of the process's mappings.
        const MOST_STRETCHES: u64 = 8000;
        let (map, len) = (&self.image.bytes, self.image.bytes.len() as u64);
        let stored = self.image.file.metadata().map_or(len, |metadata| metadata.blocks() * 512);
        if len < 1 << 30 || stored > len / NEARLY_ALL {
            return;
        }
        // Only hints: if one is refused, reading is merely slower.
        let _ = map.advise(Advice::Random);
        for data in Span::new(0, len).subtract(self.holes()) {
            let is_long = data.len() > (stored / MOST_STRETCHES).max(1 << 20);
            let advice = if is_long { Advice::Normal } else { Advice::WillNeed };
            let _ = map.advise_range(advice, data.start as usize, data.len() as usize);
        }
    }

    /// Whether all of `span` lies in one hole of the file, and so is zeros.
    pub fn is_hole(&self, span: Span) -> bool {
        let holes = self.holes();
        let Some(bytes) = self.bytes(span.start, span.len()).filter(|_| !holes.is_empty()) else {
            return false;
        };
        let offset = bytes.as_ptr().addr().wrapping_sub(self.image.bytes.as_ptr().addr());
        let span = Span::sized(offset as u64, span.len());
        Span::search(holes, span.start, |hole| *hole).is_some_and(|at| holes[at].covers(span))
    }

    /// The bytes of `span` that lie in holes of the file.
    pub fn bytes_in_holes(&self, span: Span) -> u64 {
        let stored = self.pieces(span).map(|piece| piece.span().len()).sum::<u64>();
        let first = self.extents.partition_point(|extent| extent.span.end <= span.start);
        let extents = self.extents[first..].iter().take_while(|it| it.span.start < span.end);
        extents.map(|it| it.span.intersect(span).len()).sum::<u64>().saturating_sub(stored)
    }

    /// Whether holes stand for pages that were never written, as in a core straight from the kernel.
    /// A tool that makes holes of zeros would have left no page of them.
    pub fn has_telling_holes(&self) -> bool {
        let is_stored_blank = |offset: u64| {
            let page = &self.image.bytes[offset as usize..][..PAGE as usize];
            page.iter().all(|byte| *byte == 0)
                && seek(&self.image.file, SeekFrom::Data(offset)) == Ok(offset)
        };
        *self.has_telling_holes.get_or_init(|| {
            let stored = |extent: &Extent| {
                Span::sized(extent.offset, align_down(extent.span.len(), PAGE))
                    .subtract(self.holes())
            };
            let pages =
                |data: Span| (data.start.div_ceil(PAGE)..data.end / PAGE).map(|page| page * PAGE);
            !self.image.is_unpacked
                && self.extents.iter().all(|extent| extent.offset % PAGE == 0)
                && !self.holes().is_empty()
                && self.extents.iter().flat_map(stored).flat_map(pages).any(is_stored_blank)
        })
    }

    /// Touching a hole costs as much as reading data, so scans step over them.
    fn holes(&self) -> &[Span] {
        self.holes.get_or_init(|| {
            let (file, len) = (&self.image.file, self.image.bytes.len() as u64);
            let mut holes = Vec::new();
            if file.metadata().is_ok_and(|metadata| metadata.blocks() * 512 >= len) {
                return holes;
            }
            let mut position = 0;
            while let Some(start) = seek(file, SeekFrom::Hole(position)).ok().filter(|at| *at < len)
            {
                position = seek(file, SeekFrom::Data(start)).unwrap_or(len).max(start + 1);
                holes.extend(Some(Span::new(start, position)).filter(|h| h.len() >= SMALLEST_HOLE));
            }
            holes
        })
    }
}
