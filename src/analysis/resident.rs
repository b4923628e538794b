//! A process's RSS, in parts that add up. The kernel's figures for each mapping give the sums, and the
//! bits of its pages divide them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::footprint::PartKind;
use crate::allocators::{Allocator, Role};
use crate::base::{Order, Resident, Result, Span, parallel};
use crate::dump::{MappingAccount, Residency};
use crate::graph::{Ownership, Tier};
use crate::heap::{Shard, Usage, is_shared_memory};
use crate::objects::ProcessImage;

/// If it has parts, they add up to it.
#[derive(Clone, Debug)]
pub struct ResidentPart {
    pub kind: PartKind,
    pub resident: Resident,
    pub parts: Vec<ResidentPart>,
}

impl ResidentPart {
    /// `None` unless the core has the kernel's figures.
    pub fn of(image: &ProcessImage, ownership: &Ownership) -> Result<Option<ResidentPart>> {
        let Some((accounts, pages)) = image.dump.kernel_view() else { return Ok(None) };
        let (mut uses, mut in_heap) = (BTreeMap::<PartKind, Resident>::new(), Resident::default());
        for mapping in &accounts.mappings {
            let (kinds, weights): (Vec<_>, Vec<_>) = uses_of(image, pages, mapping).unzip();
            let shares = split(mapping.smaps.resident(), &weights);
            for ((kind, weight), share) in kinds.into_iter().zip(weights).zip(shares) {
                in_heap += if kind == PartKind::Heap { weight } else { Resident::default() };
                *uses.entry(kind).or_default() += share;
            }
        }
        let (kinds, weights): (Vec<_>, Vec<_>) = uses.into_iter().unzip();
        let mut uses = leaves(kinds, accounts.total.resident(), &weights);
        let mut take = |test: fn(&PartKind) -> bool| -> Vec<ResidentPart> {
            let mut parts: Vec<_> = uses.extract_if(.., |it| test(&it.kind)).collect();
            parts.order_by_key(|part| Reverse(part.resident.held()));
            parts
        };
        let heap = take(|it| *it == PartKind::Heap).iter().map(|it| it.resident).sum();
        let (mut kinds, mut weights): (Vec<_>, Vec<_>) =
            blocks(image, pages, ownership)?.into_iter().unzip();
        kinds.push(PartKind::Overhead);
        weights.push(in_heap.less(weights.iter().copied().sum()));
        let mut of_heap = leaves(kinds, heap, &weights);
        of_heap.extend(take(|it| *it == PartKind::Undecoded));
        let parts = [
            vec![ResidentPart::sum(PartKind::Heap, of_heap)],
            take(|it| matches!(it, PartKind::Stacks)),
            take(|it| matches!(it, PartKind::ModuleData)),
            take(|it| matches!(it, PartKind::Code)),
            vec![ResidentPart::sum(PartKind::Files, take(|it| matches!(it, PartKind::File(_))))],
            take(|it| matches!(it, PartKind::Withheld)),
            vec![ResidentPart::sum(PartKind::Mappings, take(|_| true))],
        ];
        Ok(Some(ResidentPart::sum(PartKind::Resident, parts.concat())))
    }

    fn sum(kind: PartKind, mut parts: Vec<ResidentPart>) -> ResidentPart {
        parts.retain(|part| part.resident.held() > 0);
        ResidentPart { kind, resident: parts.iter().map(|part| part.resident).sum(), parts }
    }

    /// The bytes, in memory or in swap, of the outermost parts that pass a test.
    pub fn held_in(&self, test: &dyn Fn(&PartKind) -> bool) -> u64 {
        match test(&self.kind) {
            true => self.resident.held(),
            false => self.parts.iter().map(|part| part.held_in(test)).fold(0, u64::saturating_add),
        }
    }
}

fn leaves(kinds: Vec<PartKind>, total: Resident, weights: &[Resident]) -> Vec<ResidentPart> {
    let shares = kinds.into_iter().zip(split(total, weights));
    shares.map(|(kind, resident)| ResidentPart { kind, resident, parts: Vec::new() }).collect()
}

/// The bits of a page do not say how many share it, so all shared pages weigh the same.
fn weight(pages: &Residency, span: Span) -> Resident {
    let bits = pages.resident_in(span);
    Resident { pss: bits.rss, ..bits }
}

/// At least one.
fn uses_of(
    image: &ProcessImage,
    pages: &Residency,
    mapping: &MappingAccount,
) -> impl Iterator<Item = (PartKind, Resident)> {
    let (dump, regions) = (&image.dump, &image.ranges.regions);
    let first = regions.partition_point(|region| region.span.end <= mapping.span.start);
    let inside = regions[first..].iter().take_while(|it| it.span.start < mapping.span.end);
    let is_written = mapping.smaps.own_bytes() > 0;
    let kind = |usage| match usage {
        Usage::Allocator { role: Role::Undecoded, .. } => PartKind::Undecoded,
        Usage::Allocator { .. } => PartKind::Heap,
        Usage::Stack(_) | Usage::StackGuard(_) => PartKind::Stacks,
        Usage::Module(_) | Usage::ModuleGap(_) if is_written => PartKind::ModuleData,
        Usage::Module(_) | Usage::ModuleGap(_) => PartKind::Code,
        Usage::File(index) if is_plain_file(&dump.files[index].path) && !is_written => {
            PartKind::File(dump.files[index].path.clone())
        }
        Usage::Unknown | Usage::LibraryBuffer(_) if mapping.is_withheld => PartKind::Withheld,
        usage => PartKind::Mapped(image.ranges.label(dump, usage)),
    };
    let mut uses: Vec<_> =
        inside.map(|it| (kind(it.usage), weight(pages, it.span.intersect(mapping.span)))).collect();
    uses.extend(uses.is_empty().then(|| (kind(Usage::Unknown), Resident::default())));
    uses.into_iter()
}

fn is_plain_file(path: &str) -> bool {
    !is_shared_memory(path) && !path.starts_with("/dev/")
}

fn blocks(
    image: &ProcessImage,
    pages: &Residency,
    ownership: &Ownership,
) -> Result<Vec<(PartKind, Resident)>> {
    let tally = |shard: Shard<'_>| {
        let (mut used, mut free) =
            (Resident::default(), [Resident::default(); Allocator::ALL.len()]);
        for placed in shard.runs {
            let mut runs = pages.runs_in(placed.run.span()).peekable();
            for block in placed.blocks() {
                while runs.next_if(|run| run.span.end <= block.span.start).is_some() {}
                let bits = match runs.peek() {
                    Some(run) if run.span.covers(block.span) => run.within(block.span).resident(),
                    _ => pages.resident_in(block.span),
                };
                let is_free = block.state.is_free();
                *if is_free { &mut free[placed.allocator as usize] } else { &mut used } +=
                    Resident { pss: bits.rss, ..bits };
            }
        }
        image.context().check().map(|()| (used, free))
    };
    let shards = parallel::try_map(image.heap.shards(), tally)?;
    let of_tier = |tier| -> Resident {
        ownership.blocks_in(tier).map(|id| weight(pages, image.heap.block(id).span)).sum()
    };
    let [leaked, garbage, uncertain] = [Tier::Leaked, Tier::Garbage, Tier::Uncertain].map(of_tier);
    let used: Resident = shards.iter().map(|(used, _)| *used).sum();
    let free = Allocator::ALL.into_iter().map(|allocator| {
        (PartKind::Free(allocator), shards.iter().map(|(_, free)| free[allocator as usize]).sum())
    });
    let used = [
        (PartKind::Live, used.less(leaked + garbage + uncertain)),
        (PartKind::Leaked, leaked),
        (PartKind::Garbage, garbage),
        (PartKind::Uncertain, uncertain),
    ];
    Ok(used.into_iter().chain(free).collect())
}

/// Divides each figure of `total` in proportion to that of the weights, of which there is at least one.
fn split(total: Resident, weights: &[Resident]) -> Vec<Resident> {
    let divide = |figure: fn(Resident) -> u64| {
        // Where the bits have none of this figure, it is divided by the bytes held, or else evenly.
        let by = [figure, Resident::held, |_| 1]
            .into_iter()
            .find(|by| weights.iter().any(|it| by(*it) > 0))
            .unwrap_or(figure);
        let sum: u128 = weights.iter().map(|it| u128::from(by(*it))).sum();
        let (mut left, mut weight_left) = (u128::from(figure(total)), sum);
        let share = move |it: &Resident| {
            let share = (left * u128::from(by(*it))).checked_div(weight_left).unwrap_or(0);
            (left, weight_left) = (left - share, weight_left - u128::from(by(*it)));
            share as u64
        };
        weights.iter().map(share).collect::<Vec<u64>>()
    };
    let (private, shared) = (divide(|it| it.private), divide(Resident::shared));
    let (of_shared, swap) = (divide(|it| it.pss.saturating_sub(it.private)), divide(|it| it.swap));
    let part = |at: usize| Resident {
        rss: private[at].saturating_add(shared[at]),
        pss: private[at].saturating_add(of_shared[at]),
        private: private[at],
        swap: swap[at],
    };
    (0..weights.len()).map(part).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn figures() -> impl Strategy<Value = Resident> {
        let size = || prop_oneof![Just(0), 0..1u64 << 40];
        (size(), size(), 1..9u64, size()).prop_map(|(private, shared, sharers, swap)| Resident {
            rss: private + shared,
            pss: private + shared / sharers,
            private,
            swap,
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_parts_add_up_and_true_weights_stay(
            total in figures(),
            weights in prop::collection::vec(figures(), 1..6),
        ) {
            prop_assert_eq!(split(total, &weights).into_iter().sum::<Resident>(), total);
            prop_assert_eq!(split(weights.iter().copied().sum(), &weights), weights);
        }
    }
}
