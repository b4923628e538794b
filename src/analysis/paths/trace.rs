//! Names a block by its shortest owning path, in the program's own syntax.

use super::{Hop, Path};
use crate::analysis::values;
use crate::base::Result;
use crate::graph::{Node, Ownership};
use crate::heap::{AllocId, Block};
use crate::notation::{NATIVE, Segment, Step};
use crate::objects::{Objects, Owners, ProcessImage, TypeKind};
use crate::snapshot::Snapshot;

/// A model needs to see no more than this many blocks before an edge to name it.
pub const CONTEXT: usize = 12;
/// A longer path is shown by its two ends.
const LONGEST_PATH: usize = 48;
/// How many unowned references a path may be traced back through.
const WEAK_HOPS: usize = 4;
/// A larger block without a type is taken for an array, whose offsets mean nothing in another core.
const LARGEST_STRUCT: u64 = 1024;

#[derive(Clone, Copy)]
pub struct Paths<'a> {
    pub image: &'a ProcessImage,
    pub objects: &'a Objects,
    pub ownership: &'a Ownership,
}

impl<'a> Paths<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Result<Paths<'a>> {
        Ok(Paths {
            image: snapshot.image()?,
            objects: snapshot.objects()?,
            ownership: snapshot.ownership()?,
        })
    }

    /// Such as `__main__.f.defaults[0][2]`, or `None` for a free block.
    pub fn of_block(&self, id: AllocId) -> Option<Path> {
        self.of_node(self.ownership.node(id)?)
    }

    pub fn of_node(&self, node: Node) -> Option<Path> {
        self.trace(node, None, WEAK_HOPS)
    }

    /// The path to `target` by way of one of its referrers.
    pub fn through(&self, referrer: AllocId, target: AllocId) -> Option<Path> {
        self.trace(self.ownership.node(referrer)?, Some(target), WEAK_HOPS)
    }

    fn trace(&self, node: Node, beyond: Option<AllocId>, weak_hops: usize) -> Option<Path> {
        let (root, mut ids) = self.ownership.route(node)?;
        ids.extend(beyond);
        // Of a container's nodes, the first and the last are enough: the steps between are silent.
        let is_inner = |at: usize| {
            let info = self.objects.labels.info(ids[at]);
            let is_a_node = (info.owners == Owners::Sole || info.keeper.is_some())
                && info.kind != TypeKind::Record;
            is_a_node
                && at > 1
                && ids.get(at + 1).is_some_and(|next| {
                    [(ids[at - 2], ids[at - 1]), (ids[at - 1], ids[at]), (ids[at], *next)]
                        .iter()
                        .all(|(a, b)| self.is_link(*a, *b))
                })
        };
        let ids: Vec<AllocId> =
            (0..ids.len()).filter(|at| !is_inner(*at)).map(|at| ids[at]).collect();
        let mut path = Path::from(root.clone());
        let referrer =
            ids.first().and_then(|id| self.ownership.node(self.ownership.weak_source(*id)?));
        if let Some(before) =
            referrer.filter(|_| weak_hops > 0).and_then(|n| self.trace(n, None, weak_hops - 1))
        {
            path = before;
            path.hops.push(Hop::Unowned);
        }
        if ids.len() > LONGEST_PATH {
            self.extend(&mut path, &ids[..LONGEST_PATH / 2]);
            path.hops.push(Hop::Skipped(ids.len() - LONGEST_PATH + 1));
            self.extend(&mut path, &ids[ids.len() - LONGEST_PATH / 2..]);
        } else {
            self.extend(&mut path, &ids);
        }
        Some(path)
    }

    fn extend(&self, path: &mut Path, ids: &[AllocId]) {
        let chain: Vec<Block> = ids.iter().map(|id| self.image.heap.block(*id)).collect();
        (1..chain.len()).for_each(|next| path.push(self.step(&chain, next - 1)));
    }

    /// See [`crate::objects::ObjectModel::is_link`].
    #[inline]
    pub fn is_link(&self, source: AllocId, target: AllocId) -> bool {
        let (labels, heap) = (&self.objects.labels, &self.image.heap);
        let model = self
            .objects
            .model_of(source)
            .filter(|_| labels.info(source).is_linked && labels.info(target).is_linked);
        model.is_some_and(|model| model.is_link(labels, heap.block(source), heap.block(target)))
    }

    pub fn step(&self, chain: &[Block], at: usize) -> Step {
        step(self.image, self.objects, chain, at)
    }
}

/// Names the edge from `chain[at]` to `chain[at + 1]`: as its model does, else by a field of
/// its type, else by its offset.
pub fn step(image: &ProcessImage, objects: &Objects, chain: &[Block], at: usize) -> Step {
    let (source, target) = (chain[at], chain[at + 1]);
    let model = objects.model_of(source.id);
    if let Some(step) = model.and_then(|model| model.step(&objects.labels, chain, at)) {
        let is_unnamed = objects.labels.info(source.id).extension.is_some()
            && step.segments().iter().any(Segment::is_offset);
        let declared = objects.native_declarations().filter(|_| is_unnamed);
        return declared
            .and_then(|it| it.step_from_foreign(&objects.labels, source, target))
            .unwrap_or(step);
    }
    let mut words = image.dump.memory.words(source.span);
    let Some((holder, _)) = words.find(|(_, word)| target.span.contains(*word)) else {
        return NATIVE.step([Segment::Deref, Segment::Unknown]);
    };
    values::step_to_word(objects, source, holder).unwrap_or_else(|| {
        let offset = holder - source.span.start;
        match source.span.len() > LARGEST_STRUCT {
            true => NATIVE.step([Segment::Cell(offset)]),
            false => NATIVE.step([Segment::Deref, Segment::Offset(offset)]),
        }
    })
}
