//! Where a module seems to be, by whichever source the core has.

use goblin::elf::header::ELFMAG;

use super::data_end::data_end;
use super::image::{LoadedImage, MAX_SIZE};
use super::link_map::LinkMapEntry;
use crate::base::Span;
use crate::dump::notes::Notes;
use crate::dump::{Auxv, MappedFile, Mapping, Memory};

/// The widest gap that alignment leaves between a program's segments.
const LARGEST_GAP: u64 = 2 << 20;
const LARGEST_PAGE: u64 = 64 << 10;

pub(super) struct Sighting {
    /// Without `image`, this may stop short of the `.bss`.
    pub span: Span,
    pub path: Option<String>,
    pub image: Option<LoadedImage>,
}

impl Sighting {
    fn of_image(image: LoadedImage, path: Option<String>) -> Sighting {
        let start = image.segments.iter().map(|segment| segment.start).min().unwrap_or(0);
        let end = image.segments.iter().map(|segment| segment.end).max().unwrap_or(0);
        Sighting { span: Span::new(start, end), path, image: Some(image) }
    }

    /// Sorted and disjoint.
    pub fn segments(
        &self,
        memory: &Memory,
        notes: &Notes,
        link: Option<&LinkMapEntry>,
    ) -> Vec<Span> {
        if let Some(image) = &self.image {
            return Span::merge(image.segments.clone());
        }
        // Failing all else, anonymous memory that follows a module's file is taken for its `.bss`.
        let presumed_end = || {
            let next = memory.mapping_at(self.span.end).filter(|next| next.permissions.write)?;
            let is_file = Span::search(&notes.files, self.span.end, |file| file.span).is_some();
            (self.path.is_some() && !is_file).then_some(next.span.end)
        };
        let end = link.and_then(|link| Some(link.span?.end)).or_else(presumed_end);
        let span = Span::new(self.span.start, end.unwrap_or(self.span.end));
        let gaps = memory.mappings_in(span).filter(|mapping| is_inaccessible(mapping));
        span.subtract(&gaps.map(|gap| gap.span).collect::<Vec<_>>())
    }
}

fn is_inaccessible(mapping: &Mapping) -> bool {
    !(mapping.permissions.read || mapping.permissions.write || mapping.permissions.execute)
}

/// The modules among the files of `NT_FILE`, in address order.
pub(super) fn in_files(memory: &Memory, notes: &Notes, links: &[LinkMapEntry]) -> Vec<Sighting> {
    let (mut sightings, mut rest) = (Vec::new(), notes.files.as_slice());
    while let Some(first) = rest.first() {
        let image = (first.offset == 0)
            .then(|| LoadedImage::read(memory, first.span.start, notes.auxv.page_size()))
            .flatten();
        let mut end = first.span.end;
        let sighting = match image {
            Some(image) => is_loaded(&image, rest, &notes.auxv)
                .then(|| Sighting::of_image(image, Some(first.path.clone()))),
            None => {
                let load = rest.chunk_by(continues_load).next().unwrap_or(rest);
                end = load.last().map_or(end, |last| last.span.end);
                without_headers(memory, &notes.auxv, load, links)
            }
        };
        end = sighting.as_ref().map_or(end, |sighting| sighting.span.end.max(end));
        rest = &rest[rest.partition_point(|file| file.span.start < end).max(1)..];
        sightings.extend(sighting);
    }
    sightings
}

/// A program that reads an ELF file maps it in one piece, and a linker in several.
fn is_loaded(image: &LoadedImage, files: &[MappedFile], auxv: &Auxv) -> bool {
    let last = Span::search(files, image.last_load, |file| file.span);
    last.is_some_and(|last| last > 0 && files[last].path == files[0].path)
        || holds_program_headers(files[0].span, auxv)
}

fn holds_program_headers(span: Span, auxv: &Auxv) -> bool {
    auxv.get(Auxv::PHDR).is_some_and(|address| span.contains(address))
}

/// Small libraries map their first page twice, so offset 0 alone starts nothing new.
fn continues_load(before: &MappedFile, after: &MappedFile) -> bool {
    let is_near = after.span.start.saturating_sub(before.span.end) <= LARGEST_GAP;
    let is_small = before.offset != 0 || before.span.len() <= LARGEST_PAGE;
    before.path == after.path && (after.offset != 0 || is_near && is_small)
}

/// The module that these mappings of one file make up, unless the file is plain data.
///
/// An old gcore names only the mappings that it dumps, so the first may be missing.
fn without_headers(
    memory: &Memory,
    auxv: &Auxv,
    files: &[MappedFile],
    links: &[LinkMapEntry],
) -> Option<Sighting> {
    let first = files.first()?;
    let span = Span::new(first.span.start, files.last()?.span.end);
    let link = LinkMapEntry::within(links, span);
    let looks_like_one = || match memory.bytes(span.start, ELFMAG.len() as u64) {
        Some(magic) if first.offset == 0 => magic == ELFMAG,
        _ => {
            memory.mappings_in(span).any(|mapping| mapping.permissions.execute)
                || holds_program_headers(span, auxv)
                || first.path.contains(".so")
        }
    };
    (link.is_some() || files.len() > 1 && looks_like_one()).then(|| Sighting {
        span: link.and_then(|link| link.span).unwrap_or(span),
        path: Some(first.path.clone()),
        image: None,
    })
}

/// The modules whose ELF headers start a mapping, in address order.
pub(super) fn in_memory(memory: &Memory, page_size: u64) -> Vec<Sighting> {
    let sighting = |mapping: &Mapping| {
        let image = LoadedImage::read(memory, mapping.span.start, page_size)?;
        // A file that is mapped as data lies in one piece, whatever its headers say.
        let is_loaded = mapping.span.end < image.segments.get(1)?.end
            && memory.mapping_at(image.last_load).is_some();
        is_loaded.then(|| Sighting::of_image(image, None))
    };
    memory.mappings().iter().filter(|m| !m.permissions.write).filter_map(sighting).collect()
}

/// Adds the modules that only the linker's list or the auxiliary vector tell of.
pub(super) fn with_unseen(
    mut seen: Vec<Sighting>,
    memory: &Memory,
    auxv: &Auxv,
    links: &[LinkMapEntry],
) -> Vec<Sighting> {
    let known = Span::merge(seen.iter().map(|sighting| sighting.span).collect());
    let is_new = |address| Span::search(&known, address, |span| *span).is_none();
    for link in links.iter().filter(|link| is_new(link.dynamic)) {
        let program = auxv.get(Auxv::PHDR).filter(|_| link.is_executable && link.bias == 0);
        let start = program.and_then(|at| memory.mapping_at(at)).map(|first| first.span.start);
        let guess = || Some(Span::new(start.unwrap_or(link.bias), data_end(memory, link.dynamic)?));
        let Some(span) = link.span.or_else(guess).filter(|span| span.len() < MAX_SIZE) else {
            continue;
        };
        seen.push(match LoadedImage::read(memory, span.start, auxv.page_size()) {
            Some(image) => Sighting::of_image(image, None),
            None => Sighting { span, path: None, image: None },
        });
    }
    if let Some(headers) = auxv.get(Auxv::PHDR)
        && !seen.iter().any(|sighting| sighting.span.contains(headers))
        && let Some((first, end)) = memory.mapping_at(headers).zip(data_end(memory, headers))
    {
        seen.push(Sighting { span: Span::new(first.span.start, end), path: None, image: None });
    }
    seen
}

/// The library that the kernel maps into every process.
pub(super) fn vdso(memory: &Memory, auxv: &Auxv) -> Option<Sighting> {
    let image = LoadedImage::read(memory, auxv.get(Auxv::SYSINFO_EHDR)?, auxv.page_size())?;
    let name = if memory.word_size() == 4 { "linux-gate.so.1" } else { "linux-vdso.so.1" };
    Some(Sighting::of_image(image, Some(name.into())))
}
