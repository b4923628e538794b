//! Gives the members of fastbins and thread caches their states, and judges those lists.

use rustc_hash::{FxHashMap, FxHashSet};

use super::blocks::{Block, Blocks};
use super::chunk::Chunks;
use super::damage::{self, Damage};
use super::lists::{End, LinkEncoding, List, Owner};
use super::mmapped::MmappedChunk;
use super::tcache::Key;
use crate::allocators::{Run, State};
use crate::base::{Addr, Span, parallel};
use crate::dump::Fault;

/// The most bytes that the counts at the start of a thread cache take.
const TCACHE_COUNTS: u64 = 152;
/// The lists are sorted in so many parallel parts.
const GROUPS: usize = 8;
const SHARE_MANY: usize = 32;

#[derive(Default)]
pub struct Marked {
    pub damage: Vec<Damage>,
    /// From 2.43 a thread cache can hold these too.
    pub mmapped: Vec<MmappedChunk>,
    /// The indexes of the lists that could not be followed to their ends.
    pub cut: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Oddity {
    /// No block of the list's size starts here.
    Stray,
    AlreadyFree,
}

/// A member's offset in its run, and the index of its list.
type Entry = (u32, u32);
/// A list's index, a member and what is odd about it.
type Odd = (usize, Addr, Oddity);

pub fn mark(chunks: Chunks, blocks: &mut Blocks, lists: &[List], key: Option<Key>) -> Marked {
    let mut oddities = FxHashMap::<usize, FxHashMap<Addr, Oddity>>::default();
    for (list, member, oddity) in set_states(chunks, blocks, lists) {
        oddities.entry(list).or_default().insert(member, oddity);
    }
    let mut judge = Judge { chunks, blocks, key, out: Marked::default() };
    for (index, list) in lists.iter().enumerate() {
        if !judge.is_whole(list, &oddities.remove(&index).unwrap_or_default()) {
            judge.out.cut.push(index);
        }
    }
    judge.out
}

/// Sorting the members by run first keeps each run's tables in the processor's cache.
fn set_states(chunks: Chunks, blocks: &mut Blocks, lists: &[List]) -> Vec<Odd> {
    let group_len = lists.len().div_ceil(GROUPS).max(1);
    let sort = |(group, lists): (usize, &[List])| sort_by_run(blocks, lists, group * group_len);
    let (groups, strays): (Vec<_>, Vec<_>) =
        parallel::map(lists.chunks(group_len).enumerate(), sort).into_iter().unzip();
    let mark_run = |(number, run): (usize, &mut Run)| {
        let (start, mut oddities) = (run.span().start, Vec::new());
        if groups.iter().map(|entries| entries[number].len()).sum::<usize>()
            > run.states.len() / SHARE_MANY
        {
            // Reading its tables in order first is quicker than missing the cache for each member.
            std::hint::black_box(run.totals());
        }
        for (offset, index) in groups.iter().flat_map(|entries| &entries[number]) {
            let (member, index) = (start + u64::from(*offset), *index as usize);
            let block = run.find(member);
            if let Err(oddity) = set_state(chunks, run, block, member, &lists[index]) {
                oddities.push((index, member, oddity));
            }
        }
        oddities
    };
    let mut oddities = strays.concat();
    oddities.extend(parallel::flat_map(blocks.runs.iter_mut().enumerate(), mark_run));
    oddities
}

/// The entries of each run, and the members that lie in none. `first` is the first list's index.
fn sort_by_run(blocks: &Blocks, lists: &[List], first: usize) -> (Vec<Vec<Entry>>, Vec<Odd>) {
    let (mut entries, mut strays) = (vec![Vec::new(); blocks.runs.len()], Vec::new());
    for (index, list) in (first..).zip(lists) {
        for member in &list.members {
            let place = blocks.run_at(*member);
            match place.and_then(|(run, offset)| Some((run, u32::try_from(offset).ok()?))) {
                Some((run, offset)) => entries[run].push((offset, index as u32)),
                None => strays.push((index, *member, Oddity::Stray)),
            }
        }
    }
    (entries, strays)
}

#[inline]
fn set_state(
    chunks: Chunks,
    run: &mut Run,
    index: Option<usize>,
    member: Addr,
    list: &List,
) -> Result<(), Oddity> {
    let index = index.ok_or(Oddity::Stray)?;
    let Block { span, state, .. } = Block::of(run, index);
    let fits = span.start == member && list.sizes.contains(&(span.len() + chunks.word));
    match state {
        State::Free | State::Cached if span.start == member => return Err(Oddity::AlreadyFree),
        State::Used | State::Unknown if fits => {
            run.states[index] = if list.is_tcache() { State::Cached } else { State::Free };
        }
        // Damage to the header has been reported already.
        State::Unknown => {}
        _ => return Err(Oddity::Stray),
    }
    Ok(())
}

struct Judge<'a> {
    chunks: Chunks<'a>,
    blocks: &'a Blocks,
    key: Option<Key>,
    out: Marked,
}

impl Judge<'_> {
    /// Reports the first thing that is wrong with `list`, and says whether all of it was reached.
    fn is_whole(&mut self, list: &List, oddities: &FxHashMap<Addr, Oddity>) -> bool {
        let members = list.members.iter().enumerate().filter(|_| !oddities.is_empty());
        for (position, member) in members {
            let chunk = self.chunks.chunk_of(*member);
            match oddities.get(member) {
                None => {}
                Some(Oddity::AlreadyFree) => {
                    self.double_free(list, *member, "it is also free elsewhere");
                    return false;
                }
                Some(Oddity::Stray) => match MmappedChunk::with_header(self.chunks, chunk) {
                    Some(mmapped) if list.is_tcache() => self.out.mmapped.push(mmapped),
                    _ if self.is_unwalked(list, *member) => {}
                    _ => {
                        self.bad_link(list, position, *member);
                        return false;
                    }
                },
            }
        }
        match list.end {
            End::Cycle(member) => self.double_free(list, member, "the list comes back to it"),
            End::Broken(target) if self.is_lost(target) => {}
            End::Broken(target) => self.bad_link(list, list.members.len(), target),
            End::Null => return self.has_count_and_keys(list),
        }
        false
    }

    fn has_count_and_keys(&mut self, list: &List) -> bool {
        let Owner::Tcache { address, count } = list.owner else { return true };
        let is_short = (list.members.len() as u64) < count;
        if is_short {
            self.bad_link(list, list.members.len(), 0);
        }
        let lacks_key =
            |block: &&Addr| self.key.is_some_and(|key| !key.is_on(self.chunks, **block, address));
        if let Some(block) = list.members.iter().find(lacks_key).filter(|_| !is_short) {
            let detail = "the key that marks it as cached is overwritten".into();
            self.out.damage.push(Damage::new(damage::TCACHE_WRITE, *block, detail, None));
        }
        !is_short
    }

    fn is_lost(&self, target: Addr) -> bool {
        let memory = self.chunks.memory;
        matches!(memory.fault(target), Some(Fault::Truncated | Fault::NotDumped))
            && memory.mapping_at(target).is_some_and(|mapping| mapping.permissions.write)
    }

    /// Whether `member` is a fitting chunk in memory that the walk did not reach.
    fn is_unwalked(&self, list: &List, member: Addr) -> bool {
        let size = self.chunks.size(self.chunks.chunk_of(member));
        self.blocks.holding(member).is_none() && size.is_some_and(|size| list.sizes.contains(&size))
    }

    fn double_free(&mut self, list: &List, block: Addr, evidence: &str) {
        let place = if list.is_tcache() { "a thread cache" } else { "a fastbin" };
        let detail = format!("it is in {place}, and {evidence}");
        let arena = self.blocks.holding(block).map(|block| block.arena);
        self.out.damage.push(Damage::new(damage::DOUBLE_FREE, block, detail, arena));
    }

    /// The link before the member at `position` leads to `target`.
    fn bad_link(&mut self, list: &List, position: usize, target: Addr) {
        let (kind, owner, arena) = match list.owner {
            Owner::Fastbin { arena } => (damage::FASTBIN_WRITE, arena, Some(arena)),
            Owner::Tcache { address, .. } => {
                // The link may be right, and the walk misled by unfinished work around the target.
                (damage::TCACHE_WRITE, address, self.blocks.holding(target).map(|b| b.arena))
            }
        };
        let size = list.sizes.start();
        let damage = match position.checked_sub(1).map(|last| list.members[last]) {
            // An overflow into a header goes on into the links.
            Some(holder)
                if self.blocks.holding(holder).is_some_and(|b| b.state == State::Unknown) =>
            {
                return;
            }
            Some(holder) => {
                let stored = self.chunks.memory.word(holder).unwrap_or_default();
                let detail = format!(
                    "its link reads {stored:#x}, which leads to no free chunk of size {size:#x}"
                );
                Damage::new(kind, holder, detail, arena)
            }
            None => {
                let detail = format!(
                    "its list for size {size:#x} starts at {target:#x}, which is no such chunk; \
                     the block that held that link has been allocated again"
                );
                Damage::new(kind, owner, detail, arena)
            }
        };
        // A thread that takes a block from its cache changes the count a moment before or after.
        let is_one_short =
            matches!(list.owner, Owner::Tcache { count, .. } if count == position as u64 + 1);
        let cache = Span::sized(owner, TCACHE_COUNTS);
        self.out.damage.push(if is_one_short { damage.near(cache) } else { damage });
    }
}

/// Takes back the state `Used` from blocks that may be on the lost part of a list.
pub fn doubt(links: LinkEncoding, blocks: &mut Blocks, cut: &[&List], key: Option<Key>) {
    let mut seen = FxHashSet::default();
    let kind = |list: &List| match (list.owner, key) {
        (Owner::Tcache { address, .. }, Some(Key::Owner)) => (true, address),
        (Owner::Tcache { .. }, _) => (true, 0),
        (Owner::Fastbin { arena }, _) => (false, arena),
    };
    let mut by_size = FxHashMap::<u64, Vec<&List>>::default();
    for list in cut.iter().filter(|list| seen.insert((kind(list), *list.sizes.start()))) {
        by_size.entry(*list.sizes.start()).or_default().push(list);
    }
    let largest = by_size.keys().copied().max().unwrap_or_default();
    let could_belong = |block: Block, list: &List| {
        let is_candidate = match list.owner {
            Owner::Fastbin { arena } => arena == block.arena,
            Owner::Tcache { address, .. } => {
                key.is_none_or(|key| key.is_on(links.chunks, block.span.start, address))
            }
        };
        is_candidate
            && list.sizes.contains(&(block.span.len() + links.chunks.word))
            && links.could_belong(block.span.start, list)
    };
    parallel::map(blocks.runs.iter_mut().filter(|_| !cut.is_empty()), |run| {
        for index in 0..run.states.len() {
            let block = Block::of(run, index);
            let lists = by_size.get(&(block.span.len() + links.chunks.word).min(largest));
            if block.state == State::Used
                && lists.is_some_and(|lists| lists.iter().any(|list| could_belong(block, list)))
            {
                run.states[index] = State::Unknown;
            }
        }
    });
}
