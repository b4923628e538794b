//! Reads R's values: names, attributes and the bindings of environments.

use std::sync::Arc;

use crate::allocators::Allocator;
use crate::base::Addr;
use crate::dump::Dump;
use crate::heap::{Block, Heap};
use crate::objects::ProcessImage;
use crate::runtimes::r::{self, Node, kind};

const MOST_ATTRIBUTES: usize = 256;
const DEEPEST_WRAPPING: usize = 16;

pub struct Reader {
    pub dump: Arc<Dump>,
    pub heap: Arc<Heap>,
    /// `NULL`, which also ends every list.
    pub nil: Addr,
    /// The nodes that R's own static variables point at.
    pub statics: Vec<Addr>,
}

impl Reader {
    pub fn new(image: &ProcessImage) -> Option<Reader> {
        let (dump, heap) = (image.dump.clone(), image.heap.clone());
        let library = r::library(&image.dump).filter(|_| heap.has(Allocator::R))?;
        let own_tables = heap.instances.iter().flat_map(|instance| &instance.metadata);
        let words = image.dump.memory.words_in(&library.data);
        let words =
            words.filter(|(at, word)| *word != 0 && !own_tables.clone().any(|it| it.contains(*at)));
        let words: Vec<Addr> = words.map(|(_, word)| word).collect();
        let mut reader = Reader { dump, heap, nil: 0, statics: Vec::new() };
        reader.statics = words.into_iter().filter(|word| reader.block(*word).is_some()).collect();
        let is_nil =
            |at: &&Addr| reader.of_kind(**at, kind::NULL).is_some_and(|it| it.attributes() == **at);
        reader.nil = reader.statics.iter().find(is_nil).copied().unwrap_or(0);
        Some(reader)
    }

    /// The used node that starts at `address`.
    #[inline]
    pub fn block(&self, address: Addr) -> Option<Block> {
        let block = self.heap.used_block_at(address)?;
        (block.allocator == Allocator::R && block.span.start == address).then_some(block)
    }

    /// One whose length cannot lead outside its block.
    #[inline(always)]
    pub fn node_in(&self, block: Block) -> Option<Node<'_>> {
        Node::within(self.dump.memory.view(block.span), block.span.start)
    }

    #[inline]
    pub fn node(&self, address: Addr) -> Option<Node<'_>> {
        self.node_in(self.block(address)?)
    }

    #[inline]
    pub fn of_kind(&self, address: Addr, wanted: u8) -> Option<Node<'_>> {
        self.node(address).filter(|node| node.kind() == wanted)
    }

    /// The cells of a pairlist. In a ring they end within a few rounds.
    #[inline]
    pub fn pairs(&self, first: Addr) -> impl Iterator<Item = Node<'_>> {
        let (mut next, mut landmark, mut steps) = (first, 0, 0u64);
        std::iter::from_fn(move || {
            let node = self.node(Some(next).filter(|at| *at != self.nil && *at != landmark)?)?;
            steps += 1;
            landmark = if steps.is_power_of_two() { next } else { landmark };
            next = node.second();
            matches!(node.kind(), kind::PAIR | kind::CALL | kind::DOTS).then_some(node)
        })
    }

    /// The text of a string, or the name of a symbol.
    pub fn text(&self, address: Addr) -> Option<&[u8]> {
        let node = self.node(address)?;
        let string = if node.kind() == kind::SYMBOL { node.first() } else { address };
        Some(self.of_kind(string, kind::STRING)?.data().bytes)
    }

    pub fn attributes(&self, node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
        // A string has the next one of its bucket there.
        let first = if node.kind() == kind::STRING { self.nil } else { node.attributes() };
        self.pairs(first).take(MOST_ATTRIBUTES)
    }

    pub fn attribute(&self, node: Node<'_>, name: &str) -> Option<Node<'_>> {
        let cell =
            self.attributes(node).find(|it| self.text(it.third()) == Some(name.as_bytes()))?;
        Some(self.materialised(self.node(cell.first())?))
    }

    /// The first string of a character vector.
    pub fn first_text(&self, vector: Node<'_>) -> Option<&[u8]> {
        self.text(vector.elements().next()?)
    }

    /// The plain vector inside one that ALTREP wraps or has expanded, or else itself.
    pub fn materialised<'a>(&'a self, node: Node<'a>) -> Node<'a> {
        let inner = |outer: &Node<'a>| {
            let is_compact = outer.kind() == kind::REAL && self.compact_length(*outer).is_some();
            let parts = [outer.first(), outer.second()].into_iter().skip(is_compact.into());
            parts.take_while(|_| outer.is_altrep()).find_map(|at| self.of_kind(at, outer.kind()))
        };
        std::iter::successors(Some(node), inner).take(DEEPEST_WRAPPING).last().unwrap_or(node)
    }

    /// The name of an ALTREP class.
    pub fn representation(&self, node: Node<'_>) -> Option<&[u8]> {
        let class = self.node(node.third()).filter(|_| node.is_altrep())?;
        self.text(self.pairs(class.attributes()).next()?.first())
    }

    /// Of a sequence such as `1:n`, which has only its length, its start and its step.
    pub fn compact_length(&self, node: Node<'_>) -> Option<u64> {
        self.representation(node).filter(|name| name.starts_with(b"compact_"))?;
        let state = self.of_kind(node.first(), kind::REAL)?.data();
        Some(f64::from_bits(state.u64(state.start)?) as u64)
    }

    /// The cells of an environment: each has a symbol for its tag, and a value.
    pub fn bindings<'a>(&'a self, environment: Node<'a>) -> impl Iterator<Item = Node<'a>> {
        let table = self.of_kind(environment.third(), kind::LIST);
        let buckets = table.into_iter().flat_map(Node::elements).chain([environment.first()]);
        buckets.flat_map(|bucket| self.pairs(bucket))
    }

    /// The value of a promise that has one, or else what is there.
    #[inline]
    pub fn forced(&self, value: Addr) -> Addr {
        let inner = |at: &Addr| {
            let result = self.node(self.of_kind(*at, kind::PROMISE)?.first())?;
            (!self.is_marker(result)).then_some(result.address)
        };
        std::iter::successors(Some(value), inner).take(DEEPEST_WRAPPING).last().unwrap_or(value)
    }

    /// What stands for no value or a missing argument is a symbol that is its own value.
    pub fn is_marker(&self, node: Node<'_>) -> bool {
        node.kind() == kind::SYMBOL && node.second() == node.address
    }
}
