//! What each label of Go's stands for.

use rustc_hash::FxHashMap;

use super::maps::map_name;
use super::stations::RUNTIME;
use super::types::{Shape, Types};
use crate::base::{Addr, Span};
use crate::declared::Ty;
use crate::objects::labels::NAMELESS;
use crate::objects::{Evidence, Labels, Type, TypeId, TypeKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Unknown,
    One(Ty),
    /// What slices show.
    Array(Ty),
    Text,
    /// The header that a map of this type points at.
    Map(Ty),
    /// The tables of a map with groups of this type, and those groups.
    MapTable(Ty),
    Entries(Ty),
    Channel(Ty),
    /// A channel's elements.
    Buffer(Ty),
    /// With the struct of the variables that it has captured, as far as those are known.
    Closure(Ty),
    Goroutine,
    Stack,
}

pub struct Roles {
    first: u32,
    /// By label: its role, and whether its blocks have pointers.
    all: Vec<(Role, bool)>,
    known: FxHashMap<(Role, bool, Evidence), TypeId>,
    /// The ground for the labels that are given now.
    pub evidence: Evidence,
    /// Where the process has other heaps, whose addresses Go may keep in any word.
    pub foreign: Vec<Span>,
}

impl Roles {
    pub fn new(labels: &Labels, foreign: Vec<Span>) -> Roles {
        Roles {
            first: labels.types().len() as u32,
            all: Vec::new(),
            known: FxHashMap::default(),
            evidence: Evidence::Runtime,
            foreign,
        }
    }

    #[inline]
    pub fn may_be_foreign(&self, word: Addr) -> bool {
        Span::search(&self.foreign, word, |span| *span).is_some()
    }

    #[inline(always)]
    pub fn of(&self, label: TypeId) -> Option<(Role, bool)> {
        self.all.get(label.0.wrapping_sub(self.first) as usize).copied()
    }

    #[inline]
    pub fn label(
        &mut self,
        labels: &mut Labels,
        types: &Types,
        role: Role,
        has_pointers: bool,
    ) -> TypeId {
        *self.known.entry((role, has_pointers, self.evidence)).or_insert_with(|| {
            self.all.push((role, has_pointers));
            let is_leaf = !has_pointers && self.foreign.is_empty();
            labels.add_type(Type { is_leaf, evidence: self.evidence, ..describe(types, role) })
        })
    }
}

fn describe(types: &Types, role: Role) -> Type {
    let (name, kind) = match role {
        Role::Unknown => (NAMELESS.into(), TypeKind::Opaque),
        // The runtime's own are no lead.
        Role::One(ty)
            if matches!(types[ty].shape, Shape::Struct(_))
                && !types[ty].name.starts_with(RUNTIME) =>
        {
            (types[ty].name.clone(), TypeKind::Record)
        }
        Role::One(ty) | Role::Map(ty) | Role::Channel(ty) | Role::Closure(ty) => {
            (types[ty].name.clone(), TypeKind::Opaque)
        }
        Role::Array(ty) => (format!("[]{}", types[ty].name), TypeKind::Opaque),
        Role::Text => ("string".into(), TypeKind::Opaque),
        Role::MapTable(ty) | Role::Entries(ty) => (map_name(&types[ty].name), TypeKind::Storage),
        Role::Buffer(ty) => (format!("chan {}", types[ty].name), TypeKind::Storage),
        Role::Goroutine => ("runtime.g".into(), TypeKind::Opaque),
        Role::Stack => ("goroutine stack".into(), TypeKind::Opaque),
    };
    Type {
        name: name.into(),
        kind,
        is_nameless: role == Role::Unknown,
        judges_pointers: true,
        ..Type::default()
    }
}
