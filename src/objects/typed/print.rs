//! Values in the notation of C, as a debugger gives it, or in that of Rust. It is bounded.

use std::fmt::Write;

use super::claims::{Role, Typing};
use crate::base::Addr;
use crate::base::units::commas;
use crate::declared::{Container, Declarations, Link, Piece, Shape, Strength, Ty, Typed};
use crate::heap::Block;
use crate::notation::Literal;
use crate::objects::Labels;
use crate::symbols::demangle;
use crate::symbols::dwarf::{Dialect, Form, Member, Scalar};

const UNKNOWN: &str = "?";
/// The members in which a library's wrappers keep what they wrap.
const CONTENTS: [&str; 10] =
    ["data", "value", "pointer", "map", "c", "_M_elems", "__elems_", "inner", "v", "__0"];

#[derive(Clone, Copy)]
pub struct Detail {
    characters: usize,
    depth: usize,
    elements: u64,
    text: usize,
}

impl Detail {
    pub const SCREEN: Detail = Detail { characters: 1200, depth: 4, elements: 8, text: 160 };
    pub const LINE: Detail = Detail { characters: 100, depth: 2, elements: 3, text: 60 };
}

struct Printer<'a> {
    program: &'a Declarations,
    detail: Detail,
    is_rust: bool,
    out: String,
}

impl Typing {
    /// A pointer stands for what it points at.
    pub fn print(&self, labels: &Labels, value: Typed, detail: Detail) -> Literal {
        let pointed = self
            .link_of(value)
            .filter(|link| !self.program.is_byte(link.target.ty) && link.count.is_none());
        let pointed =
            pointed.filter(|link| self.program.dump.memory.u8(link.target.address).is_some());
        let whole = pointed.and_then(|link| {
            self.program
                .used_block(link.target.address)
                .filter(|it| it.span.start == link.target.address)
        });
        let array =
            whole.filter(|it| matches!(self.role(labels.type_of(it.id)), Some(Role::Many { .. })));
        array.and_then(|block| self.print_block(labels, block, detail)).unwrap_or_else(|| {
            let target = pointed.map(|link| self.refined(labels, link.target));
            let value = target.filter(|it| self.program.size(it.ty) > 0).unwrap_or(value);
            self.printed(value.ty, detail, |printer| printer.value(value, 0))
        })
    }

    /// `None` if it has no role, or holds no values of its own.
    pub fn print_block(&self, labels: &Labels, block: Block, detail: Detail) -> Option<Literal> {
        let at = |offset, ty| Typed { address: block.span.start + offset, ty };
        Some(match self.role(labels.type_of(block.id))? {
            Role::One { ty, offset } => self.printed(ty, detail, |it| it.value(at(offset, ty), 0)),
            Role::Many { ty, .. } if self.program.is_byte(ty) => return None,
            Role::Many { ty, offset, .. } => {
                let room = (block.span.len() - offset).checked_div(self.program.size(ty))?;
                self.printed(ty, detail, |it| {
                    it.array(at(offset, ty), self.length(block.id).unwrap_or(room), 0)
                })
            }
            Role::Part(..) | Role::Pool(_) => return None,
        })
    }

    pub(super) fn print_bits(&self, value: Typed, bits: (u64, u64)) -> Literal {
        self.printed(value.ty, Detail::LINE, |printer| printer.bits(value, bits))
    }

    /// A key that a path can give: a number, a constant or a string.
    pub(super) fn key(&self, key: Typed) -> Option<Literal> {
        let program = &self.program;
        let is_simple = match (&program.layout(key.ty).form, program.shape(key.ty)) {
            (Form::Scalar(_) | Form::Enumeration(_), _) => true,
            (_, Shape::Container(container)) => container.storage.is_text(),
            (_, Shape::Handle(handle)) => program.is_byte(handle.target.ty),
            _ => false,
        };
        is_simple.then(|| self.printed(key.ty, Detail::LINE, |printer| printer.value(key, 0)))
    }

    fn printed(
        &self,
        ty: Ty,
        detail: Detail,
        print: impl FnOnce(&mut Printer<'_>) -> Option<()>,
    ) -> Literal {
        let is_rust = self.program.entry(ty).dialect == Dialect::Rust;
        let mut printer = Printer { program: &self.program, detail, is_rust, out: String::new() };
        print(&mut printer).or_else(|| printer.put(UNKNOWN));
        Literal(printer.out)
    }

    pub(super) fn link_of(&self, value: Typed) -> Option<Link> {
        let Shape::Handle(handle) = self.program.shape(value.ty) else { return None };
        self.program.link(value.address, handle)
    }

    /// What the walk found at a pointer's target, where that is more than the pointer declares.
    pub(super) fn refined(&self, labels: &Labels, target: Typed) -> Typed {
        let whole =
            self.program.used_block(target.address).and_then(|block| self.value_in(labels, block));
        let is_around =
            |it: &Typed| it.address == target.address || self.program.is_link_in(*it, target);
        whole
            .filter(|it| self.program.size(it.ty) > self.program.size(target.ty) && is_around(it))
            .unwrap_or(target)
    }
}

impl Declarations {
    /// Whether `part` is a member of `whole` that links it to others.
    fn is_link_in(&self, whole: Typed, part: Typed) -> bool {
        let is_recursive = self
            .slots(part.ty)
            .iter()
            .any(|it| self.is_pointer(it.ty) && self.declared_target(it.ty) == part.ty);
        is_recursive && self.span(whole).covers(self.span(part))
    }

    /// What a library's wrapper holds, such as a mutex, a cell or an atomic.
    pub(super) fn content(&self, value: Typed) -> Option<Typed> {
        let is_wrapper =
            self.is_of_a_library(value.ty) && matches!(self.shape(value.ty), Shape::Plain);
        let members =
            || self.layout(value.ty).members().filter(|it| is_wrapper && self.size(it.kind) > 0);
        let named = CONTENTS.iter().find_map(|name| members().find(|it| it.name == *name));
        let only = || members().next().filter(|_| members().count() == 1);
        let member = named
            .or_else(only)
            .filter(|_| !matches!(self.layout(value.ty).form, Form::Variants(..)))?;
        Some(value.part(member.offset, member.kind))
    }
}

impl Printer<'_> {
    fn put(&mut self, text: impl std::fmt::Display) -> Option<()> {
        write!(self.out, "{text}").ok()
    }

    fn is_full(&self) -> bool {
        self.out.len() >= self.detail.characters
    }

    /// `None` if it has printed nothing, because the memory is not there.
    fn value(&mut self, value: Typed, depth: usize) -> Option<()> {
        let (program, layout) = (self.program, self.program.layout(value.ty));
        if let Some(content) = program.content(value) {
            return self.value(content, depth);
        }
        match (&layout.form, program.shape(value.ty)) {
            (_, Shape::Handle(handle)) => match program.link(value.address, handle) {
                Some(link) => self.pointer(link, depth),
                None => self.put(format_args!(
                    "{:#x}",
                    program.word(value.address.wrapping_add(handle.pointer))?
                )),
            },
            (_, Shape::Container(container)) => self.container(value, container, depth),
            (Form::Variants(..), _) | (_, Shape::Choice { .. }) => {
                let selection = program.selection(value)?;
                self.put(selection.name)?;
                match selection.value {
                    Some(inner) if selection.name.is_empty() => self.value(inner, depth),
                    Some(inner) if program.layout(inner.ty).members().next().is_some() => {
                        self.members(inner, depth)
                    }
                    Some(_) => Some(()),
                    None => self.put("{}"),
                }
            }
            (Form::Scalar(_) | Form::Enumeration(_), _) if layout.size > 8 => self.wide(value),
            (Form::Scalar(_) | Form::Enumeration(_), _) if layout.size == 0 => self.put("()"),
            (Form::Scalar(_) | Form::Enumeration(_), _) => {
                self.number(value.ty, program.number(value.address, layout.size)?, 8 * layout.size)
            }
            (Form::Array(element, counts), _) if program.is_byte(*element) && !self.is_rust => self
                .c_string(value.address, counts[0].filter(|count| *count > 1).unwrap_or(u64::MAX)),
            (Form::Array(element, counts), _) => {
                self.array(Typed { ty: *element, ..value }, counts[0].unwrap_or(0), depth)
            }
            (Form::Record(_) | Form::Union(_), _) => {
                let name =
                    program.entry(value.ty).name.split(['<', '(']).next().filter(|_| self.is_rust);
                self.put(name.and_then(|name| name.rsplit("::").next()).unwrap_or_default())?;
                self.members(value, depth)
            }
            _ => None,
        }
    }

    fn wide(&mut self, value: Typed) -> Option<()> {
        let [low, high] = [0, 8].map(|at| self.program.number(value.address.wrapping_add(at), 8));
        let number = u128::from(high?) << 64 | u128::from(low?);
        match self.program.layout(value.ty).form {
            Form::Scalar(Scalar::Signed) => self.put(number as i128),
            Form::Scalar(Scalar::Unsigned) => self.put(number),
            _ => None,
        }
    }

    fn number(&mut self, ty: Ty, raw: u64, bits: u64) -> Option<()> {
        let unused = 64u64.checked_sub(bits).filter(|unused| *unused < 64)?;
        let (unsigned, signed) = (raw << unused >> unused, (raw << unused) as i64 >> unused);
        match &self.program.layout(ty).form {
            Form::Enumeration(constants) => {
                match constants.iter().find(|(own, _)| own << unused >> unused == unsigned) {
                    Some((_, name)) => self.put(name),
                    None => self.put(unsigned),
                }
            }
            Form::Scalar(Scalar::Float) if bits == 32 => self.float(f32::from_bits(raw as u32)),
            Form::Scalar(Scalar::Float) => self.float(f64::from_bits(raw)),
            Form::Scalar(Scalar::Boolean) if unsigned <= 1 => self.put(unsigned == 1),
            Form::Scalar(Scalar::Character) => {
                self.put(format_args!("{:?}", char::from_u32(raw as u32)?))
            }
            Form::Scalar(Scalar::Signed | Scalar::Byte { is_signed: true }) => self.put(signed),
            _ => self.put(unsigned),
        }
    }

    /// `Debug` gives very large and very small numbers an exponent.
    fn float(&mut self, number: impl std::fmt::Debug) -> Option<()> {
        self.put(format!("{number:?}").trim_end_matches(".0"))
    }

    fn c_string(&mut self, address: Addr, room: u64) -> Option<()> {
        let len = room.min(self.detail.text as u64 + 1);
        let bytes = (0..len).map_while(|at| self.program.number(address.wrapping_add(at), 1));
        let text: Vec<u8> = bytes.take_while(|byte| *byte != 0).map(|byte| byte as u8).collect();
        self.program.number(address, 1)?;
        self.put(Literal::quoted(&text, self.detail.text))
    }

    fn text(&mut self, address: Addr, len: u64, unit: u64) -> Option<()> {
        let units = (0..len.min(self.detail.text as u64 + 1))
            .map(|at| self.program.number(address.wrapping_add(at * unit), unit));
        let units = units.collect::<Option<Vec<u64>>>()?.into_iter();
        let text = match unit {
            1 => units.map(|byte| byte as u8).collect(),
            _ => units
                .filter_map(|code| char::from_u32(code as u32))
                .collect::<String>()
                .into_bytes(),
        };
        self.put(Literal::quoted(&text, self.detail.text))
    }

    fn pointer(
        &mut self,
        Link { target, count, is_text, strength, .. }: Link,
        depth: usize,
    ) -> Option<()> {
        let program = self.program;
        let is_followed =
            strength > Strength::Plain || self.is_rust && strength == Strength::Plain && depth == 0;
        let shown = match count {
            Some(len) if is_text => self.text(target.address, len, 1),
            Some(count) if strength > Strength::Weak => self.array(target, count, depth),
            None if program.is_byte(target.ty) && !self.is_rust => {
                self.c_string(target.address, u64::MAX)
            }
            None if is_followed && depth < self.detail.depth => self.value(target, depth + 1),
            _ => None,
        };
        shown.or_else(|| {
            self.put(format_args!("{:#x}", target.address))?;
            let symbol = program
                .symbols
                .symbol_at(target.address)
                .filter(|it| it.span.start == target.address);
            symbol
                .iter()
                .try_for_each(|it| self.put(format_args!(" <{}>", demangle::symbol(it.mangled))))
        })
    }

    fn members(&mut self, value: Typed, depth: usize) -> Option<()> {
        let program = self.program;
        let mut members = Vec::new();
        flatten(program, value, &mut members);
        let is_tuple = self.is_rust && members.first().is_some_and(|(_, it)| it.name == "__0");
        let [open, equals, close] = match self.is_rust {
            true if is_tuple => ["(", "", ")"],
            true => [" { ", ": ", " }"],
            false => ["{", " = ", "}"],
        };
        self.put(open)?;
        for (number, (record, member)) in members.into_iter().enumerate() {
            self.put(if number > 0 { ", " } else { "" })?;
            if self.is_full() || depth >= self.detail.depth {
                self.put("...")?;
                break;
            }
            self.put(format_args!("{}{equals}", if is_tuple { "" } else { &member.name }))?;
            self.member(record, member, depth + 1).or_else(|| self.put(UNKNOWN))?;
        }
        self.put(close)
    }

    fn member(&mut self, record: Typed, member: &Member<Ty>, depth: usize) -> Option<()> {
        let part = record.part(member.offset, member.kind);
        if let Some(bits) = member.bits { self.bits(part, bits) } else { self.value(part, depth) }
    }

    fn bits(&mut self, part: Typed, (first, width): (u64, u64)) -> Option<()> {
        let raw = self.program.number(part.address, first.checked_add(width)?.div_ceil(8))?;
        self.number(part.ty, raw >> first, width)
    }

    fn array(&mut self, first: Typed, count: u64, depth: usize) -> Option<()> {
        let size = self.program.size(first.ty);
        let items = (0..count.min(self.detail.elements))
            .map(|at| (None, first.part(at.wrapping_mul(size), first.ty)));
        self.list(items.collect(), count, depth)
    }

    fn container(&mut self, header: Typed, container: &Container, depth: usize) -> Option<()> {
        let (length, mut items) = (self.program.length(header, container)?, Vec::new());
        self.program.tour(header, container, &mut |piece| {
            if let Piece::Items { key, first, count } = piece {
                let room = self.detail.elements - items.len() as u64;
                items.extend(
                    (0..count.min(room))
                        .map(|at| (key, first.part(at * container.item.size, first.ty))),
                );
            }
            ((items.len() as u64) < self.detail.elements).then_some(())
        });
        match container.storage.is_text() {
            true => self.text(
                items.first().map_or(0, |(_, it)| it.address),
                length,
                container.item.size,
            ),
            false => self.list(items, length, depth),
        }
    }

    fn list(
        &mut self,
        first: Vec<(Option<Typed>, Typed)>,
        length: u64,
        depth: usize,
    ) -> Option<()> {
        let is_map = first.first().is_some_and(|(key, _)| key.is_some());
        let [open, close] = if self.is_rust && !is_map { ["[", "]"] } else { ["{", "}"] };
        self.put(open)?;
        let mut shown = 0;
        for (key, value) in first {
            if self.is_full() || depth >= self.detail.depth {
                break;
            }
            self.put(if shown > 0 { ", " } else { "" })?;
            if let Some(key) = key {
                self.put(if self.is_rust { "" } else { "[" })?;
                self.value(key, depth + 1).or_else(|| self.put(UNKNOWN))?;
                self.put(if self.is_rust { ": " } else { "] = " })?;
            }
            self.value(value, depth + 1).or_else(|| self.put(UNKNOWN))?;
            shown += 1;
        }
        if length > shown {
            self.put(format_args!(
                "{}...{} more",
                if shown > 0 { ", " } else { "" },
                commas(length - shown)
            ))?;
        }
        self.put(close)
    }
}

/// The members that the source can name, with those of base classes and anonymous structs.
pub(super) fn flatten<'a>(
    program: &'a Declarations,
    record: Typed,
    out: &mut Vec<(Typed, &'a Member<Ty>)>,
) {
    const MOST_MEMBERS: usize = 1 << 12;
    for member in program.layout(record.ty).members().take(MOST_MEMBERS.saturating_sub(out.len())) {
        match member.name.as_str() {
            "" if program.size(member.kind) > 1
                && matches!(program.shape(member.kind), Shape::Plain) =>
            {
                flatten(program, record.part(member.offset, member.kind), out)
            }
            "" => {}
            name if name.starts_with("_vptr") => {}
            _ => out.push((record, member)),
        }
    }
}
