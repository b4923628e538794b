//! What a model has to work with.

use std::sync::Arc;

use super::{Evidence, Labels, Signature, Type};
use crate::base::{Addr, Context};
use crate::declared::Declarations;
use crate::dump::Dump;
use crate::heap::{Block, Heap, Ranges, is_shared_memory};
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

    /// The blocks of these C++ classes. Without the binaries classes have no names, and then it is those
    /// of all classes in libraries whose names start so.
    pub(super) fn instances<'a>(
        &'a self,
        labels: &'a Labels,
        classes: &[&str],
        libraries: &[&str],
    ) -> impl Iterator<Item = Block> + use<'a> {
        let may_be = |info: &Type| match info
            .signature
            .as_ref()
            .filter(|_| info.evidence >= Evidence::Declared)
        {
            None => false,
            Some(Signature { name: Some(_), .. }) => classes.iter().any(|class| info.is_a(class)),
            Some(Signature { address, .. }) => self
                .dump
                .module_at(*address)
                .is_some_and(|it| libraries.iter().any(|start| it.name().starts_with(start))),
        };
        let wanted: Vec<bool> = labels.types().iter().map(may_be).collect();
        self.heap.blocks_of(labels.ids_of(wanted))
    }

    /// The path of the file that is mapped at an address, unless that is a module or shared memory.
    pub fn file_behind(&self, address: Addr) -> Option<&str> {
        let file = self.dump.file_at(address).filter(|_| self.dump.module_at(address).is_none())?;
        Some(file.path.as_str())
            .filter(|path| !is_shared_memory(path) && !path.starts_with("/dev/"))
    }
}
