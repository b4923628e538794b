//! The notes of a core: threads, the process, its auxiliary vector and its mapped files.

use goblin::elf::note::{NT_FILE, NT_PRPSINFO, NT_PRSTATUS};

use super::elf::Layout;
use super::{Arch, View};
use crate::base::{Addr, Span, align_up};

const NT_AUXV: u32 = 6;
const NT_386_TLS: u32 = 0x200;
const NT_ARM_TLS: u32 = 0x401;
/// The offset of `base_addr` in a `user_desc`.
const I386_TLS_BASE: u64 = 4;
const NAME_LEN: u64 = 16;
const ARGUMENTS_LEN: u64 = 80;

#[derive(Clone, Debug, Default)]
pub struct Process {
    pub pid: Option<u32>,
    pub name: String,
    /// The first 80 bytes of the command line.
    pub arguments: String,
    /// The signal that ended it, or 0.
    pub signal: u16,
}

#[derive(Clone, Debug)]
pub struct Thread {
    /// Counted from 1 in the order of the notes, as in gdb and chap.
    pub number: usize,
    pub tid: u32,
    /// In the order of [`Arch::register_names`].
    pub registers: Vec<u64>,
    pub stack_pointer: Addr,
    pub instruction_pointer: Addr,
    pub thread_pointer: Option<Addr>,
}

#[derive(Clone, Debug)]
pub struct MappedFile {
    pub span: Span,
    pub offset: u64,
    pub path: String,
}

/// What the kernel told the process at its start.
#[derive(Clone, Debug, Default)]
pub struct Auxv(Vec<(u64, u64)>);

impl Auxv {
    pub const PHDR: u64 = 3;
    pub const PAGESZ: u64 = 6;
    pub const RANDOM: u64 = 25;
    pub const EXECFN: u64 = 31;
    pub const SYSINFO_EHDR: u64 = 33;

    pub fn get(&self, key: u64) -> Option<u64> {
        self.0.iter().find(|entry| entry.0 == key).map(|entry| entry.1)
    }

    pub(super) fn page_size(&self) -> u64 {
        let plausible = |size: &u64| size.is_power_of_two() && (0x1000..=0x10000).contains(size);
        self.get(Auxv::PAGESZ).filter(plausible).unwrap_or(0x1000)
    }
}

#[derive(Default)]
pub(super) struct Notes {
    pub process: Process,
    pub auxv: Auxv,
    pub threads: Vec<Thread>,
    pub files: Vec<MappedFile>,
}

/// Each note's type and content, up to the first that is damaged or cut off.
pub(super) fn entries(segment: View<'_>) -> impl Iterator<Item = (u32, View<'_>)> {
    let segment = View { start: 0, ..segment };
    let mut at = 0;
    std::iter::from_fn(move || {
        let (name_len, len, kind) = (segment.u32(at)?, segment.u32(at + 4)?, segment.u32(at + 8)?);
        let content = at + 12 + align_up(name_len.into(), 4);
        at = content + align_up(len.into(), 4);
        let bytes = segment.slice(content, len.into()).filter(|_| name_len > 0)?;
        Some((kind, View { bytes, ..segment }))
    })
}

pub(super) fn parse(bytes: &[u8], layout: &Layout) -> Notes {
    let arch = layout.arch;
    let file = View { start: 0, bytes, word_size: arch.word_size() };
    let mut notes = Notes::default();
    for segment in &layout.notes {
        for (kind, note) in entries(file.clip(Span::sized(segment.p_offset, segment.p_filesz))) {
            match kind {
                NT_PRSTATUS => notes.add_thread(arch, note),
                NT_PRPSINFO => notes.set_process(arch, note),
                NT_FILE => notes.files = mapped_files(note).unwrap_or_default(),
                NT_386_TLS => notes.set_thread_pointer(note.word(I386_TLS_BASE)),
                NT_ARM_TLS => notes.set_thread_pointer(note.word(0)),
                NT_AUXV => {
                    let words: Vec<u64> = note.words().map(|(_, word)| word).collect();
                    notes.auxv =
                        Auxv(words.chunks_exact(2).map(|pair| (pair[0], pair[1])).collect());
                }
                _ => {}
            }
        }
    }
    notes
}

impl Notes {
    fn add_thread(&mut self, arch: Arch, note: View<'_>) {
        let (layout, names) = (arch.note_layout(), arch.register_names());
        let words = note.clip(Span::sized(layout.registers, names.len() as u64 * arch.word_size()));
        let registers: Vec<u64> = words.words().map(|(_, word)| word).collect();
        if registers.len() < names.len() {
            return;
        }
        let register = |name| Some(registers[names.iter().position(|known| *known == name)?]);
        let [stack_pointer, instruction_pointer] =
            arch.stack_and_instruction_pointers().map(|name| register(name).unwrap_or(0));
        if self.threads.is_empty() {
            self.process.signal = note.u16(layout.signal).unwrap_or(0);
        }
        self.threads.push(Thread {
            number: self.threads.len() + 1,
            tid: note.u32(layout.tid).unwrap_or(0),
            stack_pointer,
            instruction_pointer,
            thread_pointer: register("fs_base").filter(|base| *base != 0),
            registers,
        });
    }

    fn set_thread_pointer(&mut self, pointer: Option<Addr>) {
        if let Some(thread) = self.threads.last_mut() {
            thread.thread_pointer = pointer.filter(|pointer| *pointer != 0);
        }
    }

    fn set_process(&mut self, arch: Arch, note: View<'_>) {
        let layout = arch.note_layout();
        let text = |offset, len| {
            let field = note.clip(Span::sized(offset, len)).bytes;
            let text = field.split(|byte| *byte == 0).next().unwrap_or_default();
            String::from_utf8_lossy(text).trim_end().to_owned()
        };
        self.process.pid = note.u32(layout.pid);
        self.process.name = text(layout.name, NAME_LEN);
        self.process.arguments = text(layout.arguments, ARGUMENTS_LEN);
    }
}

/// `NT_FILE` is a count, a page size, (start, end, page) for each mapping, then their paths.
fn mapped_files(note: View<'_>) -> Option<Vec<MappedFile>> {
    let word = note.word_size;
    let (count, page_size) = (note.word(0)?, note.word(word)?);
    let paths = note.bytes.get(count.checked_mul(3 * word)?.checked_add(2 * word)? as usize..)?;
    let entry = |(index, path): (u64, &[u8])| {
        let field = |field| note.word((2 + 3 * index + field) * word);
        Some(MappedFile {
            span: Span::new(field(0)?, field(1)?),
            offset: field(2)?.saturating_mul(page_size),
            path: String::from_utf8_lossy(path).into_owned(),
        })
    };
    (0..count).zip(paths.split(|byte| *byte == 0)).map(entry).collect()
}
