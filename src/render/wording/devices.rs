//! Devices, in PyTorch's own terms.

use crate::analysis::device_figures::{DeviceFigures, Kept};
use crate::analysis::devices::{DeviceBlockReport, Standing};
use crate::analysis::why::{Conclusion, LeakState};
use crate::base::units::{commas, counted, percent, size};
use crate::devices::DeviceState;
use crate::objects::Keeper;

/// For the head of `why`. Several are summed up, since the table below has each.
pub fn device_conclusion(devices: &[&DeviceFigures], host: &Conclusion) -> Option<String> {
    let sum = |part: fn(&DeviceFigures) -> u64| {
        devices.iter().map(|it| part(it)).fold(0, u64::saturating_add)
    };
    let (reserved, leaked) = (sum(|it| it.reserved.bytes), sum(|it| it.leaked.bytes));
    let parts = [
        (sum(|it| it.live.bytes), "is live"),
        (sum(|it| it.ownerless.bytes), "has no known owner"),
        (sum(|it| it.garbage.bytes), "is garbage"),
        (sum(|it| it.cached.bytes), "is only cached"),
    ];
    let parts = parts.iter().filter(|(bytes, _)| *bytes > reserved / 20);
    let mut told: Vec<_> =
        parts.map(|(bytes, what)| format!("{} {what}", percent(*bytes, reserved))).collect();
    told.push(if host.leaks == Some(LeakState::RootsLost) {
        "leaks cannot be told".into()
    } else if leaked == 0 {
        "nothing is leaked".into()
    } else {
        format!("{} is leaked", size(leaked))
    });
    let names = match devices {
        [] => return None,
        [only] => only.name.clone(),
        [first, second] => format!("{} and {}", first.name, second.name),
        [first, .., last] => format!("{} to {}", first.name, last.name),
    };
    Some(format!("On {names}, of the {} reserved, {}.", size(reserved), told.join("; ")))
}

/// Such as `20 autograd graphs at __main__.losses[*].grad_fn`.
pub(super) fn keepers(kept: &Kept, more: &str) -> String {
    let noun = match kept.keeper {
        Keeper::Graph => "autograd graph",
        Keeper::Exception => "saved exception",
    };
    let about = if kept.is_estimate { "about " } else { "" };
    match kept.totals.count {
        count if count == 0 || count == 1 && more.is_empty() => {
            format!("the {noun} at {}", kept.shape)
        }
        count => format!("{about}{} at {}", counted(count, &format!("{more}{noun}")), kept.shape),
    }
}

/// Why it keeps so much, and the mend.
pub(super) fn keeping(keeper: Keeper) -> (&'static str, &'static str) {
    match keeper {
        Keeper::Graph => (
            "A tensor with a grad_fn keeps all that its graph saved for backward().",
            "Keep its .item() or .detach() instead, or compute it under torch.no_grad().",
        ),
        Keeper::Exception => (
            "Its traceback keeps the variables of every frame that it passed.",
            "Keep only its text, or call traceback.clear_frames() on its traceback.",
        ),
    }
}

pub(super) fn cache(figures: &DeviceFigures) -> String {
    let DeviceFigures { cached, releasable, in_pools, awaiting, statistics, .. } = *figures;
    let stuck = cached.bytes.saturating_sub(releasable.saturating_add(in_pools));
    let parts = [
        (stuck, "lies between allocated blocks"),
        (in_pools, "is in private pools, such as those of CUDA graphs"),
        (awaiting, "waits for another stream"),
    ];
    let parts = parts
        .iter()
        .filter(|(bytes, _)| *bytes > 0)
        .map(|(bytes, what)| format!("; {} {what}", size(*bytes)));
    format!(
        "torch.cuda.empty_cache() would give back {}{}. At the peak, {} was allocated.",
        size(releasable),
        parts.collect::<String>(),
        size(statistics.peak_allocated)
    )
}

pub(super) fn mend_cache(figures: &DeviceFigures) -> &'static str {
    match figures.releasable >= figures.cached.bytes.saturating_sub(figures.in_pools) / 2 {
        _ if figures.is_expandable => {
            "It is no leak, and new tensors will fill it. To have less, lower the peak."
        }
        true => {
            "It is no leak. If sizes vary from step to step, PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True lets them share memory."
        }
        false => {
            "It is no leak. PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True lets such gaps go back too."
        }
    }
}

/// The evidence and the mend. The figures are those of now, not of the moment of the failure.
pub(super) fn failure(figures: &DeviceFigures) -> (String, &'static str) {
    let stuck = figures.cached.bytes.saturating_sub(figures.releasable);
    let request = figures.failed_request.map(|bytes| format!("One asked for {}. ", size(bytes)));
    let evidence = format!(
        "{}Now {} is allocated, and empty_cache() would give back {}. Another {} is cached, but its largest usable piece has only {}.",
        request.unwrap_or_default(),
        size(figures.allocated().bytes),
        size(figures.releasable),
        size(stuck),
        size(figures.largest_gap)
    );
    let is_fragmented =
        figures.failed_request.map_or(stuck > figures.reserved.bytes / 4, |bytes| bytes <= stuck);
    let mend = match is_fragmented {
        true if figures.is_expandable => {
            "That is fragmentation: make long-lived tensors before the short-lived ones."
        }
        true => "That is fragmentation: try PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
        false => {
            "So the cache is not to blame: hold less, or ask for less, as with a smaller batch."
        }
    };
    (evidence, mend)
}

pub fn device_status(report: &DeviceBlockReport<'_>) -> &'static str {
    match report.standing {
        Some(Standing::Leaked) => "Leaked",
        Some(Standing::Live | Standing::Garbage) => "Anchored",
        _ if report.block.is_allocated() => "Used",
        _ => "Free",
    }
}

/// A line for each thing that is known beside its type and path.
pub fn device_description(report: &DeviceBlockReport<'_>) -> Vec<String> {
    let DeviceBlockReport { block, segment, traceback, .. } = report;
    let pool = segment.pool.map(|[first, second]| format!(", in private pool ({first}, {second})"));
    let lines = [
        Some(format!(
            "It is in the {}segment at {:x} of size {:x}, for stream {:#x}{}.",
            if segment.pages.is_some() { "expandable " } else { "" },
            segment.span.start,
            segment.span.len(),
            segment.stream,
            pool.unwrap_or_default()
        )),
        block
            .is_allocated()
            .then(|| format!("The request was for {} bytes.", commas(block.requested))),
        (block.state == DeviceState::Awaiting)
            .then(|| "It waits for another stream before it is reused.".into()),
        (report.standing == Some(Standing::Garbage))
            .then(|| "It is garbage: the next full collection frees it.".into()),
        (report.standing == Some(Standing::Ownerless))
            .then(|| "No owner was found on the host.".into()),
        traceback.first().map(|it| format!("It was allocated at {}.", it.location())),
    ];
    lines.into_iter().flatten().collect()
}
