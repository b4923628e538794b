//! Names a block by its shortest owning path, in the program's own syntax.

use crate::base::Result;
use crate::graph::{Node, Ownership};
use crate::heap::{AllocId, Block};
use crate::objects::{Objects, ProcessImage, Step};
use crate::snapshot::Snapshot;

/// A longer path is shown by its two ends.
const LONGEST_PATH: usize = 48;
/// How many unowned references a path may be traced back through.
const WEAK_HOPS: usize = 4;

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
    pub fn of_block(&self, id: AllocId) -> Option<Step> {
        self.of_node(self.ownership.node(id)?)
    }

    pub fn of_node(&self, node: Node) -> Option<Step> {
        self.trace(node, None, WEAK_HOPS)
    }

    /// The path to `target` by way of one of its referrers.
    pub fn through(&self, referrer: AllocId, target: AllocId) -> Option<Step> {
        self.trace(self.ownership.node(referrer)?, Some(target), WEAK_HOPS)
    }

    fn trace(&self, node: Node, beyond: Option<AllocId>, weak_hops: usize) -> Option<Step> {
        let (root, mut ids) = self.ownership.route(node)?;
        ids.extend(beyond);
        let mut path = literal(&root.name);
        let referrer =
            ids.first().and_then(|id| self.ownership.node(self.ownership.weak_source(*id)?));
        if let Some(before) =
            referrer.filter(|_| weak_hops > 0).and_then(|n| self.trace(n, None, weak_hops - 1))
        {
            path = before;
            append(&mut path, &literal("~>(not owned)"));
        }
        if ids.len() > LONGEST_PATH {
            self.extend(&mut path, &ids[..LONGEST_PATH / 2]);
            let skipped = ids.len() - LONGEST_PATH + 1;
            append(
                &mut path,
                &Step { text: format!(" ...{skipped} steps... "), shape: " ... ".into() },
            );
            self.extend(&mut path, &ids[ids.len() - LONGEST_PATH / 2..]);
        } else {
            self.extend(&mut path, &ids);
        }
        Some(path)
    }

    fn extend(&self, path: &mut Step, ids: &[AllocId]) {
        let chain: Vec<Block> = ids.iter().map(|id| self.image.heap.block(*id)).collect();
        (1..chain.len()).for_each(|next| append(path, &self.step(&chain, next - 1)));
    }

    /// Names the edge from `chain[at]` to `chain[at + 1]`; by its offset if no model can.
    pub fn step(&self, chain: &[Block], at: usize) -> Step {
        let labels = &self.objects.labels;
        let named = self
            .objects
            .model(labels.type_of(chain[at].id))
            .and_then(|m| m.step(labels, chain, at));
        named.unwrap_or_else(|| self.offset_step(chain[at], chain[at + 1]))
    }

    fn offset_step(&self, source: Block, target: Block) -> Step {
        /// A larger block is taken for an array, whose offsets mean nothing in another core.
        const LARGEST_STRUCT: u64 = 1024;
        let mut words = self.image.dump.memory.words(source.span);
        let Some((holder, _)) = words.find(|(_, word)| target.span.contains(*word)) else {
            return literal("->?");
        };
        let text = format!("->@{:x}", holder - source.span.start);
        let shape = if source.span.len() > LARGEST_STRUCT { "[*]".into() } else { text.clone() };
        Step { text, shape }
    }
}

fn literal(text: &str) -> Step {
    Step { text: text.into(), shape: text.into() }
}

fn append(path: &mut Step, step: &Step) {
    path.text += &step.text;
    path.shape += &step.shape;
}
