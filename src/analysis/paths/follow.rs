//! Follows typed segments from block to block, by naming edges just as a printed path does.

use rustc_hash::FxHashSet;

use super::{CONTEXT, Paths};
use crate::analysis::values;
use crate::base::{Addr, Result};
use crate::graph::Graph;
use crate::heap::{AllocId, Block};
use crate::notation::{Segment, Step};
use crate::objects::Hold;

/// Naming one edge of a native block searches the block, so with more than these most go unnamed.
const MANY_EDGES: usize = 256;
/// So many edges are named to find what may come next.
const MOST_OFFERED: usize = 4096;

/// Where a start of the path leads.
struct Visit {
    pointer: Addr,
    /// The number of segments that are still to be followed.
    left: usize,
    /// An index among the visits.
    before: Option<usize>,
}

pub(super) struct Follower<'a> {
    paths: Paths<'a>,
    graph: &'a Graph,
    typed: &'a [Segment],
    /// So many elements of one container are followed.
    breadth: usize,
    visits: Vec<Visit>,
    seen: FxHashSet<(Addr, usize)>,
}

impl<'a> Follower<'a> {
    /// Breadth first from pointers, each with the number of segments that are left there.
    pub fn new(
        (paths, graph): (Paths<'a>, &'a Graph),
        breadth: usize,
        typed: &'a [Segment],
        starts: impl IntoIterator<Item = (Addr, usize)>,
    ) -> Result<Follower<'a>> {
        let (visits, seen) = Default::default();
        let mut follower = Follower { paths, graph, typed, breadth, visits, seen };
        starts.into_iter().for_each(|(pointer, left)| follower.add(pointer, left, None));
        let mut at = 0;
        while at < follower.visits.len() {
            follower.go_on(at)?;
            at += 1;
        }
        Ok(follower)
    }

    /// Pointers to what the whole path means, in the heap or not.
    pub fn ends(&self) -> Vec<Addr> {
        let ends = (0..self.visits.len()).filter(|at| self.visits[*at].left == 0);
        let meant = |at: usize| values::unboxed(self.paths.objects, &self.chain_to(at));
        ends.map(|at| meant(at).unwrap_or(self.visits[at].pointer)).collect()
    }

    /// Some of the steps that may come after the whole path.
    pub fn next_steps(mut self) -> Vec<Step> {
        let (mut steps, mut named) = (Vec::new(), 0);
        let mut at = self.visits.iter().position(|visit| visit.left == 0).unwrap_or(usize::MAX);
        while at < self.visits.len() && named < MOST_OFFERED {
            let mut chain = self.chain_to(at);
            let Some(&last) = chain.last().filter(|_| self.visits[at].left == 0) else {
                at += 1;
                continue;
            };
            steps.extend(values::member_steps(
                self.paths.image,
                self.paths.objects,
                last,
                MOST_OFFERED,
            ));
            let most =
                if self.paths.objects.is_native(last.id) { MANY_EDGES } else { MOST_OFFERED };
            for target in self.targets(last.id).take(most).collect::<Vec<_>>() {
                match self.step(&mut chain, target) {
                    step if step.is_silent() => self.add(target.span.start, 0, Some(at)),
                    step => steps.push(step),
                }
                named += 1;
            }
            at += 1;
        }
        steps
    }

    fn add(&mut self, pointer: Addr, left: usize, before: Option<usize>) {
        if self.seen.insert((pointer, left)) {
            self.visits.push(Visit { pointer, left, before });
        }
    }

    fn go_on(&mut self, at: usize) -> Result<()> {
        let Visit { pointer, left, .. } = self.visits[at];
        let rest = &self.typed[self.typed.len() - left..];
        let Some((next, source)) = rest.first().and_then(|it| Some((it, self.block_at(pointer)?)))
        else {
            return Ok(());
        };
        self.paths.image.context().check()?;
        if let Some(selected) = values::select(self.paths.objects, source, next) {
            selected
                .into_iter()
                .take(self.breadth)
                .for_each(|pointer| self.add(pointer, left - 1, Some(at)));
            return Ok(());
        }
        // An offset stays valid where debug information has a name for it.
        if let [Segment::Deref, Segment::Offset(_), ..] = rest
            && self.paths.objects.labels.info(source.id).is_from_debug_info
            && let Some(target) = self.singled_out(source, rest).pop()
        {
            self.add(target.span.start, left - 2, Some(at));
            return Ok(());
        }
        let (mut chain, edges) = (self.chain_to(at), self.graph.edges.from(source.id));
        let is_large = edges.len() > MANY_EDGES && self.paths.objects.is_native(source.id);
        let typical = self.targets(source.id).nth(MANY_EDGES / 2).filter(|_| is_large);
        let typical = typical.map(|target| self.step(&mut chain, target).shape());
        let (targets, for_all) = match (typical, rest) {
            (Some(step), _) if step.is_silent() => (self.targets(source.id).collect(), Some(step)),
            (Some(step), [Segment::AnyElement, ..]) => {
                (self.targets(source.id).take(self.breadth).collect(), Some(step))
            }
            (Some(_), _) => (self.singled_out(source, rest), None),
            (None, _) => (self.targets(source.id).collect(), None),
        };
        for target in targets {
            self.paths.image.context().check()?;
            let step = for_all.clone().unwrap_or_else(|| self.step(&mut chain, target));
            step.strip_from(rest).inspect(|rest| self.add(target.span.start, rest.len(), Some(at)));
        }
        Ok(())
    }

    /// What the next segments could mean in a large native block.
    fn singled_out(&self, source: Block, rest: &[Segment]) -> Vec<Block> {
        let memory = &self.paths.image.dump.memory;
        let offsets = match *rest {
            [Segment::Deref, Segment::Offset(offset), ..] => vec![offset],
            // A pointer, or either half of a shared one.
            [Segment::Index(index), ..] => {
                let at = index.saturating_mul(memory.word_size());
                vec![
                    at,
                    at.saturating_mul(2),
                    at.saturating_mul(2).saturating_add(memory.word_size()),
                ]
            }
            // Only a class has fields.
            _ if self.paths.objects.labels.info(source.id).signature.is_none() => Vec::new(),
            _ => return self.targets(source.id).collect(),
        };
        let words = offsets
            .into_iter()
            .filter_map(|at| memory.view(source.span).word(source.span.start.checked_add(at)?));
        words.filter_map(|word| self.block_at(word)).collect()
    }

    fn targets(&self, source: AllocId) -> impl Iterator<Item = Block> {
        let owning = self
            .graph
            .edges
            .from(source)
            .iter()
            .filter(|it| matches!(it.hold(), Hold::Owning | Hold::Doubtful));
        owning.map(|edge| self.paths.image.heap.block(edge.block()))
    }

    fn step(&self, chain: &mut Vec<Block>, target: Block) -> Step {
        chain.push(target);
        let step = self.paths.step(chain, chain.len() - 2);
        chain.pop();
        step
    }

    fn block_at(&self, pointer: Addr) -> Option<Block> {
        self.paths.image.heap.used_block_at(pointer)
    }

    /// The last few blocks on the way to a visit. There are none if it is outside the heap.
    fn chain_to(&self, at: usize) -> Vec<Block> {
        let earlier = std::iter::successors(Some(at), |at| self.visits[*at].before).take(CONTEXT);
        let mut chain: Vec<Block> =
            earlier.map_while(|at| self.block_at(self.visits[at].pointer)).collect();
        chain.reverse();
        chain
    }
}
