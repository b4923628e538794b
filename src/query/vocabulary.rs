//! Every word of the command language, with its help. Parsing, help and completion all read this.

use super::command::{BlockSet, Noun, Permission, Summary, Verb};
use crate::base::{Error, closest};
use crate::graph::AnchorKind;

pub struct Word<T: 'static = ()> {
    pub name: &'static str,
    /// What follows the name, such as `ADDRESS`.
    pub arguments: &'static str,
    pub help: &'static str,
    pub meaning: T,
}

const fn word<T>(
    name: &'static str,
    arguments: &'static str,
    help: &'static str,
    meaning: T,
) -> Word<T> {
    Word { name, arguments, help, meaning }
}

/// With an example of each.
#[rustfmt::skip]
pub const COMMANDS: &[Word<&str>] = &[
    word("why", "", "where the memory is and what holds it", "why"),
    word("count", "SET [TYPE]", "how many there are, and their bytes", "count used dict /minsize 1000"),
    word("summarize", "SET [TYPE]", "totals by kind", "summarize retainers /top 10"),
    word("list", "SET [TYPE]", "the address and size of each", "list leaked"),
    word("enumerate", "SET [TYPE]", "the address of each", "enumerate incoming 7f00c0001230"),
    word("show", "SET [TYPE]", "the words of each", "show allocation 7f00c0001230 /showAscii true"),
    word("describe", "SET [TYPE] | ADDRESS", "what each is", "describe used Session /geometricSample 10"),
    word("explain", "SET [TYPE] | ADDRESS", "what each is, what holds it and what it retains", "explain 7f00c0001230"),
    word("path", "ADDRESS", "the shortest owning path from a root", "path 7f00c0001230"),
    word("tree", "[PATH]", "what it retains, by field, largest first", "tree __main__.registry /depth 2"),
    word("print", "PATH", "its value", "print __main__.registry.sessions['a']"),
    word("find", "TEXT", "the used blocks that hold this text, with their paths", "find 'user 17'"),
    word("dump", "ADDRESS SIZE", "raw memory", "dump 7f00c0001230 40 /showAscii true"),
    word("diff", "[N M]", "what changed between open cores", "diff 1 2"),
    word("open", "FILE", "open another core and make it current", "open after.core"),
    word("cores", "", "list the open cores", "cores"),
    word("use", "N", "choose the current core", "use 1"),
    word("source", "FILE", "run the commands in a file", "source leaks.txt"),
    word("redirect", "on | off", "write each result to a file beside the core", "redirect on"),
    word("help", "[WORD]", "help on a command, set or switch, or on `sets` or `switches`", "help /extend"),
    word("quit", "", "leave; so do `exit` and Ctrl-D", "quit"),
];

pub const VERBS: &[(&str, Verb)] = &[
    ("count", Verb::Count),
    ("summarize", Verb::Summarize),
    ("list", Verb::List),
    ("enumerate", Verb::Enumerate),
    ("show", Verb::Show),
    ("describe", Verb::Describe),
    ("explain", Verb::Explain),
];

const fn blocks(
    name: &'static str,
    arguments: &'static str,
    help: &'static str,
    set: BlockSet,
) -> Word<Noun> {
    word(name, arguments, help, Noun::Blocks(set))
}

const fn summary(name: &'static str, help: &'static str, summary: Summary) -> Word<Noun> {
    word(name, "", help, Noun::Summary(summary))
}

#[rustfmt::skip]
pub const SETS: &[Word<Noun>] = &[
    blocks("allocations", "", "all blocks, used or free", BlockSet::All),
    blocks("used", "", "blocks that have not been freed", BlockSet::Used),
    blocks("free", "", "blocks that an allocator keeps for reuse", BlockSet::Free),
    blocks("threadcached", "", "free blocks in a thread's cache", BlockSet::ThreadCached),
    blocks("leaked", "", "used blocks that nothing reaches", BlockSet::Leaked),
    blocks("unreferenced", "", "leaked blocks that no other block points at", BlockSet::Unreferenced),
    blocks("anchored", "", "used blocks that are not leaked", BlockSet::Anchored(None)),
    blocks("uncertain", "", "used blocks that nothing reaches, but that a thread may have been handling", BlockSet::Uncertain),
    blocks("garbage", "", "objects that a collector would free, and all that only they hold", BlockSet::Garbage),
    blocks("overcounted", "", "objects whose reference count exceeds the references found", BlockSet::Overcounted),
    blocks("anchorpoints", "", "blocks that something outside the heap points at", BlockSet::AnchorPoints(None)),
    blocks("staticanchorpoints", "", "blocks that static or unknown memory points at", BlockSet::AnchorPoints(Some(AnchorKind::Static))),
    blocks("stackanchorpoints", "", "blocks that a live stack points at", BlockSet::AnchorPoints(Some(AnchorKind::Stack))),
    blocks("registeranchorpoints", "", "blocks that a register points at", BlockSet::AnchorPoints(Some(AnchorKind::Register))),
    blocks("externalanchorpoints", "", "an allocator's own blocks, and those of unknown state", BlockSet::AnchorPoints(Some(AnchorKind::External))),
    blocks("threadonlyanchorpoints", "", "stack and register anchor points that no static anchor reaches", BlockSet::ThreadOnlyAnchorPoints),
    blocks("staticanchored", "", "all that static anchor points reach", BlockSet::Anchored(Some(AnchorKind::Static))),
    blocks("stackanchored", "", "all that stack anchor points reach", BlockSet::Anchored(Some(AnchorKind::Stack))),
    blocks("registeranchored", "", "all that register anchor points reach", BlockSet::Anchored(Some(AnchorKind::Register))),
    blocks("externalanchored", "", "all that external anchor points reach", BlockSet::Anchored(Some(AnchorKind::External))),
    blocks("threadonlyanchored", "", "what stacks and registers reach and static anchors do not", BlockSet::ThreadOnlyAnchored),
    blocks("allocation", "ADDRESS", "the block that holds the address", BlockSet::One),
    blocks("incoming", "ADDRESS", "used blocks that point into that block", BlockSet::Incoming),
    blocks("exactincoming", "ADDRESS", "used blocks that point at that block's start", BlockSet::ExactIncoming),
    blocks("outgoing", "ADDRESS", "used blocks that that block points into", BlockSet::Outgoing),
    blocks("freeoutgoing", "ADDRESS", "free blocks that that block points into", BlockSet::FreeOutgoing),
    blocks("chain", "ADDRESS OFFSET", "the list that follows the link at the offset", BlockSet::Chain),
    blocks("reversechain", "ADDRESS SOURCE_OFFSET TARGET_OFFSET", "the list followed backwards", BlockSet::ReverseChain),
    blocks("derived", "", "the set built with /setOperation", BlockSet::Derived),
    word("writable", "", "writable address ranges, by use", Noun::Ranges(Permission::Writable)),
    word("readonly", "", "read-only address ranges", Noun::Ranges(Permission::ReadOnly)),
    word("rxonly", "", "executable address ranges", Noun::Ranges(Permission::RxOnly)),
    word("inaccessible", "", "address ranges without access", Noun::Ranges(Permission::Inaccessible)),
    word("stacks", "", "the threads' stacks", Noun::Stacks),
    word("modules", "", "the executable and its libraries", Noun::Modules),
    word("arenas", "", "malloc's arenas", Noun::Arenas),
    word("allocators", "", "the allocators and runtimes found, and how", Noun::Allocators),
    word("threads", "", "native stacks, and those of Python, R and Go", Noun::Threads),
    word("pointers", "ADDRESS", "aligned words that equal the address", Noun::Pointers),
    word("rangerefs", "START LIMIT", "aligned words outside the range that point into it", Noun::RangeRefs),
    word("relrefs", "ADDRESS", "32-bit displacements that lead to the address", Noun::RelRefs),
    summary("types", "count and bytes by type", Summary::Types),
    summary("retainers", "what keeps the most memory alive, by name", Summary::Retainers),
    summary("leaks", "leaked memory by its likely cause, with leads", Summary::Leaks),
    summary("tasks", "threads, asyncio tasks, greenlets and goroutines by where they wait, with what they hold", Summary::Tasks),
    summary("mappings", "mapped files, shared memory and anonymous maps, by what holds them", Summary::Mappings),
    summary("duplicates", "equal strings and bytes, and what sharing them would save", Summary::Duplicates),
    summary("buffers", "native buffers with their owners", Summary::Buffers),
    summary("frames", "pandas and polars frames, with their shapes and heaviest columns", Summary::Frames),
    summary("devices", "the memory of each GPU: reserved, allocated and cached", Summary::Devices),
    summary("sites", "bytes by allocation traceback, from tracemalloc or PyTorch's history", Summary::Sites),
    summary("fragmentation", "free memory by arena, and what pins it", Summary::Fragmentation),
    summary("signatures", "how many signatures were named, and from where", Summary::Signatures),
    summary("stringusers", "the types that hold long std::strings", Summary::StringUsers),
];

#[rustfmt::skip]
pub const SWITCHES: &[Word] = &[
    word("/size", "SIZE", "only blocks of this size", ()),
    word("/minsize", "SIZE", "only blocks of at least this size", ()),
    word("/maxsize", "SIZE", "only blocks of at most this size", ()),
    word("/allocator", "NAME", "only blocks of glibc, pymalloc, jemalloc, tcmalloc, mimalloc, musl, pinned, r, go or gostacks", ()),
    word("/device", "NAME", "the blocks of this device, such as cuda:0, instead of the host's", ()),
    word("/under", "PATH", "only blocks that this path retains", ()),
    word("/minincoming", "[TYPE=]COUNT", "only blocks that at least this many used blocks point at", ()),
    word("/maxincoming", "[TYPE=]COUNT", "only blocks that at most this many used blocks point at", ()),
    word("/minoutgoing", "[TYPE=]COUNT", "only blocks that point at this many used blocks or more", ()),
    word("/maxoutgoing", "[TYPE=]COUNT", "only blocks that point at this many used blocks or fewer", ()),
    word("/minfreeoutgoing", "[TYPE=]COUNT", "only blocks that point at this many free blocks or more", ()),
    word("/maxfreeoutgoing", "[TYPE=]COUNT", "only blocks that point at this many free blocks or fewer", ()),
    word("/geometricSample", "BASE", "only members 1, BASE, BASE², and so on; BASE is decimal", ()),
    word("/extend", "RULE", "add neighbours, depth first: [TYPE|STATE][@OFFSET] then ->, <- or ~> (leaked only), then [TYPE][@OFFSET][=>STATE]", ()),
    word("/commentExtensions", "BOOL", "say which reference led to each added block", ()),
    word("/skipTaintedReferences", "BOOL", "ignore pointers in bytes that are no longer in use", ()),
    word("/skipUnfavoredReferences", "BOOL", "ignore pointers that do not own their target", ()),
    word("/setOperation", "OPERATION", "assign, add, subtract or intersect: combine the result with `derived`", ()),
    word("/sortby", "KEY", "order a summary of blocks by count or bytes", ()),
    word("/showUpTo", "SIZE", "also show this many bytes of each block", ()),
    word("/showAscii", "BOOL", "show text beside the words", ()),
    word("/annotate", "[TYPE][@OFFSET].NAME", "say what a block's words are; NAME is SSOString, ModuleAddress, StackAddress, AllocationAddress or *", ()),
    word("/top", "N", "the first N rows of a table, or blocks of `find`, in decimal; 0 for all", ()),
    word("/depth", "N", "how many steps down `tree` goes, in decimal", ()),
    word("/cores", "all", "run a count or summary on every open core, side by side", ()),
    word("/redirectSuffix", "SUFFIX", "write the result to CORE.SUFFIX", ()),
];

pub fn names<T>(words: &'static [Word<T>]) -> impl Iterator<Item = &'static str> + Clone {
    words.iter().map(|word| word.name)
}

pub(super) fn look_up<T>(
    words: &'static [Word<T>],
    kind: &str,
    typed: &str,
) -> Result<&'static Word<T>, Error> {
    words
        .iter()
        .find(|word| word.name.eq_ignore_ascii_case(typed))
        .ok_or_else(|| unknown(kind, typed, names(words)))
}

pub fn unknown<'a>(kind: &str, typed: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let advice =
        closest(typed, known).map_or("try `help`".into(), |name| format!("did you mean `{name}`?"));
    Error::command(format!("unknown {kind} `{typed}`; {advice}"))
}
