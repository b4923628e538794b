//! Decides where each page is read from, so that the process gains none and unshares none.

use super::backing;
use super::region::Region;
use super::source::{Route, Source};
use crate::base::{Order, Span};
use crate::dump::format::PageRun;

#[derive(Default)]
pub struct Survey {
    /// All that the process has of the region, if the kernel tells.
    pages: Option<Vec<PageRun>>,
    /// What may hold anything but zeros, in address order.
    pub pieces: Vec<(Span, Route)>,
    /// What could be read only by making the process grow.
    pub left_out: Vec<Span>,
}

impl Survey {
    /// Looks at the pages in `span`, and plans to read those in `wanted`.
    pub fn of(source: &Source, region: &Region, span: Span, wanted: Span) -> Survey {
        let pages = source.pagemap.as_ref().and_then(|pagemap| pagemap.runs(region, span));
        let mut survey = Survey::default();
        match &pages {
            _ if wanted.is_empty() => {}
            Some(pages) => survey.plan(source, region, pages, wanted),
            None => survey.plan_blindly(source, region, wanted),
        }
        survey.pieces.retain(|(span, _)| !span.is_empty());
        survey.pieces.order_by_key(|(span, _)| *span);
        Survey { pages, ..survey }
    }

    fn plan(&mut self, source: &Source, region: &Region, pages: &[PageRun], wanted: Span) {
        for run in pages.iter().filter(|run| run.is_held()) {
            let (span, route) = (run.span.intersect(wanted), route_to(region, run));
            match self.pieces.last_mut() {
                Some((last, way)) if last.end == span.start && *way == route => last.end = span.end,
                _ => self.pieces.push((span, route)),
            }
        }
        if !region.is_anonymous() {
            let known = Span::merge(pages.iter().map(|run| run.span).collect());
            self.plan_absent(source, region, wanted, &known);
        }
    }

    /// Without `pagemap`, only the sums in `smaps` are known.
    fn plan_blindly(&mut self, source: &Source, region: &Region, wanted: Span) {
        let has_own_pages = region.is_touched() && !region.is_shared;
        if region.is_anonymous() {
            // Reading an untouched page maps the kernel's page of zeros, which costs next to nothing.
            self.pieces.extend((region.held_bytes() > 0).then_some((wanted, Route::Process)));
        } else if region.held_bytes() >= region.span.len() || has_own_pages && region.is_of_module {
            self.pieces.push((wanted, Route::Process));
        } else if has_own_pages {
            self.left_out.push(wanted);
        } else {
            self.plan_absent(source, region, wanted, &[]);
        }
    }

    /// The pages that the process lacks are its file's, where others may have written.
    fn plan_absent(&mut self, source: &Source, region: &Region, wanted: Span, known: &[Span]) {
        let absent = wanted.subtract(known);
        if absent.is_empty() {
            return;
        }
        match region.has_file.then(|| source.files.open(region)).flatten() {
            Some(file) => {
                let data = backing::data_in(&file, region, wanted);
                let parts = data.into_iter().flat_map(|data| data.subtract(known));
                self.pieces.extend(parts.map(|part| (part, Route::File)));
            }
            // Such as a library that an upgrade replaced. No core is of use without its headers
            // and variables, and its pages exist already or can be dropped again.
            None if region.is_of_module || !region.has_file => {
                self.pieces.extend(absent.into_iter().map(|part| (part, Route::Process)));
            }
            None => self.left_out = absent,
        }
    }

    /// The region's part of heapcore's note.
    pub fn recorded(&self) -> Option<Vec<PageRun>> {
        let left_out = self.left_out.iter().map(|&span| PageRun { span, flags: PageRun::LEFT_OUT });
        let mut runs: Vec<PageRun> = self.pages.as_ref()?.iter().copied().chain(left_out).collect();
        runs.order_by_key(|run| run.span);
        Some(runs)
    }

    /// Whether the core would have only zeros for pages that the process has.
    pub fn is_futile(&self) -> bool {
        self.pages.is_none() && !self.left_out.is_empty()
    }
}

/// Pinning a page that a fork shares gives the process a copy. So does pinning an exclusive part
/// of a huge page whose rest is shared, and `pagemap` does not show those.
fn route_to(region: &Region, run: &PageRun) -> Route {
    let is_all_its_own = !region.has_shared_pages() && run.has(PageRun::EXCLUSIVE);
    if region.is_shared || is_all_its_own { Route::Pinned } else { Route::Process }
}
