//! Binaries and DWARF, where they can be had. Nothing later requires them.

use std::path::PathBuf;
use std::sync::Arc;

use crate::base::{Addr, Finding, Span};
use crate::dump::{Dump, Thread};

/// Where to look for the process's binaries.
#[derive(Clone, Debug, Default)]
pub struct Search {
    pub sysroots: Vec<PathBuf>,
    pub debuginfod: bool,
}

/// Reads each binary when it is first asked about. Safe to call from any thread.
pub struct Symbols {
    dump: Arc<Dump>,
}

/// A static variable.
#[derive(Clone, Debug)]
pub struct Variable {
    /// Demangled, such as `app::cache`.
    pub name: String,
    pub span: Span,
    /// The program's own field that holds the address asked about, such as `.index.slots[2]`.
    /// It stops at a standard container, and is empty without DWARF.
    pub field: String,
}

/// A native stack frame.
#[derive(Clone, Debug)]
pub struct Frame {
    pub instruction: Addr,
    /// The part of the stack that it occupies.
    pub stack: Span,
    /// Its function, or module+offset.
    pub function: String,
}

impl Symbols {
    pub fn new(dump: Arc<Dump>, _search: Search) -> Symbols {
        Symbols { dump }
    }

    /// Bytes from the core, or from a module's file if they are read-only and were not dumped.
    pub fn bytes(&self, address: Addr, len: u64) -> Option<&[u8]> {
        self.dump.memory.bytes(address, len)
    }

    /// As [`Symbols::bytes`], up to a NUL.
    pub fn c_string(&self, address: Addr, limit: u64) -> Option<&[u8]> {
        self.dump.memory.c_string(address, limit)
    }

    /// Where the module at this index of [`Dump::modules`] has the symbol of this mangled name.
    pub fn address_of(&self, _module: usize, _symbol: &str) -> Option<Addr> {
        None
    }

    pub fn variable(&self, _address: Addr) -> Option<Variable> {
        None
    }

    /// `libfoo.so+0x1234`, which needs no binary.
    pub fn module_offset(&self, address: Addr) -> Option<String> {
        let module = self.dump.module_at(address)?;
        Some(format!("{}+{:#x}", module.name(), address - module.span.start))
    }

    /// Innermost first, as far as the stack can be unwound.
    pub fn frames(&self, _thread: &Thread) -> Vec<Frame> {
        Vec::new()
    }

    /// The binaries that were needed so far and are missing, or are of another build.
    pub fn findings(&self) -> Vec<Finding> {
        Vec::new()
    }
}
