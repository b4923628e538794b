//! Finds the type that no pointer declares: the one struct of the program that agrees best with a block.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::Addr;
use crate::declared::{Declarations, Fit, Link, Strength, Ty, Typed, fit};
use crate::heap::Block;
use crate::symbols::dwarf::{Dialect, Form, Member};

/// With more structs of one size than this, none can be told from all the others.
const MOST_CANDIDATES: usize = 4096;
/// A `void *` that has failed so often, and never led to a type, is not tried again.
const MOST_FAILURES: u32 = 64;
/// One pointer to text, to a function or to a block of the right size.
const LEAST_SUPPORT: u32 = 3;
/// Above this, only a struct with a flexible member fills a block.
const LARGEST_STRUCT: u64 = 1 << 20;

/// The places in pools have no end.
const MOST_REMEMBERED: usize = 1 << 18;
const CACHE_LINE: u64 = 64;
/// So many values of each struct show which tags it has.
const MOST_LESSONS: u32 = 256;

/// The offset and the value of a struct's first number. In a base, that often tells what derives from it.
type Tag = (u64, u64);

/// Several structs agree equally well.
pub struct Ambiguous;

pub struct Inference<'a> {
    pub program: &'a Declarations,
    /// By module and the size of a block.
    sized: FxHashMap<(Addr, u64), Rc<[Ty]>>,
    flexible: FxHashMap<Addr, Rc<[Ty]>>,
    /// By a value's type, its offset and the size of its block.
    around: FxHashMap<(Ty, u64, u64), Rc<[Ty]>>,
    /// By the record that has a `void *`, and its offset there. `None` once it has led to a type.
    failures: FxHashMap<(Ty, u64), Option<u32>>,
    /// By struct: how many values were looked at, and their tags.
    tags: FxHashMap<Ty, (u32, FxHashSet<Tag>)>,
}

impl<'a> Inference<'a> {
    pub fn new(program: &'a Declarations) -> Inference<'a> {
        let (sized, flexible, around, failures, tags) = Default::default();
        Inference { program, sized, flexible, around, failures, tags }
    }

    /// The value that fills `block` and has `part` in it: what an intrusive link is a member of, or
    /// what C derives from a base. It comes with its support.
    pub fn around(&mut self, part: Typed, block: Block) -> Result<Option<(Typed, u32)>, Ambiguous> {
        let candidates = self.candidates_around(part, block);
        let tag = (!candidates.is_empty() && part.address == block.span.start)
            .then(|| tag_of(self.program, part));
        let best = self.best(&candidates, block, tag.flatten())?;
        Ok(best.map(|(ty, support)| (Typed { address: block.span.start, ty }, support)))
    }

    pub fn candidates_around(&mut self, part: Typed, block: Block) -> Rc<[Ty]> {
        let (offset, len) = (part.address - block.span.start, block.span.len());
        if let Some(known) = self.around.get(&(part.ty, offset, len)) {
            return Rc::clone(known);
        } else if !matches!(self.program.layout(part.ty).form, Form::Record(_)) {
            return Rc::default();
        }
        let mut all = self.of_size(part.ty, block);
        all.extend(
            self.with_flexible_member(part.ty).iter().filter(|it| self.program.size(**it) <= len),
        );
        all.retain(|ty| {
            *ty != part.ty && self.embeds(Typed { address: block.span.start, ty: *ty }, part)
        });
        all.sort_unstable();
        all.dedup();
        let all: Rc<[Ty]> = all.into();
        if self.around.len() < MOST_REMEMBERED {
            self.around.insert((part.ty, offset, len), Rc::clone(&all));
        }
        all
    }

    /// Every pointer in the block must be one that the struct declares, and one must bear it out.
    pub fn behind_void(&mut self, link: Link, record: Typed, block: Block) -> Option<Typed> {
        let site = (record.ty, link.holder.wrapping_sub(record.address));
        let is_exhausted = self.failures.get(&site).is_some_and(|it| *it >= Some(MOST_FAILURES));
        if is_exhausted
            || link.target.address != block.span.start
            || link.strength > Strength::Plain
        {
            return None;
        }
        let (program, mut all) = (self.program, self.of_size(record.ty, block));
        let pointers = program
            .dump
            .memory
            .words(block.span)
            .filter(|(_, word)| program.used_block(*word).is_some());
        let pointers: Vec<u64> =
            pointers.take_while(|_| !all.is_empty()).map(|(at, _)| at - block.span.start).collect();
        all.retain(|ty| {
            let is_declared = |at: &u64| {
                *at >= program.size(*ty)
                    || program
                        .slots(*ty)
                        .iter()
                        .any(|it| at.wrapping_sub(it.offset) < program.size(it.ty))
            };
            program.layout(*ty).has_pointers() && pointers.iter().all(is_declared)
        });
        let found = self
            .best(&all, block, None)
            .ok()
            .flatten()
            .filter(|(_, support)| *support >= LEAST_SUPPORT);
        let failures = self.failures.entry(site).or_insert(Some(0));
        *failures = failures.filter(|_| found.is_none()).map(|count| count + 1);
        found.map(|(ty, _)| Typed { address: block.span.start, ty })
    }

    /// With its support. `tag` is that of the base which all candidates begin with.
    fn best(
        &self,
        candidates: &[Ty],
        block: Block,
        tag: Option<Tag>,
    ) -> Result<Option<(Ty, u32)>, Ambiguous> {
        let (program, mut best, mut is_tied) = (self.program, None::<(i64, _, _)>, false);
        let has_tag = |ty: &Ty| {
            tag.is_some_and(|tag| self.tags.get(ty).is_some_and(|(_, seen)| seen.contains(&tag)))
        };
        let is_tag_known = candidates.iter().any(has_tag);
        for &ty in candidates.iter().filter(|ty| !is_tag_known || has_tag(ty)) {
            let agreement = program.agreement(Typed { address: block.span.start, ty });
            let bonus = if fit(program.size(ty), block, program.word_size()) == Fit::Tight {
                LEAST_SUPPORT
            } else {
                0
            };
            let rank = i64::from(agreement.support) + i64::from(bonus)
                - i64::from(LEAST_SUPPORT) * agreement.faults() as i64;
            match best {
                _ if !program.is_tolerable(ty, agreement.faults()) => {}
                Some((most, ..)) if rank <= most => is_tied |= rank == most,
                _ => (best, is_tied) = (Some((rank, ty, agreement)), false),
            }
        }
        let found = best.filter(|(_, _, it)| {
            it.faults() == 0 || is_tag_known || it.support > 2 * LEAST_SUPPORT
        });
        if is_tied {
            Err(Ambiguous)
        } else {
            Ok(found.map(|(_, ty, it)| (ty, if is_tag_known { u32::MAX } else { it.support })))
        }
    }

    /// Notes the tag of a value whose type is sure.
    #[inline]
    pub fn learn(&mut self, value: Typed) {
        if self.program.entry(value.ty).dialect == Dialect::C {
            let (count, seen) = self.tags.entry(value.ty).or_default();
            if *count < MOST_LESSONS {
                *count += 1;
                seen.extend(tag_of(self.program, value));
            }
        }
    }

    /// Whether `part` is a member of `whole`, at any depth, or C's structs begin with the same members.
    pub fn embeds(&self, whole: Typed, part: Typed) -> bool {
        let program = self.program;
        let Form::Record(members) = &program.layout(whole.ty).form else { return whole == part };
        let begins_alike = || {
            let Form::Record(own) = &program.layout(part.ty).form else { return false };
            let is_c = program.entry(part.ty).dialect == Dialect::C;
            let is_same = |(a, b): (&_, &_)| {
                let key = |it: &Member<Ty>| (it.name.clone(), it.offset, program.size(it.kind));
                key(a) == key(b)
            };
            is_c && (2..members.len()).contains(&own.len()) && own.iter().zip(members).all(is_same)
        };
        let mut parts = members.iter().map(|it| whole.part(it.offset, it.kind));
        whole == part
            || whole.address == part.address && begins_alike()
            || parts.any(|it| program.span(it).contains(part.address) && self.embeds(it, part))
    }

    /// The module that declares `near`, and the program.
    fn modules(&self, near: Ty) -> Vec<Addr> {
        let own = self.program.entry(near).origin.map(|(module, _)| module);
        let program =
            self.program.dump.modules.iter().find(|it| it.is_executable).map(|it| it.span.start);
        own.into_iter().chain(program.filter(|it| Some(*it) != own)).collect()
    }

    fn of_size(&mut self, near: Ty, block: Block) -> Vec<Ty> {
        let (program, mut all) = (self.program, Vec::new());
        // An allocation with a large alignment may keep more of what was left over.
        let is_aligned_to_fit = |size: u64| {
            (size | block.span.start).is_multiple_of(CACHE_LINE)
                && size > 0
                && block.span.len().wrapping_sub(size) < CACHE_LINE
        };
        for module in self.modules(near).into_iter().filter(|_| block.span.len() <= LARGEST_STRUCT)
        {
            let find = || {
                let classes = program
                    .debug_info(module)
                    .map_or(&[][..], |info| info.with(|it| it.plain_classes()));
                let fitting = classes.iter().filter(|(size, _)| {
                    fit(*size, block, program.word_size()) >= Fit::Loose || is_aligned_to_fit(*size)
                });
                let is_few = fitting.clone().count() <= MOST_CANDIDATES;
                let types = fitting.filter(|_| is_few).map(|(_, place)| program.at(module, *place));
                types
                    .filter(|ty| {
                        !program.entry(*ty).name.is_empty()
                            && !program.is_of_a_library(*ty)
                            && matches!(program.layout(*ty).form, Form::Record(_))
                    })
                    .collect()
            };
            all.extend(self.sized.entry((module, block.span.len())).or_insert_with(find).iter());
        }
        all.sort_unstable();
        all.dedup();
        all
    }

    fn with_flexible_member(&mut self, near: Ty) -> Rc<[Ty]> {
        let (program, entry) = (self.program, self.program.entry(near));
        let Some((module, _)) = entry.origin.filter(|_| entry.dialect == Dialect::C) else {
            return Rc::default();
        };
        let find = || {
            let Some(info) = program.debug_info(module) else { return Rc::default() };
            let classes = info.with(|it| it.plain_classes()).iter();
            let of_c =
                classes.filter(|(_, place)| info.with(|it| it.dialect(*place)) == Dialect::C);
            let types = of_c.map(|(_, place)| program.at(module, *place));
            types
                .filter(|ty| {
                    !program.entry(*ty).name.is_empty()
                        && program.flexible_tail(Typed { address: 0, ty: *ty }).is_some()
                })
                .collect()
        };
        Rc::clone(self.flexible.entry(module).or_insert_with(find))
    }
}

fn tag_of(program: &Declarations, value: Typed) -> Option<Tag> {
    let is_small = |it: &Member<Ty>| {
        let layout = program.layout(it.kind);
        matches!(layout.form, Form::Scalar(_) | Form::Enumeration(_))
            && layout.size <= 4
            && it.bits.is_none()
    };
    let first = program
        .layout(value.ty)
        .members()
        .next()
        .filter(|it| matches!(program.layout(it.kind).form, Form::Record(_)));
    if let Some(base) = first {
        return tag_of(program, value.part(base.offset, base.kind));
    }
    let member = program.layout(value.ty).members().find(|it| is_small(it))?;
    Some((member.offset, program.number(value.address + member.offset, program.size(member.kind))?))
}
