//! One ELF symbol table, in address order.

use goblin::container::Ctx;
use goblin::elf::dynamic::{DT_GNU_HASH, DT_HASH, DT_NULL, DT_STRSZ, DT_STRTAB, DT_SYMTAB};
use goblin::elf::section_header::{SHN_ABS, SHN_UNDEF};
use goblin::elf::sym::{STB_GLOBAL, STT_FUNC, STT_GNU_IFUNC, STT_OBJECT, STT_TLS, Sym, Symtab};

use super::elf_file::{Bytes, ElfFile, until_nul};
use crate::base::{Addr, Span};
use crate::dump::View;

/// How many symbols may lie inside a larger one that is still found.
const NESTED_SYMBOLS: usize = 8;
const GNU_HASH_HEADER_LEN: u64 = 16;

struct Entry {
    span: Span,
    name: u32,
    is_global: bool,
    /// Its place in the file's table, which settles ties.
    number: u32,
}

#[derive(Default)]
pub struct Table {
    strings: Bytes,
    entries: Vec<Entry>,
    thread_locals: Vec<Entry>,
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
        Table::parse(&file.content(header)?, strings, file.headers.context, bias)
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
        Table::parse(symbols, strings.to_vec().into(), context, bias)
    }

    fn parse(symbols: &[u8], strings: Bytes, context: Ctx, bias: u64) -> Option<Table> {
        let count = symbols.len() / Sym::size(context.container);
        let is_defined = |symbol: &Sym| {
            matches!(symbol.st_type(), STT_OBJECT | STT_FUNC | STT_GNU_IFUNC | STT_TLS)
                && !matches!(symbol.st_shndx as u32, SHN_UNDEF | SHN_ABS)
        };
        let (mut entries, mut thread_locals) = (Vec::with_capacity(count), Vec::new());
        let symbols = Symtab::parse(symbols, 0, count, context).ok()?;
        for (number, symbol) in (0..).zip(symbols.iter().filter(is_defined)) {
            let is_thread_local = symbol.st_type() == STT_TLS;
            let (list, bias) =
                if is_thread_local { (&mut thread_locals, 0) } else { (&mut entries, bias) };
            let span = Span::sized(symbol.st_value.wrapping_add(bias), symbol.st_size);
            list.push(Entry {
                span,
                name: symbol.st_name as u32,
                number,
                is_global: symbol.st_bind() == STB_GLOBAL,
            });
        }
        for list in [&mut entries, &mut thread_locals] {
            list.sort_unstable_by_key(|entry| entry.span.start);
        }
        Some(Table { entries, thread_locals, strings })
    }

    pub fn at(&self, address: Addr) -> Option<Symbol<'_>> {
        self.among(&self.entries, address)
    }

    /// It reads every name.
    pub fn named(&self, name: &str) -> Option<Addr> {
        let is_it =
            |entry: &&Entry| until_nul(&self.strings, entry.name as usize) == name.as_bytes();
        Some(self.entries.iter().find(is_it)?.span.start)
    }

    /// The variable at `offset` in the module's thread-local block.
    pub fn thread_local_at(&self, offset: u64) -> Option<Symbol<'_>> {
        self.among(&self.thread_locals, offset)
    }

    fn among(&self, entries: &[Entry], address: Addr) -> Option<Symbol<'_>> {
        let before = &entries[..entries.partition_point(|e| e.span.start <= address)];
        let starts = before.chunk_by(|one, other| one.span.start == other.span.start);
        // Of aliases the most public wins. Names lie all over the strings, so only these are looked at.
        let publicity = |it: &&Entry| {
            (self.strings.get(it.name as usize) != Some(&b'_'), it.is_global, it.number)
        };
        let entry = starts.rev().take(NESTED_SYMBOLS).find_map(|aliases| {
            aliases.iter().filter(|it| it.span.contains(address)).max_by_key(publicity)
        })?;
        Some(Symbol { span: entry.span, mangled: until_nul(&self.strings, entry.name as usize) })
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
