//! Used memory by type. An object's private storage counts towards the object.

use rustc_hash::FxHashMap;

use super::retainers::Holders;
use super::{Row, Subject, Table, Topic, share};
use crate::base::{BitSet, Column, Result, Totals, parallel};
use crate::graph::Node;
use crate::heap::{AllocId, Block, Shard};
use crate::notation::sizes::{self, SizeClass};
use crate::objects::TypeKind;

/// A kind is an index in [`Kinds::names`]. Its flags say that the block is storage, or that it is
/// storage which an object of that kind has taken over.
const UNRECOGNIZED: u32 = 0;
const STORAGE: u32 = 1 << 31;
const ABSORBED: u32 = 1 << 30;
const KIND: u32 = ABSORBED - 1;
/// The memory of [`Lineages`] is emptied at this size.
const MOST_REMEMBERED: usize = 1 << 20;
const NODES_AT_A_TIME: usize = 1 << 16;

/// Of all used blocks, or only of those that `under` has.
pub fn table(holders: Holders<'_>, under: Option<&BitSet>) -> Result<Table> {
    let kinds = Kinds::new(holders, under);
    let mut column = kinds.by_node(holders)?;
    let totals = kinds.tally(holders, &column)?;
    let away = share::absences(holders.paths.image).map(|blocks| {
        let mut away = vec![0; totals.len()];
        let wanted = blocks.filter(|(block, _)| kinds.is_wanted(block.id));
        wanted.for_each(|(block, bytes)| away[kinds.row_of(holders, &column, block).0] += bytes);
        away
    });
    let retained = retained(holders, &mut column, kinds.names.len());
    let known = kinds.names.iter().map(|name| Subject::Name((*name).into()));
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
    names: Vec<&'a str>,
    /// By [`crate::objects::TypeId`].
    of_type: Vec<u32>,
    under: Option<&'a BitSet>,
}

impl<'a> Kinds<'a> {
    fn new(holders: Holders<'a>, under: Option<&'a BitSet>) -> Kinds<'a> {
        let (mut names, mut kinds) = (Vec::new(), FxHashMap::default());
        let of_type = holders.paths.objects.labels.types().iter().map(|info| {
            let kind = *kinds.entry(&info.name).or_insert_with(|| {
                names.push(info.name.as_str());
                names.len() as u32 - 1
            });
            if info.kind == TypeKind::Storage { kind | STORAGE } else { kind }
        });
        Kinds { of_type: of_type.collect(), names, under }
    }

    #[inline(always)]
    fn is_wanted(&self, id: AllocId) -> bool {
        self.under.is_none_or(|ids| ids.contains(id.index()))
    }

    fn by_node(&self, holders: Holders<'_>) -> Result<Column<u32>> {
        let (ownership, labels) = (holders.paths.ownership, &holders.paths.objects.labels);
        let mut column = Column::<u32>::zeroed(holders.paths.image.context(), ownership.len())?;
        let kinds = &mut column[..];
        parallel::try_map(kinds.chunks_mut(NODES_AT_A_TIME).enumerate(), |(number, kinds)| {
            for (node, slot) in ((number * NODES_AT_A_TIME) as u32..).map(Node).zip(kinds) {
                let kind = ownership
                    .block(node)
                    .filter(|id| self.is_wanted(*id))
                    .map(|id| self.of_type[labels.type_of(id).index()]);
                // Pages that are never written cost nothing.
                if let Some(kind) = kind.filter(|kind| *kind != UNRECOGNIZED) {
                    *slot = kind;
                }
            }
            holders.paths.image.context().check()
        })?;
        for node in 1..kinds.len() {
            if kinds[node] & STORAGE != 0 {
                // Storage that no known object holds keeps a row of its own.
                let holder = kinds[ownership.parent(Node(node as u32)).index()];
                if holder & STORAGE == 0 && holder != UNRECOGNIZED {
                    kinds[node] = holder | ABSORBED;
                }
            }
        }
        Ok(column)
    }

    /// The rows are the kinds, and after those the classes of size. Also gives the block's kind.
    #[inline(always)]
    fn row_of(&self, holders: Holders<'_>, by_node: &[u32], block: Block) -> (usize, u32) {
        let (ownership, labels) = (holders.paths.ownership, &holders.paths.objects.labels);
        let mut kind = self.of_type[labels.type_of(block.id).index()];
        if kind & STORAGE != 0 {
            kind = ownership.node(block.id).map_or(kind, |node| by_node[node.index()]);
        }
        match kind {
            UNRECOGNIZED => (self.names.len() + SizeClass::of(block.span.len()).index(), kind),
            kind => ((kind & KIND) as usize, kind),
        }
    }

    /// By row.
    fn tally(&self, holders: Holders<'_>, by_node: &[u32]) -> Result<Vec<Totals>> {
        let empty = || vec![Totals::default(); self.names.len() + sizes::CLASSES];
        let shards = holders.paths.image.heap.shards();
        let add = |mut totals: Vec<Totals>, shard: &Shard<'_>| {
            shard.blocks().for_each(|block| {
                let ((row, kind), size) = (self.row_of(holders, by_node, block), block.span.len());
                // Adding zeros is quicker than guessing which blocks are free.
                let used = u64::from(!block.state.is_free() & self.is_wanted(block.id));
                totals[row] +=
                    Totals { count: used * u64::from(kind & ABSORBED == 0), bytes: used * size };
            });
            holders.paths.image.context().check().map(|()| totals)
        };
        let parts =
            parallel::try_map(parallel::shares(&shards), |it| it.iter().try_fold(empty(), add))?;
        let sum = |a: Vec<Totals>, b| a.into_iter().zip(b).map(|(a, b)| a + b).collect();
        Ok(parts.into_iter().fold(empty(), sum))
    }
}

/// The bytes that each kind retains. An instance that another of its kind dominates adds nothing.
/// It overwrites each node's kind with its lineage.
fn retained(holders: Holders<'_>, column: &mut [u32], kinds: usize) -> Vec<u64> {
    let (mut bytes, mut lineages) = (vec![0u64; kinds], Lineages::default());
    for node in (1..column.len() as u32).map(Node) {
        let above = column[holders.retention.dominator(node).index()];
        let own = column[node.index()];
        let kind = own & KIND;
        let lineage = if own == UNRECOGNIZED { above } else { lineages.with(above, kind) };
        if lineage != above {
            let size = holders.retention.retained(node).bytes;
            bytes[kind as usize] = bytes[kind as usize].saturating_add(size);
        }
        if lineage != own {
            column[node.index()] = lineage;
        }
    }
    bytes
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
