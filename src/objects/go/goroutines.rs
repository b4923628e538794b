//! Unwinds goroutines, and finds the words of their frames that the collector takes for pointers.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::functions::{ARGUMENT_MASKS, Function, LOCAL_MASKS, StackObject};
use super::masks::has_bit;
use super::program::Program;
use crate::base::{Addr, Span, chain};
use crate::dump::Arch;
use crate::runtimes::go::{Goroutine, Status};

/// Offsets in a `g`. The instruction follows the stack pointer.
const DEFERRED: u64 = 40;
const SAVED_STACK: u64 = 56;
/// A deferred call's record has its function and the next record among so many words.
const DEFERRED_WORDS: u64 = 6;
const OUTERMOST: &str = "runtime.goexit";
/// It stops its caller anywhere, so no mask fits that.
const PREEMPTION: &str = "runtime.asyncPreempt";

/// What all frames have in common that wait at one instruction. Offsets are from a frame's end.
pub struct Site {
    /// Where it goes on.
    pub instruction: Addr,
    /// Functions with their `file:line`, innermost first.
    pub places: Vec<(String, String)>,
    /// With the return address.
    size: u64,
    /// `None` if there is no mask for its locals.
    locals: Option<Vec<i64>>,
    arguments: Option<Vec<i64>>,
    pub objects: Vec<StackObject>,
}

pub struct Frame {
    pub site: Arc<Site>,
    pub span: Span,
}

pub struct Unwound {
    /// Innermost first. There are none without the binary.
    pub frames: Vec<Frame>,
    /// The part of the stack that is in use.
    pub live: Span,
    /// The addresses of the pointers that keep objects alive, in order.
    pub holders: Vec<Addr>,
    /// The number of the thread that runs it.
    pub thread: Option<usize>,
}

#[derive(Default)]
pub struct Unwinder {
    sites: FxHashMap<(Addr, bool), Option<Arc<Site>>>,
}

impl Unwinder {
    pub fn unwind(&mut self, program: &Program, goroutine: &Goroutine) -> Unwound {
        let (memory, stack) = (program.memory(), goroutine.stack);
        let saved = |offset: u64| {
            let pointer =
                memory.word(goroutine.address + offset).filter(|at| stack.contains(*at))?;
            Some((pointer, memory.word(goroutine.address + offset + 8)?))
        };
        let is_running = goroutine.status == Status::Running;
        let thread = program.dump.threads.iter().find(|it| stack.contains(it.stack_pointer));
        let in_call = saved(program.go.layout.goroutine_syscall_stack);
        let on_thread = thread.map(|it| (it.stack_pointer, it.instruction_pointer));
        let (mut pointer, mut instruction) =
            in_call.or(on_thread).or_else(|| saved(SAVED_STACK)).unwrap_or((stack.start, 0));
        let mut own = Unwound {
            frames: Vec::new(),
            live: Span::new(pointer, stack.end),
            holders: Vec::new(),
            thread: thread.map(|it| it.number),
        };
        let all_of = |span: Span| (span.start..span.end).step_by(8);
        let (mut is_interrupted, mut lacks_mask, mut objects) =
            (in_call.is_none() && thread.is_some(), false, Vec::new());
        while let Some(site) = self.site(program, instruction, is_interrupted) {
            let span = Span::sized(pointer, site.size).intersect(stack);
            let name = site.places.last().map_or("", |(name, _)| name);
            let (is_last, preempts) = (name == OUTERMOST, name == PREEMPTION);
            let place = |offset: &i64| span.end.wrapping_add_signed(*offset);
            match site.locals.as_ref().filter(|_| !(is_interrupted || lacks_mask || preempts)) {
                Some(locals) => own.holders.extend(locals.iter().map(place)),
                None => own.holders.extend(all_of(span)),
            }
            own.holders.extend(site.arguments.iter().flatten().map(place));
            objects.extend(
                site.objects
                    .iter()
                    .map(|it| (Span::sized(place(&it.offset), it.size), it.pointer_bytes)),
            );
            (lacks_mask, is_interrupted) = (site.arguments.is_none() || is_interrupted, preempts);
            own.frames.push(Frame { site, span });
            pointer = if is_last { stack.end } else { span.end };
            instruction =
                memory.word(span.end.wrapping_sub(8)).filter(|_| pointer < stack.end).unwrap_or(0);
        }
        own.holders.extend(all_of(Span::new(pointer, stack.end)));
        // What it saved may be old, unless it has gone over to its thread's own stack.
        if is_running && thread.is_none() {
            own.live = stack;
            own.holders.extend(all_of(stack));
        }
        let next_deferred = |at: Addr| {
            let mut words =
                memory.words(Span::sized(at, DEFERRED_WORDS * 8)).skip(2).map(|it| it.1);
            words.find(|word| *word > at && stack.contains(*word))
        };
        let deferred = chain(memory.word(goroutine.address + DEFERRED).unwrap_or(0), next_deferred);
        own.holders.extend(
            deferred.flat_map(|at| all_of(Span::sized(at, DEFERRED_WORDS * 8).intersect(stack))),
        );
        objects.sort_unstable();
        let mut at = 0;
        while let Some(holder) = own.holders.get(at).filter(|_| !objects.is_empty()) {
            if let Some(index) =
                memory.word(*holder).and_then(|word| Span::search(&objects, word, |it| it.0))
            {
                let (object, pointer_bytes) = &mut objects[index];
                own.holders.extend(all_of(
                    Span::sized(object.start, std::mem::take(pointer_bytes)).intersect(stack),
                ));
            }
            at += 1;
        }
        own.holders.sort_unstable();
        own.holders.dedup();
        own
    }

    fn site(
        &mut self,
        program: &Program,
        instruction: Addr,
        is_interrupted: bool,
    ) -> Option<Arc<Site>> {
        let read = || Site::read(program, instruction, is_interrupted).map(Arc::new);
        self.sites.entry((instruction, is_interrupted)).or_insert_with(read).clone()
    }
}

impl Site {
    fn read(program: &Program, instruction: Addr, is_interrupted: bool) -> Option<Site> {
        let function =
            Function::at(program, instruction).filter(|_| program.dump.arch == Arch::X86_64)?;
        let call = if is_interrupted || instruction == function.entry {
            instruction
        } else {
            instruction - 1
        };
        let size = function.frame_size(instruction)?;
        // Below the return address lies the frame pointer.
        let end_of_locals: i64 = if size > 0 { -16 } else { -8 };
        let offsets = |first: i64, (words, mask): (u64, &[u8])| {
            (0..words)
                .filter(|at| has_bit(mask, *at))
                .map(|at| first + 8 * at as i64)
                .collect::<Vec<_>>()
        };
        let locals = function
            .mask(LOCAL_MASKS, call)
            .map(|mask| offsets(end_of_locals - 8 * mask.0 as i64, mask));
        let arguments = function.mask(ARGUMENT_MASKS, call).map(|mask| offsets(0, mask));
        let placed = |it: StackObject| StackObject {
            offset: it.offset + if it.offset < 0 { end_of_locals } else { 0 },
            ..it
        };
        Some(Site {
            instruction,
            places: function.places(call),
            size: size + 8,
            locals: if size > 8 { locals } else { Some(Vec::new()) },
            arguments: if function.has_arguments() { arguments } else { Some(Vec::new()) },
            objects: function.stack_objects().into_iter().map(placed).collect(),
        })
    }
}
