//! Where the walk begins, in order: static variables, local ones, and blocks that tell their own type.

use super::claims::{Claim, Typing};
use super::lost::CountedTypes;
use super::placing::Placed;
use super::walk::Walk;
use crate::base::{Addr, Result, Span};
use crate::declared::{Fit, Strength, Ty, Typed, fit};
use crate::dump::Module;
use crate::heap::Block;
use crate::notation::Segment;
use crate::objects::{
    Evidence, Extension, Labels, NamedRoot, ProcessImage, RootName, Roots, Scope,
};
use crate::symbols::dwarf::Dialect;
use crate::symbols::{Variable, is_the_programs};

/// What all blocks of one label hold, by their vtable.
#[derive(Clone, Copy)]
pub struct Seed {
    /// The value, as if the block were at 0.
    pub value: Typed,
    pub is_counted: bool,
}

/// `None` if no debug information says anything of this heap. Both tables are by type.
pub fn carry_types(
    image: &ProcessImage,
    labels: &mut Labels,
    is_foreign: Vec<bool>,
    seeds: &[Option<Seed>],
) -> Result<Option<Typing>> {
    let (program, mut statics, mut modules) = (&image.declared, Vec::new(), Vec::new());
    for module in image.dump.modules.iter().filter(|module| is_the_programs(module)) {
        image.context().check()?;
        let is_open = |pointer| {
            program.used_block(pointer).is_some_and(|it| !is_foreign[labels.type_of(it.id).index()])
        };
        let wanted = holders(image, module, is_open);
        if (module.is_executable || !wanted.is_empty())
            && program.debug_info(module.span.start).is_some()
        {
            statics.extend(program.statics(module, &wanted));
            modules.push(module.span.start);
        }
    }
    let structs = extension_structs(image, labels);
    if modules.is_empty()
        && structs.iter().all(Option::is_none)
        && seeds.iter().all(Option::is_none)
        && program.locals().is_empty()
    {
        return Ok(None);
    }
    let mut walk = Walk::new(image, labels, is_foreign)?;
    if structs.iter().any(Option::is_some) {
        for block in image.heap.blocks().filter(|block| !block.state.is_free()) {
            if let Some(value) = structs[walk.labels.type_of(block.id).index()] {
                let value = value.part(block.span.start, value.ty);
                (block.span.covers(program.span(value)) && program.is_possible(value))
                    .then(|| walk.add(value, 1));
            }
        }
        walk.typing.extensions = structs;
    }
    statics.into_iter().rev().for_each(|value| walk.add(value, 1));
    walk.run()?;
    // A value is moved inwards, so the last copy is the owner. A plain pointer is passed inwards, and
    // stays valid.
    let locals = || program.locals().iter().filter(|it| program.layout(it.value.ty).has_pointers());
    for (local, wants_owners) in
        locals().rev().map(|it| (it, true)).chain(locals().map(|it| (it, false)))
    {
        if program.is_possible(local.value) {
            walk.scan_for(local.value, wants_owners);
            walk.run()?;
        }
    }
    walk.is_past_the_variables = true;
    if seeds.iter().any(Option::is_some) {
        let seed_of = |walk: &Walk<'_>, block: Block| {
            let Seed { value, is_counted } =
                (*seeds.get(walk.typing.earlier(walk.labels.type_of(block.id)).index())?)?;
            Some((value.part(block.span.start, value.ty), is_counted))
        };
        sow(&mut walk, Evidence::Declared, seed_of)?;
    }
    walk.run_through_void()?;
    let counted = CountedTypes::new(program, &modules);
    if !counted.is_empty() {
        sow(&mut walk, Evidence::Shape, |_, block| Some((counted.value_in(block)?, true)))?;
    }
    Ok(Some(walk.finish()))
}

/// By type: the struct that its instances are, as if their block were at 0.
fn extension_structs(image: &ProcessImage, labels: &Labels) -> Vec<Option<Typed>> {
    let (program, mut is_used) = (&image.declared, vec![false; labels.types().len()]);
    let is_in_a_library =
        |it: &Extension| image.dump.module_at(it.destructor).is_some_and(is_the_programs);
    if labels.types().iter().any(|info| info.extension.as_ref().is_some_and(is_in_a_library)) {
        labels.column.iter().for_each(|kind| is_used[*kind as usize] = true);
    }
    let find = |Extension { destructor, offset, size }| {
        let module = image.dump.module_at(destructor)?.span.start;
        let (info, bias) = image.symbols.debug_info(module)?;
        let is_it =
            |ty: &Ty| program.size(*ty) == size && program.member(*ty, &["ob_type"]).is_some();
        let variables =
            info.with(|dwarf| dwarf.variables_of_function(destructor.wrapping_sub(bias)));
        let mut freed =
            variables.into_iter().map(|place| program.declared_target(program.at(module, place)));
        let only_one = || {
            let sized =
                info.with(|dwarf| dwarf.plain_classes()).iter().filter(|(own, _)| *own == size);
            let mut all = sized.map(|(_, place)| program.at(module, *place)).filter(is_it);
            all.next().filter(|first| all.all(|other| other == *first))
        };
        Some(Typed { address: offset, ty: freed.find(is_it).or_else(only_one)? })
    };
    labels
        .types()
        .iter()
        .zip(is_used)
        .map(|(info, is_used)| find(info.extension.filter(|_| is_used)?))
        .collect()
}

/// The words of a module's variables that point at blocks, in order.
fn holders(image: &ProcessImage, module: &Module, is_open: impl Fn(Addr) -> bool) -> Vec<Addr> {
    let threads = if module.is_executable { image.symbols.thread_blocks() } else { &[] };
    let words =
        image.dump.memory.words_among(&[&module.data, threads].concat(), image.heap.extent());
    words.into_iter().filter(|(_, word)| is_open(*word)).map(|(at, _)| at).collect()
}

/// Goes on from the blocks without a role in which `find` sees a value, which may be counted.
fn sow(
    walk: &mut Walk<'_>,
    evidence: Evidence,
    find: impl Fn(&Walk<'_>, Block) -> Option<(Typed, bool)>,
) -> Result<()> {
    let program = walk.program;
    for shard in walk.image.heap.shards() {
        walk.image.context().check()?;
        for block in shard.blocks().filter(|block| !block.state.is_free()) {
            let is_open = walk.is_vacant(block) && walk.is_open(block);
            let Some((value, is_counted)) = is_open.then(|| find(walk, block)).flatten() else {
                continue;
            };
            let bytes = program.span(value).end - block.span.start;
            match fit(bytes, block, program.word_size()) {
                Fit::Tight | Fit::Loose if program.is_possible(value) => {
                    let strength = if is_counted { Strength::Counted } else { Strength::Plain };
                    let holder = walk.typing.claim(block.id).map_or(0, |claim| claim.holder);
                    walk.settle(
                        block,
                        Placed { evidence, ..Placed::one(program, value, block) },
                        Some(Claim { holder, strength }),
                    );
                }
                // It is the first of several, or a member of something.
                Fit::TooLarge if program.is_possible(value) => {
                    walk.typing.pass(Some(block), value);
                    walk.add(value, 1);
                }
                _ => {}
            }
        }
    }
    walk.run()
}

impl Typing {
    /// The local variables that were the first to lead to a block, and the words that own nothing.
    pub fn roots(&self, out: &mut Roots) {
        let (program, word) = (&self.program, self.program.word_size());
        out.disowned.extend(
            self.disowned.iter().filter(|(holder, _)| program.heap.find(*holder).is_none()),
        );
        let mut named = rustc_hash::FxHashSet::default();
        // A variable's own name is better than that of a pointer to it.
        for local in program.locals().iter().filter(|it| program.layout(it.value.ty).has_pointers())
        {
            let span = program.span(local.value);
            let in_memory = program.dump.memory.view(span).span();
            let span = if in_memory.is_empty() {
                Span::sized(span.start, span.len().min(1 << 12))
            } else {
                in_memory
            };
            for holder in (span.start..span.end).step_by(word as usize) {
                let Some(target) = program.word(holder) else { continue };
                let claim = program.used_block(target).and_then(|block| self.claim(block.id));
                if claim.is_some_and(|claim| claim.holder == holder) && named.insert(holder) {
                    let is_c =
                        local.is_pointed_at && program.entry(local.value.ty).dialect == Dialect::C;
                    let field = program.field_of(
                        local.value,
                        holder,
                        Vec::from_iter(is_c.then_some(Segment::Deref)),
                    );
                    let name = RootName::Variable(Variable { name: local.name.clone(), field });
                    out.named.push(NamedRoot {
                        name,
                        target,
                        thread: Some(local.thread),
                        scope: Scope::Borrowing,
                    });
                }
            }
        }
    }
}
