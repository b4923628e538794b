//! Used memory by type. An object's private storage counts towards the object.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::retainers::Holders;
use super::{Row, Table, sizes};
use crate::base::{Column, Result, Totals, cancel};
use crate::graph::Node;
use crate::objects::TypeId;
use crate::snapshot::Snapshot;

/// In the column of kinds: the block is storage, and later that an object has taken it over.
const STORAGE: u32 = 1 << 31;
const ABSORBED: u32 = 1 << 30;
const KIND: u32 = ABSORBED - 1;
/// The memory of [`Lineages`] is emptied at this size.
const MOST_REMEMBERED: usize = 1 << 20;

pub fn summarize(snapshot: &Snapshot) -> Result<Table> {
    table(Holders::of(snapshot)?)
}

pub fn table(holders: Holders<'_>) -> Result<Table> {
    let kinds = Kinds::new(holders);
    let mut column = kinds.by_node(holders)?;
    let totals = tally(holders, &column, kinds.names.len())?;
    let retained = retained(holders, &mut column, kinds.names.len());
    let rows = kinds.names.into_iter().zip(totals).zip(retained);
    let rows =
        rows.filter(|((_, totals), _)| totals.count > 0).map(|((name, totals), retained)| Row {
            sizes: vec![("retained", retained)],
            ..Row::new(name, totals)
        });
    Ok(Table::new("type", rows))
}

/// The rows: first the size classes of unrecognized blocks, then each name of a type.
struct Kinds {
    names: Vec<String>,
    /// By [`TypeId`]: its row, with `STORAGE` if it is that.
    of_type: Vec<u32>,
}

impl Kinds {
    fn new(holders: Holders<'_>) -> Kinds {
        let types = holders.paths.objects.labels.types();
        let unrecognized = &types[TypeId::UNRECOGNIZED.index()].name;
        let mut names: Vec<String> = (0..sizes::CLASSES)
            .map(|class| format!("{unrecognized} ({})", sizes::class_name(class)))
            .collect();
        let mut rows = FxHashMap::default();
        let of_type = types.iter().map(|info| {
            let row = *rows.entry(&info.name).or_insert_with(|| {
                names.push(info.name.clone());
                names.len() as u32 - 1
            });
            if info.is_storage { row | STORAGE } else { row }
        });
        Kinds { of_type: of_type.collect(), names }
    }

    fn by_node(&self, holders: Holders<'_>) -> Result<Column<u32>> {
        let (ownership, labels) = (holders.paths.ownership, &holders.paths.objects.labels);
        let mut column = Column::<u32>::zeroed(ownership.len())?;
        let kinds = &mut column[..];
        holders.paths.scene.heap.blocks().for_each(|block| {
            if let Some(node) = ownership.node(block.id) {
                kinds[node.index()] = match labels.type_of(block.id) {
                    TypeId::UNRECOGNIZED => sizes::class_of(block.span.len()) as u32,
                    kind => self.of_type[kind.index()],
                };
            }
        });
        cancel::check()?;
        for node in 1..kinds.len() {
            if kinds[node] & STORAGE != 0 {
                // Storage that no known object holds keeps a row of its own.
                let holder = kinds[ownership.parent(Node(node as u32)).index()];
                if holder & STORAGE == 0 && holder & KIND >= sizes::CLASSES as u32 {
                    kinds[node] = holder | ABSORBED;
                }
            }
        }
        Ok(column)
    }
}

fn tally(holders: Holders<'_>, kinds: &[u32], rows: usize) -> Result<Vec<Totals>> {
    let (ownership, shards) = (holders.paths.ownership, holders.paths.scene.heap.shards());
    let empty = || vec![Totals::default(); rows];
    let parts = shards.into_par_iter().try_fold(empty, |mut totals, shard| {
        shard.blocks().for_each(|block| {
            if let Some(kind) = ownership.node(block.id).map(|node| kinds[node.index()]) {
                let count = u64::from(kind & ABSORBED == 0);
                totals[(kind & KIND) as usize] += Totals { count, bytes: block.span.len() };
            }
        });
        cancel::check().map(|()| totals)
    });
    parts.try_reduce(empty, |a, b| Ok(a.into_iter().zip(b).map(|(a, b)| a + b).collect()))
}

/// The bytes that each kind retains. An instance that another of its kind dominates adds nothing.
/// It overwrites each node's kind with its lineage.
fn retained(holders: Holders<'_>, column: &mut [u32], rows: usize) -> Vec<u64> {
    let (mut bytes, mut lineages) = (vec![0u64; rows], Lineages::default());
    for node in (1..column.len() as u32).map(Node) {
        if holders.paths.ownership.block(node).is_none() {
            continue;
        }
        let above = column[holders.retention.dominator(node).index()];
        let kind = column[node.index()] & KIND;
        let lineage = lineages.with(above, kind);
        if lineage != above {
            let own = holders.retention.retained(node).bytes;
            bytes[kind as usize] = bytes[kind as usize].saturating_add(own);
        }
        column[node.index()] = lineage;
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
