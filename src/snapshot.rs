//! One core, with each stage computed when it is first needed.
//!
//! Only the driver thread sees a `Snapshot`: stages run on rayon, and take their inputs explicitly.

use std::cell::OnceCell;
use std::path::Path;
use std::sync::Arc;

use crate::allocators;
use crate::base::{Finding, Result, Soundness};
use crate::dump::Dump;
use crate::graph::{Graph, Leaks, Ownership, Referrers, Retention};
use crate::heap::{self, Heap, Ranges};
use crate::objects::{Objects, Scene, TypeInfo};
use crate::symbols::{Search, Symbols};

pub struct Snapshot {
    pub dump: Arc<Dump>,
    pub symbols: Arc<Symbols>,
    heap: OnceCell<Arc<Heap>>,
    scene: OnceCell<Scene>,
    objects: OnceCell<Objects>,
    graph: OnceCell<Graph>,
    leaks: OnceCell<Leaks>,
    referrers: OnceCell<Referrers>,
    ownership: OnceCell<Ownership>,
    retention: OnceCell<Retention>,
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
        let (heap, scene, objects, graph, leaks, referrers, ownership, retention) =
            Default::default();
        Ok(Snapshot {
            dump,
            symbols,
            heap,
            scene,
            objects,
            graph,
            leaks,
            referrers,
            ownership,
            retention,
        })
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

    pub fn graph(&self) -> Result<&Graph> {
        stage(&self.graph, || Graph::new(self.scene()?, self.objects()?))
    }

    pub fn leaks(&self) -> Result<&Leaks> {
        stage(&self.leaks, || Leaks::new(self.scene()?, self.objects()?, self.graph()?))
    }

    pub fn referrers(&self) -> Result<&Referrers> {
        stage(&self.referrers, || Referrers::new(self.graph()?))
    }

    pub fn ownership(&self) -> Result<&Ownership> {
        stage(&self.ownership, || Ownership::new(self.scene()?, self.objects()?, self.graph()?))
    }

    pub fn retention(&self) -> Result<&Retention> {
        stage(&self.retention, || Retention::new(self.heap()?, self.ownership()?))
    }

    /// The types, if some command has had them found. It starts no stage.
    pub fn known_types(&self) -> &[TypeInfo] {
        self.objects.get().map_or(&[], |objects| objects.labels.types())
    }

    /// What the stages that have run so far have noticed. It starts no stage.
    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = self.dump.findings.clone();
        if let Some(heap) = self.heap.get() {
            findings.extend(heap.findings().cloned());
            let unknown = || heap::unclaimed_bytes(&self.dump, heap);
            findings.extend(allocators::unknown_malloc(&self.dump, &heap.instances, unknown));
        }
        findings.extend(
            self.objects
                .get()
                .into_iter()
                .flat_map(Objects::models)
                .flat_map(|model| model.findings()),
        );
        findings.extend(self.symbols.findings());
        if self.graph.get().is_some() {
            findings.extend(heap::blanked_stacks(&self.dump));
            if !Soundness::of(&findings).is_reliable {
                findings.push(Finding::Warning(
                    "roots or heap bytes are missing or damaged, so leak results are unreliable"
                        .into(),
                ));
            }
        }
        findings
    }
}
