//! Values much as `%#v` would write them, cut short.

use super::maps::Group;
use super::roles::Role;
use super::state::GoModel;
use super::types::{Shape, kind};
use super::walk::CHANNEL_ROOM;
use crate::base::{Addr, Span};
use crate::declared::{Ty, Typed};
use crate::heap::Block;
use crate::notation::Literal;
use crate::objects::{Fact, Labels};

/// How much of a value is written.
#[derive(Clone, Copy)]
pub struct Room {
    depth: usize,
    entries: usize,
    text: usize,
}

pub const LINE: Room = Room { depth: 2, entries: 4, text: 60 };
pub const SCREEN: Room = Room { depth: 3, entries: 12, text: 160 };

impl Room {
    fn inner(self) -> Room {
        Room { depth: self.depth.saturating_sub(1), ..LINE }
    }

    fn list(self, name: &str, items: impl Iterator<Item = String>) -> String {
        let mut items =
            items.take(if self.depth == 0 { 0 } else { self.entries + 1 }).collect::<Vec<_>>();
        if items.len() > self.entries || self.depth == 0 {
            items.truncate(self.entries);
            items.push("...".into());
        }
        format!("{name}{{{}}}", items.join(", "))
    }
}

impl GoModel {
    pub fn write(&self, value: Typed, room: Room) -> String {
        self.try_write(value, room).unwrap_or_else(|| "?".into())
    }

    fn try_write(&self, value: Typed, room: Room) -> Option<String> {
        let (entry, word) =
            (&self.types[value.ty], |offset| self.program.word(value.address, offset));
        Some(match &entry.shape {
            Shape::Scalar(own) => {
                scalar(*own, entry.size, self.program.number(value.address, 0, entry.size.min(8))?)
            }
            Shape::String => self.text(Span::sized(word(0)?, word(8)?), room)?.0,
            Shape::Struct(fields) => {
                let fields = fields.iter().filter(|field| self.types[field.ty].size > 0);
                room.list(
                    &entry.name,
                    fields.map(|it| {
                        format!(
                            "{}: {}",
                            it.name,
                            self.write(value.part(it.offset, it.ty), room.inner())
                        )
                    }),
                )
            }
            Shape::Array(_) => self.write_elements(&entry.name, self.elements(value)?, room),
            Shape::Unknown => return None,
            _ if word(0)? == 0 => "nil".into(),
            Shape::Slice(_) => self.write_elements(&entry.name, self.elements(value)?, room),
            Shape::Map(group) => self.write_map(&entry.name, word(0)?, *group, room)?,
            Shape::Channel(_) => self.write_channel(&entry.name, word(0)?)?,
            shape => match self.behind(value).filter(|_| room.depth > 0) {
                Some(inner) => {
                    let is_record = matches!(self.types[inner.ty].shape, Shape::Struct(_));
                    let sign = if matches!(shape, Shape::Pointer(_)) { "&" } else { "" };
                    let is_boxed = sign.is_empty()
                        && !matches!(self.types[inner.ty].shape, Shape::Interface { .. });
                    format!(
                        "{sign}{}",
                        self.write(inner, if is_record || is_boxed { room } else { room.inner() })
                    )
                }
                None => format!("({})({:#x})", entry.name, word(entry.size.saturating_sub(8))?),
            },
        })
    }

    fn text(&self, span: Span, room: Room) -> Option<Literal> {
        let shown = span.len().min(room.text as u64 + 1);
        Some(Literal::quoted(
            if shown == 0 { &[] } else { self.program.bytes(span.start, shown)? },
            room.text,
        ))
    }

    /// Bytes that read as text.
    fn as_text(&self, first: Typed, len: u64, room: Room) -> Option<Literal> {
        let bytes = self.program.bytes(first.address, len.min(room.text as u64))?;
        let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
        let is_byte = matches!(self.types[first.ty].shape, Shape::Scalar(kind::BYTE));
        self.text(Span::sized(first.address, len), room)
            .filter(|_| is_byte && len > 0 && bytes.iter().all(is_text))
    }

    fn write_elements(&self, name: &str, (first, len): (Typed, u64), room: Room) -> String {
        match self.as_text(first, len, room) {
            Some(text) => format!("{name}({text})"),
            None => {
                room.list(name, (0..len).map(|at| self.write(self.nth(first, at), room.inner())))
            }
        }
    }

    fn write_map(&self, name: &str, header: Addr, group: Ty, room: Room) -> Option<String> {
        let entries = Group::of(&self.types, group)
            .filter(|_| room.depth > 0)
            .map(|it| it.all_entries(self.program.memory(), header));
        let entries = entries.into_iter().flatten();
        Some(room.list(
            name,
            entries.map(|(key, value)| {
                format!("{}: {}", self.write(key, room.inner()), self.write(value, room.inner()))
            }),
        ))
    }

    fn write_channel(&self, name: &str, header: Addr) -> Option<String> {
        let word = |index| self.program.memory().word_at(header, index);
        Some(format!("({name})(len {}, cap {})", word(0)?, word(CHANNEL_ROOM)?))
    }

    pub fn length_of(&self, labels: &Labels, block: Block) -> Option<u64> {
        match self.role(labels, block)? {
            (Role::Map(_) | Role::Channel(_), header) => self.program.memory().word(header.start),
            (Role::Array(_), _) => self.lengths.get(&block.id).copied(),
            _ => None,
        }
    }

    /// A block alone does not say how much of it a string or a slice shows.
    fn up_to_zeros(&self, contents: Span) -> Span {
        let bytes = self.program.memory().view(contents).bytes;
        Span::sized(contents.start, memchr::memchr(0, bytes).unwrap_or(bytes.len()) as u64)
    }

    pub fn write_block(&self, labels: &Labels, block: Block, room: Room) -> Option<String> {
        let ((role, contents), name) = (self.role(labels, block)?, &labels.info(block.id).name);
        let at = |ty| Typed { address: contents.start, ty };
        match role {
            Role::One(ty) | Role::Closure(ty) => Some(self.write(at(ty), room)),
            Role::Array(ty) => {
                let len = self
                    .length_of(labels, block)
                    .unwrap_or(contents.len() / self.types[ty].size.max(1));
                Some(self.write_elements(name, (at(ty), len), room))
            }
            Role::Text => Some(self.text(self.up_to_zeros(contents), room)?.0),
            Role::Map(ty) => match self.types[ty].shape {
                Shape::Map(group) => self.write_map(name, contents.start, group, room),
                _ => None,
            },
            Role::Channel(_) => self.write_channel(name, contents.start),
            _ => None,
        }
    }

    pub fn facts_of(&self, labels: &Labels, block: Block) -> Option<Fact> {
        let (role, contents) = self.role(labels, block)?;
        let length = self.up_to_zeros(contents).len();
        let text = match role {
            Role::Text => self.text(Span::sized(contents.start, length), LINE),
            Role::Array(ty) => self.as_text(Typed { address: contents.start, ty }, length, LINE),
            Role::Stack => {
                return self.roots.live.get(&block.span.start).copied().map(Fact::LiveSpan);
            }
            _ => None,
        };
        let value = || self.write_block(labels, block, LINE).map(Literal);
        match (text, self.length_of(labels, block)) {
            (Some(preview), known) => Some(Fact::Text { length: known.unwrap_or(length), preview }),
            (None, Some(count)) => Some(Fact::Entries { count, preview: value() }),
            (None, None) => value().map(Fact::Equals),
        }
    }
}

fn scalar(own: u8, size: u64, bits: u64) -> String {
    let spare = 64 - 8 * size.clamp(1, 8);
    match own {
        kind::BOOL => (bits != 0).to_string(),
        ..kind::FIRST_UNSIGNED => ((bits << spare) as i64 >> spare).to_string(),
        kind::FLOAT32 => f32::from_bits(bits as u32).to_string(),
        kind::FLOAT64 => f64::from_bits(bits).to_string(),
        kind::FIRST_UNSIGNED..kind::FLOAT32 => bits.to_string(),
        _ => "complex(...)".into(),
    }
}
