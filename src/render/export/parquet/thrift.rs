//! As much of Thrift's compact protocol as Parquet's headers and footer need.

use prost::encoding::encode_varint;

const STOP: u8 = 0;
const TRUE: u8 = 1;
const I32: u8 = 5;
const I64: u8 = 6;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const STRUCT: u8 = 12;
/// In a list's first byte: the length follows.
const LONG_LIST: u8 = 15;

/// An encoded value.
#[derive(Clone)]
pub(super) struct Thrift {
    kind: u8,
    pub bytes: Vec<u8>,
}

impl Thrift {
    pub const TRUE: Thrift = Thrift { kind: TRUE, bytes: Vec::new() };

    pub fn i32(number: usize) -> Thrift {
        Thrift { kind: I32, ..Thrift::i64(number as u64) }
    }

    pub fn i64(number: u64) -> Thrift {
        let mut bytes = Vec::new();
        // The lowest bit is the sign.
        encode_varint(number << 1, &mut bytes);
        Thrift { kind: I64, bytes }
    }

    pub fn binary(content: impl AsRef<[u8]>) -> Thrift {
        let mut bytes = Vec::new();
        encode_varint(content.as_ref().len() as u64, &mut bytes);
        bytes.extend_from_slice(content.as_ref());
        Thrift { kind: BINARY, bytes }
    }

    /// The items are of one kind. An empty list is one of structures.
    pub fn list(items: &[Thrift]) -> Thrift {
        let short_length = items.len().min(LONG_LIST.into()) as u8;
        let mut bytes = vec![short_length << 4 | items.first().map_or(STRUCT, |item| item.kind)];
        if short_length == LONG_LIST {
            encode_varint(items.len() as u64, &mut bytes);
        }
        items.iter().for_each(|item| bytes.extend_from_slice(&item.bytes));
        Thrift { kind: LIST, bytes }
    }

    /// The fields' ids rise, by less than 16 at a time.
    pub fn structure(fields: &[(u8, Thrift)]) -> Thrift {
        let (mut bytes, mut last_id) = (Vec::new(), 0);
        for (id, value) in fields {
            bytes.push((id - last_id) << 4 | value.kind);
            bytes.extend_from_slice(&value.bytes);
            last_id = *id;
        }
        bytes.push(STOP);
        Thrift { kind: STRUCT, bytes }
    }

    /// A union's variant that has no fields.
    pub fn variant(id: u8) -> Thrift {
        Thrift::structure(&[(id, Thrift::structure(&[]))])
    }
}
