//! One ELF symbol table, in address order.

use goblin::container::Ctx;
use goblin::elf::dynamic::{DT_GNU_HASH, DT_HASH, DT_NULL, DT_STRSZ, DT_STRTAB, DT_SYMTAB};
use goblin::elf::section_header::{SHN_ABS, SHN_UNDEF};
use goblin::elf::sym::{STB_GLOBAL, STT_FUNC, STT_GNU_IFUNC, STT_OBJECT, STT_TLS, Sym, Symtab};
use scroll::Pread;

use super::elf_file::{Bytes, ElfFile, until_nul};
use crate::base::{Addr, Span};
use crate::dump::View;

/// How many symbols may lie inside a larger one that is still found.
const NESTED_SYMBOLS: usize = 8;
const GNU_HASH_HEADER_LEN: u64 = 16;

/// A key has a symbol's number in these low bits, and above them as much of its value as tells it
/// from the others of a module.
const NUMBER_BITS: u32 = 25;

#[derive(Default)]
pub struct Table {
    symbols: Bytes,
    strings: Bytes,
    context: Ctx,
    bias: u64,
    /// Sorted keys. A large library has a million symbols, of which few are ever read.
    entries: Vec<u64>,
    thread_locals: Vec<u64>,
}

#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    pub span: Span,
    pub mangled: &'a [u8],
}

impl Table {
    /// The file's `.symtab`.
    pub fn full(file: &ElfFile, bias: u64) -> Option<Table> {
        let header = file.header(".symtab")?;
        let strings = file.content(file.sections.get(header.sh_link as usize)?)?;
        Table::parse(file.content(header)?, strings, file.headers.context, bias)
    }

    /// What a loaded module exports, through its dynamic section. It needs no section headers, so
    /// the core alone may do. `read` gives the bytes from an address on.
    pub fn exports<'a>(
        dynamic: View<'_>,
        module: Span,
        (context, bias): (Ctx, u64),
        read: impl Fn(Addr, u64) -> Option<View<'a>>,
    ) -> Option<Table> {
        let words: Vec<u64> = dynamic.words().map(|(_, word)| word).collect();
        let entries = words.as_chunks::<2>().0.iter().take_while(|[tag, _]| *tag != DT_NULL);
        let value = |wanted| entries.clone().find(|[tag, _]| *tag == wanted).map(|entry| entry[1]);
        // glibc's loader relocates these in place, and others do not.
        let address =
            |tag| value(tag).map(|at| if module.contains(at) { at } else { at.wrapping_add(bias) });
        let u32_at = |address| read(address, 4)?.u32(address).map(u64::from);
        let count = match address(DT_GNU_HASH) {
            Some(hash) => count_hashed(hash, dynamic.word_size, u32_at)?,
            None => u32_at(address(DT_HASH)?.checked_add(4)?)?,
        };
        let slice = |address, len| read(address, len)?.slice(address, len);
        let symbols = slice(address(DT_SYMTAB)?, count * Sym::size(context.container) as u64)?;
        let strings = slice(address(DT_STRTAB)?, value(DT_STRSZ)?)?;
        Table::parse(symbols.to_vec().into(), strings.to_vec().into(), context, bias)
    }

    fn parse(symbols: Bytes, strings: Bytes, context: Ctx, bias: u64) -> Option<Table> {
        let count = (symbols.len() / Sym::size(context.container)).min(1 << NUMBER_BITS);
        let (mut entries, mut thread_locals) = (Vec::with_capacity(count), Vec::new());
        for (number, symbol) in (0..).zip(Symtab::parse(&symbols, 0, count, context).ok()?.iter()) {
            let list = match symbol.st_type() {
                _ if matches!(symbol.st_shndx as u32, SHN_UNDEF | SHN_ABS) => continue,
                STT_OBJECT | STT_FUNC | STT_GNU_IFUNC => &mut entries,
                STT_TLS => &mut thread_locals,
                _ => continue,
            };
            list.push(symbol.st_value << NUMBER_BITS | number);
        }
        entries.sort_unstable();
        thread_locals.sort_unstable();
        Some(Table { symbols, strings, context, bias, entries, thread_locals })
    }

    fn symbol(&self, key: &u64) -> Option<Sym> {
        let number = (key % (1 << NUMBER_BITS)) as usize;
        self.symbols.pread_with(number * Sym::size(self.context.container), self.context).ok()
    }

    pub fn at(&self, address: Addr) -> Option<Symbol<'_>> {
        self.among(&self.entries, address, self.bias)
    }

    /// It reads every name.
    pub fn named(&self, name: &str) -> Option<Addr> {
        let mut symbols = self.entries.iter().filter_map(|key| self.symbol(key));
        let found = symbols.find(|it| until_nul(&self.strings, it.st_name) == name.as_bytes())?;
        Some(found.st_value.wrapping_add(self.bias))
    }

    /// The variable at `offset` in the module's thread-local block.
    pub fn thread_local_at(&self, offset: u64) -> Option<Symbol<'_>> {
        self.among(&self.thread_locals, offset, 0)
    }

    fn among(&self, keys: &[u64], address: Addr, bias: u64) -> Option<Symbol<'_>> {
        let last = address.wrapping_sub(bias) << NUMBER_BITS | ((1 << NUMBER_BITS) - 1);
        let before = keys.partition_point(|key| *key <= last);
        let starts =
            keys[..before].chunk_by(|one, other| one >> NUMBER_BITS == other >> NUMBER_BITS);
        let span = |symbol: &Sym| Span::sized(symbol.st_value.wrapping_add(bias), symbol.st_size);
        // Of aliases the most public wins, and then the last.
        let publicity =
            |it: &Sym| (self.strings.get(it.st_name) != Some(&b'_'), it.st_bind() == STB_GLOBAL);
        let symbol = starts.rev().take(NESTED_SYMBOLS).find_map(|aliases| {
            let aliases = aliases.iter().filter_map(|key| self.symbol(key));
            aliases.filter(|it| span(it).contains(address)).max_by_key(publicity)
        })?;
        Some(Symbol { span: span(&symbol), mangled: until_nul(&self.strings, symbol.st_name) })
    }
}

/// The GNU hash table has no count: the symbols end where its last chain does.
fn count_hashed(table: Addr, word_size: u64, u32_at: impl Fn(Addr) -> Option<u64>) -> Option<u64> {
    let item = |base: Addr, index: u64| u32_at(base.checked_add(4 * index)?);
    let (bucket_count, first_hashed, bloom_words) =
        (item(table, 0)?, item(table, 1)?, item(table, 2)?);
    let buckets = table.checked_add(GNU_HASH_HEADER_LEN + bloom_words * word_size)?;
    let mut last =
        (0..bucket_count).try_fold(0, |last, index| Some(item(buckets, index)?.max(last)))?;
    while item(buckets, bucket_count + last.checked_sub(first_hashed)?)? & 1 == 0 {
        last += 1;
    }
    Some(last + 1)
}
