//! Claims the blocks of a container, all at once from its header.

use super::preload::BATCH;
use super::state::Walk;
use crate::base::{Addr, Span, Totals};
use crate::declared::{Container, Fit, Part, Piece, Storage, Strength, Ty, Typed, fit};
use crate::heap::Block;
use crate::objects::typed::claims::{Claim, Role};
use crate::objects::{Evidence, Hold, Spare};

/// Less cannot hold a whole page.
const SMALLEST_LISTED_SPARE: u64 = 8 << 10;

impl Walk<'_> {
    /// `site` is the type of the value that the container is in.
    pub(super) fn enter(&mut self, header: Typed, container: &Container, site: Ty) {
        let program = self.program;
        let (own, mut firsts, mut items) = (program.span(header), [None; 2], 0);
        let (mut spare, mut listed) = (0, Vec::new());
        let is_text = container.storage.is_text();
        let mut apply = |walk: &mut Self, piece| {
            match piece {
                Piece::Block { holder, span, part } => {
                    let block = walk.claim_part(holder, span, Role::Part(header.ty, part))?;
                    if own.contains(holder) {
                        firsts = [block, firsts[0]];
                    }
                }
                Piece::Items { key, first, count } => {
                    key.inspect(|key| walk.add(*key, 1));
                    walk.add(first, count);
                    items += count;
                }
                Piece::Spare(span) => {
                    spare += span.len();
                    listed.extend((span.len() >= SMALLEST_LISTED_SPARE).then_some(span));
                    (!is_text).then(|| walk.typing.disown(span, Hold::Stale));
                }
                Piece::Dead(span) => walk.typing.disown(span, Hold::Stale),
            }
            Some(())
        };
        let mut pieces = std::mem::take(&mut self.pieces);
        let whole = program.tour(header, container, &mut |piece| {
            pieces.push(piece);
            if pieces.len() < BATCH {
                return Some(());
            }
            let starts = pieces.iter().filter_map(|it| {
                if let Piece::Block { span, .. } = it { Some(span.start) } else { None }
            });
            self.preload(starts);
            pieces.drain(..).try_for_each(|piece| apply(self, piece))
        });
        let whole = pieces.drain(..).try_for_each(|piece| apply(self, piece)).and(whole);
        self.pieces = pieces;
        for block in firsts.into_iter().flatten().filter(|_| whole.is_some()) {
            self.typing.set_length(block.id, Some(items).filter(|_| !is_text));
            // Growth by doubling leaves up to half of a vector empty, and more of a hash table.
            let is_a_table =
                matches!(container.storage, Storage::Swiss { .. } | Storage::Abseil { .. });
            let usual = items.saturating_mul(container.item.size).saturating_mul(if is_a_table {
                2
            } else {
                1
            });
            if spare > usual {
                let all = self
                    .typing
                    .spare
                    .entry((header.ty, site))
                    .or_insert_with(|| Spare::of(block.id));
                all.totals += Totals::one(spare);
                all.spans.append(&mut listed);
                all.largest = all.largest.max((spare, block.id));
            }
        }
    }

    /// `None` if the container is not what it seems. The part may also lie in a pool, and be no block.
    fn claim_part(&mut self, holder: Addr, span: Span, role: Role) -> Option<Option<Block>> {
        let Role::Part(ty, part) = role else { return None };
        let (block, claim) =
            (self.program.used_block(span.start), Claim { holder, strength: Strength::Unique });
        let word = self.program.word_size();
        // A node may end with its key's hash.
        let is_whole = |it: &Block| {
            let bytes = span.end - it.span.start;
            let sizes = [bytes, bytes.saturating_add(if part == Part::Node { word } else { 0 })];
            span.start - it.span.start <= 4 * word
                && sizes.iter().any(|bytes| fit(*bytes, *it, word) >= Fit::Loose)
        };
        let Some(block) = block.filter(is_whole) else {
            let has_room = match self.image.heap.block_at(span.start) {
                Some(host) => {
                    !host.state.is_free() && host.span.covers(span) && self.is_raw_memory(host)
                }
                None => self.image.dump.memory.view(span).span() == span,
            };
            return (has_room && self.typing.pass(None, Typed { address: span.start, ty }))
                .then_some(None);
        };
        // Each part is entered once, but for a second owner that is firmer.
        (self.is_open(block) && self.is_firmer(claim, block)).then(|| {
            self.typing.set_claim(block.id, claim);
            self.typing.label(self.labels, block, role, Strength::Unique, Evidence::Declared);
            Some(block)
        })
    }
}
