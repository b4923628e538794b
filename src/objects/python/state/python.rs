//! What is known of one process, and the look-ups from a block or an address to its object.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::recent_names::RecentNames;
use crate::base::{Addr, BitSet, Span};
use crate::dump::View;
use crate::heap::{AllocId, Block, Heap, Ranges};
use crate::objects::python::libraries::LibraryReader;
use crate::objects::python::reading::{Imports, Reader, TraceTable, TraceTableReader};
use crate::objects::python::types::{
    Class, Classes, LibraryId, Object, ObjectInBlock, Role, Roles, Storage,
};
use crate::objects::{Labels, Type, TypeId};
use crate::runtimes::cpython::ThreadState;

pub struct Python {
    pub py: Reader,
    pub heap: Arc<Heap>,
    pub ranges: Arc<Ranges>,
    pub imports: Imports,
    pub classes: Classes,
    pub roles: Roles,
    /// Indexes in `classes`.
    pub dict_class: Option<usize>,
    pub old_instance_class: Option<usize>,
    /// Where the keys are in each block of shared keys.
    pub shared_keys: FxHashMap<AllocId, Addr>,
    /// The objects on free lists.
    pub dead: Vec<AllocId>,
    /// The blocks that looked like strings with no buffer elsewhere.
    pub bare: BitSet,
    /// The frames that threads are running.
    pub running: FxHashSet<Addr>,
    pub trace_tables: Vec<TraceTable>,
    pub recent_names: RecentNames,
}

impl Python {
    #[inline]
    pub fn role(&self, labels: &Labels, id: AllocId) -> Option<Role> {
        self.roles.role(labels.type_of(id))
    }

    /// The class of the live object in a block with this label.
    #[inline(always)]
    pub fn class_for(&self, kind: TypeId) -> Option<&Class> {
        let index = match self.roles.role(kind)? {
            Role::Instance(index) => index,
            Role::Storage(Storage::OwnDict | Storage::ModuleDict) => self.dict_class?,
            Role::OldInstance => self.old_instance_class?,
            Role::Storage(_) | Role::LibraryStorage(_) => return None,
        };
        Some(&self.classes.all[index])
    }

    /// The class of the object at any address, in a block or not.
    pub fn class_of(&self, object: Addr) -> Option<&Class> {
        self.classes.at(self.py.type_of(object))
    }

    #[inline]
    pub fn object(&self, labels: &Labels, block: Block) -> Option<Object<'_>> {
        Some(self.object_of(self.class_for(labels.type_of(block.id))?, block))
    }

    #[inline(always)]
    pub fn object_of<'a>(&'a self, class: &'a Class, block: Block) -> Object<'a> {
        let view = self.block_view(block);
        Object {
            address: self.classes.headers.payload(view, block.span) + class.prefix,
            class,
            view,
        }
    }

    /// The object at an address, if it is in a block.
    pub fn object_at(&self, address: Addr) -> Option<Object<'_>> {
        let view = self.block_view(self.heap.block_at(address)?);
        Some(Object { address, class: self.class_of(address)?, view })
    }

    /// The live objects whose class passes a test, in address order.
    pub fn instances<'a>(
        &'a self,
        labels: &'a Labels,
        test: impl Fn(&Class, &Type) -> bool,
    ) -> impl Iterator<Item = ObjectInBlock<'a>> + 'a {
        let passes = |(kind, info)| self.class_for(TypeId(kind)).is_some_and(|it| test(it, info));
        let wanted: Vec<bool> = (0..).zip(labels.types()).map(passes).collect();
        let blocks = self.heap.blocks_of(labels.ids_of(wanted));
        blocks.filter_map(|block| Some((block.id, self.object(labels, block)?)))
    }

    /// The block of the live object whose address is exactly `pointer`.
    #[inline]
    pub fn object_id(&self, labels: &Labels, pointer: Addr) -> Option<AllocId> {
        let block = self.heap.block_at(pointer)?;
        let class = self.class_for(labels.type_of(block.id))?;
        let address = match self.classes.headers.debug {
            true => self.object_of(class, block).address,
            false => block.span.start + class.prefix,
        };
        (address == pointer).then_some(block.id)
    }

    /// Whether an allocator could have returned this address.
    pub fn starts_block(&self, address: Addr) -> bool {
        let payload =
            |block: Block| self.classes.headers.payload(self.block_view(block), block.span);
        self.heap
            .block_at(address)
            .is_some_and(|block| !block.state.is_free() && payload(block) == address)
    }

    #[inline(always)]
    pub fn block_view(&self, block: Block) -> View<'_> {
        self.py.memory().view_in_line(block.span)
    }

    pub fn thread_states(&self) -> impl Iterator<Item = &ThreadState> {
        self.imports.interpreters.iter().flat_map(|interpreter| &interpreter.threads)
    }

    /// Every word of the runtime's static data and of its interpreters' states.
    pub fn runtime_spans(&self) -> Vec<Span> {
        let states =
            self.imports.interpreters.iter().filter_map(|found| self.heap.block_at(found.address));
        Span::merge(
            states
                .map(|block| block.span)
                .chain(self.py.runtime.module.data.iter().copied())
                .collect(),
        )
    }

    pub fn trace_reader(&self) -> TraceTableReader<'_> {
        TraceTableReader { py: &self.py, heap: &self.heap }
    }

    pub fn library_reader(&self, library: LibraryId) -> LibraryReader<'_> {
        LibraryReader::new(&self.py, &self.classes, library)
    }
}
