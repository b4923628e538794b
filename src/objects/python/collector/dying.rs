//! Containers in the middle of being freed: their count is zero, but they still hold their items.

use rustc_hash::FxHashSet;

use crate::base::{Addr, Span, chain};
use crate::heap::{AllocId, Block};
use crate::objects::python::state::Python;
use crate::objects::python::types::{Role, Shape, Storage};
use crate::objects::{Labels, TypeId};
use crate::runtimes::cpython::ThreadState;

/// A thread's state has the list of deeply nested containers, which it frees later, within this.
const STATE_WORDS: u64 = 40;

impl Python {
    /// A dead object that a thread points at may instead lie on a free list, with old pointers
    /// that would hide true leaks. So only what such an object cannot have is followed.
    pub fn contents_of_dying(&self, labels: &Labels, held: &[Block]) -> Vec<AllocId> {
        let state = |state: &ThreadState| Span::sized(state.address, STATE_WORDS * self.py.word);
        let states = Span::merge(self.thread_states().map(state).collect());
        let postponed =
            self.py.memory().words_in(&states).filter_map(|(_, at)| self.heap.block_at(at));
        let is_dead = |block: &Block| self.is_dead_container(labels, *block);
        let mut pending: Vec<Block> =
            held.iter().copied().chain(postponed).filter(is_dead).collect();
        if pending.is_empty() {
            return Vec::new();
        }
        let (mut seen, mut contents) = (self.listed_tuples(labels, &states), Vec::new());
        while let Some(block) = pending.pop() {
            if !seen.insert(block.id) {
                continue;
            }
            let view = self.block_view(block);
            let object = self.recognise_object(view).map(|(_, object, _)| object);
            let has_storage = object.is_some_and(|object| {
                object.class.is_exact && matches!(object.class.shape, Shape::List | Shape::Dict)
            });
            for (holder, word) in view.words() {
                let Some(target) = self.heap.block_at(word) else { continue };
                if object.is_some_and(|object| holder < object.address) && is_dead(&target) {
                    // The collector's link now leads to the next container that is put off.
                    pending.push(target);
                } else if !has_storage || labels.type_of(target.id) == TypeId::UNRECOGNIZED {
                    contents.push(target.id);
                }
            }
        }
        contents
    }

    fn is_dead_container(&self, labels: &Labels, block: Block) -> bool {
        let role = self.role(labels, block.id);
        matches!(role, Some(Role::Storage(Storage::DeadContainer | Storage::DeadKeys)))
    }

    /// The tuples on the runtime's free lists, which link them through their first item, and from
    /// 3.14 through their first word. Their heads lie outside `states`.
    fn listed_tuples(&self, labels: &Labels, states: &[Span]) -> FxHashSet<AllocId> {
        let py = &self.py;
        let dead_tuple = |address: Addr| {
            let block =
                self.heap.block_at(address).filter(|at| self.is_dead_container(labels, *at))?;
            let (_, object, _) = self.recognise_object(self.block_view(block))?;
            (object.address == address && object.class.shape == Shape::Tuple).then_some(block.id)
        };
        let link = if py.version >= (3, 14) { 0 } else { py.layout.tuple_items };
        let mut listed = FxHashSet::default();
        let spans: Vec<Span> =
            self.runtime_spans().into_iter().flat_map(|span| span.subtract(states)).collect();
        for (_, head) in py.memory().words_in(&spans).filter(|(_, at)| dead_tuple(*at).is_some()) {
            for id in chain(head, |tuple| Some(py.field(tuple, link))).map_while(dead_tuple) {
                if !listed.insert(id) {
                    break;
                }
            }
        }
        listed
    }
}
