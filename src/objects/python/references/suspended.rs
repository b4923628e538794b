//! The stacks that no thread is running: greenlets, and chains of coroutines.

use rustc_hash::FxHashSet;

use crate::base::{Addr, Span, chain};
use crate::objects::python::reading::Frame;
use crate::objects::python::state::Python;
use crate::objects::python::types::{Class, Shape};
use crate::objects::python::visitor::{ReferenceList, ReferenceName};
use crate::objects::{Labels, Type};

const GREENLET: &str = "greenlet.greenlet";
/// From greenlet 2 on, this word after the header points at the rest of it.
const GREENLET_BODY: u64 = 2;
/// Each has the coroutine or generator that it runs in its first word.
const WRAPPERS: [&str; 3] =
    ["coroutine_wrapper", "async_generator_asend", "async_generator_athrow"];
const DEEPEST_AWAIT: usize = 256;

impl Python {
    /// Each that has been switched away from, with its frames, innermost first.
    pub fn greenlets<'a>(&'a self, labels: &'a Labels) -> impl Iterator<Item = (Addr, Vec<Frame>)> {
        let py = &self.py;
        let size =
            self.classes.all.iter().find(|it| it.name == GREENLET).map_or(0, |it| it.basic_size);
        self.instances(labels, |_, info| info.is_a(GREENLET)).filter_map(move |(_, object)| {
            // It keeps the object of its innermost frame, wherever its release puts that.
            let body =
                self.heap.block_at(object.field(py.layout.object_size + GREENLET_BODY * py.word));
            let body = body.filter(|block| self.role(labels, block.id).is_none()).map(|it| it.span);
            let spans = [object.span(Span::new(0, size))].into_iter().chain(body);
            let mut words = spans.flat_map(|span| py.memory().words(span)).map(|(_, word)| word);
            let is_frame = |word: &Addr| {
                self.class_of(*word).is_some_and(|it| it.shape == Shape::Frame)
                    && self.object_id(labels, *word).is_some()
            };
            Some((object.address, py.frames_from(py.frame_of(words.find(is_frame)?))))
        })
    }

    /// Each coroutine that no other awaits and no thread runs, with the frames of all that it
    /// awaits, innermost first. So a task is found whichever library schedules it.
    pub fn outermost_coroutines(&self, labels: &Labels) -> Vec<(Addr, Vec<Frame>)> {
        let is_coroutine =
            |class: &Class, _: &Type| class.shape == Shape::Generator && class.name == "coroutine";
        let frame = |generator| self.generator_frame(self.object_at(generator)?);
        let (mut all, mut awaited) = (Vec::new(), FxHashSet::default());
        for (_, object) in self.instances(labels, is_coroutine) {
            if frame(object.address).is_some_and(|frame| !self.running.contains(&frame.address)) {
                awaited.extend(frame(object.address).and_then(|frame| self.awaited(frame)));
                all.push(object.address);
            }
        }
        let chains = all.into_iter().filter(|it| !awaited.contains(it)).map(|outermost| {
            chain(outermost, |generator| self.awaited(frame(generator)?))
                .take(DEEPEST_AWAIT)
                .collect::<Vec<_>>()
        });
        // A generator may stand between two coroutines.
        let chains: Vec<_> = chains.collect();
        awaited.extend(chains.iter().flat_map(|chain| chain.iter().skip(1)));
        let outermost = chains
            .iter()
            .filter_map(|it| Some((*it.first()?, it)))
            .filter(|it| !awaited.contains(&it.0));
        outermost
            .map(|(first, chain)| (first, chain.iter().rev().filter_map(|it| frame(*it)).collect()))
            .collect()
    }

    /// The generator on top of a frame's stack of values.
    fn awaited(&self, frame: Frame) -> Option<Addr> {
        let mut slots = ReferenceList::default();
        self.py.visit_frame_contents(frame, &mut slots);
        let (mut top, ..) = *slots.0.iter().rfind(|it| it.2 == ReferenceName::Fixed("<stack>"))?;
        if WRAPPERS.contains(&self.class_of(top)?.name.as_str()) {
            top = self.py.field(top, self.py.layout.object_size);
        }
        (self.class_of(top)?.shape == Shape::Generator).then_some(top)
    }
}
