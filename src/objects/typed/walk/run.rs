//! The order of the work, and what one pointer does to its block.

use super::preload::BATCH;
use super::state::{Queue, Walk};
use crate::base::{Result, Span};
use crate::declared::{Found, Link, Strength, Ty, Typed};
use crate::heap::Block;
use crate::objects::Hold;
use crate::objects::typed::claims::{Claim, Role, Typing};
use crate::objects::typed::placing::{self, Placed};
use crate::symbols::dwarf::Form;

/// So many links are put in the order of their addresses.
const SORTED: usize = 1 << 18;
const VALUES_BETWEEN_CHECKS: u64 = 1 << 12;

impl<'a> Walk<'a> {
    /// Scans a variable for the pointers that own, or else for all others.
    pub fn scan_for(&mut self, value: Typed, wants_owners: bool) {
        self.program.scan(value, &mut |found| {
            let is_plain = matches!(
                found,
                Found::Link(Link { strength: Strength::Plain, .. }, _) | Found::Union(..)
            );
            if is_plain != wants_owners {
                self.take(found, value.ty);
            }
        });
    }

    /// Goes on until only the links to `void` are left.
    pub fn run(&mut self) -> Result<()> {
        self.run_to(Queue::Doubtful)
    }

    pub fn run_through_void(&mut self) -> Result<()> {
        self.run_to(Queue::Void)
    }

    pub fn finish(mut self) -> Typing {
        self.name_pools();
        self.typing.finish();
        self.typing
    }

    fn run_to(&mut self, last: Queue) -> Result<()> {
        let mut sorted = Vec::new();
        self.catch_up()?;
        loop {
            let mut served = [Queue::Plain, Queue::Doubtful, Queue::Void]
                .into_iter()
                .take_while(|it| *it <= last);
            let Some(queue) = served.find(|it| !self.queues[*it as usize].is_empty()) else {
                return Ok(());
            };
            self.image.context().check()?;
            let waiting = &mut self.queues[queue as usize];
            sorted.extend(waiting.drain(..waiting.len().min(SORTED)));
            let mut order: Vec<_> =
                sorted.iter().map(|(link, _)| link.target.address).zip(0u32..).collect();
            order.sort_unstable();
            for batch in order.chunks(BATCH) {
                let targets = batch.iter().map(|(address, _)| *address);
                let blocks = self.preload(targets);
                let vacant = blocks.iter().flatten().filter(|it| self.is_vacant(**it));
                match queue {
                    Queue::Plain => self.touch(vacant.map(|it| Span::sized(it.span.start, 1))),
                    _ => {
                        let beyond = self.preload_targets(vacant.map(|it| it.span));
                        self.touch(beyond.into_iter().map(|it| Span::sized(it, 1)))
                    }
                }
                let links: Vec<_> = batch.iter().map(|(_, at)| sorted[*at as usize]).collect();
                for ((link, record), block) in links.into_iter().zip(blocks) {
                    self.follow_to(block, link, record, queue);
                    self.catch_up()?;
                }
            }
            sorted.clear();
        }
    }

    /// Does all that does not wait in a queue.
    #[inline]
    fn catch_up(&mut self) -> Result<()> {
        for done in 1u64.. {
            self.preload_pending();
            if let Some((value, count)) = self.pending.pop() {
                if count > 1 {
                    self.pending
                        .push((value.part(self.program.size(value.ty), value.ty), count - 1));
                }
                self.program.scan(value, &mut |found| self.take(found, value.ty));
            } else if let Some((link, record, queue)) = self.urgent.pop() {
                self.follow(link, record, queue);
            } else {
                break;
            }
            if done.is_multiple_of(VALUES_BETWEEN_CHECKS) {
                self.image.context().check()?;
            }
        }
        Ok(())
    }

    /// `site` is the type of the value that is being scanned.
    #[inline]
    fn take(&mut self, found: Found<'a>, site: Ty) {
        match found {
            Found::Link(link, record) if link.strength > Strength::Plain => {
                self.follow(link, record, Queue::Plain)
            }
            // As in an empty list, which points at itself.
            Found::Link(link, record) if link.target == record => {}
            Found::Link(link, record) => self.enqueue(link, record, Queue::Plain),
            Found::Union(union, record) => self.take_union(union, record, site),
            Found::Container(header, container) => self.enter(header, container, site),
            Found::Weak(span) => self.typing.disown(span, Hold::Weak),
            Found::Dead(span) => self.typing.disown(span, Hold::Stale),
        }
    }

    fn take_union(&mut self, union: Typed, record: Typed, site: Ty) {
        let Some(member) = self.program.union_member(union, record) else { return };
        self.program.scan(union.part(member.offset, member.kind), &mut |found| match found {
            // A pointer's length is a member of the record around the union.
            Found::Link(link, own) if self.program.is_pointer(own.ty) => {
                self.take(Found::Link(link, record), site)
            }
            other => self.take(other, site),
        });
    }

    #[inline]
    fn enqueue(&mut self, link: Link, record: Typed, queue: Queue) {
        match link.target.ty == record.ty && self.leads_on(link, record) {
            true => self.urgent.push((link, record, queue)),
            false => self.queues[queue as usize].push_back((link, record)),
        }
    }

    fn follow(&mut self, link: Link, record: Typed, queue: Queue) {
        self.follow_to(self.program.used_block(link.target.address), link, record, queue)
    }

    fn follow_to(&mut self, block: Option<Block>, link: Link, record: Typed, queue: Queue) {
        let Some(block) = block else {
            return self.pass_outside(link);
        };
        if !self.is_open(block) {
            return;
        }
        let claim = Claim { holder: link.holder, strength: link.strength };
        let known = self.typing.claim(block.id).filter(|it| it.holder != link.holder);
        match known.filter(|_| link.strength == Strength::Plain) {
            Some(Claim { strength: Strength::Counted, .. }) => {
                self.typing.disown(Span::sized(link.holder, self.program.word_size()), Hold::Weak)
            }
            Some(known @ Claim { strength: Strength::Plain, .. }) => {
                self.prefer_the_list(link, known, block)
            }
            _ => {}
        }
        let is_as_known =
            |offset| self.role(block) == Some(Role::One { ty: link.target.ty, offset });
        if link.strength == Strength::Plain
            && known.is_some()
            && is_as_known(link.target.address - block.span.start)
        {
            return;
        }
        let is_firmer = self.is_firmer(claim, block);
        if is_firmer && link.strength < Strength::Unique {
            self.typing.set_claim(block.id, claim);
        }
        let is_upgrade = is_firmer && link.strength > Strength::Plain && link.target.ty != Ty::VOID;
        if !is_upgrade && !self.may_retype(block, link) {
            return self.pass_through(link, Some(block));
        }
        let (program, layout) = (self.program, self.program.layout(link.target.ty));
        let placed = match queue {
            Queue::Plain if layout.size == 0 => Err(Some(Queue::Void)),
            Queue::Plain
                if matches!(layout.form, Form::Scalar(_)) && link.strength == Strength::Plain =>
            {
                self.role(block)
                    .is_none()
                    .then(|| placing::scalars(program, link, block))
                    .flatten()
                    .ok_or(None)
            }
            Queue::Plain => {
                placing::plainly(&mut self.inference, link, block).ok_or(Some(Queue::Doubtful))
            }
            Queue::Doubtful => {
                placing::with_care(&mut self.inference, link, record, block).ok_or(None)
            }
            Queue::Void => {
                let value = self.inference.behind_void(link, record, block);
                value.map(|it| Placed::inferred(Placed::one(program, it, block))).ok_or(None)
            }
        };
        match placed {
            Ok(placed) => self.settle(block, placed, is_firmer.then_some(claim)),
            Err(Some(later)) => self.enqueue(link, record, later),
            Err(None) => self.pass_through(link, Some(block)),
        }
    }

    /// Whether `link` may say more of its block than is known: it has no type, or one that is only a
    /// part of the link's.
    #[inline]
    fn may_retype(&self, block: Block, Link { target, .. }: Link) -> bool {
        let Some(Role::One { ty, offset }) = self.role(block) else {
            return self.is_vacant(block)
                && self.typing.passed(Some(block), target.address) != Some(target.ty);
        };
        ty != target.ty
            && self.program.size(target.ty) > self.program.size(ty)
            && self.inference.embeds(target, Typed { address: block.span.start + offset, ty })
    }
}
