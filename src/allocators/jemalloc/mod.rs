//! jemalloc 5 on 64-bit machines. A radix tree in its static data leads to every extent.

mod base;
mod extent;
mod in_flight;
mod tcache;

use std::collections::BTreeMap;

use extent::{Contents, ENTRY_ADDRESS, Extent, ExtentLayout};
use in_flight::AtHand;

use super::radix::PageTable;
use super::{Allocator, Arena, Instance, Role, marking, statics, undecoded};
use crate::base::{Addr, Caveat, Result, Span, parallel};
use crate::dump::{Dump, Module};

/// The root of the radix tree is at least this large on a 64-bit machine.
const SMALLEST_STATICS: u64 = 512 << 10;
/// `b0` is aligned to a cache line, and lies in the first half of a page.
const BASE_MASK: u64 = 0x83f;
/// The page size is fixed when jemalloc is built, and may exceed the machine's.
const PAGE_SHIFTS: [u32; 3] = [12, 14, 16];
const UNUSED: &str = "jemalloc unused or purged pages";

pub fn decode(dump: &Dump, _earlier: &[Instance]) -> Result<Vec<Instance>> {
    let has_base = |module: &&Module| {
        let pointers = statics::pointers(dump, module, BASE_MASK);
        pointers.iter().any(|(_, pointer)| base::is_base(&dump.memory, *pointer))
    };
    let smallest = if dump.memory.word_size() == 8 { SMALLEST_STATICS } else { 0 };
    let modules = statics::modules_with(dump, smallest).filter(has_base);
    modules.map(|module| decode_copy(dump, module)).collect()
}

fn decode_copy(dump: &Dump, module: &Module) -> Result<Instance> {
    let memory = &dump.memory;
    let pointers = statics::pointers(dump, module, 7);
    let aligned = || pointers.iter().copied().filter(|(_, at)| at.is_multiple_of(64));
    let base = base::blocks(memory, aligned().filter_map(|(_, at)| base::first_block(memory, at)));
    let give_up = |problem: &str| {
        let problem = format!("the copy in {} {problem}", module.name());
        Ok(undecoded::instance(Allocator::Jemalloc, &problem, base.clone()))
    };
    if memory.word_size() != 8 {
        return give_up("is a 32-bit build");
    }
    let leaves: Vec<_> =
        aligned().filter(|(_, at)| Span::search(&base, *at, |block| *block).is_some()).collect();
    let page_of =
        |entry, shift: u32| Some(Extent::read(memory, entry, 1 << shift)?.pages.start >> shift);
    let Some(tree) = PageTable::find(dump, &leaves, &PAGE_SHIFTS, ENTRY_ADDRESS, page_of)? else {
        return give_up("has no radix tree of a known layout");
    };
    let page_size = 1 << tree.page_shift;
    let (extents, lost) = read_extents(dump, &tree)?;
    let Some(layout) = ExtentLayout::choose(&extents, page_size) else {
        return give_up("has extents of no known layout");
    };

    let mut instance = Instance::new(Allocator::Jemalloc);
    let padding = if extents.iter().any(Extent::is_offset) { page_size } else { 0 };
    let progress = dump.context.progress("Reading jemalloc's extents", extents.len() as u64);
    let at_hand = AtHand::of(dump, &base);
    let is_in_flight = |extent: &Extent| at_hand.points_into(extent.descriptor());
    instance.in_flight = extents.iter().filter(|it| is_in_flight(it)).map(|it| it.pages).collect();
    let contents_of = |extent: &Extent| match extent.contents(memory, &layout, padding) {
        Contents::Unsound if is_in_flight(extent) => extent.as_free(),
        contents => contents,
    };
    let shelved = |extent| {
        let mut contents = contents_of(extent);
        if let Contents::Blocks(run) = &mut contents {
            run.shelve(&dump.context)?;
        }
        Ok(contents)
    };
    let contents = parallel::try_map(parallel::shares(&extents), |share| {
        progress.advance(share.len() as u64)?;
        share.iter().map(shelved).collect::<Result<Vec<_>>>()
    });
    let unsound = add_extents(&mut instance, &extents, contents?.into_iter().flatten());
    instance.claim(rest_of_huge_pages(dump, &extents, &layout), UNUSED, Role::Reserve);
    if lost || unsound {
        let message = "some of jemalloc's extents are damaged or not in the core, and are left out";
        instance.caveats.push(Caveat::Missing(message.into()));
    }
    let has_caches = tcache::mark(dump, &pointers, (&base, &tree), &at_hand, &mut instance)?;
    instance.facts.push(format!(
        "The jemalloc of {}, found by its radix tree at {:#x}, is laid out as {}, with pages of {} \
         KiB and a quantum of {} bytes. {}",
        module.name(),
        tree.root.start,
        layout.name,
        page_size >> 10,
        layout.quantum,
        if has_caches { "Its thread caches were read." } else { "It has no thread caches." },
    ));
    instance.claim(base, "jemalloc metadata", Role::Metadata);
    Ok(instance)
}

/// The extents in address order, and whether the tree names others that cannot be read.
fn read_extents(dump: &Dump, tree: &PageTable) -> Result<(Vec<Extent>, bool)> {
    let (mut extents, mut lost) = (Vec::<Extent>::new(), !tree.is_whole(&dump.memory));
    let is_mapped = |address| dump.memory.mapping_at(address).is_some();
    for (page, entry) in tree.pages(dump)? {
        if entry & ENTRY_ADDRESS == 0 || extents.last().is_some_and(|last| page < last.pages.end) {
            continue;
        }
        match Extent::read(&dump.memory, entry, 1 << tree.page_shift) {
            // A thread is splitting or merging it.
            Some(extent) if extent.pages.start != page => {}
            Some(extent) if is_mapped(extent.pages.end - 1) => extents.push(extent),
            _ => lost = true,
        }
    }
    Ok((extents, lost))
}

fn rest_of_huge_pages(dump: &Dump, extents: &[Extent], layout: &ExtentLayout) -> Vec<Span> {
    let mut huge_pages: Vec<Span> = extents.iter().filter_map(|it| it.huge_page(layout)).collect();
    huge_pages.dedup();
    huge_pages
        .retain(|page| dump.memory.mapping_at(page.start).is_some_and(|it| it.span.covers(*page)));
    let taken: Vec<Span> = extents.iter().map(|extent| extent.pages).collect();
    huge_pages.into_iter().flat_map(|page| page.subtract(&taken)).collect()
}

/// Returns whether any extent was unsound.
fn add_extents(
    instance: &mut Instance,
    extents: &[Extent],
    contents: impl Iterator<Item = Contents>,
) -> bool {
    let mut arenas = BTreeMap::<u64, (Addr, Vec<Span>)>::new();
    let (mut occupied, mut purged, mut unsound) = (Vec::new(), Vec::new(), Vec::new());
    for (extent, contents) in extents.iter().zip(contents) {
        match contents {
            Contents::Blocks(run) => {
                // An arena goes by the address of its first extent.
                let (address, spans) =
                    arenas.entry(extent.arena()).or_insert((extent.pages.start, Vec::new()));
                spans.push(extent.pages);
                occupied.push(extent.pages);
                instance.runs.push(run.in_arena(*address));
            }
            Contents::Purged => purged.push(extent.pages),
            Contents::Unsound => unsound.push(extent.pages),
        }
    }
    marking::sort_runs(&mut instance.runs);
    let arena = |(address, spans)| Arena::of(address, Span::merge(spans));
    instance.arenas = arenas.into_values().map(arena).collect();
    let any_unsound = !unsound.is_empty();
    instance.claim(occupied, "jemalloc extents", Role::Blocks);
    instance.claim(purged, UNUSED, Role::Reserve);
    instance.claim(unsound, "jemalloc memory, not decoded", Role::Undecoded);
    any_unsound
}
