//! Follows a path from a variable by its types, so that it may end at any member or element.

use rustc_hash::FxHashSet;

use super::claims::{Role, Typing};
use super::print::{Detail, flatten};
use crate::base::Addr;
use crate::declared::{Found, Piece, Shape, Strength, Typed};
use crate::heap::Block;
use crate::notation::{Literal, NATIVE, Segment, Step, parse};
use crate::objects::{Declared, Labels, Selected, Spare};
use crate::symbols::dwarf::{Dialect, Form};

/// So many pointers and wrappers may stand between a value and its member.
const MOST_WRAPPERS: usize = 24;

struct Lookup<'a> {
    typing: &'a Typing,
    labels: &'a Labels,
    breadth: usize,
    /// After `[*]`, a list's head stands for all its nodes.
    is_among_many: bool,
}

impl Declared for Typing {
    fn look_up(&self, labels: &Labels, text: &str, breadth: usize) -> Vec<Selected> {
        let mut starts = self.program.statics_starting(text);
        let statics = starts.len();
        for local in self.program.locals() {
            // Its function's name may be left out, in whole or in part.
            let ends = local.name.match_indices("::").map(|(at, _)| &local.name[at + 2..]);
            let name =
                [local.name.as_str()].into_iter().chain(ends).find(|name| text.starts_with(name));
            starts.extend(name.map(|name| (name.len(), local.value)));
        }
        let from = |starts: &[(usize, Typed)]| {
            let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
            for &(len, value) in starts {
                let Ok(segments) = parse(&text[len..], &[&NATIVE]) else { continue };
                let mut lookup = Lookup { typing: self, labels, breadth, is_among_many: false };
                found.extend(
                    lookup.follow(value, &segments).into_iter().filter(|it| seen.insert(it.value)),
                );
            }
            found
        };
        Some(from(&starts[..statics]))
            .filter(|found| !found.is_empty())
            .unwrap_or_else(|| from(&starts[statics..]))
    }

    fn onward(&self, labels: &Labels, from: Selected, segments: &[Segment]) -> Vec<Selected> {
        let mut lookup = Lookup { typing: self, labels, breadth: usize::MAX, is_among_many: false };
        lookup.follow(from.value, segments)
    }

    fn is_container(&self, labels: &Labels, Selected { value, .. }: Selected) -> bool {
        let lookup = Lookup { typing: self, labels, breadth: 1, is_among_many: false };
        lookup.layers(value).any(|it| {
            lookup.array(it).is_some() || matches!(self.program.shape(it.ty), Shape::Container(_))
        })
    }

    fn outline(&self, labels: &Labels, Selected { value, .. }: Selected) -> (Addr, String) {
        let lookup = Lookup { typing: self, labels, breadth: 1, is_among_many: false };
        let inner = lookup.layers(value).last().unwrap_or(value);
        (inner.address, self.program.name(inner.ty))
    }

    fn pointers(&self, Selected { value, .. }: Selected) -> Vec<Addr> {
        let (program, mut pointers, mut pending) = (&self.program, Vec::new(), vec![value]);
        while let Some(value) = pending.pop() {
            program.scan(value, &mut |found| match found {
                Found::Link(link, _) => pointers.push(link.target.address),
                Found::Union(union, record) => {
                    let member = program.union_member(union, record);
                    pending.extend(member.map(|it| union.part(it.offset, it.kind)));
                }
                Found::Container(header, _) => {
                    let words = (0..program.size(header.ty)).step_by(program.word_size() as usize);
                    let owned = |holder: Addr| {
                        let pointer = program.word(holder)?;
                        (self.claim(program.used_block(pointer)?.id)?.holder == holder)
                            .then_some(pointer)
                    };
                    pointers.extend(words.filter_map(|at| owned(header.address + at)));
                }
                Found::Weak(_) | Found::Dead(_) => {}
            });
        }
        pointers
    }

    fn members(&self, labels: &Labels, Selected { value, .. }: Selected) -> Vec<Step> {
        let lookup = Lookup { typing: self, labels, breadth: 1, is_among_many: false };
        let is_c = self.program.entry(value.ty).dialect != Dialect::Rust;
        let arrow = (is_c && self.link_of(value).is_some()).then_some(Segment::Deref);
        let named = lookup.layers(value).map(|layer| {
            let mut members = Vec::new();
            flatten(&self.program, layer, &mut members);
            let names =
                members.into_iter().filter_map(|(record, it)| self.program.member_name(record, it));
            let step = |name: &str| {
                NATIVE.step(Vec::from_iter(
                    arrow.clone().into_iter().chain([Segment::field(name.to_owned())]),
                ))
            };
            names.map(step).collect::<Vec<_>>()
        });
        named.into_iter().find(|steps| !steps.is_empty()).unwrap_or_default()
    }

    fn print(
        &self,
        labels: &Labels,
        Selected { value, bits }: Selected,
        is_brief: bool,
    ) -> Literal {
        match bits {
            Some(bits) => self.print_bits(value, bits),
            None => Typing::print(
                self,
                labels,
                value,
                if is_brief { Detail::LINE } else { Detail::SCREEN },
            ),
        }
    }

    fn print_block(&self, labels: &Labels, block: Block, is_brief: bool) -> Option<Literal> {
        Typing::print_block(
            self,
            labels,
            block,
            if is_brief { Detail::LINE } else { Detail::SCREEN },
        )
    }

    fn counts_itself(&self, labels: &Labels, block: Block) -> bool {
        let mut does = false;
        self.value_in(labels, block).inspect(|value| {
            self.program.scan(*value, &mut |found| {
                does |= matches!(found, Found::Link(it, _) if it.strength == Strength::Counted && it.target == *value)
            })
        });
        does
    }

    fn step_from_foreign(&self, labels: &Labels, source: Block, target: Block) -> Option<Step> {
        self.step_in_extension(labels, source, target)
    }

    fn spare(&self) -> Vec<Spare> {
        self.spare.values().cloned().collect()
    }
}

impl Lookup<'_> {
    fn follow(&mut self, start: Typed, segments: &[Segment]) -> Vec<Selected> {
        let whole = |value| Selected { value, bits: None };
        let mut values = vec![whole(start)];
        for segment in segments.iter().filter(|segment| **segment != Segment::Deref) {
            let each = values
                .iter()
                .map(|it| it.value)
                .take_while(|_| self.typing.program.dump.context.check().is_ok());
            values = match segment {
                Segment::Field(name) if name == "<key>" => {
                    each.flat_map(|it| self.items(it, segment)).map(whole).collect()
                }
                Segment::Field(name) => {
                    let mut seen = FxHashSet::default();
                    each.flat_map(|it| self.field(it, name, &mut seen)).collect()
                }
                _ => each.flat_map(|it| self.items(it, segment)).map(whole).collect(),
            };
            self.is_among_many |= *segment == Segment::AnyElement;
        }
        values
    }

    /// A value, and then what it points at, wraps or holds as its variant.
    fn layers(&self, value: Typed) -> impl Iterator<Item = Typed> {
        let (typing, program) = (self.typing, &self.typing.program);
        let inner = move |outer: &Typed| match typing.link_of(*outer) {
            Some(link) => Some(link.target).filter(|_| link.count.is_none()),
            None => {
                let variant = || {
                    program.selection(*outer).filter(|_| program.is_of_a_library(outer.ty))?.value
                };
                let whole = || Some(typing.refined(self.labels, *outer)).filter(|it| it != outer);
                let wrapped = || {
                    program
                        .layout(outer.ty)
                        .members()
                        .next()
                        .filter(|_| program.is_newtype(outer.ty))
                };
                let wrapped = || wrapped().map(|it| outer.part(it.offset, it.kind));
                variant().or_else(|| program.content(*outer)).or_else(wrapped).or_else(whole)
            }
        };
        std::iter::successors(Some(value), inner).take(MOST_WRAPPERS)
    }

    fn member(&self, record: Typed, name: &str) -> Option<Selected> {
        let program = &self.typing.program;
        if let Some(selection) = program.selection(record) {
            return selection
                .value
                .filter(|_| selection.name == name)
                .map(|value| Selected { value, bits: None });
        }
        let mut members = Vec::new();
        flatten(program, record, &mut members);
        let (owner, member) = members.into_iter().find(|(owner, it)| {
            program.member_name(*owner, it) == Some(name)
                || name == "0" && program.is_newtype(owner.ty) && !program.is_of_a_library(owner.ty)
        })?;
        Some(Selected { value: owner.part(member.offset, member.kind), bits: member.bits })
    }

    fn field(&self, value: Typed, name: &str, seen: &mut FxHashSet<Addr>) -> Vec<Selected> {
        let Some((record, first)) =
            self.layers(value).find_map(|it| Some((it, self.member(it, name)?)))
        else {
            return Vec::new();
        };
        let (typing, program) = (self.typing, &self.typing.program);
        let is_kin = |it: &Typed| it.ty == record.ty;
        let is_a_link = self.layers(first.value).any(|it| is_kin(&it));
        let is_linked =
            program.used_block(record.address).is_some_and(|it| self.labels.info(it.id).is_linked);
        if !self.is_among_many || is_a_link || !is_linked {
            return vec![first];
        }
        let (mut nodes, mut found) = (vec![record], Vec::new());
        while let Some(node) = nodes.pop().filter(|_| found.len() < self.breadth) {
            if seen.insert(node.address) {
                found.extend(self.member(node, name));
                program.scan(node, &mut |found| {
                    if let Found::Link(link, _) = found {
                        nodes.extend(Some(typing.refined(self.labels, link.target)).filter(is_kin));
                    }
                });
            }
        }
        found
    }

    fn items(&self, value: Typed, segment: &Segment) -> Vec<Typed> {
        let (typing, program) = (self.typing, &self.typing.program);
        let run = |first: Typed, count: u64, out: &mut Vec<Typed>| {
            let nth = |at: u64| first.part(at.wrapping_mul(program.size(first.ty)), first.ty);
            match *segment {
                Segment::AnyElement => {
                    out.extend((0..count).take(self.breadth - out.len()).map(nth))
                }
                Segment::Index(at) if at < count => out.push(nth(at)),
                _ => {}
            }
        };
        let (mut found, mut plain_target) = (Vec::new(), None);
        for layer in self.layers(value) {
            if let Some((first, count)) = self.array(layer) {
                run(first, count, &mut found);
                return found;
            } else if let Shape::Container(container) = program.shape(layer.ty) {
                let mut before = 0u64;
                program.tour(layer, container, &mut |piece| {
                    let Piece::Items { key, first, count } = piece else { return Some(()) };
                    match (key, segment) {
                        (_, Segment::AnyElement) => run(first, count, &mut found),
                        (Some(key), Segment::Field(_)) => found.push(key),
                        (Some(key), _) => found.extend(
                            typing.key(key).filter(|it| is_key(it, segment)).map(|_| first),
                        ),
                        (None, Segment::Index(at)) if at.wrapping_sub(before) < count => {
                            found.push(first.part((at - before) * container.item.size, first.ty))
                        }
                        _ => {}
                    }
                    before = before.saturating_add(count);
                    let wants_all = matches!(segment, Segment::AnyElement | Segment::Field(_));
                    (found.len() < if wants_all { self.breadth } else { 1 }).then_some(())
                });
                return found;
            }
            plain_target = plain_target.or(typing.link_of(layer).map(|link| link.target));
        }
        plain_target.inspect(|target| run(*target, 1, &mut found));
        found
    }

    /// The first element and their number, if `value` is an array or points at one.
    fn array(&self, value: Typed) -> Option<(Typed, u64)> {
        let (typing, program) = (self.typing, &self.typing.program);
        let to_the_end = |first: Typed, block: Block| {
            (block.span.end - first.address).checked_div(program.size(first.ty))
        };
        let present = |first: Typed, count: u64| {
            let span = crate::base::Span::sized(
                first.address,
                count.saturating_mul(program.size(first.ty)),
            );
            let stored = program.symbols.bytes(span.start, span.len()).is_some();
            (
                first,
                if stored && !span.is_empty() { count } else { count.min(MOST_WRAPPERS as u64) },
            )
        };
        if let Form::Array(element, counts) = &program.layout(value.ty).form {
            let first = Typed { ty: *element, ..value };
            let flexible = || to_the_end(first, program.used_block(value.address)?);
            return Some(present(
                first,
                counts[0].filter(|count| *count > 1).or_else(flexible).or(counts[0])?,
            ));
        }
        let link = typing.link_of(value)?;
        let count = link.count.or_else(|| {
            let block = program.used_block(link.target.address)?;
            let is_array = matches!(
                typing.role(self.labels.type_of(block.id)),
                Some(Role::Many { .. }) | None
            );
            to_the_end(link.target, block).filter(|_| is_array)
        });
        Some(present(link.target, count?))
    }
}

/// A string may be typed in either kind of quotes.
fn is_key(Literal(own): &Literal, typed: &Segment) -> bool {
    match typed {
        Segment::Index(number) => own.parse() == Ok(*number),
        Segment::Key(Literal(text)) => {
            let single = text.strip_prefix('\'').and_then(|it| it.strip_suffix('\''));
            own == text || single.is_some_and(|inner| *own == format!("\"{inner}\""))
        }
        _ => false,
    }
}
