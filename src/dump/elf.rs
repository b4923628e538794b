//! The ELF header and program headers of a core.
//!
//! `Elf::parse` is no use here: it drops segments past 65,535 and fails on a truncated file.

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::header::{EI_DATA, ELFDATA2MSB, ELFMAG, ET_CORE, machine_to_str};
use goblin::elf::program_header::{PT_LOAD, PT_NOTE};
use goblin::elf::{Elf, Header, ProgramHeader, SectionHeader};

use super::Arch;

/// In `e_phnum`: the true count is in the first section header.
const PN_XNUM: u16 = 0xffff;

pub(super) struct Layout {
    pub arch: Arch,
    pub loads: Vec<ProgramHeader>,
    pub notes: Vec<ProgramHeader>,
    /// The least size that a file with these headers should have.
    pub file_size: u64,
}

pub(super) fn context(arch: Arch) -> Ctx {
    let container = if arch.word_size() == 8 { Container::Big } else { Container::Little };
    Ctx::new(container, Endian::Little)
}

pub(super) fn parse(bytes: &[u8]) -> Result<Layout, String> {
    if !bytes.starts_with(ELFMAG) {
        return Err("this is not an ELF core file; take one with gcore".into());
    }
    if bytes.get(EI_DATA) == Some(&ELFDATA2MSB) {
        return Err("big-endian cores are not supported".into());
    }
    let header =
        Elf::parse_header(bytes).map_err(|cause| format!("damaged ELF header: {cause}"))?;
    if header.e_type != ET_CORE {
        return Err("this is a program or library, not a core; take a core of it with gcore".into());
    }
    let arch = Arch::from_machine(header.e_machine).ok_or_else(|| {
        let machine = machine_to_str(header.e_machine);
        format!("{machine} cores are not supported, only x86-64, i386 and aarch64")
    })?;
    let segments = program_headers(bytes, &header, context(arch));
    let ends =
        segments.iter().filter(|s| s.p_filesz > 0).map(|s| s.p_offset.saturating_add(s.p_filesz));
    let file_size = ends.max().unwrap_or(0);
    let of_type = |kind| segments.iter().filter(|s| s.p_type == kind).cloned().collect::<Vec<_>>();
    let (loads, notes) = (of_type(PT_LOAD), of_type(PT_NOTE));
    if loads.is_empty() {
        return Err("the core describes no memory; its headers are damaged or cut off".into());
    }
    Ok(Layout { arch, loads, notes, file_size })
}

fn program_headers(bytes: &[u8], header: &Header, context: Ctx) -> Vec<ProgramHeader> {
    let declared = if header.e_phnum == PN_XNUM {
        let first = SectionHeader::parse(bytes, header.e_shoff as usize, 1, context);
        first.ok().and_then(|sections| Some(sections.first()?.sh_info)).unwrap_or(PN_XNUM.into())
    } else {
        header.e_phnum.into()
    };
    let room = bytes.len().saturating_sub(header.e_phoff as usize) / ProgramHeader::size(context);
    ProgramHeader::parse(bytes, header.e_phoff as usize, room.min(declared as usize), context)
        .unwrap_or_default()
}
