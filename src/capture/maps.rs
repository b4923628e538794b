//! The process's mappings, and how much of each belongs in its core.

use std::collections::BTreeSet;

use goblin::elf::header::ELFMAG;
use goblin::elf::program_header::{PF_R, PF_W, PF_X};

use super::source::Source;
use super::survey::Survey;
use crate::base::{Addr, Result, Span};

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

#[derive(Default)]
pub struct Region {
    pub span: Span,
    /// As in a program header.
    pub permissions: u32,
    pub file_offset: u64,
    pub has_file: bool,
    pub device: u64,
    pub inode: u64,
    /// It is a private mapping of a file that the process runs code from.
    pub is_of_module: bool,
    pub name: Vec<u8>,
    pub is_shared: bool,
    /// It has pages of its own, in memory or in swap.
    pub is_touched: bool,
    /// The bytes of those pages.
    own_bytes: u64,
    /// The bytes of all pages that it maps or has in swap, and of those that others map too.
    pub held_bytes: u64,
    pub shared_bytes: u64,
    /// False for a device's memory, and for what the kernel maps outside the page tables.
    pub may_have_pages: bool,
    is_huge: bool,
    /// `MADV_DONTDUMP`, or a device's memory.
    is_withheld: bool,
    /// How many leading bytes go in the core.
    pub dumped: u64,
}

pub fn read(source: &Source) -> Result<Vec<Region>> {
    let filter = u32::from_str_radix(source.thread.text("coredump_filter").trim(), 16);
    let filter = filter.unwrap_or(DEFAULT_FILTER);
    let mut regions = parse(&source.thread.read("smaps")?);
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

fn parse(smaps: &[u8]) -> Vec<Region> {
    let mut regions = Vec::<Region>::new();
    for line in smaps.split(|byte| *byte == b'\n') {
        // Keys start with a capital, and addresses do not.
        if !line.first().is_some_and(u8::is_ascii_uppercase) {
            regions.extend(Region::parse(line));
        } else if let (Some(region), Ok(line)) = (regions.last_mut(), str::from_utf8(line)) {
            region.add_detail(line);
        }
    }
    regions
}

impl Region {
    /// `START-END PERMISSIONS OFFSET DEVICE INODE NAME`
    fn parse(line: &[u8]) -> Option<Region> {
        let mut fields = line.splitn(6, |byte| *byte == b' ');
        let mut field = || str::from_utf8(fields.next()?).ok();
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let ((start, end), access, offset) = (field()?.split_once('-')?, field()?, field()?);
        let ((major, minor), inode) = (field()?.split_once(':')?, field()?.parse().ok()?);
        let device = rustix::fs::makedev(hex(major)? as u32, hex(minor)? as u32);
        let bits = [('r', PF_R), ('w', PF_W), ('x', PF_X)];
        Some(Region {
            span: Span::new(hex(start)?, hex(end)?),
            permissions: bits.iter().filter(|bit| access.contains(bit.0)).map(|bit| bit.1).sum(),
            file_offset: hex(offset)?,
            has_file: (device, inode) != (0, 0),
            device,
            inode,
            name: fields.next().unwrap_or_default().trim_ascii_start().to_vec(),
            ..Region::default()
        })
    }

    fn add_detail(&mut self, line: &str) {
        let Some((key, value)) = line.split_once(':') else { return };
        let bytes = || value.trim().trim_end_matches(" kB").parse::<u64>().unwrap_or(0) << 10;
        if matches!(key, "Anonymous" | "Swap") {
            self.own_bytes += bytes();
            self.is_touched = self.own_bytes > 0;
        }
        if matches!(key, "Rss" | "Swap" | "Shared_Hugetlb" | "Private_Hugetlb") {
            self.held_bytes += bytes();
        }
        if matches!(key, "Shared_Clean" | "Shared_Dirty" | "Shared_Hugetlb") {
            self.shared_bytes += bytes();
        }
        if key == "VmFlags" {
            let has = |flag| value.split(' ').any(|known| known == flag);
            (self.is_shared, self.is_huge) = (has("sh"), has("ht"));
            self.is_withheld = has("dd") || has("io") || has("pf");
            self.may_have_pages = !has("pf") && self.name != b"[vsyscall]";
        }
    }

    /// The bytes in use that the core will lack.
    pub fn withheld(&self) -> u64 {
        if self.dumped == 0 { self.own_bytes } else { 0 }
    }

    /// Pages that the process does not have are zeros, rather than a file's or the kernel's.
    pub fn is_anonymous(&self) -> bool {
        let is_blank_file = self.is_huge || self.name == b"/dev/zero";
        (!self.has_file && self.name != b"[vdso]") || (is_blank_file && !self.is_shared)
    }

    /// Where `address` is in the region's file.
    pub fn offset_of(&self, address: Addr) -> u64 {
        self.file_offset.saturating_add(address - self.span.start)
    }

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
            Region { is_touched: true, .. } if wants(ANONYMOUS_PRIVATE) => true,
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
