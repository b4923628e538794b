//! The executable and its libraries: where each lies, and which of its memory is data.

mod image;
mod link_map;

use image::LoadedImage;

use super::notes::Notes;
use super::{Auxv, MappedFile, Memory};
use crate::base::{Addr, Span};

#[derive(Clone, Debug)]
pub struct Module {
    /// As the process saw it.
    pub path: String,
    /// From its first page to the end of its `.bss`.
    pub span: Span,
    /// The pages that it loaded. What else `span` holds is alignment gaps.
    pub segments: Vec<Span>,
    /// Its writable pages: `.data` and `.bss`.
    pub data: Vec<Span>,
    /// What to add to an address in the file, if the core has the ELF headers that tell.
    pub bias: Option<u64>,
    pub build_id: Option<Vec<u8>>,
    pub is_executable: bool,
}

impl Module {
    /// The path's last part.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    fn new(
        memory: &Memory,
        path: &str,
        segments: Vec<Span>,
        image: Option<LoadedImage>,
    ) -> Option<Module> {
        let segments = Span::merge(segments);
        let span = Span::new(segments.first()?.start, segments.last()?.end);
        let writable = |segment: &Span| {
            let mappings = memory.mappings_in(*segment).filter(|mapping| mapping.permissions.write);
            mappings.map(|mapping| mapping.span.intersect(*segment)).collect::<Vec<_>>()
        };
        Some(Module {
            path: path.trim_end_matches(" (deleted)").to_owned(),
            span,
            data: Span::merge(segments.iter().flat_map(writable).collect()),
            segments,
            bias: image.as_ref().map(|image| image.bias),
            build_id: image.and_then(|image| image.build_id),
            is_executable: false,
        })
    }

    fn from_image(memory: &Memory, path: &str, image: LoadedImage) -> Option<Module> {
        Module::new(memory, path, image.segments.clone(), Some(image))
    }
}

pub(super) fn find(memory: &Memory, notes: &Notes) -> Vec<Module> {
    let mut modules = if notes.files.is_empty() {
        link_map::modules(memory, notes)
    } else {
        let loads = notes.files.chunk_by(|before, after| {
            // Small libraries map their first page twice, so offset 0 alone starts nothing new.
            before.path == after.path && (after.offset != 0 || before.span.end == after.span.start)
        });
        loads.filter_map(|files| from_files(memory, notes, files)).collect()
    };
    modules.sort_by_key(|module| module.span);
    modules.dedup_by(|next, kept| next.span.start < kept.span.end);
    let headers = notes.auxv.get(Auxv::PHDR).unwrap_or(0);
    for module in &mut modules {
        module.is_executable = module.span.contains(headers);
    }
    modules
}

/// The module that these mappings of one file make up, unless the file is plain data.
fn from_files(memory: &Memory, notes: &Notes, files: &[MappedFile]) -> Option<Module> {
    let (first, last) = (files.first()?, files.last()?);
    if files.len() < 2 {
        return None;
    }
    if let Some(image) = LoadedImage::read(memory, first.span.start, notes.auxv.page_size()) {
        return Module::from_image(memory, &first.path, image);
    }
    let mut mappings = memory.mappings_in(Span::new(first.span.start, last.span.end));
    let has_code = mappings.any(|mapping| mapping.permissions.execute);
    let is_program = notes.auxv.get(Auxv::PHDR).is_some_and(|at| first.span.contains(at));
    if memory.u8(first.span.start).is_some()
        || !(has_code || is_program || first.path.contains(".so"))
    {
        return None;
    }
    let mut segments: Vec<Span> = files.iter().map(|file| file.span).collect();
    let is_file = Span::search(&notes.files, last.span.end, |file| file.span).is_some();
    segments.extend(presumed_bss(memory, last.span.end).filter(|_| !is_file));
    Module::new(memory, &first.path, segments, None)
}

/// Without headers, the writable mapping that follows a module's data is taken for its `.bss`.
fn presumed_bss(memory: &Memory, data_end: Addr) -> Option<Span> {
    let mapping = memory.mapping_at(data_end).filter(|mapping| mapping.permissions.write)?;
    Some(Span::new(data_end, mapping.span.end))
}
