//! Chooses the places of a [`Tree`] where memory accumulates, or where it grew since another.

use super::holdings::Size;
use super::pairs::{Pair, Trees};
use super::tree::{Branch, Tree};
use super::{Heaviest, Retainer, moves, policy};
use crate::analysis::finding::Head;
use crate::base::{Change, Order, Totals};
use crate::graph::Tier;

/// Where memory accumulates, largest first.
pub fn retainers(tree: &Tree) -> Vec<Retainer> {
    growth(None, tree)
}

/// Where it grew, and then where it shrank, largest growth first.
pub fn changes(earlier: &Tree, later: &Tree) -> Vec<Retainer> {
    let earlier = &moves::follow(earlier, later);
    let shrunk = growth(Some(later), earlier).into_iter().rev().map(Retainer::reversed);
    growth(Some(earlier), later).into_iter().chain(shrunk).collect()
}

/// With no earlier tree, everything is growth.
fn growth(earlier: Option<&Tree>, later: &Tree) -> Vec<Retainer> {
    let trees = Trees { earlier, later };
    let top = trees.pair(earlier.map(Tree::top), later.top());
    let mut chooser = Chooser { trees, total: top.weight, chosen: Vec::new() };
    for root in &top.children {
        chooser.choose(root);
    }
    let mut chosen = chooser.chosen;
    discount_moves(&mut chosen, top.growth());
    chosen.retain(|retainer| retainer.amount.bytes > 0);
    chosen.order_by(|a, b| b.amount.bytes.cmp(&a.amount.bytes).then_with(|| a.path.cmp(&b.path)));
    chosen
}

/// A shared block moves to whichever holder has the shortest path. That is no growth, so shared
/// bytes count only as far as the heap grew by more than what the retainers alone retain.
fn discount_moves(chosen: &mut [Retainer], heap_growth: i64) {
    let sum =
        |part: fn(&Retainer) -> i64| chosen.iter().map(|p| part(p).max(0) as f64).sum::<f64>();
    let (all, shared) = (sum(|retainer| retainer.amount.bytes), sum(|retainer| retainer.shared));
    let moved = ((all - heap_growth as f64) / shared.max(1.0)).clamp(0.0, 1.0);
    for Retainer { amount, shared, .. } in chosen.iter_mut().filter(|retainer| retainer.shared > 0)
    {
        let bytes = ((*shared as f64 * moved) as i64).min(*shared);
        amount.count = (amount.count as f64 * (1.0 - bytes as f64 / amount.bytes as f64)) as i64;
        (amount.bytes, *shared) = (amount.bytes - bytes, *shared - bytes);
    }
}

struct Chooser<'a> {
    trees: Trees<'a>,
    total: i64,
    chosen: Vec<Retainer>,
}

impl<'a> Chooser<'a> {
    fn choose(&mut self, pair: &Pair<'a>) {
        if !policy::is_worth_a_row(pair.weight, self.total) {
            return;
        }
        if !policy::is_split(pair.weight, pair.children.iter().map(|it| it.weight), self.total) {
            return self.add(pair);
        }
        let total = self.total;
        let with_rows =
            || pair.children.iter().filter(|it| policy::is_worth_a_row(it.weight, total));
        with_rows().for_each(|child| self.choose(child));
        let rest = |part: fn(&Branch) -> Totals| {
            let parts = with_rows().map(|child| child.change(part));
            parts.fold(pair.change(part), |rest, part| Change {
                count: rest.count.saturating_sub(part.count),
                bytes: rest.bytes.saturating_sub(part.bytes),
            })
        };
        let (amount, shared) =
            self.trees.later.amount(rest(|it| it.size.held), rest(|it| it.size.retained));
        if policy::is_notable_rest(amount.bytes, pair.weight, self.total) {
            let whole = self.retainer(pair);
            let (path, shape) = (whole.path.rest(), whole.shape.rest());
            let parts = with_rows().map(|child| child.unwritten(|it| it.size));
            let unwritten = parts.fold(pair.unwritten(|it| it.size), i64::saturating_sub);
            let left = with_rows().fold(pair.after.size, |rest, child| rest.less(child.after.size));
            let resident = whole.resident.map(|_| left.resident(amount.bytes.max(0) as u64));
            let (node, lengths, heaviest, frame, graphs, lead) = Default::default();
            self.chosen.push(Retainer {
                path,
                shape,
                node,
                amount,
                shared,
                unwritten,
                resident,
                lengths,
                heaviest,
                frame,
                graphs,
                lead,
                ..whole
            });
        }
    }

    fn add(&mut self, pair: &Pair<'a>) {
        let whole = self.retainer(pair);
        let inner = self.trees.inside_the_elements(pair).filter(|_| pair.after.tier.is_live());
        let Retainer { amount, shared, unwritten, resident, .. } = whole;
        let inner = inner.map(|inner| Retainer {
            amount,
            shared,
            unwritten,
            resident,
            ..self.retainer(&inner)
        });
        self.chosen.push(inner.or_else(|| self.one_element(pair, &whole)).unwrap_or(whole));
    }

    /// The one element of a small container that grew, though it need not be the largest.
    fn one_element(&self, pair: &Pair<'a>, whole: &Retainer) -> Option<Retainer> {
        let elements = self.trees.children(pair).find(|child| !child.after.elements.is_empty())?;
        let earlier = &elements.before?.elements;
        elements.after.elements.iter().find_map(|after| {
            let before = earlier.iter().find(|before| before.step == after.step)?;
            policy::is_nearly_all(after.bytes.wrapping_sub(before.bytes) as i64, pair.growth())
                .then(|| Retainer {
                    path: whole.path.then(after.step.clone()),
                    shape: elements.after.shape.clone(),
                    head: Head { type_name: after.type_name.clone(), ..whole.head.clone() },
                    lengths: (before.length, after.length),
                    heaviest: None,
                    ..whole.clone()
                })
        })
    }

    fn retainer(&self, pair: &Pair<'_>) -> Retainer {
        let Pair { before, after, .. } = *pair;
        let is_one = pair.grew_in_one_member()
            && before.is_none_or(|before| {
                before.path == after.path || before.members > 1 || before.shape != after.shape
            });
        let size = |branch: &Branch| -> Size {
            if is_one && self.trees.earlier.is_none() { branch.largest } else { branch.size }
        };
        let (held, retained) = (pair.change(|b| size(b).held), pair.change(|b| size(b).retained));
        let (amount, shared) =
            self.trees.later.amount(held, if after.tier.is_live() { retained } else { held });
        let entries = |tree: Option<&Tree>, branch: Option<&Branch>| {
            if is_one { branch?.length } else { tree?.entries(branch?) }
        };
        // The largest member may have been another one before.
        let same = before.filter(|it| !is_one || it.members == 1 || it.path == after.path);
        let lengths = if after.tier.is_live() {
            (entries(self.trees.earlier, same), entries(Some(self.trees.later), Some(after)))
        } else {
            (None, None)
        };
        let heads: Vec<_> = self.trees.children(pair).filter(|_| !after.tier.is_live()).collect();
        let heads = heads.iter().filter(|head| head.after.is_by_type());
        let untyped = heads.clone().map(Pair::growth).fold(pair.growth(), i64::saturating_sub);
        let head = match heads.max_by_key(|head| head.growth()) {
            Some(head) => Some(head.after).filter(|_| head.growth() >= untyped),
            None => Some(after),
        };
        let heaviest = self.trees.heaviest_below(pair).filter(|_| after.tier.is_live());
        Retainer {
            path: if is_one { after.path.clone() } else { after.shape.clone() },
            shape: after.shape.clone(),
            head: Head {
                // The shapes in a runtime's heap only resemble the types that heapcore knows.
                type_name: head
                    .filter(|_| after.tier != Tier::Undecoded)
                    .and_then(|it| it.type_name.clone()),
                address: head.unwrap_or(after).address,
            },
            tier: after.tier,
            node: is_one.then_some(after.node),
            amount,
            shared,
            unwritten: pair.unwritten(size),
            resident: (self.trees.later.knows_resident && self.trees.earlier.is_none())
                .then(|| size(after).resident(amount.bytes.max(0) as u64)),
            lengths,
            heaviest: heaviest.map(|Pair { before, after, .. }| {
                let length = |it: &Branch| it.length.filter(|_| it.is_one());
                let lengths = (before.and_then(length), length(after));
                Heaviest { shape: after.shape.clone(), type_name: after.type_name.clone(), lengths }
            }),
            frame: self.trees.later.frame_in(after).cloned(),
            graphs: self.trees.graphs_below(pair).filter(|_| after.tier.is_live()),
            lead: after.clues.lead(before.map(|it| &it.clues), pair.growth()),
        }
    }
}
