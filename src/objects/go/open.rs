//! A block that has no type yet, and whether a value fits it.

use crate::base::{Addr, Span};
use crate::heap::Block;
use crate::runtimes::go::PAGE;

const SIZE_CLASSES: [u16; 67] = [
    8, 16, 24, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256, 288, 320, 352,
    384, 416, 448, 480, 512, 576, 640, 704, 768, 896, 1024, 1152, 1280, 1408, 1536, 1792, 2048,
    2304, 2688, 3072, 3200, 3456, 4096, 4864, 5376, 6144, 6528, 6784, 6912, 8192, 9472, 9728,
    10240, 10880, 12288, 13568, 14336, 16384, 18432, 19072, 20480, 21760, 24576, 27264, 28672,
    32768,
];
/// By an eighth of a class's size: the size of the class below it.
static SMALLER: [u16; 4097] = {
    let (mut all, mut at) = ([0; 4097], 1);
    while at < SIZE_CLASSES.len() {
        all[SIZE_CLASSES[at] as usize / 8] = SIZE_CLASSES[at - 1];
        at += 1;
    }
    all
};
/// Smaller objects without pointers share blocks of this size.
const TINY: u64 = 16;

#[derive(Clone, Copy)]
pub struct Open {
    pub block: Block,
    pub has_pointers: bool,
    /// What follows its header.
    pub contents: Span,
    pub descriptor: Option<Addr>,
}

impl Open {
    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        self.block.span.len() == TINY && !self.has_pointers
    }

    /// Whether Go would have chosen its size for so many bytes.
    #[inline(always)]
    pub fn fits(&self, bytes: u64) -> bool {
        let size = self.block.span.len();
        let smaller = match SMALLER.get(size as usize / 8) {
            _ if self.is_shared() => 0,
            Some(smaller) => u64::from(*smaller),
            None => size - PAGE,
        };
        bytes <= self.contents.len() && bytes + (size - self.contents.len()) > smaller
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::allocators::{Allocator, State};
    use crate::heap::AllocId;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_value_fits_only_the_least_size_that_holds_it(
            bytes in prop_oneof![1..600u64, 1..100_000u64],
            header in prop::sample::select(vec![0, 8u64]),
        ) {
            let sizes = SIZE_CLASSES.into_iter().map(u64::from).chain((5..20).map(|pages| pages * PAGE));
            let fits = |size: &u64| {
                let span = Span::sized(PAGE, *size);
                let block = Block { id: AllocId(0), span, state: State::Used, allocator: Allocator::Go };
                let contents = Span::new(span.start + header, span.end);
                Open { block, has_pointers: true, contents, descriptor: None }.fits(bytes)
            };
            let least = sizes.clone().find(|size| *size >= bytes + header);
            prop_assert_eq!(sizes.filter(fits).collect::<Vec<_>>(), Vec::from_iter(least));
        }
    }
}
