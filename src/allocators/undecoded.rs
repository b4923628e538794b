//! Allocators that are recognised but not understood, which must never pass for an empty heap.

use super::{Allocator, Instance, Role};
use crate::base::{Finding, Result, Span};
use crate::dump::Dump;

/// How the file name of each allocator's library starts.
const LIBRARIES: [(&str, Allocator); 4] = [
    ("libjemalloc", Allocator::Jemalloc),
    ("libtcmalloc", Allocator::Tcmalloc),
    ("libmimalloc", Allocator::Mimalloc),
    ("ld-musl", Allocator::Musl),
];

/// An allocator of which only `spans` are known. They count as roots.
pub fn instance(allocator: Allocator, problem: &str, spans: Vec<Span>) -> Instance {
    let label = match allocator {
        Allocator::Jemalloc => "jemalloc memory, not decoded",
        Allocator::Tcmalloc => "tcmalloc memory, not decoded",
        Allocator::Mimalloc => "mimalloc memory, not decoded",
        _ => "allocator memory, not decoded",
    };
    let mut instance = Instance::new(allocator);
    instance.claim(spans, label, Role::Undecoded);
    instance.findings.push(Finding::Missing(format!(
        "{} is not decoded: {problem}; its blocks are not counted, and its memory counts as roots",
        allocator.name()
    )));
    instance
}

/// Names each allocator whose library is loaded though its decoder found nothing.
pub fn by_library_name(dump: &Dump, earlier: &[Instance]) -> Result<Vec<Instance>> {
    let unfound = LIBRARIES.into_iter().filter_map(|(prefix, allocator)| {
        let library = dump.modules.iter().find(|module| module.name().starts_with(prefix))?;
        let problem = format!("{} is loaded, but it has no heap in a known layout", library.name());
        let is_found = earlier.iter().any(|instance| instance.allocator == allocator);
        (!is_found).then(|| instance(allocator, &problem, Vec::new()))
    });
    Ok(unfound.collect())
}
