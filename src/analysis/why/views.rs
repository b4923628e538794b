//! Small views that keep large buffers alive, on the host or on a device.

use std::collections::BTreeMap;

use super::devices::DeviceWhy;
use crate::analysis::buffers;
use crate::analysis::finding::{DeviceMatter, Finding, Matter};
use crate::analysis::paths::Paths;
use crate::base::{Result, Totals};
use crate::objects::Buffer;
use crate::snapshot::Snapshot;

/// `is_notable` is for the host's bytes.
pub(super) fn findings(
    snapshot: &Snapshot,
    devices: &[DeviceWhy],
    is_notable: impl Fn(u64) -> bool,
) -> Result<Vec<Finding>> {
    let paths = Paths::of(snapshot)?;
    let hidden = |it: &Buffer| it.visible.map_or(0, |visible| it.bytes.saturating_sub(visible));
    let is_live = |it: &Buffer| {
        paths.ownership.node(it.owner).is_some_and(|node| paths.ownership.tier(node).is_live())
    };
    let mut by_device = BTreeMap::<Option<String>, Vec<Buffer>>::new();
    for buffer in buffers::all(paths.image, paths.objects, snapshot.devices()?)? {
        if hidden(&buffer) > 0 && is_live(&buffer) && paths.image.file_behind(buffer.data).is_none()
        {
            by_device.entry(buffer.device.clone()).or_default().push(buffer);
        }
    }
    let finding = |(device, views): (Option<String>, Vec<Buffer>)| {
        let Totals { count, bytes } = views.iter().map(|it| Totals::one(hidden(it))).sum();
        let path = paths.of_block(views.iter().max_by_key(|it| hidden(it))?.owner)?;
        let language = *paths.objects.languages().first()?;
        let about = Matter::Views { buffers: count, language, largest: path.shape() };
        match device {
            None => is_notable(bytes).then_some(Finding { bytes, about }),
            Some(name) => {
                devices.iter().find(|it| it.figures.name == name && it.is_notable(bytes))?;
                Some(Finding::on_device(&name, bytes, DeviceMatter::AsOnHost(about)))
            }
        }
    };
    Ok(by_device.into_iter().filter_map(finding).collect())
}
