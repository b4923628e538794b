//! musl's mallocng, from 1.2.1 on. Its static context lists pages of descriptors, one for a group.

mod group;

use std::collections::BTreeSet;

use group::Group;

use super::{Allocator, Arena, Instance, Role, statics};
use crate::base::{Addr, Caveat, Result, Span, parallel};
use crate::dump::{Dump, Memory, Module};

/// A `meta_area` is this large and so aligned. It starts with the context's secret.
const AREA: u64 = 4096;

pub fn decode(dump: &Dump, _earlier: &[Instance]) -> Result<Vec<Instance>> {
    let is_glibc = |module: &Module| module.name() == "libc.so.6";
    if dump.modules.iter().any(is_glibc) {
        return Ok(Vec::new());
    }
    let contexts = dump.modules.iter().filter_map(|module| {
        let pointers = statics::pointers(dump, module, AREA - 1);
        let found =
            |(field, area): &(Addr, Addr)| Some((context_of(&dump.memory, *field, *area)?, *area));
        Some((module, pointers.iter().find_map(found)?))
    });
    contexts.map(|(module, (context, area))| decode_context(dump, module, context, area)).collect()
}

/// The `malloc_context` whose `meta_area_head` is `field`. It has a page size on some processors.
fn context_of(memory: &Memory, field: Addr, area: Addr) -> Option<Addr> {
    let word = memory.word_size();
    let secret = memory.u64(area).filter(|secret| *secret != 0)?;
    let tail = memory.word_at(field, 1).filter(|tail| tail.is_multiple_of(AREA))?;
    let count = memory.u32(area.checked_add(8 + word)?)?;
    if memory.u64(tail).is_some_and(|check| check != secret)
        || u64::from(count) != metas(area, word).count() as u64
    {
        return None;
    }
    let contexts = [5, 6].into_iter().filter_map(|words| field.checked_sub(16 + words * word));
    contexts.into_iter().find(|context| memory.u64(*context) == Some(secret))
}

/// The descriptors of an area, which follow its secret, a link and their number.
fn metas(area: Addr, word: u64) -> impl Iterator<Item = Addr> {
    let (header, size) = (8 + 2 * word, Group::meta_size(word));
    (0..(AREA - header) / size).map(move |index| area.saturating_add(header + index * size))
}

/// The areas, and whether their list was followed to its end.
fn areas(memory: &Memory, head: Addr) -> (BTreeSet<Addr>, bool) {
    let (mut areas, mut area) = (BTreeSet::new(), head);
    while area.is_multiple_of(AREA) && memory.u64(area) == memory.u64(head) && areas.insert(area) {
        area = memory.word(area + 8).unwrap_or(head);
    }
    (areas, area == 0)
}

fn decode_context(dump: &Dump, module: &Module, context: Addr, head: Addr) -> Result<Instance> {
    let memory = &dump.memory;
    let mut instance = Instance::new(Allocator::Musl);
    let name = module.name();
    instance
        .facts
        .push(format!("The mallocng of {name} was found by its context at {context:#x}."));
    let (areas, is_whole) = areas(memory, head);
    if !is_whole {
        let message = "musl's list of groups is damaged or cut short, so blocks are left out";
        instance.caveats.push(Caveat::Missing(message.into()));
    }
    let metas = areas.iter().flat_map(|area| metas(*area, memory.word_size()));
    let groups: Vec<Group> = metas.filter_map(|meta| Group::read(memory, meta)).collect();
    let progress = dump.context.progress("Reading musl's groups", groups.len() as u64);
    let decoded =
        parallel::try_map(&groups, |group| progress.advance(1).map(|()| group.decode(memory)));
    // A group in another's slot is a run within a block, which the heap sorts out.
    for (run, damage) in decoded? {
        instance.runs.push(run.in_arena(context));
        instance.caveats.extend(damage.into_iter().map(Caveat::Corruption));
    }
    // The dynamic linker gives malloc the spare bytes of each module's first and last data page.
    let donated =
        groups.iter().map(Group::span).filter(|span| dump.module_at(span.start).is_some());
    instance.metadata = Span::merge(donated.collect());
    let mapped = Span::merge(groups.iter().map(|group| group.mapping).collect());
    instance
        .arenas
        .push(Arena::of(context, Span::merge([&mapped[..], &instance.metadata].concat())));
    instance.claim(mapped, "musl malloc groups", Role::Blocks);
    let areas = areas.iter().map(|area| Span::sized(*area, AREA)).collect();
    instance.claim(areas, "musl malloc metadata", Role::Metadata);
    Ok(instance)
}
