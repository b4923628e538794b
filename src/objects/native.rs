//! The model of C, C++ and Rust: declared types where there is debug information, and shapes elsewhere.

use super::cpp::CppModel;
use super::typed::{Seed, Typing, carry_types};
use super::{
    Capabilities, Declared, Evidence, Fact, Hold, Labels, ObjectModel, ProcessImage, References,
    Roots, TypeId,
};
use crate::base::{Addr, Caveat, Result, Span, parallel};
use crate::declared::Typed;
use crate::heap::{AllocId, Block};
use crate::notation::{Language, NATIVE, Step};

struct NativeModel {
    shapes: CppModel,
    typing: Option<Typing>,
}

pub fn recognise(
    image: &ProcessImage,
    labels: &mut Labels,
    _: &mut Vec<Caveat>,
) -> Result<Option<Box<dyn ObjectModel>>> {
    let mut is_foreign: Vec<bool> =
        labels.types().iter().map(|it| it.evidence > Evidence::Guess).collect();
    // Unpacking DWARF keeps one thread busy for long.
    let program = image.dump.modules.iter().find(|module| module.is_executable);
    let read_ahead = || program.and_then(|it| image.symbols.debug_info(it.span.start));
    let shapes = parallel::join(read_ahead, || CppModel::recognise(image, labels)).1?;
    is_foreign.resize(labels.types().len(), false);
    let seed = |kind: u32| {
        let vtable = shapes.vtable_of(TypeId(kind))?;
        image.symbols.debug_info(vtable)?;
        let (class, offset, is_counted) = shapes.object_of(TypeId(kind))?;
        let named = || image.declared.class(image.dump.module_at(vtable)?.span.start, &class);
        let ty = if is_counted { named() } else { image.declared.class_of(vtable).or_else(named) }?;
        Some(Seed { value: Typed { address: offset, ty }, is_counted })
    };
    let seeds: Vec<_> = (0..labels.types().len() as u32).map(seed).collect();
    let typing = carry_types(image, labels, is_foreign, &seeds)?;
    Ok((typing.is_some() || !shapes.is_empty())
        .then(|| Box::new(NativeModel { shapes, typing }) as _))
}

impl NativeModel {
    #[inline]
    fn typing_of(&self, kind: TypeId) -> Option<&Typing> {
        self.typing.as_ref().filter(|typing| typing.knows(kind))
    }
}

impl ObjectModel for NativeModel {
    fn language(&self) -> &'static Language {
        &NATIVE
    }

    fn roots(&self, _: &Labels, out: &mut Roots) {
        self.typing.iter().for_each(|typing| typing.roots(out));
    }

    fn references(&self, _: &Labels, block: Block, kind: TypeId, out: &mut References) {
        match self.typing_of(kind) {
            Some(typing) => {
                let live = typing.live_part(kind, block);
                if !live.is_empty() {
                    typing.references(Block { span: live, ..block }, out);
                }
                self.shapes.all_words(Span::new(live.end, block.span.end), Hold::Stale, out)
            }
            None => self.shapes.references(block, kind, out),
        }
    }

    fn judge(&self, _: &Labels, holder: Addr, pointer: Addr, target: Block) -> Option<Hold> {
        let is_owner = self.shapes.is_owner(holder, pointer, target) == Some(true);
        Some(if is_owner { Hold::Owning } else { Hold::Weak })
    }

    fn sole_owner(&self, block: AllocId) -> Option<Addr> {
        self.typing.as_ref()?.owner(block)
    }

    fn step(&self, labels: &Labels, chain: &[Block], at: usize) -> Option<Step> {
        let (source, target) = (chain[at], *chain.get(at + 1)?);
        let kind = labels.type_of(source.id);
        let typed = || self.typing.as_ref()?.step(labels, source, target);
        match self.typing_of(kind) {
            Some(_) => typed(),
            None => self.shapes.step(source, kind, target).or_else(typed),
        }
    }

    fn is_link(&self, labels: &Labels, source: Block, target: Block) -> bool {
        self.typing.as_ref().is_some_and(|typing| typing.is_link(labels, source, target))
    }

    fn facts(&self, labels: &Labels, block: Block) -> Vec<Fact> {
        let kind = labels.type_of(block.id);
        let Some(typing) = self.typing_of(kind) else { return self.shapes.facts(block, kind) };
        let value = Declared::print_block(typing, labels, block, true).map(Fact::Equals);
        self.shapes.facts(block, typing.earlier(kind)).into_iter().chain(value).collect()
    }

    fn length(&self, labels: &Labels, block: Block) -> Option<u64> {
        match self.typing_of(labels.type_of(block.id)) {
            Some(typing) => typing.length(block.id).or_else(|| typing.list_length(labels, block)),
            None => self.shapes.entries(block),
        }
    }

    fn capabilities(&self) -> Capabilities<'_> {
        Capabilities { declared: self.typing.as_ref().map(|it| it as _), ..Capabilities::default() }
    }
}
