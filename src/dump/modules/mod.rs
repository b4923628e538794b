//! The executable and its libraries: where each lies, and which of its memory is data.
//!
//! Three sources tell, and a core may lack any two: the `NT_FILE` note, the modules' own ELF
//! headers, and the dynamic linker's list.

mod data_end;
mod image;
mod link_map;
mod sighting;

use goblin::elf::dynamic::DT_DEBUG;

use self::image::LoadedImage;
use self::link_map::LinkMapEntry;
use self::sighting::Sighting;
use super::notes::Notes;
use super::startup::Startup;
use super::{Auxv, Memory};
use crate::base::{Addr, Order, Span, align_down};

#[derive(Clone, Debug)]
pub struct Module {
    /// As the process saw it. In a core that lost that, its soname or `[module at ADDRESS]`.
    pub path: String,
    /// From its first page to the end of its `.bss`.
    pub span: Span,
    /// The pages that it loaded. What else `span` holds is alignment gaps.
    pub segments: Vec<Span>,
    /// Its writable pages: `.data` and `.bss`.
    pub data: Vec<Span>,
    /// What to add to an address in the file, if the core tells.
    pub bias: Option<u64>,
    pub build_id: Option<Vec<u8>>,
    pub is_executable: bool,
}

impl Module {
    /// The path's last part.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

pub(super) fn find(memory: &Memory, notes: &Notes) -> Vec<Module> {
    let auxv = &notes.auxv;
    let (mut sightings, links);
    if notes.files.is_empty() {
        let seen = sighting::in_memory(memory, auxv.page_size());
        links = link_map::read(memory, auxv, seen.iter().filter_map(|seen| seen.image.as_ref()));
        sightings = sighting::with_unseen(seen, memory, auxv, &links);
    } else {
        let first_page = auxv.get(Auxv::PHDR).map(|at| align_down(at, auxv.page_size()));
        let program = first_page.and_then(|at| LoadedImage::read(memory, at, auxv.page_size()));
        links = link_map::read(memory, auxv, program.iter());
        sightings = sighting::in_files(memory, notes, &links);
    }
    let executable = executable_address(memory, auxv, &links, &sightings);
    sightings.extend(sighting::vdso(memory, auxv));
    sightings.order_by_key(|sighting| sighting.span);
    let mut modules: Vec<Module> = Vec::new();
    for sighting in sightings {
        if modules.last().is_none_or(|last| last.span.end <= sighting.span.start) {
            let link = LinkMapEntry::within(&links, sighting.span);
            let is_executable = executable.is_some_and(|address| sighting.span.contains(address));
            modules.extend(module(memory, notes, sighting, link, is_executable));
        }
    }
    modules
}

fn executable_address(
    memory: &Memory,
    auxv: &Auxv,
    links: &[LinkMapEntry],
    sightings: &[Sighting],
) -> Option<Addr> {
    let is_program =
        |image: &LoadedImage| image.is_fixed || image.dynamic_value(memory, DT_DEBUG).is_some();
    let by_headers = || sightings.iter().find(|seen| seen.image.as_ref().is_some_and(is_program));
    let by_link = links.iter().find(|link| link.is_executable && link.dynamic != 0);
    let known = by_link.map(|link| link.dynamic).or(auxv.get(Auxv::PHDR));
    known.or_else(|| Some(by_headers()?.span.start))
}

fn module(
    memory: &Memory,
    notes: &Notes,
    sighting: Sighting,
    link: Option<&LinkMapEntry>,
    is_executable: bool,
) -> Option<Module> {
    let segments = sighting.segments(memory, notes, link);
    let span = Span::new(segments.first()?.start, segments.last()?.end);
    let writable = |segment: &Span| {
        let mappings = memory.mappings_in(*segment).filter(|mapping| mapping.permissions.write);
        mappings.map(|mapping| mapping.span.intersect(*segment)).collect::<Vec<_>>()
    };
    let Sighting { path, image, .. } = sighting;
    let path = path
        .map(|path| path.trim_end_matches(" (deleted)").to_owned())
        .or_else(|| link.map(|link| link.path.clone()).filter(|path| !path.is_empty()))
        .or_else(|| is_executable.then(|| program_path(memory, notes)).flatten())
        .or_else(|| image.as_ref()?.soname(memory))
        .or_else(|| (notes.auxv.get(Auxv::BASE) == Some(span.start)).then(|| "ld.so".into()))
        .unwrap_or_else(|| format!("[module at {:#x}]", span.start));
    Some(Module {
        path,
        span,
        data: Span::merge(segments.iter().flat_map(writable).collect()),
        segments,
        bias: image.as_ref().map(|image| image.bias).or(link.map(|link| link.bias)),
        build_id: image.and_then(|image| image.build_id),
        is_executable,
    })
}

/// The name in the notes is no use: it is the script's, if a script was launched.
fn program_path(memory: &Memory, notes: &Notes) -> Option<String> {
    let startup = Startup::find(memory, notes);
    let first_argument = notes.process.arguments.split_whitespace().next();
    startup.as_ref().and_then(Startup::program).or(first_argument).map(str::to_owned)
}
