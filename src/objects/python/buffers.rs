//! Lists the native memory behind arrays and tensors, each buffer once.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Python;
use super::numpy::spell_shape;
use super::reader::Count;
use super::shapes::Shape;
use super::torch::Tensor;
use super::visit::Object;
use crate::base::{Addr, Result};
use crate::heap::AllocId;
use crate::objects::{Buffer, Labels};

/// Smaller bytearrays and arrays are everyday objects, which `summarize types` covers.
const SMALLEST_BYTES: u64 = 4096;

type Found<'a> = (AllocId, Object<'a>);

impl Python {
    pub(super) fn find_buffers(&self, labels: &Labels) -> Result<Vec<Buffer>> {
        let (mut arrays, mut tensors, mut buffers) = (Vec::new(), Vec::new(), Vec::new());
        for shard in self.heap.shards() {
            self.py.context().check()?;
            for block in shard.blocks() {
                let found = || Some((block.id, self.object(labels, block)?));
                match self.class_for(labels.type_of(block.id)).map(|class| class.shape) {
                    Some(Shape::Ndarray) => arrays.extend(found()),
                    Some(Shape::Tensor) => tensors.extend(found()),
                    Some(Shape::ByteArray | Shape::Array) => {
                        buffers.extend(found().and_then(|found| self.byte_buffer(found)))
                    }
                    _ => {}
                }
            }
        }
        buffers.extend(self.array_buffers(&arrays));
        buffers.extend(self.tensor_buffers(&tensors));
        // An array may show a tensor's or a bytearray's memory, and a tensor an array's.
        let mut seen = FxHashSet::default();
        buffers.retain(|buffer| {
            buffer.bytes != 0
                && (buffer.data == 0 || seen.insert((buffer.data, buffer.device.clone())))
        });
        Ok(buffers)
    }

    fn byte_buffer(&self, (owner, object): Found) -> Option<Buffer> {
        let (py, layout) = (&self.py, &self.py.layout);
        let length = object.field(layout.ob_size);
        let (data, bytes) = if object.class.shape == Shape::Array {
            // After the items and their capacity comes a descriptor: a type code, then a size.
            let descriptor = object.field(layout.list_items + 2 * py.word);
            let item_size = py.int_field(descriptor, 4).unsigned_abs();
            let data = object.field(layout.list_items);
            let capacity = self.heap.block_at(data)?.span.end - data;
            (
                data,
                if (1..=16).contains(&item_size) {
                    length.saturating_mul(item_size)
                } else {
                    capacity
                },
            )
        } else {
            (
                object.field(if py.version.0 == 2 { layout.ob_bytes } else { layout.ob_start }),
                length,
            )
        };
        let description = format!("{} {}", object.class.name, spell_shape(&[length]));
        (bytes >= SMALLEST_BYTES).then_some(Buffer {
            owner,
            description,
            data,
            bytes,
            device: None,
            visible: None,
        })
    }

    fn array_buffers(&self, arrays: &[Found]) -> Vec<Buffer> {
        let mut views: FxHashMap<Addr, Vec<(u64, Found)>> = FxHashMap::default();
        let mut wholes = Vec::new();
        for (found, array) in
            arrays.iter().filter_map(|found| Some((found, self.array(found.1.address)?)))
        {
            if !array.owns_data && self.array(array.base).is_some() {
                views.entry(array.base).or_default().push((array.bytes(), *found));
            } else {
                wholes.push((*found, array));
            }
        }
        let buffer = |((owner, object), array): (Found, super::numpy::Array)| {
            let description = self.describe_array(object.address);
            let whole = Buffer {
                owner,
                description,
                data: array.data,
                bytes: array.bytes(),
                device: None,
                visible: None,
            };
            let views = views.get(&object.address).map_or(&[][..], Vec::as_slice);
            let has_only_views =
                self.py.count(object.view, object.address) == Count::Is(views.len() as u64);
            let largest =
                views.iter().rev().max_by_key(|(bytes, _)| *bytes).filter(|_| has_only_views);
            let Some((_, (owner, view))) = largest else { return whole };
            let shown = views.iter().fold(0u64, |sum, (bytes, _)| sum.saturating_add(*bytes));
            let visible = Some(shown).filter(|shown| *shown < whole.bytes);
            let mut description = self.describe_array(view.address);
            if visible.is_some() {
                description += &format!(", a view of {}", spell_shape(&array.shape));
            }
            Buffer { owner: *owner, description, visible, ..whole }
        };
        wholes.into_iter().map(buffer).collect()
    }

    fn tensor_buffers(&self, tensors: &[Found]) -> Vec<Buffer> {
        let mut tensors: Vec<(Tensor, AllocId)> =
            tensors.iter().filter_map(|(id, object)| Some((self.tensor(*object)?, *id))).collect();
        tensors.sort_by_key(|(tensor, id)| (tensor.storage, std::cmp::Reverse(tensor.bytes), *id));
        let buffer = |sharing: &[(Tensor, AllocId)]| {
            let (largest, owner) = &sharing[0];
            let shown =
                sharing.iter().try_fold(0u64, |sum, (tensor, _)| sum.checked_add(tensor.bytes?));
            Buffer {
                owner: *owner,
                description: largest.description.clone(),
                data: largest.data,
                bytes: largest.storage_bytes,
                device: largest.device.clone(),
                visible: shown.filter(|shown| *shown < largest.storage_bytes),
            }
        };
        tensors.chunk_by(|a, b| a.0.storage == b.0.storage).map(buffer).collect()
    }
}
