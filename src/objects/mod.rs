//! One folder for each language. A model labels blocks with types and knows their references.

mod arrow;
mod capabilities;
mod cpp;
mod facts;
mod go;
mod image;
mod labels;
mod model;
mod native;
mod python;
mod r;
mod reports;
mod torch;
mod type_name;
mod typed;
mod types;

pub use capabilities::{
    Buffers, Capabilities, Collector, Counts, Declared, Duplicates, Headers, Kept, Reach, Setup,
    Sites, Tasks, Values,
};
pub use cpp::{LONG_STRING, SignatureReader};
pub use facts::{CollectorFact, Fact, LeakCause, SetupFact, Variant};
pub use go::GO;
pub use image::ProcessImage;
pub use labels::Labels;
pub use model::{Hold, NamedRoot, ObjectModel, Recogniser, References, RootName, Roots, Scope};
pub use python::PYTHON;
pub use r::R;
pub use reports::{
    Author, Buffer, Cells, CodePlace, DataColumn, DataFrame, Duplicate, Element, GarbageReport,
    Header, ReferenceAudit, RuntimeFrame, Selected, Site, Spare, SuspendedTasks,
};
pub use type_name::TypeName;
pub use types::{
    Evidence, Extension, Field, Keeper, Owners, Signature, SignatureSource, Type, TypeId, TypeKind,
    Value,
};

use crate::base::{Caveat, Result};
use crate::heap::AllocId;
use crate::notation::{Language, NATIVE};

/// Those that label most with the firmest evidence come first, so that the others can skip it.
/// The last two only refine the native types.
pub const RECOGNISERS: &[Recogniser] = &[
    r::recognise,
    go::recognise,
    python::recognise,
    native::recognise,
    torch::recognise,
    arrow::recognise,
];

/// The type of every block, and the models that know what those types mean.
pub struct Objects {
    pub labels: Labels,
    pub caveats: Vec<Caveat>,
    models: Vec<Box<dyn ObjectModel>>,
    /// For each type, the index of the model that added it.
    model_of: Vec<Option<usize>>,
}

impl Objects {
    pub fn new(image: &ProcessImage, recognisers: &[Recogniser]) -> Result<Objects> {
        let mut labels = Labels::new(image.context(), image.heap.len())?;
        let (mut models, mut model_of, mut caveats) = (Vec::new(), vec![None], Vec::new());
        for recognise in recognisers {
            let model = recognise(image, &mut labels, &mut caveats)?;
            model_of.resize(labels.types().len(), model.as_ref().map(|_| models.len()));
            models.extend(model);
        }
        Ok(Objects { labels, caveats, models, model_of })
    }

    pub fn models(&self) -> impl Iterator<Item = &dyn ObjectModel> {
        self.models.iter().map(AsRef::as_ref)
    }

    #[inline(always)]
    pub fn model(&self, kind: TypeId) -> Option<&dyn ObjectModel> {
        Some(self.models[self.model_of[kind.index()]?].as_ref())
    }

    pub fn model_of(&self, id: AllocId) -> Option<&dyn ObjectModel> {
        self.model(self.labels.type_of(id))
    }

    pub fn language(&self, kind: TypeId) -> &'static Language {
        self.model(kind).map_or(&NATIVE, ObjectModel::language)
    }

    /// Whether no language but C's knows what is in the block.
    pub fn is_native(&self, id: AllocId) -> bool {
        let kind = self.labels.type_of(id);
        *self.language(kind) == NATIVE || self.labels.name(kind).is_none()
    }

    /// Those in the process. Native code is in every one.
    pub fn languages(&self) -> Vec<&'static Language> {
        let others = self.models().map(ObjectModel::language).filter(|it| **it != NATIVE);
        others.chain([&NATIVE]).collect()
    }

    /// What the debug information of C, C++ and Rust declares.
    pub fn native_declarations(&self) -> Option<&dyn Declared> {
        self.offering(|it| it.declared).find(|(language, _)| **language == NATIVE).map(|it| it.1)
    }

    /// One capability of each model that has it, as in `offering(|it| it.buffers)`.
    pub fn offering<'a, T>(
        &'a self,
        pick: impl Fn(Capabilities<'a>) -> Option<T>,
    ) -> impl Iterator<Item = (&'static Language, T)> {
        self.models().filter_map(move |model| Some((model.language(), pick(model.capabilities())?)))
    }
}
