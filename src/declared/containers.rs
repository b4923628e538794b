//! Goes through a container from its header: its blocks, its items, and the bytes that are neither.

use super::shape::{BTree, Container, Extent, Field, Storage};
use super::state::{Declarations, Typed};
use crate::base::{Addr, Span};

const GNU_DEQUE_BLOCK: u64 = 512;
const LLVM_DEQUE_BLOCK: u64 = 4096;
const FEWEST_IN_LLVM_DEQUE_BLOCK: u64 = 16;
/// A control byte with this bit marks a slot that is empty or deleted.
const VACANT: u8 = 0x80;
const ABSEIL_SENTINEL: u8 = 0xff;
const TALLEST_BTREE: u64 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// Items side by side.
    Body,
    Node,
    /// These two hold only the way to other parts.
    Buckets,
    Map,
}

#[derive(Clone, Copy, Debug)]
pub enum Piece {
    /// What was allocated, and the pointer that owns it. It comes before what is in it.
    Block { holder: Addr, span: Span, part: Part },
    /// Values side by side. A map's come one at a time, each with its key.
    Items { key: Option<Typed>, first: Typed, count: u64 },
    /// Room for more items.
    Spare(Span),
    /// Bytes that own nothing, whatever they point at.
    Dead(Span),
}

/// One pass. It ends when `visit` returns `None`, or at the first thing that cannot be.
struct Tour<'a> {
    program: &'a Declarations,
    header: Typed,
    container: &'a Container,
    visit: &'a mut dyn FnMut(Piece) -> Option<()>,
}

impl Declarations {
    /// `None` if it was cut short.
    pub fn tour(
        &self,
        header: Typed,
        container: &Container,
        visit: &mut dyn FnMut(Piece) -> Option<()>,
    ) -> Option<()> {
        Tour { program: self, header, container, visit }.run()
    }

    /// The number of items, or of characters.
    pub fn length(&self, header: Typed, container: &Container) -> Option<u64> {
        let field = |offset: u64| self.word(header.address.wrapping_add(offset));
        match container.storage {
            Storage::Ring { len, .. }
            | Storage::List { len: Some(len), .. }
            | Storage::Tree { len, .. }
            | Storage::Swiss { len, .. }
            | Storage::BTree(BTree { len, .. }) => field(len),
            Storage::Chained { table, .. } => field(table + 3 * self.word_size()),
            _ => {
                let mut all = 0u64;
                self.tour(header, container, &mut |piece| {
                    if let Piece::Items { count, .. } = piece {
                        all = all.checked_add(count)?;
                    }
                    Some(())
                })?;
                Some(all)
            }
        }
    }
}

impl Tour<'_> {
    #[inline]
    fn emit(&mut self, piece: Piece) -> Option<()> {
        (self.visit)(piece)
    }

    fn at(&self, offset: u64) -> Addr {
        self.header.address.wrapping_add(offset)
    }

    fn field(&self, offset: u64) -> Option<u64> {
        self.program.word(self.at(offset))
    }

    /// No container has more nodes than the process has words.
    fn bound(&self, len: u64) -> Option<u64> {
        let (heap, word) = (&self.program.heap, self.program.word_size());
        let present =
            || self.program.dump.memory.mappings().iter().map(|it| it.dumped / (2 * word)).sum();
        (len <= heap.len() as u64 || len <= present()).then_some(len)
    }

    fn run(&mut self) -> Option<()> {
        let (word, size) = (self.program.word_size(), self.container.item.size);
        match self.container.storage {
            Storage::Vector { pointer, len, capacity, .. } => {
                let start = self.field(pointer)?;
                let count = |extent| match extent {
                    Extent::Count(at) => self.field(at),
                    Extent::End(at) => Some(self.field(at)?.checked_sub(start)? / size),
                };
                let (used, room) = (count(len)?, count(capacity)?);
                if let Extent::End(at) = len {
                    self.emit(Piece::Dead(Span::sized(self.at(at), 2 * word)))?;
                }
                self.body(pointer, room, [0..used, 0..0])
            }
            Storage::GnuString if self.field(0)? == self.at(2 * word) => {
                self.short_text(2 * word, self.field(word)?)
            }
            Storage::GnuString => {
                self.body(0, self.field(2 * word)?.checked_add(1)?, [0..self.field(word)?, 0..0])
            }
            Storage::LlvmString => match self.program.number(self.at(0), 1)? {
                short if short & 1 == 0 => self.short_text(size, short >> 1),
                _ => self.body(2 * word, self.field(0)? & !1, [0..self.field(word)?, 0..0]),
            },
            Storage::Ring { pointer, head, len, capacity } => {
                let (head, room) = (self.field(head)?, self.field(capacity)?);
                let end = head.checked_add(self.field(len)?)?;
                self.body(pointer, room, [head..end.min(room), 0..end.saturating_sub(room)])
            }
            Storage::GnuDeque { map } => {
                let each = (GNU_DEQUE_BLOCK / size).max(1);
                let [slots, front, block, first, back, last_block, last] =
                    [1, 2, 3, 5, 6, 7, 9].map(|at| self.field(map + at * word));
                let blocks = last?.checked_sub(first?)? / word;
                let start = front?.checked_sub(block?)? / size;
                let end = blocks
                    .checked_mul(each)?
                    .checked_add(back?.checked_sub(last_block?)? / size)?;
                self.emit(Piece::Dead(Span::sized(self.at(map + 2 * word), 8 * word)))?;
                let all = Span::sized(self.field(map)?, slots?.checked_mul(word)?);
                self.deque(map, all, Span::new(first?, last?.checked_add(word)?), each, start..end)
            }
            Storage::LlvmDeque => {
                let each = (LLVM_DEQUE_BLOCK / size).max(FEWEST_IN_LLVM_DEQUE_BLOCK);
                let [map, first, last, end, start, len] =
                    [0, 1, 2, 3, 4, 5].map(|at| self.field(at * word));
                self.emit(Piece::Dead(Span::sized(self.at(word), 3 * word)))?;
                self.deque(
                    0,
                    Span::new(map?, end?),
                    Span::new(first?, last?),
                    each,
                    start?..start?.checked_add(len?)?,
                )
            }
            Storage::List { first, next, item, .. } => self.chain(self.at(first), next, item),
            Storage::Tree { root, len, left, item } => {
                let (mut holders, mut left_over) =
                    (vec![self.at(root)], self.bound(self.field(len)?)?);
                let mut lefts = Vec::new();
                // In order, so that `print` shows the first keys.
                loop {
                    while let Some(holder) = holders.pop()
                        && let node @ 1.. = self.program.word(holder)?
                    {
                        left_over = left_over.checked_sub(1)?;
                        self.node(holder, node, item)?;
                        lefts.push(node);
                        holders.push(node.wrapping_add(left));
                    }
                    let Some(node) = lefts.pop() else { return Some(()) };
                    self.item(node.wrapping_add(item))?;
                    holders.push(node.wrapping_add(left + word));
                }
            }
            Storage::Chained { table, item } => {
                let span =
                    Span::sized(self.field(table)?, self.field(table + word)?.checked_mul(word)?);
                if !span.is_empty()
                    && self
                        .program
                        .used_block(span.start)
                        .is_some_and(|it| !it.span.contains(self.at(0)))
                {
                    self.emit(Piece::Block { holder: self.at(table), span, part: Part::Buckets })?;
                }
                self.chain(self.at(table + 2 * word), 0, item)
            }
            Storage::Swiss { control, mask, .. } => {
                let (end, count) = (self.field(control)?, self.field(mask)?.checked_add(1)?);
                let start = end.checked_sub(count.checked_mul(size)?)?;
                let span = Span::new(start, end.checked_add(count)?);
                let slot = |at: u64| end - (at + 1) * size;
                if count > 1 { self.table(control, span, count, &slot, false) } else { Some(()) }
            }
            Storage::Abseil { control, slots, capacity, has_nodes } => {
                let (start, first, count) =
                    (self.field(control)?, self.field(slots)?, self.field(capacity)?);
                if count == 0 {
                    return Some(());
                }
                self.program
                    .dump
                    .memory
                    .u8(start.checked_add(count)?)
                    .filter(|it| *it == ABSEIL_SENTINEL)?;
                let size = if has_nodes { word } else { size };
                let span = Span::new(start, first.checked_add(count.checked_mul(size)?)?);
                self.table(control, span, count, &|at| first + at * size, has_nodes)
            }
            Storage::BTree(tree) if self.field(tree.root)? == 0 => {
                self.emit(Piece::Dead(Span::sized(self.at(tree.height), word)))
            }
            Storage::BTree(tree) => {
                let height = self.field(tree.height).filter(|height| *height < TALLEST_BTREE)?;
                self.btree(
                    &tree,
                    self.at(tree.root),
                    height,
                    &mut self.bound(self.field(tree.len)?)?,
                )
            }
        }
    }

    fn items(&mut self, address: Addr, count: u64) -> Option<()> {
        let first = Typed { address, ty: self.container.item.value.ty };
        if count > 0 { self.emit(Piece::Items { key: None, first, count }) } else { Some(()) }
    }

    fn item(&mut self, address: Addr) -> Option<()> {
        let (item, whole) = (self.container.item, Typed { address, ..self.header });
        let key = item.key.map(|key| whole.part(key.offset, key.ty));
        self.emit(Piece::Items {
            key,
            first: whole.part(item.value.offset, item.value.ty),
            count: 1,
        })
    }

    fn short_text(&mut self, offset: u64, len: u64) -> Option<()> {
        let room = self.program.span(self.header);
        self.emit(Piece::Dead(room))?;
        self.items(self.at(offset), Some(len).filter(|len| *len < room.len())?)
    }

    /// One block with room for `capacity` items, of which two stretches are alive.
    fn body(&mut self, pointer: u64, capacity: u64, live: [std::ops::Range<u64>; 2]) -> Option<()> {
        let (start, size) = (self.field(pointer)?, self.container.item.size);
        let span = Span::new(start, start.checked_add(capacity.checked_mul(size)?)?);
        if live[0].end > capacity || live[0].start > live[0].end || live[1].end > live[0].start {
            return None;
        } else if capacity == 0 {
            return Some(());
        }
        self.emit(Piece::Block { holder: self.at(pointer), span, part: Part::Body })?;
        let spans = |items: [u64; 2]| Span::new(start + items[0] * size, start + items[1] * size);
        for spare in [[live[1].end, live[0].start], [live[0].end, capacity]].map(spans) {
            if !spare.is_empty() {
                self.emit(Piece::Spare(spare))?;
            }
        }
        live.into_iter()
            .try_for_each(|items| self.items(start + items.start * size, items.end - items.start))
    }

    /// `slots` of the map point at blocks of `each` items. `live` counts from the first of those.
    fn deque(
        &mut self,
        holder: u64,
        map: Span,
        slots: Span,
        each: u64,
        live: std::ops::Range<u64>,
    ) -> Option<()> {
        let (word, size) = (self.program.word_size(), self.container.item.size);
        if map.is_empty() || !map.covers(slots) {
            return map.is_empty().then_some(());
        }
        self.emit(Piece::Block { holder: self.at(holder), span: map, part: Part::Map })?;
        map.subtract(&[slots]).into_iter().try_for_each(|dead| self.emit(Piece::Dead(dead)))?;
        for (number, holder) in (0u64..).zip((slots.start..slots.end).step_by(word as usize)) {
            let start = self.program.word(holder)?;
            let span = Span::new(start, start.checked_add(each.checked_mul(size)?)?);
            self.emit(Piece::Block { holder, span, part: Part::Body })?;
            let [from, to] = [live.start, live.end]
                .map(|at| at.saturating_sub(number.saturating_mul(each)).min(each));
            let used = Span::new(start + from * size, start + to * size);
            span.subtract(&[used]).into_iter().try_for_each(|dead| self.emit(Piece::Dead(dead)))?;
            self.items(used.start, to.checked_sub(from)?)?;
        }
        Some(())
    }

    fn node(&mut self, holder: Addr, node: Addr, item: u64) -> Option<()> {
        let span = Span::sized(node, item.checked_add(self.container.item.size)?);
        self.emit(Piece::Block { holder, span, part: Part::Node })
    }

    fn chain(&mut self, mut holder: Addr, next: u64, item: u64) -> Option<()> {
        let (header, mut mark) = (self.program.span(self.header), 0);
        for number in 1u64.. {
            let node = self.program.word(holder)?;
            if node == 0 || header.contains(node) {
                break;
            } else if node == mark {
                return None;
            } else if number.is_power_of_two() {
                // Brent's test for a cycle.
                mark = node;
            }
            self.node(holder, node, item)?;
            self.item(node.wrapping_add(item))?;
            holder = node.wrapping_add(next);
        }
        Some(())
    }

    /// Open addressing, with a control byte for each of `count` slots.
    fn table(
        &mut self,
        control: u64,
        span: Span,
        count: u64,
        slot: &dyn Fn(u64) -> Addr,
        has_nodes: bool,
    ) -> Option<()> {
        let bytes = self.program.dump.memory.bytes(self.field(control)?, count)?;
        self.emit(Piece::Block {
            holder: self.at(control),
            span,
            part: if has_nodes { Part::Buckets } else { Part::Body },
        })?;
        let size = if has_nodes { self.program.word_size() } else { self.container.item.size };
        for (at, byte) in (0..).map(slot).take(bytes.len()).zip(bytes) {
            if byte & VACANT != 0 {
                self.emit(Piece::Spare(Span::sized(at, size)))?;
            } else if has_nodes {
                let node = self.program.word(at)?;
                self.node(at, node, 0)?;
                self.item(node)?;
            } else {
                self.item(at)?;
            }
        }
        Some(())
    }

    fn btree(
        &mut self,
        tree: &BTree,
        holder: Addr,
        height: u64,
        left_over: &mut u64,
    ) -> Option<()> {
        let (program, item, word) = (self.program, self.container.item, self.program.word_size());
        let node = Typed { address: program.word(holder)?, ..self.header };
        let count = program.dump.memory.u16(node.address.checked_add(tree.count)?)?.into();
        *left_over = left_over
            .checked_sub(count)
            .filter(|_| count <= tree.capacity && (count > 0 || height == 0))?;
        let edges = if height > 0 { tree.capacity.checked_add(1)? } else { 0 };
        let span = Span::sized(node.address, tree.edges.checked_add(edges.checked_mul(word)?)?);
        self.emit(Piece::Block { holder, span, part: Part::Node })?;
        let nth = |it: Field, at: u64| {
            node.part(it.offset.wrapping_add(at.wrapping_mul(program.size(it.ty))), it.ty)
        };
        for array in item.key.into_iter().chain([item.value]) {
            self.emit(Piece::Dead(Span::new(
                nth(array, count).address,
                nth(array, tree.capacity).address,
            )))?;
        }
        let edge = |at: u64| node.address.wrapping_add(tree.edges + at * word);
        self.emit(Piece::Dead(Span::new(edge(count + 1), span.end)))?;
        for at in 0..=count {
            if height > 0 {
                self.btree(tree, edge(at), height - 1, left_over)?;
            }
            if at < count {
                self.emit(Piece::Items {
                    key: item.key.map(|key| nth(key, at)),
                    first: nth(item.value, at),
                    count: 1,
                })?;
            }
        }
        Some(())
    }
}
