//! What differs between processors: the word size and the layout of the notes.

use goblin::elf::header::{EM_386, EM_AARCH64, EM_X86_64};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    X86_64,
    I386,
    Aarch64,
}

/// Offsets in `elf_prstatus` and `elf_prpsinfo`.
pub struct NoteLayout {
    pub signal: u64,
    pub tid: u64,
    pub registers: u64,
    pub registers_len: u64,
    pub pid: u64,
    pub name: u64,
    pub arguments: u64,
}

const X86_64_NOTES: NoteLayout = NoteLayout {
    signal: 12,
    tid: 32,
    registers: 112,
    registers_len: 216,
    pid: 24,
    name: 40,
    arguments: 56,
};
const I386_NOTES: NoteLayout = NoteLayout {
    signal: 12,
    tid: 24,
    registers: 72,
    registers_len: 68,
    pid: 12,
    name: 28,
    arguments: 44,
};
const AARCH64_NOTES: NoteLayout = NoteLayout { registers_len: 272, ..X86_64_NOTES };

const X86_64_REGISTERS: &[&str] = &[
    "r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10", "r9", "r8", "rax", "rcx", "rdx", "rsi",
    "rdi", "orig_rax", "rip", "cs", "eflags", "rsp", "ss", "fs_base", "gs_base",
];
const I386_REGISTERS: &[&str] = &[
    "ebx", "ecx", "edx", "esi", "edi", "ebp", "eax", "ds", "es", "fs", "gs", "orig_eax", "eip",
    "cs", "eflags", "esp", "ss",
];
const AARCH64_REGISTERS: &[&str] = &[
    "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14",
    "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27",
    "x28", "x29", "x30", "sp", "pc",
];

impl Arch {
    pub const ALL: [Arch; 3] = [Arch::X86_64, Arch::I386, Arch::Aarch64];

    pub(super) fn from_machine(machine: u16) -> Option<Arch> {
        Arch::ALL.into_iter().find(|arch| arch.machine() == machine)
    }

    /// Its `e_machine`.
    pub fn machine(self) -> u16 {
        match self {
            Arch::X86_64 => EM_X86_64,
            Arch::I386 => EM_386,
            Arch::Aarch64 => EM_AARCH64,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Arch::X86_64 => "x86-64",
            Arch::I386 => "i386",
            Arch::Aarch64 => "aarch64",
        }
    }

    pub fn word_size(self) -> u64 {
        if self == Arch::I386 { 4 } else { 8 }
    }

    /// The general registers, in the order of [`super::Thread::registers`].
    pub fn register_names(self) -> &'static [&'static str] {
        match self {
            Arch::X86_64 => X86_64_REGISTERS,
            Arch::I386 => I386_REGISTERS,
            Arch::Aarch64 => AARCH64_REGISTERS,
        }
    }

    /// The one of a thread's `registers` that is called `name`.
    pub fn register(self, registers: &[u64], name: &str) -> Option<u64> {
        registers.get(self.register_names().iter().position(|known| *known == name)?).copied()
    }

    /// The bytes below the stack pointer that a leaf function may use.
    pub fn red_zone(self) -> u64 {
        if self == Arch::X86_64 { 128 } else { 0 }
    }

    pub fn stack_and_instruction_pointers(self) -> [&'static str; 2] {
        match self {
            Arch::X86_64 => ["rsp", "rip"],
            Arch::I386 => ["esp", "eip"],
            Arch::Aarch64 => ["sp", "pc"],
        }
    }

    pub fn note_layout(self) -> &'static NoteLayout {
        match self {
            Arch::X86_64 => &X86_64_NOTES,
            Arch::I386 => &I386_NOTES,
            Arch::Aarch64 => &AARCH64_NOTES,
        }
    }
}
