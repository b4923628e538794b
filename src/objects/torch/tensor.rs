//! `TensorImpl` and `StorageImpl`. Their fields move between releases, so each is found from a
//! landmark and checked.

use super::kinds::{Dtype, Place};
use crate::base::{Addr, Span};
use crate::dump::Dump;
use crate::notation::ArraySummary;

pub(super) const WORD: u64 = 8;

/// `StorageImpl`, by words after its counts.
const DATA: u64 = 0;
const DELETER: u64 = 1;
const CONTEXT: u64 = 2;
const DEVICE: u64 = 3;
const SIZE: u64 = 4;
/// A larger `SymInt` is a tagged pointer to a symbol.
const LARGEST_SIZE: u64 = 1 << 62;

/// `TensorImpl`, by words after its counts. The pointer to its Python object comes before its rank.
const STORAGE: u64 = 0;
const AUTOGRAD: u64 = 1;
const RANK_WORDS: [u64; 2] = [5, 6];
/// These count from the rank.
const INLINE_RANK: u64 = 5;
const HIGHEST_RANK: u64 = 64;
const ELEMENTS: u64 = 12;
const DTYPE: u64 = 13;
const END: u64 = 15;

/// The start of all that `intrusive_ptr` counts: a vtable, then two counts, which 2.0 and 2.1 make words.
#[derive(Clone, Copy)]
pub struct Header {
    pub count: u32,
    pub end: Addr,
}

impl Header {
    pub(super) fn read(dump: &Dump, address: Addr) -> Option<Header> {
        let word = |index| dump.memory.word_at(address, index);
        dump.module_at(word(0)?).filter(|_| dump.memory.word_size() == WORD)?;
        let (counts, is_wide) = word(1).map(|counts| (counts, counts >> 32 == 0))?;
        let end = address.checked_add(if is_wide { 3 * WORD } else { 2 * WORD })?;
        Some(Header { count: counts as u32, end }).filter(|it| it.count > 0)
    }
}

#[derive(Clone, Copy)]
pub struct Storage {
    pub header: Header,
    /// On its device, unless that is the host.
    pub data: Addr,
    /// What its deleter is given, which is `data` if that is its own.
    pub context: Addr,
    /// `None` if that is symbolic.
    pub size: Option<u64>,
    pub place: Place,
}

impl Storage {
    pub fn read(dump: &Dump, address: Addr) -> Option<Storage> {
        let header = Header::read(dump, address)?;
        let word = |index| dump.memory.word_at(header.end, index);
        dump.module_at(word(DELETER)?)?;
        let [kind, index, ..] = word(DEVICE)?.to_le_bytes();
        Some(Storage {
            header,
            data: word(DATA)?,
            context: word(CONTEXT)?,
            size: Some(word(SIZE)?).filter(|size| *size < LARGEST_SIZE),
            place: Place::new(kind, index)?,
        })
    }

    /// Its size, which may be a tagged pointer, and all after that.
    pub(super) fn rest(&self) -> Addr {
        self.header.end.saturating_add(SIZE * WORD)
    }
}

#[derive(Clone, Copy)]
pub struct Tensor {
    pub header: Header,
    pub storage: Addr,
    pub autograd: Addr,
    pub object: Addr,
    /// The tensor counts a reference to its Python object, and that one counts none to it.
    pub owns_object: bool,
    pub dtype: Dtype,
    elements: u64,
    rank_at: Addr,
    dimensions: Span,
}

impl Tensor {
    pub fn read(dump: &Dump, address: Addr) -> Option<Tensor> {
        let (memory, header) = (&dump.memory, Header::read(dump, address)?);
        let view = memory.around(address)?;
        RANK_WORDS.iter().find_map(|words| {
            let rank_at = header.end.checked_add(words * WORD)?;
            let word = |index: u64| view.u64(rank_at.checked_add(index * WORD)?);
            let [dtype, 0, first, second, third, ..] = word(DTYPE)?.to_le_bytes() else {
                return None;
            };
            // An optional device follows, whose flag came first up to 2.1.
            let devices = [(third, first, second), (first, second, third)];
            devices
                .into_iter()
                .find(|&(flag, kind, index)| flag == 1 && Place::new(kind, index).is_some())?;
            let rank = word(0).filter(|rank| *rank <= HIGHEST_RANK)?;
            let first = if rank <= INLINE_RANK { rank_at + WORD } else { word(1)? };
            let dimensions = Span::sized(first, rank * WORD);
            let elements = memory.words(dimensions).try_fold(1u64, |all, it| all.checked_mul(it.1));
            let object = view.u64(rank_at - WORD)?;
            Some(Tensor {
                header,
                storage: view.u64(header.end + STORAGE * WORD)?,
                autograd: view.u64(header.end + AUTOGRAD * WORD)?,
                object: object & !1,
                owns_object: object & 1 == 1,
                dtype: Dtype(dtype),
                elements: elements.filter(|count| Some(*count) == word(ELEMENTS))?,
                rank_at,
                dimensions,
            })
        })
    }

    pub fn summary(&self, dump: &Dump) -> ArraySummary {
        ArraySummary {
            noun: "tensor".into(),
            element_type: Some(self.dtype.name()),
            dimensions: dump.memory.words(self.dimensions).map(|(_, length)| length).collect(),
            base_dimensions: None,
        }
    }

    /// Of its own elements, if its dtype is known.
    pub(super) fn bytes(&self) -> Option<u64> {
        Some(self.elements.saturating_mul(self.dtype.size()?))
    }

    /// Its pointers to its further metadata and to its version counter.
    pub(super) fn private_words(&self) -> Span {
        Span::new(self.header.end + (AUTOGRAD + 1) * WORD, self.rank_at - WORD)
    }

    /// Dimensions that do not fit inside. The unused room there holds whatever the block held before.
    pub(super) fn outside_dimensions(&self) -> Option<Addr> {
        (self.dimensions.len() > INLINE_RANK * WORD).then_some(self.dimensions.start)
    }

    /// The members that a subclass adds, given the end of its block.
    pub(super) fn added_words(&self, end: Addr) -> Span {
        Span::new(self.rank_at.saturating_add(END * WORD).min(end), end)
    }
}
