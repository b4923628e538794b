//! `AutogradMeta` and `Node`. Nodes are held by `shared_ptr`, or in later releases by `intrusive_ptr`.

use super::tensor::{Header, WORD};
use crate::base::{Addr, Span};
use crate::dump::Dump;

/// `AutogradMeta` has a vtable and a name, which is one word in libstdc++'s old ABI and four in the new.
const NAME: u64 = 1;
const NEW_NAME_WORDS: u64 = 4;

/// `Node`, by words after its header.
const EDGES: u64 = 9;
const VECTOR_WORDS: u64 = 3;
/// The header of one that `shared_ptr` holds: a vtable, its own address and its control block.
const SELF: u64 = 1;
const CONTROL: u64 = 2;
const SHARED_HEADER: u64 = 3;

#[derive(Clone, Copy)]
pub struct Meta {
    pub grad: Addr,
    pub grad_fn: Addr,
    /// One of these is a weak pointer to the node that accumulates its gradient.
    pub accumulators: [Addr; 2],
    pub name: Addr,
    /// Those, its hooks, and for a view its base.
    pub rest: Addr,
}

impl Meta {
    pub fn read(dump: &Dump, address: Addr) -> Option<Meta> {
        let word = |index| dump.memory.word_at(address, index);
        dump.module_at(word(0)?)?;
        let name = word(NAME)?;
        // An empty name lies inside a new string, and in static data for an old one.
        let grad = NAME + if dump.module_at(name).is_some() { 1 } else { NEW_NAME_WORDS };
        Some(Meta {
            grad: word(grad)?,
            grad_fn: word(grad + 1)?,
            accumulators: [word(grad + 2)?, word(grad + 3)?],
            name,
            rest: address.checked_add((grad + 2) * WORD)?,
        })
    }
}

#[derive(Clone, Copy)]
pub struct GraphNode {
    pub count: u32,
    pub control: Option<Addr>,
    pub edges: Span,
    /// Its hooks, and what its class saves.
    pub rest: Addr,
}

impl GraphNode {
    pub fn read(dump: &Dump, address: Addr) -> Option<GraphNode> {
        let word = |index| dump.memory.word_at(address, index);
        let control = word(CONTROL).filter(|_| word(SELF) == Some(address));
        let Header { count, end } = match control {
            Some(control) => Header {
                end: address.checked_add(SHARED_HEADER * WORD)?,
                ..Header::read(dump, control)?
            },
            None => Header::read(dump, address)?,
        };
        let [start, last] = [EDGES, EDGES + 1].map(|index| dump.memory.word_at(end, index));
        let edges =
            start.zip(last).filter(|(start, end)| start <= end).map(|it| Span::new(it.0, it.1))?;
        let node = GraphNode { count, control, edges, rest: end + (EDGES + VECTOR_WORDS) * WORD };
        edges.len().is_multiple_of(node.edge_words() * WORD).then_some(node)
    }

    /// An edge is a pointer and the number of an input.
    fn edge_words(&self) -> u64 {
        if self.control.is_some() { 3 } else { 2 }
    }

    /// The nodes that its gradients go to. `vector` is the block that has its edges.
    pub fn next(&self, dump: &Dump, vector: Span) -> Vec<Addr> {
        let words = dump.memory.words(self.edges.intersect(vector));
        words
            .step_by(self.edge_words() as usize)
            .map(|(_, node)| node)
            .filter(|it| *it != 0)
            .collect()
    }
}
