//! Containers that deserve a root of their own: the runtime's tables, and a shell's history.

use rustc_hash::FxHashSet;

use crate::base::Addr;
use crate::objects::python::reading::flag;
use crate::objects::python::state::Python;
use crate::objects::python::types::Shape;

/// Any interpreter has interned more strings than this by the time that it runs a program.
const FEWEST_INTERNED: u64 = 500;
/// So many entries of a table are checked.
const CHECKED: usize = 16;
/// A container is a history if so many of its first few elements have numbered names too.
const FEWEST_NUMBERED: usize = 3;
const SEARCHED_ELEMENTS: usize = 256;

impl Python {
    /// They are found by what they hold, since no layout says where they are.
    pub fn runtime_tables(&self) -> impl Iterator<Item = (&'static str, Addr)> {
        let (py, extent) = (&self.py, self.heap.extent());
        let spans = self.runtime_spans().into_iter();
        let words = spans.flat_map(|span| py.memory().words(span));
        words.filter(move |(_, word)| extent.contains(*word)).filter_map(|(slot, table)| {
            let name = match self.class_of(table).map(|class| class.shape) {
                Some(Shape::Dict) if self.is_interned_table(table) => "interned strings",
                Some(Shape::Dict) if self.is_codec_cache(table) => "codec cache",
                None if self.is_atexit_array(slot, table) => "atexit callbacks",
                _ => return None,
            };
            Some((name, table))
        })
    }

    fn is_interned_table(&self, dict: Addr) -> bool {
        let py = &self.py;
        py.field(dict, py.layout.ma_used) >= FEWEST_INTERNED
            && py
                .items(dict)
                .take(CHECKED)
                .all(|it| it.key == it.value && py.is(it.key, flag::STR | flag::BYTES))
    }

    fn is_codec_cache(&self, dict: Addr) -> bool {
        let first = self.py.items(dict).next().and_then(|entry| self.class_of(entry.value));
        first.is_some_and(|class| class.name == "codecs.CodecInfo")
    }

    /// From 3.10 to 3.13 it is followed by its length and its room, and points at blocks of a
    /// function, its arguments and its keywords.
    fn is_atexit_array(&self, slot: Addr, array: Addr) -> bool {
        let py = &self.py;
        let [length, room] = [0, 4].map(|offset| py.int_field(slot, py.word + offset));
        let is_callback = |entry: Addr| {
            self.starts_block(entry)
                && self.class_of(py.nth(entry, 0)).is_some()
                && py.is(py.nth(entry, 1), flag::TUPLE)
        };
        // An entry that was unregistered is null.
        let mut entries = py
            .words(array, length.unsigned_abs())
            .map(|it| it.1)
            .filter(|it| *it != 0)
            .take(CHECKED)
            .peekable();
        (1..=room).contains(&length) && entries.peek().is_some() && entries.all(is_callback)
    }

    /// The globals of `__main__` that hold what numbered globals do, as IPython's `Out` does for `_1`
    /// and `_2`. Without them each element would get a row, and none the total.
    pub fn histories(&self) -> impl Iterator<Item = (String, Addr)> {
        let py = &self.py;
        let main = self.imports.modules.first().filter(|module| module.name == "__main__");
        let globals = main.into_iter().flat_map(|module| py.items(module.dict));
        let mut globals: Vec<_> =
            globals.filter_map(|it| Some((py.name(it.key)?, it.value))).collect();
        let is_numbered = |name: &str| name.ends_with(|last: char| last.is_ascii_digit());
        let numbered = globals
            .iter()
            .filter(|(name, value)| is_numbered(name) && self.heap.find(*value).is_some());
        let numbered: FxHashSet<Addr> = numbered.map(|(_, value)| *value).collect();
        globals.retain(|(_, value)| {
            let elements: Box<dyn Iterator<Item = Addr>> =
                match self.class_of(*value).map(|it| it.shape) {
                    Some(Shape::List) => Box::new(
                        py.words(
                            py.field(*value, py.layout.list_items),
                            py.field(*value, py.layout.ob_size),
                        )
                        .map(|it| it.1),
                    ),
                    _ => Box::new(py.items(*value).map(|entry| entry.value)),
                };
            let first: Vec<Addr> = elements.take(SEARCHED_ELEMENTS).collect();
            let aliases = first.iter().filter(|it| numbered.contains(it)).count();
            aliases >= FEWEST_NUMBERED.max(first.len() * 3 / 4)
        });
        // Of two names for one, the public one stands.
        let (public, private): (Vec<_>, Vec<_>) =
            globals.into_iter().partition(|it| !it.0.starts_with('_'));
        public.into_iter().chain(private)
    }
}
