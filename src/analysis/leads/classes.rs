//! Sorts the heads of leaks by a quick look at each.
//!
//! Heads of one type are alike. Those without a type go by the text that they start with, else by
//! the first static address in them, else by their size.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::gather::library_at;
use super::text::{LONGEST_HEADER, mark, text_in};
use crate::base::{Addr, Order, Result, Span, Totals};
use crate::graph::LeakGroup;
use crate::heap::Block;
use crate::objects::{Objects, ProcessImage, TypeId};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Mark {
    None,
    Type(TypeId),
    /// See [`mark`]; 0 is any text.
    Text(u32),
    Static(Addr),
}

/// The heads of one mark and size.
pub(super) struct Class {
    pub totals: Totals,
    pub heads: u64,
    pub first: Addr,
    pub sizes: [u64; 2],
    /// One head in every `stride`, and the one that leads most.
    pub sample: Vec<LeakGroup>,
    stride: u64,
    pub largest: LeakGroup,
}

impl Class {
    /// The head of median weight, unless one leads most of all.
    pub fn typical(&self) -> LeakGroup {
        let mut sample = self.sample.clone();
        sample.order_by_key(|group| group.totals.bytes);
        let is_one = self.largest.totals.bytes > self.totals.bytes / 2;
        sample.get(sample.len() / 2).copied().filter(|_| !is_one).unwrap_or(self.largest)
    }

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

/// Largest first, each with its mark, and its size if that tells it from others; else 0.
pub(super) fn sort_heads(
    image: &ProcessImage,
    objects: &Objects,
    groups: &mut dyn Iterator<Item = LeakGroup>,
) -> Result<Vec<((Mark, u64), Class)>> {
    let mut classes =
        Vec::from_iter(fold_rare_sizes(fold_rare_marks(classify(image, objects, groups)?)));
    classes.order_by_key(|(_, class)| Reverse(class.totals.bytes));
    Ok(classes)
}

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
