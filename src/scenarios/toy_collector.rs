//! A collector for the toy language, in a model of its own so that the toy's stays the bare core.

use super::toy::TOY;
use crate::base::{BitSet, Caveat, Result};
use crate::heap::AllocId;
use crate::notation::Language;
use crate::objects::{
    Capabilities, Collector, GarbageReport, Labels, ObjectModel, ProcessImage, Reach,
};

/// It frees pairs alone, so that one core can have both garbage and leaks.
struct PairCollector;

pub fn recognise(
    _: &ProcessImage,
    _: &mut Labels,
    _: &mut Vec<Caveat>,
) -> Result<Option<Box<dyn ObjectModel>>> {
    Ok(Some(Box::new(PairCollector)))
}

impl ObjectModel for PairCollector {
    fn language(&self) -> &'static Language {
        &TOY
    }

    fn capabilities(&self) -> Capabilities<'_> {
        Capabilities { collector: Some(self), ..Capabilities::default() }
    }
}

impl Collector for PairCollector {
    fn garbage(&self, labels: &Labels, _: &BitSet, reach: &dyn Reach) -> Result<GarbageReport> {
        let unrooted = reach.unrooted()?;
        let pairs = unrooted.ones().map(AllocId::at).filter(|id| labels.info(*id).name == *"pair");
        Ok(GarbageReport { objects: pairs.collect(), ..GarbageReport::default() })
    }
}
