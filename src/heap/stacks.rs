//! Finds the stacks: the main one, those of running threads and those that glibc keeps for reuse.

use std::collections::BTreeMap;

use crate::base::units::counted;
use crate::base::{Addr, Caveat, Order, Span, align_down, align_up};
use crate::dump::{Auxv, Dump, Memory, Thread};

/// How far below the end of its stack a `struct pthread` can start.
const DESCRIPTOR_DEPTH: u64 = 0x2000;
/// A stack in use, or a descriptor, has more than zeros within this.
const SIGNS_OF_LIFE: u64 = 1024;
const DEEPEST_COROUTINE: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
pub(super) fn find(dump: &Dump, claimed: &[Span], has_other_stacks: bool) -> Vec<Stack> {
    let start_data = [Auxv::RANDOM, Auxv::EXECFN].into_iter().find_map(|key| dump.auxv.get(key));
    let main = start_data.and_then(|address| dump.memory.mapping_at(address));
    let mut stacks = pthread_stacks(dump, claimed);
    stacks.extend(main.map(|main| Stack::new(main.span, StackKind::Main, Span::default())));
    put_in_order(&mut stacks);

    let known = stacks.iter().map(|stack| stack.span);
    let taken = Span::merge(known.chain(claimed.iter().copied()).collect());
    let mut others = Vec::new();
    for (index, thread) in dump.threads.iter().enumerate() {
        if let Some(position) = Span::search(&stacks, thread.stack_pointer, |stack| stack.span) {
            stacks[position].attach(dump, index, thread);
        } else if has_other_stacks {
            others.extend(other_stack(dump, index, &taken, main.is_some()));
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
    put_in_order(&mut stacks);
    stacks
}

fn put_in_order(stacks: &mut Vec<Stack>) {
    stacks.order_by_key(|stack| (stack.span, stack.live.start));
    stacks.dedup_by(|next, kept| next.span.start < kept.span.end);
}

/// The stacks that glibc made, for running threads and for finished ones.
fn pthread_stacks(dump: &Dump, claimed: &[Span]) -> Vec<Stack> {
    let (memory, page) = (&dump.memory, dump.page_size());
    let writable = memory.mappings().iter().filter(|mapping| mapping.permissions.write);
    // A neighbouring mapping may have merged with a stack's upper end.
    let parts = writable.flat_map(|mapping| mapping.span.subtract(claimed));
    let ends = parts.filter(|part| dump.module_at(part.start).is_none()).map(|part| part.end);
    let mut pending: Vec<(Addr, StackKind)> =
        ends.map(|end| (end, StackKind::CachedPthread)).collect();
    for pointer in dump.threads.iter().filter_map(|thread| thread.thread_pointer) {
        let end = align_up(pointer, page);
        let ends = [end, end.saturating_add(page)];
        let found = ends.into_iter().find(|end| pthread_stack(memory, *end).is_some());
        pending.extend(found.map(|end| (end, StackKind::UsedPthread)));
    }
    let mut stacks = BTreeMap::<Addr, Stack>::new();
    while let Some((end, kind)) = pending.pop() {
        let is_claimed = Span::search(claimed, end.wrapping_sub(1), |span| *span).is_some();
        if let Some(known) = stacks.get_mut(&end) {
            known.kind = if kind == StackKind::UsedPthread { kind } else { known.kind };
        } else if let Some((span, guard)) = pthread_stack(memory, end).filter(|_| !is_claimed) {
            stacks.insert(end, Stack::new(span, kind, guard));
            // From glibc 2.42 a guard lies inside the writable mapping, so stacks merge.
            pending.push((guard.start, StackKind::CachedPthread));
        }
    }
    stacks.into_values().collect()
}

/// The stack of a thread that runs outside `taken`, which is sorted and disjoint.
fn other_stack(dump: &Dump, index: usize, taken: &[Span], has_main: bool) -> Option<Stack> {
    let (memory, page, thread) = (&dump.memory, dump.page_size(), &dump.threads[index]);
    let pointer = Some(thread.stack_pointer).filter(|at| dump.module_at(*at).is_none())?;
    let parts = memory.mapping_at(pointer)?.span.subtract(taken);
    let part = parts.into_iter().find(|part| part.contains(pointer))?;
    let is_first = Some(thread.tid) == dump.process.pid;
    let above = Span::new(pointer, part.end);
    // Another libc also keeps a thread's descriptor at the top of the stack that it made.
    let is_its_own = match is_first {
        true => !has_main,
        false => thread.thread_pointer.is_some_and(|at| above.contains(at)),
    };
    if is_its_own {
        let kind = if is_first { StackKind::Main } else { StackKind::Other };
        let mut stack = Stack::new(part, kind, Span::default());
        stack.attach(dump, index, thread);
        return Some(stack);
    }
    // A coroutine's stack has no known bounds, and its neighbours in a pool are alive too. So it is
    // the written pages from the stack pointer up, and the rest stays memory of unknown use.
    let start = align_down(pointer, page);
    let is_written = |at: &Addr| memory.words(Span::sized(*at, page)).any(|(_, word)| word != 0);
    let reach = above.intersect(Span::sized(start, DEEPEST_COROUTINE));
    let last = (start..reach.end).step_by(page as usize).take_while(is_written).last()?;
    let span = Span::new(start, last.saturating_add(page)).intersect(part);
    Some(Stack { thread: Some(index), ..Stack::new(span, StackKind::Other, Span::default()) })
}

impl Stack {
    fn new(span: Span, kind: StackKind, guard: Span) -> Stack {
        Stack { span, kind, guard, thread: None, live: span }
    }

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

/// A thread's stack always has a return address near its pointer. But gcore gives up at the first
/// page of a mapping that it cannot read, as a guard inside it, and writes zeros for the rest.
pub fn blanked_stacks(dump: &Dump) -> Option<Caveat> {
    let is_blank = |start: Addr| {
        let mut words = dump.memory.view(Span::sized(start, SIGNS_OF_LIFE)).words().peekable();
        words.peek().is_some() && words.all(|(_, word)| word == 0)
    };
    // A thread that has not run yet has nothing on its stack, but it has a descriptor.
    let is_lost = |thread: &&Thread| {
        is_blank(thread.stack_pointer) && thread.thread_pointer.is_some_and(is_blank)
    };
    let lost = dump.threads.iter().filter(is_lost).count() as u64;
    (lost > 0).then(|| {
        Caveat::Missing(format!(
            "the core has only zeros for the stacks of {}: gcore before gdb 18 cannot read past \
             the guards of glibc 2.42 and later; take it again with `heapcore capture`",
            counted(lost, "thread")
        ))
    })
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
