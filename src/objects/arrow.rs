//! The buffers of Arrow's C++ library. It refines the native model, to which a pointer with a size
//! and a capacity looks like a string.

use super::{Buffer, Buffers, Capabilities, Evidence, Labels, ObjectModel, ProcessImage, Type};
use crate::base::{Addr, Caveat, Result, Span};
use crate::dump::View;
use crate::heap::AllocId;
use crate::notation::{ArraySummary, Language, NATIVE};

/// `arrow::Buffer`, by bytes.
const IS_MUTABLE: u64 = 8;
const IS_ON_HOST: u64 = 9;
pub(super) const DATA: u64 = 16;
const SIZE: u64 = 24;
const CAPACITY: u64 = 32;
/// It may lie in the control block of its `shared_ptr`.
const STARTS: [u64; 2] = [0, 16];

/// Its pools align what they hand out, which may waste so much of a block.
const ALIGNMENT: u64 = 64;
const NOUN: &str = "arrow buffer";

/// The block of each `arrow::Buffer`, with the memory that it shows.
struct ArrowModel(Vec<(AllocId, Span)>);

pub(super) fn recognise(
    image: &ProcessImage,
    labels: &mut Labels,
    _: &mut Vec<Caveat>,
) -> Result<Option<Box<dyn ObjectModel>>> {
    let objects = image.instances(labels, &["arrow::Buffer"], &["libarrow"]);
    let read = |view: View<'_>| {
        STARTS.iter().find_map(|offset| memory_of(image, view, view.start + offset))
    };
    let buffers =
        objects.filter_map(|block| Some((block.id, read(image.dump.memory.view(block.span))?)));
    let buffers: Vec<_> = buffers.collect();
    if buffers.is_empty() || image.dump.memory.word_size() != 8 {
        return Ok(None);
    }
    let kind = labels.add_type(Type {
        name: NOUN.into(),
        evidence: Evidence::Runtime,
        is_leaf: true,
        ..Type::default()
    });
    for (_, data) in &buffers {
        let own = image
            .heap
            .block_at(data.start)
            .filter(|it| !it.state.is_free() && it.span.covers(*data));
        own.filter(|it| data.start - it.span.start <= ALIGNMENT)
            .inspect(|it| labels.offer(it.id, kind));
    }
    Ok(Some(Box::new(ArrowModel(buffers))))
}

fn memory_of(image: &ProcessImage, block: View<'_>, object: Addr) -> Option<Span> {
    image.dump.module_at(block.u64(object)?)?;
    let (size, capacity) = (block.u64(object + SIZE)?, block.u64(object + CAPACITY)?);
    let data = Span::sized(block.u64(object + DATA)?, capacity);
    let is_sound = block.u8(object + IS_MUTABLE)? <= 1
        && block.u8(object + IS_ON_HOST)? == 1
        && (1..=capacity).contains(&size);
    is_sound.then_some(data)
}

impl ObjectModel for ArrowModel {
    fn language(&self) -> &'static Language {
        &NATIVE
    }

    fn capabilities(&self) -> Capabilities<'_> {
        Capabilities { buffers: Some(self), ..Capabilities::default() }
    }
}

impl Buffers for ArrowModel {
    fn buffers(&self, _: &Labels) -> Result<Vec<Buffer>> {
        let buffer = |&(owner, data): &(AllocId, Span)| {
            Buffer::new(owner, ArraySummary::of_bytes(NOUN, data.len()), data.start, data.len())
        };
        Ok(self.0.iter().map(buffer).collect())
    }
}
