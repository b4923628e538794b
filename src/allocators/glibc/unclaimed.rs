//! The anonymous memory in which malloc's unlisted mappings may lie.

use super::chunk::Chunks;
use crate::base::{Addr, Span, align_down};
use crate::dump::{Auxv, Dump, Memory, View};

/// How the kernel names anonymous memory on huge pages.
const HUGE_PAGES: &str = "/anon_hugepage";

/// Sorted. Neighbouring mappings are joined, since `mprotect` and `madvise` split a block's.
pub fn ranges(dump: &Dump, claimed: &[Span]) -> Vec<Span> {
    let memory = &dump.memory;
    let mut taken = claimed.to_vec();
    let files = dump.files.iter().filter(|file| !file.path.starts_with(HUGE_PAGES));
    taken.extend(files.map(|file| file.span));
    // Without a module's headers, what is taken for its `.bss` may be anything.
    let modules = dump.modules.iter().filter(|module| module.bias.is_some());
    taken.extend(modules.flat_map(|module| &module.segments));
    let main_stack = dump.auxv.get(Auxv::RANDOM).and_then(|address| memory.mapping_at(address));
    taken.extend(main_stack.map(|mapping| mapping.span));
    let taken = Span::merge(taken);
    let mapped = Span::merge(memory.mappings().iter().map(|mapping| mapping.span).collect());
    mapped.into_iter().flat_map(|span| span.subtract(&taken)).collect()
}

/// The writable mappings, as far as they lie in `span`.
pub fn writable(memory: &Memory, span: Span) -> impl Iterator<Item = Span> {
    let mappings = memory.mappings_in(span).filter(|mapping| mapping.permissions.write);
    mappings.map(move |mapping| mapping.span.intersect(span))
}

/// Whether all of `span` is writable, in one mapping or in several that `madvise` has split.
pub fn is_writable(memory: &Memory, span: Span) -> bool {
    writable(memory, span).map(|part| part.len()).sum::<u64>() == span.len()
}

/// The writable pages that start in `span` and are no holes. One may come twice in a row.
pub fn pages(chunks: Chunks<'_>, span: Span) -> impl Iterator<Item = Addr> {
    let Chunks { memory, page, .. } = chunks;
    let pieces = writable(memory, span).flat_map(|part| memory.pieces(part));
    let starts =
        move |piece: View| (align_down(piece.start, page)..piece.span().end).step_by(page as usize);
    pieces.flat_map(starts).filter(move |start| *start >= span.start)
}

/// What is surely the stack of a thread, which ends near its thread pointer. Sorted and disjoint.
pub fn thread_stacks(dump: &Dump) -> Vec<Span> {
    let memory = &dump.memory;
    let stacks = dump.threads.iter().filter_map(|thread| {
        let mapping = memory.mapping_at(thread.stack_pointer)?.span;
        let end = thread.thread_pointer.filter(|pointer| mapping.contains(*pointer))?;
        let below = memory.mapping_at(mapping.start.wrapping_sub(1));
        let is_guarded = below.is_some_and(|guard| {
            !guard.permissions.write && guard.span.len() <= 0x10000 && end - mapping.start < 1 << 27
        });
        let start = if is_guarded { mapping.start } else { thread.stack_pointer };
        Some(Span::new(start, end)).filter(|_| end.abs_diff(thread.stack_pointer) < 1 << 23)
    });
    Span::merge(stacks.collect())
}
