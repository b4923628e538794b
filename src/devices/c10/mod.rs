//! PyTorch's caching allocator for CUDA, from 2.0 on.
//!
//! Each device has one `DeviceCachingAllocator`, which is found by its statistics. Its tables lead to
//! a record of each block. Those must add up to the statistics, or no figure is given.

mod counters;
mod record;
mod segments;
mod tables;

use counters::Counters;
use record::Record;
use tables::Tables;

use super::{Device, DeviceState, Devices};
use crate::base::{Caveat, Order, Result, Span, parallel};
use crate::dump::Dump;
use crate::heap::{Heap, Shard};

/// The sizes that a `DeviceCachingAllocator` may have.
const SIZES: std::ops::Range<u64> = 1024..8192;

pub fn decode(dump: &Dump, heap: &Heap) -> Result<Devices> {
    let mut devices = Devices::default();
    let has_torch =
        dump.modules.iter().any(|it| ["c10", "torch"].iter().any(|part| it.name().contains(part)));
    if !has_torch || dump.memory.word_size() != 8 {
        return Ok(devices);
    }
    let search = |shard: Shard<'_>| {
        let fitting =
            shard.blocks().filter(|it| !it.state.is_free() && SIZES.contains(&it.span.len()));
        let found =
            fitting.filter_map(|it| Some((it.span, Counters::find(dump.memory.view(it.span))?)));
        dump.context.check().map(|()| found.collect::<Vec<_>>())
    };
    for (allocator, counters) in parallel::try_map(heap.shards(), search)?.concat() {
        dump.context.check()?;
        let tables = Tables::read(&dump.memory, heap, allocator);
        // Copies of the statistics have no tables.
        if tables.has_pools {
            add_device(dump, heap, allocator, &counters, &tables, &mut devices);
        }
    }
    devices.all.order_by_key(|device| device.number);
    Ok(devices)
}

fn add_device(
    dump: &Dump,
    heap: &Heap,
    allocator: Span,
    counters: &Counters,
    tables: &Tables,
    devices: &mut Devices,
) {
    let records = Record::read_all(&dump.memory, heap, allocator, tables);
    let device = segments::assemble(dump, heap, &records, tables, counters.statistics);
    let is_new = |it: &Device| devices.all.iter().all(|other| other.number != it.number);
    match device.filter(is_new) {
        Some(device)
            if adds_up(&device, counters) || counters.is_locked && is_near(&device, counters) =>
        {
            if !adds_up(&device, counters) {
                devices.caveats.push(Caveat::Warning(format!(
                    "a thread was inside the allocator of {}, so the block that it was handling may be missing",
                    device.name
                )));
            }
            devices.facts.push(format!(
                "PyTorch's caching allocator for {}, found by its statistics at {:#x}, has {} segments.",
                device.name,
                allocator.start,
                device.segments.len()
            ));
            devices.all.push(device);
        }
        _ => {
            devices.has_undecoded = true;
            let cause = match counters.is_locked {
                true => "a thread was changing them, and a core from another moment will do",
                false => "its layout is unknown, or the core is damaged",
            };
            devices.caveats.push(Caveat::Warning(format!(
                "the blocks of PyTorch's CUDA allocator at {:#x} do not add up to its statistics, so its \
                 device gets no figures: {cause}",
                allocator.start
            )));
        }
    }
}

fn adds_up(device: &Device, counters: &Counters) -> bool {
    let allocated = device.total(DeviceState::Allocated);
    device.reserved().bytes == counters.reserved
        && allocated == counters.allocated
        && allocated.bytes + device.total(DeviceState::Awaiting).bytes == counters.active
}

/// A thread handles one block at a time.
fn is_near(device: &Device, counters: &Counters) -> bool {
    device.total(DeviceState::Allocated).count.abs_diff(counters.allocated.count) <= 1
}
