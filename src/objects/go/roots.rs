//! All that Go's collector starts from, each with its name.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::fields::GO;
use super::goroutines::{Unwinder, Unwound};
use super::roles::Role;
use super::stations::{RUNTIME, author, frames, go_root, told};
use super::types::Shape;
use super::variables::{LOCALS, Variables};
use super::walk::Walk;
use crate::base::{Addr, Result, Span, chain};
use crate::heap::Heap;
use crate::notation::Segment;
use crate::objects::{Author, Labels, NamedRoot, RootName, Scope, SuspendedTasks};
use crate::runtimes::go::{Goroutine, HeapSpan, Status};
use crate::symbols::Variable;

const STACK: &str = "<stack>";
/// The record of a finalizer, a cleanup or a weak pointer has its object's offset in the span, and its
/// pointers among these words.
const SPECIAL_OFFSET: u64 = 8;
const SPECIAL_WORDS: std::ops::Range<u64> = 2..6;
const SCHEDULER_TYPES: [&str; 3] = ["runtime.p", "runtime.m", "runtime.mPadded"];
const SMALLEST_THREAD: u64 = 512;

#[derive(Default)]
pub struct GoRoots {
    pub named: Vec<NamedRoot>,
    /// Those without a name: a stripped program's variables, and registers.
    pub others: Vec<Addr>,
    /// The addresses of the pointers that have no type.
    pub untyped: Vec<Addr>,
    /// The records of threads and of processors, in order.
    pub scheduler: Vec<Span>,
    pub tasks: Vec<SuspendedTasks>,
    /// By the number of a thread: an index in `tasks`.
    pub running: FxHashMap<usize, usize>,
    /// By the start of a stack: the part in use.
    pub live: FxHashMap<Addr, Span>,
    /// By the instructions of its frames: an index in `tasks`.
    stations: BTreeMap<Vec<Addr>, usize>,
}

impl GoRoots {
    pub fn find(walk: &mut Walk<'_>, variables: &mut Variables) -> Result<GoRoots> {
        let (program, memory, mut roots) =
            (walk.program, walk.program.memory(), GoRoots::default());
        let goroutines = program.go.goroutines(memory);
        variables.add_globals(walk);
        for (holder, target) in program.roots().filter(|(_, word)| walk.heap.find(*word).is_some())
        {
            roots.untyped.extend((!variables.names.contains_key(&holder)).then_some(holder));
            match variables.take_global(walk, holder) {
                Some(variable) => {
                    let scope = if variable.name.starts_with(RUNTIME) {
                        Scope::Internal
                    } else {
                        Scope::Static
                    };
                    roots.named.push(NamedRoot {
                        name: RootName::Variable(variable),
                        target,
                        thread: None,
                        scope,
                    });
                }
                None => roots.others.push(target),
            }
        }
        walk.run()?;
        let mut unwinder = Unwinder::default();
        for goroutine in &goroutines {
            program.dump.context.check()?;
            variables.names = FxHashMap::default();
            walk.open(goroutine.address).inspect(|open| walk.claim(*open, Role::Goroutine));
            match goroutine.status {
                Status::Finished => {}
                Status::System => roots.add_table("Go's own stacks", goroutine.stack.start),
                _ => roots.add_goroutine(
                    walk,
                    variables,
                    goroutine,
                    unwinder.unwind(program, goroutine),
                ),
            }
        }
        walk.run()?;
        program
            .go
            .spans
            .iter()
            .filter(|span| !span.is_manual)
            .for_each(|span| roots.add_specials(walk, span));
        walk.run()?;
        Ok(roots)
    }

    /// A timer or a goroutine points at those, and would hold all others through them.
    pub fn find_scheduler(&mut self, heap: &Heap, labels: &Labels) {
        let is_wanted: Vec<bool> =
            labels.types().iter().map(|it| SCHEDULER_TYPES.contains(&&*it.name)).collect();
        let runs = heap.runs().iter().filter(|placed| placed.run.size(0) >= SMALLEST_THREAD);
        let records = runs
            .flat_map(|placed| placed.blocks())
            .filter(|it| is_wanted[labels.type_of(it.id).index()]);
        self.scheduler = records.map(|block| block.span).collect();
        self.scheduler.clone().iter().for_each(|span| self.add_table("Go's scheduler", span.start));
    }

    /// The compiler keeps no name for many locals. Their types at least tell them apart.
    pub fn tell_locals_by_type(&mut self, heap: &Heap, labels: &Labels) {
        let (nameless, mut steps) = ([Segment::field(LOCALS)], FxHashMap::default());
        for root in &mut self.named {
            if let RootName::Variable(variable) = &mut root.name
                && variable.field.segments() == nameless
                && let Some(name) =
                    heap.find(root.target).and_then(|id| labels.name(labels.type_of(id)))
            {
                let step = || GO.step([Segment::field(LOCALS), Segment::Named(name.into())]);
                variable.field = steps.entry(name).or_insert_with(step).clone();
            }
        }
    }

    /// They keep what they would call, and not their object. A finalizer names its type.
    fn add_specials(&mut self, walk: &mut Walk<'_>, span: &HeapSpan) {
        let (program, memory) = (walk.program, walk.program.memory());
        let first = memory.word(span.record + program.go.layout.span_specials).unwrap_or(0);
        for special in chain(first, |at| memory.word(at)) {
            let offset = memory.u16(special.wrapping_add(SPECIAL_OFFSET)).unwrap_or(0);
            for word in SPECIAL_WORDS.filter_map(|index| memory.word_at(special, index)) {
                if walk.heap.find(word).is_some() {
                    self.add_table("Go's finalizers", word);
                } else if program.module_of_type(word).is_some()
                    && let Some(ty) = walk.types.described(program, word)
                    && matches!(walk.types[ty].shape, Shape::Pointer(_))
                {
                    walk.follow(ty, span.pages.start + u64::from(offset), None, None);
                }
            }
        }
    }

    fn add_table(&mut self, name: &'static str, target: Addr) {
        self.named.push(NamedRoot {
            name: RootName::Table(name),
            target,
            thread: None,
            scope: Scope::Internal,
        });
    }

    fn add_goroutine(
        &mut self,
        walk: &mut Walk<'_>,
        variables: &mut Variables,
        goroutine: &Goroutine,
        own: Unwound,
    ) {
        let (program, thread) = (walk.program, own.thread);
        variables.add_locals(walk, &own);
        let key = told(&own).map(|frame| frame.site.instruction).collect();
        let station = *self.stations.entry(key).or_insert_with(|| {
            self.tasks.push(SuspendedTasks {
                noun: "goroutine",
                frames: frames(&own),
                tasks: Vec::new(),
            });
            self.tasks.len() - 1
        });
        let frames = &self.tasks[station].frames;
        let nearest =
            frames.iter().rev().max_by_key(|it| it.author).filter(|it| it.author > Author::Runtime);
        let entry = frames.iter().rev().nth(1).map(|it| &it.function);
        let nearest = nearest.map(|it| &it.function).or(entry).map_or("goroutine", String::as_str);
        let part = |function: &str, field: &'static str| Variable {
            name: function.into(),
            field: GO.step([Segment::field(field)]),
        };
        let scope = if nearest.starts_with(RUNTIME) { Scope::Internal } else { Scope::Frame };
        let mut held = [goroutine.stack.start, goroutine.address]
            .map(|at| (part(nearest, STACK), at, scope))
            .to_vec();
        // The standard library mostly borrows from its callers.
        let go_root = go_root(&own);
        let owns = |(name, place): &(String, String)| {
            Some(name) == entry || author(name, place, go_root) > Author::Runtime
        };
        let mut nameless = Vec::new();
        for holder in own.holders.iter().rev() {
            let target = program
                .memory()
                .word(*holder)
                .filter(|it| walk.heap.find(*it).is_some() && walk.is_in_an_object(*it));
            let Some(target) = target else { continue };
            let frame =
                Span::search(&own.frames, *holder, |frame| frame.span).map(|at| &own.frames[at]);
            let scope = if frame.is_none_or(|it| it.site.places.iter().any(owns)) {
                scope
            } else {
                Scope::Borrowing
            };
            match variables.names.remove(holder) {
                Some(variable) if !variable.name.starts_with(RUNTIME) => {
                    held.push((variable, target, scope))
                }
                known => {
                    self.untyped.extend(known.is_none().then_some(*holder));
                    let function =
                        frame.and_then(|it| it.site.places.last()).map(|(name, _)| name.as_str());
                    let function = function.filter(|name| !name.starts_with(RUNTIME));
                    nameless.push((part(function.unwrap_or(nearest), LOCALS), target, scope));
                }
            }
        }
        held.append(&mut nameless);
        self.tasks[station].tasks.push(held.iter().map(|(_, target, _)| *target).collect());
        self.named.extend(held.into_iter().map(|(it, target, scope)| NamedRoot {
            name: RootName::Variable(it),
            target,
            thread: None,
            scope,
        }));
        self.live.insert(goroutine.stack.start, own.live);
        self.running.extend(thread.map(|number| (number, station)));
        if goroutine.status == Status::Running {
            let threads =
                program.dump.threads.iter().filter(|it| thread.is_none_or(|own| own == it.number));
            self.others.extend(threads.flat_map(|it| it.registers.iter().chain(&it.vector_words)));
        }
    }
}
