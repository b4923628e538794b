//! PyTorch's tensors, through `TensorImpl` and `StorageImpl`. Their fields move between releases,
//! so each is found from a landmark and checked.

use super::Python;
use super::numpy::spell_shape;
use super::roles::Storage;
use super::visit::{Object, Visitor};
use crate::base::Addr;

/// `TensorImpl`, by words: its pointer back to the Python object is followed by the sizes.
const DEEPEST_BACK_POINTER: u64 = 16;
const INLINE_RANK: u64 = 5;
const HIGHEST_RANK: u64 = 64;
/// These count from the rank.
const ELEMENTS: u64 = 12;
const DTYPE: u64 = 13;

/// `StorageImpl`, by words after the reference counts.
const DATA: u64 = 0;
const DEVICE: u64 = 3;
const SIZE: u64 = 4;

/// In the order of `c10::ScalarType`, with the size of each.
const DTYPES: [(&str, u64); 16] = [
    ("uint8", 1),
    ("int8", 1),
    ("int16", 2),
    ("int32", 4),
    ("int64", 8),
    ("float16", 2),
    ("float32", 4),
    ("float64", 8),
    ("complex32", 4),
    ("complex64", 8),
    ("complex128", 16),
    ("bool", 1),
    ("qint8", 1),
    ("quint8", 1),
    ("qint32", 4),
    ("bfloat16", 2),
];

/// In the order of `c10::DeviceType`.
const DEVICES: [&str; 21] = [
    "cpu",
    "cuda",
    "mkldnn",
    "opengl",
    "opencl",
    "ideep",
    "hip",
    "fpga",
    "maia",
    "xla",
    "vulkan",
    "metal",
    "xpu",
    "mps",
    "meta",
    "hpu",
    "ve",
    "lazy",
    "ipu",
    "mtia",
    "privateuse1",
];

pub struct Tensor {
    pub description: String,
    /// Its `StorageImpl`, which views share.
    pub storage: Addr,
    pub data: Addr,
    pub storage_bytes: u64,
    /// The bytes of its own elements, if its dtype is known.
    pub bytes: Option<u64>,
    /// `None` for the host.
    pub device: Option<String>,
    /// Whether nothing but the Python object holds its storage.
    is_sole_owner: bool,
}

impl Python {
    pub(super) fn tensor(&self, object: Object) -> Option<Tensor> {
        let py = &self.py;
        let is_polymorphic = |address: &Addr| py.dump.module_at(py.field(*address, 0)).is_some();
        let body = (0..2)
            .map(|word| object.field(py.layout.object_size + word * py.word))
            .find(is_polymorphic)?;
        let back =
            (2..DEEPEST_BACK_POINTER).find(|word| py.nth(body, *word) & !1 == object.address)?;
        let sizes = body.wrapping_add((back + 1) * py.word);
        let rank = Some(py.field(sizes, 0)).filter(|rank| *rank <= HIGHEST_RANK)?;
        let first =
            if rank <= INLINE_RANK { sizes.wrapping_add(py.word) } else { py.nth(sizes, 1) };
        let shape: Vec<u64> = py.words(first, rank).map(|(_, length)| length).collect();
        let elements =
            shape.iter().try_fold(1u64, |product, length| product.checked_mul(*length))?;
        if elements != py.nth(sizes, ELEMENTS) {
            return None;
        }
        let number = py.nth(sizes, DTYPE) & 0xffff;
        let dtype = DTYPES.get(number as usize);

        // Both classes start with a vtable and counts, which older releases make twice as wide.
        let header = (2..4).find(|word| is_polymorphic(&py.nth(body, *word)))?;
        let storage = py.nth(body, header);
        let [kind, index, ..] = py.nth(storage, header + DEVICE).to_le_bytes();
        let name = DEVICES.get(usize::from(kind))?;
        let dtype_name = dtype.map_or_else(|| format!("dtype{number}"), |(name, _)| (*name).into());
        Some(Tensor {
            description: format!("tensor {dtype_name} {}", spell_shape(&shape)),
            storage,
            data: py.nth(storage, header + DATA),
            is_sole_owner: [body, storage]
                .iter()
                .all(|counted| py.int_field(*counted, py.word) == 1),
            storage_bytes: py.nth(storage, header + SIZE),
            bytes: dtype.map(|(_, size)| elements.saturating_mul(*size)),
            device: (kind != 0)
                .then(|| if index as i8 >= 0 { format!("{name}:{index}") } else { (*name).into() }),
        })
    }

    pub(super) fn visit_tensor<V: Visitor>(&self, object: Object, visitor: &mut V) {
        if let Some(tensor) = self.tensor(object).filter(|tensor| tensor.device.is_none()) {
            let kind =
                if tensor.is_sole_owner { Storage::TensorData } else { Storage::SharedTensorData };
            visitor.owns(tensor.data, kind);
        }
    }
}
