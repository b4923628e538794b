//! Lays out a core as the kernel does, with the notes first, so that a cut copy keeps them.

use goblin::elf::header::ET_CORE;
use goblin::elf::program_header::{PT_LOAD, PT_NOTE};
use goblin::elf::{Header, ProgramHeader, SectionHeader};
use scroll::ctx::TryIntoCtx;

use super::region::Region;
use crate::base::align_up;
use crate::dump::Arch;
use crate::dump::format::{PN_XNUM, context};

const LARGEST_HEADER: usize = 64;

pub struct Plan {
    /// All that comes before the memory.
    pub head: Vec<u8>,
    /// Where each region's bytes go.
    pub offsets: Vec<u64>,
    pub size: u64,
}

impl Plan {
    pub fn new(arch: Arch, regions: &[Region], notes: &[u8]) -> Plan {
        let (context, count) = (context(arch), regions.len() + 1);
        let page_size = rustix::param::page_size() as u64;
        let notes_at = (Header::size(context) + count * ProgramHeader::size(context)) as u64;
        let mut header = Header {
            e_type: ET_CORE,
            e_machine: arch.machine(),
            e_phoff: Header::size(context) as u64,
            e_phnum: count.try_into().unwrap_or(PN_XNUM),
            ..Header::new(context)
        };
        let mut size = notes_at + notes.len() as u64;
        if header.e_phnum == PN_XNUM {
            (header.e_shoff, header.e_shnum) = (size, 1);
            size += SectionHeader::size(context) as u64;
        }
        size = align_up(size, page_size);

        let mut head = Vec::new();
        append(&mut head, header, context.le);
        let (p_offset, p_filesz) = (notes_at, notes.len() as u64);
        let blank = ProgramHeader { p_flags: 0, p_align: 4, ..ProgramHeader::new() };
        append(&mut head, ProgramHeader { p_type: PT_NOTE, p_offset, p_filesz, ..blank }, context);
        let mut offsets = Vec::new();
        for region in regions {
            let load = ProgramHeader {
                p_type: PT_LOAD,
                p_flags: region.permissions,
                p_offset: size,
                p_vaddr: region.span.start,
                p_paddr: 0,
                p_filesz: region.dumped,
                p_memsz: region.span.len(),
                p_align: page_size,
            };
            append(&mut head, load, context);
            offsets.push(size);
            size += region.dumped;
        }
        head.extend_from_slice(notes);
        if header.e_phnum == PN_XNUM {
            let section = SectionHeader { sh_info: count as u32, sh_size: 1, ..Default::default() };
            append(&mut head, section, context);
        }
        Plan { head, offsets, size }
    }
}

fn append<T, C: Copy>(bytes: &mut Vec<u8>, value: T, context: C)
where
    T: TryIntoCtx<C, Error = goblin::error::Error>,
{
    let mut buffer = [0; LARGEST_HEADER];
    let len = value.try_into_ctx(&mut buffer, context).expect("the buffer holds any header");
    bytes.extend(&buffer[..len]);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Span;
    use crate::dump::Dump;

    #[test]
    fn any_number_of_segments_reads_back() {
        for (arch, count) in [(Arch::I386, 3), (Arch::X86_64, 65_534), (Arch::Aarch64, 70_000)] {
            let region =
                |index| Region { span: Span::sized(index << 13, 0x1000), ..Region::default() };
            let regions: Vec<Region> = (1..=count).map(region).collect();
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, Plan::new(arch, &regions, &[0; 12]).head).unwrap();
            let dump = Dump::open(file.path(), &Default::default()).unwrap();
            assert_eq!((dump.arch, dump.memory.mappings().len() as u64), (arch, count));
            assert_eq!(dump.caveats.len(), 1, "only threads are missing: {:?}", dump.caveats);
        }
    }
}
