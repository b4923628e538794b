//! The notes of a core: threads, the process, its auxiliary vector and its mapped files.

use goblin::elf::note::{NT_FILE, NT_GNU_BUILD_ID, NT_PRPSINFO, NT_PRSTATUS};

use super::accounts::{Accounts, NT_ACCOUNTS};
use super::elf::CoreLayout;
use super::residency::{NOTE_OWNER, NT_PAGES, Residency};
use super::{Arch, Auxv, View, limits};
use crate::base::{Addr, Caveat, Order, Span, align_up};

pub const NT_PRFPREG: u32 = 2;
pub const NT_AUXV: u32 = 6;
pub const NT_386_TLS: u32 = 0x200;
pub const NT_X86_XSTATE: u32 = 0x202;
pub const NT_ARM_TLS: u32 = 0x401;
pub const NT_PRXFPREG: u32 = 0x46e6_2b7f;
/// Where xmm0 to xmm15 lie in what `fxsave` and `xsave` write. i386 has the first half.
const XMM: Span = Span { start: 160, end: 416 };
const I386_XMM: Span = Span { start: 160, end: 288 };
/// The wider registers follow, in an order that depends on the processor and on the core's writer.
pub const XSAVE_HEADER_END: u64 = 576;
const AARCH64_VECTORS: Span = Span { start: 0, end: 512 };
/// The sizes of the owner and of the content, and the type.
const NOTE_HEADER_LEN: u64 = 12;
/// The offset of `base_addr` in a `user_desc`.
const I386_TLS_BASE: u64 = 4;
pub const NAME_LEN: u64 = 16;
pub const ARGUMENTS_LEN: u64 = 80;

#[derive(Clone, Debug, Default)]
pub struct Process {
    pub pid: Option<u32>,
    pub name: String,
    /// The start of the command line.
    pub arguments: String,
    /// The signal that ended it, or 0.
    pub signal: u16,
}

impl Process {
    /// Whether a bad access ended it. The thread that made the access comes first.
    pub fn has_faulted(&self) -> bool {
        matches!(i32::from(self.signal), libc::SIGSEGV | libc::SIGBUS)
    }
}

#[derive(Clone, Debug)]
pub struct Thread {
    /// Counted from 1 in the order of the notes, as in gdb and chap.
    pub number: usize,
    pub tid: u32,
    /// In the order of [`Arch::register_names`].
    pub registers: Vec<u64>,
    /// The distinct words of the vector registers, but for 0, in ascending order.
    pub vector_words: Vec<u64>,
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

#[derive(Default)]
pub(super) struct Notes {
    pub process: Process,
    pub auxv: Auxv,
    pub threads: Vec<Thread>,
    /// In address order, and disjoint.
    pub files: Vec<MappedFile>,
    pub residency: Option<Residency>,
    pub accounts: Option<Accounts>,
    pub caveats: Vec<Caveat>,
}

struct Note<'a> {
    owner: &'a [u8],
    kind: u32,
    /// At address 0.
    content: View<'a>,
    /// The offset of the next note in the segment.
    end: u64,
}

/// Each note, up to the first that is damaged or cut off.
fn entries(segment: View<'_>) -> impl Iterator<Item = Note<'_>> {
    let segment = View { start: 0, ..segment };
    let note_at = move |at: u64| {
        let (owner_len, len, kind) = (segment.u32(at)?, segment.u32(at + 4)?, segment.u32(at + 8)?);
        let owner = segment.slice(at + NOTE_HEADER_LEN, owner_len.into())?;
        let start = at + NOTE_HEADER_LEN + align_up(owner_len.into(), 4);
        let content = View { bytes: segment.slice(start, len.into())?, ..segment };
        (owner_len > 0).then(|| Note { owner, kind, content, end: start + align_up(len.into(), 4) })
    };
    std::iter::successors(note_at(0), move |note| note_at(note.end))
}

/// The build-id among the notes of an executable or a library.
pub fn build_id_among(bytes: &[u8]) -> Option<&[u8]> {
    let mut notes = entries(View { start: 0, bytes, word_size: 4 });
    Some(notes.find(|note| note.kind == NT_GNU_BUILD_ID && note.owner == b"GNU\0")?.content.bytes)
}

pub(super) fn parse(bytes: &[u8], layout: &CoreLayout) -> Result<Notes, String> {
    let file = View { start: 0, bytes, word_size: layout.arch.word_size() };
    let mut notes = Notes::default();
    for span in &layout.notes {
        let (segment, mut end) = (file.clip(*span), 0);
        for note in entries(segment) {
            if note.content.span().len() > limits::NOTE_BYTES {
                return Err(limits::exceeded(limits::NOTE_BYTES, "bytes in one note"));
            }
            end = note.end;
            notes.add(layout.arch, note);
            if notes.threads.len() > limits::THREADS {
                return Err(limits::exceeded(limits::THREADS, "threads"));
            }
        }
        // Some writers pad the segment with zeros.
        let is_padding = segment.u64(span.start.saturating_add(end)).is_none_or(|next| next == 0);
        if segment.span() == *span && !is_padding {
            notes.caveats.push(Caveat::Missing(format!(
                "the notes are damaged after {end} of their {} bytes, so threads may be missing",
                span.len()
            )));
        }
    }
    for thread in &mut notes.threads {
        thread.vector_words.sort_unstable();
        thread.vector_words.dedup();
    }
    notes.files.retain(|file| !file.span.is_empty());
    notes.files.order_by_key(|file| file.span);
    notes.files.dedup_by(|next, kept| next.span.start < kept.span.end);
    Ok(notes)
}

impl Notes {
    fn add(&mut self, arch: Arch, Note { owner, kind, content, .. }: Note<'_>) {
        let is_ours = owner.strip_suffix(b"\0") == Some(NOTE_OWNER.as_bytes());
        match kind {
            NT_PAGES if is_ours => self.residency = Residency::parse(content.bytes),
            NT_ACCOUNTS if is_ours => {
                self.accounts = Accounts::parse(content.bytes);
                self.caveats.extend(self.accounts.is_none().then(|| {
                    Caveat::Warning(
                        "the note of the kernel's figures is damaged or from a later heapcore, so RSS \
                         and copied pages are not known"
                            .into(),
                    )
                }));
            }
            _ if !owner.starts_with(b"CORE") && !owner.starts_with(b"LINUX") => {}
            NT_PRSTATUS => self.add_thread(arch, content),
            NT_PRPSINFO => self.set_process(arch, content),
            NT_FILE => self.files = mapped_files(content).unwrap_or_default(),
            NT_386_TLS => self.set_thread_pointer(content.word(I386_TLS_BASE)),
            NT_ARM_TLS => self.set_thread_pointer(content.word(0)),
            NT_PRFPREG | NT_PRXFPREG | NT_X86_XSTATE => self.add_vectors(arch, kind, content),
            NT_AUXV => self.auxv = Auxv::parse(content),
            _ => {}
        }
    }

    fn add_thread(&mut self, arch: Arch, note: View<'_>) {
        let (layout, names) = (arch.note_layout(), arch.register_names());
        let words = note.clip(Span::sized(layout.registers, names.len() as u64 * arch.word_size()));
        let registers: Vec<u64> = words.words().map(|(_, word)| word).collect();
        if registers.len() < names.len() {
            return;
        }
        let register = |name| arch.register(&registers, name);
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
            vector_words: Vec::new(),
        });
    }

    fn add_vectors(&mut self, arch: Arch, kind: u32, note: View<'_>) {
        let xmm = if arch == Arch::I386 { I386_XMM } else { XMM };
        let parts: &[Span] = match (arch, kind) {
            (Arch::Aarch64, NT_PRFPREG) => &[AARCH64_VECTORS],
            (Arch::X86_64, NT_PRFPREG) | (Arch::I386, NT_PRXFPREG) => &[xmm],
            (_, NT_X86_XSTATE) => &[xmm, Span::new(XSAVE_HEADER_END, note.span().end)],
            _ => &[],
        };
        let words = parts.iter().flat_map(|part| note.clip(*part).words()).map(|(_, word)| word);
        if let Some(thread) = self.threads.last_mut() {
            thread.vector_words.extend(words.filter(|word| *word != 0));
        }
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
    let count = Some(count).filter(|count| *count <= limits::SEGMENTS as u64)?;
    let paths = note.bytes.get(((2 + 3 * count) * word) as usize..)?;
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
