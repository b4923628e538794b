//! Maps. Up to 1.23 they have buckets, and from 1.24 tables of groups. Either has eight slots.

use rustc_hash::FxHashSet;

use super::types::{Shape, Types};
use crate::base::{Addr, Span};
use crate::declared::{Ty, Typed};
use crate::dump::Memory;

pub const HEADER_SIZE: u64 = 48;
const SLOTS: u64 = 8;
/// Indexes of words in either header, which starts with the number of entries.
pub const STORAGE: u64 = 2;
const DIRECTORY_LENGTH: u64 = 3;
const OLD_BUCKETS: u64 = 3;
const EXTRA: u64 = 5;
/// The offsets of the logarithms of the numbers of buckets and of tables.
const BUCKET_BITS: u64 = 9;
const DIRECTORY_BITS: u64 = 32;
/// Indexes of words in a table.
pub const GROUPS: u64 = 2;
const LAST_GROUP: u64 = 3;
const MOST_GROUPS: u64 = 128;
/// A slot's first byte: in a bucket it is full from here on, and in a group up to here.
const FIRST_HASH: u8 = 5;
const FIRST_EMPTY: u8 = 0x80;

/// Where a group or a bucket has its slots.
#[derive(Clone, Copy)]
pub struct Group {
    pub size: u64,
    is_bucket: bool,
    /// The first of each, as if the group were at 0, and the distance to the next.
    keys: (Typed, u64),
    values: (Typed, u64),
}

/// What lies below a map's header.
#[derive(Default)]
pub struct Storage {
    pub tables: Vec<Addr>,
    /// Each is one or more groups.
    pub groups: Vec<Span>,
}

fn key_and_value(group: &str) -> Option<&str> {
    group.strip_prefix("map.group").or_else(|| group.strip_prefix("map.bucket"))
}

pub fn is_group(name: &str) -> bool {
    key_and_value(name).is_some()
}

/// The name of the map that has groups of this name.
pub fn map_name(group: &str) -> String {
    format!("map{}", key_and_value(group).unwrap_or_default())
}

/// Whether a block has these groups and little else: spare buckets, and what its size class adds.
pub fn fills(groups: Span, block: Span) -> bool {
    groups.start == block.start
        && (groups.len()..=groups.len() + groups.len() / 3).contains(&block.len())
}

impl Group {
    pub fn of(types: &Types, group: Ty) -> Option<Group> {
        let fields = |ty: Ty| {
            if let Shape::Struct(fields) = &types[ty].shape { Some(&fields[..]) } else { None }
        };
        let first = |offset, array: Ty| match types[array].shape {
            Shape::Array(ty) => Some((Typed { address: offset, ty }, types[ty].size)),
            _ => None,
        };
        let (is_bucket, keys, values) = match fields(group)? {
            [_, keys, values, _] => {
                (true, first(keys.offset, keys.ty)?, first(values.offset, values.ty)?)
            }
            [_, slots] => {
                let (slot, stride) = first(slots.offset, slots.ty)?;
                let [key, value] = fields(slot.ty)? else { return None };
                (
                    false,
                    (slot.part(key.offset, key.ty), stride),
                    (slot.part(value.offset, value.ty), stride),
                )
            }
            _ => return None,
        };
        let size = types[group].size;
        let fits = |(first, stride): (Typed, u64)| {
            stride
                .saturating_mul(SLOTS - 1)
                .saturating_add(first.address)
                .saturating_add(types[first.ty].size)
                <= size
        };
        (size >= SLOTS && fits(keys) && fits(values)).then_some(Group {
            size,
            is_bucket,
            keys,
            values,
        })
    }

    /// The key and the value of each full slot.
    #[inline]
    pub fn entries(self, memory: &Memory, groups: Span) -> impl Iterator<Item = (Typed, Typed)> {
        let view = memory.view(groups);
        let starts =
            (0..view.span().len() / self.size).map(move |at| groups.start + at * self.size);
        starts.flat_map(move |start| {
            let is_full = move |at: &u64| {
                view.u8(start + at).is_some_and(|it| {
                    if self.is_bucket { it >= FIRST_HASH } else { it < FIRST_EMPTY }
                })
            };
            (0..SLOTS).filter(is_full).map(move |at| self.slot(start, at))
        })
    }

    fn slot(self, start: Addr, at: u64) -> (Typed, Typed) {
        let one =
            |(first, stride): (Typed, u64)| first.part(start.wrapping_add(at * stride), first.ty);
        (one(self.keys), one(self.values))
    }

    /// The slots, full or not, of the group that has `address`. The groups begin at `first`.
    pub fn slots_around(self, first: Addr, address: Addr) -> impl Iterator<Item = (Typed, Typed)> {
        (0..SLOTS).map(move |at| self.slot(address - (address - first) % self.size, at))
    }

    pub fn storage(self, memory: &Memory, header: Addr) -> Storage {
        let (word, mut storage) =
            (|at, index| memory.word_at(at, index).unwrap_or(0), Storage::default());
        let groups = |start, count: u64| {
            memory.view(Span::sized(start, count.saturating_mul(self.size))).span()
        };
        let (first, tables) = (word(header, STORAGE), word(header, DIRECTORY_LENGTH));
        let power_at = |offset| 1u64.checked_shl(memory.u8(header.wrapping_add(offset))?.into());
        if !self.is_bucket && tables == 0 {
            storage.groups.push(groups(first, 1));
        } else if !self.is_bucket {
            if Some(tables) != power_at(DIRECTORY_BITS) {
                return storage;
            }
            storage.tables.extend(
                memory.view(Span::sized(first, tables.saturating_mul(8))).words().map(|it| it.1),
            );
            storage.tables.dedup();
            let of_table = |at: &Addr| {
                groups(word(*at, GROUPS), word(*at, LAST_GROUP).min(MOST_GROUPS - 1) + 1)
            };
            storage.groups.extend(storage.tables.iter().map(of_table));
            storage.tables.push(first);
        } else {
            let count = power_at(BUCKET_BITS).unwrap_or(0);
            storage.groups.extend([
                groups(first, count),
                groups(word(header, OLD_BUCKETS), count.div_ceil(2)),
            ]);
            let (mut seen, mut overflow) = (FxHashSet::default(), Vec::new());
            let next = |bucket: Addr| {
                memory.word(bucket.checked_add(self.size - 8)?).filter(|it| *it != 0)
            };
            for bucket in storage
                .groups
                .iter()
                .flat_map(|all| (all.start..all.end).step_by(self.size as usize))
            {
                let chain = std::iter::successors(next(bucket), |at| next(*at));
                overflow.extend(chain.take_while(|at| seen.insert(*at)).map(|at| groups(at, 1)));
            }
            storage.groups.append(&mut overflow);
            // Buckets without pointers are held through two slices.
            let extra = word(header, EXTRA);
            let slices = [word(extra, 0), word(extra, 1)];
            storage
                .tables
                .extend([extra].into_iter().chain(slices).chain(slices.map(|at| word(at, 0))));
        }
        storage
    }

    pub fn all_entries(
        self,
        memory: &Memory,
        header: Addr,
    ) -> impl Iterator<Item = (Typed, Typed)> {
        self.storage(memory, header)
            .groups
            .into_iter()
            .flat_map(move |groups| self.entries(memory, groups))
    }
}
