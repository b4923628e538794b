//! Reads the references of a block: exactly where a model knows its type, blindly elsewhere.

use std::ops::Range;

use crate::base::machine::prefetch_item;
use crate::base::{Addr, BitSet, Span, bits};
use crate::dump::View;
use crate::heap::{AllocId, Block};
use crate::objects::{Hold, Objects, Owners, ProcessImage, References};

/// A pointer this far into a block is past any header or padding for alignment. It is doubtful,
/// because large blocks catch many half-overwritten pointers.
const DEEP: u64 = 0x1100;

/// What a scan needs to know of every block, as bits, so that most heaps' sets stay in the cache.
pub(super) struct Targets<'a> {
    pub live: &'a BitSet,
    /// The live blocks that may refer to any.
    pub sources: BitSet,
    /// The blocks that a blind pointer may hold in another way than by owning.
    judged: BitSet,
}

impl Targets<'_> {
    #[inline(always)]
    pub fn prefetch(&self, id: u32) {
        prefetch_item(self.live.as_slice(), id as usize / bits::WORD);
        prefetch_item(self.judged.as_slice(), id as usize / bits::WORD);
    }

    #[inline(always)]
    pub fn is_judged(&self, id: u32) -> bool {
        bits::has(self.judged.as_slice(), id as usize)
    }
}

/// One pointer from a block into another block, used or free.
#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    pub target: Block,
    pub hold: Hold,
}

pub struct Scanner<'a> {
    pub image: &'a ProcessImage,
    pub objects: &'a Objects,
    pub(super) extent: Span,
    /// The allocators' own blocks, in order. Their pointers keep nothing alive.
    pub(super) bookkeeping: Vec<AllocId>,
}

impl<'a> Scanner<'a> {
    pub fn new(image: &'a ProcessImage, objects: &'a Objects) -> Scanner<'a> {
        let addresses = image.heap.instances.iter().flat_map(|instance| &instance.bookkeeping);
        let mut bookkeeping: Vec<_> = addresses.filter_map(|at| image.heap.find(*at)).collect();
        bookkeeping.sort_unstable();
        Scanner { image, objects, extent: image.heap.extent(), bookkeeping }
    }

    pub fn is_bookkeeping(&self, id: AllocId) -> bool {
        self.bookkeeping.binary_search(&id).is_ok()
    }

    #[inline]
    pub(super) fn has_bookkeeping(&self, ids: Range<usize>) -> bool {
        let next = self.bookkeeping.partition_point(|id| id.index() < ids.start);
        self.bookkeeping.get(next).is_some_and(|id| id.index() < ids.end)
    }

    /// Replaces the content of `out` with what `block` refers to.
    #[inline(always)]
    pub(super) fn references(&self, block: Block, out: &mut References) {
        out.exact.clear();
        out.blind.clear();
        out.are_counted = false;
        let kind = self.objects.labels.type_of(block.id);
        match self.objects.model(kind) {
            Some(model) => model.references(&self.objects.labels, block, kind, out),
            None => out.blind.push(block.span),
        }
    }

    /// How a pointer that was found blindly holds its target, if at all.
    pub(super) fn judge(&self, holder: Addr, pointer: Addr, target: AllocId) -> Option<Hold> {
        let (labels, model) = (&self.objects.labels, self.objects.model_of(target));
        if labels.info(target).owners == Owners::Sole {
            let is_owner = model.and_then(|it| it.sole_owner(target)) == Some(holder);
            return Some(if is_owner { Hold::Owning } else { Hold::Weak });
        }
        let block = self.image.heap.block(target);
        let hold = match model {
            Some(model) if labels.info(target).judges_pointers => {
                model.judge(labels, holder, pointer, block)?
            }
            _ => Hold::Owning,
        };
        Some(if hold == Hold::Owning && pointer - block.span.start >= DEEP {
            Hold::Doubtful
        } else {
            hold
        })
    }

    pub(super) fn targets<'t>(&self, live: &'t BitSet) -> Targets<'t> {
        let (heap, labels) = (&self.image.heap, &self.objects.labels);
        let judges: Vec<bool> = labels.types().iter().map(|info| info.judges_pointers).collect();
        let judged = heap.select(&|placed, indexes, flags| {
            labels.flag(placed.ids(indexes.clone()), &judges, flags);
            placed.run.flag_larger(indexes, DEEP, flags);
        });
        let may_refer: Vec<bool> = labels.types().iter().map(|info| !info.is_leaf).collect();
        let mut sources = heap
            .select(&|placed, indexes, flags| labels.flag(placed.ids(indexes), &may_refer, flags));
        sources.intersect_with(live);
        self.objects.models().for_each(|model| model.drop_leaves(labels, &mut sources));
        Targets { live, sources, judged }
    }

    /// The live blocks that the words of `view` refer to, with each word's address.
    pub(super) fn scan(&self, view: View<'_>, targets: &Targets<'_>) -> Vec<(Addr, AllocId, Hold)> {
        let (mut probes, mut found) = (Vec::new(), Vec::new());
        view.each_word_in(self.extent, |holder, pointer| {
            if let Some(probe) = self.image.heap.probe(pointer) {
                probe.prefetch();
                probes.push((holder, pointer, probe));
            }
        });
        for (holder, pointer, probe) in probes {
            let Some(id) = probe.finish().filter(|id| targets.live[*id as usize]) else { continue };
            let target = AllocId(id);
            let hold = if targets.is_judged(id) {
                self.judge(holder, pointer, target)
            } else {
                Some(Hold::Owning)
            };
            found.extend(hold.map(|hold| (holder, target, hold)));
        }
        found
    }

    /// All of a block's pointers into other blocks. Unlike edges, they reach free blocks too.
    pub fn pointers(&self, source: Block) -> Vec<Pointer> {
        let mut references = References::default();
        self.references(source, &mut references);
        let link = |pointer, hold| {
            let target =
                self.image.heap.block_at(pointer).filter(|target| target.id != source.id)?;
            Some(Pointer { target, hold })
        };
        let mut pointers: Vec<Pointer> =
            references.exact.iter().filter_map(|(to, hold)| link(*to, *hold)).collect();
        for piece in references.blind.iter().flat_map(|span| self.image.dump.memory.pieces(*span)) {
            piece.each_word_in(self.extent, |holder, pointer| {
                let judged = |link: Pointer| {
                    Some(Pointer { hold: self.judge(holder, pointer, link.target.id)?, ..link })
                };
                pointers.extend(link(pointer, Hold::Owning).and_then(judged));
            });
        }
        pointers
    }
}

/// Cuts a long view into parts that threads can scan side by side.
pub fn slices(view: View<'_>) -> impl Iterator<Item = View<'_>> {
    const SLICE: u64 = 256 << 10;
    let span = view.span();
    (span.start / SLICE..span.end.div_ceil(SLICE))
        .map(move |n| view.clip(Span::sized(n * SLICE, SLICE)))
}
