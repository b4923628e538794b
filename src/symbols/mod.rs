//! Binaries and DWARF, where they can be had. Nothing later requires them.

mod binaries;
mod binary;
mod caveats;
mod debuginfod;
pub mod demangle;
mod dwarf;
mod elf_file;
mod locate;
mod symdefs;
mod table;
mod unwind;

use std::sync::{Arc, OnceLock};

use binaries::Binaries;
use binary::Binary;
pub use binary::{FileStatus, Fit};
use locate::Locator;
pub use locate::Search;
use rustc_hash::FxHashMap;
pub use symdefs::Symdef;
pub use table::Symbol;
pub use unwind::Frame;
use unwind::Unwinder;

use crate::base::{Addr, Caveat};
use crate::dump::{Dump, Module, Thread};
use crate::notation::{NATIVE, Segment, Step};

const C_LIBRARIES: [&str; 5] = ["libc.so", "libc-2", "ld-", "libpthread", "libstdc++"];
const INTERPRETERS: [&str; 2] = ["libpython", "python"];

pub fn is_c_library(module: &Module) -> bool {
    C_LIBRARIES.iter().any(|name| module.name().starts_with(name))
}

/// Its variables and functions are not the program's: no lead, and not worth reading DWARF for.
pub fn is_runtime(module: &Module) -> bool {
    is_c_library(module) || INTERPRETERS.iter().any(|name| module.name().starts_with(name))
}

/// Reads each binary when it is first asked about. Safe to call from any thread.
pub struct Symbols {
    dump: Arc<Dump>,
    locator: Arc<Locator>,
    binaries: Binaries,
    symdefs: OnceLock<FxHashMap<Addr, Symdef>>,
    sites: unwind::Sites,
    /// In order.
    thread_pointers: OnceLock<Vec<Addr>>,
}

/// A variable outside the heap.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variable {
    /// Demangled, such as `app::cache`.
    pub name: String,
    /// The program's own field that holds the address asked about, such as `.index.slots[2]`.
    /// It stops at a standard container, and is silent without DWARF. A long array's index is `[*]`,
    /// so that a table is one holder.
    pub field: Step,
}

impl Symbols {
    pub fn new(dump: Arc<Dump>, search: Search) -> Symbols {
        let locator = Arc::new(Locator::new(&dump, search));
        let binaries = Binaries::new(&dump, &locator);
        let (symdefs, sites, thread_pointers) = Default::default();
        Symbols { dump, locator, binaries, symdefs, sites, thread_pointers }
    }

    fn binary_at(&self, address: Addr) -> Option<&Binary> {
        self.binaries.at(address)
    }

    /// Bytes from the core, or from a module's file if they are read-only and were not dumped.
    pub fn bytes(&self, address: Addr, len: u64) -> Option<&[u8]> {
        self.binaries.bytes(address, len)
    }

    /// As [`Symbols::bytes`], for one word.
    pub fn word(&self, address: Addr) -> Option<u64> {
        let stored = || self.binary_at(address)?.stored(address)?.word(address);
        self.dump.memory.word(address).or_else(stored)
    }

    /// As [`Symbols::bytes`], up to a NUL.
    pub fn c_string(&self, address: Addr, limit: u64) -> Option<&[u8]> {
        let stored = || self.binary_at(address)?.stored(address)?.c_string(address, limit);
        self.dump.memory.c_string(address, limit).or_else(stored)
    }

    /// The function or variable that holds `address`.
    pub fn symbol_at(&self, address: Addr) -> Option<Symbol<'_>> {
        self.binary_at(address)?.symbol_at(address)
    }

    /// What a `.symdefs` file beside the core says of exactly this address.
    pub fn symdef(&self, address: Addr) -> Option<&Symdef> {
        self.symdefs.get_or_init(|| symdefs::read(&self.dump.path)).get(&address)
    }

    pub fn variable(&self, address: Addr) -> Option<Variable> {
        let (name, start) = match (self.symbol_at(address), self.symdef(address)) {
            (Some(symbol), _) => (demangle::symbol(symbol.mangled), symbol.span.start),
            (None, Some(Symdef::Symbol { name, offset })) => {
                (name.clone(), address.checked_sub(*offset)?)
            }
            _ => return None,
        };
        let field = self.own_binary_at(address).and_then(|binary| {
            binary.debug_info()?.variable_field(start.wrapping_sub(binary.bias()?), address - start)
        });
        Some(Variable { name, field: NATIVE.step(field.unwrap_or_default()) })
    }

    /// The program's own thread-local variable at `address`, in any thread. It has no field.
    pub fn thread_local(&self, address: Addr) -> Option<Variable> {
        let pointers = self.thread_pointers.get_or_init(|| {
            let mut pointers: Vec<_> =
                self.dump.threads.iter().filter_map(|t| t.thread_pointer).collect();
            pointers.sort_unstable();
            pointers
        });
        let program = self.binaries.iter().find(|binary| binary.module.is_executable)?;
        let next = pointers.partition_point(|pointer| *pointer <= address);
        let mut nearest = pointers[next.saturating_sub(1)..].iter().take(2);
        let mangled = nearest.find_map(|pointer| program.thread_local_at(*pointer, address))?;
        Some(Variable { name: demangle::symbol(mangled), field: Step::default() })
    }

    /// The member at `offset` in a class, by the DWARF of the module that holds its `vtable`.
    pub fn class_field(&self, vtable: Addr, class: &str, offset: u64) -> Option<Vec<Segment>> {
        self.own_binary_at(vtable)?.debug_info()?.class_field(class, offset)
    }

    fn own_binary_at(&self, address: Addr) -> Option<&Binary> {
        self.binary_at(address).filter(|binary| !is_runtime(&binary.module))
    }

    pub fn file_status(&self, module: &Module) -> Option<FileStatus> {
        self.binary_at(module.span.start)?.status()
    }

    /// `libfoo.so+0x1234`, which needs no binary.
    pub fn module_offset(&self, address: Addr) -> Option<String> {
        self.binaries.module_offset(address)
    }

    /// Innermost first, as far as the stack can be unwound.
    pub fn frames(&self, thread: &Thread) -> Vec<Frame> {
        Unwinder { dump: &self.dump, binaries: &self.binaries, sites: &self.sites }.frames(thread)
    }

    /// The binaries that were needed so far and are missing, or are of another build.
    pub fn caveats(&self) -> Vec<Caveat> {
        let mut caveats = caveats::of(self.binaries.iter());
        caveats.extend(self.locator.debuginfod.iter().flat_map(|client| client.caveats()));
        caveats
    }
}
