//! Chooses the points of a [`Tree`] where memory accumulates, or where it grew since another.

use std::collections::BTreeMap;

use super::{Branch, Size, Tree, moves};
use crate::base::units::{commas, size};
use crate::base::{Addr, Change, Totals};
use crate::graph::{Node, Tier};

/// A field is worth a row of its own if it has this part of its holder, or that of everything.
const SHARE_OF_HOLDER: i64 = 10;
const SHARE_OF_ALL: i64 = 100;
/// Smaller fields still get a row once their holder is split, down to this part of everything.
const SMALLEST_SHARE: i64 = 100_000;
const SMALLEST_POINT: i64 = 256;

/// Points do not overlap.
#[derive(Clone, Debug)]
pub struct Point {
    /// The path. It may hold keys and indexes from the process.
    pub text: String,
    /// The path without them.
    pub shape: String,
    /// The type and address of its block; for garbage and leaks, of those that head them.
    pub kind: Option<String>,
    pub address: Option<Addr>,
    pub tier: Tier,
    /// Its block or root in the later core, if it is all of just one.
    pub node: Option<Node>,
    /// What it retains. If it shares more than that with other holders, the shared part too.
    pub amount: Change,
    /// The bytes in `amount` that others hold too.
    pub shared: i64,
    /// The bytes in `amount` that take no memory.
    pub unwritten: i64,
    /// Its number of entries in the earlier core and in this one.
    pub lengths: (Option<u64>, Option<u64>),
}

impl Point {
    /// The memory that it really takes.
    pub fn real(&self) -> i64 {
        self.amount.bytes.saturating_sub(self.unwritten)
    }

    /// Such as `200 entries` or `20 -> 200 entries`.
    pub fn entries(&self) -> Option<String> {
        let earlier = self.lengths.0.map_or(String::new(), |length| commas(length) + " -> ");
        let length = self.lengths.1?;
        Some(format!(
            "{earlier}{} {}",
            commas(length),
            if length == 1 { "entry" } else { "entries" }
        ))
    }

    pub fn sharing(&self) -> Option<String> {
        let shared = Some(self.shared.unsigned_abs()).filter(|bytes| *bytes > 0)?;
        Some(format!("{} shared with other holders", size(shared)))
    }

    /// The words that a finding adds about garbage or leaks, such as `, led by dict`.
    pub fn led_by(&self) -> String {
        self.kind.as_ref().map_or(String::new(), |kind| format!(", led by {kind}"))
    }

    /// The same change, seen from the later core.
    fn reversed(self) -> Point {
        Point {
            amount: Change { count: -self.amount.count, bytes: -self.amount.bytes },
            shared: -self.shared,
            unwritten: -self.unwritten,
            node: None,
            lengths: (self.lengths.1, self.lengths.0),
            ..self
        }
    }
}

/// Where memory accumulates, largest first.
pub fn points(tree: &Tree) -> Vec<Point> {
    growth(None, tree)
}

/// Where it grew, and then where it shrank, largest growth first.
pub fn changes(earlier: &Tree, later: &Tree) -> Vec<Point> {
    let earlier = &moves::follow(earlier, later);
    let shrunk = growth(Some(later), earlier).into_iter().rev().map(Point::reversed);
    growth(Some(earlier), later).into_iter().chain(shrunk).collect()
}

/// With no earlier tree, everything is growth.
fn growth(earlier: Option<&Tree>, later: &Tree) -> Vec<Point> {
    let trees = Trees { earlier, later };
    let top = trees.pair(earlier.map(Tree::top), later.top());
    let mut chooser = Chooser { trees, total: top.weight, points: Vec::new() };
    for root in &top.children {
        chooser.choose(root);
    }
    let mut points = chooser.points;
    discount_moves(&mut points, top.growth());
    points.retain(|point| point.amount.bytes > 0);
    points.sort_by(|a, b| b.amount.bytes.cmp(&a.amount.bytes).then_with(|| a.text.cmp(&b.text)));
    points
}

/// A shared block moves to whichever holder has the shortest path. That is no growth, so shared
/// bytes count only as far as the heap grew by more than what the points alone retain.
fn discount_moves(points: &mut [Point], heap_growth: i64) {
    let sum = |part: fn(&Point) -> i64| points.iter().map(|p| part(p).max(0) as f64).sum::<f64>();
    let (all, shared) = (sum(|point| point.amount.bytes), sum(|point| point.shared));
    let moved = ((all - heap_growth as f64) / shared.max(1.0)).clamp(0.0, 1.0);
    for Point { amount, shared, .. } in points.iter_mut().filter(|point| point.shared > 0) {
        let bytes = ((*shared as f64 * moved) as i64).min(*shared);
        amount.count = (amount.count as f64 * (1.0 - bytes as f64 / amount.bytes as f64)) as i64;
        (amount.bytes, *shared) = (amount.bytes - bytes, *shared - bytes);
    }
}

/// One shape of path in both cores.
struct Pair<'a> {
    before: Option<&'a Branch>,
    after: &'a Branch,
    /// The children that a row may name.
    children: Vec<Pair<'a>>,
    /// Its growth, or that of its children if they grew while something else in it shrank.
    weight: i64,
}

impl Pair<'_> {
    fn change(&self, part: impl Fn(&Branch) -> Totals) -> Change {
        part(self.after) - self.before.map(part).unwrap_or_default()
    }

    fn growth(&self) -> i64 {
        self.change(|branch| branch.size.held).bytes
    }

    fn unwritten(&self, size: impl Fn(&Branch) -> Size) -> i64 {
        self.change(|branch| Totals::one(size(branch).unwritten)).bytes
    }

    fn grew_in_one_member(&self) -> bool {
        self.after.members == 1
            || is_nearly_all(self.change(|branch| branch.largest.held).bytes, self.growth())
    }

    fn kept_its_members(&self) -> bool {
        let gained = |before: &Branch| self.after.members.saturating_sub(before.members);
        self.before.is_some_and(|before| gained(before) <= before.members / 16)
    }
}

fn is_nearly_all(part: i64, whole: i64) -> bool {
    part >= whole - whole / 10
}

#[derive(Clone, Copy)]
struct Trees<'a> {
    earlier: Option<&'a Tree>,
    later: &'a Tree,
}

impl<'a> Trees<'a> {
    fn pair(self, before: Option<&'a Branch>, after: &'a Branch) -> Pair<'a> {
        let mut pair = Pair { before, after, children: Vec::new(), weight: 0 };
        if is_live(after.tier) {
            let named = self.children(&pair).filter(|child| self.may_name(child, &pair));
            pair.children = named.map(|child| self.pair(child.before, child.after)).collect();
        }
        let parts = pair.children.iter().map(|child| child.weight).fold(0, i64::saturating_add);
        pair.weight = pair.growth().max(parts);
        pair
    }

    /// Without their own children.
    fn children(self, pair: &Pair<'a>) -> impl Iterator<Item = Pair<'a>> + use<'a> {
        let earlier = self.earlier.zip(pair.before).into_iter();
        let earlier = earlier.flat_map(|(tree, branch)| tree.children(branch));
        let mut earlier: BTreeMap<&str, &Branch> = earlier.map(|c| (c.step.as_str(), c)).collect();
        let children = self.later.children(pair.after).map(|after| Pair {
            before: earlier.remove(after.step.as_str()),
            after,
            children: vec![],
            weight: 0,
        });
        let mut children: Vec<Pair<'a>> = children.collect();
        // A local variable moves between frames and registers, but keeps its type.
        let is_local =
            |branch: &Branch| branch.tier == Tier::Transient && branch.step == branch.shape;
        let mut gone: Vec<&Branch> = earlier.into_values().filter(|gone| is_local(gone)).collect();
        gone.sort_by_key(|branch| branch.size.held.bytes);
        for new in children.iter_mut().filter(|c| c.before.is_none() && is_local(c.after)) {
            let same = gone.iter().rposition(|branch| branch.kind == new.after.kind);
            new.before = same.map(|at| gone.remove(at));
        }
        children.into_iter()
    }

    fn may_name(self, child: &Pair<'_>, holder: &Pair<'_>) -> bool {
        if holder.after.shape.is_empty() || child.after.is_by_type() {
            return true;
        }
        // A container that gained one large element is itself the place that grows.
        let is_one_old_element = || {
            is_nearly_all(child.growth(), holder.growth())
                && (self.earlier.is_none() || child.kept_its_members())
        };
        !child.after.is_recursive()
            && child.grew_in_one_member()
            && (!child.after.is_element() || is_one_old_element())
    }

    /// Where the growth is if every element has its share, as in `users[*].history`.
    fn inside_the_elements(self, container: &Pair<'a>) -> Option<Pair<'a>> {
        let enough = container.growth() - container.growth() / 4;
        let inner = |pair: &Pair<'a>| {
            self.children(pair).find(|child| {
                child.growth() >= enough && child.kept_its_members() && !child.after.is_recursive()
            })
        };
        std::iter::successors(inner(container), inner).filter(|p| !p.after.is_element()).last()
    }
}

struct Chooser<'a> {
    trees: Trees<'a>,
    total: i64,
    points: Vec<Point>,
}

impl<'a> Chooser<'a> {
    fn choose(&mut self, pair: &Pair<'a>) {
        if pair.weight < SMALLEST_POINT.max(self.total / SMALLEST_SHARE) {
            return;
        }
        let notable = (pair.weight / SHARE_OF_HOLDER).min(self.total / SHARE_OF_ALL);
        let weights = pair.children.iter().map(|child| child.weight);
        let explained = weights.clone().filter(|w| *w >= notable).fold(0, i64::saturating_add);
        if explained < pair.weight / 2 {
            return self.add(pair);
        }
        pair.children.iter().for_each(|child| self.choose(child));
        let rest = |part: fn(&Branch) -> Totals| {
            let parts = pair.children.iter().map(|child| child.change(part));
            parts.fold(pair.change(part), |rest, part| Change {
                count: rest.count.saturating_sub(part.count),
                bytes: rest.bytes.saturating_sub(part.bytes),
            })
        };
        let (amount, shared) = amount(rest(|it| it.size.held), rest(|it| it.size.retained));
        if amount.bytes >= (pair.weight / SHARE_OF_HOLDER).max(self.total / SHARE_OF_ALL) {
            let whole = self.point(pair);
            let (text, shape) = (whole.text + " (the rest)", whole.shape + " (the rest)");
            let parts = pair.children.iter().map(|child| child.unwritten(|it| it.size));
            let unwritten = parts.fold(pair.unwritten(|it| it.size), i64::saturating_sub);
            let (node, lengths) = Default::default();
            self.points.push(Point {
                text,
                shape,
                node,
                amount,
                shared,
                unwritten,
                lengths,
                ..whole
            });
        }
    }

    fn add(&mut self, pair: &Pair<'a>) {
        let whole = self.point(pair);
        let inner = self.trees.inside_the_elements(pair).filter(|_| is_live(pair.after.tier));
        let Point { amount, shared, unwritten, .. } = whole;
        let inner = inner.map(|inner| Point { amount, shared, unwritten, ..self.point(&inner) });
        self.points.push(inner.or_else(|| self.one_element(pair, &whole)).unwrap_or(whole));
    }

    /// The one element of a small container that grew, though it need not be the largest.
    fn one_element(&self, pair: &Pair<'a>, whole: &Point) -> Option<Point> {
        let elements = self.trees.children(pair).find(|child| !child.after.elements.is_empty())?;
        let earlier = &elements.before?.elements;
        elements.after.elements.iter().find_map(|after| {
            let before = earlier.iter().find(|before| before.text == after.text)?;
            is_nearly_all(after.bytes.wrapping_sub(before.bytes) as i64, pair.growth()).then(|| {
                Point {
                    text: format!("{}{}", whole.text, after.text),
                    shape: elements.after.shape.clone(),
                    kind: after.kind.clone(),
                    lengths: (before.length, after.length),
                    ..whole.clone()
                }
            })
        })
    }

    fn point(&self, pair: &Pair<'_>) -> Point {
        let Pair { before, after, .. } = *pair;
        let is_one = pair.grew_in_one_member()
            && before.is_none_or(|before| {
                before.text == after.text || before.members > 1 || before.shape != after.shape
            });
        let size = |branch: &Branch| -> Size {
            if is_one && self.trees.earlier.is_none() { branch.largest } else { branch.size }
        };
        let (held, retained) = (pair.change(|b| size(b).held), pair.change(|b| size(b).retained));
        let (amount, shared) = amount(held, if is_live(after.tier) { retained } else { held });
        let entries = |tree: Option<&Tree>, branch: Option<&Branch>| {
            if is_one { branch?.length } else { tree?.entries(branch?) }
        };
        let lengths = if is_live(after.tier) {
            (entries(self.trees.earlier, before), entries(Some(self.trees.later), Some(after)))
        } else {
            (None, None)
        };
        let heads = self.trees.children(pair).filter(|_| !is_live(after.tier));
        let head = heads.max_by_key(Pair::growth).map_or(after, |head| head.after);
        Point {
            text: if is_one { after.text.clone() } else { after.shape.clone() },
            shape: after.shape.clone(),
            // The shapes in a runtime's heap only resemble the types that heapcore knows.
            kind: head.kind.clone().filter(|_| after.tier != Tier::Undecoded),
            address: head.address,
            tier: after.tier,
            node: is_one.then_some(after.node),
            amount,
            shared,
            unwritten: pair.unwritten(size),
            lengths,
        }
    }
}

/// A point's [`Point::amount`] and [`Point::shared`].
fn amount(held: Change, retained: Change) -> (Change, i64) {
    match held.bytes.saturating_sub(retained.bytes.max(0)) {
        ..=0 => (held, 0),
        shared if shared > retained.bytes => (held, shared),
        _ => (retained, 0),
    }
}

/// Whether a variable or a stack holds the blocks of this tier.
pub fn is_live(tier: Tier) -> bool {
    matches!(tier, Tier::Program | Tier::Frames | Tier::Static | Tier::Transient)
}
