//! The commands that take a path for what it retains or is: `tree`, `print` and `/under`.

use super::answer::Answer;
use super::arguments::hex;
use super::sets;
use crate::analysis::paths::{Meaning, Resolver};
use crate::analysis::retainers::Holders;
use crate::analysis::{dig, printing};
use crate::base::{BitSet, Error, Result};
use crate::graph::Node;
use crate::snapshot::Snapshot;

/// A variable comes before an address that is spelled alike, such as `face`.
fn meanings(snapshot: &Snapshot, text: &str) -> Result<Vec<Meaning>> {
    let resolver = Resolver::new(snapshot)?;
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
        block => Ok(vec![Meaning::Block(block)]),
    }
}

/// An empty path is the whole heap.
pub(super) fn tree<'a>(
    snapshot: &Snapshot,
    path: &'a str,
    depth: Option<usize>,
) -> Result<Answer<'a>> {
    let holders = Holders::of(snapshot)?;
    let nodes = if path.is_empty() {
        vec![Node::TOP]
    } else {
        dig::nodes_of(holders, &meanings(snapshot, path)?)
    };
    let absent = || Error::command(format!("`{path}` is not in the heap; try `print {path}`"));
    Ok(Answer::Tree(path, Box::new(dig::tree(holders, &nodes, depth)?.ok_or_else(absent)?)))
}

pub(super) fn print<'a>(snapshot: &Snapshot, path: &str) -> Result<Answer<'a>> {
    Ok(Answer::Value(printing::print(snapshot, &meanings(snapshot, path)?)?))
}

/// The ids of the blocks that `path` retains.
pub(super) fn under(snapshot: &Snapshot, path: &str) -> Result<BitSet> {
    let holders = Holders::of(snapshot)?;
    Ok(holders.retained_by(&dig::nodes_of(holders, &meanings(snapshot, path)?)).0)
}
