//! Finds thread caches among the used blocks by their contents, so that no symbol is needed.

use rustc_hash::{FxHashMap, FxHashSet};

use super::blocks::{Block, Blocks};
use super::chunk::Chunks;
use super::lists::{List, Owner};
use crate::allocators::Run;
use crate::base::{Addr, Span, parallel};
use crate::dump::Dump;

const SMALL_BINS: u64 = 64;
/// A thread may have been changing one bin, and damage may have reached a few.
const MOST_ODD_BINS: usize = 3;
/// A cache's block may be a little larger than was asked for. Formats differ by at least this much.
const SLACK: u64 = 0x40;
const LONGEST_LIST: u64 = u16::MAX as u64;
/// How far from a thread pointer glibc's own thread-local variables may lie.
const TLS_REACH: u64 = 0x1000;

/// An array of counts, then an array of first blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    pub bins: u64,
    pub count_bytes: u64,
    /// The counts are of the places left.
    counts_down: bool,
}

/// From 2.26, 2.30 and 2.42.
const FORMATS: [Format; 3] = [
    Format { bins: 64, count_bytes: 1, counts_down: false },
    Format { bins: 64, count_bytes: 2, counts_down: false },
    Format { bins: 76, count_bytes: 2, counts_down: true },
];

pub struct Tcache {
    pub address: Addr,
    pub format: Format,
    /// Those that hold anything.
    pub lists: Vec<List>,
    sound_bins: usize,
    odd_bins: usize,
    /// It has something other than zeros in it.
    is_marked: bool,
}

impl Format {
    fn usable_sizes(self, chunks: Chunks) -> Span {
        let size = chunks.size_for(self.bins * (self.count_bytes + chunks.word));
        Span::sized(size - chunks.word, SLACK)
    }

    fn read(self, chunks: Chunks, address: Addr) -> Option<Tcache> {
        let view = chunks.memory.around(address)?;
        let heads = address.checked_add(self.bins * self.count_bytes)?;
        let head = |bin: u64| view.word(heads.checked_add(bin * chunks.word)?);
        let counter = |bin: u64| match self.count_bytes {
            1 => view.u8(address + bin).map(u64::from),
            _ => view.u16(address + 2 * bin).map(u64::from),
        };
        let is_empty = |bin: &u64| head(*bin) == Some(0);
        let empty = match self.counts_down {
            true => (0..self.bins).rev().filter(is_empty).take(2).filter_map(counter).max()?,
            false => 0,
        };
        let (lists, is_marked) = (Vec::new(), empty != 0);
        let mut tcache =
            Tcache { address, format: self, lists, sound_bins: 0, odd_bins: 0, is_marked };
        for bin in 0..self.bins {
            let (head, count) = (head(bin)?, counter(bin)?.abs_diff(empty));
            if head == 0 && count == 0 {
                continue;
            }
            let size = chunks.smallest() + bin.min(SMALL_BINS) * chunks.alignment;
            let sizes = size..=if bin < SMALL_BINS { size } else { u64::MAX };
            let chunk = chunks.chunk_of(head);
            let is_lost = || chunks.memory.mapping_at(chunk).is_some();
            let fits = chunks.size(chunk).map_or_else(is_lost, |size| sizes.contains(&size));
            if count != 0 && chunks.is_aligned(chunk) && fits {
                tcache.sound_bins += 1;
            } else {
                tcache.odd_bins += 1;
            }
            if tcache.odd_bins > MOST_ODD_BINS {
                return None;
            }
            if head != 0 {
                let owner = Owner::Tcache { address, count };
                tcache.lists.push(List::new(owner, sizes, head, LONGEST_LIST));
            }
        }
        Some(tcache)
    }
}

/// `firsts` are the first blocks of the arenas, where older versions put a thread's cache.
pub fn find(dump: &Dump, chunks: Chunks, blocks: &Blocks, firsts: &[Addr]) -> Vec<Tcache> {
    let sizes = FORMATS.map(|format| format.usable_sizes(chunks));
    let (least, most) = (sizes[0].start, sizes[2].end);
    let near_threads = dump.threads.iter().filter_map(|thread| thread.thread_pointer);
    let thread_locals: FxHashSet<Addr> = near_threads
        .map(|pointer| Span::sized(pointer.saturating_sub(TLS_REACH), 2 * TLS_REACH))
        .flat_map(|span| dump.memory.words(span).map(|(_, word)| word))
        .collect();
    let firsts: FxHashSet<Addr> = firsts.iter().copied().collect();
    let recognise = |block: Block| {
        let (address, len) = (block.span.start, block.span.len());
        let (format, _) = FORMATS.iter().zip(sizes).find(|(_, sizes)| sizes.contains(len))?;
        let tcache = format.read(chunks, address)?;
        let is_expected = thread_locals.contains(&address) || firsts.contains(&address);
        let is_evident = match (tcache.sound_bins, tcache.odd_bins) {
            (0, 0) => is_expected,
            (0, odd) => is_expected && odd == 1 && (tcache.is_marked || has_head(&tcache)),
            (sound, odd) => is_expected || sound > odd,
        };
        is_evident.then_some(tcache)
    };
    let of_run = |run: &Run| {
        let mut sized = Vec::new();
        run.each(
            #[inline(always)]
            |index, span, _| {
                if span.len().wrapping_sub(least) < most - least {
                    sized.push(index);
                }
            },
        );
        let sized = sized.into_iter().map(|index| Block::of(run, index));
        sized.filter(|block| !block.state.is_free()).filter_map(recognise).collect::<Vec<_>>()
    };
    let mut found: Vec<Tcache> = parallel::flat_map(&blocks.runs, of_run);
    // One glibc has one format.
    let mut votes = FxHashMap::<Format, usize>::default();
    for tcache in &found {
        *votes.entry(tcache.format).or_default() += 1 + 4 * tcache.sound_bins;
    }
    let winner = FORMATS.into_iter().max_by_key(|format| votes.get(format).copied());
    found.retain(|tcache| Some(tcache.format) == winner);
    found
}

fn has_head(tcache: &Tcache) -> bool {
    tcache.lists.iter().any(|list| matches!(list.owner, Owner::Tcache { count: 1.., .. }))
}

/// The mark that most versions leave in the second word of each cached block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    /// From 2.29: the address of the cache.
    Owner,
    /// From 2.34: one random number for the process.
    Random(u64),
}

impl Key {
    /// `libc_data` is where glibc would keep a random key.
    pub fn by_vote(chunks: Chunks, lists: &[List], libc_data: &[Span]) -> Option<Key> {
        let mut votes = FxHashMap::<u64, usize>::default();
        let (mut owned, mut total) = (0, 0);
        for list in lists {
            let Owner::Tcache { address, .. } = list.owner else { continue };
            for key in list.members.iter().filter_map(|block| chunks.memory.word_at(*block, 1)) {
                *votes.entry(key).or_default() += 1;
                (owned, total) = (owned + usize::from(key == address), total + 1);
            }
        }
        if 2 * owned > total {
            return Some(Key::Owner);
        }
        let (key, _) = votes.into_iter().find(|(_, count)| 2 * count > total)?;
        // Without keys, the blocks may still agree on a small number, a fill or a pointer.
        let bytes = &key.to_le_bytes()[..chunks.word as usize];
        let is_varied = bytes.iter().collect::<FxHashSet<_>>().len() >= bytes.len() * 3 / 4;
        let is_random = is_varied && chunks.memory.mapping_at(key).is_none();
        let mut variables = chunks.memory.words_in(libc_data);
        (is_random && variables.any(|(_, word)| word == key)).then_some(Key::Random(key))
    }

    pub fn is_on(self, chunks: Chunks, block: Addr, tcache: Addr) -> bool {
        let expected = if let Key::Random(key) = self { key } else { tcache };
        chunks.memory.word_at(block, 1).is_none_or(|key| key == expected)
    }
}
