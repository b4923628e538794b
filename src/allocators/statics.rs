//! Searches the static data of modules, where every allocator keeps the root of its state.

use crate::base::{Addr, Span};
use crate::dump::{Dump, Module};

/// The modules with at least `bytes` of writable data.
pub fn modules_with(dump: &Dump, bytes: u64) -> impl Iterator<Item = &Module> {
    let size = |module: &Module| module.data.iter().map(|data| data.len()).sum::<u64>();
    dump.modules.iter().filter(move |module| size(module) >= bytes)
}

/// The variables of `module` that point to readable memory outside it and have no bit of `mask`
/// set, each with its value.
pub fn pointers(dump: &Dump, module: &Module, mask: u64) -> Vec<(Addr, Addr)> {
    let mut found = Vec::new();
    for view in module.data.iter().flat_map(|data| dump.memory.pieces(*data)) {
        view.each_word_in(Span::new(u64::from(u16::MAX) + 1, Addr::MAX), |variable, value| {
            if value & mask == 0
                && !module.span.contains(value)
                && dump.memory.around(value).is_some()
            {
                found.push((variable, value));
            }
        });
    }
    found
}
