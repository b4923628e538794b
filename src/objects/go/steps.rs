//! Names an edge by the type of the block that it leaves.

use super::fields::{GO, add_way};
use super::maps::Group;
use super::print::LINE;
use super::roles::Role;
use super::state::GoModel;
use super::walk::CHANNEL_BUFFER;
use crate::allocators::Allocator;
use crate::base::{Addr, Span};
use crate::declared::{Ty, Typed};
use crate::heap::Block;
use crate::notation::{Literal, Segment, Step};
use crate::objects::{Labels, TypeId};

/// So many words of a huge block show how it leads to children of one type.
const PROBED_WORDS: usize = 1 << 16;

impl GoModel {
    pub fn name_edge(&self, labels: &Labels, source: Block, target: Block) -> Option<Step> {
        let (role, contents) =
            self.role(labels, source).filter(|(role, _)| *role != Role::Unknown)?;
        if matches!(role, Role::Map(_) | Role::MapTable(_)) {
            return Some(Step::default());
        }
        let mut words = self.program.memory().view(contents).words();
        // A number in a struct may look like the pointer.
        if let (Role::One(_), Allocator::Go) = (role, target.allocator) {
            let mut first = None;
            self.masks.each(&self.program, source.span, |holder, word| {
                first = first.or(target.span.contains(word).then_some(holder));
            });
            return self.step_to_word(role, contents, first?);
        }
        self.step_to_word(role, contents, words.find(|(_, word)| target.span.contains(*word))?.0)
    }

    pub fn name_edges(&self, labels: &Labels, source: Block, kind: TypeId) -> Option<Step> {
        let (role, contents) = self.role(labels, source)?;
        let mut words = self.program.memory().view(contents).words().take(PROBED_WORDS);
        let (holder, _) = words
            .find(|(_, word)| self.heap.find(*word).is_some_and(|id| labels.type_of(id) == kind))?;
        Some(self.step_to_word(role, contents, holder)?.shape())
    }

    fn step_to_word(&self, role: Role, contents: Span, holder: Addr) -> Option<Step> {
        let (offset, mut way) = (holder - contents.start, Vec::new());
        match role {
            Role::Unknown => return None,
            Role::One(ty) | Role::Closure(ty) => add_way(&self.types, ty, offset, &mut way),
            Role::Array(ty) | Role::Buffer(ty) => {
                let size = self.types[ty].size.max(1);
                way.push(if role == Role::Array(ty) {
                    Segment::Index(offset / size)
                } else {
                    Segment::Member("<queued>")
                });
                add_way(&self.types, ty, offset % size, &mut way);
            }
            Role::Entries(group) => return self.step_in_group(group, contents, holder),
            Role::Channel(_) if offset != CHANNEL_BUFFER * 8 => {
                way.push(Segment::field("<waiting>"))
            }
            _ => {}
        }
        Some(GO.step(way))
    }

    fn step_in_group(&self, group: Ty, contents: Span, holder: Addr) -> Option<Step> {
        let has =
            |value: Typed| Span::sized(value.address, self.types[value.ty].size).contains(holder);
        let mut slots = Group::of(&self.types, group)?.slots_around(contents.start, holder);
        // Else it leads to the next bucket.
        let Some((key, value)) = slots.find(|(key, value)| has(*key) || has(*value)) else {
            return Some(Step::default());
        };
        let (part, first) = match has(key) {
            true => (key, Segment::Member("<key>")),
            false => (value, Segment::Key(Literal(self.write(key, LINE)))),
        };
        let mut way = vec![first];
        add_way(&self.types, part.ty, holder - part.address, &mut way);
        Some(GO.step(way))
    }
}
