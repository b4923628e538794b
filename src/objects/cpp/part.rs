//! The roles that a block can play in a library's data structures.

use crate::base::{Column, Context, Result, Span};
use crate::heap::{AllocId, Block};
use crate::objects::{Evidence, Type, TypeKind};

/// The [`Type::pattern`] of a `std::string`'s body.
pub const LONG_STRING: &str = "LongString";

/// In a block's code, these bits are its [`Part`].
const PART_BITS: u8 = 0x0f;
/// It has the links of a list node, but may be the list's header. Gone once lists are walked.
pub const LINKED: u8 = 0x10;
/// More than one header has claimed it.
const CLAIMED_AGAIN: u8 = 0x20;
/// A tree's node has its links in libc++'s order.
pub const OF_LLVM: u8 = 0x40;

/// Of two claims on a block, the one that comes later here rests on more evidence and wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    None,
    VectorBody,
    LongString,
    CowString,
    DequeBlock,
    DequeMap,
    Buckets,
    HashNode,
    TreeNode,
    TreeRoot,
    /// In a ring whose header counts its nodes, as `std::list` has done since GCC 5.
    ListNode,
    /// In any other ring: an older `std::list`, or the program's own.
    RingNode,
    ExceptionPool,
    Ssl,
    SslContext,
}

impl Part {
    pub const ALL: [Part; 15] = [
        Part::None,
        Part::VectorBody,
        Part::LongString,
        Part::CowString,
        Part::DequeBlock,
        Part::DequeMap,
        Part::Buckets,
        Part::HashNode,
        Part::TreeNode,
        Part::TreeRoot,
        Part::ListNode,
        Part::RingNode,
        Part::ExceptionPool,
        Part::Ssl,
        Part::SslContext,
    ];

    #[inline]
    pub fn from_code(code: u8) -> Part {
        Part::ALL[usize::from(code & PART_BITS)]
    }

    pub fn info(self) -> Option<Type> {
        let (name, pattern) = match self {
            Part::None => return None,
            Part::VectorBody => ("std::vector body", Some("VectorBody")),
            Part::LongString => ("std::string body", Some(LONG_STRING)),
            Part::CowString => ("std::string body", Some("COWStringBody")),
            Part::DequeBlock => ("std::deque block", Some("DequeBlock")),
            Part::DequeMap => ("std::deque map", Some("DequeMap")),
            Part::Buckets => ("std::unordered_map/set buckets", Some("UnorderedMapOrSetBuckets")),
            Part::HashNode => ("std::unordered_map/set node", Some("UnorderedMapOrSetNode")),
            Part::TreeNode | Part::TreeRoot => ("std::map/set node", Some("MapOrSetNode")),
            Part::ListNode => ("std::list node", Some("ListNode")),
            Part::RingNode => ("doubly linked list node", Some("ListNode")),
            Part::ExceptionPool => ("libstdc++ emergency exception pool", None),
            Part::Ssl => ("SSL", Some("SSL")),
            Part::SslContext => ("SSL_CTX", Some("SSL_CTX")),
        };
        let judges_pointers = pattern.is_some();
        let kind = if self == Part::VectorBody { TypeKind::Array } else { TypeKind::Opaque };
        Some(Type {
            name: name.into(),
            kind,
            evidence: Evidence::Shape,
            pattern,
            judges_pointers,
            ..Type::default()
        })
    }
}

/// What a container's header says of a block.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub id: AllocId,
    pub part: Part,
    /// Where its live bytes start, as an offset. Only a deque's are not at the front.
    pub start: u32,
    /// For a body, the offset where its live bytes end. For a container's first node or its buckets,
    /// the number of entries. It saturates.
    pub extent: u32,
}

impl Claim {
    pub fn new(id: AllocId, part: Part, extent: u64) -> Claim {
        Claim { id, part, start: 0, extent: u32::try_from(extent).unwrap_or(u32::MAX) }
    }
}

/// The role of every block.
pub struct Parts {
    /// Each is a part, with flags.
    pub codes: Column<u8>,
    extents: Column<u32>,
    /// Only those that are not 0, in order once [`Parts::finish`] has run.
    starts: Vec<(AllocId, u32)>,
}

impl Parts {
    pub fn new(context: &Context, blocks: usize) -> Result<Parts> {
        Ok(Parts {
            codes: Column::zeroed(context, blocks)?,
            extents: Column::zeroed(context, blocks)?,
            starts: Vec::new(),
        })
    }

    #[inline]
    pub fn of(&self, id: AllocId) -> Part {
        Part::from_code(self.codes[id.index()])
    }

    pub fn is_of_llvm(&self, id: AllocId) -> bool {
        self.codes[id.index()] & OF_LLVM != 0
    }

    #[inline]
    pub fn extent(&self, id: AllocId) -> u32 {
        self.extents[id.index()]
    }

    fn start(&self, id: AllocId) -> u32 {
        let first = self.starts.partition_point(|(other, _)| *other < id);
        self.starts.get(first).filter(|(other, _)| *other == id).map_or(0, |(_, start)| *start)
    }

    /// The order of claims does not matter. Where an old copy of a header disagrees with the
    /// current one, more bytes count as live.
    #[inline]
    pub fn add(&mut self, claim: Claim) {
        let (known, index) = (self.of(claim.id), claim.id.index());
        if claim.part < known {
            return;
        }
        let again = if claim.part == known { CLAIMED_AGAIN } else { 0 };
        self.codes[index] = (self.codes[index] & LINKED) | again | claim.part as u8;
        // Most nodes have no extent, and leave that column's pages untouched.
        if claim.extent > 0 || known > Part::None {
            let earlier = if claim.part == known { self.extents[index] } else { 0 };
            self.extents[index] = earlier.max(claim.extent);
        }
        if claim.start > 0 {
            self.starts.push((claim.id, claim.start));
        }
    }

    /// Takes back a claim, unless another header has made it too.
    pub fn revoke(&mut self, claim: Claim) {
        let index = claim.id.index();
        if self.codes[index] & !LINKED == claim.part as u8 {
            self.codes[index] &= LINKED;
            self.extents[index] = 0;
        }
    }

    /// The bytes of a body that the program still reads.
    pub fn live(&self, block: Block) -> Span {
        let is_deque = matches!(self.of(block.id), Part::DequeMap | Part::DequeBlock);
        let start = if is_deque { self.start(block.id) } else { 0 };
        let end = match self.extent(block.id) {
            u32::MAX => block.span.len(),
            end => end.into(),
        };
        let at = |offset| block.span.start.saturating_add(offset);
        Span::new(at(start.into()), at(end)).intersect(block.span)
    }

    pub fn finish(&mut self) {
        self.starts.sort_unstable();
    }
}
