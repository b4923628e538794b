//! A core file becomes [`Memory`], threads and modules.

mod arch;
mod container;
mod elf;
mod memory;
mod modules;
mod notes;
mod view;

use std::path::{Path, PathBuf};

pub use arch::Arch;
pub use memory::{Fault, Mapping, Memory, Permissions};
pub use modules::Module;
pub use notes::{Auxv, MappedFile, Process, Thread};
pub use view::View;

use crate::base::{Addr, Error, Finding, Result, Span};

/// Everything that a core says outright, before any allocator is decoded.
pub struct Dump {
    pub path: PathBuf,
    pub arch: Arch,
    pub memory: Memory,
    pub process: Process,
    pub auxv: Auxv,
    pub threads: Vec<Thread>,
    /// Every file mapping that the core names, in address order.
    pub files: Vec<MappedFile>,
    /// The executable and its libraries, in address order.
    pub modules: Vec<Module>,
    pub truncation: Option<Truncation>,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug)]
pub struct Truncation {
    pub actual: u64,
    pub expected: u64,
}

impl Dump {
    pub fn open(path: &Path) -> Result<Dump> {
        let image = container::open(path)?;
        let layout = elf::parse(&image.bytes).map_err(|problem| Error::file(path, problem))?;
        let mut notes = notes::parse(&image.bytes, &layout);
        let actual = image.bytes.len() as u64;
        let truncation = (actual < layout.file_size)
            .then_some(Truncation { actual, expected: layout.file_size });
        let memory = Memory::new(image, layout.arch, &layout.loads);
        notes.files.sort_by_key(|file| file.span);
        let modules = modules::find(&memory, &notes);

        let mut findings = Vec::new();
        if let Some(Truncation { actual, expected }) = truncation {
            findings.push(Finding::Missing(format!(
                "the core is truncated: it has {actual} bytes and should have at least {expected}"
            )));
        }
        if notes.threads.is_empty() {
            findings.push(Finding::Missing("the core has no thread registers".into()));
        }
        Ok(Dump {
            path: path.to_owned(),
            arch: layout.arch,
            memory,
            process: notes.process,
            auxv: notes.auxv,
            threads: notes.threads,
            files: notes.files,
            modules,
            truncation,
            findings,
        })
    }

    pub fn page_size(&self) -> u64 {
        self.auxv.page_size()
    }

    pub fn module_at(&self, address: Addr) -> Option<&Module> {
        Some(&self.modules[Span::search(&self.modules, address, |module| module.span)?])
    }

    pub fn file_at(&self, address: Addr) -> Option<&MappedFile> {
        Some(&self.files[Span::search(&self.files, address, |file| file.span)?])
    }
}
