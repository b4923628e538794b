//! What each node holds by the shortest paths, which is what it retains and what it shares.

use std::ops::Add;

use super::holders::Holders;
use super::sample::Member;
use crate::analysis::paths::Paths;
use crate::analysis::share::{absences, unwritten};
use crate::base::{Column, Result, Totals};
use crate::graph::{Brood, Node};
use crate::heap::PlacedRun;
use crate::objects::TypeId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    /// The blocks whose shortest owning path passes here. These add up to the used heap.
    pub held: Totals,
    /// Those of them that nothing else holds.
    pub retained: Totals,
    /// The bytes of `held` that the core shows to take no memory.
    pub unwritten: u64,
    /// The bytes of `held` and of `retained` that the kernel's figures show not to be in memory.
    pub away: [u64; 2],
}

impl Size {
    pub(super) fn less(self, part: Size) -> Size {
        Size {
            held: self.held.less(part.held),
            retained: self.retained.less(part.retained),
            unwritten: self.unwritten.saturating_sub(part.unwritten),
            away: [0, 1].map(|at| self.away[at].saturating_sub(part.away[at])),
        }
    }

    pub(super) fn times(self, weight: f64) -> Size {
        let scale = |totals: Totals| Totals {
            count: (totals.count as f64 * weight).round() as u64,
            bytes: (totals.bytes as f64 * weight).round() as u64,
        };
        let unwritten = (self.unwritten as f64 * weight) as u64;
        let away = self.away.map(|bytes| (bytes as f64 * weight) as u64);
        Size { held: scale(self.held), retained: scale(self.retained), unwritten, away }
    }

    /// The part in memory of `bytes`, which are all that it holds or else what it retains.
    pub fn resident(self, bytes: u64) -> u64 {
        bytes.saturating_sub(self.away[usize::from(bytes < self.held.bytes)])
    }
}

impl Add for Size {
    type Output = Size;

    #[inline(always)]
    fn add(self, other: Size) -> Size {
        Size {
            held: self.held + other.held,
            retained: self.retained + other.retained,
            unwritten: self.unwritten.saturating_add(other.unwritten),
            away: [
                self.away[0].saturating_add(other.away[0]),
                self.away[1].saturating_add(other.away[1]),
            ],
        }
    }
}

pub struct Holdings<'a> {
    pub holders: Holders<'a>,
    /// By node, or empty if there is next to none or it is not wanted.
    unwritten: Column<u64>,
    away: Column<[u64; 2]>,
}

impl<'a> Holdings<'a> {
    /// It takes every block for written.
    pub fn new(holders: Holders<'a>) -> Result<Holdings<'a>> {
        Ok(Holdings { holders, unwritten: Column::default(), away: away_below(holders)? })
    }

    pub fn with_unwritten(holders: Holders<'a>) -> Result<Holdings<'a>> {
        Ok(Holdings { unwritten: unwritten_below(holders.paths)?, ..Holdings::new(holders)? })
    }

    #[inline(always)]
    pub fn size(&self, node: Node) -> Size {
        let (retained, held) = (self.holders.retention.retained(node), self.holders.held(node));
        let unwritten = self.unwritten.get(node.index()).copied().unwrap_or(0);
        Size {
            held,
            retained,
            unwritten,
            away: self.away.get(node.index()).copied().unwrap_or_default(),
        }
    }

    #[inline(always)]
    pub fn bytes(&self, node: Node) -> u64 {
        self.holders.held(node).bytes
    }

    #[inline(always)]
    pub(super) fn kind(&self, node: Node) -> TypeId {
        let Paths { objects, ownership, .. } = self.holders.paths;
        match ownership.block(node) {
            Some(id) => objects.labels.type_of(id),
            None => TypeId::UNRECOGNIZED,
        }
    }

    #[inline(always)]
    pub(super) fn member(&self, node: Node, weight: f64) -> Member {
        Member { node, bytes: self.bytes(node), weight }
    }

    /// The children of a root or a block in the tree of shortest paths.
    pub fn children(&self, node: Node) -> Brood<'a> {
        self.holders.children.of(self.holders.paths.ownership, node)
    }
}

fn unwritten_below(Paths { image, ownership, .. }: Paths<'_>) -> Result<Column<u64>> {
    let (dump, page) = (&image.dump, image.dump.page_size());
    let runs = image.heap.runs().iter().filter(|placed| unwritten(dump, placed.run.span()) > 0);
    let large = runs.flat_map(PlacedRun::blocks).filter(|block| block.span.len() >= page);
    let own = large.filter_map(|it| Some((ownership.node(it.id)?, unwritten(dump, it.span))));
    let own: Vec<(Node, u64)> = own.filter(|(_, bytes)| *bytes > 0).collect();
    if own.iter().map(|(_, bytes)| *bytes).fold(0, u64::saturating_add)
        < super::policy::SMALLEST_UNWRITTEN
    {
        return Ok(Column::default());
    }
    let mut column = Column::<u64>::zeroed(image.context(), ownership.len())?;
    let below = &mut column[..];
    own.into_iter().for_each(|(node, bytes)| below[node.index()] = bytes);
    for node in (1..ownership.len() as u32).rev().map(Node) {
        let (bytes, parent) = (below[node.index()], ownership.parent(node).index());
        if bytes > 0 {
            below[parent] = below[parent].saturating_add(bytes);
        }
    }
    Ok(column)
}

fn away_below(holders: Holders<'_>) -> Result<Column<[u64; 2]>> {
    let Paths { image, ownership, .. } = holders.paths;
    let blocks = absences(image).filter(|_| !holders.is_weighed).into_iter().flatten();
    let mut own = blocks.filter_map(|(it, bytes)| Some((ownership.node(it.id)?, bytes))).peekable();
    if own.peek().is_none() {
        return Ok(Column::default());
    }
    let mut column = Column::<[u64; 2]>::zeroed(image.context(), ownership.len())?;
    let below = &mut column[..];
    own.for_each(|(node, bytes)| below[node.index()] = [bytes; 2]);
    for node in (1..ownership.len() as u32).rev().map(Node) {
        if let [held @ (1..), retained] = below[node.index()] {
            let (parent, dominator) = (ownership.parent(node), ownership.dominator(node));
            below[parent.index()][0] = below[parent.index()][0].saturating_add(held);
            below[dominator.index()][1] = below[dominator.index()][1].saturating_add(retained);
        }
    }
    Ok(column)
}
