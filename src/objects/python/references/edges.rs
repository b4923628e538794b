//! Turns an object's references into the graph's edges, and judges pointers found blindly.

use crate::base::{Addr, Span};
use crate::heap::Block;
use crate::objects::python::reading::RefCount;
use crate::objects::python::state::Python;
use crate::objects::python::types::{Object, ReferenceKind, Role, Shape, Storage, StorageKind};
use crate::objects::python::visitor::{ReferenceName, Visitor};
use crate::objects::{Hold, Labels, References, TypeId};

struct GraphEdges<'a> {
    python: &'a Python,
    labels: &'a Labels,
    out: &'a mut References,
}

impl GraphEdges<'_> {
    fn is_a_modules_dict(&self, address: Addr) -> bool {
        let role = self.python.heap.find(address).and_then(|id| self.python.role(self.labels, id));
        role == Some(Role::Storage(Storage::ModuleDict))
    }
}

impl Visitor for GraphEdges<'_> {
    #[inline(always)]
    fn reference(&mut self, target: Addr, kind: ReferenceKind, _: ReferenceName) {
        let is_weak = matches!(kind, ReferenceKind::Weak | ReferenceKind::Repeated)
            || (matches!(kind, ReferenceKind::Scope) && self.is_a_modules_dict(target));
        self.out.exact.push((target, if is_weak { Hold::Weak } else { Hold::Owning }));
    }

    #[inline(always)]
    fn storage(&mut self, address: Addr, _: StorageKind) {
        self.out.exact.push((address, Hold::Owning));
    }

    #[inline]
    fn opaque(&mut self, span: Span) {
        self.out.blind.push(span);
    }
}

impl Python {
    #[inline(always)]
    pub fn add_edges(&self, labels: &Labels, block: Block, kind: TypeId, out: &mut References) {
        let Some(class) = self.class_for(kind) else {
            return self.add_storage_edges(block, kind, out);
        };
        let object = self.object_of(class, block);
        out.are_counted = true;
        self.visit(object, &mut GraphEdges { python: self, labels, out });
        if matches!(class.shape, Shape::Generator | Shape::Frame) && self.is_running(object) {
            // Its variables are roots, whose names are better than a path through a scheduler.
            out.exact
                .iter_mut()
                .filter(|it| it.1 == Hold::Owning)
                .for_each(|it| it.1 = Hold::Doubtful);
        }
    }

    fn is_running(&self, object: Object) -> bool {
        let frame = match object.class.shape {
            Shape::Generator => self.generator_frame(object).map(|frame| frame.address),
            _ => Some(self.py.frame_of(object.address)),
        };
        frame.is_some_and(|frame| self.running.contains(&frame))
    }

    /// The owner of most storage reports what is in it.
    #[inline]
    fn add_storage_edges(&self, block: Block, kind: TypeId, out: &mut References) {
        let (py, owning) = (&self.py, |address| (address, Hold::Owning));
        let Some(Role::Storage(storage)) = self.roles.role(kind) else { return };
        match storage {
            Storage::SharedKeys => out.exact.extend(self.shared_key_strings(block).map(owning)),
            Storage::Numbers => {
                let payload = self.classes.headers.payload(self.block_view(block), block.span);
                out.exact.push((py.field(payload, 0), Hold::Weak));
            }
            // A dead `unicode` keeps a short buffer.
            Storage::DeadSimple if py.version.0 == 2 => {
                let dead = self
                    .recognise_object(self.block_view(block))
                    .filter(|(_, dead, _)| dead.class.shape == Shape::Str);
                out.exact.extend(dead.map(|(_, dead, _)| owning(dead.field(py.layout.str_data))));
            }
            Storage::Tracemalloc => {
                let tables =
                    self.trace_tables.iter().filter(|table| block.span.contains(table.address));
                out.exact
                    .extend(tables.flat_map(|table| self.trace_reader().parts(*table)).map(owning));
            }
            _ => {}
        }
    }

    pub fn shared_key_strings(&self, block: Block) -> impl Iterator<Item = Addr> {
        let entries = self.shared_keys.get(&block.id).and_then(|keys| self.py.keys_entries(*keys));
        entries.into_iter().flat_map(|entries| entries.iter()).map(|entry| entry.key)
    }

    pub fn judge_pointer(&self, labels: &Labels, pointer: Addr, target: Block) -> Option<Hold> {
        let role = self.role(labels, target.id);
        if let Some(object) = self.object(labels, target) {
            return match object.class.shape {
                _ if pointer == object.address => {
                    Some(if role == Some(Role::Storage(Storage::ModuleDict)) {
                        Hold::Weak
                    } else if self.py.count(object.view, object.address) == RefCount::Is(1) {
                        // If an exact reference explains the count, this one is left over.
                        Hold::Doubtful
                    } else {
                        Hold::Owning
                    })
                }
                // What comes before an object is the collector's, whose links own nothing.
                _ if pointer < object.address => None,
                Shape::List | Shape::Dict | Shape::Set | Shape::Tuple => None,
                _ => Some(Hold::Weak),
            };
        }
        match role {
            Some(Role::Storage(
                Storage::Keys | Storage::Values | Storage::ListItems | Storage::SetTable,
            )) => None,
            Some(Role::Storage(Storage::Numbers)) => Some(Hold::Owning),
            _ => Some(Hold::Weak),
        }
    }
}
