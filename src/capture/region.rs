//! One mapping of the process, as `/proc/PID/smaps` describes it.

use goblin::elf::program_header::{PF_R, PF_W, PF_X};

use crate::base::{Addr, Span};
use crate::dump::{MappingAccount, Smaps};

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
    pub smaps: Smaps,
    /// False for a device's memory, and for what the kernel maps outside the page tables.
    pub may_have_pages: bool,
    pub is_huge: bool,
    /// `MADV_DONTDUMP`, or a device's memory.
    pub is_withheld: bool,
    /// How many leading bytes go in the core.
    pub dumped: u64,
}

pub fn parse(smaps: &[u8]) -> Vec<Region> {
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
        self.smaps.add_line(line);
        if let Some(value) = line.strip_prefix("VmFlags:") {
            let has = |flag| value.split(' ').any(|known| known == flag);
            (self.is_shared, self.is_huge) = (has("sh"), has("ht"));
            self.is_withheld = has("dd") || has("io") || has("pf");
            self.may_have_pages = !has("pf") && self.name != b"[vsyscall]";
        }
    }

    pub fn is_touched(&self) -> bool {
        self.smaps.own_bytes() > 0
    }

    /// All pages that it maps or has in swap.
    pub fn held_bytes(&self) -> u64 {
        self.smaps.resident().held() + self.smaps.hugetlb()
    }

    /// Whether others map some of its pages too.
    pub fn has_shared_pages(&self) -> bool {
        self.smaps.bytes(&["Shared_Clean", "Shared_Dirty", "Shared_Hugetlb"]) > 0
    }

    pub fn account(&self) -> MappingAccount {
        let Region { span, is_shared, smaps, .. } = *self;
        // The kernel marks its own pages so, such as `[vvar]`.
        let is_withheld = self.is_withheld && !self.name.starts_with(b"[v");
        MappingAccount { span, is_shared, is_withheld, smaps }
    }

    /// The bytes in use that the core will lack.
    pub fn withheld(&self) -> u64 {
        if self.dumped == 0 { self.smaps.own_bytes() } else { 0 }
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
}
