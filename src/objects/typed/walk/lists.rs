//! The program's own linked lists. A pointer into the middle of one, or to its tail, takes no part of it.

use super::state::{Linking, Walk};
use crate::base::{Addr, Span};
use crate::declared::{Link, Slot, Strength, Typed};
use crate::heap::Block;
use crate::objects::Hold;
use crate::objects::typed::claims::Claim;

impl Walk<'_> {
    /// The addresses of a value's pointers to its own type, or to that of a link which is part of it.
    fn links_of(&self, value: Typed) -> impl Iterator<Item = Addr> + Clone {
        let program = self.program;
        let is_link = move |it: &&Slot| {
            it.is_pointer && [value.ty, it.record.1].contains(&program.declared_target(it.ty))
        };
        program
            .slots(value.ty)
            .iter()
            .filter(is_link)
            .map(move |it| value.address.wrapping_add(it.offset))
    }

    /// The first value that has a neighbour decides for its type.
    fn linking(&mut self, value: Typed) -> Linking {
        if let Some(known) = self.linkings.get(&value.ty) {
            return *known;
        }
        let (program, links) = (self.program, Vec::from_iter(self.links_of(value).take(3)));
        let linking = match links[..] {
            [_] => Linking::Single,
            [first, second] => {
                let leads_back = |(out, back): (Addr, Addr)| {
                    let next = program
                        .word(out)
                        .filter(|it| *it != 0 && !program.span(value).contains(*it))?;
                    // The links may lie inside the value, or point at its start.
                    let starts = [value.address, first];
                    let is_back = |start: &Addr| {
                        program.word(next.wrapping_add(back - start)) == Some(*start)
                    };
                    Some(starts.iter().any(is_back))
                };
                match [(first, second), (second, first)].into_iter().find_map(leads_back) {
                    Some(true) => Linking::Double,
                    Some(false) => Linking::Other,
                    None => return Linking::Other,
                }
            }
            _ => Linking::Other,
        };
        *self.linkings.entry(value.ty).or_insert(linking)
    }

    /// Whether it is the way on through a doubly linked list, which is followed to its end at once so
    /// that the list is not claimed from both ends.
    pub(super) fn leads_on(&mut self, link: Link, record: Typed) -> bool {
        self.linking(record) == Linking::Double && {
            let first = self.links_of(record).next().unwrap_or(link.holder);
            let earlier = self.program.word(first).and_then(|it| self.program.used_block(it));
            first == link.holder || earlier.is_none_or(|it| self.role(it).is_some())
        }
    }

    /// The node of the same list that has the word at `holder`.
    fn node_before(&self, holder: Addr, node: Block) -> Option<Block> {
        self.program.used_block(holder).filter(|it| self.role(*it) == self.role(node))
    }

    /// Of two plain pointers to a node deep in a list, only the list's own owns it. A node that was
    /// taken off a list still points at its head, so the second node is not deep enough.
    pub(super) fn prefer_the_list(&mut self, link: Link, known: Claim, node: Block) {
        let value =
            self.typing.value_in(self.labels, node).filter(|_| self.labels.info(node.id).is_linked);
        if value.is_none_or(|it| self.linking(it) == Linking::Other) {
            return;
        }
        let is_deep = |holder: Addr| {
            let before = self.node_before(holder, node);
            before.and_then(|it| self.node_before(self.typing.claim(it.id)?.holder, it)).is_some()
        };
        let loser = if is_deep(known.holder) {
            match self.node_before(link.holder, node) {
                Some(_) => None,
                None => self.borrower(link, node),
            }
        } else {
            let is_new =
                !self.is_past_the_variables && self.node_before(known.holder, node).is_none();
            (is_new && is_deep(link.holder) && self.is_apart(link.holder, node)).then(|| {
                self.typing
                    .set_claim(node.id, Claim { holder: link.holder, strength: Strength::Plain });
                known.holder
            })
        };
        loser.inspect(|holder| {
            self.typing.disown(Span::sized(*holder, self.program.word_size()), Hold::Weak)
        });
    }

    /// Whether it is the first or the last node of a doubly linked list.
    fn is_an_end(&mut self, node: Block) -> bool {
        self.typing.value_in(self.labels, node).is_some_and(|value| {
            self.linking(value) == Linking::Double
                && self.links_of(value).any(|link| self.program.word(link) == Some(0))
        })
    }

    /// The node at which the list was entered, and the pointer to it.
    fn entrance(&mut self, mut node: Block) -> Option<(Block, Addr)> {
        loop {
            self.patience = self.patience.checked_sub(1)?;
            let holder = self.typing.claim(node.id)?.holder;
            match self.node_before(holder, node) {
                Some(before) => node = before,
                None => return Some((node, holder)),
            }
        }
    }

    /// The pointer that only borrows, when `link` leads from outside to a node deep in a list. A doubly
    /// linked one may have been entered in its middle, or at its tail.
    fn borrower(&mut self, link: Link, node: Block) -> Option<Addr> {
        let is_a_variable = self.program.used_block(link.holder).is_none();
        let entrance = (is_a_variable && self.is_an_end(node)).then(|| self.entrance(node));
        let Some((first, entry)) = entrance.flatten() else { return Some(link.holder) };
        if !self.is_an_end(first) {
            self.typing
                .set_claim(node.id, Claim { holder: link.holder, strength: Strength::Plain });
            return Some(entry);
        }
        // A local takes nothing from static data, and may well be the owner.
        let is_static = |holder| self.image.dump.module_at(holder).is_some();
        Some(link.holder).filter(|holder| is_static(*holder) || !is_static(entry))
    }

    /// Whether the way to `holder` surely does not lead through `node`.
    fn is_apart(&mut self, holder: Addr, node: Block) -> bool {
        let mut above = self.program.used_block(holder);
        while let Some(block) = above {
            if block.id == node.id || self.patience == 0 {
                return false;
            }
            self.patience -= 1;
            above =
                self.typing.claim(block.id).and_then(|claim| self.program.used_block(claim.holder));
        }
        true
    }
}
