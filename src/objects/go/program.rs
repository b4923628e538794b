//! `moduledata`: where a Go program has its variables, its types and its tables of functions.

use std::sync::Arc;

use crate::base::{Addr, Span};
use crate::dump::{Dump, Memory};
use crate::runtimes::go::{self, Go};
use crate::symbols::Symbols;

/// Indexes of words. The first six fields after the header's address are slices.
const NAMES: u64 = 1;
const UNITS: u64 = 4;
const FILES: u64 = 7;
const VALUES: u64 = 10;
const FUNCTIONS: u64 = 13;
const INDEX: u64 = 16;
const TEXT: u64 = 22;
const DATA: u64 = 26;
const BSS: u64 = 28;
/// The names follow the header closely.
const LARGEST_HEADER: u64 = 256;
/// The masks of both are within so many words, each after its number of bits.
const MASKS: std::ops::Range<u64> = 50..90;

pub struct Program {
    pub dump: Arc<Dump>,
    pub symbols: Arc<Symbols>,
    pub go: Go,
    /// The executable or library first, and then any plugins.
    pub modules: Vec<GoModule>,
}

pub struct GoModule {
    pub names: Span,
    pub units: Addr,
    pub files: Addr,
    /// The tables that give a value for each instruction.
    pub values: Span,
    pub functions: Addr,
    /// Each function's offset in `text`, and that of its record.
    pub index: Span,
    pub text: Span,
    pub types: Span,
    /// What the offsets of a function's further data are from.
    pub function_data: Addr,
    /// The variables that may have pointers, with the address of their mask.
    pub variables: [(Span, Option<Addr>); 2],
}

impl Program {
    pub fn new(dump: &Arc<Dump>, symbols: &Arc<Symbols>, go: Go) -> Program {
        let memory = &dump.memory;
        let own = dump.modules.iter().filter(|it| it.span.contains(go.all_spans));
        let plugins = dump
            .modules
            .iter()
            .filter(|it| !it.span.contains(go.all_spans) && go::release(memory, it).is_some());
        let modules = own.chain(plugins).filter_map(|module| {
            let mut words =
                memory.words_in(&module.data).filter(|(_, word)| module.span.contains(*word));
            words.find_map(|(at, _)| GoModule::read(memory, at, module.span, &go))
        });
        Program { modules: modules.collect(), dump: dump.clone(), symbols: symbols.clone(), go }
    }

    #[inline]
    pub fn memory(&self) -> &Memory {
        &self.dump.memory
    }

    /// These read constants too, which only the binary has.
    pub fn bytes(&self, address: Addr, len: u64) -> Option<&[u8]> {
        self.symbols.bytes(address, len)
    }

    pub fn number(&self, address: Addr, offset: u64, len: u64) -> Option<u64> {
        let bytes = self.bytes(address.checked_add(offset)?, len)?;
        Some(bytes.iter().rfold(0, |all, byte| all << 8 | u64::from(*byte)))
    }

    #[inline]
    pub fn word(&self, address: Addr, offset: u64) -> Option<u64> {
        self.symbols.word(address.checked_add(offset)?)
    }

    #[inline]
    pub fn module_of_type(&self, descriptor: Addr) -> Option<&GoModule> {
        self.modules.iter().find(|module| module.types.contains(descriptor))
    }

    #[inline]
    pub fn is_variable(&self, address: Addr) -> bool {
        self.modules.iter().flat_map(|it| &it.variables).any(|(span, _)| span.contains(address))
    }

    /// Whether the collector takes the word at `holder` for a variable's pointer.
    pub fn is_root(&self, holder: Addr) -> bool {
        let mut all = self.modules.iter().flat_map(|module| &module.variables);
        all.find(|(span, _)| span.contains(holder)).is_some_and(|(span, mask)| {
            let index = (holder - span.start) / 8;
            let bits = mask.and_then(|mask| self.memory().u8(mask.checked_add(index / 8)?));
            bits.is_none_or(|bits| bits >> (index % 8) & 1 == 1)
        })
    }

    /// Those words that are not null, each with its value.
    pub fn roots(&self) -> impl Iterator<Item = (Addr, Addr)> {
        let variables = self.modules.iter().flat_map(|module| &module.variables);
        let words = variables.flat_map(|(span, _)| self.memory().words(*span));
        words.filter(|(holder, word)| *word != 0 && self.is_root(*holder))
    }
}

impl GoModule {
    fn read(memory: &Memory, at: Addr, module: Span, go: &Go) -> Option<GoModule> {
        let word = |index| memory.word_at(at, index);
        let slice = |index, size: u64| {
            let (start, len) = (word(index).filter(|it| module.contains(*it))?, word(index + 1)?);
            (word(index + 2)? == len)
                .then(|| Span::sized(start, len.saturating_mul(size)).intersect(module))
        };
        let bounds =
            |index| Some(Span::new(word(index)?, word(index + 1)?)).filter(|it| module.covers(*it));
        let names = slice(NAMES, 1).filter(|it| {
            word(0).is_some_and(|header| it.start.wrapping_sub(header) <= LARGEST_HEADER)
        })?;
        let (data, bss, types) = (bounds(DATA)?, bounds(BSS)?, go.layout.module_types / 8);
        let has_bits = |index, span: Span| {
            word(index).is_some_and(|it| u64::from(it as u32) == span.len() / 8)
        };
        let masks = MASKS.into_iter().find(|at| has_bits(*at, data) && has_bits(at + 2, bss));
        Some(GoModule {
            names,
            units: slice(UNITS, 4)?.start,
            files: slice(FILES, 1)?.start,
            values: slice(VALUES, 1)?,
            functions: slice(FUNCTIONS, 1)?.start,
            index: slice(INDEX, 8)?,
            text: bounds(TEXT)?,
            types: bounds(types)?,
            function_data: word(types + 3)?,
            variables: [(data, 1), (bss, 3)]
                .map(|(span, after)| (span, masks.and_then(|at| word(at + after)))),
        })
    }
}
