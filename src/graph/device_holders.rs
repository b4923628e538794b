//! For each allocated block of a device, the block of the host's that will free it.

use rustc_hash::FxHashMap;

use crate::base::{Addr, Caveat, Result, Span, Totals, parallel};
use crate::devices::{Device, Devices};
use crate::heap::{AllocId, Shard};
use crate::objects::{Objects, ProcessImage};

/// A smart pointer of c10's has the address twice, so many bytes apart.
const TWIN_DISTANCE: u64 = 16;
/// A larger block with a bare address is more likely a table or a log than an owner.
const LARGEST_HANDLE: u64 = 512;
/// The least that an allocator's record of a block has.
const RECORD_SIZE: u64 = 128;

pub struct DeviceHolders {
    /// By the address on the device.
    holders: FxHashMap<Addr, AllocId>,
    /// Some device has tensors, but no allocator that was decoded.
    pub has_undecoded: bool,
}

impl DeviceHolders {
    pub fn new(
        image: &ProcessImage,
        objects: &Objects,
        devices: &Devices,
    ) -> Result<DeviceHolders> {
        let models = objects.offering(|it| it.buffers);
        let mut holders: FxHashMap<_, _> = models.flat_map(|(_, it)| it.device_holders()).collect();
        let has_undecoded = holders.keys().any(|at| devices.block_at(*at).is_none());
        let blocks = devices.all.iter().flat_map(|device| &device.blocks);
        let left = blocks.filter(|it| it.is_allocated() && !holders.contains_key(&it.span.start));
        let records: FxHashMap<Addr, Addr> = left.map(|it| (it.span.start, it.record)).collect();
        let shards = if records.is_empty() { Vec::new() } else { image.heap.shards() };
        let search =
            |shard| image.context().check().map(|()| sightings(image, objects, shard, &records));
        let mut found = FxHashMap::<Addr, [Vec<AllocId>; 2]>::default();
        for (address, id, has_twin) in parallel::try_map(shards, search)?.concat() {
            found.entry(address).or_default()[usize::from(has_twin)].push(id);
        }
        for (address, [bare, smart]) in found {
            // Of several, all but one are left over, and nothing tells which.
            if let ([only], _) | ([], [only]) = (&smart[..], &bare[..]) {
                holders.insert(address, *only);
            }
        }
        Ok(DeviceHolders { holders, has_undecoded })
    }

    pub fn of(&self, address: Addr) -> Option<AllocId> {
        self.holders.get(&address).copied()
    }

    /// The blocks of one device that each holder has.
    pub fn weights(&self, device: &Device) -> FxHashMap<AllocId, Totals> {
        let mut weights = FxHashMap::<_, Totals>::default();
        for block in device.blocks.iter().filter(|it| it.is_allocated()) {
            if let Some(holder) = self.of(block.span.start) {
                *weights.entry(holder).or_default() += Totals::one(block.span.len());
            }
        }
        weights
    }

    pub fn caveat(&self) -> Option<Caveat> {
        self.has_undecoded.then(|| {
            Caveat::Warning(
                "some tensors lie on a device whose allocator or layout is not known, so its memory is \
                 in no total, verdict or budget; `summarize buffers` lists them"
                    .into(),
            )
        })
    }
}

/// `records` has the allocator's record for each address that is wanted.
fn sightings(
    image: &ProcessImage,
    objects: &Objects,
    shard: Shard<'_>,
    records: &FxHashMap<Addr, Addr>,
) -> Vec<(Addr, AllocId, bool)> {
    let (low, high) =
        records.keys().fold((Addr::MAX, 0), |(low, high), at| (low.min(*at), high.max(*at)));
    let mut found = Vec::new();
    for block in
        shard.blocks().filter(|it| !it.state.is_free() && !objects.labels.info(it.id).is_leaf)
    {
        let view = image.dump.memory.view(block.span);
        for (at, word) in view.words().filter(|(_, word)| (low..=high).contains(word)) {
            let Some(&record) = records.get(&word) else { continue };
            let is_its_history = || {
                image
                    .dump
                    .memory
                    .words(Span::sized(record, RECORD_SIZE))
                    .any(|it| it.1 == block.span.start)
            };
            let is_in_the_books =
                block.span.start == record || view.word(at + 8) == Some(record) || is_its_history();
            let has_twin = view.word(at + TWIN_DISTANCE) == Some(word);
            if !is_in_the_books && (has_twin || block.span.len() <= LARGEST_HANDLE) {
                found.push((word, block.id, has_twin));
            }
        }
    }
    found.dedup();
    found
}
