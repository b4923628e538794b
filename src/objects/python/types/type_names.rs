//! Names types. A static type's name is in a file's pages, which most cores leave out.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::shapes::KnownTypes;
use super::type_objects::TypeObjects;
use crate::base::Addr;
use crate::objects::python::reading::{ImportedModule, Imports, Reader, flag};
use crate::symbols::Symbols;

const LONGEST_TYPE_NAME: u64 = 256;

pub struct TypeNamer<'a> {
    py: &'a Reader,
    symbols: &'a Symbols,
    types: &'a TypeObjects,
    known: &'a KnownTypes,
    imports: &'a Imports,
    /// The modules that have each static type as a global, with its key.
    exports: Option<FxHashMap<Addr, Vec<(&'a ImportedModule, Addr)>>>,
}

impl<'a> TypeNamer<'a> {
    pub fn new(
        py: &'a Reader,
        symbols: &'a Symbols,
        types: &'a TypeObjects,
        known: &'a KnownTypes,
        imports: &'a Imports,
    ) -> TypeNamer<'a> {
        TypeNamer { py, symbols, types, known, imports, exports: None }
    }

    /// Such as `dict` or `__main__.Session`.
    pub fn name(&mut self, class: Addr) -> String {
        let (py, layout) = (self.py, &self.py.layout);
        let known = self.known.get(&class).map(|known| known.name).filter(|name| !name.is_empty());
        let heap_name = || {
            let name = |offset| py.name(py.field(class, offset));
            let is_heap_type = py.field(class, layout.tp_flags) & flag::HEAP_TYPE != 0;
            let name = is_heap_type
                .then(|| name(layout.ht_qualname).or_else(|| name(layout.ht_name)))??;
            Some(qualified(py, self.types.dict(py, class), name))
        };
        let tp_name = || {
            let name = self.symbols.c_string(py.field(class, layout.tp_name), LONGEST_TYPE_NAME)?;
            Some(String::from_utf8_lossy(name).into_owned()).filter(|name| !name.is_empty())
        };
        let found = known.map(str::to_owned).or_else(heap_name).or_else(tp_name);
        found.or_else(|| self.exported_name(class)).unwrap_or_else(|| {
            format!(
                "<type at {}>",
                self.symbols.module_offset(class).unwrap_or_else(|| format!("{class:#x}"))
            )
        })
    }

    /// The name under which the type's own package offers it, else the one that its doc starts with.
    fn exported_name(&mut self, class: Addr) -> Option<String> {
        let py = self.py;
        let exports = self.exports.get_or_insert_with(|| {
            let mut exports: FxHashMap<Addr, Vec<_>> = FxHashMap::default();
            for module in &self.imports.modules {
                let is_type = |address| self.types.addresses.binary_search(&address).is_ok();
                for entry in py.items(module.dict).filter(|entry| is_type(entry.value)) {
                    exports.entry(entry.value).or_default().push((module, entry.key));
                }
            }
            exports
        });
        let doc = py
            .get(self.types.dict(py, class), "__doc__")
            .and_then(|doc| py.name(doc))
            .unwrap_or_default();
        let signature = doc.split_once('(').map(|(name, _)| name);
        let signature = signature.filter(|name| {
            !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        });
        let library = py.dump.module_at(class).map_or("", |module| &module.path);
        let is_core = py.runtime.module.span.contains(class);

        let offers = exports.get(&class).map_or(&[][..], Vec::as_slice);
        let named = offers.iter().enumerate().filter_map(|(order, (module, key))| {
            let (name, package) = (py.name(*key)?, module.name.split('.').next()?);
            let is_builtin = matches!(package, "builtins" | "__builtin__");
            let is_native = py
                .get(module.dict, "__file__")
                .and_then(|file| py.name(file))
                .is_none_or(|file| file == library);
            let is_home = library.split(['/', '.']).any(|part| part == package) || is_native;
            let rank =
                (is_builtin, is_home, Some(name.as_str()) == signature, !name.starts_with('_'));
            let full = if is_builtin || (is_core && !is_home) {
                name
            } else {
                format!("{}.{name}", module.name)
            };
            Some(((rank, Reverse(module.name.len()), Reverse(order)), full))
        });
        named.max().map(|(_, name)| name).or(signature.map(str::to_owned))
    }
}

/// A class's name after that of its module, which is in its dict.
pub fn qualified(py: &Reader, dict: Addr, name: String) -> String {
    match py.get(dict, "__module__").and_then(|module| py.name(module)) {
        Some(module) if !matches!(module.as_str(), "builtins" | "__builtin__") => {
            format!("{module}.{name}")
        }
        _ => name,
    }
}
