//! Names the part of a value that holds an address, as far down as the program's source would.

use super::shape::{Shape, Ty};
use super::state::{Declarations, Typed};
use crate::base::Addr;
use crate::notation::Segment;
use crate::symbols::dwarf::{Dialect, Form, Member};

/// In a longer array no place has a meaning of its own.
const LONGEST_WITH_POSITIONS: u64 = 8;

impl Declarations {
    /// What the source calls a member of `record`, if anything.
    pub fn member_name<'a>(&self, record: Typed, member: &'a Member<Ty>) -> Option<&'a str> {
        let is_rust = self.entry(record.ty).dialect == Dialect::Rust;
        let position =
            member.name.strip_prefix("__").filter(|it| is_rust && it.parse::<u32>().is_ok());
        let is_silent = member.name.is_empty()
            || member.name.starts_with("_vptr")
            || self.is_of_a_library(record.ty)
            || self.is_newtype(record.ty);
        (!is_silent).then(|| position.unwrap_or(&member.name))
    }

    /// A tuple struct or a variant of Rust's with one member, whose `.0` says nothing.
    pub fn is_newtype(&self, ty: Ty) -> bool {
        matches!(&self.layout(ty).form, Form::Record(members) if members.len() == 1 && members[0].name == "__0")
    }

    /// Adds the segments from `value` to `address`, and returns the innermost value there. It stops at
    /// pointers and containers.
    pub fn descend(&self, mut value: Typed, address: Addr, out: &mut Vec<Segment>) -> Typed {
        let mut record = value;
        while let Some(inner) = self.part_at(value, record, address, out) {
            (record, value) = (value, inner);
        }
        value
    }

    fn part_at(
        &self,
        value: Typed,
        record: Typed,
        address: Addr,
        out: &mut Vec<Segment>,
    ) -> Option<Typed> {
        let offset = address.checked_sub(value.address)?;
        // An empty base class has size 1, and shares its place with a member.
        let holds = |it: &&Member<_>| {
            let size = Some(self.size(it.kind)).filter(|size| *size > 1);
            it.offset <= offset && Some(offset - it.offset) < size
        };
        let member = match &self.layout(value.ty).form {
            Form::Array(element, counts) => {
                let size = Some(self.size(*element)).filter(|size| *size > 1)?;
                let is_short =
                    counts[0].is_some_and(|it| (2..=LONGEST_WITH_POSITIONS).contains(&it));
                out.push(if is_short { Segment::Position } else { Segment::Index }(offset / size));
                return Some(value.part(offset / size * size, *element));
            }
            Form::Union(_) => self.union_member(value, record).filter(holds)?,
            Form::Record(members) if matches!(self.shape(value.ty), Shape::Plain) => {
                let is_in_tail =
                    || self.flexible_tail(value).is_some_and(|tail| address >= tail.address);
                members
                    .iter()
                    .rev()
                    .find(holds)
                    .or_else(|| members.last().filter(|_| is_in_tail()))?
            }
            Form::Variants(..) | Form::Record(_) => {
                let selection = self.selection(value)?;
                let inner = selection.value.filter(|it| self.span(*it).contains(address))?;
                let is_named = !selection.name.is_empty() && !self.is_of_a_library(value.ty);
                out.extend(is_named.then(|| Segment::field(selection.name.to_owned())));
                return Some(inner);
            }
            _ => return None,
        };
        out.extend(self.member_name(value, member).map(|name| Segment::field(name.to_owned())));
        Some(value.part(member.offset, member.kind))
    }
}
