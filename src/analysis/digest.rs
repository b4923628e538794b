//! A core reduced to totals under stable names, so that it can be closed before the next opens.

use std::collections::BTreeMap;
use std::hash::Hasher;
use std::path::PathBuf;
use std::time::SystemTime;

use twox_hash::XxHash64;

use super::charge::Charge;
use super::devices::{DeviceDigest, OnDevices};
use super::footprint::Footprint;
use super::leads::Cluster;
use super::owned::Owned;
use super::retainers::{Holders, Tree};
use super::share::is_blank;
use super::{Station, Table, lost, mappings, tasks, types};
use crate::base::{Addr, Result, Soundness, Totals, parallel};
use crate::dump::Dump;
use crate::graph::Tier;
use crate::heap::Region;
use crate::objects::ProcessImage;
use crate::runtimes::cpython;
use crate::snapshot::Snapshot;

/// Fewer threads are no pile-up.
const MANY_THREADS: usize = 16;
/// Finding the owners of mappings reads every block, so it needs this much, and this share of all.
const SMALLEST_MAPPED: u64 = 1 << 20;
const SHARE_MAPPED: u64 = 20;

/// Which core of which process this is.
#[derive(Clone, Debug)]
pub struct Identity {
    pub path: PathBuf,
    /// When it was taken, or else when its file was written.
    pub modified: Option<SystemTime>,
    pub pid: Option<u32>,
    /// The executable's file name.
    pub program: String,
    pub build_id: Option<Vec<u8>>,
    /// The start of the command line. It may hold secrets.
    pub arguments: String,
    /// What a Python was asked to run.
    pub(super) script: Option<Vec<u8>>,
    /// Tells two runs apart even if they had one pid. It seeds the stack protector: never show it.
    pub(super) run: Option<Vec<u8>>,
    /// The most memory that each arena ever had, which only grows.
    pub(super) peaks: BTreeMap<Addr, u64>,
}

impl Identity {
    pub fn of(image: &ProcessImage) -> Identity {
        let dump = &image.dump;
        let executable = dump.modules.iter().find(|module| module.is_executable);
        let modified = || dump.path.metadata().and_then(|file| file.modified()).ok();
        let program = executable.map_or(dump.process.name.as_str(), |module| module.name());
        let arenas = image.heap.instances.iter().flat_map(|instance| &instance.arenas);
        let growing = arenas.filter(|arena| arena.top.is_some());
        Identity {
            path: dump.path.clone(),
            modified: dump.accounts.as_ref().map(|it| it.time).or_else(modified),
            pid: dump.process.pid,
            program: program.into(),
            script: cpython::script(dump, program).map(<[u8]>::to_vec),
            build_id: executable.and_then(|module| module.build_id.clone()),
            arguments: dump.process.arguments.clone(),
            run: dump.run().map(<[u8]>::to_vec),
            peaks: growing.map(|arena| (arena.address, arena.max_size)).collect(),
        }
    }

    /// The core's file name.
    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or(self.path.as_os_str()).to_string_lossy().into_owned()
    }
}

/// A hash of the process's writable memory, which is the same however the core is packed.
pub fn fingerprint(dump: &Dump) -> Result<u64> {
    let (mut hasher, page) = (XxHash64::default(), dump.page_size());
    hasher.write_u32(dump.process.pid.unwrap_or(0));
    let writable = dump.memory.mappings().iter().filter(|mapping| mapping.permissions.write);
    for piece in writable.flat_map(|mapping| dump.memory.pieces(mapping.span)) {
        let addresses = (piece.start..piece.span().end).step_by(page as usize);
        for (bytes, address) in piece.bytes.chunks(page as usize).zip(addresses) {
            dump.context.check()?;
            if !is_blank(bytes) {
                hasher.write_u64(address);
                hasher.write(bytes);
            }
        }
    }
    Ok(hasher.finish())
}

pub struct Digest {
    pub identity: Identity,
    pub footprint: Footprint,
    pub charge: Option<Charge>,
    pub types: Table,
    pub tree: Tree,
    /// Largest first. Only leaks are sorted however few they are.
    pub leaks: Vec<Cluster>,
    pub garbage: Vec<Cluster>,
    pub unattributed: Vec<Cluster>,
    pub tasks: Vec<(Station, Totals)>,
    pub owners: Vec<Owned>,
    pub devices: Vec<DeviceDigest>,
    /// Some device has memory that is not among those.
    pub has_undecoded_devices: bool,
    pub soundness: Soundness,
    pub is_truncated: bool,
}

impl Digest {
    pub fn process_key(&self) -> Option<(u32, u64)> {
        self.charge.as_ref().map(Charge::key)
    }

    pub fn new(snapshot: &Snapshot) -> Result<Digest> {
        Digest::of(
            Holders::of(snapshot)?,
            OnDevices::of(snapshot)?,
            Soundness::of(&snapshot.caveats()),
        )
    }

    pub fn of(
        holders: Holders<'_>,
        on_devices: OnDevices<'_>,
        soundness: Soundness,
    ) -> Result<Digest> {
        let (image, ownership) = (holders.paths.image, holders.paths.ownership);
        let (tree, (types, footprint)) = parallel::join(
            || {
                Result::<_>::Ok((
                    holders.tree()?,
                    lost::leaks(holders)?,
                    tasks::by_station(holders, MANY_THREADS)?,
                ))
            },
            || parallel::join(|| types::table(holders, None), || Footprint::new(image, ownership)),
        );
        let ((tree, leaks, tasks), footprint) = (tree?, footprint?);
        let mapped = footprint.mapped().less(footprint.runtime_heaps()).real();
        let has_mappings = mapped >= SMALLEST_MAPPED.max(footprint.total().real() / SHARE_MAPPED);
        let is_writable = |region: &Region| region.permissions.write;
        let digest = Digest {
            identity: Identity::of(image),
            footprint,
            charge: Charge::of(&image.dump),
            types: types?,
            tree,
            leaks,
            garbage: lost::in_tier(holders, Tier::Garbage)?,
            unattributed: lost::in_tier(holders, Tier::Unattributed)?,
            tasks,
            owners: if has_mappings { mappings::owners(holders, is_writable)? } else { Vec::new() },
            devices: parallel::try_map(&on_devices.devices.all, |it| {
                DeviceDigest::new(holders, on_devices, it)
            })?,
            has_undecoded_devices: on_devices.has_undecoded(),
            soundness,
            is_truncated: image.dump.truncation.is_some(),
        };
        Ok(if image.context().hides_values { digest.without_values() } else { digest })
    }

    /// Drops the keys, indexes, samples and arguments that came from the process.
    pub fn without_values(mut self) -> Digest {
        self.tree.forget_values();
        [&mut self.leaks, &mut self.garbage, &mut self.unattributed]
            .into_iter()
            .flatten()
            .for_each(|it| it.clues.forget_values());
        self.owners.iter_mut().for_each(|it| it.lead.samples.clear());
        self.devices.iter_mut().for_each(DeviceDigest::forget_values);
        self.identity.arguments.clear();
        self
    }
}
