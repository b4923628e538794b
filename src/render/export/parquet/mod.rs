//! Streams rows into a Parquet file, one bounded row group at a time. The `parquet` crate would
//! add a sixth to the build for these flat tables, so it only reads them back in tests.

mod chunk;
mod format;
mod schema;
#[cfg(test)]
mod tests;
mod thrift;

use std::io::{self, Write};

use self::chunk::Chunk;
use self::format::{FORMAT_VERSION, MAGIC, entry, file, group, order};
use self::thrift::Thrift;
use super::schema::{Cell, Schema};

const GROUP_ROWS: u64 = 1 << 17;
const CREATED_BY: &str = concat!("heapcore version ", env!("CARGO_PKG_VERSION"));

pub(super) struct Writer<'w> {
    out: &'w mut dyn Write,
    offset: u64,
    schema: &'static Schema,
    rows: u64,
    groups: Vec<Thrift>,
    chunks: Vec<Chunk>,
}

impl<'w> Writer<'w> {
    pub fn new(out: &'w mut dyn Write, schema: &'static Schema) -> io::Result<Writer<'w>> {
        out.write_all(MAGIC)?;
        let chunks = schema.columns.iter().map(|_| Chunk::default()).collect();
        Ok(Writer { out, offset: MAGIC.len() as u64, schema, rows: 0, groups: Vec::new(), chunks })
    }

    /// The cells must fit the schema's columns.
    pub fn push(&mut self, row: &[Cell<'_>]) -> io::Result<()> {
        self.chunks.iter_mut().zip(row).for_each(|(chunk, cell)| chunk.push(*cell));
        self.rows += 1;
        if self.rows.is_multiple_of(GROUP_ROWS) { self.write_group(GROUP_ROWS) } else { Ok(()) }
    }

    fn write_group(&mut self, rows: u64) -> io::Result<()> {
        let (mut footers, mut unpacked_length) = (Vec::new(), 0);
        for (chunk, column) in self.chunks.iter_mut().zip(self.schema.columns) {
            let (pages, footer) = std::mem::take(chunk).encode(column, self.offset)?;
            self.out.write_all(&pages.bytes)?;
            self.offset += pages.bytes.len() as u64;
            unpacked_length += pages.unpacked_length;
            footers.push(footer);
        }
        self.groups.push(Thrift::structure(&[
            (group::CHUNKS, Thrift::list(&footers)),
            (group::UNPACKED_BYTES, Thrift::i64(unpacked_length)),
            (group::ROWS, Thrift::i64(rows)),
        ]));
        Ok(())
    }

    /// Ends the file, with one entry of metadata.
    pub fn finish(mut self, key: &str, value: &str) -> io::Result<()> {
        if !self.rows.is_multiple_of(GROUP_ROWS) {
            self.write_group(self.rows % GROUP_ROWS)?;
        }
        let metadata = [(entry::KEY, Thrift::binary(key)), (entry::VALUE, Thrift::binary(value))];
        let orders = vec![Thrift::variant(order::BY_TYPE); self.chunks.len()];
        let footer = Thrift::structure(&[
            (file::VERSION, Thrift::i32(FORMAT_VERSION)),
            (file::SCHEMA, Thrift::list(&self.schema.elements())),
            (file::ROWS, Thrift::i64(self.rows)),
            (file::ROW_GROUPS, Thrift::list(&self.groups)),
            (file::METADATA, Thrift::list(&[Thrift::structure(&metadata)])),
            (file::CREATED_BY, Thrift::binary(CREATED_BY)),
            (file::COLUMN_ORDERS, Thrift::list(&orders)),
        ]);
        let length = (footer.bytes.len() as u32).to_le_bytes();
        [&footer.bytes, &length[..], MAGIC].iter().try_for_each(|part| self.out.write_all(part))
    }
}
