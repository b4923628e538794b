//! A module's own ELF headers, read from its first page in the core.

use goblin::elf::note::NT_GNU_BUILD_ID;
use goblin::elf::program_header::{PT_DYNAMIC, PT_LOAD, PT_NOTE};
use goblin::elf::{Elf, ProgramHeader};

use crate::base::{Addr, Span, align_down, align_up};
use crate::dump::{Arch, Memory, elf, notes};

pub(super) struct LoadedImage {
    pub bias: u64,
    pub segments: Vec<Span>,
    pub dynamic: Option<Span>,
    pub build_id: Option<Vec<u8>>,
}

impl LoadedImage {
    pub fn read(memory: &Memory, base: Addr, page_size: u64) -> Option<LoadedImage> {
        let bytes = memory.view(Span::sized(base, page_size)).bytes;
        let header = Elf::parse_header(bytes).ok()?;
        let context = elf::context(Arch::from_machine(header.e_machine)?);
        let headers =
            ProgramHeader::parse(bytes, header.e_phoff as usize, header.e_phnum.into(), context)
                .ok()?;
        let of_type = |kind| headers.iter().filter(move |header| header.p_type == kind);
        let bias = base.wrapping_sub(align_down(of_type(PT_LOAD).next()?.p_vaddr, page_size));
        let placed =
            |header: &ProgramHeader| Span::sized(header.p_vaddr.wrapping_add(bias), header.p_memsz);
        let pages = |span: Span| {
            Span::new(align_down(span.start, page_size), align_up(span.end, page_size))
        };
        let build_id = of_type(PT_NOTE)
            .flat_map(|header| notes::entries(memory.view(placed(header))))
            .find(|(kind, _)| *kind == NT_GNU_BUILD_ID)
            .map(|(_, note)| note.bytes.to_vec());
        Some(LoadedImage {
            bias,
            segments: of_type(PT_LOAD).map(placed).map(pages).collect(),
            dynamic: of_type(PT_DYNAMIC).next().map(placed),
            build_id,
        })
    }
}
