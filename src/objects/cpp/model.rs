//! All that was found out about the native blocks.

use rustc_hash::FxHashMap;

use super::labelling::{Kind, Signatures};
use super::part::Parts;
use crate::base::Span;
use crate::objects::{ProcessImage, TypeId};

pub struct CppModel {
    pub image: ProcessImage,
    /// The addresses that a block can have.
    pub extent: Span,
    /// libc++ is in the process.
    pub has_llvm: bool,
    pub parts: Parts,
    pub signatures: Signatures,
    pub kinds: FxHashMap<TypeId, Kind>,
}
