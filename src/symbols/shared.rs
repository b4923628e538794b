//! What was read from binaries, for the next core that has the same ones.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::dwarf::DebugInfo;
use super::table::Table;
use crate::dump::Module;

#[derive(Default)]
pub struct Shared {
    pub(super) tables: Store<Table>,
    pub(super) debug_info: Store<DebugInfo>,
}

impl fmt::Debug for Shared {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Shared")
    }
}

/// A file, its module's build-id, and what was added to its addresses.
type Key = (PathBuf, Vec<u8>, u64);

pub(super) struct Store<T>(Mutex<FxHashMap<Key, Arc<T>>>);

impl<T> Default for Store<T> {
    fn default() -> Store<T> {
        Store(Mutex::default())
    }
}

/// What `read` gives for a file of `module`, unless `store` has that already.
pub(super) fn or_read<T>(
    store: Option<&Store<T>>,
    (file, module, bias): (&Path, &Module, u64),
    read: impl FnOnce() -> Option<T>,
) -> Option<Arc<T>> {
    let Some((store, build_id)) = store.zip(module.build_id.clone()) else {
        return read().map(Arc::new);
    };
    let (key, lock) =
        ((file.into(), build_id, bias), || store.0.lock().unwrap_or_else(PoisonError::into_inner));
    let known = lock().get(&key).cloned();
    known.or_else(|| read().map(Arc::new).inspect(|it| _ = lock().insert(key, Arc::clone(it))))
}
