//! Chooses damage for a core, aimed at what heapcore relies on. The fuzz targets use it too.

use std::ops::Range;

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::program_header::{PT_LOAD, PT_NOTE};
use goblin::elf::{Elf, ProgramHeader};

/// Commands that together reach every stage.
pub const EVERY_STAGE: &str = "\
count used
summarize writable
describe arenas
describe threads
describe used /minsize 1000
describe leaked
summarize types
summarize buffers
summarize duplicates
summarize sites
summarize fragmentation
summarize tasks
summarize mappings
tree
find e /minsize 400
count garbage
count overcounted
why
";

/// The bytes that choose one patch.
pub const CHOICE_LEN: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Aim {
    Headers,
    Notes,
    /// The first words of a page, where allocators keep their pools' and heaps' headers.
    PageStarts,
    /// Any pointer. Small segments count as much as large ones, which favours libraries' state.
    Pointers,
    /// The words around what a chain of pointers leads to: chunk headers, objects, their types.
    Pointees,
}

pub struct Patch {
    pub offset: usize,
    pub bytes: Vec<u8>,
}

pub struct Victim {
    pub bytes: Vec<u8>,
    word: usize,
    headers: Range<usize>,
    notes: Range<usize>,
    /// The writable ones, in address order.
    segments: Vec<ProgramHeader>,
    /// File offsets, for each segment that has any.
    pointers: Vec<Vec<usize>>,
    used_pages: Vec<usize>,
}

/// The program headers of a sound core with fewer than 65,535 of them.
pub fn program_headers(bytes: &[u8]) -> Vec<ProgramHeader> {
    let header = Elf::parse_header(bytes).unwrap();
    let context = Ctx::new(header.container().unwrap(), Endian::Little);
    ProgramHeader::parse(bytes, header.e_phoff as usize, header.e_phnum.into(), context).unwrap()
}

impl Victim {
    pub fn new(bytes: Vec<u8>) -> Victim {
        let (header, mut segments) = (Elf::parse_header(&bytes).unwrap(), program_headers(&bytes));
        let word = if header.container().unwrap() == Container::Big { 8 } else { 4 };
        let headers = 0..header.e_phoff as usize + segments.len() * header.e_phentsize as usize;
        let notes = segments.iter().find(|segment| segment.p_type == PT_NOTE).unwrap().file_range();
        segments.retain(|segment| segment.p_type == PT_LOAD && segment.is_write());
        segments.sort_by_key(|segment| segment.p_vaddr);
        let (pointers, used_pages) = Default::default();
        let mut victim = Victim { bytes, word, headers, notes, segments, pointers, used_pages };
        for range in victim.segments.iter().map(ProgramHeader::file_range).collect::<Vec<_>>() {
            let is_pointer = |at: &usize| victim.follow(*at).is_some();
            let pointers: Vec<usize> = range.clone().step_by(word).filter(is_pointer).collect();
            victim.pointers.extend(Some(pointers).filter(|pointers| !pointers.is_empty()));
            let is_used = |at: &usize| victim.bytes[*at..][..64].iter().any(|byte| *byte != 0);
            let pages: Vec<usize> = range.step_by(4096).filter(is_used).collect();
            victim.used_pages.extend(pages);
        }
        victim
    }

    fn word_at(&self, offset: usize) -> u64 {
        let bytes = self.bytes.get(offset..).unwrap_or_default().iter().take(self.word);
        bytes.rev().fold(0, |word, byte| word << 8 | u64::from(*byte))
    }

    /// The offset of the word that the word at `offset` points to.
    fn follow(&self, offset: usize) -> Option<usize> {
        let address = self.word_at(offset) & !(self.word as u64 - 1);
        let after = self.segments.partition_point(|segment| segment.p_vaddr <= address);
        let segment = self.segments[..after].last()?;
        let skipped = address - segment.p_vaddr;
        (skipped < segment.p_filesz).then(|| (segment.p_offset + skipped) as usize)
    }

    fn address_of(&self, offset: usize) -> u64 {
        let segment = self.segments.iter().find(|segment| segment.file_range().contains(&offset));
        segment.map_or(0, |segment| segment.p_vaddr + offset as u64 - segment.p_offset)
    }

    fn pointer(&self, choice: usize) -> usize {
        let pointers = &self.pointers[choice % 256 % self.pointers.len()];
        pointers[choice / 256 % pointers.len()]
    }

    fn target(&self, aim: Aim, place: usize, steps: &[u8]) -> usize {
        let within = |range: &Range<usize>| range.start + place % (range.len() / 4) * 4;
        let field = |step: u8, fields: usize| usize::from(step) % fields * self.word;
        let offset = match aim {
            Aim::Headers => within(&self.headers),
            Aim::Notes => {
                // Most of the notes is vector registers, which are all zeros.
                let from = within(&self.notes);
                (from..self.notes.end).step_by(4).find(|at| self.bytes[*at] != 0).unwrap_or(from)
            }
            Aim::PageStarts => self.used_pages[place % self.used_pages.len()] + field(steps[0], 16),
            Aim::Pointers => self.pointer(place) + field(steps[0].saturating_sub(128), 8),
            Aim::Pointees => steps.iter().fold(self.pointer(place), |at, step| {
                let fields = if *step < 160 { 8 } else { 48 };
                self.follow(at).map_or(at, |to| to + field(*step, fields) - 2 * self.word)
            }),
        };
        offset.min(self.bytes.len() - self.word)
    }

    /// `choice` has [`CHOICE_LEN`] bytes, and any will do.
    pub fn patch(&self, aim: Aim, choice: &[u8]) -> Patch {
        let number = |at: usize| u32::from_le_bytes(choice[at..at + 4].try_into().unwrap());
        let steps = &choice[4..=4 + usize::from(choice[7] >> 7) + usize::from(choice[7] >> 6 & 1)];
        let offset = self.target(aim, number(0) as usize, steps);
        let (old, amount, bits) =
            (self.word_at(offset), u64::from(number(8)), self.word as u64 * 8);
        let new = match choice[7] % 16 {
            0 => 0,
            1 => u64::MAX - amount % 64,
            2 => amount % 300,
            3 => amount,
            4 => (1u64 << (amount % bits)).wrapping_sub(amount >> 31),
            5 | 6 => old ^ 1 << (amount % bits),
            7 => old.wrapping_add(amount % 64).wrapping_sub(32),
            8 => old.wrapping_add(amount % 1024 * 16).wrapping_sub(8192),
            9 => self.address_of(offset).wrapping_sub(amount % 6 * self.word as u64),
            10 | 11 => self.word_at(self.pointer(amount as usize)),
            12 => self.word_at(offset.saturating_sub(amount as usize % 64 * self.word)),
            13 => (u64::MAX >> (65 - bits)) - amount % 64,
            14 => old.wrapping_neg(),
            _ => amount.wrapping_mul(0x9e37_79b9_7f4a_7c15),
        };
        Patch { offset, bytes: new.to_le_bytes()[..self.word].to_vec() }
    }
}
