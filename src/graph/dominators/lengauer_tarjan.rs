//! Lengauer and Tarjan's dominators with path compression: O(m log n) on any graph, no recursion.

use super::CrossEdges;
use crate::base::{Column, Context, Error, Result, parallel};

const NONE: u32 = u32::MAX;

/// Adjacency lists as compressed rows.
struct Rows {
    starts: Column<u32>,
    items: Column<u32>,
}

impl Rows {
    /// Of each node, the other ends of the edges that have it at one `side`: 0 as source, 1 as target.
    fn new(context: &Context, tree: &[u32], cross: &CrossEdges, side: usize) -> Result<Rows> {
        let mut starts = Column::<u32>::zeroed(context, tree.len() + 1)?;
        let ends = &mut starts[..];
        each_edge(tree, cross, |edge| ends[edge[side] as usize] += 1);
        let mut total = 0;
        for end in ends.iter_mut() {
            total += *end;
            *end = total;
        }
        let mut items = Column::zeroed(context, total as usize)?;
        let slots = &mut items[..];
        each_edge(tree, cross, |edge| {
            let end = &mut ends[edge[side] as usize];
            *end -= 1;
            slots[*end as usize] = edge[1 - side];
        });
        Ok(Rows { starts, items })
    }

    #[inline(always)]
    fn row(&self, row: usize) -> &[u32] {
        &self.items[self.starts[row] as usize..self.starts[row + 1] as usize]
    }
}

#[inline(always)]
fn each_edge(tree: &[u32], cross: &CrossEdges, mut visit: impl FnMut([u32; 2])) {
    for (node, parent) in tree.iter().enumerate().skip(1) {
        visit([*parent, node as u32]);
    }
    for chunk in cross.chunks() {
        for edge in chunk {
            visit(*edge);
        }
    }
}

/// A depth-first tree.
struct Search {
    /// By node: its place in preorder.
    numbers: Column<u32>,
    /// By place: the node, and its parent's place.
    nodes: Column<u32>,
    parents: Column<u32>,
}

fn depth_first(context: &Context, successors: &Rows, len: usize) -> Result<Search> {
    let (mut numbers, mut nodes, mut parents) = (
        Column::zeroed(context, len)?,
        Column::zeroed(context, len)?,
        Column::zeroed(context, len)?,
    );
    let mut taken = Column::<u32>::zeroed(context, len)?;
    let (mut current, mut count) = (0, 1);
    loop {
        match successors.row(nodes[current] as usize).get(taken[current] as usize) {
            Some(&next) => {
                taken[current] += 1;
                if numbers[next as usize] == 0 && next != 0 {
                    (numbers[next as usize], nodes[count], parents[count]) =
                        (count as u32, next, current as u32);
                    (current, count) = (count, count + 1);
                }
            }
            None if current == 0 => return Ok(Search { numbers, nodes, parents }),
            None => current = parents[current] as usize,
        }
    }
}

/// The processed part of the depth-first tree. All numbers are places in preorder.
struct Forest<'a> {
    ancestors: &'a mut [u32],
    labels: &'a mut [u32],
    semis: &'a mut [u32],
    path: Vec<u32>,
}

impl Forest<'_> {
    /// The node of least semidominator on the way up from `node` through places `linked` or later.
    #[inline(always)]
    fn evaluate(&mut self, node: u32, linked: u32) -> u32 {
        if node < linked {
            return node;
        }
        let mut top = node;
        while self.ancestors[top as usize] >= linked {
            self.path.push(top);
            top = self.ancestors[top as usize];
        }
        while let Some(below) = self.path.pop() {
            let (below, above) = (below as usize, self.ancestors[below as usize] as usize);
            if self.semis[self.labels[above] as usize] < self.semis[self.labels[below] as usize] {
                self.labels[below] = self.labels[above];
            }
            self.ancestors[below] = self.ancestors[above];
        }
        self.labels[node as usize]
    }
}

pub(super) fn immediate(
    context: &Context,
    tree: &[u32],
    cross: &CrossEdges,
) -> Result<Column<u32>> {
    let len = tree.len();
    if u32::try_from(len + cross.len()).is_err() {
        return Err(Error::Resource("the graph has over 4 billion edges, the limit".into()));
    }
    let (search, predecessors) = parallel::join(
        || depth_first(context, &Rows::new(context, tree, cross, 0)?, len),
        || Rows::new(context, tree, cross, 1),
    );
    let (Search { numbers, nodes, parents: mut ancestors }, predecessors) =
        (search?, predecessors?);

    let (mut labels, mut semis) = (Column::zeroed(context, len)?, Column::zeroed(context, len)?);
    for place in 0..len {
        (labels[place], semis[place]) = (place as u32, place as u32);
    }
    let mut forest = Forest {
        ancestors: &mut ancestors,
        labels: &mut labels,
        semis: &mut semis,
        path: Vec::new(),
    };
    // While a node waits in its semidominator's bucket, its slot links to the next one there.
    let (mut dominators, mut buckets) =
        (Column::<u32>::zeroed(context, len)?, Column::zeroed(context, len)?);
    buckets.fill(NONE);
    let progress = context.progress("finding dominators", len as u64);
    for place in (0..len as u32).rev() {
        let mut waiting = buckets[place as usize];
        while waiting != NONE {
            let least = forest.evaluate(waiting, place + 1);
            let dominator = if forest.semis[least as usize] < place { least } else { place };
            waiting = std::mem::replace(&mut dominators[waiting as usize], dominator);
        }
        for &source in predecessors.row(nodes[place as usize] as usize) {
            let least = forest.evaluate(numbers[source as usize], place + 1);
            forest.semis[place as usize] =
                forest.semis[place as usize].min(forest.semis[least as usize]);
        }
        if place != 0 {
            let bucket = &mut buckets[forest.semis[place as usize] as usize];
            dominators[place as usize] = std::mem::replace(bucket, place);
        }
        if place % (1 << 16) == 0 {
            progress.advance(1 << 16)?;
        }
    }
    let mut by_node = numbers;
    for place in 0..len {
        if dominators[place] != semis[place] {
            dominators[place] = dominators[dominators[place] as usize];
        }
        by_node[nodes[place] as usize] = nodes[dominators[place] as usize];
    }
    Ok(by_node)
}
