//! Which root an anchor belongs to: its tier, and its variable or frame.

use rustc_hash::FxHashMap;

use super::{Anchor, Graph, Holder, Root, Tier};
use crate::base::Addr;
use crate::heap::{Stack, Usage};
use crate::objects::{ProcessImage, Scope};
use crate::symbols::{Frame, is_c_library};

impl Anchor {
    /// The variable or the frame that it lies in.
    pub fn root(&self, image: &ProcessImage, graph: &Graph) -> Root {
        RootFinder::new(image, graph).root_of(self)
    }

    pub fn tier(&self, image: &ProcessImage, graph: &Graph) -> Tier {
        match self.holder {
            Holder::Named(index) => match graph.named[index as usize].scope {
                Scope::Global | Scope::Static => Tier::Program,
                Scope::Frame => Tier::Frames,
                Scope::Internal => Tier::Static,
                Scope::Borrowing => Tier::Locals,
            },
            Holder::Memory(at) if image.ranges.runtime_at(at).is_some() => Tier::Undecoded,
            Holder::Memory(at) if image.dump.module_at(at).is_some() => Tier::Static,
            Holder::Memory(at) if image.symbols.thread_local(at).is_some() => Tier::Static,
            _ => Tier::Transient,
        }
    }
}

/// Anchors of one name make one root, so that a variable retains all that its pointers do.
pub struct RootFinder<'a> {
    image: &'a ProcessImage,
    graph: &'a Graph,
    frames: FxHashMap<usize, Vec<Frame>>,
}

impl RootFinder<'_> {
    pub fn new<'a>(image: &'a ProcessImage, graph: &'a Graph) -> RootFinder<'a> {
        RootFinder { image, graph, frames: FxHashMap::default() }
    }

    pub fn root_of(&mut self, anchor: &Anchor) -> Root {
        match anchor.holder {
            Holder::Named(index) => (&self.graph.named[index as usize].name).into(),
            Holder::Memory(address) => self.root_at(address),
            Holder::Register { thread, .. } => {
                Root::Registers { thread: Some(thread as usize + 1) }
            }
            Holder::Allocator => Root::Allocator,
        }
    }

    fn root_at(&mut self, address: Addr) -> Root {
        let ProcessImage { dump, symbols, ranges, .. } = self.image;
        if let Some(runtime) = ranges.runtime_at(address) {
            return Root::Undecoded(runtime);
        }
        let thread_local = || self.image.declared.variable_at(address).map(Root::Variable);
        if let Some(root) = static_root(self.image, address).or_else(thread_local) {
            return root;
        }
        let stack = match ranges.region_at(address).map(|region| region.usage) {
            Some(Usage::Stack(stack)) => stack,
            Some(Usage::Unknown) | None => return Root::Range(None),
            Some(usage) => return Root::Range(Some(ranges.label(dump, usage))),
        };
        let index = match ranges.stacks[stack] {
            Stack { thread: Some(index), .. } => index,
            Stack { kind, .. } => return Root::IdleStack(kind),
        };
        let thread = Some(dump.threads[index].number);
        let frames =
            self.frames.entry(index).or_insert_with(|| symbols.frames(&dump.threads[index]));
        // The C library's frames keep their callers' registers, and own nothing themselves.
        let mut outwards =
            frames.iter().skip_while(|frame| !frame.stack.contains(address)).peekable();
        let own = outwards.peek().copied();
        let is_in_libc =
            |frame: &&Frame| dump.module_at(frame.instruction).is_some_and(is_c_library);
        match outwards.find(|frame| !is_in_libc(frame)).or(own) {
            Some(frame) => Root::Frame { thread, function: frame.function.clone() },
            None => Root::Stack { thread },
        }
    }
}

/// The variable at an address in a module, with its name if a symbol gives one.
pub fn static_root(image: &ProcessImage, address: Addr) -> Option<Root> {
    let module = image.dump.module_at(address)?;
    let unnamed =
        || Root::ModuleData { module: module.name().into(), offset: address - module.span.start };
    Some(image.declared.variable_at(address).map_or_else(unnamed, Root::Variable))
}
