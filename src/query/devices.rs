//! `/device`, and `summarize devices`.

use super::answer::{Answer, DeviceSummary, Unit};
use super::command::{BlockSet, Query, Switches, Verb};
use super::dig;
use super::scope::Scope;
use crate::allocators::Allocator;
use crate::analysis::devices::{Describer, DeviceBlockReport, OnDevices, Standing, tables};
use crate::base::{Error, Result, Totals};
use crate::devices::{Device, DeviceBlock};
use crate::snapshot::Snapshot;

pub(super) fn summary(snapshot: &Snapshot) -> Result<DeviceSummary> {
    let (all, heap) = (OnDevices::of(snapshot)?, snapshot.heap()?);
    let pinned = [false, true].map(|is_free| {
        let runs = heap.runs().iter().filter(|it| it.allocator == Allocator::Pinned);
        runs.map(|it| it.run.totals()[usize::from(is_free)].bytes).fold(0, u64::saturating_add)
    });
    Ok(DeviceSummary {
        devices: all.devices.all.iter().map(|it| all.figures(it)).collect(),
        pinned,
    })
}

pub(super) fn blocks<'a>(
    scope: Scope<'a>,
    device: &'a Device,
    set: BlockSet,
    query: &Query,
) -> Result<Answer<'a>> {
    if let Some(name) = &query.type_name {
        return Err(Error::command(format!(
            "a device's blocks cannot be chosen by type; drop `{name}`"
        )));
    }
    let mut members = members(scope, device, set, &query.switches)?;
    if set == BlockSet::One {
        let address = scope.address(&query.target)?;
        let absent = || Error::command(format!("no block of {} holds {address:x}", device.name));
        members = vec![device.find(address).ok_or_else(absent)?];
    }
    let spans = members.clone().into_iter().map(|index| device.blocks[index].span);
    Ok(match query.verb {
        Verb::Count => {
            Answer::Count(Unit::Allocations, spans.map(|it| Totals::one(it.len())).sum())
        }
        Verb::Enumerate => Answer::Addresses(Box::new(spans.map(|it| Ok(it.start)))),
        Verb::Summarize => {
            Answer::Table(tables::types(scope.snapshot, device, &members)?, query.switches.top)
        }
        Verb::List => {
            let blocks =
                members.into_iter().map(|index| Ok(DeviceBlockReport::bare(device, index)));
            Answer::DeviceBlocks { blocks: Box::new(blocks), is_described: false }
        }
        Verb::Describe | Verb::Explain => {
            let mut describer = Describer::new(scope.snapshot)?;
            let blocks = members.into_iter().map(move |index| describer.report(device, index));
            Answer::DeviceBlocks { blocks: Box::new(blocks), is_described: true }
        }
        Verb::Show => {
            return Err(Error::command("a core has no device's memory to show; use describe"));
        }
    })
}

/// Indexes in the device's blocks.
pub(super) fn members(
    scope: Scope<'_>,
    device: &Device,
    set: BlockSet,
    switches: &Switches,
) -> Result<Vec<usize>> {
    let under = switches.under.as_ref().map(|path| dig::under(scope, path)).transpose()?;
    let needs_owners = under.is_some()
        || matches!(set, BlockSet::Leaked | BlockSet::Garbage | BlockSet::Anchored(_));
    let owners = needs_owners.then(|| OnDevices::of(scope.snapshot)).transpose()?;
    let standing = |block: &DeviceBlock| owners?.standing(block);
    let is_member: &dyn Fn(&DeviceBlock) -> bool = match set {
        BlockSet::All | BlockSet::One => &|_| true,
        BlockSet::Used => &DeviceBlock::is_allocated,
        BlockSet::Free => &|it| !it.is_allocated(),
        BlockSet::Leaked => &|it| standing(it) == Some(Standing::Leaked),
        BlockSet::Garbage => &|it| standing(it) == Some(Standing::Garbage),
        BlockSet::Anchored(None) => &|it| standing(it).is_some_and(|it| it != Standing::Leaked),
        _ => {
            let sets = "allocations, used, free, anchored, leaked, garbage and allocation ADDRESS";
            return Err(Error::command(format!("a device has only the sets {sets}")));
        }
    };
    let holder = |block: &DeviceBlock| owners?.paths.ownership.block(owners?.holder(block)?);
    let is_wanted = |block: &DeviceBlock| {
        is_member(block)
            && switches.allows_size(block.span.len())
            && under
                .as_ref()
                .is_none_or(|ids| holder(block).is_some_and(|id| ids.contains(id.index())))
    };
    Ok((0..device.blocks.len()).filter(|index| is_wanted(&device.blocks[*index])).collect())
}
