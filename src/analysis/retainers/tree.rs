//! A bounded tree of held memory, keyed by the shapes of paths so that it matches across cores.

use super::holdings::Size;
use super::policy;
use crate::analysis::data_frames::FrameSummary;
use crate::analysis::leads::Clues;
use crate::analysis::paths::Path;
use crate::base::{Addr, Change};
use crate::graph::{Node, Root, Tier};
use crate::notation::{Segment, Step};

/// All the blocks at one shape of path, such as `__main__.registry.sessions[*]`.
#[derive(Clone, Debug)]
pub struct Branch {
    /// The path without the process's data.
    pub shape: Path,
    /// The path of the largest member, which may hold the process's data.
    pub path: Path,
    /// The largest member.
    pub node: Node,
    /// The type of the largest member, if it has one, and its address.
    pub type_name: Option<String>,
    pub address: Option<Addr>,
    /// Some other members have another type.
    pub is_mixed: bool,
    pub tier: Tier,
    pub members: u64,
    /// The number of entries of the largest member, if it is a container.
    pub length: Option<u64>,
    pub size: Size,
    /// A branch above has more members than were sampled.
    pub is_estimate: bool,
    pub largest: Size,
    /// The bytes below it that are reached by taking its own step again.
    pub repeated: u64,
    /// Its members, if they are the few elements of one container.
    pub elements: Vec<Element>,
    /// What its blocks point at and hold, if it is large.
    pub clues: Clues,
    /// No row ends at it, or inside it if it is a data frame.
    pub is_inner: bool,
    pub is_frame: bool,
    pub is_graph: bool,
    /// Of its largest member, if that is a large frame.
    pub frame: Option<FrameSummary>,
    /// Indexes in [`Tree::branches`], largest first.
    pub children: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Element {
    /// The step to it, with its key or index.
    pub step: Step,
    pub bytes: u64,
    pub type_name: Option<String>,
    pub length: Option<u64>,
}

impl Branch {
    pub fn is_top(&self) -> bool {
        *self.shape.root == Root::Top
    }

    pub fn is_element(&self) -> bool {
        match (self.shape.last_step(), &*self.shape.root) {
            (Some(step), _) => step.is_element(),
            (None, Root::Variable(variable)) => variable.field.is_element(),
            (None, _) => false,
        }
    }

    /// Whether it is the blocks of one type that a root without a name points at.
    pub fn is_by_type(&self) -> bool {
        self.shape.last_step().is_some_and(|step| matches!(step.segments(), [Segment::OfType(_)]))
    }

    /// Whether `path` is the path of all of it.
    pub fn is_one(&self) -> bool {
        self.members == 1
    }

    /// Whether it is the inside of a linked structure.
    pub fn is_linked(&self) -> bool {
        policy::is_linked(self.repeated, self.size.held.bytes)
    }
}

#[derive(Clone)]
pub struct Tree {
    /// The first is the top, whose children are the roots. Each comes after its parent.
    pub branches: Vec<Branch>,
    pub is_weighed: bool,
    /// Whether its sizes tell what is in memory.
    pub knows_resident: bool,
}

impl Tree {
    pub fn top(&self) -> &Branch {
        &self.branches[0]
    }

    /// Its top alone, which holds nothing.
    pub fn emptied(&self) -> Tree {
        let (size, largest, children) = Default::default();
        Tree { branches: vec![Branch { size, largest, children, ..self.top().clone() }], ..*self }
    }

    /// See [`policy::amount`]. A device has few holders, and they share much, as a model does with
    /// its optimizer. So in a weighed tree each row has all that it holds, and the rows add up.
    pub fn amount(&self, held: Change, retained: Change) -> (Change, i64) {
        match self.is_weighed {
            true => (held, held.bytes.saturating_sub(retained.bytes.max(0)).max(0)),
            false => policy::amount(held, retained),
        }
    }

    /// By branch. The top is its own parent.
    pub fn parents(&self) -> Vec<usize> {
        let mut parents = vec![0; self.branches.len()];
        for (index, branch) in self.branches.iter().enumerate() {
            branch.children.iter().for_each(|child| parents[*child] = index);
        }
        parents
    }

    /// Drops the keys, indexes and samples that came from the process.
    pub fn forget_values(&mut self) {
        for branch in &mut self.branches {
            (branch.path, branch.elements) = (branch.shape.clone(), Vec::new());
            branch.clues.forget_values();
            branch.frame.iter_mut().for_each(FrameSummary::forget_values);
        }
    }

    pub fn children<'a>(&'a self, branch: &'a Branch) -> impl Iterator<Item = &'a Branch> {
        branch.children.iter().map(|child| &self.branches[*child])
    }

    /// The frame that a branch is, or that has most of it.
    pub fn frame_in<'a>(&'a self, branch: &'a Branch) -> Option<&'a FrameSummary> {
        let is_heavy = |it: &&Branch| {
            policy::is_heavy(it.size.held.bytes as i64, branch.size.held.bytes as i64)
        };
        let mut way =
            std::iter::successors(Some(branch), |it| self.children(it).next().filter(is_heavy));
        way.find_map(|it| it.frame.as_ref())
    }

    /// How many entries a container has, or all containers of this shape together.
    pub fn entries(&self, branch: &Branch) -> Option<u64> {
        let elements = || self.children(branch).find(|c| c.is_element()).map(|c| c.members);
        if branch.members == 1 { branch.length } else { elements() }
    }
}
