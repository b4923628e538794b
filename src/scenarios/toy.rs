//! A toy language, whose model implements only the core of [`ObjectModel`] and has no wording.
//!
//! An object is a tag and three pointers. Those of an environment are a global's value, the next
//! environment and the global's name. A vector's first points at a block of nothing but items.

use crate::base::{Addr, Caveat, Result};
use crate::heap::Block;
use crate::notation::{Language, NATIVE, Step};
use crate::objects::{
    Evidence, Field, Labels, NamedRoot, ObjectModel, ProcessImage, RootName, Roots, Scope, Type,
    TypeKind,
};
use crate::symbols::Variable;

pub static TOY: Language = Language {
    name: "Toy",
    field: "$",
    deref: "^",
    subscript: ["[[", "]]"],
    offset: ["$<", ">"],
    ..NATIVE
};

pub const WORD: u64 = 8;
pub const FIRST_TAG: u64 = 0x746f_7900;

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Environment,
    Vector,
    Record,
    Pair,
    /// An environment whose variable is a local of the main thread.
    Frame,
}

/// In the order of [`Class`].
pub const CLASSES: [(&str, &[&str]); 5] = [
    ("environment", &[]),
    ("vector", &["items"]),
    ("record", &["a", "b", "c"]),
    ("pair", &["value", "next"]),
    ("frame", &[]),
];

struct Toy {
    image: ProcessImage,
    environments: Vec<Addr>,
}

pub fn recognise(
    image: &ProcessImage,
    labels: &mut Labels,
    _: &mut Vec<Caveat>,
) -> Result<Option<Box<dyn ObjectModel>>> {
    let known = |name: &str, kind| Type {
        name: name.into(),
        kind,
        evidence: Evidence::Runtime,
        ..Type::default()
    };
    let classes = CLASSES.map(|(name, fields)| {
        let fields = fields
            .iter()
            .zip(1..)
            .map(|(name, at)| Field { name: (*name).into(), offset: at * WORD });
        labels.add_type(Type { fields: fields.collect(), ..known(name, TypeKind::Record) })
    });
    let items = labels.add_type(Type { size: Some(WORD), ..known("items", TypeKind::Array) });
    let (memory, mut environments) = (&image.dump.memory, Vec::new());
    for block in image.heap.blocks().filter(|block| !block.state.is_free()) {
        let word = |index| memory.word_at(block.span.start, index).unwrap_or(0);
        let class = word(0).wrapping_sub(FIRST_TAG) as usize;
        classes.get(class).into_iter().for_each(|kind| labels.offer(block.id, *kind));
        if class == Class::Vector as usize {
            image.heap.find(word(1)).into_iter().for_each(|id| labels.offer(id, items));
        } else if class == Class::Environment as usize || class == Class::Frame as usize {
            environments.push(block.span.start);
        }
    }
    Ok(Some(Box::new(Toy { image: image.clone(), environments })))
}

impl ObjectModel for Toy {
    fn language(&self) -> &'static Language {
        &TOY
    }

    fn roots(&self, _: &Labels, out: &mut Roots) {
        let memory = &self.image.dump.memory;
        out.named.extend(self.environments.iter().filter_map(|&environment| {
            let name = String::from_utf8_lossy(memory.c_string(environment + 3 * WORD, 2 * WORD)?);
            let name = RootName::Variable(Variable { name: name.into(), field: Step::default() });
            let target = memory.word_at(environment, 1)?;
            let is_local = memory.word_at(environment, 0)? == FIRST_TAG + Class::Frame as u64;
            Some(NamedRoot {
                name,
                target,
                thread: is_local.then_some(1),
                scope: if is_local { Scope::Frame } else { Scope::Global },
            })
        }));
    }

    fn length(&self, labels: &Labels, block: Block) -> Option<u64> {
        let items = self.image.dump.memory.words(block.span).filter(|(_, item)| *item != 0);
        (labels.info(block.id).kind == TypeKind::Array).then(|| items.count() as u64)
    }
}
