//! The binaries of all modules, by address.

use std::sync::Arc;

use super::binary::Binary;
use super::locate::Locator;
use crate::base::{Addr, Span};
use crate::dump::{Auxv, Dump, Module};

pub struct Binaries {
    dump: Arc<Dump>,
    /// In the order of [`Dump::modules`].
    all: Vec<Binary>,
}

impl Binaries {
    pub fn new(dump: &Arc<Dump>, locator: &Arc<Locator>) -> Binaries {
        let vdso = dump.auxv.get(Auxv::SYSINFO_EHDR);
        let binary = |module: &Module| {
            let has_file = vdso != Some(module.span.start);
            Binary::new(dump, has_file.then_some(locator), module.clone())
        };
        Binaries { dump: Arc::clone(dump), all: dump.modules.iter().map(binary).collect() }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Binary> {
        self.all.iter()
    }

    pub fn at(&self, address: Addr) -> Option<&Binary> {
        self.all.get(Span::search(&self.all, address, |binary| binary.module.span)?)
    }

    pub fn bytes(&self, address: Addr, len: u64) -> Option<&[u8]> {
        let stored = || self.at(address)?.stored(address)?.slice(address, len);
        self.dump.memory.bytes(address, len).or_else(stored)
    }

    pub fn module_offset(&self, address: Addr) -> Option<String> {
        let module = &self.at(address)?.module;
        Some(format!("{}+{:#x}", module.name(), address - module.span.start))
    }
}
