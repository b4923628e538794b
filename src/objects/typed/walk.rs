//! Follows pointers, the surest first, and claims the blocks that agree with them.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::claims::{Claim, Role, Typing};
use super::inference::Inference;
use super::placing::{self, Placed};
use crate::base::{Addr, Result, Span, Totals};
use crate::declared::{
    Container, Declarations, Fit, Found, Link, Part, Piece, REGISTERS, Slot, Storage, Strength, Ty,
    Typed, fit,
};
use crate::heap::{Block, Usage};
use crate::objects::{Evidence, Hold, Labels, ProcessImage, Spare};
use crate::symbols::dwarf::Form;

/// So many owners above a block are searched for that block itself.
const MOST_OWNERS_SEARCHED: usize = 64;
const STEPS_BETWEEN_CHECKS: u64 = 1 << 12;
/// Less cannot hold a whole page.
const SMALLEST_LISTED_SPARE: u64 = 8 << 10;

/// The links that wait, each with the record that it is in. A queue is served when all before it are empty.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Queue {
    Plain,
    /// The block is not just one value of the declared type.
    Doubtful,
    /// These two type a block only if no variable leads to it in a better way.
    Void,
    Scalar,
}

pub struct Walk<'a> {
    pub image: &'a ProcessImage,
    pub program: &'a Declarations,
    pub labels: &'a mut Labels,
    pub typing: Typing,
    /// By type: whether it is another language's.
    pub is_foreign: Vec<bool>,
    /// Values side by side that are still to be scanned.
    pending: Vec<(Typed, u64)>,
    queues: [VecDeque<(Link, Typed)>; 4],
    inference: Inference<'a>,
    /// For each block that values were met in: the first one's type, and the bytes of all of that type.
    pools: FxHashMap<Addr, (Ty, u64)>,
    /// What is found from now on may be leaked, and so must not outrank what a variable leads to.
    pub is_past_the_variables: bool,
    /// How many more nodes may be passed in looking for a list's head.
    patience: usize,
    steps: u64,
}

impl<'a> Walk<'a> {
    pub fn new(
        image: &'a ProcessImage,
        labels: &'a mut Labels,
        is_foreign: Vec<bool>,
    ) -> Result<Walk<'a>> {
        let (program, (pending, queues, pools, steps)) = (&*image.declared, Default::default());
        let (typing, inference) = (Typing::new(image)?, Inference::new(program));
        Ok(Walk {
            image,
            program,
            labels,
            typing,
            is_foreign,
            pending,
            queues,
            inference,
            pools,
            is_past_the_variables: false,
            patience: 4 * image.heap.len(),
            steps,
        })
    }

    pub fn add(&mut self, first: Typed, count: u64) {
        if count > 0 && self.program.layout(first.ty).has_pointers() {
            self.pending.push((first, count));
        }
    }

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

    /// Goes on until only the links to `void` and to scalars are left.
    pub fn run(&mut self) -> Result<()> {
        self.run_to(Queue::Doubtful)
    }

    pub fn run_through_void(&mut self) -> Result<()> {
        self.run_to(Queue::Void)
    }

    pub fn finish(mut self) -> Result<Typing> {
        for (start, (ty, bytes)) in std::mem::take(&mut self.pools) {
            let is_full = |it: &Block| bytes >= it.span.len() / 2 && bytes > self.program.size(ty);
            let block = self.program.used_block(start).filter(is_full);
            if let Some(block) =
                block.filter(|it| self.role(*it).is_none_or(|it| self.is_bytes(it)))
            {
                let strength =
                    self.typing.claim(block.id).map_or(Strength::Plain, |it| it.strength);
                self.typing.label(self.labels, block, Role::Pool(ty), strength, Evidence::Shape);
            }
        }
        self.run_to(Queue::Scalar)?;
        self.typing.finish();
        Ok(self.typing)
    }

    fn run_to(&mut self, last: Queue) -> Result<()> {
        const QUEUES: [Queue; 4] = [Queue::Plain, Queue::Doubtful, Queue::Void, Queue::Scalar];
        loop {
            self.steps += 1;
            if self.steps.is_multiple_of(STEPS_BETWEEN_CHECKS) {
                self.image.context().check()?;
            }
            if let Some((value, count)) = self.pending.pop() {
                self.add(value.part(self.program.size(value.ty), value.ty), count - 1);
                self.program.scan(value, &mut |found| self.take(found, value.ty));
                continue;
            }
            let mut served = QUEUES.into_iter().take_while(|queue| *queue <= last);
            match served.find_map(|it| Some((it, self.queues[it as usize].pop_front()?))) {
                Some((queue, (link, record))) => self.follow(link, record, queue),
                None => return Ok(()),
            }
        }
    }

    /// `site` is the type of the value that is being scanned.
    fn take(&mut self, found: Found<'a>, site: Ty) {
        match found {
            Found::Link(link, record) if link.strength > Strength::Plain => {
                self.follow(link, record, Queue::Plain)
            }
            Found::Link(link, record) => self.enqueue(link, record, Queue::Plain),
            Found::Union(union, record) => {
                if let Some(member) = self.program.union_member(union, record) {
                    // A pointer's length is a member of the record around the union.
                    self.program.scan(union.part(member.offset, member.kind), &mut |found| {
                        match found {
                            Found::Link(link, own) if self.program.is_pointer(own.ty) => {
                                self.take(Found::Link(link, record), site)
                            }
                            other => self.take(other, site),
                        }
                    });
                }
            }
            Found::Container(header, container) => self.enter(header, container, site),
            Found::Weak(span) => self.typing.disown(span, Hold::Weak),
            Found::Dead(span) => self.typing.disown(span, Hold::Stale),
        }
    }

    /// A list is followed to its end before anything else, so that a pointer into its middle, or to
    /// its tail, takes no part of it.
    fn enqueue(&mut self, link: Link, record: Typed, queue: Queue) {
        let is_next = link.target.ty == record.ty && {
            let first = own_pointers(self.program, record).next().unwrap_or(link.holder);
            let earlier = self.program.word(first).and_then(|it| self.program.used_block(it));
            first == link.holder || earlier.is_none_or(|it| self.role(it).is_some())
        };
        let queue = &mut self.queues[queue as usize];
        if is_next { queue.push_front((link, record)) } else { queue.push_back((link, record)) }
    }

    /// The node of the same list that has the word at `holder`, if the list has no other links than
    /// to the next node and back.
    fn node_before(&self, holder: Addr, node: Block) -> Option<Block> {
        let program = self.program;
        let before = program
            .used_block(holder)
            .filter(|it| self.labels.info(it.id).is_linked && self.role(*it) == self.role(node))?;
        let value = self.typing.value_in(self.labels, node)?;
        let links = program.slots(value.ty).iter().filter(|it| program.is_pointer(it.ty));
        let links =
            links.filter(|it| [value.ty, it.record.1].contains(&program.declared_target(it.ty)));
        let leads_back = |it: &Slot| {
            program.word(value.address + it.offset).is_some_and(|it| before.span.contains(it))
        };
        match links.clone().count() {
            1 => Some(before),
            2 => links.clone().any(leads_back).then_some(before),
            _ => None,
        }
    }

    /// Of two plain pointers to a node deep in a list, only the list's own owns it. A node that was
    /// taken off a list still points at its head, so the second node is not deep enough.
    fn prefer_the_list(&mut self, link: Link, known: Claim, node: Block) {
        let is_deep = |holder: Addr| {
            let before = self.node_before(holder, node);
            before.and_then(|it| self.node_before(self.typing.claim(it.id)?.holder, it)).is_some()
        };
        let loser = if is_deep(known.holder) {
            Some(link.holder).filter(|holder| self.node_before(*holder, node).is_none())
        } else {
            let is_new =
                !self.is_past_the_variables && self.node_before(known.holder, node).is_none();
            (is_new && is_deep(link.holder) && self.is_apart(link.holder, node)).then(|| {
                self.typing.set_claim(node.id, Claim { holder: link.holder, ..known });
                known.holder
            })
        };
        loser.inspect(|holder| {
            self.typing.disown(Span::sized(*holder, self.program.word_size()), Hold::Weak)
        });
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

    pub fn is_open(&self, block: Block) -> bool {
        self.is_foreign.get(self.labels.type_of(block.id).index()) != Some(&true)
    }

    pub fn role(&self, block: Block) -> Option<Role> {
        self.typing.role(self.labels.type_of(block.id))
    }

    fn follow(&mut self, link: Link, record: Typed, queue: Queue) {
        let Some(block) = self.program.used_block(link.target.address) else {
            return self.pass_outside(link);
        };
        if !self.is_open(block) {
            return;
        }
        let (claim, role) =
            (Claim { holder: link.holder, strength: link.strength }, self.role(block));
        let known = self.typing.claim(block.id);
        if link.strength == Strength::Plain
            && known.is_some_and(|it| it.strength == Strength::Counted)
        {
            self.typing.disown(Span::sized(link.holder, self.program.word_size()), Hold::Weak);
        }
        if let Some(known) = known.filter(|it| {
            it.holder != link.holder && it.strength.max(link.strength) == Strength::Plain
        }) && self.labels.info(block.id).is_linked
        {
            self.prefer_the_list(link, known, block);
        }
        let is_firmer = self.is_firmer(claim, block);
        if is_firmer && link.strength < Strength::Unique {
            self.typing.set_claim(block.id, claim);
        }
        let is_upgrade = is_firmer && link.strength > Strength::Plain && link.target.ty != Ty::VOID;
        if !is_upgrade && role.is_some_and(|role| !self.is_outgrown(role, block, link)) {
            return self.pass_through(link, Some(block));
        }
        let layout = self.program.layout(link.target.ty);
        let is_scalar = matches!(layout.form, Form::Scalar(_)) && link.strength == Strength::Plain;
        let placed = match queue {
            Queue::Plain if layout.size == 0 => Err(Some(Queue::Void)),
            Queue::Plain if is_scalar => Err(Some(Queue::Scalar)),
            Queue::Plain => {
                placing::plainly(self.program, link, block).ok_or(Some(Queue::Doubtful))
            }
            Queue::Doubtful => {
                placing::with_care(&mut self.inference, link, record, block).ok_or(None)
            }
            Queue::Void => self
                .inference
                .behind_void(link, record, block)
                .map(|it| Placed::inferred(Placed::one(self.program, it, block)))
                .ok_or(None),
            Queue::Scalar => placing::scalars(self.program, link, block).ok_or(None),
        };
        match placed {
            Ok(placed) => self.settle(block, placed, is_firmer.then_some(claim)),
            Err(Some(later)) => self.enqueue(link, record, later),
            Err(None) => self.pass_through(link, Some(block)),
        }
    }

    /// Gives a block its role, and its content a turn.
    pub fn settle(
        &mut self,
        block: Block,
        Placed { role, values, length, evidence }: Placed,
        claim: Option<Claim>,
    ) {
        claim.inspect(|claim| self.typing.set_claim(block.id, *claim));
        let is_new = self.role(block) != Some(role);
        let strength = self.typing.claim(block.id).map_or(Strength::Plain, |it| it.strength);
        self.typing.label(self.labels, block, role, strength, evidence);
        if let (Role::One { .. }, Evidence::Declared, Some((value, _))) =
            (role, evidence, values[0])
        {
            self.inference.learn(value);
        }
        self.typing.set_length(block.id, length);
        values
            .into_iter()
            .flatten()
            .filter(|_| is_new)
            .for_each(|(first, count)| self.add(first, count));
    }

    /// Whether a claim replaces the one that the block has.
    fn is_firmer(&self, claim: Claim, block: Block) -> bool {
        let Some(known) = self.typing.claim(block.id) else { return true };
        // A value that was moved leaves a copy in its frame.
        let is_moved = || {
            claim.strength > Strength::Plain
                && self.is_in_a_frame(known.holder)
                && !self.is_in_a_frame(claim.holder)
        };
        // If the owner is reached only through the block, the way to both must still own.
        let is_below = || {
            let owner = |it: &Block| self.program.used_block(self.typing.claim(it.id)?.holder);
            let above = std::iter::successors(self.program.used_block(claim.holder), owner);
            above.take(MOST_OWNERS_SEARCHED).any(|it| it.id == block.id)
        };
        (claim.strength > known.strength || claim.strength == known.strength && is_moved())
            && !is_below()
    }

    fn is_in_a_frame(&self, address: Addr) -> bool {
        let is_stack = || {
            self.image
                .ranges
                .region_at(address)
                .is_some_and(|it| matches!(it.usage, Usage::Stack(_)))
        };
        address >= REGISTERS
            || is_stack()
                && Span::search(self.image.symbols.thread_blocks(), address, |it| *it).is_none()
    }

    /// Whether the block was taken for a value that is only a part of the one that `link` points at.
    fn is_outgrown(&self, role: Role, block: Block, link: Link) -> bool {
        let Role::One { ty, offset } = role else { return false };
        let part = Typed { address: block.span.start + offset, ty };
        ty != link.target.ty
            && self.program.size(link.target.ty) > self.program.size(ty)
            && self.inference.embeds(link.target, part)
    }

    fn is_bytes(&self, role: Role) -> bool {
        match role {
            Role::Many { ty, is_text, .. } => !is_text && self.program.is_byte(ty),
            Role::Part(ty, _) => {
                self.program.argument(ty, 0).is_some_and(|it| self.program.is_byte(it))
            }
            Role::One { .. } | Role::Pool(_) => false,
        }
    }

    /// Follows a pointer into static data, a stack or a mapping, where no block gets a type.
    fn pass_outside(&mut self, link: Link) {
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
    fn pass_through(&mut self, Link { target, count, .. }: Link, block: Option<Block>) {
        let (program, count) = (self.program, count.unwrap_or(1));
        let span = Span::sized(target.address, program.size(target.ty).saturating_mul(count));
        let is_scanned = |block: Block| match self.role(block) {
            Some(Role::One { ty, offset }) => {
                let at = |slot: u64| block.span.start + offset + slot;
                let has_slot = program
                    .slots(ty)
                    .iter()
                    .any(|it| Span::sized(at(it.offset), program.size(it.ty)).overlaps(span));
                has_slot || at(0) == target.address
            }
            role => role.is_some_and(|role| !self.is_bytes(role)),
        };
        let is_a_record = matches!(
            program.layout(target.ty).form,
            Form::Record(_) | Form::Variants(..) | Form::Pointer(_)
        );
        if !is_a_record
            || block.is_some_and(|it| !it.span.covers(span) || is_scanned(it))
            || !target.address.is_multiple_of(program.layout(target.ty).alignment)
            || program.dump.memory.view(span).span() != span
            || self.typing.passed.contains_key(&target.address)
            || !program.is_possible(target)
        {
            return;
        }
        self.typing.passed.insert(target.address, target.ty);
        if let Some(block) = block {
            let (ty, bytes) = self.pools.entry(block.span.start).or_insert((target.ty, 0));
            *bytes += if *ty == target.ty { span.len() } else { 0 };
        }
        self.add(target, count);
    }

    fn enter(&mut self, header: Typed, container: &Container, site: Ty) {
        let program = self.program;
        let (own, mut firsts, mut items) = (program.span(header), [None; 2], 0);
        let (mut spare, mut listed) = (0, Vec::new());
        let is_text = container.storage.is_text();
        let whole = program.tour(header, container, &mut |piece| {
            match piece {
                Piece::Block { holder, span, part } => {
                    let block = self.claim_part(holder, span, Role::Part(header.ty, part))?;
                    if own.contains(holder) {
                        firsts = [block, firsts[0]];
                    }
                }
                Piece::Items { key, first, count } => {
                    key.inspect(|key| self.add(*key, 1));
                    self.add(first, count);
                    items += count;
                }
                Piece::Spare(span) => {
                    spare += span.len();
                    listed.extend((span.len() >= SMALLEST_LISTED_SPARE).then_some(span));
                    (!is_text).then(|| self.typing.disown(span, Hold::Stale));
                }
                Piece::Dead(span) => self.typing.disown(span, Hold::Stale),
            }
            Some(())
        });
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
                    !host.state.is_free()
                        && host.span.covers(span)
                        && self.role(host).is_none_or(|it| self.is_bytes(it))
                }
                None => self.image.dump.memory.view(span).span() == span,
            };
            return (has_room && self.typing.passed.insert(span.start, ty).is_none())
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

/// The addresses of a record's pointers to its own type.
fn own_pointers(program: &Declarations, record: Typed) -> impl Iterator<Item = Addr> {
    let slots = program.slots(record.ty).iter();
    let own = slots
        .filter(move |it| program.is_pointer(it.ty) && program.declared_target(it.ty) == record.ty);
    own.map(move |it| record.address + it.offset)
}
