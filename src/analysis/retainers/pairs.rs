//! Matches the branches of two trees, and says which of them a row may name.

use std::collections::BTreeMap;

use super::holdings::Size;
use super::policy;
use super::tree::{Branch, Tree};
use crate::analysis::paths::Tip;
use crate::base::{Change, Order, Totals};
use crate::graph::Tier;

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
            pair.children = named.map(|child| self.pair(child.before, child.after)).collect();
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
        let is_local =
            |branch: &Branch| branch.tier == Tier::Transient && branch.shape.hops.is_empty();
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
        // A container that gained one large element is itself the place that grows.
        let is_one_old_element = || {
            policy::is_nearly_all(child.growth(), holder.growth())
                && (self.earlier.is_none() || child.kept_its_members())
        };
        !child.after.is_linked()
            && child.grew_in_one_member()
            && (!child.after.is_element() || is_one_old_element())
    }

    /// Where the growth is if every element has its share, as in `users[*].history`.
    pub fn inside_the_elements(self, container: &Pair<'a>) -> Option<Pair<'a>> {
        let inner = |pair: &Pair<'a>| {
            self.children(pair).find(|child| {
                policy::is_most(child.growth(), container.growth())
                    && child.kept_its_members()
                    && !child.after.is_linked()
            })
        };
        std::iter::successors(inner(container), inner).filter(|p| !p.after.is_element()).last()
    }
}
