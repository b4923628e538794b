//! How much of the heap has a type, and whose debug information would add most.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rustc_hash::FxHashMap;

use super::paths::Paths;
use super::retainers::Holders;
use super::{Subject, Table};
use crate::base::{Addr, BitSet, Span, parallel};
use crate::dump::Module;
use crate::graph::{Holder, Node, Tier};
use crate::heap::AllocId;
use crate::objects::{Evidence, ProcessImage, TypeId};
use crate::symbols::is_the_programs;

/// A file is named if it could type this share of the used bytes, and this many.
const NOTABLE_SHARE: u64 = 10;
const SMALLEST_NOTED: u64 = 1 << 20;
/// A block that holds this share is searched this far for a pointer into a library, and so many are.
const SHARE_OF_A_HANDLE: u64 = 1000;
const SEARCHED_BYTES: u64 = 1024;
const MOST_SEARCHED: usize = 4096;
const SAMPLE: u64 = 1 << 14;

#[derive(Clone, Debug)]
pub struct TypedShare {
    pub typed: u64,
    pub used: u64,
    /// A module without debug information, and the untyped bytes that its variables and objects hold.
    pub missing: Option<(Module, u64)>,
}

pub fn of(holders: Holders<'_>, types: &Table) -> TypedShare {
    let bytes = |has_type: bool| {
        let rows =
            types.rows.iter().filter(|row| matches!(row.subject, Subject::Name(_)) == has_type);
        rows.map(|row| row.totals.bytes).sum::<u64>()
    };
    let (typed, untyped) = (bytes(true), bytes(false));
    let least = SMALLEST_NOTED.max((typed + untyped) / NOTABLE_SHARE);
    let mut share = TypedShare { typed, used: typed + untyped, missing: None };
    if untyped >= least {
        let modules = &holders.paths.image.dump.modules;
        let (owners, sample) = parallel::join(
            || modules_by_node(holders, share.used),
            || untyped_sample(holders.paths, untyped),
        );
        let by_module = by_module(holders.paths, &owners, sample).into_iter().enumerate();
        let lacking = by_module.filter(|(at, bytes)| {
            *bytes >= least && lacks_types(holders.paths.image, &modules[*at])
        });
        share.missing =
            lacking.max_by_key(|(_, bytes)| *bytes).map(|(at, bytes)| (modules[at].clone(), bytes));
    }
    share
}

fn lacks_types(image: &ProcessImage, module: &Module) -> bool {
    is_the_programs(module) && image.symbols.debug_info(module.span.start).is_none()
}

fn module_number(image: &ProcessImage, address: Addr) -> Option<usize> {
    let modules = &image.dump.modules;
    Span::search(modules, address, |module| module.span).filter(|at| is_the_programs(&modules[*at]))
}

/// The nodes that a module answers for, with its index. It has the variable or the frame, defines an
/// object's class, or is what a large holder points into.
fn modules_by_node(holders: Holders<'_>, used: u64) -> FxHashMap<Node, usize> {
    let Paths { image, objects, ownership } = holders.paths;
    let number = |address| module_number(image, address);
    let (mut owners, mut frames) = (FxHashMap::default(), BTreeMap::new());
    for anchor in holders.graph.anchors.iter().rev() {
        let node = ownership
            .node(anchor.target)
            .filter(|it| ownership.root(ownership.parent(*it)).is_some());
        let (Some(node), Holder::Memory(address)) = (node, anchor.holder) else { continue };
        let mut in_a_frame = || {
            let thread = image.ranges.thread_at(address)?;
            let own = frames
                .entry(thread)
                .or_insert_with(|| image.symbols.frames(&image.dump.threads[thread]));
            own.iter()
                .skip_while(|it| it.stack.end <= address)
                .find_map(|it| number(it.instruction))
        };
        owners.extend(number(address).or_else(&mut in_a_frame).map(|module| (node, module)));
    }
    let definers: Vec<_> =
        objects.labels.types().iter().map(|it| number(it.extension?.destructor)).collect();
    for id in objects.labels.ids_of(definers.iter().map(Option::is_some).collect()).map(AllocId::at)
    {
        owners.extend(ownership.node(id).zip(definers[objects.labels.type_of(id).index()]));
    }
    for (node, id) in large_holders(holders, used / SHARE_OF_A_HANDLE) {
        let block = image.heap.block(id).span;
        let start =
            image.dump.memory.view(Span::sized(block.start, SEARCHED_BYTES).intersect(block));
        let mut words =
            start.words().take_while(|_| objects.labels.info(id).evidence < Evidence::Shape);
        let is_lacking = |it: &usize| lacks_types(image, &image.dump.modules[*it]);
        owners.extend(
            words.find_map(|(_, word)| number(word).filter(is_lacking)).map(|it| (node, it)),
        );
    }
    owners
}

/// The first blocks that retain so much.
fn large_holders(holders: Holders<'_>, least: u64) -> Vec<(Node, AllocId)> {
    let (ownership, mut found) = (holders.paths.ownership, Vec::new());
    let is_large = |node: &Node| holders.held(*node).bytes >= least;
    let mut pending: BinaryHeap<_> = holders.children.roots.iter().copied().map(Reverse).collect();
    while let Some(Reverse(node)) = pending.pop().filter(|_| found.len() < MOST_SEARCHED) {
        let id = ownership.block(node).filter(|_| holders.retention.retained(node).bytes >= least);
        found.extend(id.map(|id| (node, id)));
        pending.extend(holders.children.of(ownership, node).filter(is_large).map(Reverse));
    }
    found
}

/// The untyped blocks that lie at evenly spaced addresses, which together stand for `untyped` bytes.
fn untyped_sample(
    Paths { image, objects, ownership }: Paths<'_>,
    untyped: u64,
) -> Vec<(Node, u64)> {
    let nameless = &objects.labels.types()[TypeId::UNRECOGNIZED.index()].name;
    // An odd stride keeps out of step with the blocks.
    let (stride, mut sample, mut hits) = ((untyped / SAMPLE) | 1, Vec::new(), 0u64);
    for placed in image.heap.runs() {
        let span = placed.run.span();
        let mut probe = span.start.div_ceil(stride);
        while let Some(address) = probe.checked_mul(stride).filter(|at| *at < span.end) {
            let block = placed.run.find(address).map(|index| placed.block(index));
            let inside = block.map_or(1, |it| it.span.end.div_ceil(stride) - probe);
            let wanted = block.filter(|it| objects.labels.info(it.id).name == *nameless);
            if let Some(node) = wanted.and_then(|it| ownership.node(it.id)) {
                sample.push((node, inside));
                hits += inside;
            }
            probe += inside;
        }
    }
    let mut left = untyped;
    for (_, weight) in &mut sample {
        let bytes = (u128::from(left) * u128::from(*weight) / u128::from(hits)) as u64;
        (left, hits, *weight) = (left - bytes, hits - *weight, bytes);
    }
    sample
}

/// Gives each of the sample to the nearest module above it. Ways that meet go on as one.
fn by_module(
    Paths { image, ownership, .. }: Paths<'_>,
    owners: &FxHashMap<Node, usize>,
    sample: Vec<(Node, u64)>,
) -> Vec<u64> {
    let end = ownership.nodes_after(Tier::Transient).next();
    let has_owner: BitSet = owners.keys().map(|node| node.index()).collect();
    let mut all = vec![0u64; image.dump.modules.len()];
    let mut ways: BinaryHeap<_> =
        sample.into_iter().filter(|(it, _)| end.is_none_or(|end| *it < end)).collect();
    while let Some((mut node, mut bytes)) = ways.pop().filter(|(node, _)| *node != Node::TOP) {
        while let Some((_, more)) = ways.peek().filter(|(other, _)| *other == node) {
            bytes = bytes.saturating_add(*more);
            ways.pop();
        }
        let next = ways.peek().map_or(Node::TOP, |(other, _)| *other);
        while node > next && !has_owner.contains(node.index()) {
            node = ownership.parent(node);
        }
        match owners.get(&node) {
            Some(module) => all[*module] = all[*module].saturating_add(bytes),
            None => ways.push((node, bytes)),
        }
    }
    all
}
