//! How much of the heap has a type, and whose debug information would add most.

use std::collections::BTreeMap;

use super::paths::Paths;
use super::retainers::Holders;
use super::{Subject, Table};
use crate::base::{Addr, Column, Result, Span};
use crate::dump::Module;
use crate::graph::{Holder, Node, Tier};
use crate::heap::Shard;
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

pub fn of(holders: Holders<'_>, types: &Table) -> Result<TypedShare> {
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
        let owners = modules_by_node(holders, share.used)?;
        let by_module =
            untyped_by_module(holders.paths, &owners, untyped / SAMPLE).into_iter().enumerate();
        let lacking = by_module.filter(|(at, bytes)| {
            *bytes >= least && lacks_types(holders.paths.image, &modules[*at])
        });
        share.missing =
            lacking.max_by_key(|(_, bytes)| *bytes).map(|(at, bytes)| (modules[at].clone(), bytes));
    }
    Ok(share)
}

fn lacks_types(image: &ProcessImage, module: &Module) -> bool {
    is_the_programs(module) && image.symbols.debug_info(module.span.start).is_none()
}

/// For each node, 1 more than the index of the nearest module above it: one that has the variable or
/// the frame, that defines an object's class, or that a large holder points into.
fn modules_by_node(holders: Holders<'_>, used: u64) -> Result<Column<u16>> {
    let Paths { image, objects, ownership } = holders.paths;
    let modules = &image.dump.modules;
    let number = |address: Addr| {
        let at = Span::search(modules, address, |module| module.span)?;
        u16::try_from(at + 1).ok().filter(|_| is_the_programs(&modules[at]))
    };
    let mut column = Column::<u16>::zeroed(image.context(), ownership.len())?;
    let (owners, mut frames) = (&mut column[..], BTreeMap::new());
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
        owners[node.index()] =
            number(address).or_else(&mut in_a_frame).unwrap_or(owners[node.index()]);
    }
    let definers: Vec<_> =
        objects.labels.types().iter().map(|it| number(it.extension?.destructor)).collect();
    let (has_definers, mut searched) = (definers.iter().any(Option::is_some), 0);
    let end =
        ownership.nodes_after(Tier::Transient).next().map_or(ownership.len() as u32, |node| node.0);
    for node in (1..end).map(Node) {
        let Some(id) = ownership.block(node) else { continue };
        let mut owner = Some(owners[node.index()])
            .filter(|it| *it != 0)
            .unwrap_or(owners[ownership.parent(node).index()]);
        if has_definers {
            owner = definers[objects.labels.type_of(id).index()].unwrap_or(owner);
        }
        if searched < MOST_SEARCHED
            && holders.retention.retained(node).bytes >= used / SHARE_OF_A_HANDLE
        {
            let start = Span::sized(image.heap.block(id).span.start, SEARCHED_BYTES)
                .intersect(image.heap.block(id).span);
            let mut words = image
                .dump
                .memory
                .view(start)
                .words()
                .take_while(|_| objects.labels.info(id).evidence < Evidence::Shape);
            let is_lacking = |it: &u16| lacks_types(image, &modules[usize::from(*it) - 1]);
            (owner, searched) = (
                words.find_map(|(_, word)| number(word).filter(is_lacking)).unwrap_or(owner),
                searched + 1,
            );
        }
        owners[node.index()] = owner;
    }
    Ok(column)
}

/// By module, from a sample with one block in every `stride` bytes.
fn untyped_by_module(
    Paths { image, objects, ownership }: Paths<'_>,
    owners: &[u16],
    stride: u64,
) -> Vec<u64> {
    let types = objects.labels.types();
    let is_nameless: Vec<bool> =
        types.iter().map(|it| it.name == types[TypeId::UNRECOGNIZED.index()].name).collect();
    let (mut bytes, mut passed) = (vec![0u64; image.dump.modules.len() + 1], 0);
    for block in image.heap.shards().into_iter().flat_map(Shard::blocks) {
        passed += block.span.len()
            * u64::from(
                !block.state.is_free() & is_nameless[objects.labels.type_of(block.id).index()],
            );
        if passed >= stride {
            let owner = ownership.node(block.id).map_or(0, |node| owners[node.index()]);
            bytes[usize::from(owner)] += std::mem::take(&mut passed);
        }
    }
    bytes.split_off(1)
}
