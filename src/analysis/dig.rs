//! Digging by name: what a path retains, by field, and which blocks hold a text.

use std::cmp::Reverse;

use memchr::memmem::Finder;

use rustc_hash::FxHashSet;

use super::data_frames::FrameSummary;
use super::leads::{from_pointer, sample_of};
use super::paths::{Meaning, Path, Paths};
use super::retainers::{Branch, Holders, Tree, policy};
use crate::base::{BitSet, Order, Result, Totals, parallel};
use crate::graph::Node;
use crate::heap::{AllocId, Block};
use crate::notation::{Literal, Segment};
use crate::objects::ProcessImage;

/// Without a depth, the largest limbs are shown wherever they are.
const MOST_LIMBS: usize = 30;
const MOST_LIMBS_TO_A_DEPTH: usize = 200;
const MOST_CHILDREN: usize = 12;
const SMALLEST_SHARE: u64 = 1000;
/// A larger block is no entry that its key could name.
const LARGEST_ENTRY: u64 = 128;
/// A node is looked for among so many holders of another.
const DEEPEST_NESTING: usize = 16;

/// A line of `tree`: the blocks that one shape of step leads to.
#[derive(Clone, Debug)]
pub struct Limb {
    /// Its tip is the step from the limb above.
    pub path: Path,
    /// As for a retainer: what it retains, or holds if it shares more than that.
    pub totals: Totals,
    pub shared: u64,
    /// The bytes that are in memory, where the core has the kernel's figures.
    pub resident: Option<u64>,
    pub members: u64,
    /// Its step repeats below it.
    pub is_linked: bool,
    /// Its figures come from a sample.
    pub is_estimate: bool,
    pub type_name: Option<String>,
    pub is_mixed: bool,
    pub length: Option<u64>,
    /// The text in its largest member, or in a string that this points at.
    pub text: Option<Literal>,
    pub frame: Option<FrameSummary>,
    /// Largest first, and the totals of each that is left out.
    pub children: Vec<Limb>,
    pub omitted: Vec<Totals>,
}

pub fn nodes_of(holders: Holders<'_>, meanings: &[Meaning]) -> Vec<Node> {
    let nodes = meanings.iter().filter_map(|meaning| match *meaning {
        Meaning::Root(node) => Some(node),
        Meaning::Block(block, _) => holders.paths.ownership.node(block.id),
        Meaning::Outside(_) => None,
    });
    nodes.collect()
}

/// What `onward` leads to from `nodes`, by the steps that their tree has. `None` if that is nothing.
pub fn tree(
    holders: Holders<'_>,
    nodes: &[Node],
    onward: &[Segment],
    depth: Option<usize>,
) -> Result<Option<Limb>> {
    let (ownership, all) =
        (holders.paths.ownership, nodes.iter().copied().collect::<FxHashSet<_>>());
    let is_outermost = |node: &Node| {
        let above = std::iter::successors(Some(*node), |at| {
            (*at != Node::TOP).then(|| ownership.parent(*at))
        });
        !above.skip(1).take(DEEPEST_NESTING).any(|at| all.contains(&at))
    };
    let mut nodes: Vec<Node> = all.iter().copied().filter(is_outermost).collect();
    nodes.sort_unstable();
    let tree = holders.subtree(&nodes, onward, depth.unwrap_or(policy::DEEPEST))?;
    let Some(top) = tree.branches.first() else { return Ok(None) };
    // No branch is larger than its parent, so the largest ones are a tree.
    let mut shown: Vec<usize> = (0..tree.branches.len()).collect();
    shown.order_by_key(|at| Reverse(tree.branches[*at].size.held.bytes));
    shown.truncate(if depth.is_some() { MOST_LIMBS_TO_A_DEPTH } else { MOST_LIMBS });
    let floor = if depth.is_some() { 0 } else { top.size.held.bytes / SMALLEST_SHARE };
    shown.retain(|at| {
        tree.branches[*at].size.held.bytes
            >= if top.children.contains(at) { 1 } else { floor.max(1) }
    });
    Ok(Some(limb(holders, &tree, (top, amount(&tree, top).0), &shown)))
}

/// As for a retainer, with the shared bytes in it.
fn amount(tree: &Tree, branch: &Branch) -> (Totals, u64) {
    let (none, size) = (Totals::default(), branch.size);
    let (amount, shared) = tree.amount(size.held - none, size.retained - none);
    (Totals { count: amount.count as u64, bytes: amount.bytes as u64 }, shared as u64)
}

fn limb(
    holders: Holders<'_>,
    tree: &Tree,
    (branch, totals): (&Branch, Totals),
    shown: &[usize],
) -> Limb {
    // What the children share with each other is the parent's, so they have all that they hold of it.
    let mut shares: Vec<Totals> =
        tree.children(branch).map(|child| amount(tree, child).0).collect();
    let mut spare = totals.less(shares.iter().copied().sum());
    for (share, child) in shares.iter_mut().zip(tree.children(branch)) {
        let left = spare.less(child.size.held.less(*share));
        (*share, spare) = (*share + spare.less(left), left);
    }
    let kept =
        branch.children.iter().take(MOST_CHILDREN).take_while(|at| shown.contains(at)).count();
    // One link shows a chain as well as many.
    let is_a_link = |next: &Branch| next.is_linked() && next.shape.tip() == branch.shape.tip();
    let kept = if tree.children(branch).take(1).any(is_a_link) { 0 } else { kept };
    let children = tree.children(branch).zip(shares.iter().copied()).take(kept);
    let mut children: Vec<_> = children.map(|child| limb(holders, tree, child, shown)).collect();
    children.order_by_key(|child| Reverse(child.totals.bytes));
    let omitted = if kept > 0 { shares.split_off(kept) } else { Vec::new() };
    let root = holders.paths.ownership.root(branch.node);
    // Any other root has blocks of many types.
    let is_one_thing = root.is_none_or(|root| root.is_specific());
    Limb {
        path: if branch.is_one() { branch.path.clone() } else { branch.shape.clone() },
        totals,
        shared: amount(tree, branch).1,
        resident: tree.knows_resident.then(|| branch.size.resident(totals.bytes)),
        members: branch.members,
        is_linked: branch.is_linked(),
        is_estimate: branch.is_estimate,
        type_name: branch.type_name.clone().filter(|_| is_one_thing),
        is_mixed: branch.is_mixed,
        length: branch.length.filter(|_| branch.is_one() && is_one_thing),
        text: text_of(holders, branch).filter(|_| is_one_thing),
        frame: branch.frame.clone(),
        children,
        omitted,
    }
}

fn text_of(holders: Holders<'_>, branch: &Branch) -> Option<Literal> {
    let (Paths { image, objects, ownership }, edges) = (holders.paths, &holders.graph.edges);
    let block = image.heap.block_at(branch.address?)?;
    let sample = |holder: Option<Block>, string: Block| {
        let holder =
            holder.filter(|it| it.span.len() <= LARGEST_ENTRY && objects.is_native(string.id));
        let mut words = holder.into_iter().flat_map(|it| image.dump.memory.words(it.span));
        let pointer = words.find(|(_, word)| string.span.contains(*word)).map_or(0, |it| it.1);
        sample_of(image, objects, from_pointer(string, pointer))
    };
    let is_entry =
        branch.is_one() && block.span.len() <= LARGEST_ENTRY && objects.is_native(block.id);
    let is_string = |id: &AllocId| objects.is_native(*id) && edges.from(*id).is_empty();
    let strings = edges
        .from(block.id)
        .iter()
        .take_while(|_| is_entry)
        .map(|edge| edge.block())
        .filter(is_string);
    let holder = ownership.block(ownership.parent(branch.node)).map(|id| image.heap.block(id));
    sample(holder, block)
        .or_else(|| strings.into_iter().find_map(|id| sample(Some(block), image.heap.block(id))))
}

/// The used blocks that hold `text`, in UTF-8 or in any of the fixed widths that runtimes use.
pub fn holding(image: &ProcessImage, text: &str) -> Result<BitSet> {
    let in_width = |width: usize| {
        let units = text.chars().map(|it| u32::from(it).to_le_bytes());
        let fits = units.clone().all(|unit| unit[width..].iter().all(|byte| *byte == 0));
        fits.then(|| units.flat_map(|unit| unit.into_iter().take(width)).collect::<Vec<u8>>())
    };
    let mut needles: Vec<Vec<u8>> =
        [Some(text.as_bytes().to_vec()), in_width(1), in_width(2), in_width(4)]
            .into_iter()
            .flatten()
            .collect();
    needles.dedup();
    let finders: Vec<Finder<'_>> = needles.iter().map(Finder::new).collect();
    let found = parallel::try_map(image.heap.shards(), |shard| {
        let used = shard.blocks().filter(|block| !block.state.is_free());
        let holding = used.filter(|block| {
            let mut pieces = image.dump.memory.pieces(block.span);
            pieces.any(|piece| finders.iter().any(|finder| finder.find(piece.bytes).is_some()))
        });
        image.context().check().map(|()| holding.map(|block| block.id.index()).collect::<Vec<_>>())
    })?;
    Ok(found.into_iter().flatten().collect())
}
