//! The anonymous memory in which malloc's unlisted mappings may lie.

use crate::base::Span;
use crate::dump::{Auxv, Dump};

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
