//! One loaded module, with all that is read about it on demand.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use goblin::elf::header::ET_EXEC;
use goblin::elf::program_header::{PT_DYNAMIC, PT_GNU_RELRO, PT_LOAD, PT_TLS};

use super::dwarf::{DebugInfo, Files};
use super::elf_file::{ElfFile, Headers};
use super::locate::{Located, Locator};
use super::shared::{Shared, or_read};
use super::table::{Symbol, Table};
use crate::base::{Addr, Span};
use crate::dump::{Arch, Dump, Module, View};

const AARCH64_THREAD_HEADER: u64 = 16;

pub struct Binary {
    pub module: Module,
    dump: Arc<Dump>,
    /// `None` for the vDSO, which has no file.
    locator: Option<Arc<Locator>>,
    located: OnceLock<Located>,
    is_needed: AtomicBool,
    debug_file: OnceLock<Option<ElfFile>>,
    headers: OnceLock<Option<Headers>>,
    exports: OnceLock<Table>,
    table: OnceLock<Option<Arc<Table>>>,
    debug_info: OnceLock<Option<Arc<DebugInfo>>>,
}

/// What this machine has of a module.
pub struct FileStatus {
    pub path: Option<PathBuf>,
    pub fit: Fit,
    /// Beyond the exported ones.
    pub has_symbols: bool,
}

#[derive(Clone, Copy)]
pub enum Fit {
    Matched,
    Unchecked,
    OtherBuild,
    Missing,
}

impl Binary {
    pub fn new(dump: &Arc<Dump>, locator: Option<&Arc<Locator>>, module: Module) -> Binary {
        let (located, is_needed, debug_file, headers, exports, table, debug_info) =
            Default::default();
        let (dump, locator) = (Arc::clone(dump), locator.cloned());
        Binary {
            module,
            dump,
            locator,
            located,
            is_needed,
            debug_file,
            headers,
            exports,
            table,
            debug_info,
        }
    }

    /// The outcome of the search for its file, if anything has needed that file.
    pub fn outcome(&self) -> Option<&Located> {
        self.located.get().filter(|_| self.is_needed.load(Ordering::Relaxed))
    }

    /// Whether a symbol was looked for, and only the exported ones could be had.
    pub fn lacked_symbols(&self) -> bool {
        matches!(self.table.get(), Some(None))
    }

    /// `None` for the vDSO. It looks afresh, so that a file that no answer needed brings neither
    /// a warning nor a download.
    pub fn status(&self) -> Option<FileStatus> {
        let offline = Arc::new(self.locator.as_ref()?.offline());
        let fresh = Binary::new(&self.dump, Some(&offline), self.module.clone());
        let has_symbols = self.table.get().is_some_and(Option::is_some)
            || fresh.file_that(|file| file.header(".symtab").is_some()).is_some()
            || fresh.file().is_some_and(|file| file.header(".gnu_debugdata").is_some());
        let (path, fit) = match self.outcome().or(fresh.outcome())? {
            Located::Matched(file) => (Some(&file.path), Fit::Matched),
            Located::Unchecked(file) => (Some(&file.path), Fit::Unchecked),
            Located::OtherBuild(path) => (Some(path), Fit::OtherBuild),
            Located::Missing => (None, Fit::Missing),
        };
        Some(FileStatus { path: path.cloned(), fit, has_symbols })
    }

    pub fn file(&self) -> Option<&ElfFile> {
        self.is_needed.store(true, Ordering::Relaxed);
        self.located_file()
    }

    fn located_file(&self) -> Option<&ElfFile> {
        let locator = self.locator.as_ref()?;
        match self.located.get_or_init(|| locator.binary(&self.dump, &self.module)) {
            Located::Matched(file) | Located::Unchecked(file) => Some(file),
            Located::OtherBuild(_) | Located::Missing => None,
        }
    }

    fn debug_file(&self) -> Option<&ElfFile> {
        let find = || self.locator.as_ref()?.debug_file(&self.module, self.located_file());
        self.debug_file.get_or_init(find).as_ref()
    }

    /// The binary if it `has` what is wanted, or else its debug file if that does.
    pub fn file_that(&self, has: impl Fn(&ElfFile) -> bool) -> Option<&ElfFile> {
        self.file().filter(|file| has(file)).or_else(|| self.debug_file().filter(|file| has(file)))
    }

    fn headers(&self) -> Option<&Headers> {
        let first_page = self.dump.memory.view(self.module.span).bytes;
        let read = || Headers::parse(first_page).or_else(|| Some(self.file()?.headers.clone()));
        self.headers.get_or_init(read).as_ref()
    }

    pub fn bias(&self) -> Option<u64> {
        Some(self.headers()?.bias(self.module.span.start))
    }

    /// Where its first segment of this type lies in the process.
    pub fn segment(&self, kind: u32) -> Option<Span> {
        let segment = self.headers()?.of_type(kind).next()?;
        Some(Span::sized(segment.p_vaddr.wrapping_add(self.bias()?), segment.p_memsz))
    }

    /// A stretch of the core, or else of the file, that holds `len` bytes at `address`.
    pub fn view(&self, address: Addr, len: u64) -> Option<View<'_>> {
        let is_enough = |view: &View<'_>| view.slice(address, len).is_some();
        let stored = || self.stored(address).filter(is_enough);
        self.dump.memory.around(address).filter(is_enough).or_else(stored)
    }

    /// The file's bytes for the segment that holds `address`, if the process cannot change them.
    pub fn stored(&self, address: Addr) -> Option<View<'_>> {
        let (headers, bias) = (self.headers()?, self.bias()?);
        // A program at a fixed address may have constants that were never relocated, or dumped.
        let relro = headers.of_type(PT_GNU_RELRO).filter(|_| headers.elf.e_type == ET_EXEC);
        let mut constant = headers.of_type(PT_LOAD).filter(|load| !load.is_write()).chain(relro);
        constant.find_map(|segment| {
            let span = Span::sized(segment.p_vaddr.wrapping_add(bias), segment.p_filesz);
            let file = span.contains(address).then(|| self.file())??;
            let bytes = file.slice(segment.p_offset, span.len())?;
            Some(View { start: span.start, bytes, word_size: self.dump.memory.word_size() })
        })
    }

    pub fn exports(&self) -> &Table {
        let read = || {
            let dynamic = self.segment(PT_DYNAMIC)?;
            let dynamic = self.view(dynamic.start, dynamic.len())?.clip(dynamic);
            let format = (self.headers()?.context, self.bias()?);
            Table::exports(dynamic, self.module.span, format, |at, len| self.view(at, len))
        };
        self.exports.get_or_init(|| read().unwrap_or_default())
    }

    fn shared(&self) -> Option<&Shared> {
        self.locator.as_ref()?.shared.as_deref()
    }

    fn table(&self) -> Option<&Table> {
        let read = || match self.file_that(|file| file.header(".symtab").is_some()) {
            Some(file) => {
                let (store, bias) = (self.shared().map(|it| &it.tables), self.bias()?);
                or_read(store, (&file.path, &self.module, bias), || Table::full(file, bias))
            }
            None => Table::full(&self.file()?.mini_debug_file()?, self.bias()?).map(Arc::new),
        };
        self.table.get_or_init(read).as_deref()
    }

    pub fn symbol_at(&self, address: Addr) -> Option<Symbol<'_>> {
        self.exports().at(address).or_else(|| self.table()?.at(address))
    }

    /// A thread's block of the program's thread-local variables. It lies at a fixed distance from
    /// the thread pointer.
    pub fn thread_block(&self, thread_pointer: Addr) -> Option<Span> {
        let segment =
            self.headers()?.of_type(PT_TLS).next().filter(|_| self.module.is_executable)?;
        let round = |size: u64| size.checked_next_multiple_of(segment.p_align.max(1));
        let start = match self.dump.arch {
            Arch::Aarch64 => thread_pointer.checked_add(round(AARCH64_THREAD_HEADER)?)?,
            Arch::X86_64 | Arch::I386 => thread_pointer.checked_sub(round(segment.p_memsz)?)?,
        };
        Some(Span::sized(start, segment.p_memsz))
    }

    /// The variable at `offset` in a thread's block.
    pub fn thread_local_at(&self, offset: u64) -> Option<Symbol<'_>> {
        self.table()?.thread_local_at(offset)
    }

    /// To look for it brings no warning, since most modules have none.
    pub fn debug_info(&self) -> Option<&DebugInfo> {
        if let Some(known) = self.debug_info.get() {
            return known.as_deref();
        }
        let read = || {
            let (locator, binary) = (self.locator.as_ref()?, self.located_file());
            let main = binary
                .filter(|it| it.has_dwarf())
                .or_else(|| self.debug_file().filter(|it| it.has_dwarf()))?;
            or_read(self.shared().map(|it| &it.debug_info), (&main.path, &self.module, 0), || {
                Some(DebugInfo::read(&Files {
                    main,
                    supplement: locator.supplement(main),
                    package: &|| locator.package(&self.module, main),
                    split: &|folder, name| locator.split_files(main, folder, name),
                }))
            })
        };
        // Reading is parallel work, for which no thread may wait.
        let read = read();
        self.debug_info.get_or_init(|| read).as_deref()
    }

    /// The split units that its DWARF lacked, if that was read.
    pub fn missing_units(&self) -> &[String] {
        self.debug_info
            .get()
            .and_then(Option::as_ref)
            .map_or(&[], |it| it.with(|dwarf| dwarf.missing()))
    }
}
