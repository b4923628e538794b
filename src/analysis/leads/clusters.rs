//! Sorts leaks, or garbage, by their likely cause.

use std::cmp::Reverse;

use super::classes::{Class, Mark, sort_heads};
use super::cycles::{Cycle, Family};
use super::gather::ClueGatherer;
use super::lead::{Clues, Lead};
use super::traces::last_holders;
use crate::base::{Addr, BitSet, Order, Result, Totals};
use crate::graph::{Edges, LeakGroup};
use crate::heap::{AllocId, Block};
use crate::notation::Language;
use crate::objects::{LeakCause, Objects, ProcessImage, TypeKind};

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

/// Those that gained, each with only its gain. Largest first.
pub fn grown(before: &[Cluster], after: &[Cluster]) -> Vec<(Cluster, Lead)> {
    let mut grown: Vec<_> = after.iter().filter_map(|cluster| cluster.since(before)).collect();
    grown.order_by_key(|(cluster, _)| Reverse(cluster.totals.bytes));
    grown
}

/// Largest first. `lost` has the blocks of all `groups`: either leaks or garbage.
pub fn clusters(
    stages @ (image, objects, edges): (&ProcessImage, &Objects, &Edges),
    lost: &BitSet,
    groups: &mut dyn Iterator<Item = LeakGroup>,
    is_garbage: bool,
) -> Result<Vec<Cluster>> {
    let classes = sort_heads(image, objects, groups)?;
    let mut clusters = Vec::<Cluster>::new();
    for (rank, ((mark, size), class)) in classes.into_iter().enumerate() {
        image.context().check()?;
        let mut cluster = describe(image, objects, mark, size, &class);
        if rank < MOST_LEADS {
            cluster.clues = gather(ClueGatherer::new(image, objects, edges), &class);
        }
        if rank < MOST_SEARCHED && objects.offering(|it| it.counts).next().is_some() {
            let family = Family::new(stages, lost, class.typical().head);
            match family.is_overcounted() {
                // A tracing collector's garbage needs no cycle.
                _ if is_garbage && is_traced(objects, class.typical().head) => {}
                _ if is_garbage => cluster.cycle = family.visible_cycle(),
                Some(true) if cluster.cause == LeakCause::NotReleased => {
                    cluster.cause = LeakCause::Overcounted
                }
                Some(false) => cluster.cycle = family.hidden_cycle(),
                _ => {}
            }
        }
        let is_declared = objects.native_declarations().is_some();
        if rank < MOST_SEARCHED && is_declared && !is_garbage && cluster.cycle.is_none() {
            cluster.cycle = Family::new(stages, lost, class.typical().head).counted_cycle();
        }
        let is_clueless = cluster.cycle.is_none() && cluster.lead().names.is_empty();
        if rank == 0 && is_clueless && !is_garbage && class.totals.bytes >= SMALLEST_TRACED {
            let (kind, [least, most]) = (objects.labels.type_of(class.largest.head), class.sizes);
            let is_lost = |it: Block| {
                lost.contains(it.id.index())
                    && objects.labels.type_of(it.id) == kind
                    && (least..=most).contains(&it.span.len())
            };
            let is_a_record = objects.labels.types()[kind.index()].kind == TypeKind::Record;
            cluster.clues.add_guesses(
                last_holders(image, objects, is_a_record, &is_lost)?,
                class.totals.bytes,
            );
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

fn is_traced(objects: &Objects, id: AllocId) -> bool {
    let offered = objects.model_of(id).map(|model| model.capabilities()).unwrap_or_default();
    offered.collector.is_some() && offered.counts.is_none()
}

fn describe(
    image: &ProcessImage,
    objects: &Objects,
    mark: Mark,
    size: u64,
    class: &Class,
) -> Cluster {
    let kind = if let Mark::Type(kind) = mark { Some(kind) } else { None };
    let type_name: Option<String> =
        kind.map(|kind| objects.labels.types()[kind.index()].name.as_str().into());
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
