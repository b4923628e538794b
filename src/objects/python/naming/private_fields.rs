//! Names for the fields of the C types of the standard library and a few others, which declare no members.
//!
//! No header has their layouts, and patch releases move them. So a field goes by what it holds
//! wherever that tells it from the others.

use crate::objects::python::state::Python;
use crate::objects::python::types::{Class, Object};

enum FieldClue {
    /// This word after the header.
    Word(u64),
    /// A word that points at an instance of this class.
    Holds(&'static str),
    /// A word that points at a block which is no object.
    Storage,
}

use FieldClue::{Holds, Storage, Word};

const FUTURE: &str = "_asyncio.Future";
const TASK: &str = "_asyncio.Task";
const PANDAS_BLOCK: &str = "pandas.core.internals.blocks.Block";
const ELEMENT: &str = "xml.etree.ElementTree.Element";
const TREE_BUILDER: &str = "xml.etree.ElementTree.TreeBuilder";
const XML_PARSER: &str = "xml.etree.ElementTree.XMLParser";

/// The class, its field, and the first release that has it there. The first row that fits stands.
const FIELDS: &[(&str, FieldClue, &str, (u8, u8))] = &[
    (FUTURE, Word(0), "_loop", (3, 6)),
    (FUTURE, Word(1), "_callbacks", (3, 6)),
    (FUTURE, Word(2), "<callback context>", (3, 7)),
    (FUTURE, Word(3), "_callbacks", (3, 7)),
    (FUTURE, Word(4), "_exception", (3, 7)),
    (FUTURE, Holds("traceback"), "_exception_tb", (3, 10)),
    (FUTURE, Word(5), "_result", (3, 7)),
    (FUTURE, Word(10), "_asyncio_awaited_by", (3, 14)),
    (TASK, Holds("coroutine"), "_coro", (3, 6)),
    (TASK, Holds(FUTURE), "_fut_waiter", (3, 6)),
    (TASK, Holds("_contextvars.Context"), "_context", (3, 7)),
    (FUTURE, Holds("asyncio.exceptions.CancelledError"), "_cancelled_exc", (3, 9)),
    (FUTURE, Holds("traceback.StackSummary"), "_source_traceback", (3, 6)),
    (FUTURE, Word(6), "_result", (3, 10)),
    ("_asyncio.FutureIter", Holds(FUTURE), "<future>", (3, 6)),
    ("_asyncio.TaskStepMethWrapper", Holds(TASK), "__self__", (3, 6)),
    (ELEMENT, Word(0), "tag", (3, 3)),
    (ELEMENT, Word(1), "text", (3, 3)),
    (ELEMENT, Word(2), "tail", (3, 3)),
    (ELEMENT, Word(3), "<children>", (3, 3)),
    (TREE_BUILDER, Word(0), "_root", (3, 3)),
    (TREE_BUILDER, Word(1), "_elem", (3, 3)),
    (TREE_BUILDER, Word(2), "_last", (3, 3)),
    (XML_PARSER, Word(0), "parser", (3, 3)),
    (XML_PARSER, Word(1), "target", (3, 3)),
    (XML_PARSER, Word(3), "<names>", (3, 3)),
    ("_queue.SimpleQueue", Holds("list"), "<items>", (3, 7)),
    ("_io.BytesIO", Holds("bytes"), "<buffer>", (3, 5)),
    ("_pickle.Pickler", Word(0), "memo", (3, 0)),
    ("_pickle.Unpickler", Word(1), "memo", (3, 0)),
    ("_pickle.Unpickler", Word(0), "<stack>", (3, 0)),
    ("sqlite3.Connection", Word(0), "<database>", (2, 7)),
    ("_ssl._SSLContext", Word(0), "<SSL_CTX>", (2, 7)),
    ("itertools._tee", Word(0), "<buffer>", (3, 0)),
    ("itertools.cycle", Holds("list"), "<saved>", (2, 7)),
    ("list_iterator", Holds("list"), "<list>", (3, 0)),
    ("mappingproxy", Holds("dict"), "<mapping>", (3, 3)),
    ("property", Holds("function"), "fget", (2, 7)),
    ("pandas._libs.internals.BlockManager", Holds("tuple"), "blocks", (3, 7)),
    ("pandas._libs.internals.BlockManager", Holds("list"), "axes", (3, 7)),
    (PANDAS_BLOCK, Holds("numpy.ndarray"), "values", (3, 7)),
    (PANDAS_BLOCK, Holds("pandas.api.extensions.ExtensionArray"), "values", (3, 7)),
    (PANDAS_BLOCK, Holds("pandas.core.arrays.base.ExtensionArray"), "values", (3, 7)),
    ("_queue.SimpleQueue", Storage, "<items>", (3, 13)),
];

impl Python {
    pub fn private_field(&self, object: Object, offset: u64) -> Option<&'static str> {
        let (py, lineage) = (&self.py, self.lineage(object.class));
        let target = object.field(offset);
        let held = self.class_of(target).map(|class| self.lineage(class)).unwrap_or_default();
        let fits = |clue: &FieldClue| match *clue {
            Word(number) => offset == py.layout.object_size + number * py.word,
            Holds(class) => held.iter().any(|name| name == class),
            Storage => held.is_empty(),
        };
        let mut rows = FIELDS.iter().filter(|(class, .., since)| {
            py.version >= *since && lineage.iter().any(|it| it == class)
        });
        rows.find(|(_, clue, ..)| fits(clue)).map(|(_, _, name, _)| *name)
    }

    fn lineage(&self, class: &Class) -> Vec<String> {
        [class.name.clone()].into_iter().chain(self.classes.bases(&self.py, class)).collect()
    }
}
