//! Collects clues from a sample of blocks and their neighbours. Only what many have in common counts,
//! so a stale pointer in one is no lead.

use std::collections::BTreeMap;

use super::lead::{Clue, Clues, Name};
use super::text::{LONGEST_SAMPLE, is_printable, mark, sample_of, shortened, text_in};
use crate::base::{Addr, Order, Span};
use crate::graph::Edges;
use crate::heap::{AllocId, Block};
use crate::notation::Literal;
use crate::objects::{Evidence, Fact, Objects, ProcessImage, TypeId, TypeKind};
use crate::symbols::{self, demangle};

/// Only the start of a block is read, and its first few pointers followed.
const SEARCHED: u64 = 512;
const SEARCHED_IN_A_HEAD: u64 = 8 << 10;
const FOLLOWED: usize = 12;
const LARGEST_FAMILY: usize = 64;
/// Fewer of the witnesses than this are chance.
const SMALLEST_SHARE: f64 = 0.1;
/// So many addresses are looked up in symbol tables.
const MOST_NAMED: usize = 16;
const CONSTANT_LENGTHS: std::ops::RangeInclusive<usize> = 4..=80;
/// A static table without a symbol often has its name in one of its first words.
const WORDS_OF_A_TABLE: u64 = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    /// By the address of the module.
    Library(Addr),
    Static(Addr),
    Type(TypeId),
    /// Text with this mark, or with any if it is 0.
    Text(u32),
}

#[derive(Default)]
struct Votes {
    bytes: f64,
    /// As `bytes`, but less for what lies far from its witness.
    score: f64,
    /// The number of the last witness that had it.
    witness: usize,
    sample: Option<Literal>,
}

pub struct ClueGatherer<'a> {
    image: &'a ProcessImage,
    objects: &'a Objects,
    edges: &'a Edges,
    votes: BTreeMap<Sign, Votes>,
    wants_types: bool,
    witnesses: usize,
    /// What the current witness stands for, and all of them.
    bytes: f64,
    total: f64,
}

impl<'a> ClueGatherer<'a> {
    pub fn new(
        image: &'a ProcessImage,
        objects: &'a Objects,
        edges: &'a Edges,
    ) -> ClueGatherer<'a> {
        let votes = BTreeMap::new();
        ClueGatherer {
            image,
            objects,
            edges,
            votes,
            wants_types: true,
            witnesses: 0,
            bytes: 0.0,
            total: 0.0,
        }
    }

    /// `line` is a block that stands for `bytes`, and then its holders.
    pub fn add_live(&mut self, line: &[AllocId], bytes: f64) {
        self.begin(bytes);
        let Some(first) = line.first() else { return };
        if !self.objects.is_native(*first) {
            return self.note_text(self.image.heap.block(*first), 0);
        }
        // What a holder has nearby is as telling as what the block itself points at.
        let native = line.iter().take_while(|id| self.objects.is_native(**id)).count();
        // The path to a block of a declared type says more than the types around it.
        self.wants_types = !self.objects.labels.info(*first).is_from_debug_info;
        self.ask_family(line[..native].iter().copied().zip(0..).collect(), 1, false);
        self.wants_types = true;
    }

    /// A block that heads `bytes` of leaks or garbage.
    pub fn add_head(&mut self, head: AllocId, bytes: f64) {
        self.begin(bytes);
        if self.objects.is_native(head) {
            self.ask_family(vec![(head, 0)], 3, true);
            let whole = self.image.heap.block(head).span;
            self.note_statics(whole.intersect(Span::sized(whole.start, SEARCHED_IN_A_HEAD)), 1);
            // Its own type is told anyway.
            self.votes.remove(&Sign::Type(self.objects.labels.type_of(head)));
            return;
        }
        let (labels, block) = (&self.objects.labels, self.image.heap.block(head));
        let values = self.objects.model_of(head).and_then(|model| model.capabilities().values);
        let sample = values.and_then(|it| it.sample(it.value_in(labels, block)));
        sample.inspect(|sample| self.vote_for_text(&shortened(sample), 0));
    }

    /// The start of a page that no allocator manages.
    pub fn add_page(&mut self, page: Addr, bytes: f64) {
        self.begin(bytes);
        let (image, start) = (self.image, Span::sized(page, SEARCHED));
        self.note_statics(start, 0);
        if let Some((_, text)) = text_in(&image.dump.memory, start) {
            self.vote_for_text(&Literal::quoted(text, LONGEST_SAMPLE), 0);
        }
        let targets =
            image.dump.memory.words(start).filter_map(|(_, word)| image.heap.block_at(word));
        for block in targets.filter(|it| !it.state.is_free()).take(FOLLOWED) {
            self.ask(block, 1, false);
            let facts =
                self.objects.model_of(block.id).map(|it| it.facts(&self.objects.labels, block));
            for fact in facts.into_iter().flatten() {
                if let Fact::Equals(value) = fact {
                    self.vote_for_text(&value, 1);
                }
            }
        }
    }

    fn begin(&mut self, bytes: f64) {
        (self.witnesses, self.bytes, self.total) = (self.witnesses + 1, bytes, self.total + bytes);
    }

    /// Breadth first from blocks at given distances. Pointers are followed `hops` times.
    fn ask_family(&mut self, mut family: Vec<(AllocId, u32)>, hops: u32, wants_all_text: bool) {
        let mut start = 0;
        for hop in 0..=hops {
            let end = family.len();
            for at in start..end {
                let (id, distance) = family[at];
                self.ask(self.image.heap.block(id), distance, wants_all_text || at == 0);
                let edges =
                    self.edges.from(id).iter().filter(|_| hop < hops && self.objects.is_native(id));
                for next in edges.take(FOLLOWED).map(|edge| edge.block()) {
                    if family.len() < LARGEST_FAMILY && family.iter().all(|it| it.0 != next) {
                        family.push((next, distance + 1));
                    }
                }
            }
            start = end;
        }
    }

    fn ask(&mut self, block: Block, distance: u32, wants_text: bool) {
        let info = self.objects.labels.info(block.id);
        let is_class = info.kind == TypeKind::Record || info.signature.is_some();
        if self.wants_types && is_class && info.evidence >= Evidence::Declared {
            self.vote(Sign::Type(self.objects.labels.type_of(block.id)), distance);
        }
        if !self.objects.is_native(block.id) {
            return;
        }
        if wants_text {
            self.note_text(block, distance);
        }
        self.note_statics(Span::sized(block.span.start, block.span.len().min(SEARCHED)), distance);
    }

    fn note_statics(&mut self, span: Span, distance: u32) {
        for (_, word) in self.image.dump.memory.view(span).words() {
            if let Some(module) = library_at(self.image, word) {
                self.vote(Sign::Library(module), distance);
                self.vote(Sign::Static(word), distance);
            }
        }
    }

    fn note_text(&mut self, block: Block, distance: u32) {
        sample_of(self.image, self.objects, block).inspect(|it| self.vote_for_text(it, distance));
    }

    fn vote_for_text(&mut self, sample: &Literal, distance: u32) {
        for sign in [Sign::Text(mark(sample.0.as_bytes())), Sign::Text(0)] {
            self.vote(sign, distance).sample.get_or_insert_with(|| sample.clone());
        }
    }

    fn vote(&mut self, sign: Sign, distance: u32) -> &mut Votes {
        let votes = self.votes.entry(sign).or_default();
        if std::mem::replace(&mut votes.witness, self.witnesses) != self.witnesses {
            votes.bytes += self.bytes;
            votes.score += self.bytes / f64::from(1 << distance);
        }
        votes
    }

    pub fn finish(self) -> Clues {
        let (image, least) = (self.image, self.total * SMALLEST_SHARE);
        let mut votes: Vec<_> = self.votes.into_iter().filter(|it| it.1.bytes >= least).collect();
        // Any text at all is the last resort.
        let rank =
            |(sign, votes): &(Sign, Votes)| if *sign == Sign::Text(0) { 0.0 } else { votes.score };
        votes.order_by(|a, b| rank(b).total_cmp(&rank(a)));
        let (mut clues, mut named) = (Vec::<(Clue, u64)>::new(), 0);
        for (sign, Votes { bytes, sample, .. }) in votes {
            named += usize::from(matches!(sign, Sign::Static(_)));
            let clue = match sign {
                Sign::Library(at) => {
                    let library = image.dump.module_at(at).filter(|it| !it.is_executable);
                    library.map(|it| Clue::Name(Name::Library(it.name().into())))
                }
                Sign::Static(at) if named <= MOST_NAMED => name_static(image, at).map(Clue::Name),
                Sign::Static(_) => None,
                Sign::Type(kind) => Some(Clue::Name(Name::Type(
                    self.objects.labels.types()[kind.index()].name.as_str().into(),
                ))),
                Sign::Text(mark) => sample.map(|text| Clue::Sample { mark, text }),
            };
            let is_new =
                |clue: &Clue| matches!(sign, Sign::Text(_)) || clues.iter().all(|it| it.0 != *clue);
            clues.extend(clue.filter(is_new).map(|clue| (clue, bytes as u64)));
        }
        Clues(clues)
    }
}

/// The start of the module that `address` is in, unless every program has that.
pub(super) fn library_at(image: &ProcessImage, address: Addr) -> Option<Addr> {
    let module = image.dump.module_at(address).filter(|it| !symbols::is_runtime(it))?;
    Some(module.span.start)
}

fn name_static(image: &ProcessImage, address: Addr) -> Option<Name> {
    let (symbols, word) = (&image.symbols, image.dump.memory.word_size());
    let constant = |address| {
        library_at(image, address)?;
        let text = symbols.c_string(address, *CONSTANT_LENGTHS.end() as u64 + 1)?;
        let is_text =
            CONSTANT_LENGTHS.contains(&text.len()) && text.iter().all(|it| is_printable(*it));
        // What the program has written is its data, and no constant.
        let is_written =
            image.dump.memory.mapping_at(address).is_some_and(|it| it.permissions.write);
        (is_text && !is_written).then(|| Name::Constant(String::from_utf8_lossy(text).into()))
    };
    match symbols.symbol_at(address) {
        // A vtable has given its block a type.
        Some(symbol) if symbol.mangled.starts_with(b"_ZTV") => None,
        Some(symbol) => Some(Name::Symbol(demangle::symbol(symbol.mangled))),
        None => constant(address).or_else(|| {
            let mut words =
                (0..WORDS_OF_A_TABLE).map(|at| symbols.word(address.wrapping_add(at * word)));
            words.find_map(|pointer| constant(pointer?))
        }),
    }
}
