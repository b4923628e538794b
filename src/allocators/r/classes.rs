//! `R_GenHeap`: for each size class its pages, and the rings in which the collector keeps its nodes.

use crate::allocators::{Run, State};
use crate::base::{Addr, Span, chain, parallel};
use crate::dump::{Dump, Memory, Module};
use crate::runtimes::r::{CELL, NODE_SIZE, Node, VECTOR_HEADER, offset};

const RECORD_SIZE: u64 = 352;
const CLASSES: u64 = 8;
/// Each ring has a pointer in the record, to a head that is in the record too.
const OLD_HEADS: [u64; 2] = [32, 88];
const NEW_HEAD: u64 = 144;
const OLD_TO_NEW_HEADS: [u64; 2] = [216, 272];
/// The first free node in the ring of new ones.
const FREE: u64 = 24;
const OLD_COUNTS: [u64; 2] = [328, 332];
const NODE_COUNT: u64 = 336;
const PAGE_COUNT: u64 = 340;
const PAGES: u64 = 344;

/// A page is a link and then this many bytes of nodes.
const PAGE_LINK: u64 = 8;
const PAGE_DATA: u64 = 7952;
/// The cells of a vector in each class that has pages, after that of the other nodes.
const CELLS: [u64; 5] = [1, 2, 4, 8, 16];
pub const CUSTOM: usize = 6;
pub const LARGE: usize = 7;

#[derive(Clone, Copy)]
pub struct Class<'a> {
    memory: &'a Memory,
    record: Addr,
    pub number: usize,
}

pub fn find(dump: &Dump, library: &Module) -> Option<Span> {
    let memory = &dump.memory;
    let is_record = |at: Addr| {
        let mut heads = OLD_HEADS.into_iter().chain([NEW_HEAD]).zip(0..);
        heads.all(|(head, index)| memory.word_at(at, index) == at.checked_add(head))
    };
    let is_table =
        |at: Addr| (0..CLASSES).all(|class| is_record(at.saturating_add(class * RECORD_SIZE)));
    let mut words = memory.words_in(&library.data);
    let (start, _) =
        words.find(|(at, word)| word.wrapping_sub(*at) == OLD_HEADS[0] && is_table(*at))?;
    Some(Span::sized(start, CLASSES * RECORD_SIZE))
}

impl<'a> Class<'a> {
    pub fn all(memory: &'a Memory, table: Span) -> Vec<Class<'a>> {
        let class =
            |at| Class { memory, record: table.start + at * RECORD_SIZE, number: at as usize };
        (0..CLASSES).map(class).collect()
    }

    fn count(self, offset: u64) -> u64 {
        self.memory.u32(self.record.wrapping_add(offset)).unwrap_or(0).into()
    }

    pub fn nodes(self) -> u64 {
        self.count(NODE_COUNT)
    }

    /// `None` for a class without pages.
    fn node_size(self) -> Option<u64> {
        match self.number.checked_sub(1) {
            None => Some(NODE_SIZE),
            Some(at) => Some(VECTOR_HEADER + CELLS.get(at)? * CELL),
        }
    }

    /// Before 3.5 headers and pages were smaller. One page may be half-filled.
    pub fn has_known_layout(self) -> bool {
        let expected = |size: u64| self.count(PAGE_COUNT) * (PAGE_DATA / size);
        self.node_size()
            .is_none_or(|size| self.nodes().abs_diff(expected(size)) <= PAGE_DATA / size)
    }

    /// Without their links, and the newest first.
    pub fn listed_pages(self) -> impl Iterator<Item = Span> + 'a {
        let first = self.memory.word(self.record.wrapping_add(PAGES)).unwrap_or(0);
        let pages = chain(first, move |page| self.memory.word(page));
        pages.map(|page| Span::sized(page.saturating_add(PAGE_LINK), PAGE_DATA))
    }

    /// Those that are whole and disjoint, in address order.
    fn pages(self) -> Vec<Span> {
        let pages = self.listed_pages();
        let mut pages: Vec<Span> =
            pages.filter(|it| self.memory.bytes(it.start, it.len()).is_some()).collect();
        pages.sort_unstable();
        pages.dedup_by(|next, kept| next.start < kept.end);
        pages
    }

    /// The nodes that have survived a collection are in use, and as yet all others free.
    pub fn runs(self) -> Vec<Run> {
        let Some(size) = self.node_size() else { return Vec::new() };
        let run = |page: &Span| {
            let view = self.memory.view(*page);
            let is_old =
                |at: u64| Node::within(view, page.start + at * size).is_some_and(Node::is_marked);
            let states =
                (0..PAGE_DATA / size).map(|at| if is_old(at) { State::Used } else { State::Free });
            Run::slab(page.start, size, size, states.collect())
        };
        let runs = parallel::map(parallel::shares(&self.pages()), |pages| {
            pages.iter().map(run).collect::<Vec<_>>()
        });
        runs.into_iter().flatten().collect()
    }

    /// A page may be half-made.
    pub fn lacks_pages(self, runs: &[Run]) -> bool {
        runs.len() as u64 + 1 < self.count(PAGE_COUNT)
    }

    /// Marks the nodes that were made since the last collection. It fails if the marks, the ring and the
    /// counts disagree, as they do during one.
    pub fn mark_new(self, runs: &mut [Run]) -> Option<()> {
        let marked: u64 = runs
            .iter()
            .map(|run| run.measure(0..run.states.len(), |it| it == State::Used).count)
            .sum();
        let old: u64 = OLD_COUNTS.into_iter().map(|offset| self.count(offset)).sum();
        let first_free =
            self.memory.word(self.record.wrapping_add(FREE)).filter(|_| marked == old)?;
        let (mut node, mut run) = (self.next(self.record.wrapping_add(NEW_HEAD))?, 0);
        while node != first_free {
            if !runs.get(run)?.span().contains(node) {
                run = Span::search(runs, node, Run::span)?;
            }
            let index = runs[run].find(node).filter(|at| runs[run].states[*at] == State::Free)?;
            runs[run].states[index] = State::Used;
            node = self.next(node)?;
        }
        Some(())
    }

    /// Of a class without pages, in which no node is free.
    pub fn members(self) -> Vec<Addr> {
        let heads = OLD_HEADS.into_iter().chain(OLD_TO_NEW_HEADS).chain([NEW_HEAD]);
        let rings = heads.map(|head| chain(self.record.wrapping_add(head), |node| self.next(node)));
        rings.flat_map(|ring| ring.skip(1)).collect()
    }

    fn next(self, node: Addr) -> Option<Addr> {
        self.memory.word(node.checked_add(offset::NEXT)?)
    }
}
