//! Threads and a runtime's own tasks, grouped by where they wait, with what they hold.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::retainers::Holders;
use super::{Station, Subject, Table, Topic};
use crate::base::{Order, Result, Totals};
use crate::dump::Thread;
use crate::graph::{Anchor, Holder, Node, Tier};
use crate::notation::{Language, NATIVE};
use crate::objects::{Author, RuntimeFrame};
use crate::snapshot::Snapshot;
use crate::symbols;

/// A task is looked for among so many dominators of another.
const DEEPEST_NESTING: usize = 32;

/// The nodes that tasks point at, each with the group and the key of the first task, and whether
/// another has it too.
#[derive(Default)]
struct Claims(FxHashMap<Node, (usize, u64, bool)>);

impl Claims {
    fn add(&mut self, node: Node, group: usize, task: u64) {
        let (_, first, is_shared) = self.0.entry(node).or_insert((group, task, false));
        *is_shared |= *first != task;
    }

    /// Each with its group.
    fn unshared(self) -> FxHashMap<Node, usize> {
        self.0.into_iter().filter(|(_, it)| !it.2).map(|(node, it)| (node, it.0)).collect()
    }
}

pub fn summarize(snapshot: &Snapshot) -> Result<Table> {
    let groups = by_station(Holders::of(snapshot)?, 0)?.into_iter();
    Ok(Table::merged(
        Topic::Tasks,
        groups.map(|(station, totals)| (Subject::Tasks(station), totals)),
    ))
}

/// Largest first. The count is of tasks. The bytes are what each alone holds, less the tasks in that.
/// Unwinding takes time, so there are no threads unless the process has `fewest_threads`.
pub fn by_station(holders: Holders<'_>, fewest_threads: usize) -> Result<Vec<(Station, Totals)>> {
    let (image, objects, ownership) =
        (holders.paths.image, holders.paths.objects, holders.paths.ownership);
    let (mut groups, mut claims) = (Vec::new(), Claims::default());
    for (language, model) in objects.offering(|it| it.tasks) {
        for alike in model.suspended(&objects.labels)? {
            let Some(station) = station(language, alike.noun, &alike.frames) else { continue };
            for task in &alike.tasks {
                let nodes = task.iter().filter_map(|at| ownership.node(image.heap.find(*at)?));
                // Its locals may be globals too.
                let own = nodes
                    .enumerate()
                    .filter(|(at, node)| *at == 0 || is_held_by_task(holders, task[0], *node));
                own.for_each(|(_, node)| claims.add(node, groups.len(), task[0]));
            }
            groups.push((station, Totals { count: alike.tasks.len() as u64, bytes: 0 }));
        }
    }
    if image.dump.threads.len() >= fewest_threads {
        let first = groups.len();
        for thread in &image.dump.threads {
            image.context().check()?;
            groups.push((thread_station(holders, thread), Totals::one(0)));
        }
        for stack in &image.ranges.stacks {
            let live = Totals { count: 0, bytes: stack.live.len() };
            stack.thread.inspect(|index| groups[first + index].1 += live);
        }
        for anchor in &holders.graph.anchors {
            let node = || ownership.node(anchor.target).filter(|node| is_local(holders, *node));
            if let Some((index, node)) =
                thread_of(holders, anchor).and_then(|it| Some((it, node()?)))
            {
                claims.add(node, first + index, index as u64);
            }
        }
    }
    let claims = claims.unshared();
    for (node, group) in &claims {
        let bytes = holders.retention.retained(*node).bytes;
        groups[*group].1.bytes = groups[*group].1.bytes.wrapping_add(bytes);
        let above = std::iter::successors(Some(*node), |at| {
            (*at != Node::TOP).then(|| holders.paths.ownership.dominator(*at))
        });
        if let Some(outer) = above.skip(1).take(DEEPEST_NESTING).find_map(|at| claims.get(&at)) {
            groups[*outer].1.bytes = groups[*outer].1.bytes.wrapping_sub(bytes);
        }
    }
    let mut merged = BTreeMap::<Station, Totals>::new();
    groups.into_iter().for_each(|(station, totals)| *merged.entry(station).or_default() += totals);
    let mut merged: Vec<_> = merged.into_iter().collect();
    merged.order_by_key(|(_, totals)| Reverse(totals.bytes));
    Ok(merged)
}

/// Whether a frame is the first to hold it.
fn is_local(holders: Holders<'_>, node: Node) -> bool {
    let ownership = holders.paths.ownership;
    matches!(ownership.tier(node), Tier::Frames | Tier::Locals | Tier::Transient)
        && ownership.root(ownership.parent(node)).is_some()
}

/// Whether it is a local, or the object through which the task at `own` is reached.
fn is_held_by_task(holders: Holders<'_>, own: u64, node: Node) -> bool {
    let (heap, ownership) = (&holders.paths.image.heap, holders.paths.ownership);
    let own = heap.find(own).and_then(|id| ownership.node(id));
    is_local(holders, node) || own.is_some_and(|own| holders.paths.ownership.dominator(own) == node)
}

/// An index in the threads.
fn thread_of(holders: Holders<'_>, anchor: &Anchor) -> Option<usize> {
    let image = holders.paths.image;
    match anchor.holder {
        Holder::Named(index) => holders.graph.named[index as usize].thread?.checked_sub(1),
        Holder::Register { thread, .. } => Some(thread as usize),
        Holder::Memory(address) => image.ranges.thread_at(address),
        Holder::Allocator => None,
    }
}

fn thread_station(holders: Holders<'_>, thread: &Thread) -> Station {
    const NOUN: &str = "thread";
    let (image, mut models) = (holders.paths.image, holders.paths.objects.offering(|it| it.tasks));
    let native = || {
        let frames = image.symbols.frames(thread).into_iter().map(|frame| {
            let is_own =
                image.dump.module_at(frame.instruction).filter(|it| !symbols::is_runtime(it));
            let author = is_own.map_or(Author::Runtime, |it| {
                if it.is_executable { Author::Program } else { Author::Library }
            });
            RuntimeFrame {
                function: frame.function,
                location: String::new(),
                locals: Vec::new(),
                author,
            }
        });
        station(&NATIVE, NOUN, &frames.collect::<Vec<_>>())
    };
    let unknown = || Station {
        language: &NATIVE,
        noun: NOUN,
        function: "?".into(),
        location: None,
        inside: None,
    };
    models
        .find_map(|(language, model)| station(language, NOUN, &model.frames(thread)))
        .or_else(native)
        .unwrap_or_else(unknown)
}

fn file_of(frame: &RuntimeFrame) -> Option<&str> {
    Some(frame.location.rsplit_once(':')?.0)
}

/// `frames` are innermost first.
fn station(
    language: &'static Language,
    noun: &'static str,
    frames: &[RuntimeFrame],
) -> Option<Station> {
    let (innermost, outermost) = (frames.first()?, frames.last()?);
    let nearest = match frames.iter().rev().max_by_key(|frame| frame.author)? {
        // The runtime's own code waits alike everywhere, so what started the task tells more.
        frame if frame.author == Author::Runtime => {
            frames.iter().rfind(|it| file_of(it) != file_of(outermost)).unwrap_or(frame)
        }
        frame => frame,
    };
    Some(Station {
        language,
        noun,
        function: nearest.function.clone(),
        location: Some(nearest.location.clone()).filter(|it| !it.is_empty()),
        inside: (nearest.function != innermost.function).then(|| innermost.function.clone()),
    })
}
