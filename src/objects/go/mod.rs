//! The model of Go. References come from the collector's masks, so they need no type and no symbol.

mod discovery;
mod fields;
mod functions;
mod goroutines;
mod lookup;
mod maps;
mod masks;
mod open;
mod print;
mod program;
mod roles;
mod roots;
mod state;
mod stations;
mod steps;
mod types;
mod variables;
mod walk;

pub use fields::GO;
use masks::PointerMasks;
use program::Program;
use roles::{Role, Roles};
use roots::GoRoots;
use state::GoModel;
use variables::Variables;
use walk::Walk;

use super::{
    Capabilities, Collector, Fact, GarbageReport, Hold, Labels, ObjectModel, ProcessImage, Reach,
    References, Roots, RuntimeFrame, SuspendedTasks, Tasks, TypeId,
};
use crate::allocators::Allocator;
use crate::base::{Addr, BitSet, Caveat, Result, Span};
use crate::dump::Thread;
use crate::heap::Block;
use crate::notation::{Language, Step};
use crate::runtimes::go;

pub(super) fn recognise(
    image: &ProcessImage,
    labels: &mut Labels,
    caveats: &mut Vec<Caveat>,
) -> Result<Option<Box<dyn ObjectModel>>> {
    let heap = &image.heap;
    let runtime = heap.has(Allocator::Go).then(|| go::find(&image.dump).find_map(Result::ok));
    let Some(runtime) = runtime.flatten() else { return Ok(None) };
    let program = Program::new(&image.dump, &image.symbols, runtime);
    match program.modules.first() {
        None => caveats.push(Caveat::Missing("Go's variables were not found, so what they hold passes for garbage".into())),
        Some(module) if program.bytes(module.index.start, 8).is_none() => caveats.push(Caveat::Warning(
            "without the program's binary Go's objects have no types and its goroutines no names, and some garbage counts as live".into(),
        )),
        Some(_) => {}
    }
    let is_its_own = |allocator| matches!(allocator, Allocator::Go | Allocator::GoStacks);
    let neighbours =
        heap.runs().chunk_by(|a, b| is_its_own(a.allocator) == is_its_own(b.allocator));
    let foreign = neighbours.filter(|runs| !is_its_own(runs[0].allocator));
    let foreign = foreign
        .map(|runs| Span::new(runs[0].run.span().start, runs[runs.len() - 1].run.span().end));
    let roles = Roles::new(labels, foreign.collect());
    let (masks, mut variables) = (PointerMasks::new(&program), Variables::default());
    let mut walk = Walk::new(&program, heap, labels, roles);
    for placed in heap.runs().iter().filter(|placed| is_its_own(placed.allocator)) {
        let span = program.go.span_at(placed.run.span().start);
        let role = if placed.allocator == Allocator::Go { Role::Unknown } else { Role::Stack };
        let has_pointers = span.is_some_and(|span| span.has_pointers && !span.is_manual);
        let label = walk.roles.label(walk.labels, &walk.types, role, has_pointers);
        let slots = walk.labels.column[placed.first as usize..].iter_mut().zip(&*placed.run.states);
        slots.filter(|(_, state)| !state.is_free()).for_each(|(slot, _)| *slot = label.0);
    }
    let mut roots = GoRoots::find(&mut walk, &mut variables)?;
    walk.discover(&masks, &roots.untyped)?;
    roots.find_scheduler(heap, walk.labels);
    roots.tell_locals_by_type(heap, walk.labels);
    let Walk { types, roles, lengths, .. } = walk;
    let (heap, variables) = (heap.clone(), variables.values);
    Ok(Some(Box::new(GoModel { program, heap, masks, types, roles, lengths, variables, roots })))
}

impl GoModel {
    /// C's addresses are also kept as numbers, and as pointers that the masks leave out. Without PIE they
    /// are small, so many numbers lead into a block by chance.
    fn add_foreign(&self, span: Span, out: &mut References) {
        out.exact.retain(|(pointer, _)| !self.roles.may_be_foreign(*pointer));
        let words = self.program.memory().view(span).words();
        for (holder, word) in words.filter(|(_, word)| self.roles.may_be_foreign(*word)) {
            match self.heap.block_at(word) {
                Some(block) if block.span.start == word => out.blind.push(Span::sized(holder, 8)),
                _ => out.exact.push((word, Hold::Doubtful)),
            }
        }
    }
}

impl ObjectModel for GoModel {
    fn language(&self) -> &'static Language {
        &GO
    }

    fn roots(&self, _: &Labels, out: &mut Roots) {
        out.named.extend(self.roots.named.iter().cloned());
    }

    fn references(&self, _: &Labels, block: Block, kind: TypeId, out: &mut References) {
        let Some((role, has_pointers)) = self.roles.of(kind) else { return };
        if has_pointers {
            self.masks.each(&self.program, block.span, |_, pointer| {
                let is_borrowed =
                    Span::search(&self.roots.scheduler, pointer, |span| *span).is_some();
                out.exact.push((pointer, if is_borrowed { Hold::Weak } else { Hold::Owning }))
            });
        }
        if !self.roles.foreign.is_empty() {
            let live = || self.roots.live.get(&block.span.start).copied().unwrap_or_default();
            self.add_foreign(if role == Role::Stack { live() } else { block.span }, out);
        }
    }

    /// Go lets no other code keep a pointer to an object that it does not hold itself.
    fn judge(&self, _: &Labels, holder: Addr, _: Addr, _: Block) -> Option<Hold> {
        self.program.is_root(holder).then_some(Hold::Owning)
    }

    fn step(&self, labels: &Labels, chain: &[Block], at: usize) -> Option<Step> {
        self.name_edge(labels, chain[at], *chain.get(at + 1)?)
    }

    fn step_to_many(&self, labels: &Labels, container: Block, kind: TypeId) -> Option<Step> {
        self.name_edges(labels, container, kind)
    }

    fn length(&self, labels: &Labels, block: Block) -> Option<u64> {
        self.length_of(labels, block)
    }

    fn facts(&self, labels: &Labels, block: Block) -> Vec<Fact> {
        self.facts_of(labels, block).into_iter().collect()
    }

    fn capabilities(&self) -> Capabilities<'_> {
        Capabilities {
            declared: Some(self),
            collector: Some(self),
            tasks: Some(self),
            ..Capabilities::default()
        }
    }
}

impl Collector for GoModel {
    fn garbage(&self, _: &Labels, _: &BitSet, reach: &dyn Reach) -> Result<GarbageReport> {
        let named = self.roots.named.iter().map(|root| root.target);
        let roots: Vec<Addr> = named.chain(self.roots.others.iter().copied()).collect();
        Ok(GarbageReport {
            objects: reach.unmarked(Allocator::Go, &roots)?,
            ..GarbageReport::default()
        })
    }
}

impl Tasks for GoModel {
    fn frames(&self, thread: &Thread) -> Vec<RuntimeFrame> {
        let station = self.roots.running.get(&thread.number);
        station.map(|at| self.roots.tasks[*at].frames.clone()).unwrap_or_default()
    }

    fn suspended(&self, _: &Labels) -> Result<Vec<SuspendedTasks>> {
        Ok(self.roots.tasks.clone())
    }
}
