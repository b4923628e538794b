//! A module's own ELF headers, read from its first page in the core.

use goblin::elf::dynamic::{DT_NULL, DT_SONAME, DT_STRTAB};
use goblin::elf::header::{ET_DYN, ET_EXEC};
use goblin::elf::program_header::{PT_DYNAMIC, PT_LOAD, PT_NOTE};
use goblin::elf::{Elf, ProgramHeader};

use crate::base::{Addr, Span, align_down, align_up};
use crate::dump::{Arch, Memory, elf, notes};

const MAX_HEADERS: u16 = 256;
const MAX_NOTES: u64 = 0x1000;
const MAX_DYNAMIC: u64 = 0x4000;
const MAX_NAME: u64 = 256;
/// Even a vast `.bss` stays below this.
pub(super) const MAX_SIZE: u64 = 1 << 38;

pub(super) struct LoadedImage {
    pub bias: u64,
    /// Whole pages, in the order of the headers.
    pub segments: Vec<Span>,
    /// Where the last segment with bytes from the file starts.
    pub last_load: Addr,
    /// Linked to run at a fixed address, as no library is.
    pub is_fixed: bool,
    pub dynamic: Option<Span>,
    pub build_id: Option<Vec<u8>>,
}

impl LoadedImage {
    pub fn read(memory: &Memory, base: Addr, page_size: u64) -> Option<LoadedImage> {
        let bytes = memory.view(Span::new(base, Addr::MAX)).bytes;
        let header = Elf::parse_header(bytes).ok()?;
        if ![ET_EXEC, ET_DYN].contains(&header.e_type) || header.e_phnum > MAX_HEADERS {
            return None;
        }
        let context = elf::context(Arch::from_machine(header.e_machine)?);
        let table = bytes.get(header.e_phoff as usize..)?;
        let headers = ProgramHeader::parse(table, 0, header.e_phnum.into(), context).ok()?;
        let of_type = |kind| headers.iter().filter(move |header| header.p_type == kind);
        let bias = base.wrapping_sub(align_down(of_type(PT_LOAD).next()?.p_vaddr, page_size));
        let placed = |header: &ProgramHeader, limit: u64| {
            Span::sized(header.p_vaddr.wrapping_add(bias), header.p_memsz.min(limit))
        };
        let pages = |header| {
            let span = placed(header, u64::MAX);
            Span::new(align_down(span.start, page_size), align_up(span.end, page_size))
        };
        let segments: Vec<Span> = of_type(PT_LOAD).map(pages).collect();
        if !segments.iter().all(|segment| Span::sized(base, MAX_SIZE).covers(*segment)) {
            return None;
        }
        let build_id = of_type(PT_NOTE)
            .find_map(|header| notes::build_id_among(memory.view(placed(header, MAX_NOTES)).bytes))
            .map(<[u8]>::to_vec);
        Some(LoadedImage {
            bias,
            segments,
            last_load: placed(of_type(PT_LOAD).rfind(|header| header.p_filesz > 0)?, 0).start,
            is_fixed: header.e_type == ET_EXEC,
            dynamic: of_type(PT_DYNAMIC).next().map(|header| placed(header, MAX_DYNAMIC)),
            build_id,
        })
    }

    /// The value of an entry of the dynamic section.
    pub fn dynamic_value(&self, memory: &Memory, tag: u64) -> Option<u64> {
        let tags = memory.view(self.dynamic?).words().step_by(2);
        let (at, _) = tags.take_while(|entry| entry.1 != DT_NULL).find(|entry| entry.1 == tag)?;
        memory.word_at(at, 1)
    }

    pub fn soname(&self, memory: &Memory) -> Option<String> {
        // glibc relocates the dynamic section in place, and musl does not.
        let strings = self.dynamic_value(memory, DT_STRTAB)?;
        let strings = if strings < self.bias { strings.wrapping_add(self.bias) } else { strings };
        let name = strings.checked_add(self.dynamic_value(memory, DT_SONAME)?)?;
        Some(String::from_utf8_lossy(memory.c_string(name, MAX_NAME)?).into_owned())
    }
}
