//! polars' data frames. Rust orders fields as it likes, so each is found by its shape, and a frame is
//! believed only if all its columns agree on their layout and length.

use super::library::{Inspector, Library};
use crate::base::Addr;
use crate::notation::Literal;
use crate::objects::{DataColumn, DataFrame};

const MOST_COLUMNS: u64 = 100_000;
/// The sizes that a `Column` has had, in words, latest first. At first it was just a series.
const COLUMN_WORDS: [u64; 4] = [20, 18, 22, 2];
/// A `ChunkedArray` and a `Field` are no longer than this, with the counts of their `Arc`.
const MOST_WORDS: u64 = 16;
const COUNTS: usize = 2;
const HIGHEST_COUNT: u64 = 1 << 24;

/// A name is a compact string of 24 bytes. Its last byte is the length of a short one, or marks a
/// pointer and a length.
const SHORT: u8 = 0xc0;
const ALLOCATED: u8 = 0xd8;
const STATIC: u8 = 0xd9;
const LONGEST_NAME: u64 = 1 << 12;

pub struct Polars;

impl Library for Polars {
    fn frame_classes(&self) -> &'static [&'static str] {
        &["polars.dataframe.frame.DataFrame"]
    }

    fn frame(&self, heap: &dyn Inspector, object: Addr) -> Option<DataFrame> {
        let words = heap.words(heap.attribute(object, "_df").filter(|_| heap.py().word == 8)?);
        words.windows(2).find_map(|vector| {
            let (block, count) =
                (heap.block(vector[0]).filter(|it| it.start == vector[0])?, vector[1]);
            let fits = |size: &&u64| {
                (1..=MOST_COLUMNS).contains(&count) && count * **size * 8 <= block.len()
            };
            COLUMN_WORDS
                .iter()
                .filter(fits)
                .find_map(|size| read_columns(heap, block.start, count, *size))
        })
    }
}

fn read_columns(heap: &dyn Inspector, start: Addr, count: u64, size: u64) -> Option<DataFrame> {
    let (mut columns, mut layout) = (Vec::new(), None);
    for index in 0..count {
        let words: Vec<u64> =
            heap.py().words(start + index * size * 8, size).map(|(_, word)| word).collect();
        // A series is a pointer and a vtable. A column that repeats one value has just its name.
        let mut pairs = words
            .windows(2)
            .enumerate()
            .filter(|(_, pair)| heap.py().dump.module_at(pair[1]).is_some());
        let found = pairs.find_map(|(at, pair)| Some((at, pair[0], series(heap, pair[0])?)));
        columns.push(match found {
            Some((at, address, (name, rows)))
                if *layout.get_or_insert((at, rows)) == (at, rows) =>
            {
                DataColumn { name: Some(name), parts: vec![address], ..DataColumn::default() }
            }
            _ => DataColumn { name: Some(last_name(heap, &words)?), ..DataColumn::default() },
        });
    }
    Some(DataFrame { rows: layout?.1, columns })
}

/// The words in an `Arc`.
fn shared(heap: &dyn Inspector, address: Addr) -> Option<Vec<u64>> {
    let block = heap.block(address).filter(|it| it.start == address)?;
    let words: Vec<u64> =
        heap.py().words(address, MOST_WORDS.min(block.len() / 8)).map(|it| it.1).collect();
    let (counts, rest) = words.split_at_checked(COUNTS)?;
    counts.iter().all(|count| (1..HIGHEST_COUNT).contains(count)).then(|| rest.into())
}

/// Its name and its length, which follows the pointer to its field.
fn series(heap: &dyn Inspector, address: Addr) -> Option<(Literal, u64)> {
    shared(heap, address)?
        .windows(2)
        .find_map(|pair| Some((last_name(heap, &shared(heap, pair[0])?)?, pair[1])))
}

/// The unused part of a data type comes first, and may hold anything.
fn last_name(heap: &dyn Inspector, words: &[u64]) -> Option<Literal> {
    words.windows(3).rev().find_map(|string| {
        let bytes: &[u8] = bytemuck::cast_slice(string);
        let text = match bytes[23] {
            ALLOCATED | STATIC if string[1] <= LONGEST_NAME => {
                heap.py().memory().bytes(string[0], string[1])?
            }
            last @ SHORT..ALLOCATED => {
                let (text, padding) = bytes[..23].split_at(usize::from(last - SHORT));
                padding.iter().all(|byte| *byte == 0).then_some(text)?
            }
            _ => bytes,
        };
        str::from_utf8(text)
            .ok()
            .filter(|it| !it.contains(char::is_control))
            .map(|_| Literal::column(text))
    })
}
