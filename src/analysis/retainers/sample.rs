//! Stands a few nodes in for many, so that the inside of a huge container can be named.

use crate::graph::Node;

#[derive(Clone, Copy, Debug)]
pub(super) struct Member {
    pub node: Node,
    /// The bytes that it holds.
    pub bytes: u64,
    /// How many nodes like it it stands for.
    pub weight: f64,
}

impl Member {
    #[inline(always)]
    pub fn mass(&self) -> f64 {
        self.bytes as f64 * self.weight
    }
}

/// Keeps one member for each `stride` bytes. A member of that size stands for itself alone, and
/// the sample's mass is exactly that of all that was offered.
pub(super) struct Sampler {
    stride: f64,
    kept: Vec<Member>,
    /// The last small member, and the mass that has no member to stand for it yet.
    waiting: Option<Member>,
    passed: f64,
    /// The mass at which the next is kept.
    due: f64,
}

impl Sampler {
    pub fn new(stride: f64) -> Sampler {
        Sampler { stride, kept: Vec::new(), waiting: None, passed: 0.0, due: stride * 0.5 }
    }

    #[inline(always)]
    pub fn offer(&mut self, member: Member) {
        if member.mass() >= self.stride {
            self.keep(member);
        } else if member.bytes > 0 {
            self.waiting = Some(member);
            self.passed += member.mass();
            if self.passed >= self.due {
                self.flush();
            }
        }
    }

    fn flush(&mut self) {
        let mass = std::mem::take(&mut self.passed);
        let stand_in = |member: Member| Member { weight: mass / member.bytes as f64, ..member };
        if let Some(member) = self.waiting.take() {
            self.keep(stand_in(member));
        }
    }

    fn keep(&mut self, member: Member) {
        self.kept.push(member);
        // Uneven strides keep the sample out of step with a pattern in the data.
        let jitter = (self.kept.len() as f64 * std::f64::consts::SQRT_2).fract();
        self.due = self.stride * (0.5 + jitter);
    }

    pub fn finish(mut self) -> Vec<Member> {
        self.flush();
        self.kept
    }
}

pub(super) fn mass(members: &[Member]) -> f64 {
    members.iter().map(Member::mass).sum()
}

pub(super) fn thin(members: Vec<Member>, quota: usize) -> Vec<Member> {
    if members.len() <= quota {
        return members;
    }
    let mut sampler = Sampler::new(mass(&members) / quota as f64);
    members.into_iter().for_each(|member| sampler.offer(member));
    sampler.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_sample_is_small_keeps_the_mass_and_keeps_large_members_as_they_are(
            exponents in prop::collection::vec(3..24u32, 1..400),
            quota in 1..40usize,
        ) {
            let member = |(node, exponent): (u32, u32)| Member { node: Node(node), bytes: 1u64 << exponent, weight: 1.0 };
            let all: Vec<Member> = (0..).zip(exponents).map(member).collect();

            let sample = thin(all.clone(), quota);
            prop_assert!(sample.len() <= 2 * quota + 1);
            prop_assert!((mass(&sample) - mass(&all)).abs() < 1.0);
            for large in all.iter().filter(|member| member.mass() >= mass(&all) / quota as f64) {
                prop_assert!(sample.iter().any(|kept| kept.node == large.node && kept.weight == 1.0));
            }
        }
    }
}
