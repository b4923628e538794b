//! Values that are no block of their own: in pools, in static data, on stacks and in mappings.

use super::state::Walk;
use crate::base::Span;
use crate::declared::{Link, Strength};
use crate::heap::Block;
use crate::objects::Evidence;
use crate::objects::typed::claims::Role;
use crate::symbols::dwarf::Form;

const SMALLEST_POOL: u64 = 256;

impl Walk<'_> {
    /// Whether the program may place values of its own in it.
    pub(super) fn is_raw_memory(&self, block: Block) -> bool {
        match self.role(block) {
            Some(Role::Many { ty, is_text, .. }) => !is_text && self.program.is_byte(ty),
            Some(Role::Part(ty, _)) => {
                self.program.argument(ty, 0).is_some_and(|it| self.program.is_byte(it))
            }
            role => role.is_none(),
        }
    }

    /// Follows a pointer into static data, a stack or a mapping, where no block gets a type.
    pub(super) fn pass_outside(&mut self, link: Link) {
        let address = link.target.address;
        let is_writable =
            || self.image.dump.memory.mapping_at(address).is_some_and(|it| it.permissions.write);
        if self.program.layout(link.target.ty).has_pointers()
            && is_writable()
            && self.image.heap.find(address).is_none()
        {
            self.pass_through(link, None);
        }
    }

    /// Goes on from values that do not give their block its type, as in a pool.
    pub(super) fn pass_through(&mut self, Link { target, count, .. }: Link, block: Option<Block>) {
        let (program, count) = (self.program, count.unwrap_or(1));
        let span = Span::sized(target.address, program.size(target.ty).saturating_mul(count));
        let is_scanned = |block: Block| match self.role(block) {
            Some(Role::One { ty, offset }) => {
                let at = |slot: u64| block.span.start + offset + slot;
                let has_slot = || {
                    program
                        .slots(ty)
                        .iter()
                        .any(|it| Span::sized(at(it.offset), program.size(it.ty)).overlaps(span))
                };
                at(0) == target.address || has_slot()
            }
            _ => !self.is_raw_memory(block),
        };
        let is_a_record = matches!(
            program.layout(target.ty).form,
            Form::Record(_) | Form::Variants(..) | Form::Pointer(_)
        );
        if !is_a_record
            || self.typing.passed(block, target.address).is_some()
            || block.is_some_and(|it| !it.span.covers(span) || is_scanned(it))
            || !target.address.is_multiple_of(program.layout(target.ty).alignment)
            || program.dump.memory.view(span).span() != span
            || !program.is_possible(target)
        {
            return;
        }
        self.typing.pass(block, target);
        if let Some(block) = block.filter(|it| it.span.len() >= SMALLEST_POOL) {
            let (ty, bytes) = self.pools.entry(block.span.start).or_insert((target.ty, 0));
            *bytes += if *ty == target.ty { span.len() } else { 0 };
        }
        self.add(target, count);
    }

    /// A block is a pool if several values of one type fill half of it.
    pub(super) fn name_pools(&mut self) {
        for (start, (ty, bytes)) in std::mem::take(&mut self.pools) {
            let is_full = |it: &Block| bytes >= it.span.len() / 2 && bytes > self.program.size(ty);
            if let Some(block) =
                self.program.used_block(start).filter(|it| is_full(it) && self.is_raw_memory(*it))
            {
                let strength =
                    self.typing.claim(block.id).map_or(Strength::Plain, |it| it.strength);
                self.typing.label(self.labels, block, Role::Pool(ty), strength, Evidence::Shape);
            }
        }
    }
}
