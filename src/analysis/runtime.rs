//! Tables that a language runtime's model can fill: duplicates, buffers and allocation sites.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::paths::Paths;
use super::{Remark, Row, Subject, Table, Topic};
use crate::base::{Addr, Error, Order, Result, Totals};
use crate::objects::Site;
use crate::snapshot::Snapshot;

/// Naming a buffer searches its holders, so past the largest ones they are counted together.
const NAMED_BUFFERS: usize = 2000;

pub fn duplicates(snapshot: &Snapshot) -> Result<Table> {
    let (objects, mut rows) = (snapshot.objects()?, Vec::new());
    for (_, model) in objects.offering(|it| it.duplicates) {
        rows.extend(model.duplicates(&objects.labels)?.into_iter().map(|same| {
            Row::new(
                Subject::Value(same.preview),
                Totals { count: same.copies, bytes: same.wasted },
            )
        }));
    }
    Ok(Table::new(Topic::Duplicates, rows))
}

pub fn buffers(snapshot: &Snapshot) -> Result<Table> {
    let (objects, mut buffers) = (snapshot.objects()?, Vec::new());
    for (_, model) in objects.offering(|it| it.buffers) {
        buffers.extend(model.buffers(&objects.labels)?);
    }
    buffers.order_by_key(|buffer| (std::cmp::Reverse(buffer.bytes), buffer.owner));
    let sites = recorded_sites(snapshot)?.unwrap_or_default();
    let line_of: FxHashMap<Addr, &Site> =
        sites.iter().flat_map(|site| site.addresses.iter().map(move |at| (*at, site))).collect();
    let (paths, mut rows) = (Paths::of(snapshot)?, Vec::new());
    let [mut by_device, mut unnamed] = [const { BTreeMap::<Option<String>, Totals>::new() }; 2];
    for (rank, buffer) in buffers.into_iter().enumerate() {
        let totals = Totals::one(buffer.bytes);
        *by_device.entry(buffer.device.clone()).or_default() += totals;
        if rank >= NAMED_BUFFERS {
            *unnamed.entry(buffer.device).or_default() += totals;
            continue;
        }
        let path = paths.of_block(buffer.owner);
        let mut row = Row::new(Subject::Buffer { array: buffer.array, path }, totals);
        (row.details.device, row.details.visible) = (buffer.device, buffer.visible);
        row.details.site = line_of.get(&buffer.data).map(|site| site.traceback.clone());
        rows.push(row);
    }
    rows.extend(
        unnamed.into_iter().map(|(device, sum)| Row::new(Subject::SmallerBuffers(device), sum)),
    );
    let remarks = by_device.into_iter().map(|(device, sum)| Remark::Device(device, sum)).collect();
    Ok(Table { remarks, ..Table::new(Topic::Buffers, rows) })
}

fn recorded_sites(snapshot: &Snapshot) -> Result<Option<Vec<Site>>> {
    Ok(snapshot.objects()?.offering(|it| it.sites).find_map(|(_, model)| model.sites()))
}

pub fn sites(snapshot: &Snapshot) -> Result<Table> {
    let recorder = snapshot.objects()?.offering(|it| it.sites).next();
    let untraced = || {
        let mend = recorder.map_or("it has no runtime that can", |(_, it)| it.how_to_record());
        Error::command(format!("the process recorded no allocation sites; {mend}"))
    };
    let sites = recorded_sites(snapshot)?.ok_or_else(untraced)?;
    let rows = sites.into_iter().map(|site| (Subject::Site(site.traceback), site.totals));
    Ok(Table::merged(Topic::Sites, rows))
}
