//! All that Go's collector starts from, and where each goroutine waits.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::fields::GO;
use super::goroutines::{Frame, Unwinder, Unwound};
use super::roles::Role;
use super::variables::{LOCALS, Variables};
use super::walk::Walk;
use crate::base::{Addr, Result, Span, chain};
use crate::heap::Heap;
use crate::notation::Segment;
use crate::objects::{Author, Labels, NamedRoot, RootName, RuntimeFrame, Scope, SuspendedTasks};
use crate::runtimes::go::{Goroutine, Status};
use crate::symbols::Variable;

const STACK: &str = "<stack>";
/// The record of a finalizer, a cleanup or a weak pointer has its pointers among these words.
const SPECIAL_WORDS: std::ops::Range<u64> = 2..6;
const RUNTIME: &str = "runtime.";
/// So many frames at either end of a deep stack tell where it waits.
const TOLD_FRAMES: usize = 32;

#[derive(Default)]
pub struct GoRoots {
    pub named: Vec<NamedRoot>,
    /// Those without a name: a stripped program's variables, and registers.
    pub others: Vec<Addr>,
    /// The addresses of the pointers that have no type.
    pub untyped: Vec<Addr>,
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
        let spans = program.go.spans.iter().filter(|span| !span.is_manual);
        let lists =
            spans.filter_map(|span| memory.word(span.record + program.go.layout.span_specials));
        for special in
            lists.filter(|first| *first != 0).flat_map(|first| chain(first, |at| memory.word(at)))
        {
            let words = SPECIAL_WORDS.filter_map(|index| memory.word_at(special, index));
            words
                .filter(|word| walk.heap.find(*word).is_some())
                .for_each(|it| roots.add_table("Go's finalizers", it));
        }
        Ok(roots)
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
        let nearest = nearest.or(frames.iter().rev().nth(1)).map_or("goroutine", |it| &it.function);
        let part = |function: &str, field: &'static str| Variable {
            name: function.into(),
            field: GO.step([Segment::field(field)]),
        };
        let mut held = vec![
            (part(nearest, STACK), goroutine.stack.start),
            (part(nearest, STACK), goroutine.address),
        ];
        let mut nameless = Vec::new();
        for holder in own.holders.iter().rev() {
            let target = program
                .memory()
                .word(*holder)
                .filter(|it| walk.heap.find(*it).is_some() && walk.is_in_an_object(*it));
            let Some(target) = target else { continue };
            match variables.names.remove(holder) {
                Some(variable) if !variable.name.starts_with(RUNTIME) => {
                    held.push((variable, target))
                }
                known => {
                    self.untyped.extend(known.is_none().then_some(*holder));
                    let frame = Span::search(&own.frames, *holder, |frame| frame.span)
                        .map(|at| &own.frames[at]);
                    let function =
                        frame.and_then(|it| it.site.places.last()).map(|(name, _)| name.as_str());
                    let function =
                        function.filter(|name| !name.starts_with(RUNTIME) && !is_wrapper(name));
                    nameless.push((part(function.unwrap_or(nearest), LOCALS), target));
                }
            }
        }
        held.append(&mut nameless);
        let scope = if nearest.starts_with(RUNTIME) { Scope::Internal } else { Scope::Frame };
        self.tasks[station].tasks.push(held.iter().map(|(_, target)| *target).collect());
        self.named.extend(held.into_iter().map(|(it, target)| NamedRoot {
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

/// What the compiler puts around the call in a `go` or `defer` statement.
fn is_wrapper(function: &str) -> bool {
    function.contains(".gowrap") || function.contains(".deferwrap")
}

fn told(own: &Unwound) -> impl Iterator<Item = &Frame> {
    let is_told = |at: usize| at < TOLD_FRAMES || own.frames.len() - at <= TOLD_FRAMES;
    own.frames.iter().enumerate().filter(move |(at, _)| is_told(*at)).map(|(_, frame)| frame)
}

/// Innermost first. Of the runtime's frames there, the outermost says what it waits for.
fn frames(own: &Unwound) -> Vec<RuntimeFrame> {
    let places: Vec<_> =
        told(own).flat_map(|frame| &frame.site.places).filter(|it| !is_wrapper(&it.0)).collect();
    let go_root = places.last().and_then(|(_, file)| Some(file.rsplit_once("runtime/")?.0));
    let inner = places.iter().take_while(|(name, _)| name.starts_with(RUNTIME)).count();
    let skipped =
        if inner == places.len() { inner.saturating_sub(2) } else { inner.saturating_sub(1) };
    let frame = |(function, location): &(String, String)| RuntimeFrame {
        author: author(function, location, go_root.unwrap_or_default()),
        function: function.clone(),
        location: location.clone(),
        locals: Vec::new(),
    };
    let unknown = ("?".into(), String::new());
    places
        .iter()
        .skip(skipped)
        .copied()
        .chain(places.is_empty().then_some(&unknown))
        .map(frame)
        .collect()
}

/// `go_root` is the folder of the standard library's source, which `-trimpath` leaves empty.
fn author(function: &str, location: &str, go_root: &str) -> Author {
    let is_standard = match go_root {
        "" => location
            .split_once('/')
            .is_some_and(|(first, _)| !first.is_empty() && !first.contains('.')),
        _ => location.starts_with(go_root),
    };
    if function.starts_with("main.") {
        Author::Program
    } else if is_standard {
        Author::Runtime
    } else if location.contains("@v") || location.contains("/vendor/") {
        Author::Library
    } else {
        Author::Program
    }
}
