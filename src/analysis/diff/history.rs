//! The memory at each core, in the measure and the parts that verdicts go by.

use std::collections::BTreeSet;

use super::figures::CoreFigures;
use super::step::DiffStep;
use super::verdict::{LARGE_SHARE, Verdict};
use crate::analysis::device_figures::DeviceFigures;
use crate::analysis::family::FamilyPart;
use crate::analysis::footprint::Footprint;

#[derive(Clone, Debug)]
pub enum Gauge {
    Touched,
    /// The writable memory that is resident.
    Resident,
    Rss {
        has_swap: bool,
    },
    Private,
    FamilyPss,
    /// These two are of a device.
    Reserved(String),
    Allocated(String),
}

#[derive(Clone, Copy, Debug)]
pub enum Layer {
    Live,
    HeldByLeaks,
    Leaked,
    Garbage,
    Free,
    Overhead,
    Undecoded,
    OutsideAllocators,
    /// What RSS has beyond the writable memory.
    Files,
    Cached,
    Family(FamilyPart),
}

pub struct History {
    pub gauge: Gauge,
    /// Each with its bytes in every core. They add up to the gauge, and none is always empty.
    pub layers: Vec<(Layer, Vec<u64>)>,
}

/// One figure in the first core and in the last.
pub struct Outline {
    pub gauge: Gauge,
    pub ends: [u64; 2],
    pub steps: usize,
    /// The growth that the figure hides, since free memory fell by as much, if that is a large part.
    pub refilled: Option<u64>,
}

type Layers = Vec<(Layer, u64)>;

impl History {
    /// All cores have the same layers.
    fn new(gauge: Gauge, cores: Vec<Layers>) -> History {
        let kinds = cores.first().into_iter().flatten().enumerate();
        let layers = kinds.map(|(at, (layer, _))| {
            (*layer, cores.iter().map(|core| core.get(at).map_or(0, |it| it.1)).collect::<Vec<_>>())
        });
        History { gauge, layers: layers.filter(|(_, all)| all.iter().any(|it| *it > 0)).collect() }
    }

    fn total(&self, core: usize) -> u64 {
        self.layers.iter().map(|(_, bytes)| bytes[core]).fold(0, u64::saturating_add)
    }

    fn refilled(&self, last: usize) -> Option<u64> {
        let (_, free) = self.layers.iter().find(|(layer, _)| matches!(layer, Layer::Free))?;
        let taken = |core| self.total(core).saturating_sub(free[core]);
        let growth = taken(last).checked_sub(taken(0))?;
        let refilled = free[0].checked_sub(free[last])?.min(growth);
        (refilled > growth / LARGE_SHARE as u64).then_some(refilled)
    }
}

pub(super) fn all(cores: &[CoreFigures]) -> Vec<History> {
    let names: BTreeSet<&String> =
        cores.iter().flat_map(|core| &core.devices).map(|it| &it.name).collect();
    let of_device = |name: &String| {
        let layers = cores.iter().map(|core| layers_on(&device(core, name)));
        History::new(Gauge::Reserved(name.clone()), layers.collect())
    };
    [of_host(cores)].into_iter().chain(names.into_iter().map(of_device)).collect()
}

/// `grown` is the latest step that grew.
pub(super) fn outline(cores: &[CoreFigures], grown: Option<&DiffStep>) -> Option<Outline> {
    let [first, .., last] = cores else { return None };
    let (verdict, place) =
        grown.map_or((Verdict::None, None), |it| (it.verdict, it.place.0.clone()));
    let mut refilled = None;
    let (gauge, ends) = match place {
        // Of a family's devices only the head's are kept, and this may be a worker's.
        Some(_) if last.family.is_some() => return None,
        Some(name) if verdict == Verdict::Free => {
            let ends = [first, last].map(|it| device(it, &name).reserved.bytes);
            (Gauge::Reserved(name), ends)
        }
        Some(name) => {
            let ends = [first, last].map(|it| device(it, &name).allocated().bytes);
            (Gauge::Allocated(name), ends)
        }
        None if verdict == Verdict::Copied && last.family.is_none() => {
            (Gauge::Private, [first.resident?.private, last.resident?.private])
        }
        None => {
            let host = of_host(cores);
            refilled = grown.and_then(|_| host.refilled(cores.len() - 1));
            (host.gauge.clone(), [0, cores.len() - 1].map(|at| host.total(at)))
        }
    };
    Some(Outline { gauge, ends, steps: cores.len() - 1, refilled })
}

fn of_host(cores: &[CoreFigures]) -> History {
    let of_family = |core: &CoreFigures| -> Option<Layers> {
        Some(core.family.as_ref()?.iter().map(|(it, bytes)| (Layer::Family(*it), *bytes)).collect())
    };
    let up_to_rss = |core: &CoreFigures| {
        let rest = core.resident?.held().checked_sub(core.footprint.total().real())?;
        Some([layers_of(&core.footprint), vec![(Layer::Files, rest)]].concat())
    };
    if let Some(layers) = cores.iter().map(of_family).collect() {
        return History::new(Gauge::FamilyPss, layers);
    }
    if let Some(layers) = cores.iter().map(up_to_rss).collect() {
        let has_swap = cores.iter().flat_map(|it| it.resident).any(|it| it.swap > 0);
        return History::new(Gauge::Rss { has_swap }, layers);
    }
    let has_residency = cores.iter().all(|it| it.footprint.has_residency);
    let gauge = if has_residency { Gauge::Resident } else { Gauge::Touched };
    History::new(gauge, cores.iter().map(|it| layers_of(&it.footprint)).collect())
}

fn layers_of(all: &Footprint) -> Layers {
    let (blocks, around) = (&all.blocks, all.around_blocks());
    let layers = [
        (Layer::Live, (blocks.live + blocks.uncertain).less(blocks.held_by_leaks)),
        (Layer::HeldByLeaks, blocks.held_by_leaks),
        (Layer::Leaked, blocks.leaked),
        (Layer::Garbage, blocks.garbage),
        (Layer::Free, blocks.free() + around.reserved),
        (Layer::Overhead, around.overhead),
        (Layer::Undecoded, all.undecoded),
        (Layer::OutsideAllocators, all.outside_allocators()),
    ];
    layers.map(|(layer, share)| (layer, share.real())).into()
}

fn device(core: &CoreFigures, name: &str) -> DeviceFigures {
    core.devices.iter().find(|it| it.name == name).cloned().unwrap_or_default()
}

fn layers_on(device: &DeviceFigures) -> Layers {
    vec![
        (Layer::Live, (device.live + device.ownerless).bytes),
        (Layer::Leaked, device.leaked.bytes),
        (Layer::Garbage, device.garbage.bytes),
        (Layer::Cached, device.cached.bytes),
    ]
}
