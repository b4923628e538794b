//! What a decoder reports about one allocator, in terms that all of them share.

use super::Run;
use crate::base::{Addr, Caveat, Span};

/// An allocator that heapcore can decode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Allocator {
    Glibc,
    Pymalloc,
    Jemalloc,
    Tcmalloc,
    Mimalloc,
    Musl,
    /// PyTorch's page-locked memory.
    Pinned,
    R,
    Go,
    /// The stacks of goroutines, which Go's own figures keep apart from its objects.
    GoStacks,
}

impl Allocator {
    pub const ALL: [Allocator; 10] = [
        Allocator::Glibc,
        Allocator::Pymalloc,
        Allocator::Jemalloc,
        Allocator::Tcmalloc,
        Allocator::Mimalloc,
        Allocator::Musl,
        Allocator::Pinned,
        Allocator::R,
        Allocator::Go,
        Allocator::GoStacks,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Allocator::Glibc => "glibc",
            Allocator::Pymalloc => "pymalloc",
            Allocator::Jemalloc => "jemalloc",
            Allocator::Tcmalloc => "tcmalloc",
            Allocator::Mimalloc => "mimalloc",
            Allocator::Musl => "musl",
            Allocator::Pinned => "pinned",
            Allocator::R => "r",
            Allocator::Go => "go",
            Allocator::GoStacks => "gostacks",
        }
    }

    /// Whether its blocks are a runtime's alone, so that native code cannot have asked for one.
    #[inline]
    pub fn is_a_runtimes(self) -> bool {
        matches!(self, Allocator::Pymalloc | Allocator::R | Allocator::Go | Allocator::GoStacks)
    }
}

/// One copy of an allocator in the process.
#[derive(Debug)]
pub struct Instance {
    pub allocator: Allocator,
    /// In any order, but disjoint. They may lie inside a block of another instance.
    pub runs: Vec<Run>,
    /// The mapped memory that it owns. Memory inside another instance's block needs no claim.
    pub claims: Vec<Claim>,
    pub arenas: Vec<Arena>,
    /// Its own state outside the claims, such as in `.bss`. Pointers there are no roots.
    pub metadata: Vec<Span>,
    /// Addresses in blocks, of any allocator, that it keeps for itself. Those are never leaks,
    /// and pointers in them keep nothing alive.
    pub bookkeeping: Vec<Addr>,
    /// Memory whose blocks a thread inside it may have been handling. If nothing reaches such a
    /// block, it is uncertain rather than leaked.
    pub in_flight: Vec<Span>,
    /// What was recognised and how, as short sentences for `describe allocators`.
    pub facts: Vec<String>,
    pub caveats: Vec<Caveat>,
}

impl Instance {
    pub fn new(allocator: Allocator) -> Instance {
        let (runs, claims, arenas, metadata, bookkeeping, in_flight, facts, caveats) =
            Default::default();
        Instance {
            allocator,
            runs,
            claims,
            arenas,
            metadata,
            bookkeeping,
            in_flight,
            facts,
            caveats,
        }
    }

    /// Claims `spans`, with those that touch as one.
    pub fn claim(&mut self, spans: Vec<Span>, label: &'static str, role: Role) {
        self.claims.extend(Span::merge(spans).into_iter().map(|span| Claim { span, label, role }));
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub span: Span,
    /// The range's use in `summarize writable`, such as `libc malloc heap`.
    pub label: &'static str,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Holds runs, and the headers between them.
    Blocks,
    /// Holds nothing but the allocator's own tables.
    Metadata,
    /// Address space that was never used, or whose pages went back to the system.
    Reserve,
    /// The allocator's, but not understood. Its words count as roots.
    Undecoded,
}

/// A part of an allocator that grows and shrinks by itself.
#[derive(Clone, Debug, Default)]
pub struct Arena {
    pub address: Addr,
    /// The memory in which its blocks lie.
    pub spans: Vec<Span>,
    /// The bytes that it has from the system, and the most that it ever had.
    pub size: u64,
    pub max_size: u64,
    /// The chunk header of the free block at its growing end, if it has one.
    pub top: Option<Addr>,
    pub is_main: bool,
}

impl Arena {
    /// An arena that has `spans` from the system, and keeps no record of having had more.
    pub fn of(address: Addr, spans: Vec<Span>) -> Arena {
        let size = spans.iter().fold(0, |size: u64, span| size.saturating_add(span.len()));
        Arena { address, spans, size, max_size: size, top: None, is_main: false }
    }
}
