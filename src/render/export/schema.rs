//! What a table has, and what goes into it, in whichever format it is written.

pub struct Schema {
    pub name: &'static str,
    pub columns: &'static [Column],
}

pub struct Column {
    pub name: &'static str,
    pub kind: Kind,
    pub is_optional: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Number,
    /// Milliseconds since 1970, in UTC.
    Time,
    Text,
}

#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    Number(i64),
    /// It is escaped already.
    Text(&'a str),
    Null,
}

impl Column {
    pub const fn required(name: &'static str, kind: Kind) -> Column {
        Column { name, kind, is_optional: false }
    }

    pub const fn optional(name: &'static str, kind: Kind) -> Column {
        Column { name, kind, is_optional: true }
    }
}

impl From<u64> for Cell<'_> {
    fn from(number: u64) -> Self {
        Cell::Number(number as i64)
    }
}

impl<'a, T: Into<Cell<'a>>> From<Option<T>> for Cell<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Cell::Null, Into::into)
    }
}
