//! Merges the workers that look alike, and finds those that do not.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::members::Member;
use crate::analysis::retainers::Retainer;
use crate::base::Order;

/// Workers are alike if their own memory is within this share of the middle one's, or within this size.
const SHARE_ALIKE: u64 = 4;
const ALWAYS_ALIKE: u64 = 4 << 20;

/// Children of one parent that run one program in about as much memory.
#[derive(Clone, Debug)]
pub struct Group {
    /// Indexes of members, in order.
    pub members: Vec<usize>,
    /// The largest of those, which speaks for all.
    pub spokesman: usize,
    /// If it is the odd one out: the spokesman of its more usual siblings, and their number.
    pub outgrows: Option<(usize, usize)>,
    /// What holds the spokesman's private bytes that are no copies, if it was looked into.
    pub own: Vec<Retainer>,
}

pub(super) fn size(member: &Member) -> u64 {
    member.charge.own.saturating_add(member.charge.resident.swap)
}

/// The head alone comes first, and then those with most memory.
pub(super) fn of(members: &[Member]) -> Vec<Group> {
    let mut siblings = BTreeMap::<_, Vec<(u64, usize)>>::new();
    for (index, it) in members.iter().enumerate().skip(1) {
        let kind = (it.charge.lineage.parent, it.is_fork, &it.name);
        siblings.entry(kind).or_default().push((size(it), index));
    }
    let mut groups: Vec<Group> = siblings
        .into_iter()
        .flat_map(|((_, are_forks, _), sizes)| cluster(sizes, are_forks))
        .collect();
    let total =
        |it: &Group| it.members.iter().map(|at| size(&members[*at])).fold(0, u64::saturating_add);
    groups.order_by_key(|group| Reverse(total(group)));
    groups.insert(0, Group { members: vec![0], spokesman: 0, outgrows: None, own: Vec::new() });
    groups
}

/// From the size and the index of each sibling.
fn cluster(mut left: Vec<(u64, usize)>, are_forks: bool) -> Vec<Group> {
    left.sort_unstable();
    let mut groups = Vec::<(u64, Group)>::new();
    while let Some(&(middle, _)) = left.get(left.len().saturating_sub(1) / 2) {
        let tolerance = ALWAYS_ALIKE.max(middle / SHARE_ALIKE);
        let alike = left.extract_if(.., |(size, _)| size.abs_diff(middle) <= tolerance);
        let mut members: Vec<usize> = alike.map(|(_, index)| index).collect();
        let spokesman = members[members.len() - 1];
        members.sort_unstable();
        // Two programs that merely have one interpreter need not be alike.
        let usual = groups.first().filter(|(size, usual)| {
            *size < middle
                && (members.len() < usual.members.len() || members.len() == 1 && are_forks)
        });
        let outgrows = usual.map(|(_, usual)| (usual.spokesman, usual.members.len()));
        groups.push((middle, Group { members, spokesman, outgrows, own: Vec::new() }));
    }
    groups.into_iter().map(|(_, group)| group).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The members of each group, and whether it is odd.
    fn grouped(megabytes: &[u64], are_forks: bool) -> Vec<(Vec<usize>, bool)> {
        let sizes = megabytes.iter().map(|it| it << 20).zip(0..).collect();
        let groups = cluster(sizes, are_forks).into_iter();
        groups.map(|it| (it.members, it.outgrows.is_some())).collect()
    }

    #[test]
    fn only_a_minority_that_is_much_larger_is_odd() {
        assert_eq!(grouped(&[100, 90, 115, 104], true), [(vec![0, 1, 2, 3], false)]);
        assert_eq!(grouped(&[2, 5, 3], true), [(vec![0, 1, 2], false)]);
        assert_eq!(grouped(&[10, 80, 11, 9], true), [(vec![0, 2, 3], false), (vec![1], true)]);
        assert_eq!(grouped(&[80, 5, 82], true), [(vec![0, 2], false), (vec![1], false)]);
        assert_eq!(grouped(&[5, 5, 80, 80], true), [(vec![0, 1], false), (vec![2, 3], false)]);
        assert_eq!([true, false].map(|it| grouped(&[5, 80], it)[1].1), [true, false]);
    }
}
