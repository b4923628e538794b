//! The tables of an export as Arrow streams. Batches are made as they are read.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, Int64Builder, StringViewBuilder};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::types::TimestampMillisecondType;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchIterator};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef, TimeUnit};
use heapcore::Error;
use heapcore::embedding::{self, Cell, Kind, Rows, SCHEMA_VERSION, VERSION_KEY};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::cores::Core;
use crate::failure::Failure;
use crate::work::{Job, thread_count};

/// So many batches are made at a time, for each thread.
const BATCHES_AHEAD: usize = 4;
const UTC: &str = "UTC";

#[pyclass(frozen, module = "heapcore._native")]
pub struct Table {
    core: Py<Core>,
    rows: Arc<Rows>,
}

#[pymethods]
impl Table {
    #[staticmethod]
    fn of(py: Python<'_>, core: Py<Core>, name: &str) -> PyResult<Table> {
        let table = embedding::Table::ALL.into_iter().find(|it| it.schema().name == name);
        let table = table
            .ok_or_else(|| Failure::from(Error::Command(format!("there is no table `{name}`"))))?;
        let opened = core.get().opened()?;
        let rows = Job::on(&opened).run(Some(py), move |_| Rows::new(&opened, table))?;
        Ok(Table { core, rows: Arc::new(rows) })
    }

    fn columns(&self) -> Vec<&'static str> {
        self.rows.table.schema().columns.iter().map(|it| it.name).collect()
    }

    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let (core, rows, schema) =
            (self.core.get().opened()?, Arc::clone(&self.rows), schema(self.rows.table));
        let batches = Batches {
            core,
            rows,
            schema: Arc::clone(&schema),
            next_part: 0,
            ready: VecDeque::new(),
        };
        let stream = FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(batches, schema)));
        PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
    }
}

fn schema(table: embedding::Table) -> SchemaRef {
    let fields = table.schema().columns.iter().map(|column| {
        let kind = match column.kind {
            Kind::Number => DataType::Int64,
            Kind::Time => DataType::Timestamp(TimeUnit::Millisecond, Some(UTC.into())),
            Kind::Text => DataType::Utf8View,
        };
        Field::new(column.name, kind, column.is_optional)
    });
    let version = [(VERSION_KEY.to_owned(), SCHEMA_VERSION.to_string())];
    Arc::new(Schema::new_with_metadata(
        fields.collect::<Vec<_>>(),
        std::collections::HashMap::from(version),
    ))
}

/// A reader may call it from any thread, with the GIL or without.
struct Batches {
    core: Arc<embedding::Opened>,
    rows: Arc<Rows>,
    schema: SchemaRef,
    next_part: usize,
    ready: VecDeque<Vec<ArrayRef>>,
}

impl Iterator for Batches {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ready.is_empty() && self.next_part < self.rows.parts.len() {
            let end = self.rows.parts.len().min(self.next_part + BATCHES_AHEAD * thread_count());
            let (core, rows, wanted) =
                (Arc::clone(&self.core), Arc::clone(&self.rows), self.next_part..end);
            let fill = move |_: &_| {
                rows.map(&core, &rows.parts[wanted.clone()], |feed| batch(rows.table, feed))
            };
            match Job::on(&self.core).run(None, fill) {
                Ok(batches) => (self.ready, self.next_part) = (batches.into(), end),
                Err(failure) => {
                    return Some(Err(ArrowError::ExternalError(failure.message().into())));
                }
            }
        }
        Some(RecordBatch::try_new(Arc::clone(&self.schema), self.ready.pop_front()?))
    }
}

enum Builder {
    Numbers(Int64Builder),
    Texts(StringViewBuilder),
}

fn batch(table: embedding::Table, feed: embedding::Feed<'_>) -> heapcore::Result<Vec<ArrayRef>> {
    let kinds = || table.schema().columns.iter().map(|column| column.kind);
    let begin = |kind| match kind {
        Kind::Text => Builder::Texts(StringViewBuilder::new().with_deduplicate_strings()),
        _ => Builder::Numbers(Int64Builder::new()),
    };
    let mut builders: Vec<Builder> = kinds().map(begin).collect();
    feed(&mut |row| {
        builders.iter_mut().zip(row).for_each(|pair| match pair {
            (Builder::Numbers(all), Cell::Number(number)) => all.append_value(*number),
            (Builder::Numbers(all), _) => all.append_null(),
            (Builder::Texts(all), Cell::Text(text)) => all.append_value(text),
            (Builder::Texts(all), _) => all.append_null(),
        });
        Ok(())
    })?;
    let finish = |(builder, kind)| -> ArrayRef {
        match builder {
            Builder::Numbers(mut all) if kind == Kind::Time => Arc::new(
                all.finish().reinterpret_cast::<TimestampMillisecondType>().with_timezone(UTC),
            ),
            Builder::Numbers(mut all) => ArrayBuilder::finish(&mut all),
            Builder::Texts(mut all) => ArrayBuilder::finish(&mut all),
        }
    };
    Ok(builders.into_iter().zip(kinds()).map(finish).collect())
}
