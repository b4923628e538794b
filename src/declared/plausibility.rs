//! Whether memory agrees with a type, and how strongly. A wrong type is worse than none.

use super::catalog::Ty;
use super::containers::Piece;
use super::shape::{Container, Strength};
use super::slots::Found;
use super::state::{Declarations, REGISTERS, Typed};
use super::values::Link;
use crate::allocators::Allocator;
use crate::base::{Addr, Span};
use crate::heap::Block;
use crate::symbols::dwarf::{Dialect, Form, Member};

/// Programs mark slots with small numbers and with -1, and Rust's empty pointers are alignments.
const LARGEST_MARK: u64 = 4096;
const HIGHEST_ADDRESS: u64 = 1 << 57;
/// Allocators round sizes up to this. glibc keeps as much again rather than split a chunk.
const ROUNDING: u64 = 16;
const SMALLEST_CHUNK_WORDS: u64 = 3;
const PAGE: u64 = 4 << 10;
const SMALLEST_MAPPED: u64 = 64 << 10;
const LARGEST_PAGE: u64 = 64 << 10;
const SHORTEST_TEXT: usize = 3;
/// A value may have one wild pointer among more than this many, since C leaves members unset.
const POINTERS_FOR_ONE_WILD: u64 = 4;

/// What a pointer that is as declared counts for.
const AT_A_BLOCK: u32 = 1;
const AT_ENOUGH_ROOM: u32 = 2;
const AT_A_FUNCTION: u32 = 3;
const AT_ITS_SIZE: u32 = 4;
const AT_TEXT: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    TooSmall,
    TooLarge,
    /// The allocator does give such blocks for that size, but seldom.
    Loose,
    Tight,
}

/// Whether `block` is what its allocator would give for `bytes`.
#[inline]
pub fn fit(bytes: u64, block: Block, word: u64) -> Fit {
    let len = block.span.len();
    let Some(slack) = len.checked_sub(bytes) else { return Fit::TooSmall };
    let (slack, (tight, loose)) = match block.allocator {
        Allocator::Glibc if len >= SMALLEST_MAPPED => {
            (slack, (PAGE + 2 * ROUNDING, LARGEST_PAGE.min(len / 4)))
        }
        Allocator::Glibc => (
            len - bytes.max(SMALLEST_CHUNK_WORDS * word).min(len),
            (ROUNDING - 1, 2 * ROUNDING - 1),
        ),
        // Size classes are a quarter apart.
        _ => (slack, ((ROUNDING - 1).max(len / 5), (2 * ROUNDING).max(len / 4))),
    };
    if slack <= tight {
        Fit::Tight
    } else if slack <= loose {
        Fit::Loose
    } else {
        Fit::TooLarge
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Agreement {
    pub support: u32,
    /// The pointers that lead nowhere, and those that lead to a block too small for their type.
    pub wild: u64,
    pub cramped: u64,
}

impl Agreement {
    pub fn faults(self) -> u64 {
        self.wild + self.cramped
    }
}

impl Declarations {
    /// Whether a value of this type may have so many pointers that are not as declared.
    pub fn is_tolerable(&self, ty: Ty, faults: u64) -> bool {
        faults == 0 || faults * POINTERS_FOR_ONE_WILD < self.layout(ty).slots
    }

    /// Enough for a value that a declaration vouches for.
    #[inline]
    pub fn is_possible(&self, value: Typed) -> bool {
        let (mut wild, view) = (0, self.dump.memory.around(value.address));
        for slot in self.slots(value.ty) {
            if slot.is_pointer {
                let pointer = self.pointer_in(view, value, slot);
                wild += u64::from(
                    !view.is_some_and(|it| it.span().contains(pointer))
                        && !self.is_address(pointer),
                );
                continue;
            }
            self.scan_part(value.part(slot.offset, slot.ty), value, &mut |found| {
                wild += u64::from(match found {
                    Found::Link(link, _) => {
                        link.count != Some(0) && !self.is_address(link.target.address)
                    }
                    Found::Container(header, container) => self
                        .first_part(header, container)
                        .is_none_or(|it| it.is_some_and(|it| !self.is_address(it.start))),
                    _ => false,
                })
            });
        }
        self.is_tolerable(value.ty, wild)
    }

    /// `None` if the header cannot be a container's, and `Some(None)` if it has allocated nothing.
    fn first_part(&self, header: Typed, container: &Container) -> Option<Option<Span>> {
        let mut first = None;
        let whole = self.tour(header, container, &mut |piece| {
            if let Piece::Block { span, .. } = piece {
                first = Some(span);
            }
            first.is_none().then_some(())
        });
        (whole.is_some() || first.is_some()).then_some(first)
    }

    #[inline]
    fn is_address(&self, pointer: Addr) -> bool {
        let negated = pointer.wrapping_neg() & (u64::MAX >> (64 - 8 * self.word_size()));
        let memory = &self.dump.memory;
        let is_mapped = |at| {
            memory.around(at).is_some()
                || memory.mapping_at(at).is_some()
                || self.dump.module_at(at).is_some()
        };
        // A pointer may stand just past the end.
        pointer.min(negated) <= LARGEST_MARK
            || pointer < HIGHEST_ADDRESS && (is_mapped(pointer) || is_mapped(pointer - 1))
    }

    /// For a type that nothing vouches for.
    pub fn agreement(&self, value: Typed) -> Agreement {
        let mut all = Agreement::default();
        self.scan(value, &mut |found| match found {
            Found::Link(link, _) => self.weigh(link, &mut all),
            Found::Union(union, record) => {
                all.support = all.support.saturating_add(
                    self.best_member(union, record).map_or(0, |(_, support)| support),
                )
            }
            Found::Container(header, container) => {
                let fits =
                    |it: Span| Some(fit(it.len(), self.used_block(it.start)?, self.word_size()));
                match self.first_part(header, container).map(|first| first.map(fits)) {
                    Some(Some(Some(Fit::Loose | Fit::Tight))) => {
                        all.support = all.support.saturating_add(AT_ITS_SIZE)
                    }
                    Some(None) => {}
                    _ => all.wild += 1,
                }
            }
            _ => {}
        });
        all
    }

    fn weigh(&self, Link { target, count, strength, .. }: Link, all: &mut Agreement) {
        let layout = self.layout(target.ty);
        let support = match self.used_block(target.address) {
            None if count == Some(0) => 0,
            None if !self.is_address(target.address) => return all.wild += 1,
            None if matches!(layout.form, Form::Function) && target.address > LARGEST_MARK => {
                let mapping = self.dump.memory.mapping_at(target.address);
                if mapping.is_some_and(|it| !it.permissions.execute) {
                    return all.cramped += 1;
                }
                AT_A_FUNCTION
            }
            None if strength > Strength::Plain && layout.size > 0 => return all.cramped += 1,
            None => 0,
            Some(_) if matches!(layout.form, Form::Function) => return all.cramped += 1,
            Some(_) if self.is_byte(target.ty) && self.is_text(target.address) => AT_TEXT,
            Some(_) if layout.size <= 1 => AT_A_BLOCK,
            Some(block) => {
                let before = target.address - block.span.start;
                let bytes = layout.size.saturating_mul(count.unwrap_or(1)).saturating_add(before);
                match fit(bytes, block, self.word_size()) {
                    // It marks the end of an array.
                    Fit::TooSmall if before > 0 && before.is_multiple_of(layout.size) => 0,
                    Fit::TooSmall => return all.cramped += 1,
                    _ if !self.is_possible(target) => return all.cramped += 1,
                    Fit::Tight | Fit::Loose if before == 0 || strength > Strength::Plain => {
                        AT_ITS_SIZE
                    }
                    _ => AT_ENOUGH_ROOM,
                }
            }
        };
        all.support = all.support.saturating_add(support);
    }

    /// Whether printable characters start here, and run to a NUL or for long.
    pub fn is_text(&self, address: Addr) -> bool {
        const ENOUGH: u64 = 16;
        let bytes = self.dump.memory.view(Span::sized(address, ENOUGH)).bytes;
        let text = bytes.split(|byte| *byte == 0).next().unwrap_or_default();
        text.len() >= SHORTEST_TEXT
            && text.iter().all(|it| it.is_ascii_graphic() || it.is_ascii_whitespace())
    }

    /// The member that a union holds: the one that a tag in `record` names, else the one
    /// that agrees best with its bytes. `None` if that has no pointers, or cannot be told.
    pub fn union_member(&self, union: Typed, record: Typed) -> Option<&Member<Ty>> {
        self.layout(union.ty).members().nth(self.best_member(union, record)?.0)
    }

    /// Its index, and its support.
    fn best_member(&self, union: Typed, record: Typed) -> Option<(usize, u32)> {
        let (members, extent) = (self.layout(union.ty).members().enumerate(), self.extent);
        let mut words = self.dump.memory.view(self.span(union)).words();
        if union.address < REGISTERS && !words.any(|(_, word)| extent.contains(word)) {
            return None;
        }
        let tagged = self.tag_names(record).find_map(|tag| {
            let mut named =
                members_named(self.layout(union.ty).members().map(|it| it.name.as_str()), tag);
            named.next().filter(|_| named.next().is_none())
        });
        let (mut best, mut is_tied) = (None, false);
        for (at, member) in members.filter(|(at, _)| tagged.is_none_or(|own| own == *at)) {
            let Agreement { support, wild, cramped } =
                self.agreement(union.part(member.offset, member.kind));
            if wild + cramped > 0 || support == 0 {
                continue;
            }
            match best {
                Some((most, _, ty)) if support == most => {
                    is_tied |= !self.point_alike(ty, member.kind)
                }
                Some((most, ..)) if support < most => {}
                _ => (best, is_tied) = (Some((support, at, member.kind)), false),
            }
        }
        best.filter(|_| !is_tied).map(|(support, at, _)| (at, support))
    }

    /// Whether two types have the same pointers in the same places, as far as both go.
    fn point_alike(&self, one: Ty, other: Ty) -> bool {
        self.slots(one).iter().zip(self.slots(other)).all(|(a, b)| {
            let are_pointers = self.is_pointer(a.ty) && self.is_pointer(b.ty);
            a.offset == b.offset
                && (a.ty == b.ty || are_pointers && self.target(a.ty) == self.target(b.ty))
        })
    }

    /// The constants that the enums among a record's members have now.
    fn tag_names(&self, record: Typed) -> impl Iterator<Item = &str> {
        let members = self
            .layout(record.ty)
            .members()
            .filter(move |_| self.entry(record.ty).dialect != Dialect::Rust);
        members.filter(|it| it.bits.is_none()).filter_map(move |member| {
            let Form::Enumeration(constants) = &self.layout(member.kind).form else { return None };
            let value =
                self.number(record.address.wrapping_add(member.offset), self.size(member.kind))?;
            Some(constants.iter().find(|(own, _)| *own == value)?.1.as_str())
        })
    }
}

/// The indexes of the names that are words of a constant, as `list` is of `VALUE_LIST` and `kList`.
fn members_named<'a>(
    names: impl Iterator<Item = &'a str>,
    constant: &str,
) -> impl Iterator<Item = usize> {
    const SHORTEST: usize = 3;
    let constant = constant.to_lowercase();
    let is_named = move |name: &str| {
        let name = name.trim_start_matches("as_").trim_matches('_').to_lowercase();
        name.len() >= SHORTEST
            && (constant.ends_with(&name) || constant.split('_').any(|word| word == name))
    };
    names.enumerate().filter(move |(_, name)| is_named(name)).map(|(at, _)| at)
}
