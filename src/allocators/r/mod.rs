//! R's heap: pages of small nodes, and large vectors. Each of those is a block of malloc's.

mod classes;

use classes::{CUSTOM, Class, LARGE};
use memchr::memmem;

use super::marking::sort_runs;
use super::{Allocator, Instance, Run, State};
use crate::base::units::commas;
use crate::base::{Addr, Caveat, Result, Span, Totals, parallel};
use crate::dump::{Dump, Memory};
use crate::runtimes::r::{self, CELL, Node, VECTOR_HEADER, offset};

const VERSION_TEXT: &[u8] = b"R version ";
/// The classes whose strings are as long as `R.version.string`.
const VERSION_CLASSES: std::ops::Range<usize> = 3..6;

/// It is made at the start, when the heap is small.
const FIRST_PAGES: usize = 1024;

pub fn decode(dump: &Dump, earlier: &[Instance]) -> Result<Vec<Instance>> {
    let memory = &dump.memory;
    let library = r::library(dump).filter(|_| memory.word_size() == 8);
    let Some(table) = library.and_then(|it| classes::find(dump, it)) else { return Ok(Vec::new()) };
    let (classes, mut instance) = (Class::all(memory, table), Instance::new(Allocator::R));
    let name = version(memory, &classes).map_or("This R".into(), |it| format!("R {it}"));
    if !classes.iter().all(|class| class.has_known_layout()) {
        instance.caveats.push(Caveat::Warning(format!(
            "{name} has a heap of a layout that is not known; that of 3.5 to 4.6 is"
        )));
        return Ok(vec![instance]);
    }
    instance.metadata.push(table);
    let paged = parallel::try_map(&classes[..CUSTOM], |class| {
        let mut runs = class.runs();
        let (are_missing, is_at_rest) =
            (class.lacks_pages(&runs), class.mark_new(&mut runs).is_some());
        dump.context.check().map(|()| (runs, are_missing, is_at_rest))
    })?;
    let (custom, mut large) = (classes[CUSTOM].members(), classes[LARGE].members());
    let is_at_rest = paged.iter().all(|it| it.2) && large.len() as u64 == classes[LARGE].nodes();
    if paged.iter().any(|it| it.1) {
        instance
            .caveats
            .push(Caveat::Missing("some of R's pages are not in the core, or are damaged".into()));
    } else if !is_at_rest {
        instance.caveats.push(Caveat::Warning(
            "R was in the middle of a collection, or its heap is damaged: its free nodes count as \
             garbage"
                .into(),
        ));
    }
    let mut runs: Vec<Vec<Run>> = paged.into_iter().map(|it| it.0).collect();
    if !is_at_rest {
        runs.iter_mut().flatten().for_each(|run| run.states.fill(State::Used));
        large = large_by_their_headers(memory, earlier);
    }
    runs.extend(
        [custom, large].map(|all| all.iter().filter_map(|at| vector(memory, *at)).collect()),
    );
    instance.facts.push(census(&name, &runs));
    instance.runs = runs.into_iter().flatten().collect();
    sort_runs(&mut instance.runs);
    Ok(vec![instance])
}

fn vector(memory: &Memory, address: Addr) -> Option<Run> {
    let size = Node::at(memory, address)?.capacity()?.checked_add(VECTOR_HEADER)?;
    memory.mapping_at(address.checked_add(size - 1)?)?;
    Some(Run::single(address, size, State::Used))
}

/// The collector takes a node out of its ring while it looks into it.
fn large_by_their_headers(memory: &Memory, earlier: &[Instance]) -> Vec<Addr> {
    let is_vector = |block: &Span| {
        let node = Node::at(memory, block.start).filter(|node| node.size_class() == LARGE);
        let size = node.and_then(|node| node.capacity()?.checked_add(VECTOR_HEADER));
        let is_linked = node
            .is_some_and(|it| Node::at(memory, it.field(offset::NEXT)).is_some() || it.is_marked());
        is_linked && size.is_some_and(|size| (block.len() / 2..=block.len()).contains(&size))
    };
    let runs = earlier.iter().filter(|it| !it.allocator.is_a_runtimes()).flat_map(|it| &it.runs);
    let used = runs.flat_map(|run| {
        (0..run.states.len()).filter(|at| !run.states[*at].is_free()).map(|at| run.block(at))
    });
    used.filter(is_vector).map(|block| block.start).collect()
}

/// In the units of `gc()`. `runs` are by class.
fn census(name: &str, runs: &[Vec<Run>]) -> String {
    let (mut nodes, mut cells) = (0u64, 0u64);
    for (class, runs) in runs.iter().enumerate() {
        for Totals { count, bytes } in runs.iter().map(|run| run.totals()[0]) {
            let data =
                if class == 0 || class == CUSTOM { 0 } else { bytes - count * VECTOR_HEADER };
            (nodes, cells) = (nodes + count, cells.saturating_add(data / CELL));
        }
    }
    format!("{name} uses {} Ncells and {} Vcells.", commas(nodes), commas(cells))
}

/// From `R.version.string`.
fn version(memory: &Memory, classes: &[Class<'_>]) -> Option<String> {
    let finder = memmem::Finder::new(VERSION_TEXT);
    let mut pages = classes[VERSION_CLASSES].iter().flat_map(|class| {
        class.listed_pages().collect::<Vec<_>>().into_iter().rev().take(FIRST_PAGES)
    });
    pages.find_map(|page| {
        let bytes = memory.view(page).bytes;
        finder.find_iter(bytes).find_map(|at| {
            let rest = &bytes[at + VERSION_TEXT.len()..];
            let len = rest.iter().take_while(|it| it.is_ascii_digit() || **it == b'.').count();
            (len > 0 && rest.get(len) == Some(&b' '))
                .then(|| String::from_utf8_lossy(&rest[..len]).into())
        })
    })
}
