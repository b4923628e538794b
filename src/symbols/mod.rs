//! Binaries and DWARF, where they can be had. Nothing later requires them.

mod binaries;
mod binary;
mod caveats;
mod debuginfod;
pub mod demangle;
pub mod dwarf;
mod elf_file;
mod locate;
mod registers;
mod shared;
mod symdefs;
mod table;
mod unwind;

use std::sync::{Arc, OnceLock};

use binaries::Binaries;
use binary::Binary;
pub use binary::{FileStatus, Fit};
use locate::Locator;
pub use locate::Search;
pub use registers::Activation;
use rustc_hash::FxHashMap;
pub use symdefs::Symdef;
pub use table::Symbol;
pub use unwind::Frame;
use unwind::Unwinder;

use crate::base::{Addr, Caveat, Span};
use crate::dump::{Dump, Module, Thread};
use crate::notation::Step;

const C_LIBRARIES: [&str; 6] = ["libc.so", "libc-2", "ld-", "libpthread", "libstdc++", "libc++"];
const INTERPRETERS: [&str; 3] = ["libpython", "python", "libR.so"];

pub fn is_c_library(module: &Module) -> bool {
    C_LIBRARIES.iter().any(|name| module.name().starts_with(name))
}

/// Its variables and functions are not the program's, and so no lead.
pub fn is_runtime(module: &Module) -> bool {
    is_c_library(module) || INTERPRETERS.iter().any(|name| module.name().starts_with(name))
}

/// Whether its types are worth reading: it is no runtime, nor a module that one ships.
pub fn is_the_programs(module: &Module) -> bool {
    !is_runtime(module) && !module.path.contains("/lib-dynload/")
}

/// Reads each binary when it is first asked about. Safe to call from any thread.
pub struct Symbols {
    dump: Arc<Dump>,
    locator: Arc<Locator>,
    binaries: Binaries,
    symdefs: OnceLock<FxHashMap<Addr, Symdef>>,
    sites: unwind::Sites,
    thread_blocks: OnceLock<Vec<Span>>,
}

/// A variable outside the heap.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variable {
    /// Demangled, such as `app::cache`.
    pub name: String,
    /// The program's own field that holds the address asked about, such as `.index.slots[2]`.
    /// It is silent without DWARF.
    pub field: Step,
}

/// A static or thread-local variable that a symbol names.
pub struct NamedVariable {
    /// Demangled.
    pub name: String,
    pub start: Addr,
    /// Its module's first address, and its place in that module's file.
    pub home: Option<(Addr, dwarf::Home)>,
}

impl Symbols {
    pub fn new(dump: Arc<Dump>, search: Search) -> Symbols {
        let locator = Arc::new(Locator::new(&dump, search));
        let binaries = Binaries::new(&dump, &locator);
        let (symdefs, sites, thread_blocks) = Default::default();
        Symbols { dump, locator, binaries, symdefs, sites, thread_blocks }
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

    /// The address of something that a module exports.
    pub fn export(&self, module: &Module, name: &str) -> Option<Addr> {
        self.binary_at(module.span.start)?.exports().named(name)
    }

    /// What a `.symdefs` file beside the core says of exactly this address.
    pub fn symdef(&self, address: Addr) -> Option<&Symdef> {
        self.symdefs.get_or_init(|| symdefs::read(&self.dump.path)).get(&address)
    }

    /// The static variable that holds `address`.
    pub fn variable(&self, address: Addr) -> Option<NamedVariable> {
        let (name, start) = match (self.symbol_at(address), self.symdef(address)) {
            (Some(symbol), _) => (demangle::symbol(symbol.mangled), symbol.span.start),
            (None, Some(Symdef::Symbol { name, offset })) => {
                (name.clone(), address.checked_sub(*offset)?)
            }
            _ => return None,
        };
        let home = self.binary_at(address).and_then(|binary| {
            Some((
                binary.module.span.start,
                dwarf::Home::Static(start.wrapping_sub(binary.bias()?)),
            ))
        });
        Some(NamedVariable { name, start, home })
    }

    /// The program's own thread-local variable that holds `address`, in any thread.
    pub fn thread_local(&self, address: Addr) -> Option<NamedVariable> {
        let (blocks, program) = (self.thread_blocks(), self.program()?);
        let block = blocks[Span::search(blocks, address, |block| *block)?];
        let Symbol { span, mangled } = program.thread_local_at(address - block.start)?;
        let home = Some((program.module.span.start, dwarf::Home::ThreadLocal(span.start)));
        Some(NamedVariable {
            name: demangle::symbol(mangled),
            start: block.start + span.start,
            home,
        })
    }

    /// Each thread's block of the program's thread-local variables, in order.
    pub fn thread_blocks(&self) -> &[Span] {
        self.thread_blocks.get_or_init(|| {
            let pointers = self.dump.threads.iter().filter_map(|thread| thread.thread_pointer);
            let mut blocks: Vec<_> =
                pointers.filter_map(|at| self.program()?.thread_block(at)).collect();
            blocks.sort_unstable();
            blocks
        })
    }

    fn program(&self) -> Option<&Binary> {
        self.binaries.iter().find(|binary| binary.module.is_executable)
    }

    /// The DWARF of the module that holds `address`, with what to add to the addresses in it.
    /// See [`is_the_programs`].
    pub fn debug_info(&self, address: Addr) -> Option<(&dwarf::DebugInfo, u64)> {
        let binary = self.binary_at(address).filter(|it| is_the_programs(&it.module))?;
        Some((binary.debug_info()?, binary.bias()?))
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
        let mut frames = Vec::new();
        self.unwind(thread, &mut |frame, _| frames.push(frame));
        frames
    }

    /// As [`Symbols::frames`], each with the registers that it still has.
    pub fn unwind(&self, thread: &Thread, visit: &mut dyn FnMut(Frame, &Activation)) {
        Unwinder { dump: &self.dump, binaries: &self.binaries, sites: &self.sites }
            .unwind(thread, visit)
    }

    /// The binaries that were needed so far and are missing, or are of another build.
    pub fn caveats(&self) -> Vec<Caveat> {
        let mut caveats = caveats::of(self.binaries.iter());
        caveats.extend(self.locator.debuginfod.iter().flat_map(|client| client.caveats()));
        caveats
    }
}
