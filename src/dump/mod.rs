//! A core file becomes [`Memory`], threads and modules.

mod accounts;
mod arch;
mod auxv;
mod container;
mod contents;
mod elf;
mod limits;
mod losses;
mod memory;
mod modules;
mod notes;
mod residency;
mod sparse;
mod startup;
mod view;

use std::fs::File;
use std::path::Path;

pub use accounts::{Accounts, Lineage, MappingAccount, Smaps};
pub use arch::Arch;
pub use auxv::Auxv;
pub use container::Codec;
pub use contents::{Dump, Truncation};
pub use losses::left_out_warning;
pub use memory::{Fault, Mapping, Memory, Permissions};
pub use modules::Module;
pub use notes::{MappedFile, Process, Thread, build_id_among};
pub use residency::Residency;
pub use sparse::write_sparse;
pub use view::View;

use self::startup::Startup;
use crate::base::{Context, Error, Result};

/// What a writer of cores shares with their reader.
pub mod format {
    pub use super::accounts::NT_ACCOUNTS;
    pub use super::elf::{PN_XNUM, context};
    pub use super::notes::{
        ARGUMENTS_LEN, NAME_LEN, NT_386_TLS, NT_ARM_TLS, NT_AUXV, NT_PRFPREG, NT_PRXFPREG,
        NT_X86_XSTATE, XSAVE_HEADER_END,
    };
    pub use super::residency::{NOTE_OWNER, NT_PAGES, PageRun, encode_pages};
}

impl Dump {
    /// `path` is a core or any container of one. `-` is standard input.
    pub fn open(path: &Path, context: &Context) -> Result<Dump> {
        Dump::read(path, container::source(path)?, context)
    }

    /// As [`Dump::open`], for a file that is open already. `path` is only its name.
    pub fn read(path: &Path, file: File, context: &Context) -> Result<Dump> {
        let refused = |problem| Error::file(path, problem);
        let (image, mut caveats) = container::open(path, file, context)?;
        let mut layout = elf::parse(&image.bytes).map_err(refused)?;
        let mut notes = notes::parse(&image.bytes, &layout).map_err(refused)?;
        caveats.append(&mut layout.caveats);
        caveats.append(&mut notes.caveats);
        let (actual, expected) = (image.bytes.len() as u64, layout.file_size);
        let memory = Memory::new(image, &layout, &notes.files);
        if let Some(startup) = Startup::find(&memory, &notes) {
            startup.complete(&mut notes);
        }
        let mut dump = Dump {
            path: path.to_owned(),
            context: context.clone(),
            arch: layout.arch,
            modules: modules::find(&memory, &notes),
            memory,
            process: notes.process,
            auxv: notes.auxv,
            threads: notes.threads,
            files: notes.files,
            residency: notes.residency,
            accounts: notes.accounts,
            truncation: (actual < expected).then_some(Truncation { actual, expected }),
            caveats,
        };
        dump.caveats.extend(losses::caveats(&dump, &layout.notes));
        Ok(dump)
    }
}
