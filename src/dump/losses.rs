//! Says what a core lacks.

use bytesize::ByteSize;

use super::{Auxv, Dump, Fault, Mapping, Truncation};
use crate::base::units::{first_few, size};
use crate::base::{Caveat, Span};

/// `notes` is where in the file they should be.
pub(super) fn caveats(dump: &Dump, notes: &[Span]) -> Vec<Caveat> {
    let mut problems = Vec::new();
    let mut notes_are_cut = false;
    if let Some(Truncation { actual, expected }) = dump.truncation {
        notes_are_cut = notes.iter().any(|notes| notes.end > actual);
        let mut lost = lost_memory(dump);
        if notes_are_cut {
            lost.push(lost_notes(dump));
        }
        problems.push(format!(
            "the core is truncated: it has {actual} bytes and should have at least {expected}. \
             Lost: {}",
            lost.join("; ")
        ));
    }
    if dump.threads.is_empty() && !notes_are_cut {
        problems.push("the core has no thread registers".into());
    }
    if stack_fault(dump) == Some(Fault::NotDumped) {
        problems.push(
            "the core leaves out the process's anonymous memory, and with it the heap; write 0x33 \
             to /proc/PID/coredump_filter and take it again"
                .into(),
        );
    }
    let left_out = dump.residency.as_ref().and_then(|pages| left_out_warning(pages.left_out));
    problems.into_iter().map(Caveat::Missing).chain(left_out).collect()
}

/// For the `bytes` that `capture` could read only by making the process grow.
pub fn left_out_warning(bytes: u64) -> Option<Caveat> {
    (bytes >= 1 << 20).then(|| {
        Caveat::Warning(format!(
            "{} of shared memory or mapped files was left out, since reading it through the \
             process would have made that grow. It is empty or holds what others wrote; with \
             CAP_SYS_ADMIN, capture reads shared memory directly",
            size(bytes)
        ))
    })
}

fn stack_fault(dump: &Dump) -> Option<Fault> {
    dump.memory.fault(dump.auxv.get(Auxv::RANDOM)?)
}

fn lost_memory(dump: &Dump) -> Vec<String> {
    let lost_part = |mapping: &Mapping| dump.memory.lost_part(mapping);
    let mappings = dump.memory.mappings();
    let writable = || mappings.iter().filter(|mapping| mapping.permissions.write);
    let lost: Vec<Span> = writable().map(lost_part).filter(|part| !part.is_empty()).collect();
    let Some(first) = lost.first() else {
        let has_losses = mappings.iter().any(|mapping| !lost_part(mapping).is_empty());
        return has_losses.then(|| "only memory that is not writable".into()).into_iter().collect();
    };
    // A core is in the order of addresses or, under `kernel.core_sort_vma`, of sizes.
    let (cut, whole): (Vec<&Mapping>, Vec<&Mapping>) =
        writable().filter(|it| it.dumped > 0).partition(|mapping| !lost_part(mapping).is_empty());
    let largest_whole = whole.iter().map(|mapping| mapping.dumped).max().unwrap_or(0);
    let extent = if whole.iter().all(|mapping| mapping.span.start < first.start) {
        format!("from {:#x} up", first.start)
    } else if cut.iter().any(|mapping| mapping.dumped < largest_whole) {
        format!("in {} of its mappings", cut.len())
    } else if cut.len() == 1 {
        format!("in its largest mapping, at {:#x}", cut[0].span.start)
    } else {
        format!("in its {} largest mappings", cut.len())
    };
    let mut parts = vec![format!(
        "{} of {} of writable memory, {extent}",
        ByteSize(lost.iter().map(|part| part.len()).sum()),
        ByteSize(writable().map(|mapping| mapping.dumped).sum()),
    )];
    let is_lost = |span: &Span| {
        let next = lost.get(lost.partition_point(|part| part.end <= span.start));
        next.is_some_and(|part| part.overlaps(*span))
    };
    if stack_fault(dump) == Some(Fault::Truncated) {
        parts.push("the main stack".into());
    }
    let modules = dump.modules.iter().filter(|module| module.data.iter().any(is_lost));
    let names: Vec<&str> = modules.map(|module| module.name()).collect();
    if !names.is_empty() {
        parts.push(format!("the variables of {}", first_few(&names)));
    }
    parts
}

fn lost_notes(dump: &Dump) -> String {
    match (dump.threads.len(), dump.files.is_empty()) {
        (0, _) => "the notes, with all threads' registers and the names of mapped files".into(),
        (threads, true) => {
            format!("the names of mapped files, and the registers of any thread after {threads}")
        }
        (_, false) => "the end of the notes".into(),
    }
}
