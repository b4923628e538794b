//! The auxiliary vector.

use super::View;

pub(super) const LARGEST_KEY: u64 = 64;

/// What the kernel told the process at its start.
#[derive(Clone, Debug, Default)]
pub struct Auxv(Vec<(u64, u64)>);

impl Auxv {
    pub const PHDR: u64 = 3;
    pub const PAGESZ: u64 = 6;
    pub const BASE: u64 = 7;
    pub const RANDOM: u64 = 25;
    /// The number of random bytes that the kernel gives each new program.
    pub const RANDOM_BYTES: u64 = 16;
    pub const EXECFN: u64 = 31;
    pub const SYSINFO_EHDR: u64 = 33;

    pub(super) fn parse(view: View<'_>) -> Auxv {
        let mut words = view.words().map(|(_, word)| word);
        let pairs = std::iter::from_fn(|| words.next().zip(words.next()));
        Auxv(pairs.take_while(|(key, _)| is_key(*key)).take(LARGEST_KEY as usize).collect())
    }

    pub fn get(&self, key: u64) -> Option<u64> {
        self.0.iter().find(|entry| entry.0 == key).map(|entry| entry.1)
    }

    pub(super) fn page_size(&self) -> u64 {
        self.get(Auxv::PAGESZ).filter(|size| is_page_size(*size)).unwrap_or(0x1000)
    }
}

pub(super) fn is_key(word: u64) -> bool {
    (1..LARGEST_KEY).contains(&word)
}

pub(super) fn is_page_size(size: u64) -> bool {
    size.is_power_of_two() && (0x1000..=0x10000).contains(&size)
}
