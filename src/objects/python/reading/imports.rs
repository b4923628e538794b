//! The interpreters, and the modules that each has imported.

use super::dicts::DictEntry;
use super::reader::{Reader, flag};
use crate::base::{Addr, chain};
use crate::runtimes::cpython::Interpreter;

/// An interpreter's state points to the dict of `sys` within this many bytes.
const DEEPEST_SYS: u64 = 16 << 10;
const MOST_STARTING_THREADS: usize = 1 << 12;

pub struct ImportedModule {
    /// Its key in `sys.modules`.
    pub name: String,
    pub address: Addr,
    pub dict: Addr,
    /// The index of its interpreter.
    pub interpreter: usize,
}

pub struct Imports {
    pub interpreters: Vec<Interpreter>,
    /// `__main__` first, then each module under its own name, then aliases such as `os.path`.
    pub modules: Vec<ImportedModule>,
    pub module_type: Addr,
}

impl Imports {
    pub fn find(py: &Reader) -> Imports {
        let interpreters =
            py.runtime.interpreters(&py.dump, |address| sys_modules(py, address).is_some());
        let (mut modules, mut module_type) = (Vec::new(), 0);
        for (index, interpreter) in interpreters.iter().enumerate() {
            let table = sys_modules(py, interpreter.address).unwrap_or(0);
            module_type = py.get(table, "sys").map_or(module_type, |sys| py.type_of(sys));
            let module = |entry: DictEntry| {
                let dict = py.field(entry.value, py.layout.object_size);
                let is_module = is_subtype(py, py.type_of(entry.value), module_type);
                let dict = if is_module { dict } else { 0 };
                Some(ImportedModule {
                    name: py.name(entry.key)?,
                    address: entry.value,
                    dict,
                    interpreter: index,
                })
            };
            modules.extend(py.items(table).filter_map(module));
        }
        // A value that several modules have should be named by the one that made it. From 3.8 a
        // module joins the table when it has run, so after those that it imports. Before that,
        // the sign to go by is that `import *` leaves the importer with more globals.
        modules.sort_by_cached_key(|module| {
            let is_alias = !py
                .get(module.dict, "__name__")
                .is_some_and(|name| py.is_named(name, &module.name));
            let globals =
                if py.version < (3, 8) { py.field(module.dict, py.layout.ma_used) } else { 0 };
            (module.interpreter, module.name != "__main__", is_alias, globals)
        });
        Imports { interpreters, modules, module_type }
    }

    /// What each interpreter's `module` has under `key`.
    pub fn exports<'a>(
        &'a self,
        py: &'a Reader,
        module: &'a str,
        key: &'a str,
    ) -> impl Iterator<Item = Addr> + 'a {
        let module = if module == "builtins" && py.version.0 == 2 { "__builtin__" } else { module };
        self.modules
            .iter()
            .filter(move |found| found.name == module)
            .filter_map(move |found| py.get(found.dict, key))
    }
}

fn is_subtype(py: &Reader, class: Addr, base: Addr) -> bool {
    let bases =
        std::iter::successors(Some(class), |class| Some(py.field(*class, py.layout.tp_base)));
    bases.take(16).any(|class| class == base)
}

fn sys_modules(py: &Reader, interpreter: Addr) -> Option<Addr> {
    let words = py.words(interpreter, DEEPEST_SYS / py.word).map(|(_, word)| word);
    let is_small_dict =
        |word: &Addr| py.is(*word, flag::DICT) && py.field(*word, py.layout.ma_used) < 1024;
    // What is not an interpreter may lie just before one, so its threads must lead back to it.
    let thread = py.field(interpreter, py.layout.interpreter_threads);
    // A thread that is just starting has a state, but no id yet.
    let states = chain(thread, |state| Some(py.field(state, py.layout.thread_next)));
    let mut ids =
        states.take(MOST_STARTING_THREADS).map(|state| py.field(state, py.layout.thread_id));
    let has_no_thread = thread != 0
        && py.field(thread, py.layout.thread_interpreter) == interpreter
        && ids.all(|id| py.memory().word(id).is_none());
    let mut dicts = words.filter(|_| !has_no_thread).filter(is_small_dict);
    dicts.find_map(|sys| py.get(sys, "hexversion").and(py.get(sys, "modules")))
}
