//! Finds the interpreters and their threads, from the pointers in the runtime's static data.

use super::Cpython;
use crate::base::{Addr, Span, chain};
use crate::dump::{Dump, Thread};

/// How far into an interpreter's state its list of threads can be.
const DEEPEST_THREAD_LIST: u64 = 16 << 10;
/// How far below its thread pointer a thread's descriptor can start.
const DESCRIPTOR_SIZE: u64 = 4 << 10;

pub struct Interpreter {
    pub address: Addr,
    /// Oldest first.
    pub threads: Vec<ThreadState>,
}

pub struct ThreadState {
    pub address: Addr,
    /// The [`Thread::number`] of the thread that it belongs to.
    pub thread: Option<usize>,
}

impl Cpython {
    /// The main interpreter comes first. `confirm` is asked about each likely address.
    pub fn interpreters(&self, dump: &Dump, confirm: impl Fn(Addr) -> bool) -> Vec<Interpreter> {
        let (memory, layout) = (&dump.memory, &self.layout);
        let field = |base: Addr, offset: u64| memory.word(base.wrapping_add(offset));
        let pointers = || {
            let words = memory.words_in(&self.module.data);
            words
                .map(|(_, word)| word)
                .filter(|word| *word > 0xffff && word % memory.word_size() == 0)
        };
        let first_thread = |interpreter: Addr, offset: u64| {
            field(interpreter, offset).filter(|state| {
                *state != interpreter
                    && field(*state, layout.thread_interpreter) == Some(interpreter)
            })
        };
        let is_interpreter =
            |address, offset| first_thread(address, offset).is_some() && confirm(address);

        let mut offset = layout.interpreter_threads;
        let mut found: Vec<Addr> =
            pointers().filter(|address| is_interpreter(*address, offset)).collect();
        if found.is_empty() {
            // Patch releases have moved the list. The last holder of the GIL still leads to it.
            let moved = pointers().find_map(|state| {
                thread_of(dump, field(state, layout.thread_id)?)?;
                let interpreter = field(state, layout.thread_interpreter)?;
                let offsets = (0..DEEPEST_THREAD_LIST).step_by(memory.word_size() as usize);
                let is_list = |offset: &u64| {
                    first_thread(interpreter, *offset)
                        .is_some_and(|head| memory.word(head) == Some(0))
                };
                memory.word(interpreter)?;
                let offset = offsets.into_iter().find(is_list)?;
                confirm(interpreter).then_some((interpreter, offset))
            });
            if let Some((interpreter, at)) = moved {
                (found, offset) = (vec![interpreter], at);
            }
        }

        // Each one links to the one made before it, so the longest chain has them all.
        // An idle one may have no thread, but the runtime keeps the newest beside the main one.
        let words = memory.words_in(&self.module.data);
        let mentions = words.filter(|(_, word)| found.contains(word));
        let beside = mentions
            .filter_map(|(address, _)| memory.word(address.wrapping_sub(memory.word_size())));
        let has_older = |address: &Addr| {
            field(*address, layout.interpreter_next).is_some_and(|next| next != 0 && confirm(next))
        };
        let newest: Vec<Addr> =
            beside.filter(|address| has_older(address) && confirm(*address)).collect();
        found.extend(newest);
        found.sort_unstable();
        found.dedup();
        let chains = found.iter().map(|newest| {
            chain(*newest, |address| {
                field(address, layout.interpreter_next).filter(|next| confirm(*next))
            })
            .collect::<Vec<_>>()
        });
        let oldest_first = chains.max_by_key(Vec::len).unwrap_or_default().into_iter().rev();
        let interpreter = |address| {
            let head = first_thread(address, offset).unwrap_or(0);
            let states: Vec<Addr> = chain(head, |state| field(state, layout.thread_next)).collect();
            let thread = |state| field(state, layout.thread_id).and_then(|id| thread_of(dump, id));
            let threads = states
                .into_iter()
                .rev()
                .map(|address| ThreadState { address, thread: thread(address) });
            Interpreter { address, threads: threads.collect() }
        };
        oldest_first.map(interpreter).collect()
    }
}

/// The thread for which `pthread_self` returns `descriptor`.
fn thread_of(dump: &Dump, descriptor: Addr) -> Option<usize> {
    let near = Span::sized(descriptor, DESCRIPTOR_SIZE);
    let by_pointer = |thread: &&Thread| thread.thread_pointer.is_some_and(|at| near.contains(at));
    if dump.threads.iter().any(|thread| thread.thread_pointer.is_some()) {
        return dump.threads.iter().find(by_pointer).map(|thread| thread.number);
    }
    // A descriptor lies at the top of its thread's stack, but for the main thread's.
    let stack = Span::new(dump.memory.mapping_at(descriptor)?.span.start, descriptor);
    let on_stack = dump.threads.iter().filter(|thread| stack.contains(thread.stack_pointer));
    let main = || dump.threads.iter().find(|thread| Some(thread.tid) == dump.process.pid);
    on_stack.max_by_key(|thread| thread.stack_pointer).or_else(main).map(|thread| thread.number)
}
