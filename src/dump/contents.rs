//! A core once it is open.

use std::path::PathBuf;

use super::{Accounts, Arch, Auxv, MappedFile, Memory, Module, Process, Residency, Thread};
use crate::base::{Addr, Caveat, Context, Span};

/// Everything that a core says outright, before any allocator is decoded.
pub struct Dump {
    pub path: PathBuf,
    /// What it was opened with. Every stage works within it.
    pub context: Context,
    pub arch: Arch,
    pub memory: Memory,
    pub process: Process,
    pub auxv: Auxv,
    pub threads: Vec<Thread>,
    /// Every file mapping that the core names, in address order.
    pub files: Vec<MappedFile>,
    /// The executable and its libraries, in address order.
    pub modules: Vec<Module>,
    /// Only `capture` records these two.
    pub residency: Option<Residency>,
    pub accounts: Option<Accounts>,
    pub truncation: Option<Truncation>,
    pub caveats: Vec<Caveat>,
}

#[derive(Clone, Copy, Debug)]
pub struct Truncation {
    pub actual: u64,
    pub expected: u64,
}

impl Dump {
    pub fn page_size(&self) -> u64 {
        self.auxv.page_size()
    }

    /// The kernel's figures with the bits of each page, if the core has both.
    pub fn kernel_view(&self) -> Option<(&Accounts, &Residency)> {
        self.accounts.as_ref().zip(self.residency.as_ref())
    }

    /// Random bytes that each `exec` gets anew and a fork keeps. They seed the stack protector:
    /// never show them.
    pub fn run(&self) -> Option<&[u8]> {
        self.memory.bytes(self.auxv.get(Auxv::RANDOM)?, Auxv::RANDOM_BYTES)
    }

    pub fn module_at(&self, address: Addr) -> Option<&Module> {
        Some(&self.modules[Span::search(&self.modules, address, |module| module.span)?])
    }

    pub fn file_at(&self, address: Addr) -> Option<&MappedFile> {
        Some(&self.files[Span::search(&self.files, address, |file| file.span)?])
    }

    /// Whether any anonymous page of `span` is another process's too.
    pub fn shares_since_a_fork(&self, span: Span) -> bool {
        self.residency.iter().flat_map(|it| it.runs_in(span)).any(|it| it.is_shared_since_a_fork())
    }
}
