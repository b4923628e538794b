//! Tables that a language runtime's model can fill: duplicates, buffers and allocation sites.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::paths::Paths;
use super::{Row, Table};
use crate::base::{Addr, Error, Result, Totals};
use crate::objects::{Labels, ObjectModel, Site};
use crate::snapshot::Snapshot;

/// Naming a buffer searches its holders, so past the largest ones they are counted together.
const NAMED_BUFFERS: usize = 2000;

fn gather<T>(
    snapshot: &Snapshot,
    ask: impl Fn(&dyn ObjectModel, &Labels) -> Result<T>,
) -> Result<Vec<T>> {
    let objects = snapshot.objects()?;
    objects.models().map(|model| ask(model, &objects.labels)).collect()
}

pub fn duplicates(snapshot: &Snapshot) -> Result<Table> {
    let all = gather(snapshot, |model, labels| model.duplicates(labels))?.into_iter().flatten();
    let rows =
        all.map(|same| Row::new(same.preview, Totals { count: same.copies, bytes: same.wasted }));
    let mut table = Table::new("value", rows);
    table.remarks.push(format!(
        "Bytes are what keeping one copy would save: {} in all.",
        table.totals().bytes
    ));
    Ok(table)
}

pub fn buffers(snapshot: &Snapshot) -> Result<Table> {
    let mut buffers: Vec<_> =
        gather(snapshot, |model, labels| model.buffers(labels))?.into_iter().flatten().collect();
    buffers.sort_by_key(|buffer| (std::cmp::Reverse(buffer.bytes), buffer.owner));
    let sites = recorded_sites(snapshot)?.unwrap_or_default();
    let line_of: FxHashMap<Addr, &Site> =
        sites.iter().flat_map(|site| site.addresses.iter().map(move |at| (*at, site))).collect();
    let paths = Paths::of(snapshot)?;
    let (mut rows, mut by_device) = (Vec::new(), BTreeMap::<&str, Totals>::new());
    let mut unnamed = BTreeMap::<&str, Totals>::new();
    for (rank, buffer) in buffers.iter().enumerate() {
        let (device, totals) =
            (buffer.device.as_deref().unwrap_or("host"), Totals::one(buffer.bytes));
        *by_device.entry(device).or_default() += totals;
        if rank >= NAMED_BUFFERS {
            *unnamed.entry(device).or_default() += totals;
            continue;
        }
        let path = paths.of_block(buffer.owner).unwrap_or_default().text;
        let mut row = Row::new(format!("{}  {path}", buffer.description), totals);
        row.notes.extend(buffer.device.clone().map(|device| ("device", device)));
        row.notes.extend(
            buffer
                .visible
                .map(|visible| ("view", format!("shows {visible} of the bytes that it pins"))),
        );
        row.notes
            .extend(line_of.get(&buffer.data).map(|site| ("site", site.traceback.join(" < "))));
        rows.push(row);
    }
    rows.extend(
        unnamed
            .iter()
            .map(|(device, totals)| Row::new(format!("smaller {device} buffers"), *totals)),
    );
    let mut table = Table::new("buffer", rows);
    let total = |(device, totals): (&&str, &Totals)| {
        format!("{device}: {} bytes in {} buffers.", totals.bytes, totals.count)
    };
    table.remarks.extend(by_device.iter().map(total));
    table.sums =
        by_device.into_iter().map(|(device, totals)| (device.to_owned(), totals)).collect();
    Ok(table)
}

fn recorded_sites(snapshot: &Snapshot) -> Result<Option<Vec<Site>>> {
    Ok(gather(snapshot, |model, labels| model.sites(labels))?.into_iter().flatten().next())
}

pub fn sites(snapshot: &Snapshot) -> Result<Table> {
    let untraced = || {
        Error::command(
            "the process recorded no allocation sites; run Python with `-X tracemalloc=5`",
        )
    };
    let sites = recorded_sites(snapshot)?.ok_or_else(untraced)?;
    Ok(Table::merged(
        "site",
        sites.into_iter().map(|site| Row::new(site.traceback.join(" < "), site.totals)),
    ))
}
