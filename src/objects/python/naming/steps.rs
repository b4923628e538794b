//! Names each edge of a path as Python would.

use super::notation::{MEMBER, PYTHON};
use crate::base::{Addr, Span};
use crate::heap::Block;
use crate::notation::{Segment, Step};
use crate::objects::python::state::{NamedReferences, Python};
use crate::objects::python::types::{Object, ReferenceKind, Role, Shape, Storage, StorageKind};
use crate::objects::python::visitor::{ReferenceName, Visitor};
use crate::objects::{Labels, TypeId};

/// Many paths may pass through one large container, so its answers are remembered.
const SMALLEST_REMEMBERED: usize = 256;
const MOST_REMEMBERED: usize = 16;
/// Naming all of a container's references costs about as much as this many searches for one.
const MOST_SEARCHES: usize = 64;
/// So many entries show what a huge dict holds. Its first keys may be constants.
pub const FIRST_ENTRIES: usize = 512;
/// The levels of the trie in which a context keeps its variables, and the trie itself.
const DEEPEST_CONTEXT: usize = 9;

struct ReferenceNamer<'a> {
    python: &'a Python,
    object: Addr,
    /// Only references into this are named.
    wanted: Span,
    names: &'a mut NamedReferences,
}

impl ReferenceNamer<'_> {
    #[inline]
    fn note(&mut self, target: Addr, name: ReferenceName) {
        self.names.references += 1;
        if self.wanted.contains(target)
            && let Some(id) = self.python.heap.find(target)
        {
            let known = self.names.known.entry(id).or_insert(name);
            if *known == ReferenceName::Key {
                *known = name;
            }
        }
    }
}

impl Visitor for ReferenceNamer<'_> {
    fn reference(&mut self, target: Addr, _: ReferenceKind, name: ReferenceName) {
        self.note(target, name);
    }

    fn storage(&mut self, address: Addr, _: StorageKind) {
        self.note(address, ReferenceName::Silent);
    }

    fn opaque(&mut self, span: Span) {
        let python = self.python;
        for (slot, word) in python.py.memory().view(span).words() {
            self.note(word, ReferenceName::Offset(slot.wrapping_sub(self.object)));
        }
    }
}

pub const KEY: Segment = Segment::Member("<key>");

fn field(name: impl Into<std::borrow::Cow<'static, str>>) -> Step {
    PYTHON.step([Segment::field(name)])
}

/// What lies in a part of the holder that Python hides or calls something else.
fn within(part: &'static str, segment: Segment) -> Step {
    PYTHON.step([Segment::field(part), segment])
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_numeric())
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// One edge of a path, with the edges before it.
#[derive(Clone, Copy)]
struct PathEdge<'a> {
    python: &'a Python,
    labels: &'a Labels,
    chain: &'a [Block],
    at: usize,
}

impl<'a> PathEdge<'a> {
    fn holder(self) -> Option<Object<'a>> {
        self.python.object(self.labels, self.chain[self.at])
    }

    fn before(self) -> Option<PathEdge<'a>> {
        Some(PathEdge { at: self.at.checked_sub(1)?, ..self })
    }

    fn shape(self) -> Option<Shape> {
        self.holder().map(|object| object.class.shape)
    }

    fn target_shape(self) -> Option<Shape> {
        PathEdge { at: self.at + 1, ..self }.shape()
    }

    fn name(self) -> Option<ReferenceName> {
        let (python, object, id) = (self.python, self.holder()?, self.chain[self.at].id);
        let target = self.chain.get(self.at + 1)?;
        let mut recent = python.recent_names.0.lock().ok()?;
        let mut names = recent.remove(&id).unwrap_or_default();
        if !names.known.contains_key(&target.id) && names.searches <= MOST_SEARCHES {
            let wanted =
                if names.searches < MOST_SEARCHES { target.span } else { python.heap.extent() };
            (names.references, names.searches) = (0, names.searches + 1);
            let mut namer =
                ReferenceNamer { python, object: object.address, wanted, names: &mut names };
            python.visit(object, &mut namer);
        }
        let name = names.known.get(&target.id).copied();
        if names.references >= SMALLEST_REMEMBERED {
            if recent.len() == MOST_REMEMBERED {
                let smallest = *recent.iter().min_by_key(|(_, names)| names.references)?.0;
                recent.remove(&smallest);
            }
            recent.insert(id, names);
        }
        name
    }

    /// Whether this edge leads from a `threading.local` or an `lru_cache` to its hidden dict.
    fn opens(self, shape: Shape) -> bool {
        self.shape() == Some(shape)
            && self.target_shape() == Some(Shape::Dict)
            && matches!(self.name(), Some(ReferenceName::Offset(_)))
    }

    /// Whether the keys of the dict at this edge's target are spelled as attributes.
    fn leads_to_attributes(self) -> bool {
        self.name() == Some(ReferenceName::OwnDict)
            || self.before().is_some_and(|edge| edge.opens(Shape::ThreadLocal))
    }

    fn leads_to_closure(self) -> bool {
        let closure =
            self.holder().map(|function| function.field(self.python.py.layout.func_closure));
        self.shape() == Some(Shape::Function)
            && closure.is_some_and(|at| self.chain[self.at + 1].span.contains(at))
    }

    fn is_inside_context(self) -> bool {
        let earlier =
            std::iter::successors(Some(self), |edge| edge.before()).take(DEEPEST_CONTEXT + 1);
        let is_node = |edge: &PathEdge| {
            edge.shape() == Some(Shape::Plain)
                && (edge.at == self.at || edge.context_variable().is_none())
        };
        earlier
            .into_iter()
            .find(|edge| !is_node(edge))
            .is_some_and(|edge| edge.shape() == Some(Shape::Context))
    }

    /// In a node of a context, each value follows its variable.
    fn context_variable(self) -> Option<String> {
        let (py, ReferenceName::Offset(offset)) = (&self.python.py, self.name()?) else {
            return None;
        };
        let variable = self.holder()?.field(offset.wrapping_sub(py.word));
        self.python.class_of(variable).filter(|class| class.shape == Shape::ContextVar)?;
        py.name(py.field(variable, py.layout.var_name))
    }

    fn attribute(self, key: Addr) -> Step {
        match self.python.py.name(key).filter(|name| is_identifier(name)) {
            Some(name) => field(name),
            None => within("__dict__", Segment::Key(self.python.preview(key))),
        }
    }

    fn step(self) -> Option<Step> {
        let (python, py) = (self.python, &self.python.py);
        let after = |test: &dyn Fn(PathEdge) -> bool| self.before().is_some_and(test);
        let holder = self.holder()?;
        Some(match self.name()? {
            ReferenceName::Silent | ReferenceName::OwnDict => Step::default(),
            // A variable that is shared with a closure goes by its own name.
            _ if self.leads_to_closure() => Step::default(),
            _ if holder.class.shape == Shape::Cell => Step::default(),
            ReferenceName::Index(index) if after(&|edge| edge.leads_to_closure()) => {
                let code = self.before()?.holder()?.field(py.layout.func_code);
                let from_end = python.length_of(holder)?.checked_sub(index)?;
                let names: Vec<Addr> = py.variable_names(code).collect();
                let name = py.name(*names.get(names.len().checked_sub(from_end as usize)?)?)?;
                within("<closure>", Segment::field(name))
            }
            ReferenceName::Index(index) => PYTHON.step([Segment::Index(index)]),
            ReferenceName::Flat(index) => within("flat", Segment::Index(index)),
            ReferenceName::Attribute(key) => self.attribute(key),
            ReferenceName::Item(key) if after(&|edge| edge.leads_to_attributes()) => {
                self.attribute(key)
            }
            ReferenceName::Item(_) if after(&|edge| edge.opens(Shape::ThreadLocal)) => {
                Step::default()
            }
            ReferenceName::Item(key) => PYTHON.step([Segment::Key(python.preview(key))]),
            ReferenceName::Local(name) => within("<locals>", Segment::field(py.name(name)?)),
            ReferenceName::Fixed(name) => field(name),
            ReferenceName::Key => PYTHON.step([KEY]),
            ReferenceName::Member => PYTHON.step([MEMBER]),
            ReferenceName::Field(index) => match &holder.class.fields[index].name {
                name if name.is_empty() => Step::default(),
                name => field(name.clone()),
            },
            ReferenceName::Offset(_) if self.opens(Shape::ThreadLocal) => Step::default(),
            ReferenceName::Offset(_) if self.opens(Shape::LruCache) => field("<cache>"),
            ReferenceName::Offset(offset)
                if offset == py.layout.managed_buffer_object
                    && after(&|edge| edge.shape() == Some(Shape::MemoryView)) =>
            {
                field("obj")
            }
            ReferenceName::Offset(_) if self.is_cache_entry() => Step::default(),
            ReferenceName::Offset(_) if self.is_inside_context() => self
                .context_variable()
                .map_or_else(Step::default, |name| PYTHON.step([Segment::Named(name)])),
            ReferenceName::Offset(offset) => python
                .private_field(holder, offset)
                .map_or_else(|| PYTHON.step([Segment::Offset(offset)]), field),
        })
    }

    /// A bounded `lru_cache` keeps each result in an entry of a list.
    fn is_cache_entry(self) -> bool {
        // Two links, a hash, the key and the result.
        let size = self.python.py.layout.object_size + 5 * self.python.py.word;
        let is_entry = self.holder().is_some_and(|entry| {
            entry.class.shape == Shape::Plain && entry.class.basic_size == size
        });
        is_entry
            && self
                .before()
                .and_then(PathEdge::before)
                .is_some_and(|edge| edge.opens(Shape::LruCache))
    }
}

impl Python {
    pub fn content_of_box(&self, labels: &Labels, chain: &[Block]) -> Option<Addr> {
        let edge = PathEdge { python: self, labels, chain, at: chain.len().checked_sub(1)? };
        let holder = edge.holder()?;
        match holder.class.shape {
            Shape::Cell => Some(holder.field(self.py.layout.ob_ref)),
            // The result is an entry's last field.
            _ if edge.is_cache_entry() => {
                Some(holder.field(holder.class.basic_size - self.py.word))
            }
            _ => None,
        }
    }

    pub fn step_to_keys_or_members(
        &self,
        labels: &Labels,
        container: Object,
        kind: TypeId,
    ) -> Option<Step> {
        let is_such = |object| self.heap.find(object).is_some_and(|id| labels.type_of(id) == kind);
        let first = || self.py.items(container.address).take(FIRST_ENTRIES);
        match container.class.shape {
            Shape::Set => Some(PYTHON.step([MEMBER])),
            _ if first().any(|it| is_such(it.value)) => None,
            _ => first().any(|it| is_such(it.key)).then(|| PYTHON.step([KEY])),
        }
    }

    pub fn step_at(&self, labels: &Labels, chain: &[Block], at: usize) -> Option<Step> {
        let edge = PathEdge { python: self, labels, chain, at };
        match self.role(labels, chain[at].id)? {
            Role::Storage(Storage::SharedKeys) => Some(PYTHON.step([KEY])),
            _ if edge.holder().is_none() => Some(Step::default()),
            _ => edge.step(),
        }
    }
}
