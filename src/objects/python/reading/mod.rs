//! Reads CPython's structures from bytes and a layout. It knows no classes and no labels.

mod dicts;
mod frames;
mod imports;
mod lines;
mod reader;
mod trace_tables;

pub use dicts::DictEntry;
pub use frames::{Frame, MOST_SLOTS, SLOT_TAGS};
pub use imports::{ImportedModule, Imports};
pub use reader::{ReadField, Reader, RefCount, Text, flag, gc_bit};
pub use trace_tables::{TableContent, TraceTable, TraceTableReader, traceback_frames};
