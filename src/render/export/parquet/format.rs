//! The numbers of Apache Parquet's `parquet.thrift`: values of enums, then ids of fields.

pub const MAGIC: &[u8] = b"PAR1";
pub const FORMAT_VERSION: usize = 1;

pub const INT64: usize = 2;
pub const BYTE_ARRAY: usize = 6;
pub const REQUIRED: usize = 0;
pub const OPTIONAL: usize = 1;
pub const UTF8: usize = 0;
pub const TIMESTAMP_MILLIS: usize = 9;
pub const PLAIN: usize = 0;
pub const RLE: usize = 3;
pub const RLE_DICTIONARY: usize = 8;
pub const ZSTD: usize = 6;
pub const DATA_PAGE: usize = 0;
pub const DICTIONARY_PAGE: usize = 2;

pub mod file {
    pub const VERSION: u8 = 1;
    pub const SCHEMA: u8 = 2;
    pub const ROWS: u8 = 3;
    pub const ROW_GROUPS: u8 = 4;
    pub const METADATA: u8 = 5;
    pub const CREATED_BY: u8 = 6;
    pub const COLUMN_ORDERS: u8 = 7;
}

pub mod entry {
    pub const KEY: u8 = 1;
    pub const VALUE: u8 = 2;
}

pub mod order {
    pub const BY_TYPE: u8 = 1;
}

pub mod element {
    pub const TYPE: u8 = 1;
    pub const REPETITION: u8 = 3;
    pub const NAME: u8 = 4;
    pub const CHILDREN: u8 = 5;
    pub const CONVERTED_TYPE: u8 = 6;
    pub const LOGICAL_TYPE: u8 = 10;
}

pub mod logical {
    pub const STRING: u8 = 1;
    pub const TIMESTAMP: u8 = 8;
}

pub mod timestamp {
    pub const IS_UTC: u8 = 1;
    pub const UNIT: u8 = 2;
    pub const IN_MILLIS: u8 = 1;
}

pub mod group {
    pub const CHUNKS: u8 = 1;
    pub const UNPACKED_BYTES: u8 = 2;
    pub const ROWS: u8 = 3;
}

pub mod chunk {
    pub const UNUSED_OFFSET: u8 = 2;
    pub const CONTENTS: u8 = 3;
}

pub mod contents {
    pub const TYPE: u8 = 1;
    pub const ENCODINGS: u8 = 2;
    pub const PATH: u8 = 3;
    pub const CODEC: u8 = 4;
    pub const ROWS: u8 = 5;
    pub const UNPACKED_BYTES: u8 = 6;
    pub const PACKED_BYTES: u8 = 7;
    pub const DATA_OFFSET: u8 = 9;
    pub const DICTIONARY_OFFSET: u8 = 11;
    pub const STATISTICS: u8 = 12;
}

pub mod statistics {
    pub const NULLS: u8 = 3;
    pub const MAX: u8 = 5;
    pub const MIN: u8 = 6;
}

pub mod page {
    pub const TYPE: u8 = 1;
    pub const UNPACKED_BYTES: u8 = 2;
    pub const PACKED_BYTES: u8 = 3;
    pub const OF_DATA: u8 = 5;
    pub const OF_DICTIONARY: u8 = 7;
}

/// The part of a page's header that depends on its type.
pub mod values {
    pub const COUNT: u8 = 1;
    pub const ENCODING: u8 = 2;
    pub const DEFINITION_ENCODING: u8 = 3;
    pub const REPETITION_ENCODING: u8 = 4;
}
