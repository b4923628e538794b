//! Addresses and ranges of them. Arithmetic saturates, because the numbers come from a core.

/// An address in the dumped process, whatever its word size.
pub type Addr = u64;

/// The addresses from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub start: Addr,
    pub end: Addr,
}

impl Span {
    #[inline(always)]
    pub fn new(start: Addr, end: Addr) -> Span {
        Span { start, end: end.max(start) }
    }

    #[inline(always)]
    pub fn sized(start: Addr, len: u64) -> Span {
        Span { start, end: start.saturating_add(len) }
    }

    #[inline(always)]
    pub fn len(self) -> u64 {
        self.end.saturating_sub(self.start)
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.end <= self.start
    }

    #[inline(always)]
    pub fn contains(self, address: Addr) -> bool {
        self.start <= address && address < self.end
    }

    pub fn covers(self, other: Span) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    pub fn overlaps(self, other: Span) -> bool {
        !self.intersect(other).is_empty()
    }

    #[inline(always)]
    pub fn intersect(self, other: Span) -> Span {
        Span::new(self.start.max(other.start), self.end.min(other.end))
    }

    /// The parts of this span outside `holes`, which are sorted and disjoint.
    pub fn subtract(self, holes: &[Span]) -> Vec<Span> {
        let first = holes.partition_point(|hole| hole.end <= self.start);
        let mut parts = Vec::new();
        let mut start = self.start;
        for hole in holes[first..].iter().take_while(|hole| hole.start < self.end) {
            parts.push(Span::new(start, hole.start));
            start = start.max(hole.end);
        }
        parts.push(Span::new(start, self.end));
        parts.retain(|part| !part.is_empty());
        parts
    }

    /// The same addresses as sorted, disjoint spans.
    pub fn merge(mut spans: Vec<Span>) -> Vec<Span> {
        spans.retain(|span| !span.is_empty());
        spans.sort_unstable();
        spans.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        spans
    }

    /// The index of the item that holds `address`, among items sorted by disjoint spans.
    pub fn search<T>(items: &[T], address: Addr, span_of: impl Fn(&T) -> Span) -> Option<usize> {
        let index = items.partition_point(|item| span_of(item).end <= address);
        span_of(items.get(index)?).contains(address).then_some(index)
    }
}

/// `alignment` is a power of two.
pub fn align_down(address: Addr, alignment: u64) -> Addr {
    address & !(alignment - 1)
}

/// `alignment` is a power of two.
pub fn align_up(address: Addr, alignment: u64) -> Addr {
    align_down(address.saturating_add(alignment - 1), alignment)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn span() -> impl Strategy<Value = Span> {
        (0..60u64, 0..20u64).prop_map(|(start, len)| Span::sized(start, len))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn subtracting_leaves_exactly_the_uncovered_addresses(
            whole in span(),
            holes in prop::collection::vec(span(), 0..6),
        ) {
            let parts = whole.subtract(&Span::merge(holes.clone()));
            for address in 0..80 {
                let expected = whole.contains(address) && !holes.iter().any(|h| h.contains(address));
                prop_assert_eq!(Span::search(&parts, address, |part| *part).is_some(), expected);
            }
        }
    }
}
