//! A few bytes for each anonymous page, by which two versions of it tell what changed.

use std::hash::Hasher;

use twox_hash::XxHash64;

use crate::base::{Addr, Result, Span, parallel};
use crate::dump::Dump;
use crate::heap::{Block, Heap};
use crate::objects::{Objects, ProcessImage};
use crate::snapshot::Snapshot;

const PAGES_AT_A_TIME: usize = 1024;
/// A full collection writes to every tracked object. So many pages of those may stay shared all the same.
const MOST_SPARED: usize = 4;

#[derive(Clone, Copy, Debug, Default)]
pub struct Print {
    pub page: Addr,
    /// Hashes of the collector's fields, and of all that is neither those nor a count.
    pub(super) collector: u32,
    pub(super) data: u32,
    /// The bytes that go with used blocks. All of a page that has no blocks.
    pub(super) used: u32,
    pub(super) has_counts: bool,
    pub(super) has_tracked: bool,
    pub is_shared: bool,
}

pub struct Prints {
    /// In address order.
    pub all: Vec<Print>,
    pub page_size: u64,
    /// A collector has been through all that was inherited.
    pub(super) is_swept: bool,
}

impl Prints {
    /// Of the pages in memory that the core has. `None` unless it has the kernel's figures.
    pub fn of(snapshot: &Snapshot) -> Result<Option<Prints>> {
        let (dump, page_size) = (&snapshot.dump, snapshot.dump.page_size());
        let Some((_, residency)) = dump.kernel_view() else { return Ok(None) };
        let (image, objects) = (snapshot.image()?, snapshot.objects()?);
        let stored = dump
            .memory
            .mappings()
            .iter()
            .map(|it| dump.memory.view(it.span).span().intersect(it.span));
        let runs = stored.flat_map(|span| residency.runs_in(span));
        let pages =
            runs.filter(|run| run.is_own() || run.is_shared_since_a_fork()).flat_map(|run| {
                let is_shared = run.is_shared_since_a_fork();
                let starts = (run.span.start..run.span.end).step_by(page_size as usize);
                starts.map(move |page| Print { page, is_shared, ..Print::default() })
            });
        let mut all: Vec<Print> = pages.collect();
        parallel::try_map(all.chunks_mut(PAGES_AT_A_TIME), |prints| {
            let mut bytes = Vec::new();
            prints.iter_mut().for_each(|print| print.take(image, objects, &mut bytes));
            dump.context.check()
        })?;
        let is_swept =
            all.iter().filter(|it| it.is_shared && it.has_tracked).count() <= MOST_SPARED;
        Ok(Some(Prints { all, page_size, is_swept }))
    }

    /// Whether the process shares any anonymous page.
    pub fn would_share(dump: &Dump) -> bool {
        dump.accounts.is_some() && dump.shares_since_a_fork(Span::new(0, Addr::MAX))
    }

    pub fn get(&self, page: Addr) -> Option<&Print> {
        Some(&self.all[self.all.binary_search_by_key(&page, |print| print.page).ok()?])
    }

    /// Only shared pages can yet be copied.
    pub fn of_shared_pages(mut self) -> Prints {
        self.all.retain(|print| print.is_shared);
        self.all.shrink_to_fit();
        self
    }
}

impl Print {
    fn take(&mut self, image: &ProcessImage, objects: &Objects, bytes: &mut Vec<u8>) {
        let view = image.dump.memory.view(Span::sized(self.page, image.dump.page_size()));
        let (page, mut collector) = (view.span(), XxHash64::default());
        view.bytes.clone_into(bytes);
        let within = |span: Span| match span.intersect(page) {
            part if part.is_empty() => 0..0,
            part => (part.start - page.start) as usize..(part.end - page.start) as usize,
        };
        self.used = page.len() as u32;
        for (block, extent) in extents(&image.heap, page) {
            if block.state.is_free() {
                self.used -= extent as u32;
                continue;
            }
            let headers = objects.model_of(block.id).and_then(|it| it.capabilities().headers);
            let Some(header) = headers.and_then(|it| it.header(&objects.labels, block)) else {
                continue;
            };
            let (count, links) = (within(header.count), within(header.collector));
            self.has_counts |= !count.is_empty();
            self.has_tracked |= header.is_tracked && !links.is_empty();
            collector.write(&bytes[links.clone()]);
            [count, links, within(header.cache)].into_iter().for_each(|it| bytes[it].fill(0));
        }
        (self.collector, self.data) =
            (collector.finish() as u32, XxHash64::oneshot(0, bytes) as u32);
    }
}

/// The blocks on a page, each with its bytes there and the overhead after it. These add up to the page.
pub(super) fn extents(heap: &Heap, page: Span) -> impl Iterator<Item = (Block, u64)> {
    let (mut blocks, mut start) = (heap.blocks_in(page).peekable(), page.start);
    std::iter::from_fn(move || {
        let block = blocks.next()?;
        let end = blocks.peek().map_or(page.end, |next| next.span.start.clamp(start, page.end));
        Some((block, end - std::mem::replace(&mut start, end)))
    })
}
