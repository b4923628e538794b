//! Matches the branches of two trees, and says which of them a row may name.

use std::collections::BTreeMap;

use super::holdings::Size;
use super::policy;
use super::tree::{Branch, Tree};
use crate::analysis::device_figures::Kept;
use crate::analysis::paths::Tip;
use crate::base::{Change, Order, Totals};
use crate::graph::{Root, Tier};
use crate::notation::{Segment, Step};
use crate::objects::Keeper;

/// One shape of path in both cores.
pub struct Pair<'a> {
    pub before: Option<&'a Branch>,
    pub after: &'a Branch,
    /// The children that a row may name.
    pub children: Vec<Pair<'a>>,
    /// Its growth, or that of its children if they grew while something else in it shrank.
    pub weight: i64,
}

impl Pair<'_> {
    pub fn change(&self, part: impl Fn(&Branch) -> Totals) -> Change {
        part(self.after) - self.before.map(part).unwrap_or_default()
    }

    pub fn growth(&self) -> i64 {
        self.change(|branch| branch.size.held).bytes
    }

    pub fn unwritten(&self, size: impl Fn(&Branch) -> Size) -> i64 {
        self.change(|branch| Totals::one(size(branch).unwritten)).bytes
    }

    pub fn grew_in_one_member(&self) -> bool {
        self.after.members == 1
            || policy::is_nearly_all(self.change(|branch| branch.largest.held).bytes, self.growth())
    }

    /// A row stops at the last name that the user knows.
    fn leads_to_a_name(&self) -> bool {
        let (path, parts) = (&self.after.path, self.children.iter().map(|child| child.weight));
        path.known_hops() == path.hops.len()
            || (!self.children.is_empty() && policy::is_split(self.weight, parts, i64::MAX))
    }

    fn kept_its_members(&self) -> bool {
        self.before
            .is_some_and(|before| policy::kept_its_members(before.members, self.after.members))
    }
}

#[derive(Clone, Copy)]
pub struct Trees<'a> {
    pub earlier: Option<&'a Tree>,
    pub later: &'a Tree,
}

impl<'a> Trees<'a> {
    pub fn pair(self, before: Option<&'a Branch>, after: &'a Branch) -> Pair<'a> {
        let mut pair = Pair { before, after, children: Vec::new(), weight: 0 };
        if after.tier.is_live() {
            let named = self.children(&pair).filter(|child| self.may_name(child, &pair));
            let named = named.map(|child| self.pair(child.before, child.after));
            pair.children = named.filter(Pair::leads_to_a_name).collect();
        }
        let parts = pair.children.iter().map(|child| child.weight).fold(0, i64::saturating_add);
        pair.weight = pair.growth().max(parts);
        pair
    }

    /// Without their own children.
    pub fn children(self, pair: &Pair<'a>) -> impl Iterator<Item = Pair<'a>> + use<'a> {
        let earlier = self.earlier.zip(pair.before).into_iter();
        let earlier = earlier.flat_map(|(tree, branch)| tree.children(branch));
        let mut earlier: BTreeMap<Tip<'_>, &Branch> = earlier.map(|c| (c.shape.tip(), c)).collect();
        let children = self.later.children(pair.after).map(|after| Pair {
            before: earlier.remove(&after.shape.tip()),
            after,
            children: vec![],
            weight: 0,
        });
        let mut children: Vec<Pair<'a>> = children.collect();
        // A local variable moves between frames and registers, but keeps its type.
        let is_local = |branch: &Branch| {
            matches!(branch.tier, Tier::Locals | Tier::Transient) && branch.shape.hops.is_empty()
        };
        let mut gone: Vec<&Branch> = earlier.into_values().filter(|gone| is_local(gone)).collect();
        gone.order_by_key(|branch| branch.size.held.bytes);
        for new in children.iter_mut().filter(|c| c.before.is_none() && is_local(c.after)) {
            let same = gone.iter().rposition(|branch| branch.type_name == new.after.type_name);
            new.before = same.map(|at| gone.remove(at));
        }
        children.into_iter()
    }

    fn may_name(self, child: &Pair<'_>, holder: &Pair<'_>) -> bool {
        if holder.after.is_top() || child.after.is_by_type() {
            return true;
        }
        if child.after.is_inner || holder.after.is_frame {
            return false;
        }
        if child.after.shape.hops.is_empty() {
            return !self.has_entangled_fields(holder);
        }
        let step = child.after.shape.last_step().map_or(&[][..], Step::segments);
        if let [Segment::Deref, Segment::Field(_), .., Segment::AnyElement] = step {
            // An array in a structure is a field like any other.
            return holder.after.is_one() && !child.after.is_linked();
        }
        // A container that gained one large element is itself the place that grows.
        let is_one_old_element = || {
            policy::is_nearly_all(child.growth(), holder.growth())
                && (self.earlier.is_none() || child.kept_its_members())
        };
        !child.after.is_linked()
            && child.grew_in_one_member()
            && (!child.after.is_element() || is_one_old_element())
    }

    /// Fields of a variable that lead to the same blocks, as to both ends of a list, are one structure.
    fn has_entangled_fields(self, holder: &Pair<'_>) -> bool {
        let shared = |it: &Branch| it.size.held.less(it.size.retained).bytes;
        let among_fields =
            self.later.children(holder.after).map(shared).fold(0, u64::saturating_add);
        matches!(*holder.after.shape.root, Root::Variable(_))
            && policy::is_entangled(
                among_fields.saturating_sub(shared(holder.after)),
                holder.after.size.held.bytes,
            )
    }

    /// Where the growth is if every element has its share, as in `users[*].history`.
    pub fn inside_the_elements(self, container: &Pair<'a>) -> Option<Pair<'a>> {
        let inner = |pair: &Pair<'a>| {
            self.children(pair).find(|child| {
                policy::is_most(child.growth(), container.growth())
                    && child.kept_its_members()
                    && !(child.after.is_inner || pair.after.is_frame)
                    && !child.after.is_linked()
            })
        };
        let inside = std::iter::successors(inner(container), inner);
        inside.filter(|it| !it.after.is_element() && it.leads_to_a_name()).last()
    }

    /// The ever smaller parts that have most of a row.
    fn way_down(self, row: &Pair<'a>) -> impl Iterator<Item = Pair<'a>> + use<'a> {
        let whole = row.growth();
        let heavy = move |pair: &Pair<'a>| {
            let largest = self
                .children(pair)
                .max_by_key(Pair::growth)
                .filter(|_| pair.after.frame.is_none())?;
            (policy::is_heavy(largest.growth(), whole) && !largest.after.is_linked())
                .then_some(largest)
        };
        std::iter::successors(heavy(row), heavy).take(policy::LONGEST_WAY_DOWN)
    }

    pub fn graphs_below(self, row: &Pair<'a>) -> Option<Kept> {
        let graphs = self.way_down(row).find(|it| it.after.is_graph)?;
        let count = graphs.after.members.saturating_sub(graphs.before.map_or(0, |it| it.members));
        Some(Kept {
            keeper: Keeper::Graph,
            shape: graphs.after.shape.clone(),
            totals: Totals { count, bytes: graphs.growth().unsigned_abs() },
            is_estimate: graphs.after.is_estimate,
        })
    }

    /// Where most of a row lies, as far down as that is one place.
    pub fn heaviest_below(self, row: &Pair<'a>) -> Option<Pair<'a>> {
        let way = self.way_down(row);
        let mut way: Vec<_> = way.filter(|it| !it.after.is_element()).collect();
        // The first container says most, unless the row is one itself.
        let is_container = |it: &Pair<'_>| it.after.is_one() && it.after.length > Some(1);
        let first = way.iter().position(is_container).filter(|_| !is_container(row));
        way.truncate(first.map_or(usize::MAX, |at| at + 1));
        way.pop()
    }
}
