//! The dynamic linker's list of modules. It names them in a core without `NT_FILE`, and places
//! them in a core without their ELF headers.

use goblin::elf::dynamic::DT_DEBUG;

use super::data_end::data_end;
use super::image::{LoadedImage, MAX_SIZE};
use crate::base::{Addr, Order, Span, align_down, align_up, chain};
use crate::dump::{Auxv, Memory};

// Word indexes in `r_debug` and `link_map`, which glibc and musl share.
const R_MAP: u64 = 1;
const R_LDBASE: u64 = 4;
const L_ADDR: u64 = 0;
const L_NAME: u64 = 1;
const L_LD: u64 = 2;
const L_NEXT: u64 = 3;
const L_PREV: u64 = 4;
/// The words of glibc's private part among which `l_map_start` and `l_map_end` lie.
const L_MAP_RANGE: std::ops::Range<u64> = 80..160;

/// From the dynamic linker's first page to past its data.
const LOADER_SIZE: u64 = 4 << 20;
const MAX_MODULES: usize = 1 << 16;
const MAX_PATH: u64 = 4096;

pub(super) struct LinkMapEntry {
    pub bias: u64,
    /// Empty for the executable, and where the core lacks it.
    pub path: String,
    pub dynamic: Addr,
    /// All of the module's pages, if the linker is glibc's.
    pub span: Option<Span>,
    pub is_executable: bool,
}

/// All but the vdso's, in the order of their dynamic sections' addresses.
pub(super) fn read<'a>(
    memory: &Memory,
    auxv: &Auxv,
    images: impl Iterator<Item = &'a LoadedImage>,
) -> Vec<LinkMapEntry> {
    let first = images
        .filter_map(|image| image.dynamic_value(memory, DT_DEBUG))
        .find_map(|debug| first_link(memory, debug))
        .or_else(|| search_loader(memory, auxv))
        .or_else(|| search_program(memory, auxv));
    let mut links: Vec<LinkMapEntry> =
        chain(first.unwrap_or(0), |link| memory.word_at(link, L_NEXT))
            .take(MAX_MODULES)
            .filter_map(|link| {
                LinkMapEntry::read(memory, link, auxv.page_size(), Some(link) == first)
            })
            .collect();
    let vdso = auxv.get(Auxv::SYSINFO_EHDR).and_then(|address| memory.mapping_at(address));
    links.retain(|link| !vdso.is_some_and(|vdso| vdso.span.contains(link.dynamic)));
    links.order_by_key(|link| link.dynamic);
    links
}

fn first_link(memory: &Memory, debug: Addr) -> Option<Addr> {
    let link = memory.word_at(debug, R_MAP)?;
    let is_first = memory.word_at(link, L_PREV)? == 0;
    (matches!(memory.u32(debug)?, 1 | 2) && is_first).then_some(link)
}

/// Finds `r_debug` in the linker's own data, by the field that holds the linker's address.
fn search_loader(memory: &Memory, auxv: &Auxv) -> Option<Addr> {
    let run_directly = || Some(align_down(auxv.get(Auxv::PHDR)?, auxv.page_size()));
    let base = auxv.get(Auxv::BASE).filter(|base| *base != 0).or_else(run_directly)?;
    let mut fields = memory.words(Span::sized(base, LOADER_SIZE)).filter(|word| word.1 == base);
    fields.find_map(|(at, _)| first_link(memory, at.checked_sub(R_LDBASE * memory.word_size())?))
}

/// Finds `DT_DEBUG` in a program whose headers, which tell where it is, were left out.
fn search_program(memory: &Memory, auxv: &Auxv) -> Option<Addr> {
    let headers = auxv.get(Auxv::PHDR).filter(|headers| memory.fault(*headers).is_some())?;
    let words = memory.words(Span::new(headers, data_end(memory, headers)?));
    let mut tags = words.filter(|(_, word)| *word == DT_DEBUG);
    tags.find_map(|(at, _)| first_link(memory, memory.word_at(at, 1)?))
}

impl LinkMapEntry {
    fn read(
        memory: &Memory,
        link: Addr,
        page_size: u64,
        is_executable: bool,
    ) -> Option<LinkMapEntry> {
        let field = |index| memory.word_at(link, index);
        let (bias, dynamic) = (field(L_ADDR)?, field(L_LD)?);
        let path = memory.c_string(field(L_NAME)?, MAX_PATH).unwrap_or_default();
        let span = L_MAP_RANGE.into_iter().find_map(|index| {
            let span = Span::new(field(index)?, align_up(field(index + 1)?, page_size));
            let is_start = span.start != 0 && (span.start == bias || bias == 0);
            let fits = span.contains(dynamic) && span.len() < MAX_SIZE;
            (is_start && span.start.is_multiple_of(page_size) && fits).then_some(span)
        });
        let path = String::from_utf8_lossy(path).into_owned();
        Some(LinkMapEntry { bias, path, dynamic, span, is_executable })
    }

    /// The link of the module that lies in `span`.
    pub fn within(links: &[LinkMapEntry], span: Span) -> Option<&LinkMapEntry> {
        let first = links.partition_point(|link| link.dynamic < span.start);
        links.get(first).filter(|link| span.contains(link.dynamic))
    }
}
