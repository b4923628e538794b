//! What a typed path means, from a variable that DWARF declares.

use super::fields::GO;
use super::maps::Group;
use super::print::{LINE, SCREEN};
use super::state::GoModel;
use super::types::Shape;
use crate::allocators::Allocator;
use crate::base::Addr;
use crate::declared::Typed;
use crate::heap::Block;
use crate::notation::{Literal, Segment, Step, parse, segment_starts};
use crate::objects::{Declared, Labels, Selected};

const MOST_INDIRECTIONS: usize = 8;
/// How deep a field is looked for in embedded structs.
const DEEPEST_EMBEDDING: usize = 3;

impl GoModel {
    /// Past the pointers and interfaces that Go follows without a mark.
    fn innermost(&self, value: Typed) -> Typed {
        std::iter::successors(Some(value), |it| self.behind(*it))
            .take(MOST_INDIRECTIONS)
            .last()
            .unwrap_or(value)
    }

    fn is_in_a_stack(&self, address: Addr) -> bool {
        self.heap.block_at(address).is_some_and(|block| block.allocator == Allocator::GoStacks)
    }

    fn field(&self, value: Typed, name: &str, depth: usize) -> Option<Typed> {
        let value = self.innermost(value);
        let Shape::Struct(fields) = &self.types[value.ty].shape else { return None };
        let own =
            fields.iter().find(|field| field.name == name).map(|it| value.part(it.offset, it.ty));
        let mut embedded = fields
            .iter()
            .filter(|it| depth > 0 && self.types[it.ty].name.rsplit('.').next() == Some(&it.name));
        own.or_else(|| {
            embedded.find_map(|it| self.field(value.part(it.offset, it.ty), name, depth - 1))
        })
    }

    fn follow(&self, starts: Vec<Typed>, segments: &[Segment], breadth: usize) -> Vec<Selected> {
        let ends = segments.iter().fold(starts, |values, segment| {
            values
                .into_iter()
                .filter_map(|value| self.select(value, segment, breadth))
                .flatten()
                .collect()
        });
        ends.into_iter().map(|value| Selected { value, bits: None }).collect()
    }

    fn select(&self, value: Typed, segment: &Segment, breadth: usize) -> Option<Vec<Typed>> {
        let (inner, memory) = (self.innermost(value), self.program.memory());
        if let Shape::Map(group) = self.types[inner.ty].shape {
            let mut entries =
                Group::of(&self.types, group)?.all_entries(memory, memory.word(inner.address)?);
            let key = match segment {
                Segment::AnyElement => return Some(entries.take(breadth).map(|it| it.1).collect()),
                Segment::Field(name) if name == "<key>" => {
                    return Some(entries.take(breadth).map(|it| it.0).collect());
                }
                Segment::Index(number) => number.to_string(),
                Segment::Key(key) => key.0.clone(),
                _ => return None,
            };
            return Some(vec![entries.find(|(own, _)| self.write(*own, LINE) == key)?.1]);
        }
        let elements = || {
            let (first, len) = self.elements(inner)?;
            self.program
                .bytes(first.address, len.checked_mul(self.types[first.ty].size.max(1))?)
                .map(|_| (first, len))
        };
        Some(match segment {
            Segment::Field(name) => vec![self.field(inner, name, DEEPEST_EMBEDDING)?],
            Segment::Index(at) => vec![self.nth(elements().filter(|(_, len)| at < len)?.0, *at)],
            Segment::AnyElement => elements().map(|(first, len)| {
                (0..len).take(breadth).map(|at| self.nth(first, at)).collect()
            })?,
            _ => return None,
        })
    }
}

impl Declared for GoModel {
    fn look_up(&self, _: &Labels, text: &str, breadth: usize) -> Vec<Selected> {
        let mut ends = segment_starts(text, &[&GO]).into_iter().chain([text.len()]).rev();
        let start = ends.find_map(|end| {
            Some((self.variables.get(&text[..end])?, parse(&text[end..], &[&GO]).ok()?))
        });
        let Some((values, segments)) = start else { return Vec::new() };
        self.follow(values.clone(), &segments, breadth)
    }

    fn onward(&self, _: &Labels, from: Selected, segments: &[Segment]) -> Vec<Selected> {
        self.follow(vec![from.value], segments, usize::MAX)
    }

    fn is_container(&self, _: &Labels, Selected { value, .. }: Selected) -> bool {
        let inner = self.innermost(value);
        matches!(self.types[inner.ty].shape, Shape::Map(_)) || self.elements(inner).is_some()
    }

    fn outline(&self, _: &Labels, Selected { value, .. }: Selected) -> (Addr, String) {
        let inner = self.innermost(value);
        (inner.address, self.types[inner.ty].name.clone())
    }

    fn pointers(&self, Selected { value, .. }: Selected) -> Vec<Addr> {
        let (memory, mut pointers) = (self.program.memory(), Vec::new());
        // What a literal made at the start lies outside the heap, as does what stays in its frame.
        let is_outside =
            |it: &Typed| self.program.is_variable(it.address) || self.is_in_a_stack(it.address);
        let value = std::iter::successors(Some(value), |it| self.behind(*it).filter(is_outside))
            .take(MOST_INDIRECTIONS)
            .last()
            .unwrap_or(value);
        if memory.bytes(value.address, self.types[value.ty].size).is_some() {
            self.types.leaves(value, &mut |leaf| {
                let is_interface = matches!(self.types[leaf.ty].shape, Shape::Interface { .. });
                pointers.extend(memory.word_at(leaf.address, is_interface.into()));
            });
        }
        pointers.retain(|at| !self.is_in_a_stack(*at));
        pointers
    }

    fn members(&self, _: &Labels, Selected { value, .. }: Selected) -> Vec<Step> {
        match &self.types[self.innermost(value).ty].shape {
            Shape::Struct(fields) => {
                fields.iter().map(|it| GO.step([Segment::field(it.name.clone())])).collect()
            }
            _ => Vec::new(),
        }
    }

    fn print(&self, _: &Labels, Selected { value, .. }: Selected, is_brief: bool) -> Literal {
        Literal(self.write(value, if is_brief { LINE } else { SCREEN }))
    }

    fn print_block(&self, labels: &Labels, block: Block, is_brief: bool) -> Option<Literal> {
        self.write_block(labels, block, if is_brief { LINE } else { SCREEN }).map(Literal)
    }
}
