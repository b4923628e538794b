//! The trait behind which everything about one library stays.

use crate::base::{Addr, Span};
use crate::notation::{ArraySummary, Literal};
use crate::objects::python::reading::Reader;
use crate::objects::python::types::{
    Classes, LibraryClass, LibraryId, LibraryStorage, Object, ObjectInBlock, ReferenceKind, Shape,
    StorageKind,
};
use crate::objects::python::visitor::{ReferenceName, Visitor};
use crate::objects::{Buffer, DataFrame};

/// A reader for the objects that one extension library defines in C.
///
/// Without one, such an object is named by its declared members and its other words are scanned
/// like C's. That finds most of what it holds, but cannot tell pixels from pointers, nor say that a
/// large block is the object's data. A `Library` supplies what only the library's layout can.
///
/// To add one, write a file beside this one and list it in `mod.rs`.
///
/// # Contract
///
/// - **It is given only its own objects:** instances of its [`classes`](Library::classes) and of
///   their subclasses. The model handles what every object has: its dict, slots, weak references
///   and class.
/// - **It trusts nothing.** An object may be half-built or damaged, or come from a release with
///   another layout, and no version is known. So find fields from landmarks, check them against
///   each other, bound every walk, and give nothing rather than a guess. What cannot be read is 0.
/// - **It keeps no state.** Its methods run on many threads, several times for one object and
///   before labels exist. The passes agree only if each call gives the same answer.
/// - **It gives facts, not text,** so that the arrays of all libraries read alike.
///
/// Calls go through `dyn`. The built-in types, which are most of any heap, do not pay for that.
pub trait Library: Sync {
    /// How to find its classes. Those that the process lacks are passed over, so list a clue for
    /// each release that needs its own.
    fn classes(&self) -> &'static [LibraryClass] {
        &[]
    }

    /// Every kind that [`visit`](Library::visit) reports. Labels are numbered before any object is
    /// read, so a block of a kind that is missing here gets none.
    fn storage(&self) -> &'static [LibraryStorage] {
        &[]
    }

    /// Reports what an object refers to and owns. Labels, edges, paths, garbage and the audit of
    /// counts all come from this.
    ///
    /// Neither the class's explained words nor the blocks reported as storage are scanned. Every
    /// pointer in them must be reported here, or its target looks leaked.
    fn visit(&self, _reader: LibraryReader, _object: Object, _visitor: &mut dyn LibraryVisitor) {}

    /// How an object shows as a value: in a container, a variable or its own description. It has
    /// only an address, because a value need not lie in a block.
    fn preview(&self, _reader: LibraryReader, _object: Addr) -> LibraryPreview {
        LibraryPreview::ClassName
    }

    /// The rows of `summarize buffers`. All its objects come at once, in address order, because
    /// only the library knows which of them share memory and which should name it.
    ///
    /// Empty buffers are dropped, and so are those that lie inside another. Of equal ones the first
    /// stands, in the order of the libraries.
    fn buffers(&self, _reader: LibraryReader, _objects: &[ObjectInBlock]) -> Vec<Buffer> {
        Vec::new()
    }

    /// See [`crate::objects::Roots::homes`].
    fn homes(&self, _inspector: &dyn Inspector) -> Vec<(Addr, Addr)> {
        Vec::new()
    }

    /// The names that its class of tables with named columns has had. It need not be among its `classes`.
    fn frame_classes(&self) -> &'static [&'static str] {
        &[]
    }

    fn frame(&self, _inspector: &dyn Inspector, _object: Addr) -> Option<DataFrame> {
        None
    }
}

/// What a library may ask once all objects are known. A class is a name such as `app.Session`, and
/// includes its subclasses.
pub trait Inspector {
    fn py(&self) -> &Reader;

    fn instances_of(&self, class: &str) -> Vec<Addr>;

    fn is(&self, object: Addr, class: &str) -> bool;

    fn class_name(&self, object: Addr) -> Option<&str>;

    /// Those after its header.
    fn words(&self, object: Addr) -> Vec<u64>;

    fn attribute(&self, object: Addr, name: &'static str) -> Option<Addr>;

    fn elements(&self, container: Addr, limit: usize) -> Vec<Addr>;

    fn preview(&self, object: Addr) -> Literal;

    fn number(&self, object: Addr) -> Option<i128>;

    /// The used block that holds an address.
    fn block(&self, address: Addr) -> Option<Span>;
}

/// What a library may ask about the process.
#[derive(Clone, Copy)]
pub struct LibraryReader<'a> {
    pub py: &'a Reader,
    classes: &'a Classes,
    library: LibraryId,
}

impl<'a> LibraryReader<'a> {
    pub fn new(py: &'a Reader, classes: &'a Classes, library: LibraryId) -> LibraryReader<'a> {
        LibraryReader { py, classes, library }
    }

    /// Whether there is an object of this library at the address.
    pub fn is_own(self, object: Addr) -> bool {
        let class = self.classes.at(self.py.type_of(object));
        class.is_some_and(|class| class.shape == Shape::Library(self.library))
    }
}

/// The part of a [`Visitor`] that a library needs, in a form that `dyn` allows. Null is ignored.
pub trait LibraryVisitor {
    /// If not, only storage is wanted, and a long walk over items can be skipped.
    fn wants_contents(&self) -> bool;

    /// A reference that its target's count includes.
    fn counted(&mut self, target: Addr, name: ReferenceName);

    /// The block at `address` belongs to the object, and counts to it.
    fn owns(&mut self, address: Addr, kind: &'static LibraryStorage);

    /// A native object that it holds, and that another model knows.
    fn wraps(&mut self, target: Addr);

    /// Words that may or may not be pointers.
    fn opaque(&mut self, span: Span);
}

impl<V: Visitor> LibraryVisitor for V {
    fn wants_contents(&self) -> bool {
        V::WANTS_CONTENTS
    }

    fn counted(&mut self, target: Addr, name: ReferenceName) {
        Visitor::counted(self, target, name);
    }

    fn owns(&mut self, address: Addr, kind: &'static LibraryStorage) {
        Visitor::owns(self, address, StorageKind::Library(kind));
    }

    fn wraps(&mut self, target: Addr) {
        Visitor::reference(self, target, ReferenceKind::Uncounted, ReferenceName::Silent);
    }

    fn opaque(&mut self, span: Span) {
        Visitor::opaque(self, span);
    }
}

pub enum LibraryPreview {
    /// As for an object of which nothing is known.
    ClassName,
    Array(ArraySummary),
    /// With the noun for what it should have been.
    Unreadable(&'static str),
}
