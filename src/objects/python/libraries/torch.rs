//! PyTorch's tensors, through `TensorImpl` and `StorageImpl`. Their fields move between releases,
//! so each is found from a landmark and checked.

use super::library::{Library, LibraryReader, LibraryVisitor};
use crate::base::{Addr, Order};
use crate::heap::AllocId;
use crate::notation::ArraySummary;
use crate::objects::Buffer;
use crate::objects::python::reading::Reader;
use crate::objects::python::types::{
    LibraryClass, LibraryStorage, Object, ObjectInBlock, TypeClue,
};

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

/// A tensor may have been made over memory that is not its own.
const TENSOR_DATA: LibraryStorage =
    LibraryStorage { name: "tensor data", is_certain: false, is_shared: false };
/// Data that C++ objects hold too, which only blind pointers show.
const SHARED_TENSOR_DATA: LibraryStorage = LibraryStorage { is_shared: true, ..TENSOR_DATA };

pub struct Torch;

impl Library for Torch {
    fn classes(&self) -> &'static [LibraryClass] {
        &[
            LibraryClass {
                name: "",
                clue: TypeClue::Export("torch._C", "TensorBase"),
                explained_words: 0,
            },
            LibraryClass {
                name: "",
                clue: TypeClue::Export("torch._C", "_TensorBase"),
                explained_words: 0,
            },
        ]
    }

    fn storage(&self) -> &'static [LibraryStorage] {
        &[TENSOR_DATA, SHARED_TENSOR_DATA]
    }

    fn visit(&self, reader: LibraryReader, object: Object, visitor: &mut dyn LibraryVisitor) {
        if let Some(tensor) =
            Tensor::read(reader.py, object).filter(|tensor| tensor.device.is_none())
        {
            let kind = if tensor.is_sole_owner { &TENSOR_DATA } else { &SHARED_TENSOR_DATA };
            visitor.owns(tensor.data, kind);
        }
    }

    fn describe(&self, reader: LibraryReader, object: Object) -> Option<ArraySummary> {
        Some(Tensor::read(reader.py, object)?.summary)
    }

    fn buffers(&self, reader: LibraryReader, objects: &[ObjectInBlock]) -> Vec<Buffer> {
        let mut tensors: Vec<(Tensor, AllocId)> = objects
            .iter()
            .filter_map(|(id, object)| Some((Tensor::read(reader.py, *object)?, *id)))
            .collect();
        tensors.order_by_key(|(tensor, id)| (tensor.storage, std::cmp::Reverse(tensor.bytes), *id));
        let buffer = |sharing: &[(Tensor, AllocId)]| {
            let (largest, owner) = &sharing[0];
            let shown =
                sharing.iter().try_fold(0u64, |sum, (tensor, _)| sum.checked_add(tensor.bytes?));
            Buffer {
                owner: *owner,
                array: largest.summary.clone(),
                data: largest.data,
                bytes: largest.storage_bytes,
                device: largest.device.clone(),
                visible: shown.filter(|shown| *shown < largest.storage_bytes),
            }
        };
        tensors.chunk_by(|a, b| a.0.storage == b.0.storage).map(buffer).collect()
    }
}

struct Tensor {
    summary: ArraySummary,
    /// Its `StorageImpl`, which views share.
    storage: Addr,
    data: Addr,
    storage_bytes: u64,
    /// The bytes of its own elements, if its dtype is known.
    bytes: Option<u64>,
    /// `None` for the host.
    device: Option<String>,
    /// Whether nothing but the Python object holds its storage.
    is_sole_owner: bool,
}

impl Tensor {
    fn read(py: &Reader, object: Object) -> Option<Tensor> {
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
        let element_type =
            dtype.map_or_else(|| format!("dtype{number}"), |(name, _)| (*name).into());
        Some(Tensor {
            summary: ArraySummary {
                noun: "tensor".into(),
                element_type: Some(element_type),
                dimensions: shape,
                base_dimensions: None,
            },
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
}
