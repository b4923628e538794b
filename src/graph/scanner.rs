//! Reads the references of a block: exactly where a model knows its type, blindly elsewhere.

use crate::base::{Addr, BitSet, Span};
use crate::dump::View;
use crate::heap::{AllocId, Block};
use crate::objects::{Hold, Objects, Owners, ProcessImage, References};

/// A pointer this far into a block is past any header or padding for alignment. It is doubtful,
/// because large blocks catch many half-overwritten pointers.
const DEEP: u64 = 0x1100;

/// What a scan needs to know of every block, as bits, so that most heaps' sets stay in the cache.
pub(super) struct Targets<'a> {
    pub live: &'a BitSet,
    /// The blocks that a blind pointer may hold in another way than by owning.
    judged: BitSet,
}

impl Targets<'_> {
    /// Brings the bits of scattered blocks into the cache, which a huge heap's sets outgrow.
    pub fn preload(&self, ids: &[u32]) {
        let bits = |id: usize| self.live.contains(id) ^ self.judged.contains(id);
        std::hint::black_box(ids.iter().fold(false, |all, id| all ^ bits(*id as usize)));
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
    extent: Span,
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

    /// Replaces the content of `out` with what `block` refers to.
    #[inline(always)]
    pub(super) fn references(&self, block: Block, out: &mut References) {
        out.exact.clear();
        out.blind.clear();
        let kind = self.objects.labels.type_of(block.id);
        match self.objects.model(kind) {
            Some(model) => model.references(&self.objects.labels, block, kind, out),
            None => out.blind.push(block.span),
        }
    }

    /// Calls `found` with the address and value of each word that is in the heap's range.
    #[inline(always)]
    pub(super) fn candidates(&self, view: View<'_>, mut found: impl FnMut(Addr, Addr)) {
        let (low, len) = (self.extent.start, self.extent.len());
        view.words().for_each(|(holder, word)| {
            if word.wrapping_sub(low) < len {
                found(holder, word);
            }
        });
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
        let labels = &self.objects.labels;
        let judges: Vec<bool> = labels.types().iter().map(|info| info.judges_pointers).collect();
        let (kinds, has_judges) = (&labels.column[..], judges.contains(&true));
        let judged = self.image.heap.select(|placed, index| {
            (has_judges && judges[kinds[placed.first as usize + index] as usize])
                | (placed.run.size(index) > DEEP)
        });
        Targets { live, judged }
    }

    /// As [`Scanner::judge`], without a look at the blocks that need none.
    #[inline]
    pub(super) fn hold(
        &self,
        targets: &Targets<'_>,
        holder: Addr,
        pointer: Addr,
        target: AllocId,
    ) -> Option<Hold> {
        if targets.judged[target.index()] {
            self.judge(holder, pointer, target)
        } else {
            Some(Hold::Owning)
        }
    }

    /// The live blocks that the words of `view` refer to, with each word's address.
    pub(super) fn scan(&self, view: View<'_>, targets: &Targets<'_>) -> Vec<(Addr, AllocId, Hold)> {
        let mut found = Vec::new();
        self.candidates(view, |holder, pointer| {
            if let Some(target) =
                self.image.heap.find(pointer).filter(|id| targets.live[id.index()])
            {
                found.extend(
                    self.hold(targets, holder, pointer, target).map(|hold| (holder, target, hold)),
                );
            }
        });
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
            self.candidates(piece, |holder, pointer| {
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
