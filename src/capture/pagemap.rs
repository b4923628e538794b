//! Asks the kernel which pages a process has, without touching any.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::procfs::Task;
use super::region::Region;
use super::system::scan_pages;
use crate::base::{Context, Span};
use crate::dump::format::PageRun;

/// The bits of an entry, and what each becomes in the note.
const ENTRY_BITS: [(u32, u64); 5] = [
    (63, PageRun::PRESENT),
    (62, PageRun::SWAPPED),
    (61, PageRun::FILE),
    (58, PageRun::GUARD),
    (56, PageRun::EXCLUSIVE),
];
const ENTRY_SIZE: u64 = 8;
const ENTRIES_AT_ONCE: u64 = 8192;

pub struct Pagemap {
    file: File,
    page_size: u64,
    context: Context,
}

impl Pagemap {
    /// Sandboxed kernels lack it.
    pub fn open(thread: Task, context: Context) -> Option<Pagemap> {
        let page_size = rustix::param::page_size() as u64;
        let pagemap = Pagemap { file: thread.open("pagemap").ok()?, page_size, context };
        pagemap.entries(Span::sized(0, page_size)).map(|_| pagemap)
    }

    /// The pages and guards in `span` of the region, in address order, but not the page of zeros.
    pub fn runs(&self, region: &Region, span: Span) -> Option<Vec<PageRun>> {
        if !region.may_have_pages {
            return Some(Vec::new());
        }
        match scan_pages(&self.file, span) {
            // Reading entries takes a sixth of the pause, and here the sums tell what they would.
            Ok(occupied) if has_only_its_own(region, &occupied) => {
                let flags = PageRun::PRESENT | PageRun::EXCLUSIVE;
                Some(occupied.into_iter().map(|span| PageRun { span, flags }).collect())
            }
            Ok(occupied) => self.read(&occupied, |_| true),
            // Before Linux 6.7 every entry must be read, and a reserve may have billions.
            Err(_) if region.held_bytes() == 0 => Some(Vec::new()),
            Err(_) => self.read(&[span], |flags| !is_zero_page(region, flags)),
        }
    }

    /// `spans` are sorted and disjoint.
    fn read(&self, spans: &[Span], is_wanted: impl Fn(u64) -> bool) -> Option<Vec<PageRun>> {
        let (mut runs, step) = (Vec::<PageRun>::new(), ENTRIES_AT_ONCE * self.page_size);
        for span in spans {
            for start in (span.start..span.end).step_by(step as usize) {
                self.context.check().ok()?;
                let entries = self.entries(Span::sized(start, step).intersect(*span))?;
                for (index, entry) in (0..).zip(entries).filter(|(_, entry)| *entry != 0) {
                    let span = Span::sized(start + index * self.page_size, self.page_size);
                    match (runs.last_mut(), flags_of(entry)) {
                        (_, flags) if flags == 0 || !is_wanted(flags) => {}
                        (Some(last), flags)
                            if last.span.end == span.start && last.flags == flags =>
                        {
                            last.span.end = span.end;
                        }
                        (_, flags) => runs.push(PageRun { span, flags }),
                    }
                }
            }
        }
        Some(runs)
    }

    fn entries(&self, span: Span) -> Option<Vec<u64>> {
        let mut entries = vec![0; (span.len() / self.page_size) as usize];
        let position = span.start / self.page_size * ENTRY_SIZE;
        self.file.read_exact_at(bytemuck::cast_slice_mut(&mut entries), position).ok()?;
        Some(entries)
    }
}

fn has_only_its_own(region: &Region, occupied: &[Span]) -> bool {
    let (bytes, resident) =
        (occupied.iter().map(|it| it.len()).sum::<u64>(), region.smaps.resident());
    !region.has_file
        && [resident.rss, resident.private, region.smaps.bytes(&["Anonymous"])] == [bytes; 3]
}

fn flags_of(entry: u64) -> u64 {
    let flags = ENTRY_BITS.iter().map(|(bit, flag)| (entry >> bit & 1) * flag).sum();
    // The kernel keeps a guard as an entry of swap.
    if flags & PageRun::GUARD != 0 { PageRun::GUARD } else { flags }
}

/// The page of zeros looks like one that a fork shares, so it shows only where none is shared.
fn is_zero_page(region: &Region, flags: u64) -> bool {
    let is_huge_zero_page = flags == PageRun::PRESENT | PageRun::FILE && !region.has_file;
    region.is_anonymous()
        && (is_huge_zero_page || flags == PageRun::PRESENT && !region.has_shared_pages())
}
