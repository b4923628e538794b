//! The process's mappings, and how much of each belongs in its core.

use std::collections::BTreeSet;

use goblin::elf::header::ELFMAG;
use goblin::elf::program_header::{PF_R, PF_W, PF_X};

use super::region::{self, Region};
use super::source::Source;
use super::survey::Survey;
use crate::base::{Result, Span};

// The bits of `coredump_filter`.
const ANONYMOUS_PRIVATE: u32 = 1 << 0;
const ANONYMOUS_SHARED: u32 = 1 << 1;
const FILE_PRIVATE: u32 = 1 << 2;
const FILE_SHARED: u32 = 1 << 3;
const ELF_HEADERS: u32 = 1 << 4;
const HUGE_PRIVATE: u32 = 1 << 5;
const HUGE_SHARED: u32 = 1 << 6;
const DEFAULT_FILTER: u32 = 0x33;

/// A module's first mapping holds its dynamic symbols, and is taken whole up to this size.
const LARGEST_HEADER_MAPPING: u64 = 8 << 20;
/// Untouched writable memory becomes a hole that reads as zeros. Larger reserves are left out.
const LARGEST_HOLE: u64 = 1 << 30;

pub fn read(source: &Source) -> Result<Vec<Region>> {
    let filter = u32::from_str_radix(source.thread.text("coredump_filter").trim(), 16);
    let filter = filter.unwrap_or(DEFAULT_FILTER);
    let mut regions = region::parse(&source.thread.read("smaps")?);
    let private_file = |region: &Region| {
        (region.has_file && !region.is_shared).then_some((region.device, region.inode))
    };
    let code = regions.iter().filter(|region| region.permissions & PF_X != 0);
    let modules: BTreeSet<_> = code.filter_map(private_file).collect();
    for region in &mut regions {
        region.is_of_module = private_file(region).is_some_and(|file| modules.contains(&file));
        region.dumped = region.size_to_dump(filter, source);
    }
    if regions.is_empty() { Err(source.thread.ended()) } else { Ok(regions) }
}

impl Region {
    /// The kernel's rules, but for the two sizes above.
    fn size_to_dump(&self, filter: u32, source: &Source) -> u64 {
        let (whole, wants) = (self.span.len(), |bit| filter & bit != 0);
        let is_wanted = match self {
            _ if self.name == b"[vdso]" => true,
            Region { is_withheld: true, .. } => return 0,
            Region { is_huge: true, is_shared: true, .. } => wants(HUGE_SHARED),
            Region { is_huge: true, .. } => wants(HUGE_PRIVATE),
            Region { is_shared: true, name, .. } => {
                wants(if name.ends_with(b" (deleted)") { ANONYMOUS_SHARED } else { FILE_SHARED })
            }
            _ if self.is_touched() && wants(ANONYMOUS_PRIVATE) => true,
            Region { has_file: false, .. } => {
                wants(ANONYMOUS_PRIVATE) && self.permissions & PF_W != 0 && whole <= LARGEST_HOLE
            }
            _ => wants(FILE_PRIVATE),
        };
        if is_wanted {
            whole
        } else if wants(ELF_HEADERS) && self.starts_module(source) {
            if whole <= LARGEST_HEADER_MAPPING { whole } else { source.page_size }
        } else {
            0
        }
    }

    fn starts_module(&self, source: &Source) -> bool {
        if !self.has_file || self.is_shared || self.file_offset != 0 || self.permissions & PF_R == 0
        {
            return false;
        }
        let (page, mut magic) = (Span::sized(self.span.start, source.page_size), [0; ELFMAG.len()]);
        Survey::of(source, self, page, page).pieces.first().is_some_and(|(_, route)| {
            source.reader(self).read(*route, page.start, &mut magic).is_ok() && magic == *ELFMAG
        })
    }
}
