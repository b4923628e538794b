//! Finds the stacks: the main one, those of running threads and those that glibc keeps for reuse.

use rustc_hash::FxHashSet;

use crate::base::{Addr, Span, align_up};
use crate::dump::{Auxv, Dump, Memory, Thread};

/// How far below the end of its stack a `struct pthread` can start.
const DESCRIPTOR_DEPTH: u64 = 0x2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackKind {
    Main,
    UsedPthread,
    CachedPthread,
    /// A thread runs on it, but glibc did not make it.
    Other,
}

impl StackKind {
    pub fn label(self) -> &'static str {
        match self {
            StackKind::Main => "main stack",
            StackKind::UsedPthread => "used pthread stack",
            StackKind::CachedPthread => "cached pthread stack",
            StackKind::Other => "thread stack",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Stack {
    pub span: Span,
    pub kind: StackKind,
    pub guard: Span,
    /// The index in [`Dump::threads`] of the thread whose stack pointer is here.
    pub thread: Option<usize>,
    /// The part that may hold live pointers.
    pub live: Span,
}

/// In address order. `claimed` is the allocators' memory, sorted and disjoint.
pub(super) fn find(dump: &Dump, claimed: &[Span]) -> Vec<Stack> {
    let memory = &dump.memory;
    let new = |span, kind, guard| Stack { span, kind, guard, thread: None, live: span };
    let start_data = [Auxv::RANDOM, Auxv::EXECFN].into_iter().find_map(|key| dump.auxv.get(key));
    let main = start_data.and_then(|address| memory.mapping_at(address));
    let mut stacks: Vec<Stack> =
        main.iter().map(|main| new(main.span, StackKind::Main, Span::default())).collect();

    let is_claimed = |address| Span::search(claimed, address, |span| *span).is_some();
    for mapping in memory.mappings().iter().filter(|mapping| mapping.permissions.write) {
        // A neighbouring mapping may have merged with a stack's upper end.
        for part in mapping
            .span
            .subtract(claimed)
            .into_iter()
            .filter(|part| dump.module_at(part.start).is_none())
        {
            stacks.extend(
                pthread_stack(memory, part.end)
                    .map(|(span, guard)| new(span, StackKind::CachedPthread, guard)),
            );
        }
    }
    let descriptors = dump.threads.iter().filter_map(|thread| thread.thread_pointer);
    for end in descriptors
        .map(|pointer| align_up(pointer, dump.page_size()))
        .filter(|end| !is_claimed(end.wrapping_sub(1)))
    {
        let found = [end, end.saturating_add(dump.page_size())]
            .into_iter()
            .find_map(|end| pthread_stack(memory, end));
        stacks.extend(found.map(|(span, guard)| new(span, StackKind::UsedPthread, guard)));
    }
    stacks.sort_by_key(|stack| (stack.span, stack.kind == StackKind::CachedPthread));
    stacks.dedup_by(|next, kept| next.span.start < kept.span.end);

    let (mut others, mut seen) = (Vec::new(), FxHashSet::default());
    for (index, thread) in dump.threads.iter().enumerate() {
        let pointer = thread.stack_pointer;
        if let Some(position) = Span::search(&stacks, pointer, |stack| stack.span) {
            stacks[position].attach(dump, index, thread);
        } else if let Some(mapping) = memory.mapping_at(pointer)
            && !is_claimed(pointer)
            && dump.module_at(pointer).is_none()
            && let Some(span) =
                mapping.span.subtract(claimed).into_iter().find(|part| part.contains(pointer))
            && seen.insert(span)
        {
            // Only the kernel's own stack is sure to be the first thread's.
            let is_main = main.is_none() && Some(thread.tid) == dump.process.pid;
            let mut stack = new(
                span,
                if is_main { StackKind::Main } else { StackKind::Other },
                Span::default(),
            );
            stack.attach(dump, index, thread);
            others.push(stack);
        }
    }
    for stack in stacks
        .iter_mut()
        .filter(|stack| stack.kind == StackKind::CachedPthread && !dump.threads.is_empty())
    {
        // The descriptor of a finished thread still owns its table of thread-local storage.
        stack.live = stack
            .span
            .intersect(Span::new(stack.span.end.saturating_sub(dump.page_size()), stack.span.end));
    }
    stacks.extend(others);
    stacks.sort_by_key(|stack| stack.span);
    stacks.dedup_by(|next, kept| next.span.start < kept.span.end);
    stacks
}

impl Stack {
    fn attach(&mut self, dump: &Dump, index: usize, thread: &Thread) {
        let top = thread.stack_pointer.saturating_sub(dump.arch.red_zone()).max(self.span.start);
        let start = if self.thread.is_some() { self.live.start.min(top) } else { top };
        self.live = Span::new(start, self.span.end);
        self.thread.get_or_insert(index);
        if self.kind == StackKind::CachedPthread {
            self.kind = StackKind::UsedPthread;
        }
    }

    /// From the deepest word that is not zero to the stack's end.
    pub fn peak_usage(&self, memory: &Memory) -> u64 {
        memory
            .words(self.span)
            .find(|(_, word)| *word != 0)
            .map_or(0, |(deepest, _)| self.span.end - deepest)
    }
}

/// The stack that ends at `end`, and its guard.
///
/// glibc puts a thread's descriptor at the top of its stack. In every version it has the fields
/// `stackblock`, `stackblock_size` and `guardsize` side by side.
fn pthread_stack(memory: &Memory, end: Addr) -> Option<(Span, Span)> {
    let top = Span::new(end.checked_sub(DESCRIPTOR_DEPTH)?, end);
    memory.words(top).find_map(|(address, block)| {
        if block == 0 || block % 0x1000 != 0 || block >= end {
            return None;
        }
        let (size, guard) = (memory.word_at(address, 1)?, memory.word_at(address, 2)?);
        let fits =
            size == end - block && guard % 0x1000 == 0 && guard < address.saturating_sub(block);
        fits.then(|| (Span::new(block + guard, end), Span::sized(block, guard)))
    })
}
