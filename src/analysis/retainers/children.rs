//! Sorts a node's children by the shape of the step to them.
//!
//! Naming a step can take time in proportion to its container, so the largest element speaks for
//! all of its type, and only the largest fields are named.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rustc_hash::{FxHashMap, FxHashSet};

use super::holdings::{Holdings, Size};
use super::policy::{
    CROWD, FEW_ELEMENTS, LARGEST_SAMPLE, MOST_FIELDS, MOST_SILENT_STEPS, MOST_TYPES,
    PROBED_ELEMENTS, SHARE_NAMED_IN_A_CROWD, is_outlier,
};
use super::sample::{Member, Sampler, mass, thin};
use crate::analysis::paths::{CONTEXT, Paths};
use crate::analysis::values;
use crate::base::Order;
use crate::graph::{Brood, Node};
use crate::heap::Block;
use crate::notation::{NATIVE, Segment, Step};
use crate::objects::{TypeId, TypeKind};

pub(super) struct Largest {
    pub node: Node,
    pub size: Size,
    /// The step to it.
    pub step: Step,
}

/// The nodes that one shape of step leads to.
#[derive(Default)]
pub(super) struct Group {
    pub sample: Vec<Member>,
    pub members: f64,
    pub size: Size,
    pub largest: Option<Largest>,
    pub is_estimate: bool,
}

/// By the shape of their step.
pub(super) type Groups = BTreeMap<Step, Group>;

impl Group {
    pub fn single(member: Member, size: Size, step: Step) -> Group {
        Group {
            sample: vec![member],
            members: member.weight,
            size: size.times(member.weight),
            largest: Some(Largest { node: member.node, size, step }),
            is_estimate: member.weight != 1.0,
        }
    }

    pub fn scale(&mut self, factor: f64) {
        self.sample.iter_mut().for_each(|member| member.weight *= factor);
        (self.members, self.size) = (self.members * factor, self.size.times(factor));
        self.is_estimate = true;
    }

    /// Splits off the largest member, with the step to it, if it outweighs the others by far.
    pub fn take_outlier(&mut self, holdings: &Holdings<'_>) -> Option<(Step, Group)> {
        let Largest { node, size, step } = self.largest.as_ref()?;
        let at = self.sample.iter().position(|it| it.node == *node && it.weight == 1.0)?;
        if self.sample.len() < 2 || !is_outlier(size.held.bytes, self.size.held.bytes, self.members)
        {
            return None;
        }
        let outlier = (step.clone(), Group::single(self.sample.remove(at), *size, step.clone()));
        (self.members, self.size) = (self.members - 1.0, self.size.less(*size));
        let node = self.sample.iter().max_by_key(|member| member.bytes)?.node;
        self.largest = Some(Largest { node, size: holdings.size(node), step: step.shape() });
        Some(outlier)
    }

    pub fn merge(&mut self, other: Group) {
        self.sample.extend(other.sample);
        self.members += other.members;
        self.is_estimate |= other.is_estimate;
        self.size = self.size + other.size;
        let bytes = |largest: &Option<Largest>| largest.as_ref().map(|it| it.size.held.bytes);
        if bytes(&other.largest) > bytes(&self.largest) {
            self.largest = other.largest;
        }
    }
}

/// The children of one node that have one type.
struct Class {
    largest: Node,
    members: u64,
    size: Size,
}

/// The children that pass a test, if there is one. A huge container needs none.
#[derive(Clone)]
struct Sifted<'a> {
    all: Brood<'a>,
    test: Option<&'a dyn Fn(Node) -> bool>,
}

impl Iterator for Sifted<'_> {
    type Item = Node;

    #[inline(always)]
    fn next(&mut self) -> Option<Node> {
        loop {
            match (self.all.next()?, self.test) {
                (node, Some(test)) if !test(node) => {}
                (node, _) => return Some(node),
            }
        }
    }
}

pub(super) struct ChildSorter<'a> {
    pub paths: Paths<'a>,
    pub holdings: &'a Holdings<'a>,
    /// Whether it does so even where they have one type, which takes a look at each.
    pub parts_keys_from_values: bool,
    /// How many steps it has named.
    pub steps: usize,
}

impl ChildSorter<'_> {
    /// The children of about `quota` of `wave`, through all silent steps.
    pub fn sort(&mut self, mut wave: Vec<Member>, quota: usize) -> Groups {
        let mut groups = Groups::new();
        let mut storage = None;
        for _ in 0..MOST_SILENT_STEPS {
            wave = self.holdings.unlink(thin(wave, quota), quota);
            let stride = mass(&wave) / quota as f64;
            for member in wave {
                self.name_children(member, stride, &mut groups);
            }
            wave =
                groups.remove(&Step::default()).map(|storage| storage.sample).unwrap_or_default();
            storage.get_or_insert_with(|| mass(&wave));
        }
        // The first links of a long chain speak for the rest.
        if let Some(all) = storage.filter(|all| !wave.is_empty() && *all > mass(&wave)) {
            let elements = groups.iter_mut().filter(|(step, _)| step.is_element());
            elements.for_each(|(_, group)| group.scale(all / (all - mass(&wave))));
        }
        groups
    }

    /// Adds the children to `groups`, with one member in their samples for each `stride` bytes.
    fn name_children(&mut self, parent: Member, stride: f64, groups: &mut Groups) {
        let Paths { image, objects, ownership } = self.paths;
        let (holdings, is_linked) = (self.holdings, self.holdings.is_linked(parent.node));
        let is_element = |child| {
            ownership.block(child).is_some() && !(is_linked && holdings.is_link(parent.node, child))
        };
        let children = Sifted { all: holdings.children(parent.node), test: Some(&is_element) };
        let map = self.block(parent.node).filter(|_| self.parts_keys_from_values);
        let (step, keys) =
            map.and_then(|map| values::keys_like_values(objects, map)).unwrap_or_default();
        let keys: FxHashSet<Node> =
            keys.into_iter().filter_map(|key| ownership.node(image.heap.find(key)?)).collect();
        let mut of_keys = Group::default();
        for key in children.clone().take_while(|_| !keys.is_empty()).filter(|it| keys.contains(it))
        {
            of_keys.merge(Group::single(
                self.holdings.member(key, parent.weight),
                self.holdings.size(key),
                step.clone(),
            ));
        }
        if of_keys.largest.is_some() {
            groups.entry(step).or_default().merge(of_keys);
        }
        let is_no_key = |child| is_element(child) && !keys.contains(&child);
        let needs_a_test = is_linked || !keys.is_empty() || ownership.block(parent.node).is_none();
        let test = needs_a_test.then_some(&is_no_key as _);
        self.name_by_type(parent, Sifted { test, ..children }, stride, groups);
    }

    fn name_by_type(
        &mut self,
        parent: Member,
        children: Sifted<'_>,
        stride: f64,
        groups: &mut Groups,
    ) {
        let (holdings, weight) = (self.holdings, parent.weight);
        let classes = self.classes(children.clone());
        if classes.is_empty() {
            return;
        }
        let mut chain = self.chain(parent.node);
        let (mut alike, mut named, mut sampled) = (Vec::new(), BTreeMap::new(), Vec::new());
        let is_crowded =
            classes.iter().any(|(_, class)| class.members >= CROWD) && !chain.is_empty();
        let is_quick =
            self.paths.objects.labels.types()[self.kind(parent.node).index()].is_from_debug_info;
        for (kind, class) in classes {
            if is_quick && class.members > MOST_FIELDS as u64 {
                let step = self.step(&mut chain, parent.node, class.largest);
                let own = children.clone().filter(|it| holdings.kind(*it) == kind);
                let mut probed = own.clone().take(PROBED_ELEMENTS);
                if probed.all(|it| self.step(&mut chain, parent.node, it).shape() == step.shape()) {
                    alike.push((kind, step, class, Sampler::new(stride)));
                } else {
                    self.name_a_sample(parent, own, class.size.held.bytes, groups);
                    sampled.push(kind);
                }
                continue;
            }
            let step = match is_crowded
                && !is_quick
                && holdings.bytes(class.largest) < parent.bytes / SHARE_NAMED_IN_A_CROWD
            {
                true if self.paths.objects.labels.types()[kind.index()].kind
                    == TypeKind::Storage =>
                {
                    Step::default()
                }
                true => self.step_to_many(parent.node, kind),
                false => self.step(&mut chain, parent.node, class.largest),
            };
            // An array may be one field among others.
            let is_in_a_field =
                step.segments().iter().any(Segment::is_name) && (is_quick || !is_crowded);
            if chain.is_empty()
                || !is_quick && (step.is_silent() || step.is_element() && !is_in_a_field)
            {
                alike.push((kind, step, class, Sampler::new(stride)));
            } else {
                named.insert(class.largest, step);
            }
        }
        let (mut fields, mut smaller) = (BinaryHeap::new(), Vec::new());
        'children: for child in children {
            let kind = self.kind(child);
            for (own, _, _, sampler) in &mut alike {
                if *own == kind {
                    sampler.offer(holdings.member(child, weight));
                    continue 'children;
                }
            }
            if !named.is_empty() && !sampled.contains(&kind) {
                fields.push((Reverse(holdings.bytes(child)), child));
            }
            if fields.len() > if is_quick { MOST_FIELDS * MOST_TYPES } else { MOST_FIELDS } {
                smaller.extend(fields.pop().map(|(_, child)| child));
            }
        }
        let fields = fields.into_sorted_vec().into_iter().map(|(_, child)| {
            (
                child,
                named.remove(&child).unwrap_or_else(|| self.step(&mut chain, parent.node, child)),
            )
        });
        let mut fields: Vec<_> = fields.collect();
        // If the last that was named is in an array, so are the rest.
        if let Some((_, step)) = fields.last().filter(|(_, step)| step.is_element()) {
            let step = step.shape();
            fields.extend(smaller.into_iter().map(|child| (child, step.clone())));
        }
        add_fields(holdings, fields.into_iter(), weight, groups);
        alike.order_by_key(|(kind, ..)| *kind);
        for (_, step, Class { largest, members, size }, sampler) in alike {
            groups.entry(step.shape()).or_default().merge(Group {
                sample: sampler.finish(),
                members: members as f64 * weight,
                size: size.times(weight),
                largest: Some(Largest { node: largest, size: holdings.size(largest), step }),
                is_estimate: weight != 1.0,
            });
        }
    }

    /// For children of one type that the elements of an array lead to by different fields.
    fn name_a_sample(
        &mut self,
        parent: Member,
        children: impl Iterator<Item = Node>,
        bytes: u64,
        groups: &mut Groups,
    ) {
        let mut sampler = Sampler::new(bytes as f64 * parent.weight / LARGEST_SAMPLE as f64);
        children.for_each(|child| sampler.offer(self.holdings.member(child, parent.weight)));
        let mut chain = self.chain(parent.node);
        for member in sampler.finish() {
            let step = self.step(&mut chain, parent.node, member.node);
            groups.entry(step.shape()).or_default().merge(Group::single(
                member,
                self.holdings.size(member.node),
                step,
            ));
        }
    }

    /// The children of a small container, each with its subscript.
    pub fn elements(&mut self, container: Node) -> Vec<(Node, Step)> {
        let children: Vec<Node> =
            self.holdings.children(container).take(FEW_ELEMENTS + 1).collect();
        let mut chain = self.chain(container);
        let few = children.iter().filter(|_| children.len() <= FEW_ELEMENTS);
        let named = few.map(|child| (*child, self.step(&mut chain, container, *child)));
        named.filter(|(_, step)| step.shape().segments() == [Segment::AnyElement]).collect()
    }

    /// The largest few.
    fn classes(&self, children: Sifted<'_>) -> Vec<(TypeId, Class)> {
        // With the bytes of each one's largest.
        let (mut found, mut places) = (Vec::<(TypeId, Class, u64)>::new(), FxHashMap::default());
        // Most containers have one type, or two by turns.
        let mut recent = [(None, 0); 2];
        for child in children {
            let (size, kind) = (self.holdings.size(child), self.kind(child));
            let place = match recent {
                [(own, place), _] | [_, (own, place)] if own == Some(kind) => place,
                _ => {
                    let place = *places.entry(kind).or_insert_with(|| {
                        let class = Class { largest: child, members: 0, size: Size::default() };
                        found.push((kind, class, 0));
                        found.len() - 1
                    });
                    recent = [(Some(kind), place), recent[0]];
                    place
                }
            };
            let (_, class, most) = &mut found[place];
            (class.members, class.size) = (class.members + 1, class.size + size);
            if size.held.bytes > *most {
                (class.largest, *most) = (child, size.held.bytes);
            }
        }
        let mut classes: Vec<_> = found.into_iter().map(|(kind, class, _)| (kind, class)).collect();
        classes.order_by_key(|(kind, class)| (Reverse(class.size.held.bytes), *kind));
        classes.truncate(MOST_TYPES);
        classes
    }

    /// `chain` ends with `parent`, and is empty if that is a root.
    fn step(&mut self, chain: &mut Vec<Block>, parent: Node, child: Node) -> Step {
        let Some(block) = self.block(child) else { return Step::default() };
        if let Some(root) = self.paths.ownership.root(parent) {
            // A root that is no variable, such as a stack frame, tells its blocks apart by type.
            let kind = self.kind(child);
            let by_type = self.paths.objects.labels.name(kind).is_some() && !root.is_specific();
            let step = || NATIVE.step([Segment::OfType(self.type_name(kind).into())]);
            return by_type.then(step).unwrap_or_default();
        }
        self.steps += 1;
        chain.push(block);
        let step = self.paths.step(chain, chain.len() - 2);
        chain.pop();
        step
    }

    fn step_to_many(&self, container: Node, kind: TypeId) -> Step {
        let (objects, own) = (self.paths.objects, self.kind(container));
        let known = objects
            .model(own)
            .and_then(|it| it.step_to_many(&objects.labels, self.block(container)?, kind));
        known.unwrap_or_else(|| objects.language(own).step([Segment::AnyElement]))
    }

    fn chain(&self, node: Node) -> Vec<Block> {
        let above = std::iter::successors(Some(node), |at| Some(self.paths.ownership.parent(*at)));
        let mut chain: Vec<Block> = above.map_while(|at| self.block(at)).take(CONTEXT).collect();
        chain.reverse();
        chain
    }

    pub fn block(&self, node: Node) -> Option<Block> {
        Some(self.paths.image.heap.block(self.paths.ownership.block(node)?))
    }

    #[inline(always)]
    pub fn kind(&self, node: Node) -> TypeId {
        self.holdings.kind(node)
    }

    pub fn type_name(&self, kind: TypeId) -> &str {
        &self.paths.objects.labels.types()[kind.index()].name
    }
}

/// A field that points at several blocks, as at both ends of a list, is still one member.
fn add_fields(
    holdings: &Holdings<'_>,
    largest_first: impl Iterator<Item = (Node, Step)>,
    weight: f64,
    groups: &mut Groups,
) {
    let mut fields = BTreeMap::<Step, Group>::new();
    for (child, step) in largest_first {
        let size = holdings.size(child);
        let mut part = Group::single(holdings.member(child, weight), size, step.clone());
        let field = fields.entry(step).or_default();
        if let Some(first) = field
            .largest
            .as_mut()
            .filter(|first| !first.step.is_element() && !first.step.is_silent())
        {
            first.size = first.size + size;
            part.members = 0.0;
        }
        field.merge(part);
    }
    for (step, field) in fields {
        groups.entry(step.shape()).or_default().merge(field);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Totals;

    #[test]
    fn a_group_counts_each_member_by_its_weight_but_its_largest_once() {
        let size = |times: u64| Size {
            held: Totals { count: 5 * times, bytes: 700 * times },
            retained: Totals { count: 4 * times, bytes: 300 * times },
            unwritten: 100 * times,
            away: [200 * times, 50 * times],
        };
        let member = Member { node: Node(1), bytes: 700, weight: 3.0 };
        let mut group = Group::single(member, size(1), Step::default());
        assert_eq!((group.members, group.size), (3.0, size(3)));
        group.scale(4.0);
        assert_eq!((group.members, group.sample[0].weight, group.size), (12.0, 12.0, size(12)));
        assert_eq!(group.largest.unwrap().size, size(1));
    }
}
