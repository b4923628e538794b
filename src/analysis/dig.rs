//! Digging by name: what a path retains, by field, and which blocks hold a text.

use std::cmp::Reverse;

use memchr::memmem::Finder;

use super::leads::sample_of;
use super::paths::{Meaning, Path};
use super::retainers::{Branch, Holders, Tree, policy};
use crate::base::{BitSet, Order, Result, Totals, parallel};
use crate::graph::Node;
use crate::notation::{Literal, NATIVE};
use crate::objects::{ProcessImage, TypeId};

/// Without a depth, the largest limbs are shown wherever they are.
const MOST_LIMBS: usize = 30;
const MOST_LIMBS_TO_A_DEPTH: usize = 200;
const MOST_CHILDREN: usize = 12;
const SMALLEST_SHARE: u64 = 1000;
/// A block with more pointers is no entry that its key could name.
const LARGEST_ENTRY: usize = 8;

/// A line of `tree`: the blocks that one shape of step leads to.
#[derive(Clone, Debug)]
pub struct Limb {
    /// Its tip is the step from the limb above.
    pub path: Path,
    /// As for a retainer: what it retains, or holds if it shares more than that.
    pub totals: Totals,
    pub shared: u64,
    pub members: u64,
    /// Its step repeats below it.
    pub is_linked: bool,
    pub type_name: Option<String>,
    pub length: Option<u64>,
    /// The text in its largest member, or in a string that this points at.
    pub text: Option<Literal>,
    /// Largest first, and the totals of each that is left out.
    pub children: Vec<Limb>,
    pub omitted: Vec<Totals>,
}

pub fn nodes_of(holders: Holders<'_>, meanings: &[Meaning]) -> Vec<Node> {
    let nodes = meanings.iter().filter_map(|meaning| match *meaning {
        Meaning::Root(node) => Some(node),
        Meaning::Block(block) => holders.paths.ownership.node(block.id),
        Meaning::Outside(_) => None,
    });
    nodes.collect()
}

/// `None` if there are no nodes.
pub fn tree(holders: Holders<'_>, nodes: &[Node], depth: Option<usize>) -> Result<Option<Limb>> {
    let tree = holders.subtree(nodes, depth.unwrap_or(policy::DEEPEST))?;
    let Some(top) = tree.branches.first() else { return Ok(None) };
    // No branch is larger than its parent, so the largest ones are a tree.
    let mut shown: Vec<usize> = (0..tree.branches.len()).collect();
    shown.order_by_key(|at| Reverse(tree.branches[*at].size.held.bytes));
    shown.truncate(if depth.is_some() { MOST_LIMBS_TO_A_DEPTH } else { MOST_LIMBS });
    let floor = if depth.is_some() { 0 } else { top.size.held.bytes / SMALLEST_SHARE };
    shown.retain(|at| {
        tree.branches[*at].size.held.bytes >= floor.max(1) || top.children.contains(at)
    });
    shown.retain(|at| tree.branches[*at].size.held.bytes > 0);
    Ok(Some(limb(holders, &tree, (top, amount(top).0), &shown)))
}

/// As for a retainer, with the shared bytes in it.
fn amount(branch: &Branch) -> (Totals, u64) {
    let (none, size) = (Totals::default(), branch.size);
    let (amount, shared) = policy::amount(size.held - none, size.retained - none);
    (Totals { count: amount.count as u64, bytes: amount.bytes as u64 }, shared as u64)
}

fn limb(
    holders: Holders<'_>,
    tree: &Tree,
    (branch, totals): (&Branch, Totals),
    shown: &[usize],
) -> Limb {
    // What the children share with each other is the parent's, so they have all that they hold of it.
    let mut shares: Vec<Totals> = tree.children(branch).map(|child| amount(child).0).collect();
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
    Limb {
        path: if branch.is_one() { branch.path.clone() } else { branch.shape.clone() },
        totals,
        shared: amount(branch).1,
        members: branch.members,
        is_linked: branch.is_linked(),
        type_name: branch.type_name.clone(),
        length: branch.length.filter(|_| branch.is_one()),
        text: text_of(holders, branch),
        children,
        omitted,
    }
}

fn text_of(holders: Holders<'_>, branch: &Branch) -> Option<Literal> {
    let (image, objects) = (holders.paths.image, holders.paths.objects);
    let block = image.heap.block_at(branch.address?)?;
    let edges = holders.graph.edges.from(block.id);
    let is_untyped = |id| objects.labels.type_of(id) == TypeId::UNRECOGNIZED;
    let is_entry = branch.is_one()
        && edges.len() <= LARGEST_ENTRY
        && *objects.language(objects.labels.type_of(block.id)) == NATIVE;
    let strings = edges
        .iter()
        .map(|edge| edge.block())
        .filter(|id| is_entry && is_untyped(*id) && holders.graph.edges.from(*id).is_empty());
    [block]
        .into_iter()
        .chain(strings.map(|id| image.heap.block(id)))
        .find_map(|it| sample_of(image, objects, it))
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
