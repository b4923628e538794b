//! What `why` says of a device.

use crate::analysis::device_figures::{DeviceFigures, Kept};
use crate::analysis::devices::DeviceDigest;
use crate::analysis::finding::{DeviceMatter, Finding, Matter};
use crate::analysis::paths::Path;
use crate::analysis::retainers::{Retainer, policy, retainers};
use crate::graph::{Ownership, Tier};

/// A part gets a finding from this share of what is reserved, and from this size.
const NOTABLE_SHARE: u64 = 10;
const SMALLEST_NOTED: u64 = 1 << 20;
/// Every job caches some, and its first segments are nearly empty.
const SHARE_CACHED: u64 = 4;
const SMALLEST_CACHE: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub struct DeviceWhy {
    pub figures: DeviceFigures,
    pub retainers: Vec<Retainer>,
}

impl DeviceWhy {
    pub(super) fn new(digest: &DeviceDigest) -> DeviceWhy {
        DeviceWhy { figures: digest.figures.clone(), retainers: retainers(&digest.tree) }
    }

    pub(super) fn is_notable(&self, bytes: u64) -> bool {
        bytes >= SMALLEST_NOTED.max(self.figures.reserved.bytes / NOTABLE_SHARE)
    }

    /// `views` are the findings about views, on any device.
    pub(super) fn findings(
        &self,
        digest: &DeviceDigest,
        views: &[Finding],
        ownership: &Ownership,
        has_roots: bool,
    ) -> Vec<Finding> {
        let figures @ DeviceFigures { reserved, cached, leaked, garbage, ownerless, .. } =
            &self.figures;
        let mut found = Vec::new();
        let mut add = |bytes, matter| found.push(Finding::on_device(&figures.name, bytes, matter));
        if figures.statistics.failures > 0 {
            add(reserved.bytes, DeviceMatter::Failure(figures.clone()));
        }
        let kept = digest.kept.iter().filter(|it| self.is_notable(it.totals.bytes));
        let kept: Vec<&Kept> = kept.take(policy::MOST_FINDINGS).collect();
        kept.iter().for_each(|it| add(it.totals.bytes, DeviceMatter::Kept((*it).clone())));
        // A keeper or a view says more of the same variable.
        let viewed = views.iter().filter_map(|it| match &it.about {
            Matter::OnDevice(name, matter) if *name == figures.name => match &**matter {
                DeviceMatter::AsOnHost(Matter::Views { largest, .. }) => Some((largest, it.bytes)),
                _ => None,
            },
            _ => None,
        });
        let told: Vec<(&Path, u64)> =
            kept.iter().map(|it| (&it.shape, it.totals.bytes)).chain(viewed).collect();
        let is_told = |row: &Retainer| {
            told.iter().any(|(shape, bytes)| {
                let mut hops = shape.hops.iter().zip(&row.shape.hops);
                shape.root == row.shape.root
                    && hops.all(|(own, other)| own == other)
                    && policy::is_heavy(*bytes as i64, row.real())
            })
        };
        let live = self
            .retainers
            .iter()
            .filter(|it| it.tier.is_live() && self.is_notable(it.real() as u64));
        for row in live.take(policy::MOST_FINDINGS).filter(|it| !is_told(it)) {
            let matter = DeviceMatter::Retainer {
                path: row.path.clone(),
                blocks: row.amount.count.max(0) as u64,
                entries: row.lengths.1,
                allocated: figures.allocated().bytes,
            };
            add(row.real() as u64, matter);
        }
        if let Some(first) = digest.leaks.first() {
            let leak = Matter::Leak {
                totals: *leaked,
                causes: vec![first.clone()],
                has_roots,
                kept: None,
            };
            add(leaked.bytes, DeviceMatter::AsOnHost(leak));
        }
        let largest = self
            .retainers
            .iter()
            .find(|it| it.tier == Tier::Garbage && garbage.bytes >= SMALLEST_NOTED);
        if let Some((largest, language)) =
            largest.and_then(|it| Some((it, it.path.root.collector()?)))
        {
            let matter = Matter::Garbage {
                blocks: garbage.count,
                head: largest.head.clone(),
                language,
                reason: ownership.collector(language).first().cloned(),
                cycle: digest.garbage.first().and_then(|it| it.cycle.clone()),
                native: garbage.bytes,
            };
            add(garbage.bytes, DeviceMatter::AsOnHost(matter));
        }
        if self.is_notable(ownerless.bytes) {
            add(ownerless.bytes, DeviceMatter::Ownerless { blocks: ownerless.count });
        }
        if figures.statistics.failures == 0
            && cached.bytes >= SMALLEST_CACHE.max(reserved.bytes / SHARE_CACHED)
        {
            add(cached.bytes, DeviceMatter::Cache(figures.clone()));
        }
        found
    }
}
