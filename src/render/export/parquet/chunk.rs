//! One column's cells in one row group: plain numbers, or texts by their place in a dictionary.
//! fastparquet misreads delta encoding in silence, and zstd packs plain numbers as well.

use std::io;
use std::rc::Rc;

use prost::encoding::encode_varint;
use rustc_hash::FxHashMap;

use super::format::*;
use super::thrift::Thrift;
use crate::render::export::schema::{Cell, Column, Kind};

const ZSTD_LEVEL: i32 = 1;

#[derive(Default)]
pub(super) struct Chunk {
    has_value: Vec<bool>,
    numbers: Vec<i64>,
    places: Vec<u32>,
    dictionary: Vec<Rc<str>>,
    place_of: FxHashMap<Rc<str>, u32>,
}

#[derive(Default)]
pub(super) struct Pages {
    pub bytes: Vec<u8>,
    pub unpacked_length: u64,
}

impl Chunk {
    pub fn push(&mut self, cell: Cell<'_>) {
        self.has_value.push(!matches!(cell, Cell::Null));
        match cell {
            Cell::Number(number) => self.numbers.push(number),
            Cell::Text(text) => {
                let place = self.place_of.get(text).copied().unwrap_or_else(|| {
                    let (text, place) = (Rc::<str>::from(text), self.dictionary.len() as u32);
                    self.dictionary.push(Rc::clone(&text));
                    self.place_of.insert(text, place);
                    place
                });
                self.places.push(place);
            }
            Cell::Null => {}
        }
    }

    /// The pages to write at `offset` of the file, and what the footer says of them.
    pub fn encode(&self, column: &Column, offset: u64) -> io::Result<(Pages, Thrift)> {
        let (mut pages, is_text) = (Pages::default(), column.kind == Kind::Text);
        let mut data = if column.is_optional { self.definition_levels() } else { Vec::new() };
        if is_text {
            self.add_dictionary(&mut pages)?;
            self.append_places(&mut data);
        } else {
            data.extend(self.numbers.iter().flat_map(|number| number.to_le_bytes()));
        }
        let data_offset = offset + pages.bytes.len() as u64;
        let header = Thrift::structure(&[
            (values::COUNT, Thrift::i32(self.has_value.len())),
            (values::ENCODING, Thrift::i32(if is_text { RLE_DICTIONARY } else { PLAIN })),
            (values::DEFINITION_ENCODING, Thrift::i32(RLE)),
            (values::REPETITION_ENCODING, Thrift::i32(RLE)),
        ]);
        pages.add(DATA_PAGE, (page::OF_DATA, header), &data)?;

        let mut encodings = vec![Thrift::i32(PLAIN), Thrift::i32(RLE)];
        encodings.extend(is_text.then(|| Thrift::i32(RLE_DICTIONARY)));
        let mut fields = vec![
            (contents::TYPE, column.physical_type()),
            (contents::ENCODINGS, Thrift::list(&encodings)),
            (contents::PATH, Thrift::list(&[Thrift::binary(column.name)])),
            (contents::CODEC, Thrift::i32(ZSTD)),
            (contents::ROWS, Thrift::i64(self.has_value.len() as u64)),
            (contents::UNPACKED_BYTES, Thrift::i64(pages.unpacked_length)),
            (contents::PACKED_BYTES, Thrift::i64(pages.bytes.len() as u64)),
            (contents::DATA_OFFSET, Thrift::i64(data_offset)),
        ];
        fields.extend(is_text.then(|| (contents::DICTIONARY_OFFSET, Thrift::i64(offset))));
        fields.push((contents::STATISTICS, self.statistics()));
        let footer = Thrift::structure(&[
            (chunk::UNUSED_OFFSET, Thrift::i64(0)),
            (chunk::CONTENTS, Thrift::structure(&fields)),
        ]);
        Ok((pages, footer))
    }

    fn definition_levels(&self) -> Vec<u8> {
        let mut run = Vec::new();
        start_packed_run(self.has_value.len(), &mut run);
        let byte = |bits: &[bool]| bits.iter().rfold(0, |byte, bit| byte << 1 | u8::from(*bit));
        run.extend(self.has_value.chunks(8).map(byte));
        [&(run.len() as u32).to_le_bytes(), &run[..]].concat()
    }

    fn add_dictionary(&self, pages: &mut Pages) -> io::Result<()> {
        let mut texts = Vec::new();
        for text in &self.dictionary {
            texts.extend((text.len() as u32).to_le_bytes());
            texts.extend(text.as_bytes());
        }
        let header = Thrift::structure(&[
            (values::COUNT, Thrift::i32(self.dictionary.len())),
            (values::ENCODING, Thrift::i32(PLAIN)),
        ]);
        pages.add(DICTIONARY_PAGE, (page::OF_DICTIONARY, header), &texts)
    }

    /// Each takes whole bytes, which zstd packs best.
    fn append_places(&self, data: &mut Vec<u8>) {
        let width = self.dictionary.len().max(1).ilog(256) as usize + 1;
        data.push(width as u8 * 8);
        start_packed_run(self.places.len(), data);
        let end = data.len() + self.places.len().next_multiple_of(8) * width;
        data.extend(self.places.iter().flat_map(|it| it.to_le_bytes().into_iter().take(width)));
        data.resize(end, 0);
    }

    /// They let a reader skip the group.
    fn statistics(&self) -> Thrift {
        let nulls = self.has_value.len() - self.numbers.len() - self.places.len();
        let mut fields = vec![(statistics::NULLS, Thrift::i64(nulls as u64))];
        let (numbers, texts) = (|| self.numbers.iter(), || self.dictionary.iter());
        for (id, number, text) in [
            (statistics::MAX, numbers().max(), texts().max()),
            (statistics::MIN, numbers().min(), texts().min()),
        ] {
            fields.extend(number.map(|number| (id, Thrift::binary(number.to_le_bytes()))));
            fields.extend(text.map(|text| (id, Thrift::binary(text.as_bytes()))));
        }
        Thrift::structure(&fields)
    }
}

/// Such a run has groups of eight values.
fn start_packed_run(values: usize, data: &mut Vec<u8>) {
    encode_varint((values.div_ceil(8) as u64) << 1 | 1, data);
}

impl Pages {
    fn add(&mut self, kind: usize, own_header: (u8, Thrift), content: &[u8]) -> io::Result<()> {
        let packed = zstd::bulk::compress(content, ZSTD_LEVEL)?;
        let header = Thrift::structure(&[
            (page::TYPE, Thrift::i32(kind)),
            (page::UNPACKED_BYTES, Thrift::i32(content.len())),
            (page::PACKED_BYTES, Thrift::i32(packed.len())),
            own_header,
        ]);
        self.unpacked_length += (header.bytes.len() + content.len()) as u64;
        self.bytes.extend(header.bytes);
        self.bytes.extend(packed);
        Ok(())
    }
}
