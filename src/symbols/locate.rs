//! Where a module's files are looked for, and how a file proves to be of the right build.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use goblin::elf::program_header::{PT_DYNAMIC, PT_LOAD, PT_NOTE};

use super::debuginfod::{Artifact, Debuginfod};
use super::elf_file::ElfFile;
use super::shared::Shared;
use crate::base::Span;
use crate::base::units::hex;
use crate::base::{Error, Result};
use crate::dump::{Dump, Module, build_id_among};

/// The system's folder of debug files, below each root.
const DEBUG_FOLDER: &str = "usr/lib/debug";
/// How much of each segment is compared when there is no build-id.
const COMPARED_BYTES: u64 = 1 << 20;

/// Where to look for the process's binaries.
#[derive(Clone, Debug, Default)]
pub struct Search {
    pub sysroots: Vec<PathBuf>,
    pub debuginfod: bool,
    pub shared: Option<Arc<Shared>>,
}

impl Search {
    /// With the folders that chap's variable names.
    pub fn under(sysroots: &[PathBuf]) -> Search {
        let inherited = std::env::var_os("CHAP_MODULE_ROOTS").unwrap_or_default();
        let inherited = std::env::split_paths(&inherited).filter(|root| root.is_dir());
        Search {
            sysroots: sysroots.iter().cloned().chain(inherited).collect(),
            ..Search::default()
        }
    }

    /// The cores that are opened with it read each binary once, and keep that while any of them or it lasts.
    pub fn for_several(&self) -> Search {
        Search { shared: Some(self.shared.clone().unwrap_or_default()), ..self.clone() }
    }

    pub fn require_folders(&self) -> Result<()> {
        let absent = self.sysroots.iter().find(|folder| !folder.is_dir());
        absent.map_or(Ok(()), |absent| Err(Error::file(absent, "--sysroot needs a folder")))
    }
}

/// What the search for a module's binary gave.
pub enum Located {
    Matched(ElfFile),
    /// Nothing in the core contradicts it, but no build-id confirms it.
    Unchecked(ElfFile),
    OtherBuild(PathBuf),
    Missing,
}

pub struct Locator {
    /// The sysroots, then `/`.
    roots: Vec<PathBuf>,
    /// Folders that may hold files under their bare names: the sysroots and the core's own.
    flat: Vec<PathBuf>,
    pub debuginfod: Option<Debuginfod>,
    pub shared: Option<Arc<Shared>>,
}

impl Locator {
    pub fn new(dump: &Dump, search: Search) -> Locator {
        let and = |last: Option<&Path>| {
            search.sysroots.iter().cloned().chain(last.map(Path::to_owned)).collect()
        };
        Locator {
            roots: and(Some(Path::new("/"))),
            flat: and(dump.path.parent()),
            shared: search.shared.clone(),
            debuginfod: search
                .debuginfod
                .then(|| Debuginfod::from_environment(dump.context.clone())),
        }
    }

    /// The same search, but it asks no server.
    pub fn offline(&self) -> Locator {
        Locator {
            roots: self.roots.clone(),
            flat: self.flat.clone(),
            debuginfod: None,
            shared: None,
        }
    }

    pub fn binary(&self, dump: &Dump, module: &Module) -> Located {
        let id = module.build_id.as_deref();
        let by_id = id.into_iter().flat_map(|id| self.by_build_id(id, ""));
        let fetched = id.into_iter().filter_map(|id| self.fetch(id, Artifact::Executable));
        let mut outcome = Located::Missing;
        for path in self.places(&module.path).chain(by_id).chain(fetched) {
            match (ElfFile::open(&path).map(|file| judge(dump, module, file)), &outcome) {
                (Some(found @ (Located::Matched(_) | Located::Unchecked(_))), _) => return found,
                (Some(other), Located::Missing) => outcome = other,
                _ => {}
            }
        }
        outcome
    }

    /// The file that holds what was stripped from the module's binary, which may itself be absent.
    pub fn debug_file(&self, module: &Module, binary: Option<&ElfFile>) -> Option<ElfFile> {
        let id = module.build_id.as_deref().or_else(|| binary?.build_id());
        let link = binary.and_then(|binary| binary.link(".gnu_debuglink"));
        let name =
            link.as_ref().map_or_else(|| format!("{}.debug", module.name()), |l| l.0.clone());
        let folder = module.path.rsplit_once('/').map_or("", |(folder, _)| folder);
        let beside = binary.map(|binary| binary.path.with_file_name(&name));
        let named = [
            format!("{folder}/{name}"),
            format!("{folder}/.debug/{name}"),
            format!("/{DEBUG_FOLDER}{folder}/{name}"),
        ];
        // An unstripped copy of the binary does as well as a debug file.
        let named = named.iter().chain([&module.path]).flat_map(|path| self.places(path));
        let named = beside.into_iter().chain(named);
        if let Some(id) = id {
            return self.debug_file_of(id, named);
        }
        let checksum = u32::from_le_bytes(*link.as_ref()?.1.last_chunk()?);
        named
            .filter_map(|path| ElfFile::open(&path))
            .find(|f| crc32fast::hash(&f.bytes) == checksum)
    }

    /// The file into which `dwz` moved what several debug files share.
    pub fn supplement(&self, debug: &ElfFile) -> Option<ElfFile> {
        let (name, id) = debug.link(".gnu_debugaltlink")?;
        let beside = debug.path.canonicalize().ok().map(|path| path.with_file_name(&name));
        self.debug_file_of(&id, beside.into_iter().chain(self.places(&name)))
    }

    /// The file into which `dwp` packed a module's split units. Each unit proves itself by its id.
    pub fn package(&self, module: &Module, debug: &ElfFile) -> Option<ElfFile> {
        let (path, beside) =
            (format!("{}.dwp", module.path), debug.path.with_file_name(module.name()));
        let mut paths = [beside.with_added_extension("dwp")].into_iter().chain(self.places(&path));
        paths.find_map(|path| ElfFile::open(&path))
    }

    /// What may be the `.dwo` file that the compiler wrote as `name` while it ran in `folder`.
    pub fn split_files(&self, debug: &ElfFile, folder: &str, name: &str) -> Vec<ElfFile> {
        let path = Path::new(folder).join(name);
        let beside = [name.as_ref(), path.file_name().unwrap_or_default()]
            .map(|it| debug.path.with_file_name(it));
        let path = path.to_string_lossy();
        self.places(&path).chain(beside).filter_map(|path| ElfFile::open(&path)).collect()
    }

    fn debug_file_of(&self, id: &[u8], named: impl Iterator<Item = PathBuf>) -> Option<ElfFile> {
        let fetched = std::iter::once_with(|| self.fetch(id, Artifact::DebugInfo)).flatten();
        let paths = self.by_build_id(id, ".debug").chain(named).chain(fetched);
        paths.filter_map(|path| ElfFile::open(&path)).find(|file| {
            file.build_id() == Some(id) && (file.has_dwarf() || file.header(".symtab").is_some())
        })
    }

    /// Where a file that the process knew by `path` may be on this machine.
    fn places<'a>(&'a self, path: &'a str) -> impl Iterator<Item = PathBuf> {
        let relative = path.trim_start_matches('/');
        // `/lib` is `/usr/lib` on most systems, but not in an unpacked package.
        let merged = relative.strip_prefix("usr/").map_or(format!("usr/{relative}"), str::to_owned);
        let below =
            self.roots.iter().flat_map(move |root| [root.join(relative), root.join(&merged)]);
        let name = relative.rsplit('/').next().unwrap_or_default();
        below.chain(self.flat.iter().map(move |folder| folder.join(name)))
    }

    fn by_build_id(&self, id: &[u8], suffix: &str) -> impl Iterator<Item = PathBuf> {
        let (first, rest) = id.split_at(id.len().min(1));
        let name = format!(".build-id/{}/{}{suffix}", hex(first), hex(rest));
        let folders = self.roots.iter().map(|root| root.join(DEBUG_FOLDER));
        folders.chain(self.flat.iter().cloned()).map(move |folder| folder.join(&name))
    }

    fn fetch(&self, id: &[u8], artifact: Artifact) -> Option<PathBuf> {
        self.debuginfod.as_ref()?.fetch(id, artifact)
    }
}

fn judge(dump: &Dump, module: &Module, file: ElfFile) -> Located {
    let bias = file.headers.bias(module.span.start);
    let dumped = |address: u64, len| dump.memory.view(Span::sized(address.wrapping_add(bias), len));
    // Without the module's headers, the file itself says where the core would have its build-id.
    let id = module.build_id.as_deref().or_else(|| {
        let mut notes = file.headers.of_type(PT_NOTE);
        notes.find_map(|note| build_id_among(dumped(note.p_vaddr, note.p_filesz).bytes))
    });
    match id {
        // A debug file has the build-id too, but none of the bytes.
        Some(_) if file.header(".text").is_none() && !file.sections.is_empty() => Located::Missing,
        Some(id) if file.build_id() == Some(id) => Located::Matched(file),
        None if agrees_with_core(dump, module, &file) => Located::Unchecked(file),
        _ => Located::OtherBuild(file.path),
    }
}

fn agrees_with_core(dump: &Dump, module: &Module, file: &ElfFile) -> bool {
    let (memory, headers) = (&dump.memory, &file.headers);
    let bias = headers.bias(module.span.start);
    let same_word_size = headers.context.size() as u64 == memory.word_size();
    let loads_agree = headers.of_type(PT_LOAD).all(|load| {
        let span = Span::sized(load.p_vaddr.wrapping_add(bias), load.p_filesz);
        let dumped = memory.view(Span::sized(span.start, span.len().min(COMPARED_BYTES))).bytes;
        let mapped_from = dump
            .file_at(span.start)
            .filter(|_| !span.is_empty())
            .map(|mapped| mapped.offset.wrapping_add(span.start - mapped.span.start));
        // A debugger may have left breakpoints in the code.
        let is_constant = !load.is_write() && (!load.is_executable() || load.p_offset == 0);
        let len = if load.is_executable() { dump.page_size() as usize } else { dumped.len() };
        let dumped = &dumped[..len.min(dumped.len())];
        module.span.covers(span)
            && mapped_from.is_none_or(|offset| offset == load.p_offset)
            && (!is_constant || starts_alike(file, load.p_offset, dumped))
    });
    // The loader rewrites some of the dynamic section's values, but none of its tags.
    let tags_agree = headers.of_type(PT_DYNAMIC).all(|dynamic| {
        let word = memory.word_size() as usize;
        let dumped = memory.view(Span::sized(dynamic.p_vaddr.wrapping_add(bias), dynamic.p_filesz));
        let stored = file.slice(dynamic.p_offset, dynamic.p_filesz).unwrap_or_default();
        let entries = dumped.bytes.chunks_exact(word).zip(stored.chunks_exact(word));
        entries.step_by(2).all(|(dumped, stored)| dumped == stored)
    });
    same_word_size && loads_agree && tags_agree
}

/// Stripping rewrites the ELF header's account of the sections, so that header is passed over.
fn starts_alike(file: &ElfFile, offset: u64, dumped: &[u8]) -> bool {
    let skipped = if offset == 0 { file.headers.elf.e_ehsize.into() } else { 0 };
    let stored = file.slice(offset, dumped.len() as u64);
    stored.is_some_and(|stored| stored.get(skipped..) == dumped.get(skipped..))
}
