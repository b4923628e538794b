//! Reads the three generations of `dict`: Python 2's table, compact keys, and split values.

use super::reader::{ReadField, Reader, flag};
use crate::base::{Addr, Span, machine};
use crate::dump::View;
use crate::runtimes::cpython::ABSENT;

/// The entries of a dict, whose last two words are a key and a value.
#[derive(Clone, Copy)]
pub struct DictEntries<'a> {
    view: View<'a>,
    count: u64,
    stride: u64,
}

#[derive(Clone, Copy)]
pub struct DictEntry {
    pub key: Addr,
    /// 0 where the entry is not in use.
    pub value: Addr,
}

impl<'a> DictEntries<'a> {
    pub fn len(self) -> u64 {
        self.count
    }

    /// The tables of neighbouring dicts tend to be neighbours too.
    #[inline(always)]
    pub fn prefetch_beyond(self) {
        machine::prefetch_beyond(self.view.bytes);
    }

    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = DictEntry> + 'a {
        Items {
            keys: self,
            values: self.view,
            gap: self.stride,
            first: self.stride - self.view.word_size,
        }
    }
}

/// Written out, so that a hot loop surely inlines it.
struct Items<'a> {
    /// Those that are left.
    keys: DictEntries<'a>,
    values: View<'a>,
    /// The next value's offset from the start of `values`, and from one to the next.
    first: u64,
    gap: u64,
}

impl Iterator for Items<'_> {
    type Item = DictEntry;

    #[inline(always)]
    fn next(&mut self) -> Option<DictEntry> {
        let DictEntries { view, count, stride } = &mut self.keys;
        *count = count.checked_sub(1)?;
        let key = view.field(view.start, *stride - 2 * view.word_size);
        let value = self.values.field(self.values.start, self.first);
        view.bytes = &view.bytes[*stride as usize..];
        self.first = self.first.wrapping_add(self.gap);
        Some(DictEntry { key, value })
    }
}

/// Where a dict keeps its contents.
#[derive(Clone, Copy)]
pub struct Dict {
    /// In Python 2, its table.
    pub keys: Addr,
    /// The values of a split dict, or 0.
    pub values: Addr,
    /// Python 2 has the number of entries in the dict itself.
    mask: u64,
}

impl Reader {
    #[inline(always)]
    pub fn dict(&self, view: View, object: Addr) -> Dict {
        let layout = &self.layout;
        let keys = if self.version.0 == 2 { layout.ma_table } else { layout.ma_keys };
        let field = |offset| view.field(object, offset);
        Dict { keys: field(keys), values: field(layout.ma_values), mask: field(layout.ma_mask) }
    }

    #[inline(always)]
    pub fn dict_entries(&self, dict: Dict) -> Option<DictEntries<'_>> {
        if self.version.0 == 3 {
            return self.keys_entries(dict.keys);
        }
        let size = Some(dict.mask.wrapping_add(1)).filter(|size| size.is_power_of_two())?;
        self.entries(self.around(dict.keys), dict.keys, size, 3)
    }

    #[inline(always)]
    pub fn keys_entries(&self, keys: Addr) -> Option<DictEntries<'_>> {
        let (layout, view) = (&self.layout, self.memory().around(keys)?);
        let (size, index_bytes, words) = if layout.dk_log2_size == ABSENT {
            let size = view.field(keys, self.word);
            let index = [0xff, 0xffff, 0xffff_ffff].iter().filter(|limit| size > **limit).count();
            (size, size.checked_mul(1 << index)?, 3)
        } else {
            let size = view.u8(keys.wrapping_add(layout.dk_log2_size))?;
            let index = view.u8(keys.wrapping_add(layout.dk_log2_index_bytes))?;
            // Only keys of the general kind store their hashes.
            let words = if view.u8(keys.wrapping_add(layout.dk_kind))? == 0 { 3 } else { 2 };
            (1u64.checked_shl(size.into())?, 1u64.checked_shl(index.into())?, words)
        };
        let count = Some(view.field(keys, layout.dk_nentries)).filter(|count| *count <= size)?;
        self.entries(
            view,
            keys.checked_add(layout.dk_indices)?.checked_add(index_bytes)?,
            count,
            words,
        )
    }

    #[inline(always)]
    fn entries<'a>(
        &self,
        view: View<'a>,
        start: Addr,
        count: u64,
        words: u64,
    ) -> Option<DictEntries<'a>> {
        let stride = words * self.word;
        let view = view.clip(Span::sized(start, count.checked_mul(stride)?));
        (view.bytes.len() as u64 == count * stride).then_some(DictEntries { view, count, stride })
    }

    /// The values of a split dict or of an instance, each with its key from the shared `entries`.
    #[inline(always)]
    pub fn split_items<'a>(
        &'a self,
        entries: DictEntries<'a>,
        values: Addr,
    ) -> impl Iterator<Item = DictEntry> + 'a {
        let (layout, view) = (&self.layout, self.around(values));
        machine::prefetch_beyond(view.slice(values, 0).unwrap_or_default());
        let capacity = view.u8(values.wrapping_add(layout.values_capacity));
        let count = entries.count.min(capacity.map_or(u64::MAX, u64::from));
        let offset = if layout.values_items == ABSENT { 0 } else { layout.values_items };
        let first = values.wrapping_add(offset).wrapping_sub(view.start);
        Items { keys: DictEntries { count, ..entries }, values: view, first, gap: self.word }
    }

    /// In 3.11 and 3.12 values follow a prefix, and there may be none: their address can be the
    /// end of their block.
    #[inline(always)]
    pub fn values_block(&self, values: Addr) -> Addr {
        if matches!(self.version, (3, 11 | 12)) { values.wrapping_sub(1) } else { values }
    }

    /// The keys and values of a dict. Anything else has none.
    pub fn items(&self, object: Addr) -> impl Iterator<Item = DictEntry> {
        let dict = self.dict(self.around(object), object);
        let entries = self.dict_entries(dict).filter(|_| self.is(object, flag::DICT));
        let combined = entries.filter(|_| dict.values == 0).map(DictEntries::iter);
        let split = entries
            .filter(|_| dict.values != 0)
            .map(|entries| self.split_items(entries, dict.values));
        let all = combined.into_iter().flatten().chain(split.into_iter().flatten());
        all.filter(|entry| entry.value != 0)
    }

    pub fn get(&self, dict: Addr, key: &str) -> Option<Addr> {
        self.items(dict).find(|entry| self.is_named(entry.key, key)).map(|entry| entry.value)
    }
}
