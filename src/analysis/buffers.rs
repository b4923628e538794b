//! The memory behind arrays, with each byte in one buffer and no buffer larger than what is there.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::paths::Paths;
use super::retainers::Holders;
use super::{BufferPlace, Remark, Row, Subject, Table, Topic, sites};
use crate::base::{Addr, Order, Result, Span, Totals};
use crate::devices::Devices;
use crate::heap::AllocId;
use crate::objects::{Buffer, Objects, ProcessImage, TypeId};
use crate::snapshot::Snapshot;

/// Naming a buffer searches its holders, so past the largest ones they are counted together.
pub const NAMED_BUFFERS: usize = 2000;
const FRAMES_TOLD: usize = 3;

/// Largest first.
pub fn all(image: &ProcessImage, objects: &Objects, devices: &Devices) -> Result<Vec<Buffer>> {
    let mut buffers = Vec::new();
    for (_, model) in objects.offering(|it| it.buffers) {
        buffers.extend(model.buffers(&objects.labels)?);
    }
    for buffer in buffers.iter_mut().filter(|it| it.data != 0) {
        buffer.bytes = buffer.bytes.min(room(image, devices, buffer));
    }
    buffers.order_by(|a, b| (&a.device, a.data, b.bytes).cmp(&(&b.device, b.data, a.bytes)));
    for of_device in buffers.chunk_by_mut(|a, b| a.device == b.device) {
        let mut counted_to = 0;
        for buffer in of_device.iter_mut().filter(|it| it.data != 0) {
            let end = buffer.data.saturating_add(buffer.bytes);
            buffer.bytes = end.saturating_sub(counted_to.max(buffer.data));
            counted_to = counted_to.max(end);
        }
    }
    buffers.retain(|buffer| buffer.bytes > 0);
    buffers.iter_mut().for_each(|it| it.bytes = it.bytes.saturating_add(it.scattered));
    buffers.order_by_key(|buffer| (Reverse(buffer.bytes), buffer.owner));
    Ok(buffers)
}

/// The bytes from a buffer's start to the end of the block or the mappings that it lies in.
fn room(
    image: &ProcessImage,
    devices: &Devices,
    &Buffer { data, bytes, ref device, .. }: &Buffer,
) -> u64 {
    if device.is_some() {
        return devices
            .block_at(data)
            .map_or(bytes, |(it, block)| it.blocks[block].span.end - data);
    }
    if let Some(block) = image.heap.block_at(data) {
        return if block.state.is_free() { 0 } else { block.span.end - data };
    }
    // gcore lists some mappings of files only as files.
    let end_of = |at: Addr| {
        let mapping = image.dump.memory.mapping_at(at).map(|it| it.span);
        mapping.or_else(|| Some(image.dump.file_at(at)?.span)).map(|span| span.end)
    };
    let wanted = Span::sized(data, bytes);
    let ends =
        std::iter::successors(end_of(data), |at| end_of(*at).filter(|_| wanted.contains(*at)));
    ends.last().map_or(0, |end| end - data)
}

/// Of one device, or of all and of the host.
pub fn summarize(snapshot: &Snapshot, only: Option<&str>) -> Result<Table> {
    let (paths, mut rows) = (Paths::of(snapshot)?, Vec::new());
    let mut buffers = all(paths.image, paths.objects, snapshot.devices()?)?;
    buffers.retain(|it| only.is_none() || it.device.as_deref() == only);
    let sites = sites::recorded(snapshot)?.unwrap_or_default();
    let line_of = sites.iter().flat_map(|(device, site)| {
        site.addresses.iter().map(move |at| ((device.is_some(), *at), &site.traceback))
    });
    let line_of: FxHashMap<_, _> = line_of.collect();
    let [mut by_place, mut unnamed] = [const { BTreeMap::<BufferPlace, Totals>::new() }; 2];
    for (rank, buffer) in buffers.into_iter().enumerate() {
        let (totals, image) = (Totals::one(buffer.bytes), paths.image);
        let file = buffer.device.is_none().then(|| image.file_behind(buffer.data)).flatten();
        let place = match (&buffer.device, file) {
            (Some(device), _) => BufferPlace::Device(device.clone()),
            (None, Some(_)) => BufferPlace::Files,
            (None, None) => BufferPlace::Host,
        };
        *by_place.entry(place.clone()).or_default() += totals;
        if rank >= NAMED_BUFFERS {
            *unnamed.entry(place).or_default() += totals;
            continue;
        }
        let mut path = paths.of_block(buffer.owner);
        // The way through a library's own structures says nothing.
        path.iter_mut().for_each(|it| it.drop_native_tail(paths.objects.is_native(buffer.owner)));
        let mut row = Row::new(Subject::Buffer { array: buffer.array, path }, totals);
        row.details.site =
            line_of.get(&(buffer.device.is_some(), buffer.data)).map(|it| (*it).clone());
        (row.details.device, row.details.visible) = (buffer.device, buffer.visible);
        row.details.file = file.map(str::to_owned);
        rows.push(row);
    }
    rows.extend(
        unnamed.into_iter().map(|(place, sum)| Row::new(Subject::SmallerBuffers(place), sum)),
    );
    let mut remarks: Vec<_> =
        by_place.into_iter().map(|(place, sum)| Remark::Buffers(place, sum)).collect();
    if only.is_none() {
        remarks.extend(
            frames(snapshot, FRAMES_TOLD)?.rows.into_iter().map(|row| Remark::Frame(Box::new(row))),
        );
    }
    Ok(Table { remarks, ..Table::new(Topic::Buffers, rows) })
}

/// So many of the data frames, which are those that hold most.
pub fn frames(snapshot: &Snapshot, limit: usize) -> Result<Table> {
    let (objects, ownership) = (snapshot.objects()?, snapshot.ownership()?);
    let labels = &objects.labels;
    let is_frame = |kind| {
        objects.offering(|it| it.buffers).any(|(_, it)| it.is_data_frame(labels, TypeId(kind)))
    };
    let wanted: Vec<bool> = (0..labels.types().len() as u32).map(is_frame).collect();
    let ids = labels.ids_of(wanted).map(AllocId::at);
    let mut found: Vec<_> = ids.filter_map(|id| Some((id, ownership.node(id)?))).collect();
    if found.is_empty() {
        return Ok(Table::new(Topic::Frames, []));
    }
    let (holders, mut rows) = (Holders::of(snapshot)?, Vec::new());
    found.order_by_key(|(_, node)| Reverse(holders.held(*node).bytes));
    for (id, node) in found.into_iter().take(limit) {
        snapshot.dump.context.check()?;
        let (Some(path), frame) = (holders.paths.of_node(node), holders.frame(node)) else {
            continue;
        };
        let bytes = frame.as_ref().map_or(holders.held(node).bytes, |it| it.bytes);
        let mut row = Row::new(Subject::Retainer(path), Totals::one(bytes));
        row.details.retained = Some(holders.retention.retained(node).bytes);
        (row.details.type_name, row.details.frame) =
            (Some(labels.info(id).name.as_str().into()), frame);
        rows.push(row);
    }
    Ok(Table::new(Topic::Frames, rows))
}
