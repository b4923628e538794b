//! What one value is now: which variant, and what it points at.

use std::sync::PoisonError;

use super::catalog::Ty;
use super::names::{is_of_a_library, tidy};
use super::shape::{Extra, Handle, Shape, Strength};
use super::state::{Declarations, Typed};
use crate::base::Addr;
use crate::symbols::demangle;
use crate::symbols::dwarf::{Dialect, Form, Home, Scalar};

const LONGEST_POINTER_CHAIN: usize = 8;
/// The word of a vtable of Rust's that has the type's alignment.
const ALIGNMENT_IN_VTABLE: u64 = 2;

/// A pointer that is not null.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    /// The address of the pointer itself.
    pub holder: Addr,
    /// The first value there, by its dynamic type.
    pub target: Typed,
    /// How many there are, if the pointer says.
    pub count: Option<u64>,
    pub is_text: bool,
    pub strength: Strength,
}

impl Link {
    pub(super) fn single(holder: Addr, target: Typed, strength: Strength) -> Link {
        Link { holder, target, count: None, is_text: false, strength }
    }
}

/// What an enum of Rust's, an optional or a variant holds.
pub struct Selection<'a> {
    pub name: &'a str,
    pub value: Option<Typed>,
}

impl Declarations {
    #[inline]
    pub fn link(&self, at: Addr, handle: &Handle) -> Option<Link> {
        let holder = at.wrapping_add(handle.pointer);
        let pointer = self.word(holder).filter(|pointer| *pointer != 0)?;
        let other = |offset| self.word(at.wrapping_add(offset));
        let declared = Typed { address: pointer, ty: handle.target.ty };
        let (mut target, mut count) = (declared.part(handle.target.offset, declared.ty), None);
        match handle.extra {
            Extra::Length(offset) | Extra::Text(offset) => count = Some(other(offset)?),
            Extra::Vtable(offset) => {
                let vtable = other(offset)?;
                let alignment =
                    self.symbols.word(vtable.wrapping_add(ALIGNMENT_IN_VTABLE * self.word_size()));
                let offset =
                    handle.target.offset.checked_next_multiple_of(alignment.unwrap_or(1))?;
                target = declared.part(offset, self.class_of(vtable).unwrap_or(Ty::VOID));
            }
            Extra::None | Extra::Counts(_) if self.has_vtable(target.ty) => {
                target = self.whole_object(pointer).unwrap_or(target)
            }
            Extra::None | Extra::Counts(_) => {}
        }
        let is_text = matches!(handle.extra, Extra::Text(_));
        Some(Link { holder, target, count, is_text, strength: handle.strength })
    }

    /// Whether it may have one. A class that is only declared mostly does.
    #[inline]
    pub(super) fn has_vtable(&self, ty: Ty) -> bool {
        let layout = self.layout(ty);
        layout.is_polymorphic
            || layout.size == 0
                && self.entry(ty).dialect == Dialect::Cpp
                && matches!(layout.form, Form::Opaque)
    }

    /// The object of C++'s that has a vtable pointer at `address`.
    pub fn whole_object(&self, address: Addr) -> Option<Typed> {
        let vtable = self.dump.memory.word(address)?;
        let ty = self.class_of(vtable)?;
        let to_top = self.symbols.word(vtable.wrapping_sub(2 * self.word_size()))?;
        let to_top = if self.word_size() == 4 { to_top as i32 as u64 } else { to_top };
        Some(Typed { address: address.wrapping_add(to_top), ty })
    }

    /// The type that a vtable of C++'s or of Rust's is for.
    pub fn class_of(&self, vtable: Addr) -> Option<Ty> {
        let module = self.dump.module_at(vtable)?.span.start;
        let classes = || self.classes.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = classes().get(&vtable) {
            return *known;
        }
        let class = self.symbols.debug_info(module).and_then(|(info, bias)| {
            let of_rust = info.with(|dwarf| {
                let table =
                    dwarf.heading(dwarf.variable(Home::Static(vtable.wrapping_sub(bias)))?)?;
                dwarf.declaration(table.place)?.implementer
            });
            of_rust.map(|place| self.at(module, place)).or_else(|| {
                let mangled = self.symbols.symbol_at(vtable)?.mangled.strip_prefix(b"_ZTV")?;
                self.class(module, &demangle::type_name(mangled)?)
            })
        });
        *classes().entry(vtable).or_insert(class)
    }

    /// `None` if it is none of these, or its tag cannot be read.
    pub fn selection(&self, value: Typed) -> Option<Selection<'_>> {
        let tag_at =
            |offset: u64, len: u64| self.number(value.address.wrapping_add(offset), len.min(8));
        if let Form::Variants(tag, variants) = &self.layout(value.ty).form {
            let len = tag.as_ref().map_or(0, |tag| self.size(tag.kind).min(8));
            let tag = tag.as_ref().map_or(Some(0), |tag| tag_at(tag.offset, len))?;
            let mask = u64::MAX.checked_shr(64 - 8 * len as u32).unwrap_or(0);
            let exact = variants.iter().find(|(own, _)| own.is_some_and(|own| own & mask == tag));
            let (_, member) = exact.or_else(|| variants.iter().find(|(own, _)| own.is_none()))?;
            // The variants of a future are numbered, and their types have the names.
            let name = self.entry(member.kind).name.rsplit("::").next().unwrap_or_default();
            let is_numbered = member.name.starts_with(|first: char| first.is_ascii_digit());
            let name = if is_numbered { name } else { &member.name };
            return Some(Selection { name, value: Some(value.part(member.offset, member.kind)) });
        }
        let Shape::Choice { tag: (offset, len), options } = self.shape(value.ty) else {
            return None;
        };
        let tag = tag_at(*offset, *len)?;
        let chosen =
            options.iter().find(|(own, it)| *own == tag && self.size(it.ty) < self.size(value.ty));
        Some(Selection { name: "", value: chosen.map(|(_, it)| value.part(it.offset, it.ty)) })
    }

    pub fn is_of_a_library(&self, ty: Ty) -> bool {
        is_of_a_library(&self.entry(ty).name)
    }

    pub fn is_byte(&self, ty: Ty) -> bool {
        let layout = self.layout(ty);
        matches!(layout.form, Form::Scalar(Scalar::Byte { .. } | Scalar::Unsigned))
            && layout.size == 1
    }

    /// The element of a struct's last member, if that is an array which may run past the struct.
    pub fn flexible_tail(&self, value: Typed) -> Option<Typed> {
        let Form::Record(members) = &self.layout(value.ty).form else { return None };
        let last = members.last().filter(|_| self.entry(value.ty).dialect != Dialect::Rust)?;
        match &self.layout(last.kind).form {
            Form::Array(element, counts)
                if counts[0].unwrap_or(0) <= 1 && self.size(*element) > 0 =>
            {
                Some(value.part(last.offset, *element))
            }
            _ => None,
        }
    }

    /// As in the source, such as `struct request *`.
    pub fn name(&self, ty: Ty) -> String {
        self.name_at(ty, 0)
    }

    fn name_at(&self, ty: Ty, depth: usize) -> String {
        let entry = self.entry(ty);
        let inner = |ty| self.name_at(ty, depth + 1);
        match (&self.layout(ty).form, entry.keyword, entry.dialect) {
            (_, Some(keyword), Dialect::C) => format!("{keyword} {}", entry.name),
            _ if !entry.name.is_empty() => tidy(&entry.name),
            _ if depth > LONGEST_POINTER_CHAIN => "...".into(),
            (Form::Pointer(_), ..) => match inner(self.declared_target(ty)) {
                target if target.ends_with('*') => target + "*",
                target => target + " *",
            },
            (Form::Array(element, counts), _, dialect) => {
                let count = counts[0].map(|count| count.to_string()).unwrap_or_default();
                match dialect {
                    Dialect::Rust => format!("[{}; {count}]", inner(*element)),
                    _ => format!("{}[{count}]", inner(*element)),
                }
            }
            (Form::Function, ..) => "function".into(),
            (Form::Union(_), ..) => "union {...}".into(),
            _ => "struct {...}".into(),
        }
    }
}
