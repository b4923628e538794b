//! Grows the [`Tree`] from the roots, largest branch first, for as long as a budget lasts.
//! A sample speaks for the inside of a branch with many members.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::holdings::{Holdings, Size};
use super::naming::{Group, Groups, Largest, MOST_FIELDS, Namer};
use super::sample::{Member, mass, thin};
use super::tree::{Branch, Element, Tree, is_element};
use crate::analysis::paths::Paths;
use crate::base::Result;
use crate::graph::{Node, Retention, Tier};
use crate::objects::TypeId;

const MOST_BRANCHES: usize = 8000;
const MOST_ROOTS: usize = 2000;
const MOST_STEPS: usize = 40_000;
const DEEPEST: usize = 24;

/// How many nameless steps in a row are followed, as through the nodes of a `std::map`.
const MOST_WAVES: usize = 48;
/// The sample for a branch that holds the whole heap. Smaller branches get their share.
const LARGEST_SAMPLE: usize = 512;
const SMALLEST_SAMPLE: usize = 8;
/// A branch is opened if one member has this many bytes, or all have this part of the heap.
const SMALLEST_OPENED: u64 = 4096;
const SMALLEST_OPENED_SHARE: u64 = 1000;

pub(super) fn grow(paths: Paths<'_>, retention: &Retention) -> Result<Tree> {
    let holdings = Holdings::new(paths, retention)?;
    let (branches, buds, queue) = Default::default();
    let namer = Namer { paths, holdings: &holdings, steps: 0 };
    let mut grower = Grower { paths, holdings: &holdings, namer, branches, buds, queue };
    grower.plant();
    while let Some((_, Reverse(index))) = grower.queue.pop() {
        if grower.branches.len() >= MOST_BRANCHES || grower.namer.steps >= MOST_STEPS {
            break;
        }
        paths.image.context().check()?;
        grower.open(index);
    }
    Ok(Tree { branches: grower.branches })
}

/// What opening a branch needs.
struct Bud {
    parent: usize,
    depth: usize,
    kind: TypeId,
    largest: Node,
    sample: Vec<Member>,
}

struct Grower<'a> {
    paths: Paths<'a>,
    holdings: &'a Holdings<'a>,
    namer: Namer<'a>,
    branches: Vec<Branch>,
    /// One for each branch.
    buds: Vec<Bud>,
    queue: BinaryHeap<(u64, Reverse<usize>)>,
}

impl Grower<'_> {
    fn plant(&mut self) {
        let mut groups = Groups::new();
        for &node in &self.holdings.roots {
            let Some(root) = self.paths.ownership.root(node) else { continue };
            let group =
                Group::single(self.holdings.member(node, 1.0), self.size(node), root.name.clone());
            groups.entry(root_shape(&root.name)).or_default().merge(group);
        }
        let (member, size) = (self.holdings.member(Node::TOP, 1.0), self.holdings.size(Node::TOP));
        self.add(0, String::new(), Group::single(member, size, String::new()));
        self.queue.clear();
        self.add_children(0, groups, MOST_ROOTS);
    }

    fn open(&mut self, index: usize) {
        let share = self.branches[index].size.held.bytes as f64 / self.total().max(1) as f64;
        let quota = ((share * LARGEST_SAMPLE as f64) as usize).max(SMALLEST_SAMPLE);
        let (mut wave, mut groups) = (std::mem::take(&mut self.buds[index].sample), Groups::new());
        let mut storage = None;
        for _ in 0..MOST_WAVES {
            wave = thin(wave, quota);
            let stride = mass(&wave) / quota as f64;
            for member in wave {
                self.namer.name_children(member, stride, &mut groups);
            }
            wave = groups.remove("").map(|storage| storage.sample).unwrap_or_default();
            storage.get_or_insert_with(|| mass(&wave));
        }
        // The first links of a long chain speak for the rest.
        if let Some(all) = storage.filter(|all| !wave.is_empty() && *all > mass(&wave)) {
            let elements = groups.iter_mut().filter(|(step, _)| is_element(step));
            elements.for_each(|(_, group)| group.scale(all / (all - mass(&wave))));
        }
        self.add_children(index, groups, MOST_FIELDS);
        self.look_at_container(index);
    }

    /// Lists the elements of a small container. One that is wrapped, as in a closure's cell, lends
    /// its type and length to the branch.
    fn look_at_container(&mut self, index: usize) {
        let branch = &self.branches[index];
        let elements = branch.children.first().filter(|at| self.branches[**at].is_element());
        let Some(&elements) = elements.filter(|_| branch.is_one()) else { return };
        let container = self.paths.ownership.parent(self.buds[elements].largest);
        let Some(length) = self.length(container) else { return };
        if branch.length.is_none() {
            (self.branches[index].kind, self.branches[index].length) =
                (self.type_of(container), Some(length));
        }
        if self.holdings.bytes(container) >= SMALLEST_OPENED {
            let named = self.namer.elements(container).into_iter().map(|(node, text)| Element {
                text,
                bytes: self.holdings.bytes(node),
                kind: self.type_of(node),
                length: self.length(node),
            });
            self.branches[elements].elements = named.collect();
        }
    }

    fn add_children(&mut self, parent: usize, groups: Groups, limit: usize) {
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_key(|(_, group)| Reverse(group.size.held.bytes));
        let mut left = self.branches[parent].size.held;
        for (step, mut group) in groups.into_iter().take(limit) {
            // Estimates may not add up to more than their parent.
            let held = &mut group.size.held;
            (held.count, held.bytes) = (held.count.min(left.count), held.bytes.min(left.bytes));
            (left.count, left.bytes) = (left.count - held.count, left.bytes - held.bytes);
            let first = self.branches.len();
            self.add(parent, step, group);
            let added = first..self.branches.len();
            self.branches[parent].children.extend(added);
        }
    }

    fn add(&mut self, parent: usize, step: String, group: Group) {
        let Group { sample, members, size, largest } = group;
        let Some(Largest { node, size: largest, text }) = largest else { return };
        let (index, above) = (self.branches.len(), self.branches.get(parent));
        let prefix = above.map_or("", |above| {
            let is_below = self.is_below(node, self.buds[parent].largest);
            if is_below { &above.text } else { &above.shape }
        });
        let object = self.object(node);
        let kind = object.map_or(TypeId::UNRECOGNIZED, |node| self.namer.kind(node));
        let branch = Branch {
            shape: format!("{}{step}", above.map_or("", |above| &above.shape)),
            text: format!("{prefix}{text}"),
            step,
            node,
            kind: object.and_then(|node| self.type_of(node)),
            address: object.and_then(|node| self.namer.block(node)).map(|block| block.span.start),
            tier: if index == 0 { Tier::Program } else { self.paths.ownership.tier(node) },
            members: members.round() as u64,
            length: object.and_then(|node| self.length(node)),
            size,
            largest,
            repeated: 0,
            elements: Vec::new(),
            children: Vec::new(),
        };
        let depth = self.buds.get(parent).map_or(0, |bud| bud.depth + 1);
        let matters = branch.largest.held.bytes >= SMALLEST_OPENED
            || size.held.bytes >= self.total() / SMALLEST_OPENED_SHARE;
        self.branches.push(branch);
        self.buds.push(Bud { parent, depth, kind, largest: node, sample });
        if !self.note_recursion(index) && matters && depth < DEEPEST {
            self.queue.push((size.held.bytes, Reverse(index)));
        }
    }

    /// Whether the branch repeats a step above it. Without types that takes three of a kind.
    fn note_recursion(&mut self, index: usize) -> bool {
        let (kind, mut at, mut repeats) = (self.buds[index].kind, index, Vec::new());
        while at != 0 {
            at = self.buds[at].parent;
            if self.buds[at].kind == kind && self.branches[at].step == self.branches[index].step {
                repeats.push(at);
            }
        }
        // Containers of containers are no linked structure, and go on.
        let is_nested = self.branches[index].is_element() && repeats.len() < 3;
        if is_nested || repeats.len() < if kind == TypeId::UNRECOGNIZED { 2 } else { 1 } {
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
        if self.paths.ownership.block(node).is_some() || node == Node::TOP {
            return size;
        }
        let objects = self.holdings.children(node).map(|child| self.holdings.size(child).retained);
        let retained = std::cmp::max_by_key(size.retained, objects.sum(), |totals| totals.bytes);
        Size { retained, ..size }
    }

    /// The node's own block, or the largest that a root points at.
    fn object(&self, node: Node) -> Option<Node> {
        let largest = || self.holdings.children(node).max_by_key(|at| self.holdings.bytes(*at));
        self.paths.ownership.block(node).map(|_| node).or_else(largest)
    }

    fn is_below(&self, node: Node, ancestor: Node) -> bool {
        let above = std::iter::successors(Some(node), |at| Some(self.paths.ownership.parent(*at)));
        above.take(MOST_WAVES + 2).any(|at| at == ancestor)
    }

    fn type_of(&self, node: Node) -> Option<String> {
        let kind = Some(self.namer.kind(node)).filter(|kind| *kind != TypeId::UNRECOGNIZED)?;
        Some(self.namer.type_name(kind).to_owned())
    }

    fn length(&self, node: Node) -> Option<u64> {
        let objects = self.paths.objects;
        objects.model(self.namer.kind(node))?.length(&objects.labels, self.namer.block(node)?)
    }

    fn total(&self) -> u64 {
        self.holdings.bytes(Node::TOP)
    }
}

/// A root's name without the numbers that differ between runs: indexes and threads.
fn root_shape(name: &str) -> String {
    let mut shape = String::new();
    let mut in_number = false;
    for character in name.chars() {
        let starts_number = shape.ends_with('[') || shape.ends_with("thread ");
        if character.is_ascii_digit() && (in_number || starts_number) {
            shape.extend((!in_number).then_some('*'));
            in_number = true;
        } else {
            shape.push(character);
            in_number = false;
        }
    }
    shape
}

#[cfg(test)]
mod tests {
    use super::root_shape;

    #[test]
    fn a_roots_shape_has_no_index_and_no_thread() {
        assert_eq!(root_shape("app::pool2.slots[12].v3"), "app::pool2.slots[*].v3");
        assert_eq!(root_shape("(thread 14, work2)"), "(thread *, work2)");
        assert_eq!(root_shape("libfoo.so.1+0x40"), "libfoo.so.1+0x40");
    }
}
