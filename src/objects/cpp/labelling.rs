//! Finds the signatures in use, and turns signatures and parts into the blocks' types.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::openssl;
use super::part::{Claim, Part, Parts};
use super::signatures::{Sharing, Signed, Targets};
use super::survey::each_unlabelled;
use crate::base::progress::Progress;
use crate::base::{Addr, Result, cancel};
use crate::heap::{AllocId, Shard};
use crate::objects::{Labels, Scene, TypeId, TypeInfo};

/// The blocks of one shard that start with a possible signature.
#[derive(Default)]
struct Sightings {
    /// Each first word, with whether it points at writable memory and a block that has it.
    words: Vec<(Addr, bool, Addr)>,
    /// Blocks by their place in the shard, with an index in `words`.
    blocks: Vec<(u32, u32)>,
    claims: Vec<Claim>,
}

pub struct Signatures {
    /// By shard.
    sightings: Vec<Sightings>,
    pub known: BTreeMap<Addr, Signed>,
}

/// All that decides a block's type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Kind {
    pub part: Part,
    pub signature: Option<Addr>,
    /// Only `weak_ptr`s keep it: the object inside has been destroyed.
    pub is_expired: bool,
}

impl Signatures {
    /// Also finds OpenSSL's structures, since this is the only pass over a C program's heap.
    pub fn find(scene: &Scene, labels: &Labels, parts: &mut Parts) -> Result<Signatures> {
        let (targets, shards) = (Targets::new(scene), scene.heap.shards());
        let progress = Progress::start("finding signatures", shards.len() as u64);
        let scan = |shard: Shard<'_>| {
            let (mut seen, mut numbers) = (Sightings::default(), FxHashMap::default());
            each_unlabelled(scene, labels, shard, |index, block, view| {
                if block.span.len() >= openssl::SMALLEST {
                    seen.claims.extend(
                        openssl::part(&scene.dump, view).map(|part| Claim::new(block.id, part, 0)),
                    );
                }
                let word = view.word(view.start).unwrap_or(0);
                if let Some(is_writable) = targets.find(word) {
                    let number = *numbers.entry(word).or_insert_with(|| {
                        seen.words.push((word, is_writable, view.start));
                        seen.words.len() as u32 - 1
                    });
                    seen.blocks.push((index as u32, number));
                }
            });
            progress.advance(1)?;
            Ok(seen)
        };
        let sightings = shards.into_par_iter().map(scan).collect::<Result<Vec<_>>>()?;
        sightings.iter().flat_map(|seen| &seen.claims).for_each(|claim| parts.add(*claim));
        let mut words: Vec<_> = sightings.iter().flat_map(|seen| &seen.words).collect();
        words.sort_unstable();
        words.dedup_by_key(|(word, ..)| *word);
        let mut known = BTreeMap::new();
        for &(word, is_writable, example) in words {
            cancel::check()?;
            known.extend(
                Signed::read(scene, word, is_writable, example).map(|signed| (word, signed)),
            );
        }
        Ok(Signatures { sightings, known })
    }

    /// Returns what each type that it added stands for.
    pub fn label(
        &mut self,
        scene: &Scene,
        parts: &Parts,
        labels: &mut Labels,
    ) -> Result<FxHashMap<TypeId, Kind>> {
        let mut types: FxHashMap<Kind, TypeId> = FxHashMap::default();
        let sightings = std::mem::take(&mut self.sightings);
        let mut type_of = |labels: &mut Labels, kind: Kind| {
            *types.entry(kind).or_insert_with(|| {
                self.info(kind).map_or(TypeId::UNRECOGNIZED, |info| labels.add_type(info))
            })
        };
        for (shard, seen) in scene.heap.shards().into_iter().zip(sightings) {
            cancel::check()?;
            let signed: Vec<_> =
                seen.words.iter().map(|(word, ..)| self.known.get_key_value(word)).collect();
            for (index, number) in seen.blocks {
                let Some((address, signed)) = signed[number as usize] else { continue };
                let id = AllocId(shard.ids().start as u32 + index);
                let is_expired = signed.sharing == Sharing::InPlace && has_no_owner(scene, id);
                let kind = type_of(
                    labels,
                    Kind { part: parts.of(id), signature: Some(*address), is_expired },
                );
                labels.set(id, kind);
            }
            let codes = &parts.codes[shard.ids()];
            let mut by_code = [None; Part::ALL.len()];
            for (index, &code) in shard.ids().zip(codes).filter(|(_, code)| **code != 0) {
                let kind = Kind { part: Part::from_code(code), signature: None, is_expired: false };
                if labels.column[index] == TypeId::UNRECOGNIZED.0 {
                    labels.column[index] =
                        by_code[usize::from(code)].get_or_insert_with(|| type_of(labels, kind)).0;
                }
            }
        }
        Ok(types.into_iter().map(|(kind, id)| (id, kind)).collect())
    }

    fn info(&self, kind: Kind) -> Option<TypeInfo> {
        let Some(signed) = kind.signature.and_then(|address| self.known.get(&address)) else {
            return kind.part.info();
        };
        let own = signed.info.clone();
        Some(match kind.part.info() {
            None if kind.is_expired => {
                TypeInfo { name: format!("{} (expired, kept by std::weak_ptr)", own.name), ..own }
            }
            None => own,
            // The vtable is that of the first element. As in chap, it outranks the pattern.
            Some(part) if signed.is_vtable && kind.part == Part::VectorBody => TypeInfo {
                name: format!("std::vector<{}> body", own.name),
                judges_pointers: part.judges_pointers,
                ..own
            },
            Some(part) => TypeInfo { signature: own.signature, ..part },
        })
    }
}

/// libstdc++ counts the owners in the `int` after the vtable.
fn has_no_owner(scene: &Scene, id: AllocId) -> bool {
    let memory = &scene.dump.memory;
    memory.u32(scene.heap.block(id).span.start + memory.word_size()) == Some(0)
}
