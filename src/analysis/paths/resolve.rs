//! Finds the block that a typed path leads to, by naming edges just as a printed path does.

use rustc_hash::FxHashSet;

use super::{CONTEXT, Paths};
use crate::analysis::values;
use crate::base::units::first_few;
use crate::base::{Error, Result};
use crate::graph::{Graph, Root, RootFinder};
use crate::heap::{AllocId, Block};
use crate::notation::{Segment, parse};
use crate::objects::Hold;
use crate::snapshot::Snapshot;

/// A block that a start of the path leads to.
struct Visit {
    id: AllocId,
    /// The number of segments that are still to be followed.
    left: usize,
    /// An index among the visits.
    before: Option<usize>,
}

pub fn resolve(snapshot: &Snapshot, text: &str) -> Result<Block> {
    let (paths, graph) = (Paths::of(snapshot)?, snapshot.graph()?);
    let (mut finder, languages) = (RootFinder::new(paths.image, graph), paths.objects.languages());
    // Names have dots too, so `os.path.sep` may begin at either of two.
    let mut starts = std::collections::BTreeMap::<_, Vec<_>>::new();
    for anchor in &graph.anchors {
        if let Root::Variable(variable) = finder.root_of(anchor)
            && let Some(rest) = text.strip_prefix(&variable.name)
        {
            starts.entry(rest).or_default().push((variable.field, anchor.target));
        }
    }
    let mut problem = "it starts at no variable that holds a block".to_owned();
    for (rest, roots) in starts {
        let Ok(typed) = parse(rest, &languages) else { continue };
        let firsts = roots.iter().filter_map(|(field, id)| {
            Some(Visit { id: *id, left: field.strip_from(&typed)?.len(), before: None })
        });
        let visits = follow(paths, graph, &typed, firsts)?;
        let left = visits.iter().map(|visit| visit.left).min().unwrap_or(typed.len());
        let ends = (0..visits.len()).filter(|at| visits[*at].left == 0);
        let meant =
            |at| values::meant_by(paths.image, paths.objects, &chain_to(paths, &visits, at));
        match &ends.filter_map(meant).collect::<Vec<_>>()[..] {
            [only] => return Ok(*only),
            [] if left == 0 => problem = "its value is not in the heap".to_owned(),
            [] => {
                problem =
                    format!("no block is at `{}`", languages[0].step(&typed[typed.len() - left..]))
            }
            several => {
                let addresses: Vec<_> =
                    several.iter().map(|it| format!("{:x}", it.span.start)).collect();
                problem = format!("it leads to several blocks: {}", first_few(&addresses));
                break;
            }
        }
    }
    Err(Error::command(format!("`{text}` is no address, and as a path {problem}")))
}

/// The last few blocks on the way to a visit.
fn chain_to(paths: Paths<'_>, visits: &[Visit], at: usize) -> Vec<Block> {
    let earlier = std::iter::successors(Some(at), |at| visits[*at].before).take(CONTEXT);
    let mut chain: Vec<Block> = earlier.map(|at| paths.image.heap.block(visits[at].id)).collect();
    chain.reverse();
    chain
}

/// Breadth first, through silent steps and those that were typed.
fn follow(
    paths: Paths<'_>,
    graph: &Graph,
    typed: &[Segment],
    firsts: impl Iterator<Item = Visit>,
) -> Result<Vec<Visit>> {
    let (heap, mut seen) = (&paths.image.heap, FxHashSet::default());
    let mut is_new = |visit: &Visit| seen.insert((visit.id, visit.left));
    let mut visits: Vec<Visit> = firsts.filter(&mut is_new).collect();
    let mut at = 0;
    while let Some(&Visit { id, left, .. }) = visits.get(at) {
        let mut chain = chain_to(paths, &visits, at);
        let edges = graph.edges.from(id).iter().take_while(|_| left > 0);
        for edge in edges.filter(|edge| matches!(edge.hold(), Hold::Owning | Hold::Doubtful)) {
            paths.image.context().check()?;
            chain.push(heap.block(edge.block()));
            let rest = paths.step(&chain, chain.len() - 2).strip_from(&typed[typed.len() - left..]);
            let visit =
                rest.map(|rest| Visit { id: edge.block(), left: rest.len(), before: Some(at) });
            visits.extend(visit.filter(&mut is_new));
            chain.pop();
        }
        at += 1;
    }
    Ok(visits)
}
