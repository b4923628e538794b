//! Sorts leaks, or garbage, by their likely cause.
//!
//! Heads of one type have one cause. Those without a type go by the text that they start with, else
//! by the first static address in them, else by their size.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::cycles::{Cycle, Family};
use super::gather::{ClueGatherer, library_at};
use super::lead::{Clues, Lead};
use super::text::{LONGEST_HEADER, mark, text_in};
use super::traces::last_holders;
use crate::base::{Addr, BitSet, Order, Result, Span, Totals};
use crate::graph::{Edges, LeakGroup};
use crate::heap::Block;
use crate::notation::Language;
use crate::objects::{LeakCause, Objects, ProcessImage, TypeId};

/// So much of a head is searched for its mark.
const MARKED_BYTES: u64 = 96;
/// A mark that fewer than this share of the heads have is chance. So are all beyond this many.
const SHARE_OF_A_MARK: u64 = 100;
const MOST_CLASSES: usize = 1 << 14;
/// So many sizes, each with less than this share of the heads and of the bytes, are one cause.
const MANY_SIZES: usize = 8;
const SHARE_OF_A_SIZE: u64 = 10;
/// Between so many heads and twice that speak for a cluster.
const WITNESSES: usize = 16;
/// So many clusters get a lead, and so many a search for a cycle.
const MOST_LEADS: usize = 24;
const MOST_SEARCHED: usize = 6;
/// Looking for traces reads every free block.
const SMALLEST_TRACED: u64 = 256 << 10;

/// Leaks, or garbage, with one likely cause.
#[derive(Clone, Debug)]
pub struct Cluster {
    key: Key,
    pub totals: Totals,
    pub heads: u64,
    pub example: Addr,
    pub kind: HeadKind,
    pub language: &'static Language,
    pub cause: LeakCause,
    pub cycle: Option<Cycle>,
    pub clues: Clues,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HeadKind {
    /// Those without a type may be text.
    pub type_name: Option<String>,
    pub is_text: bool,
    /// The sizes of the smallest and of the largest.
    pub sizes: [u64; 2],
}

/// It matches across cores.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Key {
    Cycle(String, Option<String>),
    Type(String),
    /// A module and an offset.
    Static(Option<String>),
    Other(Mark, u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Mark {
    None,
    Type(TypeId),
    /// See [`mark`]; 0 is any text.
    Text(u32),
    Static(Addr),
}

/// The heads of one mark and size.
struct Class {
    totals: Totals,
    heads: u64,
    first: Addr,
    sizes: [u64; 2],
    /// One head in every `stride`, and the one that leads most.
    sample: Vec<LeakGroup>,
    stride: u64,
    largest: LeakGroup,
}

impl Class {
    fn empty(group: LeakGroup, head: Block) -> Class {
        let (totals, heads, sample) = Default::default();
        let (first, sizes) = (head.span.start, [head.span.len(); 2]);
        Class { totals, heads, first, sizes, sample, stride: 1, largest: group }
    }

    fn add(&mut self, group: LeakGroup, size: u64) {
        if self.heads & (self.stride - 1) == 0 {
            self.sample.push(group);
            self.thin();
        }
        self.grow(group.totals, 1, [size; 2], group);
    }

    fn merge(&mut self, other: Class) {
        self.grow(other.totals, other.heads, other.sizes, other.largest);
        self.first = self.first.min(other.first);
        self.sample.extend(other.sample);
        self.thin();
    }

    fn grow(&mut self, totals: Totals, heads: u64, [least, most]: [u64; 2], largest: LeakGroup) {
        (self.totals, self.heads) = (self.totals + totals, self.heads + heads);
        self.sizes = [self.sizes[0].min(least), self.sizes[1].max(most)];
        if largest.totals.bytes > self.largest.totals.bytes {
            self.largest = largest;
        }
    }

    fn thin(&mut self) {
        if self.sample.len() >= 2 * WITNESSES {
            self.sample = self.sample.iter().copied().step_by(2).collect();
            self.stride = self.stride.saturating_mul(2).min(1 << 32);
        }
    }
}

impl Cluster {
    pub fn lead(&self) -> Lead {
        self.clues.lead(None, self.totals.bytes as i64)
    }

    /// What it has gained since an earlier core's clusters, and the lead for that.
    pub fn since(&self, earlier: &[Cluster]) -> Option<(Cluster, Lead)> {
        let before = earlier.iter().find(|it| it.key == self.key);
        let totals = self.totals.less(before.map(|it| it.totals).unwrap_or_default());
        let heads = self.heads.saturating_sub(before.map_or(0, |it| it.heads));
        let lead = self.clues.lead(before.map(|it| &it.clues), totals.bytes as i64);
        (totals.bytes > 0).then(|| (Cluster { totals, heads, ..self.clone() }, lead))
    }
}

/// Largest first. `lost` has the blocks of all `groups`: either leaks or garbage.
pub fn clusters(
    stages @ (image, objects, edges): (&ProcessImage, &Objects, &Edges),
    lost: &BitSet,
    groups: &mut dyn Iterator<Item = LeakGroup>,
    is_garbage: bool,
) -> Result<Vec<Cluster>> {
    let mut classes: Vec<_> =
        fold_rare_sizes(fold_rare_marks(classify(image, objects, groups)?)).into_iter().collect();
    classes.order_by_key(|(_, class)| Reverse(class.totals.bytes));
    let mut clusters = Vec::<Cluster>::new();
    for (rank, ((mark, size), class)) in classes.into_iter().enumerate() {
        image.context().check()?;
        let mut cluster = describe(image, objects, mark, size, &class);
        if rank < MOST_LEADS {
            cluster.clues = gather(ClueGatherer::new(image, objects, edges), &class);
        }
        if rank < MOST_SEARCHED && objects.offering(|it| it.collector).next().is_some() {
            let family = Family::new(stages, lost, class.typical().head);
            match family.is_overcounted() {
                _ if is_garbage => cluster.cycle = family.visible_cycle(),
                Some(true) if cluster.cause == LeakCause::NotReleased => {
                    cluster.cause = LeakCause::Overcounted
                }
                Some(false) => cluster.cycle = family.hidden_cycle(),
                _ => {}
            }
        }
        let is_clueless = cluster.cycle.is_none() && cluster.lead().names.is_empty();
        if rank == 0 && is_clueless && !is_garbage && class.totals.bytes >= SMALLEST_TRACED {
            let (kind, [least, most]) = (objects.labels.type_of(class.largest.head), class.sizes);
            let is_lost = |it: Block| {
                lost.contains(it.id.index())
                    && objects.labels.type_of(it.id) == kind
                    && (least..=most).contains(&it.span.len())
            };
            cluster.clues.add_guesses(last_holders(image, objects, &is_lost)?, class.totals.bytes);
        }
        if let Some(cycle) = &cluster.cycle {
            cluster.key = Key::Cycle(cycle.start().into(), cycle.hidden_by.clone());
        }
        // Any block of a cycle may be its head, and types may share a name.
        match clusters.iter_mut().take(MOST_LEADS).find(|it| it.key == cluster.key) {
            Some(same) => {
                (same.totals, same.heads) =
                    (same.totals + cluster.totals, same.heads + cluster.heads)
            }
            None => clusters.push(cluster),
        }
    }
    clusters.order_by_key(|cluster| Reverse(cluster.totals.bytes));
    Ok(clusters)
}

impl Class {
    /// The head of median weight, unless one leads most of all.
    fn typical(&self) -> LeakGroup {
        let mut sample = self.sample.clone();
        sample.order_by_key(|group| group.totals.bytes);
        let is_one = self.largest.totals.bytes > self.totals.bytes / 2;
        sample.get(sample.len() / 2).copied().filter(|_| !is_one).unwrap_or(self.largest)
    }
}

/// By mark, and by size where that may matter; else 0.
type Classes = BTreeMap<(Mark, u64), Class>;

fn classify(
    image: &ProcessImage,
    objects: &Objects,
    groups: &mut dyn Iterator<Item = LeakGroup>,
) -> Result<Classes> {
    let (labels, memory, mut classes) = (&objects.labels, &image.dump.memory, FxHashMap::default());
    let nameless = &labels.types()[TypeId::UNRECOGNIZED.index()].name;
    let is_named: Vec<bool> = labels.types().iter().map(|it| it.name != *nameless).collect();
    for group in groups {
        image.context().check()?;
        let (head, kind) = (image.heap.block(group.head), labels.type_of(group.head));
        let start = Span::sized(head.span.start, head.span.len().min(MARKED_BYTES));
        let text =
            || text_in(memory, start).filter(|it| it.0 < LONGEST_HEADER && group.totals.count == 1);
        let address = || {
            memory.view(start).words().map(|it| it.1).find(|it| library_at(image, *it).is_some())
        };
        let has_room = classes.len() < MOST_CLASSES;
        let key = if is_named[kind.index()] {
            (Mark::Type(kind), 0)
        } else if let Some((_, text)) = text() {
            (Mark::Text(if has_room { mark(text) } else { 0 }), 0)
        } else {
            (address().filter(|_| has_room).map_or(Mark::None, Mark::Static), head.span.len())
        };
        classes.entry(key).or_insert_with(|| Class::empty(group, head)).add(group, head.span.len());
    }
    Ok(classes.into_iter().collect())
}

fn fold_rare_marks(classes: Classes) -> Classes {
    let mut heads = BTreeMap::<Mark, u64>::new();
    let untyped = classes.iter().filter(|((mark, _), _)| !matches!(mark, Mark::Type(_)));
    untyped.for_each(|((mark, _), class)| *heads.entry(*mark).or_default() += class.heads);
    let least = (heads.values().sum::<u64>() / SHARE_OF_A_MARK).max(2);
    regroup(classes, |(mark, size), _| match mark {
        Mark::Text(_) if heads[&mark] < least => (Mark::Text(0), 0),
        Mark::Static(_) if heads[&mark] < least => (Mark::None, size),
        Mark::None => (mark, size),
        _ => (mark, 0),
    })
}

fn fold_rare_sizes(classes: Classes) -> Classes {
    let bare =
        || classes.iter().filter(|((mark, _), _)| *mark == Mark::None).map(|(_, class)| class);
    let all: Totals = bare().map(|it| Totals { count: it.heads, bytes: it.totals.bytes }).sum();
    let is_rare = |class: &Class| {
        class.heads <= all.count / SHARE_OF_A_SIZE
            && class.totals.bytes <= all.bytes / SHARE_OF_A_SIZE
    };
    let are_many = bare().filter(|class| is_rare(class)).count() >= MANY_SIZES;
    regroup(classes, |(mark, size), class| {
        (mark, if are_many && is_rare(class) { 0 } else { size })
    })
}

fn regroup(classes: Classes, rekey: impl Fn((Mark, u64), &Class) -> (Mark, u64)) -> Classes {
    let mut merged = Classes::new();
    for (key, class) in classes {
        let key = rekey(key, &class);
        match merged.get_mut(&key) {
            Some(same) => same.merge(class),
            None => drop(merged.insert(key, class)),
        }
    }
    merged
}

fn describe(
    image: &ProcessImage,
    objects: &Objects,
    mark: Mark,
    size: u64,
    class: &Class,
) -> Cluster {
    let kind = if let Mark::Type(kind) = mark { Some(kind) } else { None };
    let type_name = kind.map(|kind| objects.labels.types()[kind.index()].name.clone());
    let key = match (mark, &type_name) {
        (_, Some(name)) => Key::Type(name.clone()),
        (Mark::Static(address), _) => Key::Static(image.symbols.module_offset(address)),
        _ => Key::Other(mark, size),
    };
    let kind = kind.unwrap_or_default();
    Cluster {
        key,
        totals: class.totals,
        heads: class.heads,
        example: class.first,
        kind: HeadKind { type_name, is_text: matches!(mark, Mark::Text(_)), sizes: class.sizes },
        language: objects.language(kind),
        cause: objects.model(kind).map_or(LeakCause::NotFreed, |model| model.leak_cause(kind)),
        cycle: None,
        clues: Clues::default(),
    }
}

fn gather(mut gatherer: ClueGatherer<'_>, class: &Class) -> Clues {
    let others = || class.sample.iter().filter(|it| it.head != class.largest.head);
    let rest = class.totals.less(class.largest.totals).bytes as f64;
    let scale = rest / others().map(|it| it.totals.bytes as f64).sum::<f64>().max(1.0);
    // The last are the likeliest to be new.
    others().rev().for_each(|it| gatherer.add_head(it.head, it.totals.bytes as f64 * scale));
    gatherer.add_head(class.largest.head, class.largest.totals.bytes as f64);
    gatherer.finish()
}
