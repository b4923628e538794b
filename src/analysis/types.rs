//! Used memory by type. An object's private storage counts towards the object.

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::retainers::Holders;
use super::size_census::SizeCensus;
use super::{Row, Subject, Table, Topic, share};
use crate::base::machine::{SCATTER_LEAD, prefetch_item};
use crate::base::{BitSet, Column, Result, Totals, parallel};
use crate::graph::Node;
use crate::heap::AllocId;
use crate::notation::sizes::{self, SizeClass};
use crate::objects::{TypeKind, TypeName};

/// A kind is an index in [`Kinds::names`]. Its flags say that the block is storage, or that it is
/// storage which an object of that kind has taken over.
const UNRECOGNIZED: u32 = 0;
const STORAGE: u32 = 1 << 31;
const ABSORBED: u32 = 1 << 30;
const KIND: u32 = ABSORBED - 1;
/// The memory of [`Lineages`] is emptied at this size.
const MOST_REMEMBERED: usize = 1 << 20;
/// So many of the steps from one standing to the next are at hand.
const RECENT: usize = 1 << 12;
const NODES_AT_A_TIME: usize = 1 << 16;

/// Of all used blocks, or only of those that `under` has.
pub fn table(holders: Holders<'_>, under: Option<&BitSet>) -> Result<Table> {
    let kinds = Kinds::new(holders, under);
    let by_node = || {
        let mut column = kinds.by_node(holders)?;
        let mut census = Census::new(kinds.names.len());
        census.take(holders, &mut column);
        Result::<_>::Ok((column, census))
    };
    let (by_node, by_size) = parallel::join(by_node, || kinds.tally_unrecognized(holders));
    let (column, Census { mut totals, retained, standings, .. }) = by_node?;
    totals[UNRECOGNIZED as usize] = Totals::default();
    totals.extend(by_size?);
    let away = share::absences(holders.paths.image).map(|blocks| {
        let mut away = vec![0; totals.len()];
        for (block, bytes) in blocks.filter(|(block, _)| kinds.is_wanted(block.id)) {
            let node = holders.paths.ownership.node(block.id).unwrap_or(Node::TOP);
            away[match standings[column[node.index()] as usize].kind & KIND {
                UNRECOGNIZED => kinds.names.len() + SizeClass::of(block.span.len()).index(),
                kind => kind as usize,
            }] += bytes;
        }
        away
    });
    let known = kinds.names.iter().map(|name| Subject::Name((*name).clone()));
    let subjects = known.chain(SizeClass::all().map(|class| Subject::Unrecognized(Some(class))));
    let rows = subjects.zip(totals).enumerate().map(|(index, (subject, totals))| {
        let mut row = Row::new(subject, totals);
        row.details.retained = retained.get(index).copied();
        row.details.resident = away.as_ref().map(|away| totals.bytes.saturating_sub(away[index]));
        row
    });
    Ok(Table::new(Topic::Types, rows.filter(|row| row.totals.count > 0)))
}

/// Types of one name are one kind.
struct Kinds<'a> {
    names: Vec<&'a TypeName>,
    /// By [`crate::objects::TypeId`].
    of_type: Vec<u32>,
    under: Option<&'a BitSet>,
}

impl<'a> Kinds<'a> {
    fn new(holders: Holders<'a>, under: Option<&'a BitSet>) -> Kinds<'a> {
        let (types, mut names) = (holders.paths.objects.labels.types(), Vec::new());
        let mut kinds = FxHashMap::with_capacity_and_hasher(types.len(), FxBuildHasher);
        let of_type = types.iter().map(|info| {
            let kind = *kinds.entry(info.name.key()).or_insert_with(|| {
                names.push(&info.name);
                names.len() as u32 - 1
            });
            if info.kind == TypeKind::Storage { kind | STORAGE } else { kind }
        });
        Kinds { of_type: of_type.collect(), names, under }
    }

    #[inline(always)]
    fn is_wanted(&self, id: AllocId) -> bool {
        match self.under {
            Some(ids) => ids.contains(id.index()),
            None => true,
        }
    }

    fn by_node(&self, holders: Holders<'_>) -> Result<Column<u32>> {
        let (items, labels) =
            (holders.paths.ownership.items(), &holders.paths.objects.labels.column[..]);
        let mut column = Column::<u32>::zeroed(holders.paths.image.context(), items.len())?;
        let parts = column.chunks_mut(NODES_AT_A_TIME).zip(items.chunks(NODES_AT_A_TIME));
        parallel::try_map(parts, |(kinds, items)| {
            for (at, &item) in items.iter().enumerate() {
                prefetch_item(labels, *items.get(at + SCATTER_LEAD).unwrap_or(&item) as usize);
                let kind = self.of_type[*labels.get(item as usize).unwrap_or(&0) as usize];
                // Pages that are never written cost nothing.
                if kind != UNRECOGNIZED && self.is_wanted(AllocId(item)) {
                    kinds[at] = kind;
                }
            }
            holders.paths.image.context().check()
        })?;
        Ok(column)
    }

    /// By class of size.
    fn tally_unrecognized(&self, holders: Holders<'_>) -> Result<Vec<Totals>> {
        let (image, labels) = (holders.paths.image, &holders.paths.objects.labels.column[..]);
        let shards = image.heap.shards();
        let parts = parallel::try_map(parallel::shares(&shards), |shards| {
            let mut census = SizeCensus::new();
            for placed in shards.iter().flat_map(|shard| shard.runs) {
                let (labels, of_type) = (&labels[placed.first as usize..], &self.of_type[..]);
                placed.run.each(
                    #[inline(always)]
                    |index, span, state| {
                        if of_type[labels[index] as usize] == UNRECOGNIZED
                            && self.is_wanted(AllocId(placed.first + index as u32))
                        {
                            census.add(span.len(), state.is_free(), 1);
                        }
                    },
                );
                image.context().check()?;
            }
            Ok(census.finish())
        })?;
        let sum = |class: usize| parts.iter().map(|part| part[class][0]).sum();
        Ok((0..sizes::CLASSES).map(sum).collect())
    }
}

/// All that the nodes below a node need to know of it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Standing {
    kind: u32,
    lineage: u32,
}

/// What follows from a node's own kind, and from the standings of its parent and its dominator.
#[derive(Clone, Copy, Default)]
struct Outcome {
    causes: [u32; 3],
    standing: u32,
    row: u32,
    parents_row: u32,
    is_instance: bool,
    /// None of its kind dominates it.
    is_outermost: bool,
    /// Of the nodes that have had it since it came to hand.
    nodes: u64,
    held: u64,
    retained: u64,
}

/// One pass over the nodes, for the totals of each kind and the bytes that it retains.
struct Census {
    totals: Vec<Totals>,
    retained: Vec<u64>,
    standings: Vec<Standing>,
    numbers: FxHashMap<Standing, u32>,
    lineages: Lineages,
}

impl Census {
    fn new(kinds: usize) -> Census {
        Census {
            totals: vec![Totals::default(); kinds],
            retained: vec![0; kinds],
            standings: vec![Standing::default()],
            numbers: [(Standing::default(), 0)].into_iter().collect(),
            lineages: Lineages::default(),
        }
    }

    /// It overwrites each node's kind with the number of its standing.
    fn take(&mut self, holders: Holders<'_>, column: &mut [u32]) {
        let (ownership, mut recent) = (holders.paths.ownership, vec![Outcome::default(); RECENT]);
        for (at, [parent, dominator]) in ownership.above().enumerate() {
            let causes @ [own, parent, dominator] =
                [column[at], column[parent as usize], column[dominator as usize]];
            if own | parent | dominator == 0 {
                continue;
            }
            let hash = own.wrapping_mul(97) ^ parent.wrapping_mul(13) ^ dominator << 6;
            let slot = &mut recent[hash as usize % RECENT];
            if (slot.causes[0] ^ own) | (slot.causes[1] ^ parent) | (slot.causes[2] ^ dominator)
                != 0
            {
                self.replace(slot, causes);
            }
            column[at] = slot.standing;
            let node = Node(at as u32);
            slot.nodes += 1;
            slot.held = slot.held.wrapping_add(holders.held(node).bytes);
            slot.retained = slot.retained.wrapping_add(holders.retention.retained(node).bytes);
        }
        recent.iter().for_each(|outcome| self.book(outcome));
    }

    #[cold]
    fn replace(&mut self, slot: &mut Outcome, causes: [u32; 3]) {
        self.book(slot);
        *slot = self.outcome(causes);
    }

    /// A block's own bytes are what it holds, less what its children do.
    fn book(&mut self, outcome: &Outcome) {
        let (row, totals) = (outcome.row as usize, &mut self.totals[..]);
        totals[row].count += outcome.nodes * u64::from(outcome.is_instance);
        totals[row].bytes = totals[row].bytes.wrapping_add(outcome.held);
        let parents = &mut totals[outcome.parents_row as usize].bytes;
        *parents = parents.wrapping_sub(outcome.held);
        let retained = outcome.retained * u64::from(outcome.is_outermost);
        self.retained[row] = self.retained[row].saturating_add(retained);
    }

    fn outcome(&mut self, causes @ [own, parent, dominator]: [u32; 3]) -> Outcome {
        let (holder, above) =
            (self.standings[parent as usize].kind, self.standings[dominator as usize].lineage);
        // Storage that no known object holds keeps a row of its own.
        let is_absorbed = own & STORAGE != 0 && holder & STORAGE == 0 && holder != UNRECOGNIZED;
        let kind = if is_absorbed { holder | ABSORBED } else { own };
        let lineage =
            if kind == UNRECOGNIZED { above } else { self.lineages.with(above, kind & KIND) };
        let standing = *self.numbers.entry(Standing { kind, lineage }).or_insert_with(|| {
            self.standings.push(Standing { kind, lineage });
            self.standings.len() as u32 - 1
        });
        let (row, parents_row) = (kind & KIND, holder & KIND);
        Outcome {
            causes,
            standing,
            row,
            parents_row,
            is_instance: !is_absorbed,
            is_outermost: lineage != above,
            ..Outcome::default()
        }
    }
}

/// Numbers the sets of kinds that occur among a node's dominators. 0 is the empty set.
#[derive(Default)]
struct Lineages {
    /// Set `n + 1` is an earlier set and one more kind.
    sets: Vec<(u32, u32)>,
    known: FxHashMap<u64, u32>,
}

impl Lineages {
    #[inline]
    fn with(&mut self, set: u32, kind: u32) -> u32 {
        let key = u64::from(set) << 32 | u64::from(kind);
        if let Some(known) = self.known.get(&key) {
            return *known;
        }
        let entry = |set: u32| Some(self.sets[set.checked_sub(1)? as usize]);
        let mut kinds = std::iter::successors(entry(set), |(earlier, _)| entry(*earlier));
        let result = if kinds.any(|(_, other)| other == kind) {
            set
        } else {
            self.sets.push((set, kind));
            self.sets.len() as u32
        };
        if self.known.len() == MOST_REMEMBERED {
            self.known.clear();
        }
        self.known.insert(key, result);
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_joins_a_lineage_only_once() {
        let mut lineages = Lineages::default();
        let outer = lineages.with(0, 7);
        let inner = lineages.with(outer, 9);
        assert!(outer != 0 && inner != outer);
        assert_eq!([lineages.with(inner, 7), lineages.with(inner, 9)], [inner, inner]);
        assert_ne!(lineages.with(0, 9), inner);
    }
}
