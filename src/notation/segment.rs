//! The smallest parts of a path.

use std::borrow::Cow;
use std::fmt;

pub(super) const SLOT: &str = "@";

/// A value as its own language writes it, cut to a bounded length. It is the process's data.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Literal(pub String);

impl Literal {
    /// Bytes as a string in C's quotes, cut after `limit` of them.
    pub fn quoted(text: &[u8], limit: usize) -> Literal {
        let more = if text.len() > limit { "..." } else { "" };
        Literal(format!("{:?}{more}", String::from_utf8_lossy(&text[..text.len().min(limit)])))
    }

    /// The name of a column, in Python's quotes.
    pub fn column(name: &[u8]) -> Literal {
        const LONGEST: usize = 60;
        let more = if name.len() > LONGEST { "..." } else { "" };
        Literal(format!("'{}{more}'", String::from_utf8_lossy(&name[..name.len().min(LONGEST)])))
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.0)
    }
}

/// The examples are in C's notation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    /// The blocks of one type among those that a root without a name points at.
    OfType(String),
    /// `->`, before a field or an offset.
    Deref,
    /// `?`: no word of the holder points at the target.
    Unknown,
    /// `@10`: a word of a structure that has no name.
    Offset(u64),
    /// `.<key>`: an element that no subscript leads to.
    Member(&'static str),
    /// `.name`
    Field(Cow<'static, str>),
    /// R's `@name`.
    Slot(String),
    /// R's `attr(x,"name")`, around the path so far. By itself it is spelled as a slot.
    Attribute(String),
    /// R's `environment(x)`, around the path so far. By itself it is `$<environment>`.
    Call(&'static str),
    /// `[name]`: a subscript that is a name from the program, not data.
    Named(String),
    /// `[2]`: a place in an array so short that each has a meaning of its own.
    Position(u64),
    /// `[*]`
    AnyElement,
    /// `[3]`
    Index(u64),
    /// `["big"]`
    Key(Literal),
    /// `->@400`: a word of a block that is taken for an array.
    Cell(u64),
}

impl Segment {
    pub fn field(name: impl Into<Cow<'static, str>>) -> Segment {
        Segment::Field(name.into())
    }

    /// Whether the program's source has it.
    pub fn is_name(&self) -> bool {
        use Segment::*;
        matches!(self, Field(_) | Named(_) | Slot(_) | Attribute(_) | Call(_))
    }

    /// Whether it stands where no name is known.
    pub fn is_offset(&self) -> bool {
        matches!(self, Segment::Offset(_) | Segment::Cell(_) | Segment::Unknown)
    }

    /// Whether it comes from the process's data, which differs between cores and may be secret.
    pub(super) fn is_data(&self) -> bool {
        matches!(self, Segment::Index(_) | Segment::Key(_) | Segment::Cell(_))
    }

    pub(super) fn is_element(&self) -> bool {
        self.is_data() || matches!(self, Segment::AnyElement | Segment::Member(_))
    }

    /// What is left of `typed`, as [`super::parse`] gave it, if it starts with this segment.
    pub(super) fn strip_from<'t>(&self, typed: &'t [Segment]) -> Option<&'t [Segment]> {
        use Segment::*;
        let (first, rest) = typed.split_first()?;
        let is_same = match (self, first) {
            (Cell(offset), Deref) => return Offset(*offset).strip_from(rest),
            (Cell(_) | Index(_) | Key(_) | Position(_), AnyElement) => true,
            (Member(own), Field(name)) => own == name,
            (Attribute(own), Slot(name)) => own == name,
            (Call(own), Field(name)) => name.trim_matches(['<', '>']) == *own,
            (Position(own), Index(index)) => own == index,
            (Key(Literal(own)), Index(index)) => own.parse() == Ok(*index),
            (Named(own), Key(Literal(name))) => own == name,
            (own, first) => own == first,
        };
        is_same.then_some(rest)
    }
}
