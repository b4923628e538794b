//! Pillow's images, through `ImagingMemoryInstance`. Its fields move between releases, so each
//! layout is tried, and one is believed only if its sizes and its pointers all agree.

use super::library::{Library, LibraryPreview, LibraryReader, LibraryVisitor};
use crate::base::{Addr, Span, align_up};
use crate::notation::ArraySummary;
use crate::objects::Buffer;
use crate::objects::python::reading::Reader;
use crate::objects::python::types::{
    LibraryClass, LibraryStorage, Object, ObjectInBlock, TypeClue,
};

/// What differs between the releases' `ImagingMemoryInstance`.
struct ImageLayout {
    /// Whether the mode, which comes first, is its name rather than a number.
    spells_mode: bool,
    /// In bytes: the first of the ints that follow the mode.
    format: u64,
    /// Whether there is a [`BLOCK_LIST`].
    lists_blocks: bool,
}

const IMAGE_12: ImageLayout = ImageLayout { spells_mode: false, format: 4, lists_blocks: true };
const IMAGE_4_3: ImageLayout = ImageLayout { spells_mode: true, format: 8, lists_blocks: true };
const IMAGE_2: ImageLayout = ImageLayout { lists_blocks: false, ..IMAGE_4_3 };

/// The format, by bytes.
const BANDS: u64 = 8;
const WIDTH: u64 = 12;
const HEIGHT: u64 = 16;
const FORMAT_SIZE: u64 = 20;

/// The pointers that follow it, by words. One of the first two repeats [`ROWS`].
const NARROW_ROWS: u64 = 1;
const WIDE_ROWS: u64 = 2;
const ROWS: u64 = 3;
const ONLY_BLOCK: u64 = 4;
const BLOCK_LIST: u64 = 5;

/// The ints that follow the pointers, by bytes.
const PIXEL_SIZE: u64 = 0;
const ROW_SIZE: u64 = 4;

/// `ImagingMemoryBlock`, by words.
const BLOCK_START: u64 = 0;
const BLOCK_SIZE: u64 = 1;
const BLOCK_WORDS: u64 = 2;

/// In the order of `ModeID`, which counts from 1: the name, the bands and the bytes of a pixel.
const MODES: [(&str, u64, u64); 20] = [
    ("1", 1, 1),
    ("CMYK", 4, 4),
    ("F", 1, 4),
    ("HSV", 3, 4),
    ("I", 1, 4),
    ("L", 1, 1),
    ("LA", 2, 4),
    ("LAB", 3, 4),
    ("La", 2, 4),
    ("P", 1, 1),
    ("PA", 2, 4),
    ("RGB", 3, 4),
    ("RGBA", 4, 4),
    ("RGBX", 4, 4),
    ("RGBa", 4, 4),
    ("YCbCr", 3, 4),
    ("I;16", 1, 2),
    ("I;16L", 1, 2),
    ("I;16B", 1, 2),
    ("I;16N", 1, 2),
];

const NOUN: &str = "image";
const PIXELS: LibraryStorage = LibraryStorage { name: "image pixels" };

pub struct Pillow;

impl Library for Pillow {
    fn classes(&self) -> &'static [LibraryClass] {
        &[LibraryClass {
            name: "PIL._imaging.ImagingCore",
            clue: TypeClue::Unexported("PIL._imaging", &["pixel_access", "chop_add_modulo"]),
            // Scanning finds the rest: the palette, the table of rows and whatever lent the pixels.
            explained_words: 0,
        }]
    }

    fn storage(&self) -> &'static [LibraryStorage] {
        &[PIXELS]
    }

    fn visit(&self, reader: LibraryReader, object: Object, visitor: &mut dyn LibraryVisitor) {
        let Some(image) = Image::read(reader.py, object.address) else { return };
        image.blocks.iter().for_each(|block| visitor.owns(*block, &PIXELS));
    }

    fn preview(&self, reader: LibraryReader, object: Addr) -> LibraryPreview {
        let image = Image::read(reader.py, object);
        image.map_or(LibraryPreview::Unreadable(NOUN), |it| LibraryPreview::Array(it.summary))
    }

    fn buffers(&self, reader: LibraryReader, objects: &[ObjectInBlock]) -> Vec<Buffer> {
        let buffer = |&(owner, object): &ObjectInBlock| {
            let Image { summary: array, data, bytes, .. } = Image::read(reader.py, object.address)?;
            Some(Buffer::new(owner, array, data, bytes))
        };
        objects.iter().filter_map(buffer).collect()
    }
}

struct Image {
    summary: ArraySummary,
    /// Its lowest row, or 0 if they are scattered. A borrowed image may be upside down.
    data: Addr,
    bytes: u64,
    /// The blocks that it allocated for its pixels. A borrowed image has none.
    blocks: Vec<Addr>,
}

impl Image {
    fn read(py: &Reader, object: Addr) -> Option<Image> {
        let header = py.field(object, py.layout.object_size);
        [IMAGE_12, IMAGE_4_3, IMAGE_2].iter().find_map(|layout| Image::read_as(py, header, layout))
    }

    fn read_as(py: &Reader, header: Addr, layout: &ImageLayout) -> Option<Image> {
        let (mode, bands, pixel_size) = mode_of(py, header, layout)?;
        let number = |base, offset| u64::try_from(py.int_field(base, offset)).ok();
        let format = header.wrapping_add(layout.format);
        let pointers = header.wrapping_add(align_up(layout.format + FORMAT_SIZE, py.word));
        let last_pointer = if layout.lists_blocks { BLOCK_LIST } else { ONLY_BLOCK };
        let sizes = pointers.wrapping_add((last_pointer + 1) * py.word);

        let (width, height) = (number(format, WIDTH)?, number(format, HEIGHT)?);
        let (rows, row_size) = (py.nth(pointers, ROWS), width * pixel_size);
        let agrees = number(format, BANDS)? == bands
            && number(sizes, PIXEL_SIZE)? == pixel_size
            && number(sizes, ROW_SIZE)? == row_size
            && rows == py.nth(pointers, if pixel_size == 4 { WIDE_ROWS } else { NARROW_ROWS })
            && py.memory().bytes(rows, height.max(1) * py.word).is_some();
        if !agrees {
            return None;
        }

        let bytes = row_size * height;
        let list = if layout.lists_blocks { py.nth(pointers, BLOCK_LIST) } else { 0 };
        let each_row = py.words(rows, height).map(|(_, row)| row);
        let blocks = match py.nth(pointers, ONLY_BLOCK) {
            _ if bytes == 0 => Vec::new(),
            0 if list == 0 => Vec::new(),
            0 => blocks_holding(each_row, listed_blocks(py, list))?,
            block => blocks_holding(each_row, [Span::sized(block, bytes)])?,
        };
        let summary = ArraySummary {
            noun: NOUN.into(),
            element_type: Some(mode.into()),
            dimensions: vec![width, height],
            base_dimensions: None,
        };
        let [first, last] = [0, height.saturating_sub(1)].map(|row| py.nth(rows, row));
        let is_in_one_piece =
            blocks.len() <= 1 && first.abs_diff(last) == bytes.saturating_sub(row_size);
        let data = if is_in_one_piece { first.min(last) } else { 0 };
        Some(Image { summary, data, bytes, blocks })
    }
}

fn mode_of(py: &Reader, header: Addr, layout: &ImageLayout) -> Option<(&'static str, u64, u64)> {
    if !layout.spells_mode {
        return MODES.get(usize::try_from(py.int_field(header, 0) - 1).ok()?).copied();
    }
    let spelled = py.memory().bytes(header, layout.format)?.split(|byte| *byte == 0).next()?;
    MODES.into_iter().find(|(name, ..)| name.as_bytes() == spelled)
}

fn listed_blocks(py: &Reader, list: Addr) -> impl Iterator<Item = Span> {
    let block = move |index: u64| {
        let entry = list.wrapping_add(index * BLOCK_WORDS * py.word);
        let size = py.int_field(entry, BLOCK_SIZE * py.word).unsigned_abs();
        Span::sized(py.nth(entry, BLOCK_START), size)
    };
    (0..).map(block).take_while(|block| block.start != 0)
}

/// The starts of `blocks`, if they hold all the rows in turn. Each must have one, which ends the
/// walk over a damaged list.
fn blocks_holding(
    rows: impl Iterator<Item = Addr>,
    blocks: impl IntoIterator<Item = Span>,
) -> Option<Vec<Addr>> {
    let (mut rows, mut starts) = (rows.peekable(), Vec::new());
    for block in blocks {
        rows.next_if(|row| block.contains(*row))?;
        while rows.next_if(|row| block.contains(*row)).is_some() {}
        starts.push(block.start);
    }
    rows.next().is_none().then_some(starts)
}
