//! Builds the [`Tree`] from the roots, largest branch first, for as long as a budget lasts.
//! A sample speaks for the inside of a branch with many members.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::children::{ChildSorter, Group, Largest};
use super::choose::retainers;
use super::holders::{Holders, Weighed};
use super::holdings::{Holdings, Size};
use super::policy::{self, MOST_SILENT_STEPS};
use super::retainer::Retainer;
use super::sample::Member;
use super::tree::{Branch, Element, Tree};
use super::witnesses::add_clues;
use crate::analysis::leads::Clues;
use crate::analysis::paths::{Path, Paths};
use crate::base::{Order, Result};
use crate::graph::{Node, Root, Tier};
use crate::notation::{Segment, Step};
use crate::objects::{Keeper, TypeId, TypeKind};

impl Holders<'_> {
    pub fn tree(self) -> Result<Tree> {
        self.whole_tree(false)
    }

    /// As [`Holders::tree`], for one who reads its counts: a map's keys are never counted with its
    /// values. That takes a look at each key.
    pub fn tree_with_keys_apart(self) -> Result<Tree> {
        let mut tree = self.whole_tree(true)?;
        if self.paths.image.context().hides_values {
            tree.forget_values();
        }
        Ok(tree)
    }

    fn whole_tree(self, parts_keys_from_values: bool) -> Result<Tree> {
        let holdings =
            &if self.is_weighed { Holdings::new(self)? } else { Holdings::with_unwritten(self)? };
        let mut builder = TreeBuilder::new(holdings, Purpose::Compare);
        builder.sorter.parts_keys_from_values = parts_keys_from_values;
        builder.add_top();
        builder.open_largest(policy::MOST_BRANCHES)?;
        let samples: Vec<_> = builder.drafts.into_iter().map(|draft| draft.sample).collect();
        if !self.is_weighed {
            add_clues(holdings, &mut builder.branches, &samples)?;
        }
        Ok(self.tree_of(builder.branches))
    }

    /// The retainers of other bytes than the blocks' own, such as those that were copied. They add up.
    pub fn weighed_retainers(self, weights: Vec<(Node, u64)>) -> Result<Vec<Retainer>> {
        if weights.is_empty() {
            return Ok(Vec::new());
        }
        let weighed = Weighed::new(self, weights.into_iter())?;
        let mut tree = weighed.holders().tree()?;
        if self.paths.image.context().hides_values {
            tree.forget_values();
        }
        Ok(retainers(&tree))
    }

    fn tree_of(self, branches: Vec<Branch>) -> Tree {
        let knows_resident = !self.is_weighed && self.paths.image.dump.kernel_view().is_some();
        Tree { branches, is_weighed: self.is_weighed, knows_resident }
    }

    /// The tree below what `onward` leads to from `nodes`, down to `depth` steps. Its paths begin
    /// there. A sample speaks for the elements of a large container, so that none is visited.
    pub fn subtree(self, nodes: &[Node], mut onward: &[Segment], depth: usize) -> Result<Tree> {
        let holdings = &Holdings::new(self)?;
        let mut builder = TreeBuilder::new(holdings, Purpose::Dig { depth });
        let mut group = builder.group_of(nodes.iter().copied());
        while !onward.is_empty() {
            let mut groups = builder.sorter.sort(group.sample, policy::LARGEST_SAMPLE).into_iter();
            let next = groups.find_map(|(step, group)| Some((group, step.strip_from(onward)?)));
            (group, onward) = next.unwrap_or_default();
        }
        match nodes {
            [Node::TOP] => builder.add_top(),
            _ => builder.add(0, Root::Top.into(), group),
        }
        builder.open_largest(policy::MOST_DUG_BRANCHES)?;
        Ok(self.tree_of(builder.branches))
    }
}

#[derive(Clone, Copy)]
enum Purpose {
    /// All elements of a container are one branch, which matches in another core.
    Compare,
    /// An element that outweighs its kind is a branch of its own, and small branches are opened too.
    Dig { depth: usize },
}

/// What opening a branch needs, and the finished tree does not.
struct BranchDraft {
    parent: usize,
    depth: usize,
    kind: TypeId,
    sample: Vec<Member>,
}

struct TreeBuilder<'a> {
    paths: Paths<'a>,
    holdings: &'a Holdings<'a>,
    sorter: ChildSorter<'a>,
    branches: Vec<Branch>,
    /// One for each branch.
    drafts: Vec<BranchDraft>,
    queue: BinaryHeap<(u64, Reverse<usize>)>,
    purpose: Purpose,
}

impl<'a> TreeBuilder<'a> {
    fn new(holdings: &'a Holdings<'a>, purpose: Purpose) -> TreeBuilder<'a> {
        let (paths, (branches, drafts, queue)) = (holdings.holders.paths, Default::default());
        let parts_keys_from_values = matches!(purpose, Purpose::Dig { .. });
        let sorter = ChildSorter { paths, holdings, parts_keys_from_values, steps: 0 };
        TreeBuilder { paths, holdings, sorter, branches, drafts, queue, purpose }
    }

    fn open_largest(&mut self, most_branches: usize) -> Result<()> {
        while let Some((_, Reverse(index))) = self.queue.pop()
            && self.branches.len() < most_branches
            && self.sorter.steps < policy::MOST_NAMED_STEPS
        {
            self.paths.image.context().check()?;
            self.open(index);
        }
        Ok(())
    }

    fn group_of(&self, nodes: impl Iterator<Item = Node>) -> Group {
        let mut all = Group::default();
        for node in nodes {
            all.merge(Group::single(
                self.holdings.member(node, 1.0),
                self.size(node),
                Step::default(),
            ));
        }
        all
    }

    fn add_top(&mut self) {
        self.add(0, Root::Top.into(), self.group_of([Node::TOP].into_iter()));
        if self.queue.pop().is_some() || matches!(self.purpose, Purpose::Compare) {
            let roots = self.by_shape(self.holdings.holders.children.roots.clone());
            self.add_children(0, roots, policy::MOST_ROOTS);
        }
    }

    fn by_shape(&self, roots: Vec<Node>) -> Vec<(Path, Group)> {
        let mut groups = BTreeMap::<Path, Group>::new();
        for node in roots {
            let Some(root) = self.paths.ownership.root(node) else { continue };
            groups.entry(root.shape().into()).or_default().merge(self.group_of([node].into_iter()));
        }
        groups.into_iter().collect()
    }

    /// The largest of the roots below a root: a variable's fields, or a module's nameless words.
    fn parts_of(&self, whole: Node) -> Vec<(Path, Group)> {
        let ownership = self.paths.ownership;
        let children =
            ownership.root(whole).into_iter().flat_map(|_| self.holdings.children(whole));
        let parts = children.take_while(|child| ownership.block(*child).is_none());
        let mut parts: Vec<_> = parts.map(|it| (Reverse(self.holdings.bytes(it)), it)).collect();
        if parts.len() > policy::MOST_ROOTS {
            parts.select_nth_unstable(policy::MOST_ROOTS);
            parts.truncate(policy::MOST_ROOTS);
        }
        self.by_shape(parts.into_iter().map(|(_, node)| node).collect())
    }

    fn open(&mut self, index: usize) {
        let quota = policy::sample_size(self.branches[index].size.held.bytes, self.total());
        let groups = self.sorter.sort(self.drafts[index].sample.clone(), quota);
        let shape = &self.branches[index].shape;
        let mut children = self.parts_of(self.branches[index].node);
        for (step, mut group) in groups {
            if matches!(self.purpose, Purpose::Dig { .. }) && step.is_element() {
                let outlier = group.take_outlier(self.holdings);
                children.extend(outlier.map(|(step, one)| (shape.then(step), one)));
            }
            children.push((shape.then(step), group));
        }
        self.add_children(index, children, policy::MOST_FIELDS);
        if matches!(self.purpose, Purpose::Compare) {
            self.look_at_container(index);
        }
    }

    /// Lists the elements of a small container. One that is wrapped, as in a closure's cell, lends
    /// its type and length to the branch.
    fn look_at_container(&mut self, index: usize) {
        let branch = &self.branches[index];
        let elements = branch.children.first().filter(|at| self.branches[**at].is_element());
        let Some(&elements) =
            elements.filter(|_| branch.is_one() && self.is_one_object(branch.node))
        else {
            return;
        };
        let container = self.paths.ownership.parent(self.branches[elements].node);
        let Some(length) = self.length(container) else { return };
        if branch.length.is_none() {
            (self.branches[index].type_name, self.branches[index].length) =
                (self.type_of(container), Some(length));
        }
        if self.holdings.bytes(container) >= policy::SMALLEST_OPENED {
            let named = self.sorter.elements(container).into_iter().map(|(node, step)| Element {
                step,
                bytes: self.holdings.bytes(node),
                type_name: self.type_of(node),
                length: self.length(node),
            });
            self.branches[elements].elements = named.collect();
        }
    }

    fn add_children(&mut self, parent: usize, mut groups: Vec<(Path, Group)>, limit: usize) {
        groups.order_by_key(|(_, group)| Reverse(group.size.held.bytes));
        groups.retain(|(_, group)| group.size.held.bytes > 0 || !self.holdings.holders.is_weighed);
        let mut left = self.branches[parent].size.held;
        for (shape, mut group) in groups.into_iter().take(limit) {
            // Estimates may not add up to more than their parent.
            let held = &mut group.size.held;
            (held.count, held.bytes) = (held.count.min(left.count), held.bytes.min(left.bytes));
            (left.count, left.bytes) = (left.count - held.count, left.bytes - held.bytes);
            let first = self.branches.len();
            self.add(parent, shape, group);
            let added = first..self.branches.len();
            self.branches[parent].children.extend(added);
        }
    }

    fn add(&mut self, parent: usize, shape: Path, group: Group) {
        let Group { sample, members, size, largest, is_estimate } = group;
        let Some(Largest { node, size: largest, step }) = largest else { return };
        let index = self.branches.len();
        let path = match (self.paths.ownership.root(node), self.branches.get(parent)) {
            (Some(root), _) => root.clone().into(),
            // The way leads along a list, which only a path from the root spells out.
            (None, Some(above)) if self.is_past_a_link(node, above.node) => {
                let own =
                    (largest.held.bytes > size.held.bytes / 2).then(|| self.paths.of_node(node));
                own.flatten().unwrap_or_else(|| above.shape.then(step.shape()))
            }
            (None, Some(above)) if self.is_below(node, above.node) => above.path.then(step),
            (None, Some(above)) => above.shape.then(step),
            (None, None) => shape.clone(),
        };
        let object = self.object(node);
        let kind = object.map_or(TypeId::UNRECOGNIZED, |node| self.sorter.kind(node));
        let (objects, holders) = (self.paths.objects, self.holdings.holders);
        let tables = objects.model(kind).and_then(|model| model.capabilities().buffers);
        let is_frame = tables.is_some_and(|it| it.is_data_frame(&objects.labels, kind));
        let is_told = is_frame
            && !holders.is_weighed
            && policy::is_worth_a_lead(size.held.bytes, self.total());
        let frame = object.filter(|_| is_told).and_then(|node| holders.frame(node));
        let branch = Branch {
            is_inner: objects.labels.types()[kind.index()].is_inner && object == Some(node),
            is_frame,
            is_graph: objects.labels.types()[kind.index()].keeper == Some(Keeper::Graph),
            frame,
            shape,
            path,
            node,
            type_name: object.and_then(|node| self.type_of(node)),
            address: object.and_then(|node| self.sorter.block(node)).map(|block| block.span.start),
            tier: if index == 0 { Tier::Program } else { self.paths.ownership.tier(node) },
            members: members.round() as u64,
            length: object.filter(|_| self.is_one_object(node)).and_then(|node| self.length(node)),
            size,
            is_estimate,
            is_mixed: sample.iter().any(|it| self.sorter.kind(it.node) != self.sorter.kind(node)),
            largest,
            repeated: 0,
            elements: Vec::new(),
            clues: Clues::default(),
            children: Vec::new(),
        };
        let depth = self.drafts.get(parent).map_or(0, |draft| draft.depth + 1);
        let matters = match self.purpose {
            Purpose::Compare => {
                policy::is_worth_opening(largest.held.bytes, size.held.bytes, self.total())
            }
            Purpose::Dig { depth: deepest } => depth < deepest,
        };
        self.branches.push(branch);
        self.drafts.push(BranchDraft { parent, depth, kind, sample });
        if !self.note_link(index) && matters && depth < policy::DEEPEST {
            self.queue.push((size.held.bytes, Reverse(index)));
        }
    }

    /// Whether the branch repeats a step above it.
    fn note_link(&mut self, index: usize) -> bool {
        let (kind, mut at, mut repeats) = (self.drafts[index].kind, index, Vec::new());
        while at != 0 {
            at = self.drafts[at].parent;
            if self.drafts[at].kind == kind
                && self.branches[at].shape.tip() == self.branches[index].shape.tip()
            {
                repeats.push(at);
            }
        }
        let is_element = self.branches[index].is_element();
        let is_typed = self.paths.objects.labels.name(kind).is_some();
        if repeats.len() < policy::repeats_of_a_link(is_element, is_typed) {
            return false;
        }
        let bytes = self.branches[index].size.held.bytes;
        for at in repeats.into_iter().chain([index]) {
            self.branches[at].repeated = self.branches[at].repeated.saturating_add(bytes);
        }
        true
    }

    /// A variable retains what its object does, even if another variable has the same object.
    fn size(&self, node: Node) -> Size {
        let size = self.holdings.size(node);
        if matches!(self.paths.ownership.root(node), None | Some(Root::Statics { .. })) {
            return size;
        }
        let objects = self.holdings.children(node).map(|child| self.size(child));
        let objects = objects.fold(Size::default(), |sum, part| sum + part);
        let larger = std::cmp::max_by_key(size, objects, |it| it.retained.bytes);
        Size { retained: larger.retained, away: [size.away[0], larger.away[1]], ..size }
    }

    /// The node's own block, or the largest that a root points at.
    fn object(&self, node: Node) -> Option<Node> {
        let largest = || self.holdings.children(node).max_by_key(|at| self.holdings.bytes(*at));
        self.paths.ownership.block(node).map(|_| node).or_else(largest)
    }

    /// A local of many frames is one root with many objects. A native container has several pointers.
    fn is_one_object(&self, node: Node) -> bool {
        self.paths.ownership.tier(node) != Tier::Frames
            || self.paths.ownership.block(node).is_some()
            || self.holdings.children(node).nth(1).is_none()
    }

    /// Whether its holder is a later node of a list of the program's own than `first`.
    fn is_past_a_link(&self, node: Node, first: Node) -> bool {
        let parent = |node| self.paths.ownership.parent(node);
        let holder = parent(node);
        let is_own = self.paths.objects.labels.types()[self.sorter.kind(holder).index()].kind
            == TypeKind::Record;
        holder != first && is_own && self.holdings.is_link(parent(holder), holder)
    }

    fn is_below(&self, node: Node, ancestor: Node) -> bool {
        let above = std::iter::successors(Some(node), |at| Some(self.paths.ownership.parent(*at)));
        above.take(MOST_SILENT_STEPS + 2).any(|at| at == ancestor)
    }

    fn type_of(&self, node: Node) -> Option<String> {
        let (labels, kind) = (&self.paths.objects.labels, self.sorter.kind(node));
        let name = labels.name(kind)?;
        Some(labels.types()[kind.index()].container.as_deref().unwrap_or(name).into())
    }

    fn length(&self, node: Node) -> Option<u64> {
        let objects = self.paths.objects;
        objects.model(self.sorter.kind(node))?.length(&objects.labels, self.sorter.block(node)?)
    }

    fn total(&self) -> u64 {
        self.branches.first().map_or(0, |top| top.size.held.bytes)
    }
}
