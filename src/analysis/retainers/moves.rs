//! Follows objects whose shortest path changed between two cores, as when one got a new alias.

use rustc_hash::FxHashMap;

use super::holdings::Size;
use super::policy::SMALLEST_MOVED;
use super::tree::{Branch, Tree};
use crate::base::Addr;

/// The earlier tree, with each such object put at its later path.
pub(super) fn follow(earlier: &Tree, later: &Tree) -> Tree {
    let mut edited = EditedTree { tree: earlier.clone(), parents: earlier.parents() };
    let mut places = FxHashMap::<(Addr, Option<&str>), usize>::default();
    for (index, branch) in earlier.branches.iter().enumerate().rev() {
        places.extend(object(branch).map(|object| (object, index)));
    }
    let parents = later.parents();
    for (index, branch) in later.branches.iter().enumerate().skip(1) {
        let old = object(branch).filter(|_| branch.is_one()).and_then(|key| places.remove(&key));
        let Some(old) = old.filter(|old| earlier.branches[*old].shape != branch.shape) else {
            continue;
        };
        let above = std::iter::successors(Some(parents[index]), |at| Some(parents[*at]));
        let mut path: Vec<&Branch> =
            above.take_while(|at| *at != 0).map(|at| &later.branches[at]).collect();
        path.reverse();
        let parent = path.into_iter().fold(0, |parent, step| edited.child_or_new(parent, step));
        if edited.child(parent, branch).is_none() && !edited.line(parent).contains(&old) {
            edited.relocate(old, parent, branch);
        }
    }
    edited.tree
}

fn object(branch: &Branch) -> Option<(Addr, Option<&str>)> {
    let address = branch.address.filter(|_| branch.largest.held.bytes >= SMALLEST_MOVED)?;
    Some((address, branch.type_name.as_deref()))
}

struct EditedTree {
    tree: Tree,
    parents: Vec<usize>,
}

impl EditedTree {
    fn child(&self, parent: usize, like: &Branch) -> Option<usize> {
        let branches = &self.tree.branches;
        branches[parent]
            .children
            .iter()
            .copied()
            .find(|at| branches[*at].shape.tip() == like.shape.tip())
    }

    /// A new child is empty.
    fn child_or_new(&mut self, parent: usize, like: &Branch) -> usize {
        self.child(parent, like).unwrap_or_else(|| {
            let (members, length, size, largest, elements, clues, children) = Default::default();
            let empty = Branch {
                members,
                length,
                size,
                largest,
                elements,
                clues,
                children,
                ..like.clone()
            };
            let index = self.tree.branches.len();
            self.tree.branches.push(empty);
            self.tree.branches[parent].children.push(index);
            self.parents.push(parent);
            index
        })
    }

    /// A branch and all above it, but for the top.
    fn line(&self, from: usize) -> Vec<usize> {
        let above = std::iter::successors(Some(from), |at| Some(self.parents[*at]));
        above.take_while(|at| *at != 0).collect()
    }

    fn relocate(&mut self, old: usize, parent: usize, like: &Branch) {
        let new = self.child_or_new(parent, like);
        let Branch { largest: moved, members, length, .. } = self.tree.branches[old];
        self.resize(old, |size| size.less(moved));
        self.resize(new, |size| size + moved);
        // What lies below several members cannot be told apart.
        let children = &mut self.tree.branches[old].children;
        let children = if members == 1 { std::mem::take(children) } else { Vec::new() };
        children.iter().for_each(|child| self.parents[*child] = new);
        let branch = &mut self.tree.branches[new];
        (branch.members, branch.length, branch.children) = (1, length, children);
    }

    fn resize(&mut self, from: usize, change: impl Fn(Size) -> Size) {
        for at in self.line(from) {
            let branch = &mut self.tree.branches[at];
            (branch.size, branch.largest) = (change(branch.size), change(branch.largest));
        }
    }
}
