//! pandas' data frames, from 1.3 on. Their managers and blocks are Cython's, and have no members that
//! can be listed, so each part is the first that has its class.

use super::library::{Inspector, Library};
use super::ndarray::{self, Array};
use crate::base::{Addr, Span};
use crate::notation::Literal;
use crate::objects::{Cells, DataColumn, DataFrame, arrow};

const MOST_COLUMNS: usize = 100_000;
const PLACEMENT: &str = "pandas._libs.internals.BlockPlacement";
/// Without its binary, a class goes by the name that its package offers.
const CHUNKED_ARRAY: [&str; 2] = ["pyarrow.lib.ChunkedArray", "pyarrow.ChunkedArray"];
/// A block's values follow its number of dimensions.
const DIMENSIONS: u32 = 2;
/// Where an index or an extension array may keep the array that it wraps.
const INNER_ARRAYS: [&str; 3] = ["_data", "_pa_array", "_range"];
const DEEPEST_WRAPPING: usize = 4;

/// By words: a `range`'s length after its header, and a pyarrow array's C++ object after its own.
const RANGE_LENGTH: u64 = 3;
const CHUNKED: u64 = 2;
/// `arrow::ChunkedArray`, `Array` and `ArrayData`, by words.
const CHUNKS: u64 = 0;
const CHUNKED_LENGTH: u64 = 5;
const ARRAY_DATA: u64 = 1;
const LENGTH: u64 = 2;
const OFFSET: u64 = 4;
const BUFFERS: u64 = 5;

pub struct Pandas;

impl Library for Pandas {
    fn frame_classes(&self) -> &'static [&'static str] {
        &["pandas.DataFrame", "pandas.core.frame.DataFrame"]
    }

    fn frame(&self, heap: &dyn Inspector, object: Addr) -> Option<DataFrame> {
        let manager = heap.attribute(object, "_mgr")?;
        let [labels, index] = heap.elements(part(heap, manager, "list")?, 2)[..] else {
            return None;
        };
        let (rows, names) =
            (length(heap, innermost(heap, index)), names(heap, innermost(heap, labels)));
        let (mut frame, mut left) =
            (DataFrame { rows: rows.unwrap_or(0), columns: Vec::new() }, MOST_COLUMNS);
        for block in heap.elements(part(heap, manager, "tuple")?, MOST_COLUMNS) {
            let values =
                *heap.words(block).iter().skip_while(|it| **it as u32 != DIMENSIONS).nth(1)?;
            let places =
                places(heap, part(heap, block, PLACEMENT)?, left).filter(|it| it.len() < left)?;
            let inner = innermost(heap, values);
            let array = array(heap, inner)
                .filter(|it| it.shape.len() == 2 && it.shape[0] == places.len() as u64);
            frame.rows = rows.or(array.as_ref().map(|it| it.shape[1])).or(length(heap, inner))?;
            left -= places.len();
            for (row, place) in (0..).zip(places) {
                let name = names.get(place).cloned();
                frame.columns.push(match &array {
                    Some(array) => in_a_block(heap, name, array, row),
                    None => {
                        let class = heap.class_name(values)?.rsplit('.').next().map(str::to_owned);
                        DataColumn {
                            name,
                            element_type: class,
                            parts: vec![values],
                            ..DataColumn::default()
                        }
                    }
                });
            }
        }
        Some(frame)
    }
}

fn in_a_block(heap: &dyn Inspector, name: Option<Literal>, array: &Array, row: i64) -> DataColumn {
    let start = array.data.wrapping_add_signed(row.wrapping_mul(array.strides[0]));
    let (bytes, extent) = (array.bytes() / array.shape[0].max(1), array.extent());
    let cells = Cells { start, stride: array.strides[1], count: bytes / heap.py().word };
    let is_there = heap.block(extent.start).is_some_and(|block| block.covers(extent));
    DataColumn {
        name,
        element_type: Some(array.dtype()),
        bytes,
        cells: (array.kind == b'O' && is_there).then_some(cells),
        parts: Vec::new(),
    }
}

fn part(heap: &dyn Inspector, object: Addr, class: &str) -> Option<Addr> {
    heap.words(object).into_iter().find(|word| heap.is(*word, class))
}

fn is_chunked(heap: &dyn Inspector, object: Addr) -> bool {
    CHUNKED_ARRAY.iter().any(|class| heap.is(object, class))
}

fn array(heap: &dyn Inspector, object: Addr) -> Option<Array> {
    let array = heap.is(object, ndarray::CLASS).then(|| Array::read(heap.py(), object))?;
    array.filter(|it| it.strides.len() == it.shape.len())
}

fn innermost(heap: &dyn Inspector, object: Addr) -> Addr {
    let inner = |outer: &Addr| {
        let named = INNER_ARRAYS.iter().find_map(|name| heap.attribute(*outer, name));
        named
            .or_else(|| part(heap, *outer, ndarray::CLASS))
            .filter(|_| !heap.is(*outer, ndarray::CLASS))
    };
    std::iter::successors(Some(object), inner).take(DEEPEST_WRAPPING).last().unwrap_or(object)
}

fn length(heap: &dyn Inspector, object: Addr) -> Option<u64> {
    let word = |index: u64| heap.words(object).get(index as usize).copied();
    match array(heap, object) {
        Some(array) => array.shape.last().copied(),
        None if heap.is(object, "range") => heap.number(word(RANGE_LENGTH)?)?.try_into().ok(),
        None => {
            is_chunked(heap, object).then(|| Some(heap.py().nth(word(CHUNKED)?, CHUNKED_LENGTH)))?
        }
    }
}

/// The first of the columns that a block has.
fn places(heap: &dyn Inspector, placement: Addr, limit: usize) -> Option<Vec<usize>> {
    let py = heap.py();
    let Some(slice) = part(heap, placement, "slice") else {
        let array = array(heap, part(heap, placement, ndarray::CLASS)?)?;
        let at = |index: u64| {
            array.data.wrapping_add_signed(array.strides[0].wrapping_mul(index as i64))
        };
        return Some(
            (0..*array.shape.first()?).take(limit).map(|it| py.nth(at(it), 0) as usize).collect(),
        );
    };
    let bounds = heap.words(slice).into_iter().map(|word| heap.number(word));
    let [Some(start), stop, step] = bounds.take(3).collect::<Vec<_>>()[..] else { return None };
    let (stop, step) = (stop.unwrap_or(-1), step.unwrap_or(1));
    let all = std::iter::successors(Some(start), |at| at.checked_add(step));
    Some(
        all.take_while(|at| stop.cmp(at) == step.cmp(&0))
            .take(limit)
            .map(|at| at as usize)
            .collect(),
    )
}

/// None for a `MultiIndex`, or for labels that are neither objects, integers nor Arrow's strings.
fn names(heap: &dyn Inspector, labels: Addr) -> Vec<Literal> {
    let (py, count) = (heap.py(), length(heap, labels).unwrap_or(0).min(MOST_COLUMNS as u64));
    let Some(array) = array(heap, labels).filter(|it| it.shape.len() == 1) else {
        return match heap.words(labels)[..] {
            [start, _, step, ..] if heap.is(labels, "range") => {
                let number = |at: u64| {
                    heap.number(start)?.checked_add(heap.number(step)?.checked_mul(at.into())?)
                };
                (0..count).map_while(number).map(|it| Literal(it.to_string())).collect()
            }
            [_, _, chunked, ..] if is_chunked(heap, labels) => arrow_strings(heap, chunked, count),
            _ => Vec::new(),
        };
    };
    let words = (0..count as i64)
        .map(|at| py.nth(array.data.wrapping_add_signed(at.wrapping_mul(array.strides[0])), 0));
    match (array.kind, array.item_size == py.word) {
        (b'O', _) => words.map(|label| heap.preview(label)).collect(),
        (b'i', true) => words.map(|label| Literal(py.signed(label).to_string())).collect(),
        _ => Vec::new(),
    }
}

/// pandas keeps them as `large_string`: a buffer of 64-bit offsets, and one of characters.
fn arrow_strings(heap: &dyn Inspector, chunked: Addr, limit: u64) -> Vec<Literal> {
    let py = heap.py();
    let chunks = Span::new(
        py.nth(chunked, CHUNKS),
        py.nth(chunked, CHUNKS + 1).max(py.nth(chunked, CHUNKS)),
    );
    let strings = py.memory().words(chunks).step_by(2).take(MOST_COLUMNS).flat_map(|(_, chunk)| {
        let data = py.nth(chunk, ARRAY_DATA);
        let [offsets, text] =
            [1, 2].map(|at| py.field(py.nth(py.nth(data, BUFFERS), 2 * at), arrow::DATA));
        (0..py.nth(data, LENGTH)).map(move |at| {
            let [start, end] =
                [at, at + 1].map(|it| py.nth(offsets, it.wrapping_add(py.nth(data, OFFSET))));
            let size = end.checked_sub(start)?;
            let bytes =
                if size == 0 { &[] } else { py.memory().bytes(text.checked_add(start)?, size)? };
            Some(Literal::column(bytes))
        })
    });
    strings.take(limit as usize).map_while(|name| name).collect()
}
