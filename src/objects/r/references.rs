//! What each node refers to, as the collector sees it.

use super::labelling::Part;
use super::state::Session;
use crate::allocators::Allocator;
use crate::base::{Addr, Span};
use crate::heap::Block;
use crate::objects::{Hold, References, TypeId};
use crate::runtimes::r::{Node, kind, offset};

/// A weak reference has its key, its value, its finalizer and then the next one.
const NEXT_WEAK_REFERENCE: usize = 3;

impl Session {
    #[inline]
    pub fn add_references(&self, block: Block, label: TypeId, out: &mut References) {
        let reader = &self.reader;
        let Some(node) = reader.node_in(block) else { return };
        let mut hold = |pointer: Addr, hold: Hold| {
            if pointer != reader.nil {
                out.exact.push((pointer, hold));
            }
        };
        let mut own = |pointer: Addr| hold(pointer, Hold::Owning);
        own(node.attributes());
        if matches!(node.kind(), kind::ENVIRONMENT | kind::EXTERNAL_POINTER | kind::BYTECODE) {
            self.dependents.get(&node.address).into_iter().flatten().for_each(|at| own(*at));
        }
        match node.kind() {
            // Its class is registered for good.
            _ if node.is_altrep() => [node.first(), node.second()].into_iter().for_each(own),
            kind::CHARACTER | kind::LIST | kind::EXPRESSION => node.elements().for_each(own),
            kind::PAIR => self.in_a_pair(node, self.kinds.part(label), &mut hold),
            kind::CLOSURE | kind::PROMISE | kind::CALL | kind::DOTS | kind::BYTECODE => {
                [node.first(), node.second(), node.third()].into_iter().for_each(own)
            }
            kind::ENVIRONMENT => {
                // Straight to its values, so that no path to one is longer for the others before it.
                if !self.top_level.contains(&node.address) {
                    for value in reader.bindings(node).map(Node::first) {
                        own(value);
                        Some(reader.forced(value)).filter(|it| *it != value).map(&mut own);
                    }
                }
                [node.first(), node.second(), node.third()].into_iter().for_each(own)
            }
            kind::SYMBOL => {
                own(node.third());
                hold(node.first(), Hold::Doubtful);
                hold(node.second(), Hold::Weak);
            }
            kind::WEAK_REFERENCE => {
                node.elements().nth(NEXT_WEAK_REFERENCE).inspect(|next| hold(*next, Hold::Weak));
            }
            kind::EXTERNAL_POINTER => {
                [node.second(), node.third()].into_iter().for_each(own);
                // One without a finalizer mostly borrows.
                if self.dependents.contains_key(&node.address) {
                    out.blind.push(Span::sized(node.address + offset::FIRST, 8));
                } else if reader
                    .heap
                    .block_at(node.first())
                    .is_some_and(|it| it.allocator != Allocator::R)
                {
                    hold(node.first(), Hold::Doubtful);
                }
            }
            // Packages keep structs of their own in these.
            kind::RAW => out.blind.push(node.data().span()),
            _ => {}
        }
    }

    #[inline]
    fn in_a_pair(&self, node: Node<'_>, part: Option<Part>, hold: &mut impl FnMut(Addr, Hold)) {
        hold(node.second(), Hold::Owning);
        let how = match part {
            Some(Part::TopBinding) => Hold::Weak,
            // The native object that asked for this is the better owner.
            Some(Part::Preserved) => Hold::Doubtful,
            _ => Hold::Owning,
        };
        hold(node.first(), how);
        match part {
            // A symbol is never freed, so its name is the table's and not its user's.
            Some(Part::SymbolEntry) => {
                self.reader.node(node.first()).inspect(|symbol| hold(symbol.first(), Hold::Owning));
            }
            Some(Part::Attribute | Part::Slot) => {}
            _ => hold(node.third(), Hold::Owning),
        }
    }
}
