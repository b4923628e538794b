//! The summaries of a whole core: `summarize types` and its kin.

use std::collections::{BTreeMap, BTreeSet};

use super::answer::Answer;
use super::command::{BlockSet, Summary, Switches};
use super::scope::Scope;
use super::{devices, dig};
use crate::analysis::devices::tables as on_device;
use crate::analysis::retainers::Holders;
use crate::analysis::{
    Table, buffers, duplicates, fragmentation, leaks, mappings, retainers, sites, strings, tasks,
    types,
};
use crate::base::Result;
use crate::devices::Device;
use crate::snapshot::Snapshot;

pub(super) fn summarize<'a>(
    scope: Scope<'_>,
    summary: Summary,
    switches: &Switches,
) -> Result<Answer<'a>> {
    let snapshot = scope.snapshot;
    let device =
        switches.device.as_ref().map(|name| snapshot.devices()?.named(name)).transpose()?;
    let only = device.map(|it| it.name.as_str());
    // The host's table is followed by those of the devices.
    let by_place = |of_host: &dyn Fn() -> Result<Table>,
                    of_device: fn(&Snapshot, &Device) -> Result<Table>| {
        if let Some(device) = device {
            return of_device(snapshot, device);
        }
        let all = snapshot
            .devices()?
            .all
            .iter()
            .map(|it| Ok((it.name.clone(), of_device(snapshot, it)?)));
        Ok(Table { devices: all.collect::<Result<_>>()?, ..of_host()? })
    };
    let table = match (summary, device) {
        (Summary::Types, Some(device)) => on_device::types(
            snapshot,
            device,
            &devices::members(scope, device, BlockSet::Used, switches)?,
        )?,
        (Summary::Types, None) => {
            let under = switches.under.as_ref().map(|path| dig::under(scope, path)).transpose()?;
            types::table(Holders::of(snapshot)?, under.as_ref())?
        }
        (Summary::Tasks, _) => tasks::summarize(snapshot)?,
        (Summary::Mappings, _) => mappings::summarize(snapshot)?,
        (Summary::Retainers, _) => by_place(
            &|| Ok(retainers::table(&Holders::of(snapshot)?.tree()?)),
            on_device::retainers,
        )?,
        (Summary::Fragmentation, _) => {
            by_place(&|| fragmentation::summarize(snapshot), on_device::fragmentation)?
        }
        (Summary::Leaks, None) => leaks::summarize(snapshot)?,
        (Summary::Leaks, Some(device)) => {
            let own = leaks::summarize(snapshot)?
                .devices
                .into_iter()
                .find(|(name, _)| *name == device.name);
            own.map(|(_, table)| table).unwrap_or_default()
        }
        (Summary::Duplicates, _) => duplicates::summarize(snapshot)?,
        (Summary::Buffers, _) => buffers::summarize(snapshot, only)?,
        (Summary::Frames, _) => buffers::frames(snapshot, buffers::NAMED_BUFFERS)?,
        (Summary::Sites, _) => sites::summarize(snapshot, only)?,
        (Summary::Devices, _) => return Ok(Answer::Devices(devices::summary(snapshot)?)),
        (Summary::Signatures, _) => return signatures(snapshot),
        (Summary::StringUsers, _) => return Ok(Answer::StringUsers(strings::users(snapshot)?)),
    };
    Ok(Answer::Table(table, switches.top))
}

fn signatures<'a>(snapshot: &Snapshot) -> Result<Answer<'a>> {
    let mut by_source = BTreeMap::<_, BTreeSet<_>>::new();
    for signature in
        snapshot.objects()?.labels.types().iter().filter_map(|info| info.signature.as_ref())
    {
        by_source.entry(signature.source).or_default().insert(signature.address);
    }
    Ok(Answer::Signatures(
        by_source.into_iter().map(|(source, all)| (source, all.len() as u64)).collect(),
    ))
}
