//! Rust's cycles of `Rc` and `Arc`, which no variable leads to and no vtable gives away.
//!
//! A block is taken for one if it starts with counts, and its declared pointers lead back to its kind.

use std::collections::VecDeque;

use crate::declared::{Declarations, Fit, Found, Piece, Strength, Ty, Typed, fit};
use crate::heap::Block;

const TEMPLATES: [&str; 3] = ["alloc::sync::ArcInner", "alloc::rc::RcInner", "alloc::rc::RcBox"];
const LARGEST_COUNT: u64 = 1 << 24;
const MOST_VALUES_SEARCHED: usize = 256;
/// So many more of its kind do as well as a way back to the block itself.
const KIN_THAT_CONVINCE: usize = 3;

pub struct CountedTypes<'a> {
    program: &'a Declarations,
    /// The size of each block, and the value that follows its counts, as if the block were at 0.
    all: Vec<(u64, Typed)>,
}

impl<'a> CountedTypes<'a> {
    pub fn new(program: &'a Declarations, modules: &[u64]) -> CountedTypes<'a> {
        let mut all = Vec::new();
        for (module, info) in modules.iter().filter_map(|it| Some((*it, program.debug_info(*it)?)))
        {
            let mut places =
                TEMPLATES.map(|template| info.with(|dwarf| dwarf.instances(template))).concat();
            places.sort_unstable();
            let counted = |ty: Ty| {
                let value = program
                    .member(ty, &["data", "value"])
                    .filter(|it| program.layout(it.ty).has_pointers())?;
                Some((program.size(ty), Typed { address: value.offset, ty: value.ty }))
            };
            all.extend(places.into_iter().filter_map(|place| counted(program.at(module, place))));
        }
        CountedTypes { program, all }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn value_in(&self, block: Block) -> Option<Typed> {
        let memory = &self.program.dump.memory;
        let is_count = |at| {
            memory.word_at(block.span.start, at).is_some_and(|it| (1..LARGEST_COUNT).contains(&it))
        };
        let sized = self.all.iter().take_while(|_| is_count(0) && is_count(1));
        let sized = sized.filter(|(size, _)| fit(*size, block, memory.word_size()) >= Fit::Loose);
        let mut cyclic = sized
            .map(|(_, value)| value.part(block.span.start, value.ty))
            .filter(|it| self.leads_back(*it));
        cyclic.next().filter(|first| cyclic.all(|other| other == *first))
    }

    fn leads_back(&self, start: Typed) -> bool {
        let (program, mut queue, mut kin) = (self.program, VecDeque::from([start]), 0);
        for _ in 0..MOST_VALUES_SEARCHED {
            let Some(value) = queue.pop_front() else { break };
            let agreement = program.agreement(value);
            if agreement.faults() > 0 {
                return false;
            }
            kin += usize::from(value.ty == start.ty);
            let mut add = |it: Typed| {
                (program.layout(it.ty).has_pointers() && queue.len() < MOST_VALUES_SEARCHED)
                    .then(|| queue.push_back(it))
            };
            program.scan(value, &mut |found| match found {
                Found::Link(link, _)
                    if link.strength > Strength::Plain && link.count != Some(0) =>
                {
                    add(link.target);
                }
                Found::Container(header, container) => {
                    program.tour(header, container, &mut |piece| match piece {
                        Piece::Items { first, count, .. } => (0..count)
                            .try_for_each(|at| add(first.part(at * container.item.size, first.ty))),
                        _ => Some(()),
                    });
                }
                _ => {}
            });
            if kin > KIN_THAT_CONVINCE || queue.contains(&start) {
                return true;
            }
        }
        false
    }
}
