//! The head of `why`: the process, the conclusion, and the parts of the memory.

use crate::analysis::digest::Identity;
use crate::analysis::footprint::PartKind;
use crate::analysis::typed_share::TypedShare;
use crate::analysis::why::{Conclusion, LeakState, Whereabouts};
use crate::base::units::{percent, size};

pub fn identity(identity: &Identity) -> String {
    let name = if identity.arguments.is_empty() { &identity.program } else { &identity.arguments };
    format!("{name}{}", identity.pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default())
}

pub fn conclusion(conclusion: &Conclusion) -> String {
    let Conclusion { real, has_residency, swap, parts, zeros, leaks, runtimes } = conclusion;
    let names = runtimes.iter().map(|runtime| runtime.name).collect::<Vec<_>>().join(" and ");
    let theirs = format!("belongs to {names}");
    let told = parts.iter().map(|(whereabouts, bytes)| {
        let what = match whereabouts {
            Whereabouts::Live => "is live: the program still refers to it",
            Whereabouts::Leaked => "is leaked: nothing refers to it",
            Whereabouts::Unreached => "is not reached from the roots that are left",
            Whereabouts::HeldByLeaks => "is kept alive only by leaks",
            Whereabouts::Garbage => "is garbage that waits for the collector",
            Whereabouts::Uncertain => "is uncertain: a thread may have been moving or freeing it",
            Whereabouts::Free => "is free, and kept by the allocator for reuse",
            Whereabouts::InRuntimes => &theirs,
            Whereabouts::Undecoded => "lies in a heap that could not be decoded",
            Whereabouts::OutsideAllocators => "lies outside any allocator",
            Whereabouts::Files => "is code and mapped files, which the kernel can drop",
            Whereabouts::Withheld => "is kept out of cores with MADV_DONTDUMP",
        };
        format!("{} {what}", percent(*bytes, *real))
    });
    let measure = match swap {
        Some(0) => "resident (RSS)",
        Some(_) => "resident or in swap",
        None if *has_residency => "resident",
        None => "touched",
    };
    let sentences = [
        Some(format!("Of the {} {measure}, {}.", size(*real), told.collect::<Vec<_>>().join("; "))),
        zeros.map(only_zeros),
        leaks.map(leak_state),
        (!runtimes.is_empty()).then(|| format!("Leaks inside {names} cannot be seen.")),
    ];
    sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

pub fn typed_share(TypedShare { typed, used, missing }: &TypedShare) -> Option<String> {
    let mend = missing.as_ref().map(|(module, bytes)| {
        format!(" Debug information for {} could type about {} more.", module.name(), size(*bytes))
    });
    (*used > 0).then(|| {
        format!(
            "{} of the used bytes have a type.{}",
            percent(*typed, *used),
            mend.unwrap_or_default()
        )
    })
}

pub(super) fn only_zeros(bytes: u64) -> String {
    format!("{} of it holds only zeros, and may not be resident.", size(bytes))
}

pub(super) fn leak_state(state: LeakState) -> String {
    match state {
        LeakState::RootsLost => "The core is incomplete, so this is unreliable.",
        LeakState::HeapUndecoded => "A heap is not decoded, so leaks may be missed.",
        LeakState::HeapDamaged => "The heap is damaged, so this is unreliable.",
        LeakState::NoMalloc => "The program never called malloc.",
        LeakState::NoneInBlocks => {
            "No block is leaked; a leak outside the allocators cannot be seen."
        }
        LeakState::NoneSure => "Nothing is surely leaked.",
        LeakState::None => "Nothing is leaked.",
        LeakState::Some(bytes) => return format!("{} is leaked.", size(bytes)),
    }
    .into()
}

pub fn part_name(kind: &PartKind) -> String {
    match kind {
        PartKind::Writable => "writable memory",
        PartKind::Resident => "resident memory",
        PartKind::Heap => "heap",
        PartKind::Live => "live",
        PartKind::Leaked => "leaked",
        PartKind::Garbage => "garbage",
        PartKind::Uncertain => "uncertain",
        PartKind::Free(allocator) => return format!("free in {}", allocator.name()),
        PartKind::Overhead => "overhead",
        PartKind::Reserved => "reserved",
        PartKind::Undecoded => "not decoded",
        PartKind::Stacks => "stacks",
        PartKind::Modules => "modules",
        PartKind::ModuleData => "variables of modules",
        PartKind::Code => "code and constants of modules",
        PartKind::Files => "mapped files",
        PartKind::File(path) => path,
        PartKind::Withheld => "marked MADV_DONTDUMP",
        PartKind::More(count) => return format!("{count} more"),
        PartKind::Mappings => "other mappings",
        PartKind::Mapped(usage) => usage,
        PartKind::MappedOtherwise(uses) => return format!("{uses} more kinds"),
    }
    .into()
}
