//! One core, with each stage computed when it is first needed.

use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use crate::allocators;
use crate::base::{Caveat, Context, Result, Soundness, address_space};
use crate::declared::Declarations;
use crate::devices::{self, Devices};
use crate::dump::Dump;
use crate::graph::{Children, DeviceHolders, Graph, Leaks, Ownership, Referrers, Retention};
use crate::heap::{self, Heap, Ranges};
use crate::objects::{Objects, ProcessImage, RECOGNISERS, Recogniser, Type};
use crate::symbols::{Search, Symbols};

pub struct Snapshot {
    pub dump: Arc<Dump>,
    pub symbols: Arc<Symbols>,
    /// The languages that are looked for.
    pub recognisers: &'static [Recogniser],
    heap: Stage<Arc<Heap>>,
    devices: Stage<Devices>,
    image: Stage<ProcessImage>,
    objects: Stage<Objects>,
    graph: Stage<Graph>,
    leaks: Stage<Leaks>,
    referrers: Stage<Referrers>,
    ownership: Stage<Ownership>,
    retention: Stage<Retention>,
    children: Stage<Children>,
    device_holders: Stage<DeviceHolders>,
}

/// A value that one thread computes while the others wait, unless they are rayon's. If that fails or
/// is cancelled, it is tried again when next asked for.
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
        Ok(Snapshot::of(Dump::open(path, context)?, search))
    }

    pub fn of(dump: Dump, search: &Search) -> Snapshot {
        let dump = Arc::new(dump);
        let symbols = Arc::new(Symbols::new(Arc::clone(&dump), search.clone()));
        let (heap, image, objects, graph, leaks, referrers, ownership, retention, children) =
            Default::default();
        Snapshot {
            dump,
            symbols,
            recognisers: RECOGNISERS,
            heap,
            devices: Stage::default(),
            device_holders: Stage::default(),
            image,
            objects,
            graph,
            leaks,
            referrers,
            ownership,
            retention,
            children,
        }
    }

    pub fn heap(&self) -> Result<&Arc<Heap>> {
        self.heap.or_compute(|| {
            Ok(Arc::new(Heap::new(&self.dump.context, allocators::decode(&self.dump)?)?))
        })
    }

    pub fn devices(&self) -> Result<&Devices> {
        self.devices.or_compute(|| devices::decode(&self.dump, self.heap()?))
    }

    pub fn image(&self) -> Result<&ProcessImage> {
        self.image.or_compute(|| {
            let heap = Arc::clone(self.heap()?);
            let ranges = Arc::new(Ranges::new(&self.dump, &heap));
            Ok(ProcessImage {
                dump: Arc::clone(&self.dump),
                symbols: Arc::clone(&self.symbols),
                declared: Arc::new(Declarations::new(&self.dump, &self.symbols, &heap)),
                heap,
                ranges,
            })
        })
    }

    pub fn objects(&self) -> Result<&Objects> {
        self.objects.or_compute(|| Objects::new(self.image()?, self.recognisers))
    }

    pub fn graph(&self) -> Result<&Graph> {
        self.graph.or_compute(|| Graph::new(self.image()?, self.objects()?))
    }

    pub fn leaks(&self) -> Result<&Leaks> {
        self.leaks.or_compute(|| Leaks::new(self.image()?, self.objects()?, self.graph()?))
    }

    pub fn referrers(&self) -> Result<&Referrers> {
        self.referrers.or_compute(|| Referrers::new(&self.dump.context, self.graph()?))
    }

    pub fn ownership(&self) -> Result<&Ownership> {
        self.ownership.or_compute(|| Ownership::new(self.image()?, self.objects()?, self.graph()?))
    }

    pub fn retention(&self) -> Result<&Retention> {
        self.retention.or_compute(|| {
            let (image, ownership) = (self.image()?, self.ownership()?);
            // This is the peak, and malloc still has the work lists of all stages before it.
            if image.context().is_the_program {
                address_space::give_back_free_memory();
            }
            Retention::new(image, ownership)
        })
    }

    pub fn children(&self) -> Result<&Children> {
        self.children.or_compute(|| Ok(Children::new(self.ownership()?)))
    }

    pub fn device_holders(&self) -> Result<&DeviceHolders> {
        let compute = || DeviceHolders::new(self.image()?, self.objects()?, self.devices()?);
        self.device_holders.or_compute(compute)
    }

    /// The types, if some command has had them found. It starts no stage.
    pub fn known_types(&self) -> &[Type] {
        self.objects.get().map_or(&[], |objects| objects.labels.types())
    }

    /// What the stages that have run so far have noticed. It starts no stage.
    pub fn caveats(&self) -> Vec<Caveat> {
        let mut caveats = self.dump.caveats.clone();
        if let Some(heap) = self.heap.get() {
            caveats.extend(heap.caveats().cloned());
            let unknown = || heap::unclaimed_bytes(&self.dump, heap);
            caveats.extend(allocators::unknown_malloc(&self.dump, &heap.instances, unknown));
        }
        caveats.extend(self.objects.get().into_iter().flat_map(|it| it.caveats.iter().cloned()));
        caveats.extend(self.devices.get().into_iter().flat_map(|it| it.caveats.iter().cloned()));
        let is_told = self.devices.get().is_some_and(|it| it.has_undecoded);
        caveats
            .extend(self.device_holders.get().filter(|_| !is_told).and_then(DeviceHolders::caveat));
        caveats.extend(self.symbols.caveats());
        if self.graph.get().is_some() {
            caveats.extend(heap::blanked_stacks(&self.dump));
            if !Soundness::of(&caveats).is_reliable {
                caveats.push(Caveat::UnreliableLeaks);
            }
        }
        caveats
    }
}
