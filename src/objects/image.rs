//! What a model has to work with.

use std::sync::Arc;

use crate::base::Context;
use crate::declared::Declarations;
use crate::dump::Dump;
use crate::heap::{Heap, Ranges};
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
}
