//! Reads a class's name and bases from the Itanium ABI's run-time type information.

use std::sync::{Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::Addr;
use crate::objects::{ProcessImage, TypeName};

const LONGEST_MANGLED_NAME: u64 = 1 << 14;
/// Besides a length: a nested name, one in `std`, one in a function and one private to a file.
const CLASS_NAME_STARTS: &[u8] = b"NSZ*";
const MOST_BASES: usize = 256;
/// The flags of a `__vmi_class_type_info` use these bits at most.
const VMI_FLAGS: u32 = 0x1f;

pub struct Rtti<'a> {
    pub image: &'a ProcessImage,
    /// Many classes share their bases.
    names_of_bases: Mutex<FxHashMap<Addr, Option<TypeName>>>,
}

impl Rtti<'_> {
    pub fn new(image: &ProcessImage) -> Rtti<'_> {
        Rtti { image, names_of_bases: Mutex::default() }
    }

    fn word(&self, base: Addr, index: i64) -> Option<u64> {
        let offset = index * self.image.dump.memory.word_size() as i64;
        self.image.symbols.word(base.checked_add_signed(offset)?)
    }

    /// A word that points into a module.
    fn link(&self, base: Addr, index: i64) -> Option<Addr> {
        self.word(base, index).filter(|target| self.image.dump.module_at(*target).is_some())
    }

    /// The `type_info` of the whole object whose first word is `vtable`.
    pub fn type_info(&self, vtable: Addr) -> Option<Addr> {
        let is_aligned = vtable.is_multiple_of(self.image.dump.memory.word_size());
        self.image.dump.module_at(vtable).filter(|_| is_aligned)?;
        self.word(vtable, -2).filter(|offset_to_top| *offset_to_top == 0)?;
        self.link(vtable, -1).filter(|info| self.is_type_info(*info))
    }

    /// A `type_info` has a vtable of its own, and then its name.
    fn is_type_info(&self, info: Addr) -> bool {
        let is_vtable = |vtable| {
            // The loader copies some vtables into a program, and gcore may leave the rest out.
            self.word(vtable, -2).is_none_or(|top| top == 0 && self.link(vtable, -1).is_some())
        };
        let is_name = |name| match self.image.symbols.bytes(name, 1) {
            Some(first) => first[0].is_ascii_digit() || CLASS_NAME_STARTS.contains(&first[0]),
            None => self.image.dump.memory.mapping_at(name).is_none_or(|m| !m.permissions.write),
        };
        self.link(info, 0).is_some_and(is_vtable) && self.link(info, 1).is_some_and(is_name)
    }

    /// The name, and whether the core alone gave it.
    pub fn name(&self, info: Addr) -> Option<(TypeName, bool)> {
        let address = self.link(info, 1)?;
        let name = TypeName::of_class(self.image.symbols.c_string(address, LONGEST_MANGLED_NAME)?)?;
        Some((name, self.image.dump.memory.c_string(address, LONGEST_MANGLED_NAME).is_some()))
    }

    pub fn bases(&self, info: Addr) -> Vec<TypeName> {
        let (mut pending, mut seen, mut names) = (vec![info], FxHashSet::default(), Vec::new());
        while let Some(info) = pending.pop().filter(|_| seen.len() < MOST_BASES) {
            for base in self.direct_bases(info).into_iter().filter(|base| seen.insert(*base)) {
                let mut known = self.names_of_bases.lock().unwrap_or_else(PoisonError::into_inner);
                names.extend(known.entry(base).or_insert_with(|| Some(self.name(base)?.0)).clone());
                pending.push(base);
            }
        }
        names
    }

    /// The kind of a `type_info` is told by its shape, since libstdc++'s names may be missing.
    fn direct_bases(&self, info: Addr) -> Vec<Addr> {
        let base_at = |base, index| self.link(base, index).filter(|base| self.is_type_info(*base));
        if let Some(only) = base_at(info, 2) {
            return vec![only];
        }
        let several = || -> Option<Vec<Addr>> {
            let fields = info.checked_add(2 * self.image.dump.memory.word_size())?;
            let bytes = self.image.symbols.bytes(fields, 8)?.as_chunks().0;
            let [flags, count] = [bytes[0], bytes[1]].map(u32::from_le_bytes);
            let count = Some(count).filter(|n| flags <= VMI_FLAGS && *n as usize <= MOST_BASES)?;
            // Each base comes with a word for its offset.
            (0..count).map(|index| base_at(fields.checked_add(8)?, 2 * i64::from(index))).collect()
        };
        several().unwrap_or_default()
    }
}
