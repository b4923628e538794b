//! The blocks next to a block, as a command's switches see them.

use std::cell::{Cell, OnceCell};

use super::command::{Side, Switches};
use crate::analysis::pointers;
use crate::base::Result;
use crate::graph::{Edge, Pointer, Scanner};
use crate::heap::{AllocId, Block};
use crate::objects::Hold;
use crate::snapshot::Snapshot;

/// Reading all edges this many times costs about as much as reversing them once.
const SCANS_BEFORE_REVERSING: u32 = 16;

pub(super) struct Neighbors<'a> {
    snapshot: &'a Snapshot,
    skip_tainted: bool,
    skip_unfavored: bool,
    scans: Cell<u32>,
    scanner: OnceCell<Scanner<'a>>,
}

impl<'a> Neighbors<'a> {
    pub fn new(snapshot: &'a Snapshot, switches: &Switches) -> Neighbors<'a> {
        let Switches { skip_tainted, skip_unfavored, .. } = *switches;
        Neighbors {
            snapshot,
            skip_tainted,
            skip_unfavored,
            scans: Cell::new(0),
            scanner: OnceCell::new(),
        }
    }

    /// Distinct, and in address order.
    pub fn of(&self, block: Block, side: Side) -> Result<Vec<Block>> {
        let heap = self.snapshot.heap()?;
        let mut ids: Vec<AllocId> = match side {
            // The graph has no edges to or from free blocks.
            Side::Incoming if block.state.is_free() => {
                let holders = pointers::into(&self.snapshot.dump, block.span)?;
                let sources = holders.into_iter().filter_map(|holder| heap.block_at(holder));
                let scanner = self.scanner()?;
                sources
                    .filter(|source| !source.state.is_free() && !scanner.is_bookkeeping(source.id))
                    .map(|source| source.id)
                    .collect()
            }
            Side::Incoming
                if self.scans.replace(self.scans.get().saturating_add(1))
                    < SCANS_BEFORE_REVERSING =>
            {
                self.followed(self.snapshot.graph()?.edges.to(block.id).into_iter(), |_| block.id)?
            }
            Side::Incoming => {
                self.followed(self.snapshot.referrers()?.to(block.id).iter(), |_| block.id)?
            }
            Side::Outgoing if !block.state.is_free() => {
                self.followed(self.snapshot.graph()?.edges.from(block.id).iter(), Edge::block)?
            }
            Side::Outgoing | Side::FreeOutgoing => {
                let targets = self.pointers(block)?.into_iter().map(|pointer| pointer.target);
                targets
                    .filter(|to| to.state.is_free() == (side == Side::FreeOutgoing))
                    .map(|to| to.id)
                    .collect()
            }
        };
        ids.sort_unstable();
        ids.dedup();
        Ok(heap.blocks_of(ids.into_iter().map(AllocId::index)).collect())
    }

    fn scanner(&self) -> Result<&Scanner<'a>> {
        let (image, objects) = (self.snapshot.image()?, self.snapshot.objects()?);
        Ok(self.scanner.get_or_init(|| Scanner::new(image, objects)))
    }

    fn pointers(&self, source: Block) -> Result<Vec<Pointer>> {
        let (objects, mut pointers) = (self.snapshot.objects()?, self.scanner()?.pointers(source));
        pointers.retain(|pointer| {
            self.follows(pointer.hold, || objects.labels.info(pointer.target.id).pattern.is_some())
        });
        Ok(pointers)
    }

    fn followed(
        &self,
        edges: impl Iterator<Item = Edge>,
        target: impl Fn(Edge) -> AllocId,
    ) -> Result<Vec<AllocId>> {
        let labels = &self.snapshot.objects()?.labels;
        let is_followed = |edge: &Edge| {
            self.follows(edge.hold(), || labels.info(target(*edge)).pattern.is_some())
        };
        Ok(edges.filter(is_followed).map(|edge| edge.block()).collect())
    }

    /// Where a pattern says which references are favored, a stale one is never among them.
    fn follows(&self, hold: Hold, target_has_pattern: impl Fn() -> bool) -> bool {
        match hold {
            Hold::Owning | Hold::Doubtful => true,
            Hold::Weak => !self.skip_unfavored,
            Hold::Stale => !(self.skip_tainted || self.skip_unfavored && target_has_pattern()),
        }
    }
}
