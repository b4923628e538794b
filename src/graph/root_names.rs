//! Which root an anchor belongs to: its tier, and the name of its variable or frame.

use rustc_hash::FxHashMap;

use super::{Anchor, Graph, Holder, Tier};
use crate::base::Addr;
use crate::heap::{Stack, StackKind, Usage};
use crate::objects::ProcessImage;
use crate::symbols::Frame;

impl Anchor {
    /// The variable or the frame that it lies in.
    pub fn name(&self, image: &ProcessImage, graph: &Graph) -> String {
        RootNamer::new(image, graph).name(self)
    }

    pub fn tier(&self, image: &ProcessImage, graph: &Graph) -> Tier {
        match self.holder {
            Holder::Named(index) if graph.named[index as usize].is_internal => Tier::Static,
            Holder::Named(index) if graph.named[index as usize].thread.is_some() => Tier::Frames,
            Holder::Named(_) => Tier::Program,
            Holder::Memory(at) if image.ranges.runtime_at(at).is_some() => Tier::Undecoded,
            Holder::Memory(at) if image.dump.module_at(at).is_some() => Tier::Static,
            Holder::Memory(at) if image.symbols.thread_local(at).is_some() => Tier::Static,
            _ => Tier::Transient,
        }
    }
}

/// Anchors of one name make one root, so that a variable retains all that its pointers do.
pub(super) struct RootNamer<'a> {
    image: &'a ProcessImage,
    graph: &'a Graph,
    frames: FxHashMap<usize, Vec<Frame>>,
}

impl RootNamer<'_> {
    pub fn new<'a>(image: &'a ProcessImage, graph: &'a Graph) -> RootNamer<'a> {
        RootNamer { image, graph, frames: FxHashMap::default() }
    }

    pub fn name(&mut self, anchor: &Anchor) -> String {
        match anchor.holder {
            Holder::Named(index) => self.graph.named[index as usize].name.clone(),
            Holder::Memory(address) => self.memory_name(address),
            Holder::Register { thread, .. } => format!("(thread {} registers)", thread + 1),
            Holder::Allocator => "(allocator)".into(),
        }
    }

    fn memory_name(&mut self, address: Addr) -> String {
        let ProcessImage { dump, symbols, ranges, .. } = self.image;
        if let Some(runtime) = ranges.runtime_at(address) {
            return runtime.as_holder();
        }
        if let Some(offset) = symbols.module_offset(address) {
            return symbols
                .variable(address)
                .map_or(offset, |variable| variable.name + &variable.field);
        }
        if let Some(variable) = symbols.thread_local(address) {
            return variable.name + &variable.field;
        }
        let usage = ranges.region_at(address).map_or(Usage::Unknown, |region| region.usage);
        let Usage::Stack(stack) = usage else {
            let label = if usage == Usage::Unknown {
                "unknown memory".into()
            } else {
                ranges.label(dump, usage)
            };
            return format!("({label})");
        };
        let index = match ranges.stacks[stack] {
            Stack { thread: Some(index), .. } => index,
            Stack { kind: StackKind::CachedPthread, .. } => return "(finished thread)".into(),
            // Its thread runs on another for now.
            Stack { kind, .. } => return format!("({})", kind.label()),
        };
        let thread = &dump.threads[index];
        let frames = self.frames.entry(index).or_insert_with(|| symbols.frames(thread));
        match frames.iter().find(|frame| frame.stack.contains(address)) {
            Some(frame) => format!("(thread {}, {})", thread.number, frame.function),
            None => format!("(thread {} stack)", thread.number),
        }
    }
}
