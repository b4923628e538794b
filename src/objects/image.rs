//! What a model has to work with.

use std::sync::Arc;

use crate::base::{Addr, Context};
use crate::declared::Declarations;
use crate::dump::Dump;
use crate::heap::{Heap, Ranges, is_shared_memory};
use crate::symbols::Symbols;

/// The process before any block has a type: its memory, its binaries, its blocks and its ranges.
#[derive(Clone)]
pub struct ProcessImage {
    pub dump: Arc<Dump>,
    pub symbols: Arc<Symbols>,
    pub heap: Arc<Heap>,
    pub ranges: Arc<Ranges>,
    pub declared: Arc<Declarations>,
}

impl ProcessImage {
    #[inline]
    pub fn context(&self) -> &Context {
        &self.dump.context
    }

    /// The path of the file that is mapped at an address, unless that is a module or shared memory.
    pub fn file_behind(&self, address: Addr) -> Option<&str> {
        let file = self.dump.file_at(address).filter(|_| self.dump.module_at(address).is_none())?;
        Some(file.path.as_str()).filter(|path| !is_shared_memory(path) && !path.starts_with("/dev/"))
    }
}
