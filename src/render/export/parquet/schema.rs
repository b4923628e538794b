//! A table's schema, as a file's footer has it.

use super::format::*;
use super::thrift::Thrift;
use crate::render::export::schema::{Column, Kind, Schema};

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
