//! Live memory by where it was allocated, if a runtime or a device's allocator kept a record.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Row, Subject, Table, Topic};
use crate::base::{Addr, Error, Result, Totals};
use crate::devices::DeviceBlock;
use crate::dump::Dump;
use crate::objects::{CodePlace, Objects, Site};
use crate::snapshot::Snapshot;

const TELLING_FRAMES: usize = 5;

/// Reads the tracebacks of devices' blocks, most of whose frames recur.
pub struct Tracebacks<'a> {
    dump: &'a Dump,
    objects: &'a Objects,
    known: FxHashMap<(Addr, u32), Option<CodePlace>>,
}

impl<'a> Tracebacks<'a> {
    pub fn new(dump: &'a Dump, objects: &'a Objects) -> Tracebacks<'a> {
        Tracebacks { dump, objects, known: FxHashMap::default() }
    }

    /// Innermost first. It is empty unless history was recorded.
    pub fn of(&mut self, block: &DeviceBlock) -> Vec<CodePlace> {
        let words: Vec<u64> = self.dump.memory.words(block.frames).map(|(_, word)| word).collect();
        let place = |&[code, offset]: &[u64; 2]| {
            let read = || {
                self.objects
                    .offering(|it| it.sites)
                    .find_map(|(_, it)| it.place(code, offset as u32))
            };
            self.known.entry((code, offset as u32)).or_insert_with(read).clone()
        };
        words.as_chunks().0.iter().filter_map(place).collect()
    }

    /// The first few outside PyTorch itself, if there are any.
    pub fn telling(&mut self, block: &DeviceBlock) -> Vec<CodePlace> {
        let (own, others): (Vec<_>, Vec<_>) =
            self.of(block).into_iter().partition(|it| it.file.contains("/torch/"));
        if others.is_empty() { own } else { others }.into_iter().take(TELLING_FRAMES).collect()
    }
}

/// Each with its device, unless it is the host's. `None` if nothing keeps a record.
pub(super) type Sites = Option<Vec<(Option<String>, Site)>>;

pub(super) fn recorded(snapshot: &Snapshot) -> Result<Sites> {
    let objects = snapshot.objects()?;
    let of_host = objects.offering(|it| it.sites).find_map(|(_, model)| model.sites());
    let mut sites: Sites = of_host.map(|all| all.into_iter().map(|site| (None, site)).collect());
    let mut tracebacks = Tracebacks::new(&snapshot.dump, objects);
    for device in &snapshot.devices()?.all {
        let mut found = BTreeMap::<Vec<String>, (Totals, Vec<Addr>)>::new();
        for block in device.blocks.iter().filter(|it| it.is_allocated() && !it.frames.is_empty()) {
            let lines = tracebacks.telling(block).into_iter().map(|it| it.location());
            let (totals, addresses) = found.entry(lines.collect()).or_default();
            *totals += Totals::one(block.span.len());
            addresses.push(block.span.start);
        }
        for (traceback, (totals, addresses)) in
            found.into_iter().filter(|(lines, _)| !lines.is_empty())
        {
            sites
                .get_or_insert_default()
                .push((Some(device.name.clone()), Site { traceback, totals, addresses }));
        }
    }
    Ok(sites)
}

/// Of one device, or of all and of the host.
pub fn summarize(snapshot: &Snapshot, only: Option<&str>) -> Result<Table> {
    const ON_A_DEVICE: &str = "call torch.cuda.memory._record_memory_history() at its start";
    let recorder = snapshot.objects()?.offering(|it| it.sites).next();
    let mend = match recorder.map_or("it has no runtime that can", |(_, it)| it.how_to_record()) {
        _ if only.is_some() => ON_A_DEVICE.into(),
        mend if snapshot.devices()?.all.is_empty() => mend.into(),
        mend => format!("{mend}, or for a device, {ON_A_DEVICE}"),
    };
    let mut sites = recorded(snapshot)?;
    sites
        .iter_mut()
        .for_each(|all| all.retain(|(device, _)| only.is_none() || device.as_deref() == only));
    let untraced = || Error::command(format!("the process recorded no allocation sites; {mend}"));
    let sites = sites.filter(|all| only.is_none() || !all.is_empty()).ok_or_else(untraced)?;
    let rows = sites.into_iter().map(|(device, site)| {
        let mut row = Row::new(Subject::Site(site.traceback), site.totals);
        row.details.device = device;
        row
    });
    Ok(Table::new(Topic::Sites, rows))
}
