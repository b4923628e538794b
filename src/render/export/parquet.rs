//! Streams rows into a Parquet file, one bounded row group at a time.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{Compression, Encoding, Type};
use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::SchemaDescriptor;

use crate::base::{Error, Result};
use crate::render::escape;

const GROUP_ROWS: usize = 1 << 17;

#[derive(Clone)]
pub(super) enum Cell {
    Number(i64),
    /// Cheap to clone.
    Text(ByteArray),
    Null,
}

impl From<u64> for Cell {
    fn from(number: u64) -> Cell {
        Cell::Number(number as i64)
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Cell {
        Cell::Text(escape(text).as_ref().into())
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Cell {
        value.map_or(Cell::Null, Into::into)
    }
}

#[derive(Default)]
struct Pending {
    numbers: Vec<i64>,
    texts: Vec<ByteArray>,
    /// For each row, 1 if it has a value.
    levels: Vec<i16>,
}

pub(super) struct Writer<'w> {
    file: SerializedFileWriter<&'w mut (dyn Write + Send)>,
    columns: Vec<Pending>,
}

fn failure(cause: ParquetError) -> Error {
    Error::Output(match cause {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |io| *io),
        cause => io::Error::other(cause),
    })
}

impl<'w> Writer<'w> {
    /// `schema` is in Parquet's own notation, with columns of `int64` and `binary` only.
    pub fn new(
        out: &'w mut (dyn Write + Send),
        schema: &str,
        (key, value): (&str, String),
    ) -> Result<Writer<'w>> {
        let schema = Arc::new(parse_message_type(schema).map_err(failure)?);
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(Default::default()))
            .set_key_value_metadata(Some(vec![KeyValue::new(key.into(), value)]));
        let descriptor = SchemaDescriptor::new(Arc::clone(&schema));
        // fastparquet misreads delta encoding in silence, and zstd packs plain numbers as well.
        for column in descriptor.columns().iter().filter(|c| c.physical_type() == Type::INT64) {
            properties = properties
                .set_column_dictionary_enabled(column.path().clone(), false)
                .set_column_encoding(column.path().clone(), Encoding::PLAIN);
        }
        let columns = descriptor.columns().iter().map(|_| Pending::default()).collect();
        let file = SerializedFileWriter::new(out, schema, Arc::new(properties.build()));
        Ok(Writer { file: file.map_err(failure)?, columns })
    }

    pub fn push<const N: usize>(&mut self, row: [Cell; N]) -> Result<()> {
        for (column, cell) in self.columns.iter_mut().zip(row) {
            column.levels.push((!matches!(cell, Cell::Null)).into());
            match cell {
                Cell::Number(number) => column.numbers.push(number),
                Cell::Text(text) => column.texts.push(text),
                Cell::Null => {}
            }
        }
        if self.columns[0].levels.len() == GROUP_ROWS {
            self.flush().map_err(failure)?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), ParquetError> {
        let descriptors = self.file.schema_descr().columns().to_vec();
        let mut group = self.file.next_row_group()?;
        for (pending, descriptor) in self.columns.iter_mut().zip(descriptors) {
            let Pending { numbers, texts, levels } = std::mem::take(pending);
            let Some(mut column) = group.next_column()? else { break };
            let levels = Some(&levels[..]).filter(|_| descriptor.max_def_level() > 0);
            match descriptor.physical_type() {
                Type::INT64 => column.typed::<Int64Type>().write_batch(&numbers, levels, None)?,
                _ => column.typed::<ByteArrayType>().write_batch(&texts, levels, None)?,
            };
            column.close()?;
        }
        group.close().map(drop)
    }

    pub fn finish(mut self) -> Result<()> {
        if !self.columns[0].levels.is_empty() {
            self.flush().map_err(failure)?;
        }
        self.file.close().map(drop).map_err(failure)
    }
}
