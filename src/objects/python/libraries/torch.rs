//! PyTorch's Python objects. What lies behind them is `objects/torch/`'s.

use super::library::{Inspector, Library, LibraryPreview, LibraryReader, LibraryVisitor};
use crate::base::Addr;
use crate::objects::python::reading::Reader;
use crate::objects::python::types::{LibraryClass, Object, TypeClue};
use crate::objects::torch::Tensor;

/// The pointer to the `TensorImpl` is one of the first words.
const POINTER_WORDS: u64 = 2;
const MODULE: &str = "torch.nn.modules.module.Module";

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

    fn visit(&self, reader: LibraryReader, object: Object, visitor: &mut dyn LibraryVisitor) {
        if visitor.wants_contents()
            && let Some((address, _)) = tensor_of(reader.py, object.address)
        {
            visitor.wraps(address);
        }
    }

    fn preview(&self, reader: LibraryReader, object: Addr) -> LibraryPreview {
        match tensor_of(reader.py, object) {
            Some((_, tensor)) => LibraryPreview::Array(tensor.summary(&reader.py.dump)),
            None => LibraryPreview::ClassName,
        }
    }

    /// An optimizer or a graph often has a shorter way to a parameter than its model has.
    fn homes(&self, inspector: &dyn Inspector) -> Vec<(Addr, Addr)> {
        let (py, mut homes) = (inspector.py(), Vec::new());
        for module in inspector.instances_of(MODULE) {
            for table in
                ["_parameters", "_buffers"].iter().filter_map(|it| inspector.attribute(module, it))
            {
                for object in py.items(table).map(|entry| entry.value) {
                    let Some((address, tensor)) = tensor_of(py, object) else { continue };
                    homes.extend([(table, object), (object, address), (address, tensor.storage)]);
                }
            }
        }
        homes
    }
}

fn tensor_of(py: &Reader, object: Addr) -> Option<(Addr, Tensor)> {
    let mut words = py.words(object.wrapping_add(py.layout.object_size), POINTER_WORDS);
    words.find_map(|(_, address)| {
        Some((address, Tensor::read(&py.dump, address).filter(|tensor| tensor.object == object)?))
    })
}
