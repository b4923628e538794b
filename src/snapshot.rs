//! One core, with each stage computed when it is first needed.

use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use crate::allocators;
use crate::base::{Context, Finding, Result, Soundness};
use crate::dump::Dump;
use crate::graph::{Graph, Leaks, Ownership, Referrers, Retention};
use crate::heap::{self, Heap, Ranges};
use crate::objects::{Objects, Scene, TypeInfo};
use crate::symbols::{Search, Symbols};

pub struct Snapshot {
    pub dump: Arc<Dump>,
    pub symbols: Arc<Symbols>,
    heap: Stage<Arc<Heap>>,
    scene: Stage<Scene>,
    objects: Stage<Objects>,
    graph: Stage<Graph>,
    leaks: Stage<Leaks>,
    referrers: Stage<Referrers>,
    ownership: Stage<Ownership>,
    retention: Stage<Retention>,
}

/// A value that is computed at most once at a time. If that fails or is cancelled, it is tried
/// again when next asked for.
struct Stage<T> {
    value: OnceLock<T>,
    turn: Mutex<()>,
}

impl<T> Default for Stage<T> {
    fn default() -> Stage<T> {
        Stage { value: OnceLock::new(), turn: Mutex::new(()) }
    }
}

impl<T> Stage<T> {
    fn get(&self) -> Option<&T> {
        self.value.get()
    }

    #[inline]
    fn or_compute(&self, compute: impl FnOnce() -> Result<T>) -> Result<&T> {
        if let Some(done) = self.get() {
            return Ok(done);
        }
        // A worker of rayon's may be doing a part of this very stage, so it must not wait.
        let _turn = rayon::current_thread_index().is_none().then(|| self.turn.lock());
        match self.get() {
            Some(done) => Ok(done),
            None => compute().map(|value| self.value.get_or_init(|| value)),
        }
    }
}

impl Snapshot {
    pub fn open(path: &Path, search: &Search, context: &Context) -> Result<Snapshot> {
        let dump = Arc::new(Dump::open(path, context)?);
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
        self.heap.or_compute(|| {
            Ok(Arc::new(Heap::new(&self.dump.context, allocators::decode(&self.dump)?)?))
        })
    }

    pub fn scene(&self) -> Result<&Scene> {
        self.scene.or_compute(|| {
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
        self.objects.or_compute(|| Objects::new(self.scene()?))
    }

    pub fn graph(&self) -> Result<&Graph> {
        self.graph.or_compute(|| Graph::new(self.scene()?, self.objects()?))
    }

    pub fn leaks(&self) -> Result<&Leaks> {
        self.leaks.or_compute(|| Leaks::new(self.scene()?, self.objects()?, self.graph()?))
    }

    pub fn referrers(&self) -> Result<&Referrers> {
        self.referrers.or_compute(|| Referrers::new(&self.dump.context, self.graph()?))
    }

    pub fn ownership(&self) -> Result<&Ownership> {
        self.ownership.or_compute(|| Ownership::new(self.scene()?, self.objects()?, self.graph()?))
    }

    pub fn retention(&self) -> Result<&Retention> {
        self.retention.or_compute(|| Retention::new(self.scene()?, self.ownership()?))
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
