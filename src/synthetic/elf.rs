//! The ELF headers and notes of a core and of its program.

use bytemuck::cast_slice;
use goblin::elf::header::{EM_X86_64, ET_CORE, ET_EXEC};
use goblin::elf::note::{NT_FILE, NT_PRPSINFO, NT_PRSTATUS};
use goblin::elf::program_header::{PF_R, PF_W, PF_X, PT_LOAD, PT_NOTE};

use super::area::{Area, PAGE};
use super::thread::SyntheticThread;
use crate::base::{Addr, align_up};
use crate::dump::format::NT_AUXV;
use crate::dump::{Arch, Auxv};

const PROGRAM_START: Addr = 0x40_0000;
pub const DATA_START: Addr = PROGRAM_START + PAGE;
const PROGRAM_PATH: &str = "/synthetic/program";
const PID: u32 = 1000;
const HEADER_LEN: u64 = 64;
const PROGRAM_HEADER_LEN: u64 = 56;
/// The sizes of `elf_prstatus` and `elf_prpsinfo`.
const STATUS_LEN: usize = 336;
const INFO_LEN: usize = 136;

/// The first page of a static program, which holds only its headers.
pub fn program_code(data: &Area) -> Area {
    let mut code = Area { is_code: true, ..Area::new(PROGRAM_START, PAGE) };
    let headers = [&header(ET_EXEC, 2)[..], &load(&code, 0), &load(data, PAGE)].concat();
    code.put(PROGRAM_START, &headers);
    code
}

/// The memory comes last, in the order of `segments`, which starts with the program's two.
pub fn core(segments: &[&Area], threads: &[SyntheticThread]) -> Vec<u8> {
    let notes = notes(segments[1], threads);
    let count = segments.len() as u64 + 1;
    let notes_at = HEADER_LEN + count * PROGRAM_HEADER_LEN;
    let memory_at = align_up(notes_at + notes.len() as u64, PAGE);
    let mut headers = header(ET_CORE, count).to_vec();
    headers.extend([PT_NOTE.into(), notes_at, 0, 0, notes.len() as u64, 0, 4]);
    let mut offset = memory_at;
    for segment in segments {
        headers.extend(load(segment, offset));
        offset += segment.span().len();
    }
    let mut bytes = [cast_slice(&headers), &notes[..]].concat();
    bytes.resize(memory_at as usize, 0);
    segments.iter().for_each(|segment| bytes.extend_from_slice(cast_slice(&segment.words)));
    bytes
}

/// An `Elf64_Ehdr`, which `count` program headers follow.
fn header(kind: u16, count: u64) -> [u64; 8] {
    let identity = u64::from_le_bytes(*b"\x7fELF\x02\x01\x01\0");
    let kind_machine_version = u64::from(kind) | u64::from(EM_X86_64) << 16 | 1 << 32;
    let sizes = HEADER_LEN << 32 | PROGRAM_HEADER_LEN << 48;
    [identity, 0, kind_machine_version, 0, HEADER_LEN, 0, sizes, count]
}

/// An `Elf64_Phdr`.
fn load(segment: &Area, offset: u64) -> [u64; 7] {
    let flags = PF_R | if segment.is_code { PF_X } else { PF_W };
    let len = segment.span().len();
    [u64::from(PT_LOAD) | u64::from(flags) << 32, offset, segment.start, 0, len, len, PAGE]
}

fn notes(data: &Area, threads: &[SyntheticThread]) -> Vec<u8> {
    let (layout, mut notes) = (Arch::X86_64.note_layout(), Vec::new());
    let mut add = |kind: u32, content: &[u8]| {
        notes.extend_from_slice(cast_slice(&[5, content.len() as u32, kind]));
        notes.extend_from_slice(b"CORE\0\0\0\0");
        notes.extend_from_slice(content);
        notes.resize(notes.len().next_multiple_of(4), 0);
    };
    for (tid, thread) in (PID..).zip(threads) {
        let registers = thread.registers(DATA_START - 1);
        let fields =
            [(layout.tid, &tid.to_le_bytes()[..]), (layout.registers, cast_slice(&registers))];
        add(NT_PRSTATUS, &record(STATUS_LEN, &fields));
    }
    let (pid, path) = (PID.to_le_bytes(), PROGRAM_PATH.as_bytes());
    let fields = [(layout.pid, &pid[..]), (layout.name, b"program"), (layout.arguments, path)];
    add(NT_PRPSINFO, &record(INFO_LEN, &fields));
    let auxv = [
        [Auxv::PHDR, PROGRAM_START + HEADER_LEN],
        [Auxv::PAGESZ, PAGE],
        [Auxv::RANDOM, threads[0].preamble()],
        [0, 0],
    ];
    add(NT_AUXV, cast_slice(&auxv));
    let files = [2, PAGE, PROGRAM_START, DATA_START, 0, DATA_START, data.span().end, 1];
    add(NT_FILE, &[cast_slice(&files), path, b"\0", path, b"\0"].concat());
    notes
}

/// A structure that is all zeros but for these fields, each with its offset.
fn record(len: usize, fields: &[(u64, &[u8])]) -> Vec<u8> {
    let mut bytes = vec![0; len];
    for (offset, field) in fields {
        bytes[*offset as usize..][..field.len()].copy_from_slice(field);
    }
    bytes
}
