//! Allocators that are recognised but not understood, which must never pass for an empty heap.

use std::collections::BTreeSet;

use super::{Allocator, Instance, Role, glibc};
use crate::base::{Caveat, Result, Span};
use crate::dump::{Dump, Module};

/// How the file name of each allocator's library starts.
const LIBRARIES: [(&str, Allocator); 4] = [
    ("libjemalloc", Allocator::Jemalloc),
    ("libtcmalloc", Allocator::Tcmalloc),
    ("libmimalloc", Allocator::Mimalloc),
    ("ld-musl", Allocator::Musl),
];

/// How the C library's own name starts.
const LIBC: [&str; 2] = ["libc.so", "libc-"];
/// The parts of the C library, which call one another.
const LIBC_PARTS: [&str; 5] = [LIBC[0], LIBC[1], "ld-", "libpthread", "linux-"];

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
    instance.caveats.push(Caveat::Undecoded(format!(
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

/// Says so if the process seems to allocate with a malloc that no decoder knows. Otherwise a
/// process without a heap simply never called malloc. `unknown` is the writable memory
/// that nothing accounts for.
pub fn unknown_malloc(
    dump: &Dump,
    instances: &[Instance],
    unknown: impl Fn() -> u64,
) -> Option<Caveat> {
    if instances.iter().any(|instance| !instance.allocator.is_a_runtimes()) {
        return None;
    }
    let has = |allocator| instances.iter().any(|instance| instance.allocator == allocator);
    let libc = dump.modules.iter().find(|module| is_libc_part(module, &LIBC));
    let problem = match libc.and_then(|libc| interposer(dump, libc)) {
        Some(module) => format!("{} replaces malloc with one that is not known", module.name()),
        // Neither can start without malloc.
        None if has(Allocator::Pymalloc) || has(Allocator::R) || glibc::has_chunks(dump) => {
            "malloc was called, but its state is damaged or of a layout that is not known".into()
        }
        None if libc.is_some() || has(Allocator::Go) || unknown() == 0 => return None,
        None => "no allocator was recognised, and the process may have one".into(),
    };
    Some(Caveat::Undecoded(format!(
        "{problem}, so its blocks are not counted (try `summarize writable`)"
    )))
}

fn is_libc_part(module: &Module, names: &[&str]) -> bool {
    names.iter().any(|name| module.name().starts_with(name))
}

/// glibc calls malloc and free through its table of offsets, which then leads to the code of the
/// module that replaces them.
fn interposer<'a>(dump: &'a Dump, libc: &Module) -> Option<&'a Module> {
    let table = dump.memory.mapping_at(libc.data.first()?.start.checked_sub(1)?)?.span;
    let is_code = |at: &u64| dump.memory.mapping_at(*at).is_none_or(|it| it.permissions.execute);
    let targets: BTreeSet<u64> =
        dump.memory.words(table).map(|(_, word)| word).filter(is_code).collect();
    let mut others = dump.modules.iter().filter(|module| !is_libc_part(module, &LIBC_PARTS));
    others.find(|module| targets.range(module.span.start..module.span.end).count() >= 2)
}
