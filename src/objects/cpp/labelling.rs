//! Finds the signatures in use, and turns signatures and parts into the blocks' types.

use rustc_hash::FxHashMap;

use super::openssl;
use super::part::{Claim, Part, Parts};
use super::rtti::Rtti;
use super::signatures::{Sharing, Signed, Targets};
use super::survey::each_open;
use crate::allocators::State;
use crate::base::{Addr, Result, parallel};
use crate::dump::View;
use crate::heap::{AllocId, Shard};
use crate::objects::{Evidence, Labels, ProcessImage, Type, TypeId};

/// The blocks of one shard that start with a possible signature.
#[derive(Default)]
struct Sightings {
    /// Each first word, with whether it points at writable memory and a block that has it.
    words: Vec<(Addr, bool, Addr)>,
    /// The index of each in `words`.
    numbers: FxHashMap<Addr, u32>,
    blocks: Vec<Sighting>,
    claims: Vec<Claim>,
}

// Out of line, so that the loop over the blocks stays small enough for its reads to overlap.
impl Sightings {
    #[inline(never)]
    fn note_openssl(&mut self, image: &ProcessImage, id: AllocId, block: View<'_>) {
        self.claims.extend(openssl::part(&image.dump, block).map(|part| Claim::new(id, part, 0)));
    }

    #[inline(never)]
    fn note_signature(&mut self, targets: &Targets, index: usize, word: Addr, block: View<'_>) {
        let Some(is_writable) = targets.find(word) else { return };
        let number = *self.numbers.entry(word).or_insert_with(|| {
            self.words.push((word, is_writable, block.start));
            self.words.len() as u32 - 1
        });
        let count = block.u32(block.start + block.word_size).unwrap_or(1);
        self.blocks.push(Sighting { index: index as u32, number, count });
    }
}

struct Sighting {
    /// The block's place in the shard.
    index: u32,
    /// An index in [`Sightings::words`].
    number: u32,
    /// A control block counts its owners in the `int` after its vtable.
    count: u32,
}

pub struct Signatures {
    /// By shard.
    sightings: Vec<Sightings>,
    pub known: FxHashMap<Addr, Box<Signed>>,
}

/// All that decides a block's type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Unsigned(Part),
    Signed(Addr, Part),
    /// A `make_shared` block that only `weak_ptr`s keep: the object inside has been destroyed.
    Expired(Addr),
    /// An object without a vtable, named by the control block of this signature that points at it.
    Pointee(Addr),
}

impl Signatures {
    /// Also finds OpenSSL's structures, since this is the only pass over a C program's heap.
    pub fn find(image: &ProcessImage, labels: &Labels, parts: &mut Parts) -> Result<Signatures> {
        let (targets, shards) = (Targets::new(image), image.heap.shards());
        let progress = image.context().progress("finding signatures", shards.len() as u64);
        // A vtable outranks the mere look of a block, whichever model went by that.
        let is_open = labels.open_to(Evidence::Runtime);
        let scan = |shard: Shard<'_>| {
            let mut seen = Sightings::default();
            each_open(
                image,
                labels,
                &is_open,
                shard,
                #[inline(always)]
                |index, block, view| {
                    if block.span.len() >= openssl::SMALLEST {
                        seen.note_openssl(image, block.id, view);
                    }
                    let word = view.word(view.start).unwrap_or(0);
                    if targets.may_hold(word) {
                        seen.note_signature(&targets, index, word, view);
                    }
                },
            );
            progress.advance(1)?;
            Ok(seen)
        };
        let sightings = parallel::try_map(shards, scan)?;
        sightings.iter().flat_map(|seen| &seen.claims).for_each(|claim| parts.add(*claim));
        let mut words: Vec<_> = sightings.iter().flat_map(|seen| &seen.words).collect();
        words.sort_unstable();
        words.dedup_by_key(|(word, ..)| *word);
        let rtti = Rtti::new(image);
        let known = parallel::try_map(words, |&(word, is_writable, example)| {
            image.context().check()?;
            Ok(Signed::read(&rtti, word, is_writable, example)
                .map(|signed| (word, Box::new(signed))))
        });
        let known = known?.into_iter().flatten().collect();
        Ok(Signatures { sightings, known })
    }

    /// Returns what each type that it added stands for.
    pub fn label(
        &mut self,
        image: &ProcessImage,
        parts: &mut Parts,
        labels: &mut Labels,
    ) -> Result<FxHashMap<TypeId, Kind>> {
        let mut types: FxHashMap<Kind, TypeId> = FxHashMap::default();
        let sightings = std::mem::take(&mut self.sightings);
        let mut type_of = |labels: &mut Labels, kind: Kind| {
            let add = || self.info(kind).map_or(TypeId::UNRECOGNIZED, |info| labels.add_type(info));
            *types.entry(kind).or_insert_with(add)
        };
        let (mut pointees, is_open) = (Vec::new(), labels.open_to(Evidence::Shape));
        let is_open = |label: u32| is_open.get(label as usize) == Some(&true);
        for (shard, seen) in image.heap.shards().into_iter().zip(sightings) {
            image.context().check()?;
            let signed: Vec<_> =
                seen.words.iter().map(|(word, ..)| Some((*word, self.known.get(word)?))).collect();
            for Sighting { index, number, count } in seen.blocks {
                let Some((address, signed)) = signed[number as usize] else { continue };
                let id = AllocId(shard.ids().start as u32 + index);
                let has_owners = signed.owners(count) != 0;
                if signed.sharing != Sharing::None {
                    // Neighbouring `shared_ptr`s to one object can look like a vector's header.
                    parts.codes[id.index()] = Part::None as u8;
                }
                if has_owners && matches!(signed.sharing, Sharing::Plain(_)) {
                    pointees.extend(pointee(image, signed, id).map(|object| (object, address)));
                }
                let kind = match signed.sharing {
                    Sharing::InPlace(_) if !has_owners => Kind::Expired(address),
                    _ => Kind::Signed(address, parts.of(id)),
                };
                let label = type_of(labels, kind);
                labels.offer(id, label);
            }
            let mut by_code = [None; Part::ALL.len()];
            let codes = &parts.codes[shard.ids()];
            let has_parts = codes.iter().fold(0, |any, code| any | code) != 0;
            for (index, &code) in shard.ids().zip(if has_parts { codes } else { &[] }) {
                let part = Part::from_code(code);
                if part != Part::None && is_open(labels.column[index]) {
                    let add = || type_of(labels, Kind::Unsigned(part));
                    labels.column[index] = by_code[part as usize].get_or_insert_with(add).0;
                }
            }
        }
        for (id, address) in pointees {
            if is_open(labels.type_of(id).0) {
                let label = type_of(labels, Kind::Pointee(address));
                labels.offer(id, label);
            }
        }
        Ok(types.into_iter().map(|(kind, id)| (id, kind)).collect())
    }

    /// The signature that names blocks of this kind.
    pub fn of(&self, kind: Kind) -> Option<(Addr, &Signed)> {
        match kind {
            Kind::Unsigned(_) => None,
            Kind::Signed(address, _) | Kind::Expired(address) | Kind::Pointee(address) => {
                Some((address, self.known.get(&address)?))
            }
        }
    }

    fn info(&self, kind: Kind) -> Option<Type> {
        if let Kind::Unsigned(part) = kind {
            return part.info();
        }
        let signed = self.of(kind)?.1;
        let own = signed.info.clone();
        Some(match (kind, &signed.sharing) {
            (Kind::Pointee(_), Sharing::Plain(object)) => {
                Type { name: object.as_str().into(), evidence: Evidence::Shape, ..Type::default() }
            }
            (Kind::Expired(_), _) => Type {
                name: format!("{} (expired, kept by std::weak_ptr)", own.name).into(),
                ..own
            },
            // The vtable is that of the first element. As in chap, it outranks the pattern.
            (Kind::Signed(_, Part::VectorBody), _) if signed.is_vtable => Type {
                name: format!("std::vector<{}> body", own.name).into(),
                judges_pointers: true,
                ..own
            },
            (Kind::Signed(_, part), _) if part != Part::None => {
                Type { signature: own.signature, ..part.info()? }
            }
            _ => own,
        })
    }
}

fn pointee(image: &ProcessImage, signed: &Signed, control_block: AllocId) -> Option<AllocId> {
    let field =
        image.heap.block(control_block).span.start.checked_add(signed.object_offset(image))?;
    let address = image.dump.memory.word(field)?;
    let block = image.heap.block_at(address)?;
    (block.span.start == address && block.state == State::Used).then_some(block.id)
}
