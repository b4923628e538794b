//! Reads the three generations of `dict`: Python 2's table, compact keys, and split values.

use super::reader::{ReadField, Reader, flag};
use crate::base::{Addr, Span};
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

    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = DictEntry> + 'a {
        let DictEntries { view, count, stride } = self;
        (1..=count).map(move |number| {
            let end = view.start + number * stride;
            let (key, value) = (end - 2 * view.word_size, end - view.word_size);
            DictEntry { key: view.field(key, 0), value: view.field(value, 0) }
        })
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
            let byte = |offset: u64| view.u8(keys.wrapping_add(offset));
            let power = |offset| 1u64.checked_shl(byte(offset)?.into());
            // Only keys of the general kind store their hashes.
            let words = if byte(layout.dk_kind)? == 0 { 3 } else { 2 };
            (power(layout.dk_log2_size)?, power(layout.dk_log2_index_bytes)?, words)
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
        let capacity =
            view.u8(values.wrapping_add(layout.values_capacity)).map_or(usize::MAX, usize::from);
        let offset = if layout.values_items == ABSENT { 0 } else { layout.values_items };
        let (first, word) = (values.wrapping_add(offset), self.word);
        let numbered = entries.iter().zip(0..).take(capacity);
        numbered.map(move |(entry, index)| DictEntry {
            key: entry.key,
            value: view.field(first, index * word),
        })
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
