//! What a table has, and what goes into it.

use std::rc::Rc;

use super::format::*;
use super::thrift::Thrift;
use crate::render::escape;

pub struct Schema {
    pub name: &'static str,
    pub columns: &'static [Column],
}

pub struct Column {
    pub(super) name: &'static str,
    pub(super) kind: Kind,
    pub(super) is_optional: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Number,
    /// Milliseconds since 1970, in UTC.
    Time,
    Text,
}

#[derive(Clone, Debug)]
pub enum Cell {
    Number(i64),
    Text(Rc<str>),
    Null,
}

impl Schema {
    pub(super) fn elements(&self) -> Vec<Thrift> {
        let root = Thrift::structure(&[
            (element::NAME, Thrift::binary(self.name)),
            (element::CHILDREN, Thrift::i32(self.columns.len())),
        ]);
        [root].into_iter().chain(self.columns.iter().map(Column::element)).collect()
    }
}

impl Column {
    pub const fn required(name: &'static str, kind: Kind) -> Column {
        Column { name, kind, is_optional: false }
    }

    pub const fn optional(name: &'static str, kind: Kind) -> Column {
        Column { name, kind, is_optional: true }
    }

    pub(super) fn physical_type(&self) -> Thrift {
        Thrift::i32(if self.kind == Kind::Text { BYTE_ARRAY } else { INT64 })
    }

    fn element(&self) -> Thrift {
        let mut fields = vec![
            (element::TYPE, self.physical_type()),
            (element::REPETITION, Thrift::i32(if self.is_optional { OPTIONAL } else { REQUIRED })),
            (element::NAME, Thrift::binary(self.name)),
        ];
        let (converted, logical) = match self.kind {
            Kind::Number => return Thrift::structure(&fields),
            Kind::Text => (UTF8, Thrift::variant(logical::STRING)),
            Kind::Time => {
                let time = Thrift::structure(&[
                    (timestamp::IS_UTC, Thrift::TRUE),
                    (timestamp::UNIT, Thrift::variant(timestamp::IN_MILLIS)),
                ]);
                (TIMESTAMP_MILLIS, Thrift::structure(&[(logical::TIMESTAMP, time)]))
            }
        };
        fields.push((element::CONVERTED_TYPE, Thrift::i32(converted)));
        fields.push((element::LOGICAL_TYPE, logical));
        Thrift::structure(&fields)
    }
}

impl From<u64> for Cell {
    fn from(number: u64) -> Cell {
        Cell::Number(number as i64)
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Cell {
        Cell::Text(escape(text).into())
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Cell {
        value.map_or(Cell::Null, Into::into)
    }
}
