//! One core, with each stage computed when it is first needed.
//!
//! Only the driver thread sees a `Snapshot`: stages run on rayon, and take their inputs explicitly.

use std::cell::OnceCell;
use std::path::Path;
use std::sync::Arc;

use crate::allocators;
use crate::base::Result;
use crate::dump::Dump;
use crate::heap::{Heap, Ranges};
use crate::objects::{Objects, Scene};
use crate::symbols::{Search, Symbols};

pub struct Snapshot {
    pub dump: Arc<Dump>,
    pub symbols: Arc<Symbols>,
    heap: OnceCell<Arc<Heap>>,
    scene: OnceCell<Scene>,
    objects: OnceCell<Objects>,
}

/// A stage that fails or is cancelled is tried again when next asked for.
fn stage<T>(cell: &OnceCell<T>, compute: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(done) = cell.get() {
        return Ok(done);
    }
    let value = compute()?;
    Ok(cell.get_or_init(|| value))
}

impl Snapshot {
    pub fn open(path: &Path, search: &Search) -> Result<Snapshot> {
        let dump = Arc::new(Dump::open(path)?);
        let symbols = Arc::new(Symbols::new(Arc::clone(&dump), search.clone()));
        let (heap, scene, objects) = Default::default();
        Ok(Snapshot { dump, symbols, heap, scene, objects })
    }

    pub fn heap(&self) -> Result<&Arc<Heap>> {
        stage(&self.heap, || Ok(Arc::new(Heap::new(allocators::decode(&self.dump)?)?)))
    }

    pub fn scene(&self) -> Result<&Scene> {
        stage(&self.scene, || {
            let heap = Arc::clone(self.heap()?);
            let ranges = Arc::new(Ranges::new(&self.dump, &heap));
            Ok(Scene {
                dump: Arc::clone(&self.dump),
                symbols: Arc::clone(&self.symbols),
                heap,
                ranges,
            })
        })
    }

    pub fn objects(&self) -> Result<&Objects> {
        stage(&self.objects, || Objects::new(self.scene()?))
    }
}
