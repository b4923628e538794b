//! The interpreter's own state: its tables, its top-level environments and its running calls.

use rustc_hash::FxHashSet;

use super::reader::Reader;
use crate::base::{Addr, Span, chain};
use crate::objects::ProcessImage;
use crate::runtimes::r::{self, Node, kind};

const SYMBOL_BUCKETS: u64 = 49157;
const FEWEST_STRING_BUCKETS: u64 = 65536;
/// So many entries show what a table is of.
const PROBED: usize = 256;
const LONGEST_SEARCH_PATH: usize = 4096;

/// A context has a `jmp_buf` of the processor's size, and then its arguments, its function, its
/// caller's environment, its call and its own environment.
const CONTEXT_STARTS: std::ops::Range<u64> = 2..48;
const FUNCTION: u64 = 1;
const CALL: u64 = 3;
const ENVIRONMENT: u64 = 4;
const CONTEXT_WORDS: u64 = 24;

/// An entry of the bytecode's stack is a tag, and then a pointer or a scalar.
const ENTRY_SIZE: u64 = 16;
/// So many entries as its scalar says are the interpreter's own memory.
const RAW_MEMORY: u32 = 254;

/// An environment that lasts as long as the session, whose variables are roots.
pub struct TopLevel {
    pub environment: Addr,
    /// What stands before the name of a variable, or `None` if its variables are others' too.
    pub prefix: Option<String>,
}

/// A call that has not returned.
pub struct Call {
    pub context: Addr,
    pub call: Addr,
    pub function: Addr,
    pub environment: Addr,
}

#[derive(Default)]
pub struct Interpreter {
    /// A block of malloc's, with a pairlist of symbols for each bucket.
    pub symbol_table: Option<Span>,
    pub string_table: Option<Addr>,
    /// The pairlist of `R_PreserveObject`.
    pub preserved: Option<Addr>,
    /// The symbols that have a value, which is how `base` keeps its variables.
    pub base: Vec<Addr>,
    /// The global environment comes first.
    pub top_level: Vec<TopLevel>,
    /// Innermost first.
    pub calls: Vec<Call>,
    /// What the collector starts from beside those, by the name of each table.
    pub tables: Vec<(&'static str, Vec<Addr>)>,
    /// What blocks of the interpreter's own point at.
    pub in_blocks: Vec<Addr>,
    /// Without R's library the tops of its stacks are not known, and what lies above them counts.
    pub has_stack_tops: bool,
}

impl Interpreter {
    pub fn find(image: &ProcessImage, reader: &Reader) -> Interpreter {
        let mut own = Interpreter::default();
        let statics = || reader.statics.iter().filter_map(|at| reader.node(*at));
        own.string_table = statics().find(|it| is_string_table(reader, *it)).map(|it| it.address);
        // R keeps many of its own variables alive by preserving them.
        let variables: FxHashSet<Addr> =
            reader.statics.iter().copied().filter(|it| *it != reader.nil).collect();
        let kept = |at: Addr| {
            let untagged = reader.pairs(at).take_while(|it| it.third() == reader.nil);
            untagged.filter(|it| variables.contains(&it.first())).count()
        };
        let lists = statics().filter(|it| it.kind() == kind::PAIR).map(|it| it.address);
        own.preserved = lists.max_by_key(|at| kept(*at));
        own.read_blocks(image, reader);
        let symbols =
            own.symbol_cells(reader).filter_map(|cell| reader.of_kind(cell.first(), kind::SYMBOL));
        let has_value =
            |it: &Node<'_>| reader.node(it.second()).is_some_and(|it| !reader.is_marker(it));
        own.base = symbols.filter(has_value).map(|symbol| symbol.address).collect();
        own.top_level = own.find_top_level(reader);
        own
    }

    pub fn symbol_cells<'a>(&self, reader: &'a Reader) -> impl Iterator<Item = Node<'a>> + use<'a> {
        let buckets = reader.dump.memory.words(self.symbol_table.unwrap_or_default());
        buckets.flat_map(|(_, bucket)| reader.pairs(bucket))
    }

    /// The symbol table, the two stacks and the records of graphics devices come from malloc.
    fn read_blocks(&mut self, image: &ProcessImage, reader: &Reader) {
        let (memory, heap) = (&image.dump.memory, &image.heap);
        let Some(library) = r::library(&image.dump) else { return };
        let variable = |name| image.symbols.export(library, name);
        let pointer = |name| memory.word(variable(name)?);
        let protected =
            pointer("R_PPStack").zip(variable("R_PPStackTop").and_then(|at| memory.u32(at)));
        let protected = protected.map(|(start, depth)| Span::sized(start, u64::from(depth) * 8));
        let evaluated = pointer("R_BCNodeStackTop")
            .and_then(|top| Some(Span::new(heap.block_at(top)?.span.start, top)));
        let context = pointer("R_GlobalContext");
        self.has_stack_tops = protected.is_some() && evaluated.is_some() && context.is_some();
        let nodes_in =
            |span: Span| memory.words(span).map(|it| it.1).filter(|it| reader.block(*it).is_some());

        let targets =
            memory.words_in(&library.data).filter_map(|(_, word)| heap.used_block_at(word));
        let mut blocks: Vec<Span> =
            targets.filter(|it| !it.allocator.is_a_runtimes()).map(|it| it.span).collect();
        blocks.sort_unstable();
        blocks.dedup();
        for block in blocks {
            let is_this = |stack: Option<Span>| stack.is_some_and(|it| it.start == block.start);
            let table = Span::sized(block.start, SYMBOL_BUCKETS * 8);
            if is_this(protected) || is_this(evaluated) {
                continue;
            } else if block.covers(table) && is_symbol_table(reader, table) {
                self.symbol_table = Some(table);
            }
            self.in_blocks.extend(nodes_in(block));
        }
        self.tables
            .push(("R's protected values", nodes_in(protected.unwrap_or_default()).collect()));
        self.tables
            .push(("R's values in use", on_the_stack(reader, evaluated.unwrap_or_default())));
        let places = match context {
            Some(innermost) => self.read_contexts(reader, innermost),
            None => image.ranges.stacks.iter().map(|stack| stack.live).collect(),
        };
        self.tables.push(("R's running calls", places.into_iter().flat_map(nodes_in).collect()));
    }

    /// Returns the parts of the contexts that hold nodes.
    fn read_contexts(&mut self, reader: &Reader, innermost: Addr) -> Vec<Span> {
        let memory = &reader.dump.memory;
        let contexts: Vec<Addr> = chain(innermost, |context| memory.word(context)).collect();
        let read = |context: Addr, start: u64| {
            let field = |index, wanted| {
                Some(reader.of_kind(memory.word_at(context, start + index)?, wanted)?.address)
            };
            field(CALL - 1, kind::ENVIRONMENT)?;
            let function = memory
                .word_at(context, start + FUNCTION)
                .filter(|at| reader.block(*at).is_some())?;
            let (call, environment) =
                (field(CALL, kind::CALL)?, field(ENVIRONMENT, kind::ENVIRONMENT)?);
            Some(Call { context, call, function, environment })
        };
        let agreeing =
            |start: &u64| contexts.iter().take(PROBED).filter_map(|it| read(*it, *start)).count();
        // With no call to tell by, all that may be a context's counts.
        let Some(start) = CONTEXT_STARTS.max_by_key(agreeing).filter(|it| agreeing(it) > 0) else {
            let size = (CONTEXT_STARTS.end + CONTEXT_WORDS) * 8;
            return contexts.iter().map(|context| Span::sized(*context, size)).collect();
        };
        self.calls = contexts.iter().filter_map(|context| read(*context, start)).collect();
        contexts
            .iter()
            .map(|it| Span::sized(it.saturating_add(start * 8), CONTEXT_WORDS * 8))
            .collect()
    }

    fn find_top_level(&self, reader: &Reader) -> Vec<TopLevel> {
        let environment = |at: Addr| reader.of_kind(at, kind::ENVIRONMENT);
        let in_base = |name: &str| {
            let symbol = self.base.iter().find(|it| reader.text(**it) == Some(name.as_bytes()))?;
            environment(reader.node(*symbol)?.second())
        };
        let (global, base) = (in_base(".GlobalEnv"), in_base(".BaseNamespaceEnv"));
        let prefix = |name: Option<&[u8]>, colons: &str| {
            let name = String::from_utf8_lossy(name?);
            Some(format!("{}{colons}", name.trim_start_matches("package:")))
        };
        let mut all = Vec::from_iter(global.map(|it| (it, Some(String::new()))));
        let has_base = |it: &Node<'_>| {
            let is_base = |cell: Node<'_>| {
                reader.text(cell.third()) == Some(b"base")
                    && base.is_some_and(|it| it.address == cell.first())
            };
            reader.bindings(*it).any(is_base)
        };
        let registry = reader.statics.iter().filter_map(|at| environment(*at)).find(has_base);
        let namespaces = registry.into_iter().flat_map(|it| reader.bindings(it));
        let namespaces: Vec<_> = namespaces
            .filter_map(|cell| {
                Some((environment(cell.first())?, prefix(reader.text(cell.third()), ":::")))
            })
            .collect();
        let imports =
            namespaces.iter().filter_map(|(it, _)| Some((environment(it.second())?, None)));
        let imports: Vec<_> = imports.collect();
        all.extend(namespaces);
        let attached = std::iter::successors(global, |it| environment(it.second()));
        all.extend(attached.take(LONGEST_SEARCH_PATH).map(|it| {
            (
                it,
                prefix(reader.attribute(it, "name").and_then(|name| reader.first_text(name)), "::"),
            )
        }));
        let mut seen = FxHashSet::default();
        let all = all.into_iter().chain(imports).filter(|(it, _)| seen.insert(it.address));
        all.map(|(it, prefix)| TopLevel { environment: it.address, prefix }).collect()
    }
}

fn is_string_table(reader: &Reader, node: Node<'_>) -> bool {
    let has_size =
        node.length().is_some_and(|it| it >= FEWEST_STRING_BUCKETS && it.is_power_of_two());
    let is_bucket = |at: Addr| at == reader.nil || reader.of_kind(at, kind::STRING).is_some();
    node.kind() == kind::LIST && has_size && node.elements().take(PROBED).all(is_bucket)
}

fn is_symbol_table(reader: &Reader, table: Span) -> bool {
    let buckets = || reader.dump.memory.words(table).take(PROBED).map(|(_, bucket)| bucket);
    let has_symbol = |at: Addr| {
        reader
            .of_kind(at, kind::PAIR)
            .and_then(|it| reader.of_kind(it.first(), kind::SYMBOL))
            .is_some()
    };
    buckets().any(has_symbol) && buckets().all(|at| at == reader.nil || has_symbol(at))
}

fn on_the_stack(reader: &Reader, stack: Span) -> Vec<Addr> {
    let (view, mut at, mut found) = (reader.dump.memory.view(stack), stack.start, Vec::new());
    while let Some((tag, value)) = view.u32(at).zip(view.u64(at.saturating_add(8))) {
        let skipped = if tag == RAW_MEMORY { u64::from(value as u32) } else { 0 };
        found.extend(reader.block(value).map(|_| value));
        at = at.saturating_add((1 + skipped) * ENTRY_SIZE);
    }
    found
}
