//! Copied pages with their causes, and the variables that lie on them.

use std::collections::BTreeMap;

use super::prints::{Print, Prints, extents};
use crate::analysis::copies::{CopiedRow, Copies, CopyCause};
use crate::analysis::paths::Path;
use crate::analysis::retainers::{Holders, Retainer};
use crate::base::{Addr, Result, Span};
use crate::graph::{Node, Root, static_root};
use crate::heap::Usage;
use crate::notation::NATIVE;
use crate::objects::ProcessImage;

/// Summed over all processes that copied them.
#[derive(Default)]
pub struct CopiedPages {
    /// By cause: the bytes that go with each page's used blocks, and those that stayed free.
    used: [BTreeMap<Addr, u64>; 3],
    free: [u64; 3],
}

/// The same page in two versions.
#[derive(Clone, Copy)]
pub(super) struct Versions<'a> {
    pub original: &'a Print,
    pub copy: &'a Print,
    /// The one of the core whose variables will be named.
    pub named: &'a Print,
}

impl CopiedPages {
    /// The pages of one process that were shared, and no longer are.
    pub fn between(earlier: &Prints, later: &Prints) -> CopiedPages {
        let mut pages = CopiedPages::default();
        for original in earlier.all.iter().filter(|it| it.is_shared) {
            if let Some(copy) = later.get(original.page).filter(|it| !it.is_shared) {
                pages.add(Versions { original, copy, named: copy }, [earlier, later]);
            }
        }
        pages
    }

    /// Returns its copied bytes. What new blocks have taken of it is not among those.
    pub(super) fn add(&mut self, page: Versions<'_>, [originals, copies]: [&Prints; 2]) -> u64 {
        let Versions { original, copy, named } = page;
        // The links differ too if it was the original's collector that ran.
        let was_relinked = original.collector != copy.collector && !originals.is_swept;
        let cause = if original.data != copy.data {
            CopyCause::Writes
        } else if copy.has_tracked && copies.is_swept || was_relinked {
            CopyCause::Collector
        } else if copy.has_counts {
            CopyCause::Counts
        } else {
            CopyCause::Writes
        };
        let taken = copy.used.saturating_sub(original.used);
        let bytes = copies.page_size.saturating_sub(taken.into());
        let used = bytes.min(original.used.min(named.used).into());
        *self.used[cause as usize].entry(copy.page).or_default() += used;
        self.free[cause as usize] += bytes - used;
        bytes
    }

    pub fn bytes(&self) -> u64 {
        self.used.iter().flat_map(BTreeMap::values).chain(&self.free).sum()
    }

    pub fn name(&self, holders: Holders<'_>) -> Result<Copies> {
        let (image, mut copies) = (holders.paths.image, Copies::default());
        for cause in CopyCause::ALL {
            let row = |place, bytes| {
                let (by_cause, language) =
                    (CopyCause::ALL.map(|it| bytes * u64::from(it == cause)), &NATIVE);
                CopiedRow { place, type_name: None, length: None, language, blocks: 0, by_cause }
            };
            let (weights, outside) = spread(holders, &self.used[cause as usize]);
            let of_retainer = |it: Retainer| {
                let block = it.head.address.and_then(|address| image.heap.find(address));
                let objects = holders.paths.objects;
                let own = block.map(|id| objects.language(objects.labels.type_of(id)));
                let managed = objects.offering(|it| it.headers).map(|(language, _)| language);
                CopiedRow {
                    type_name: it.head.type_name,
                    length: it.lengths.1.filter(|_| it.node.is_some()),
                    language: managed.max_by_key(|it| Some(*it) == own).unwrap_or(&NATIVE),
                    blocks: it.amount.count.max(0) as u64,
                    ..row(Some(it.shape), it.amount.bytes.max(0) as u64)
                }
            };
            copies.add(holders.weighed_retainers(weights)?.into_iter().map(of_retainer));
            copies.add(outside.into_iter().map(|(place, bytes)| row(Some(place), bytes)));
            copies.add([row(None, self.free[cause as usize])]);
        }
        Ok(copies)
    }
}

/// Each page's bytes go to its used blocks by their size, or else to its place outside the heap.
fn spread(
    holders: Holders<'_>,
    pages: &BTreeMap<Addr, u64>,
) -> (Vec<(Node, u64)>, BTreeMap<Path, u64>) {
    let (image, ownership) = (holders.paths.image, holders.paths.ownership);
    let (mut weights, mut outside, mut on_page) =
        (Vec::<(Node, u64)>::new(), BTreeMap::new(), Vec::new());
    for (&page, &bytes) in pages.iter().filter(|(_, bytes)| **bytes > 0) {
        let blocks = extents(&image.heap, Span::sized(page, image.dump.page_size()));
        on_page.extend(blocks.filter_map(|(it, extent)| Some((ownership.node(it.id)?, extent))));
        let used: u64 = on_page.iter().map(|(_, extent)| extent).sum();
        if used == 0 {
            *outside.entry(place_of(image, page).into()).or_default() += bytes;
        }
        for (node, extent) in on_page.drain(..) {
            let share = (bytes * extent).checked_div(used).unwrap_or(0);
            match weights.last_mut() {
                Some((last, sum)) if *last == node => *sum += share,
                _ => weights.push((node, share)),
            }
        }
    }
    (weights, outside)
}

/// A static variable is named if it has the whole page.
fn place_of(image: &ProcessImage, page: Addr) -> Root {
    let (dump, last) = (&image.dump, page.saturating_add(image.dump.page_size() - 1));
    let Some(module) = dump.module_at(page) else {
        let usage = image.ranges.region_at(page).map(|it| it.usage);
        let known = usage.filter(|it| *it != Usage::Unknown);
        return Root::Range(known.map(|it| image.ranges.label(dump, it)));
    };
    let fills_it = image.symbols.symbol_at(page).is_some_and(|it| it.span.contains(last));
    let variable = fills_it.then(|| static_root(image, page)).flatten();
    let whole = variable.map(|root| root.whole().unwrap_or(root));
    whole.unwrap_or_else(|| Root::Statics { module: module.name().into() })
}
