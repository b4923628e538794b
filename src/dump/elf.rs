//! The ELF header and program headers of a core.
//!
//! `Elf::parse` is no use here: it drops segments past 65,535 and fails on a truncated file.

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::header::{
    EI_CLASS, EI_DATA, EI_OSABI, ELFCLASS64, ELFDATA2MSB, ELFMAG, ELFOSABI_LINUX, ELFOSABI_NONE,
    ET_CORE, ET_DYN, ET_EXEC, ET_REL, machine_to_str,
};
use goblin::elf::program_header::{PT_LOAD, PT_NOTE};
use goblin::elf::{Elf, Header, ProgramHeader, SectionHeader};

use super::{Arch, limits};
use crate::base::{Caveat, Order, Span};

/// In `e_phnum`: the true count is in the first section header.
pub const PN_XNUM: u16 = 0xffff;
const E_TYPE: usize = 16;
/// No process has addresses from here up, but for x86-64's `vsyscall` page.
const USER_SPACE_END: u64 = 1 << 57;
const VSYSCALL: Span = Span { start: 0xffff_ffff_ff60_0000, end: 0xffff_ffff_ff60_1000 };

pub(super) struct CoreLayout {
    pub arch: Arch,
    /// In address order, disjoint and not empty, with `p_filesz` at most `p_memsz`.
    pub loads: Vec<ProgramHeader>,
    /// Where in the file the notes should be.
    pub notes: Vec<Span>,
    /// The least size that a file with these headers should have.
    pub file_size: u64,
    pub caveats: Vec<Caveat>,
}

struct Table {
    segments: Vec<ProgramHeader>,
    /// The count that the header gives, unless that was lost with the end of the file.
    declared: Option<usize>,
    /// The file ends within the table.
    is_cut: bool,
}

pub fn context(arch: Arch) -> Ctx {
    let container = if arch.word_size() == 8 { Container::Big } else { Container::Little };
    Ctx::new(container, Endian::Little)
}

/// Whether a file that starts so calls itself a core, of whatever machine.
pub(super) fn is_core(head: &[u8]) -> bool {
    let is_big_endian = head.get(EI_DATA) == Some(&ELFDATA2MSB);
    let kind = if is_big_endian { ET_CORE.to_be_bytes() } else { ET_CORE.to_le_bytes() };
    head.starts_with(ELFMAG) && head.get(E_TYPE..E_TYPE + 2) == Some(&kind)
}

/// What a file that starts so is instead, and what to do about it.
pub(super) fn not_a_core(head: &[u8]) -> &'static str {
    if head.is_empty() {
        "the file is empty; check `ulimit -c` and the free disk space, and take the core again"
    } else if head.starts_with(ELFMAG) {
        match Elf::parse_header(head).map(|header| header.e_type) {
            Ok(ET_EXEC | ET_DYN | ET_REL) => {
                "this is an executable or a library, not a core; take a core of the running \
                 program with `heapcore capture PID -o CORE`"
            }
            _ => "the ELF header is damaged or truncated; take the core again",
        }
    } else if head.starts_with(b"MDMP") {
        "this is a minidump, which has no heap; heapcore needs an ELF core file"
    } else if head.iter().all(|byte| *byte == 0) {
        "this is not an ELF core file: it starts with zeros, as when gcore is interrupted"
    } else {
        "this is not an ELF core file; take one with `heapcore capture PID -o CORE` or gcore"
    }
}

fn header(bytes: &[u8]) -> Result<(Header, Arch), String> {
    if !is_core(bytes) {
        return Err(not_a_core(bytes).into());
    }
    const SUPPORTED: &str = "heapcore reads Linux cores of x86-64, i386 and aarch64";
    if bytes[EI_DATA] == ELFDATA2MSB {
        return Err(format!("big-endian cores are not supported; {SUPPORTED}"));
    }
    let header = Elf::parse_header(bytes).map_err(|_| not_a_core(bytes))?;
    if ![ELFOSABI_NONE, ELFOSABI_LINUX].contains(&bytes[EI_OSABI]) {
        return Err(format!("this core is of another operating system; {SUPPORTED}"));
    }
    let word_size = if bytes[EI_CLASS] == ELFCLASS64 { 8 } else { 4 };
    let arch = Arch::from_machine(header.e_machine).filter(|arch| arch.word_size() == word_size);
    let machine = machine_to_str(header.e_machine);
    let refusal =
        || format!("{}-bit {machine} cores are not supported; {SUPPORTED}", word_size * 8);
    Ok((header, arch.ok_or_else(refusal)?))
}

/// The size of the core that starts with `bytes`, once they hold all of its program headers.
pub(super) fn announced_size(bytes: &[u8]) -> Result<Option<u64>, String> {
    let (header, arch) = header(bytes)?;
    let table = Table::read(bytes, &header, context(arch))?;
    if table.is_cut {
        return Ok(None);
    }
    let sections = table.segments.len() as u64 * SectionHeader::size(context(arch)) as u64;
    Ok(Some(table.into_layout(arch)?.file_size.saturating_add(sections)))
}

pub(super) fn parse(bytes: &[u8]) -> Result<CoreLayout, String> {
    let (header, arch) = header(bytes)?;
    let layout = Table::read(bytes, &header, context(arch))?.into_layout(arch)?;
    layout.check_sharing(bytes.len() as u64)
}

impl Table {
    /// The header's count may be wrong: some writers let it wrap at 65,536. But the table ends
    /// where the first segment's data starts.
    fn read(bytes: &[u8], header: &Header, context: Ctx) -> Result<Table, String> {
        let declared = if header.e_phnum == PN_XNUM {
            let sections = SectionHeader::parse(bytes, header.e_shoff as usize, 1, context);
            sections.ok().and_then(|sections| Some(sections.first()?.sh_info as usize))
        } else {
            Some(header.e_phnum.into())
        };
        let mut table = Table { segments: Vec::new(), declared, is_cut: false };
        let (mut position, mut data_start) = (header.e_phoff, u64::MAX);
        loop {
            let is_declared = declared.is_some_and(|count| table.segments.len() < count);
            let entry = bytes.get(position as usize..).unwrap_or_default();
            position = position.saturating_add(ProgramHeader::size(context) as u64);
            let has_room = position <= data_start;
            let parsed = ProgramHeader::parse(entry, 0, 1, context).ok();
            let Some(segment) = parsed.and_then(|mut segments| segments.pop()) else {
                let awaits_more = is_declared || declared.is_none() || data_start != u64::MAX;
                table.is_cut = has_room && awaits_more;
                return Ok(table);
            };
            let signs = [is_declared, has_room, is_plausible(&segment)];
            if signs.into_iter().filter(|sign| *sign).count() < 2 {
                return Ok(table);
            }
            if table.segments.len() == limits::SEGMENTS {
                return Err(limits::exceeded(limits::SEGMENTS, "segments"));
            }
            if segment.p_filesz > 0 && segment.p_offset >= position {
                data_start = data_start.min(segment.p_offset);
            }
            table.segments.push(segment);
        }
    }

    fn into_layout(self, arch: Arch) -> Result<CoreLayout, String> {
        let (count, mut caveats) = (self.segments.len(), Vec::new());
        if let Some(declared) = self.declared.filter(|said| *said != count && !self.is_cut) {
            caveats.push(Caveat::Warning(format!(
                "the ELF header counts {declared} segments, but there are {count}; all were read"
            )));
        }
        let of_type = |kind| self.segments.iter().filter(move |segment| segment.p_type == kind);
        let notes = Span::merge(of_type(PT_NOTE).map(in_file).collect());
        let (loads, damaged) = disjoint(of_type(PT_LOAD).cloned().collect());
        if loads.is_empty() {
            return Err("the core describes no memory; its headers are damaged or truncated".into());
        }
        if damaged > 0 {
            caveats.push(Caveat::Missing(format!(
                "the headers of {damaged} segments are damaged, so memory may be missing"
            )));
        }
        let parts = loads.iter().map(in_file).chain(notes.iter().copied());
        let file_size = parts.filter(|part| !part.is_empty()).map(|part| part.end).max();
        Ok(CoreLayout { arch, loads, notes, file_size: file_size.unwrap_or(0), caveats })
    }
}

impl CoreLayout {
    /// Segments that share bytes would let a small file pose as terabytes of memory.
    fn check_sharing(mut self, actual_size: u64) -> Result<CoreLayout, String> {
        let present = |load| in_file(load).intersect(Span::new(0, actual_size));
        let parts: Vec<Span> = self.loads.iter().map(present).collect();
        let total = |parts: &[Span]| parts.iter().map(|part| part.len()).sum::<u64>();
        let shared = total(&parts) - total(&Span::merge(parts));
        if shared > limits::SHARED_BYTES {
            return Err(limits::exceeded(limits::SHARED_BYTES, "bytes that segments share"));
        }
        if shared > 0 {
            self.caveats.push(Caveat::Missing(format!(
                "the headers are damaged: {shared} bytes of the file belong to several segments"
            )));
        }
        Ok(self)
    }
}

fn in_file(segment: &ProgramHeader) -> Span {
    Span::sized(segment.p_offset, segment.p_filesz)
}

fn is_plausible(segment: &ProgramHeader) -> bool {
    let is_paged = (segment.p_vaddr | segment.p_memsz).is_multiple_of(0x1000);
    match segment.p_type {
        PT_NOTE => segment.p_vaddr == 0 && segment.p_filesz > 0,
        PT_LOAD => is_paged && segment.p_memsz > 0 && segment.p_filesz <= segment.p_memsz,
        _ => false,
    }
}

/// Sorts the segments and trims them to what can be true. Also counts those that were not.
fn disjoint(mut loads: Vec<ProgramHeader>) -> (Vec<ProgramHeader>, usize) {
    loads.order_by_key(|load| load.p_vaddr);
    let (mut limit, mut damaged) = (USER_SPACE_END, 0);
    for load in loads.iter_mut().rev() {
        let span = Span::sized(load.p_vaddr, load.p_memsz);
        if span.end > limit && span != VSYSCALL {
            // What was dumped is the best guess at its size.
            load.p_memsz = load.p_filesz.min(load.p_memsz).min(limit.saturating_sub(span.start));
            damaged += 1;
        }
        load.p_filesz = load.p_filesz.min(load.p_memsz);
        if load.p_memsz > 0 {
            limit = limit.min(span.start);
        }
    }
    loads.retain(|load| load.p_memsz > 0);
    loads.dedup_by_key(|load| load.p_vaddr);
    (loads, damaged)
}
