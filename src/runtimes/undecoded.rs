//! Runtimes that keep a heap of their own, which heapcore names but does not decode. R and Go are
//! among them where their layout is not known.

use memchr::memmem;

use crate::base::{Addr, Span};
use crate::dump::{Dump, Memory, Module};

/// How much of a module's data, or of a page, is searched for a marker.
const MARKER_REACH: u64 = 8 << 20;
/// The words of a page's header, and of a descriptor that its first words may point at.
const HEADER_WORDS: u64 = 8;
const DESCRIPTOR_LINKS: u64 = 2;
const DESCRIPTOR_WORDS: u64 = 16;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Runtime {
    pub name: &'static str,
    /// What can look inside its heap.
    pub tool: &'static str,
    /// The file names of its libraries and programs, less any version and extension.
    files: &'static [&'static str],
    marker: Option<Marker>,
    pub territory: Territory,
}

/// Bytes that show a runtime whatever its file is called.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Marker {
    InData(&'static [u8]),
    InReadOnlyPage(&'static [u8]),
}

/// What a runtime takes from the system, beside the blocks that it gets from malloc.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Territory {
    Nothing,
    /// Pages of this alignment, whose headers lead to their first objects.
    Pages(u64),
    /// Mappings of many kinds with no common mark, so all that nothing else claims is taken for its.
    Anonymous,
}

const RUNTIMES: [Runtime; 6] = [
    Runtime {
        name: "V8",
        tool: "a heap snapshot (node --heapsnapshot-signal) in Chrome's DevTools",
        files: &["node", "nodejs", "libnode", "libv8", "deno"],
        marker: Some(Marker::InReadOnlyPage(b".generator_object")),
        territory: Territory::Pages(256 << 10),
    },
    Runtime {
        name: "Ruby",
        tool: "ObjectSpace.dump_all",
        files: &["ruby", "libruby"],
        marker: None,
        territory: Territory::Pages(16 << 10),
    },
    Runtime {
        name: "Perl",
        tool: "Devel::MAT",
        files: &["perl", "libperl"],
        marker: None,
        territory: Territory::Nothing,
    },
    Runtime {
        name: "R",
        tool: "gc() and the lobstr package",
        files: &["libR", "R"],
        marker: None,
        territory: Territory::Nothing,
    },
    Runtime {
        name: "the JVM",
        tool: "a heap dump (jcmd PID GC.heap_dump) in Eclipse MAT",
        files: &["libjvm"],
        marker: None,
        territory: Territory::Anonymous,
    },
    Runtime {
        name: "Go",
        tool: "a heap profile (go tool pprof), or goref",
        files: &[],
        marker: Some(Marker::InData(super::go::BUILD_INFO)),
        territory: Territory::Anonymous,
    },
];

/// A runtime that is in the process.
#[derive(Clone, Debug)]
pub struct Guest {
    pub runtime: &'static Runtime,
    /// The modules that hold nothing but the runtime, so that their variables are its own.
    pub modules: Vec<Span>,
    /// The module that it is linked into, beside the program's own code.
    pub host: Option<Span>,
}

/// Those whose territory has a mark come first.
pub fn find(dump: &Dump) -> Vec<Guest> {
    let memory = &dump.memory;
    let has = |span: Span, marker: &[u8]| {
        let mut pieces = memory.pieces(span.intersect(Span::sized(span.start, MARKER_REACH)));
        pieces.any(|piece| memmem::find(piece.bytes, marker).is_some())
    };
    let guest = |runtime: &'static Runtime| {
        let own = dump.modules.iter().filter(|module| runtime.is_file(module));
        let modules: Vec<Span> = own.map(|module| module.span).collect();
        let (mut host, mut is_found) = (None, !modules.is_empty());
        match runtime.marker {
            Some(Marker::InData(marker)) => {
                let is_host = |module: &&Module| module.data.iter().any(|data| has(*data, marker));
                host = dump.modules.iter().find(is_host).map(|module| module.span);
                is_found |= host.is_some();
            }
            Some(Marker::InReadOnlyPage(marker)) if !is_found => {
                is_found = memory.mappings().iter().any(|mapping| {
                    !mapping.permissions.write
                        && runtime.starts_page(memory, mapping.span.start)
                        && has(mapping.span, marker)
                });
            }
            _ => {}
        }
        is_found.then_some(Guest { runtime, modules, host })
    };
    RUNTIMES.iter().filter_map(guest).collect()
}

impl Runtime {
    fn is_file(&self, module: &Module) -> bool {
        let is_version = |rest: &str| {
            let mut parts = rest.split(['.', '-']);
            parts.all(|part| part == "so" || part.bytes().all(|byte| byte.is_ascii_digit()))
        };
        self.files.iter().filter_map(|file| module.name().strip_prefix(file)).any(is_version)
    }

    /// Whether one of its pages starts at `address`.
    pub fn starts_page(&self, memory: &Memory, address: Addr) -> bool {
        let Territory::Pages(alignment) = self.territory else { return false };
        let words = |start, count| (0..count).map_while(move |index| memory.word_at(start, index));
        let leads_inside = |start, count| {
            words(start, count).any(|word| (1..alignment).contains(&word.wrapping_sub(address)))
        };
        address.is_multiple_of(alignment)
            && (leads_inside(address, HEADER_WORDS)
                || words(address, DESCRIPTOR_LINKS).any(|at| leads_inside(at, DESCRIPTOR_WORDS)))
    }
}

impl Guest {
    /// Whether the runtime's code or variables are at `address`.
    pub fn is_linked_at(&self, address: Addr) -> bool {
        self.modules.iter().chain(&self.host).any(|module| module.contains(address))
    }
}
