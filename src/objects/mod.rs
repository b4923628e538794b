//! One folder for each language. A model labels blocks with types and knows their references.

mod cpp;
mod labels;
mod model;
mod python;
mod reports;

use std::sync::Arc;

pub use cpp::SignatureReader;
pub use labels::{Labels, Signature, SignatureSource, TypeId, TypeInfo};
pub use model::{Hold, NamedRoot, ObjectModel, References, Roots, Step};
pub use reports::{Buffer, Duplicate, GarbageReport, ReferenceAudit, RuntimeFrame, Site};

use crate::base::{Context, Result};
use crate::dump::Dump;
use crate::heap::{Heap, Ranges};
use crate::symbols::Symbols;

/// The stages that a model stands on.
#[derive(Clone)]
pub struct ProcessImage {
    pub dump: Arc<Dump>,
    pub symbols: Arc<Symbols>,
    pub heap: Arc<Heap>,
    pub ranges: Arc<Ranges>,
}

impl ProcessImage {
    #[inline]
    pub fn context(&self) -> &Context {
        &self.dump.context
    }
}

/// Labels what it recognises, and returns its model if its language is in the process.
type Recogniser = fn(&ProcessImage, &mut Labels) -> Result<Option<Box<dyn ObjectModel>>>;

/// Firm evidence comes first, because the first label of a block stands.
const RECOGNISERS: &[Recogniser] = &[python::recognise, cpp::recognise];

pub struct Objects {
    pub labels: Labels,
    models: Vec<Box<dyn ObjectModel>>,
    /// For each type, the index of the model that added it.
    model_of: Vec<Option<usize>>,
}

impl Objects {
    pub fn new(image: &ProcessImage) -> Result<Objects> {
        let mut labels = Labels::new(image.context(), image.heap.len())?;
        let (mut models, mut model_of) = (Vec::new(), vec![None]);
        for recognise in RECOGNISERS {
            let model = recognise(image, &mut labels)?;
            model_of.resize(labels.types().len(), model.as_ref().map(|_| models.len()));
            models.extend(model);
        }
        Ok(Objects { labels, models, model_of })
    }

    pub fn models(&self) -> impl Iterator<Item = &dyn ObjectModel> {
        self.models.iter().map(AsRef::as_ref)
    }

    #[inline]
    pub fn model(&self, kind: TypeId) -> Option<&dyn ObjectModel> {
        Some(self.models[self.model_of[kind.index()]?].as_ref())
    }
}
