//! An extent (`edata_t`, earlier `extent_t`): pages that are a slab, one large block, or unused.

use crate::allocators::{Run, State};
use crate::base::{Addr, Span, align_down};
use crate::dump::Memory;

/// An entry of the radix tree has the size class above the address, and flags below it. One that
/// was cleared keeps a class.
pub const ENTRY_ADDRESS: u64 = 0xffff_ffff_ffe0;
const ENTRY_CLASS_SHIFT: u32 = 48;

const ADDRESS: u64 = 8;
const SIZE: u64 = 16;
const BITMAP: u64 = 64;
/// With larger pages the bitmap makes it longer.
const DESCRIPTOR_SIZE: u64 = 128;
const ARENA_BITS: u32 = 12;
const CLASS_BITS: u32 = 8;

/// From 5.3, set in an extent that the huge page allocator cut from one of its pages.
const FROM_HUGE_PAGE: u64 = 1 << 14;
const HUGE_PAGE: u64 = 2 << 20;

const ACTIVE: u64 = 0;
/// Purged, or never used. Dirty and muzzy extents, which come between, are still resident.
const RETAINED: u64 = 3;

/// How a build packs `e_bits`, and how far apart its smallest size classes are.
#[derive(Clone, Copy)]
pub struct ExtentLayout {
    pub name: &'static str,
    state_shift: u32,
    class_shift: u32,
    pub quantum: u64,
    has_huge_pages: bool,
}

const LAYOUTS: [ExtentLayout; 3] = [
    ExtentLayout {
        name: "5.0",
        state_shift: 15,
        class_shift: 17,
        quantum: 16,
        has_huge_pages: false,
    },
    ExtentLayout {
        name: "5.1 and 5.2",
        state_shift: 16,
        class_shift: 18,
        quantum: 16,
        has_huge_pages: false,
    },
    ExtentLayout {
        name: "5.3",
        state_shift: 17,
        class_shift: 20,
        quantum: 16,
        has_huge_pages: true,
    },
];

#[derive(Clone, Copy)]
pub struct Extent {
    descriptor: Addr,
    bits: u64,
    /// Stale once the extent is freed.
    class_in_tree: u64,
    /// A large block starts at a random offset in the first page.
    start: Addr,
    pub pages: Span,
}

pub enum Contents {
    Blocks(Run),
    Purged,
    Unsound,
}

impl Extent {
    pub fn read(memory: &Memory, entry: u64, page_size: u64) -> Option<Extent> {
        let descriptor = entry & ENTRY_ADDRESS;
        let view = memory.around(descriptor)?;
        let start = view.u64(descriptor + ADDRESS)?;
        let size = align_down(view.u64(descriptor + SIZE)?, page_size);
        let pages = Span::sized(align_down(start, page_size), size);
        let (bits, class_in_tree) = (view.u64(descriptor)?, entry >> ENTRY_CLASS_SHIFT);
        (size > 0).then_some(Extent { descriptor, bits, class_in_tree, start, pages })
    }

    pub fn descriptor(&self) -> Span {
        Span::sized(self.descriptor, DESCRIPTOR_SIZE)
    }

    /// The huge page that it was cut from, whose free parts are in no extent.
    pub fn huge_page(&self, layout: &ExtentLayout) -> Option<Span> {
        (layout.has_huge_pages && self.bits & FROM_HUGE_PAGE != 0)
            .then(|| Span::sized(align_down(self.start, HUGE_PAGE), HUGE_PAGE))
    }

    pub fn arena(&self) -> u64 {
        self.bits % (1 << ARENA_BITS)
    }

    fn is_slab(&self) -> bool {
        self.bits >> ARENA_BITS & 1 == 1
    }

    pub fn is_offset(&self) -> bool {
        self.start != self.pages.start
    }

    /// `padding` is the page that makes room for the random offset, unless that is turned off.
    pub fn contents(&self, memory: &Memory, layout: &ExtentLayout, padding: u64) -> Contents {
        match (layout.state(self), layout.size(layout.class(self))) {
            (RETAINED, _) => Contents::Purged,
            (ACTIVE, Some(size)) if self.is_slab() => {
                self.slab(memory, size).map_or(Contents::Unsound, Contents::Blocks)
            }
            // From 5.3.1 a large block is whole pages, and may be smaller than its class.
            (ACTIVE, Some(size)) => {
                let size = size.min(self.pages.len().saturating_sub(padding));
                Contents::Blocks(Run::single(self.start, size, State::Used))
            }
            // What is active and has no class is cached, or on its way into a block or out of one.
            _ => self.as_free(),
        }
    }

    pub fn as_free(&self) -> Contents {
        Contents::Blocks(Run::single(self.pages.start, self.pages.len(), State::Free))
    }

    fn slab(&self, memory: &Memory, size: u64) -> Option<Run> {
        // The largest pages, 64 KiB, hold no more blocks of the smallest class.
        let count = Some(self.pages.len() / size).filter(|count| (1..=8192).contains(count))?;
        let bitmap = memory.bytes(self.descriptor + BITMAP, count.div_ceil(8))?;
        let state =
            |n: usize| if bitmap[n / 8] >> (n % 8) & 1 == 1 { State::Free } else { State::Used };
        Some(Run::slab(self.pages.start, size, size, (0..count as usize).map(state).collect()))
    }
}

impl ExtentLayout {
    /// The layout that most extents in use bear out, unless as many as half contradict it.
    pub fn choose(extents: &[Extent], page_size: u64) -> Option<ExtentLayout> {
        let layouts = LAYOUTS
            .iter()
            .flat_map(|layout| [8, 16].map(|quantum| ExtentLayout { quantum, ..*layout }));
        let tally = |layout: ExtentLayout| {
            let (mut for_it, mut against, mut exact) = (0usize, 0usize, 0usize);
            for extent in extents.iter().filter(|extent| layout.is_in_use(extent)) {
                let fits = layout.fits_exactly(extent, page_size);
                // An extent in use has its class in `e_bits` as well as in the radix tree.
                if layout.class(extent) == extent.class_in_tree && (fits || !extent.is_slab()) {
                    (for_it, exact) = (for_it + 1, exact + usize::from(fits));
                } else {
                    against += 1;
                }
            }
            (against == 0 || for_it > against).then_some(((for_it, exact), layout))
        };
        layouts.filter_map(tally).max_by_key(|(score, _)| *score).map(|(_, layout)| layout)
    }

    /// A freed slab keeps its flag, and in a cache of extents it even stays active.
    fn is_in_use(&self, extent: &Extent) -> bool {
        self.state(extent) == ACTIVE && self.size(self.class(extent)).is_some()
    }

    fn class(&self, extent: &Extent) -> u64 {
        (extent.bits >> self.class_shift) % (1 << CLASS_BITS)
    }

    /// A slab is the fewest pages that its blocks fill; a large block has one to spare at most.
    fn fits_exactly(&self, extent: &Extent, page_size: u64) -> bool {
        let Some(size) = self.size(self.class(extent)) else { return false };
        let shared_bits = size.trailing_zeros().min(page_size.trailing_zeros());
        if extent.is_slab() {
            size >> shared_bits == extent.pages.len() / page_size
        } else {
            extent.pages.len().wrapping_sub(size) <= page_size
        }
    }

    fn state(&self, extent: &Extent) -> u64 {
        (extent.bits >> self.state_shift) % (1 << (self.class_shift - self.state_shift))
    }

    /// Classes are 8 bytes, then the first four multiples of the quantum, then four to a doubling.
    fn size(&self, class: u64) -> Option<u64> {
        let Some(index) = class.checked_sub(u64::from(self.quantum > 8)) else { return Some(8) };
        let steps = if index < 4 { index + 1 } else { index % 4 + 5 };
        let doublings = (index / 4).saturating_sub(1);
        (doublings <= 44).then(|| (self.quantum * steps) << doublings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn size_classes_are_those_of_the_manual() {
        let sizes =
            |quantum| (0..14).filter_map(move |n| ExtentLayout { quantum, ..LAYOUTS[2] }.size(n));
        assert!(sizes(16).eq([8, 16, 32, 48, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320]));
        assert!(sizes(8).eq([8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192]));
        assert_eq!(LAYOUTS[2].size(232), None);
    }
}
