//! The commands that take a path for what it retains or is: `tree`, `print` and `/under`.

use super::answer::Answer;
use super::arguments::hex;
use super::scope::{Notice, Scope};
use super::sets;
use crate::analysis::devices::OnDevices;
use crate::analysis::paths::{Meaning, Resolver};
use crate::analysis::retainers::Holders;
use crate::analysis::retainers::Weighed;
use crate::analysis::{dig, printing};
use crate::base::units::size;
use crate::base::{BitSet, Error, Result, Totals};
use crate::graph::Node;
use crate::notation::{Segment, parse, segment_starts, without_calls};
use crate::snapshot::Snapshot;

/// With more elements than this, a sample speaks for `[*]`.
const MANY_ELEMENTS: usize = 4096;

/// A variable comes before an address that is spelled alike, such as `face`.
pub fn meanings(snapshot: &Snapshot, resolver: &Resolver<'_>, text: &str) -> Result<Vec<Meaning>> {
    let Ok(address) = hex(text) else { return resolver.meanings(text) };
    let variable =
        if text.starts_with(char::is_alphabetic) { resolver.look_up(text)? } else { Vec::new() };
    if !variable.is_empty() {
        return Ok(variable);
    }
    match sets::block_at(snapshot, address)? {
        block if block.state.is_free() => {
            Err(Error::command(format!("the allocation at {:x} is free", block.span.start)))
        }
        block => Ok(vec![Meaning::Block(block, block.span.start)]),
    }
}

/// An empty path is the whole heap.
pub(super) fn tree<'a>(
    snapshot: &Snapshot,
    path: &'a str,
    depth: Option<usize>,
    device: Option<&str>,
) -> Result<Answer<'a>> {
    let (host, resolver) = (Holders::of(snapshot)?, Resolver::new(snapshot)?);
    let container = in_a_large_container(host, &resolver, &without_calls(path))?;
    let grow = |holders: Holders<'_>| {
        let mut top = match &container {
            Some((container, onward)) => dig::tree(holders, &[*container], onward, depth)?,
            None if path.is_empty() => dig::tree(holders, &[Node::TOP], &[], depth)?,
            None => None,
        };
        if top.is_none() {
            let nodes = dig::nodes_of(holders, &meanings(snapshot, &resolver, path)?);
            top = dig::tree(holders, &nodes, &[], depth)?;
        }
        top.ok_or_else(|| {
            Error::command(format!("`{path}` is not in the heap; try `print {path}`"))
        })
    };
    let on_device =
        |device| grow(Weighed::new(host, OnDevices::of(snapshot)?.weights(device))?.holders());
    if let Some(name) = device {
        return Ok(Answer::Tree(
            path,
            Box::new(on_device(snapshot.devices()?.named(name)?)?),
            Vec::new(),
        ));
    }
    let (top, mut devices) = (grow(host)?, Vec::new());
    for device in &snapshot.devices()?.all {
        let own = Some(on_device(device)?).filter(|it| it.totals.count > 0);
        devices.extend(own.map(|it| (device.name.clone(), it)));
    }
    Ok(Answer::Tree(path, Box::new(top), devices))
}

/// The container at a path's first `[*]`, if it holds many blocks, and the segments from there.
fn in_a_large_container(
    holders: Holders<'_>,
    resolver: &Resolver<'_>,
    path: &str,
) -> Result<Option<(Node, Vec<Segment>)>> {
    let (ownership, languages) = (holders.paths.ownership, holders.paths.objects.languages());
    let onward = |at: usize| Some((at, parse(&path[at..], &languages).ok()?));
    let mut cuts = segment_starts(path, &languages).into_iter().filter_map(onward);
    let Some((at, onward)) = cuts.find(|(_, onward)| onward.first() == Some(&Segment::AnyElement))
    else {
        return Ok(None);
    };
    let blocks = resolver.blocks(&resolver.look_up(&path[..at])?);
    let only =
        blocks.first().filter(|_| blocks.len() == 1).and_then(|block| ownership.node(block.id));
    let is_large = |node: &Node| holders.children.of(ownership, *node).nth(MANY_ELEMENTS).is_some();
    Ok(only.filter(is_large).map(|container| (container, onward)))
}

pub(super) fn print<'a>(snapshot: &Snapshot, path: &str) -> Result<Answer<'a>> {
    let mut resolver = Resolver::new(snapshot)?;
    resolver.breadth = MANY_ELEMENTS;
    if let Some(value) = printing::print_declared(snapshot.objects()?, &resolver, path) {
        return Ok(Answer::Value(value));
    }
    let mut found = if path.contains('*') { resolver.look_up(path)? } else { Vec::new() };
    if found.len() <= printing::MOST_VALUES {
        resolver.breadth = usize::MAX;
        found = meanings(snapshot, &resolver, path)?;
    }
    Ok(Answer::Value(printing::print(snapshot, &resolver, &found)?))
}

/// The ids of the blocks that `path` retains.
pub(super) fn under(scope: Scope<'_>, path: &str) -> Result<BitSet> {
    let snapshot = scope.snapshot;
    let (holders, resolver) = (Holders::of(snapshot)?, Resolver::new(snapshot)?);
    let nodes = dig::nodes_of(holders, &meanings(snapshot, &resolver, path)?);
    let ids = holders.retained_by(&nodes);
    let shared = nodes.iter().map(|node| holders.retention.shared(*node)).sum::<Totals>().bytes;
    if shared > nodes.iter().map(|node| holders.retention.retained(*node)).sum::<Totals>().bytes {
        let warning = format!(
            "`{path}` shares {} more with other holders, which `/under` leaves out",
            size(shared)
        );
        scope.notify(Notice::Usage(warning));
    }
    Ok(ids)
}
