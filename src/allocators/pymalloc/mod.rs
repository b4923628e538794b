//! CPython's allocator for small objects: arenas of pools, each pool a slab of one size.

mod layout;
mod pools;
mod state;

use layout::{ArenaObject, Geometry};
use state::{ArenaArray, UsedPools};

use super::{Allocator, Arena, Claim, Instance, Role, State, is_at_work_on, statics};
use crate::base::{Addr, Caveat, Corruption, Order, Result, Span, parallel};
use crate::dump::Dump;

/// CPython's own static data is larger than this in every version.
const SMALLEST_STATICS: u64 = 128 << 10;
/// A state holds the root of a radix tree of this many words, and 3.12's interpreter holds a state.
const RADIX_ROOT_WORDS: u64 = 1 << 15;
/// How far into its block a state's `usedpools` may lie.
const STATE_HEAD: u64 = 16 << 10;

/// The allocators of main interpreters, whose state is static.
pub fn decode(dump: &Dump, earlier: &[Instance]) -> Result<Vec<Instance>> {
    let mut instances = Vec::new();
    for module in statics::modules_with(dump, SMALLEST_STATICS) {
        if let Some(table) = module.data.iter().find_map(|at| UsedPools::find(&dump.memory, *at)) {
            let targets: Vec<Addr> =
                statics::pointers(dump, module, 7).iter().map(|(_, at)| *at).collect();
            instances.push(decode_state(dump, earlier, &table, &targets, module.name())?);
        }
    }
    Ok(instances)
}

/// The allocators of subinterpreters, from 3.12 on, whose state lies in a block of `malloc`.
pub fn decode_subinterpreters(dump: &Dump, earlier: &[Instance]) -> Result<Vec<Instance>> {
    let is_pymalloc = |instance: &&Instance| instance.allocator == Allocator::Pymalloc;
    if !earlier.iter().any(|instance| is_pymalloc(&instance)) {
        return Ok(Vec::new());
    }
    let root = RADIX_ROOT_WORDS * dump.memory.word_size();
    let hosts = earlier.iter().filter(|host| !is_pymalloc(host)).flat_map(|host| &host.runs);
    let blocks = hosts.filter(|run| run.span().len() > root).flat_map(|run| {
        let used = (0..run.states.len()).filter(|index| run.states[*index] == State::Used);
        used.map(|index| run.block(index))
            .filter(|block| (root + 1..=2 * root).contains(&block.len()))
    });
    blocks
        .filter_map(|block| UsedPools::find(&dump.memory, Span::sized(block.start, STATE_HEAD)))
        .map(|table| decode_state(dump, earlier, &table, &[], "a subinterpreter"))
        .collect()
}

fn decode_state(
    dump: &Dump,
    earlier: &[Instance],
    table: &UsedPools,
    statics: &[Addr],
    owner: &str,
) -> Result<Instance> {
    let mut instance = Instance::new(Allocator::Pymalloc);
    let Some(array) = table.arenas(&dump.memory, statics) else {
        instance.caveats.push(Caveat::Missing(format!(
            "pymalloc of {owner} is in use, but its list of arenas is damaged or not in the core"
        )));
        return Ok(instance);
    };
    let Geometry { pool_size, alignment, .. } = table.geometry;
    instance.facts.push(format!(
        "The pymalloc of {owner}, found by its usedpools table at {:#x}, has pools of {} KiB and \
         blocks in steps of {alignment} bytes.",
        table.span.start,
        pool_size >> 10,
    ));
    let arenas = live_arenas(dump, &table.geometry, &array, &mut instance.caveats);
    decode_arenas(dump, &table.geometry, &arenas, &mut instance)?;

    let hosts = earlier.iter().flat_map(|host| &host.claims).map(|claim| claim.span);
    let hosts = Span::merge(hosts.collect());
    let spans: Vec<Span> = arenas.iter().map(|(arena, _)| arena.span(&table.geometry)).collect();
    for span in spans.iter().copied() {
        let is_mapped = span.start.is_multiple_of(dump.page_size())
            && Span::search(&hosts, span.start, |host| *host).is_none();
        if is_mapped {
            instance.claims.push(Claim { span, label: "python arena", role: Role::Blocks });
        }
        instance.arenas.push(Arena::of(span.start, vec![span]));
    }
    instance.metadata.push(table.span);
    instance.bookkeeping = table.radix_nodes(&dump.memory, &array, statics, &spans);
    instance.bookkeeping.push(array.address);
    Ok(instance)
}

/// The entries that have an arena, each with the memory of its pools, in address order.
fn live_arenas(
    dump: &Dump,
    geometry: &Geometry,
    array: &ArenaArray,
    caveats: &mut Vec<Caveat>,
) -> Vec<(ArenaObject, Span)> {
    let memory = &dump.memory;
    let (mut arenas, mut damaged) = (Vec::new(), 0u64);
    for index in 0..array.len {
        let Some(arena) = ArenaObject::read(memory, array.address, index) else {
            caveats.push(Caveat::Missing("the core lacks part of pymalloc's arena list".into()));
            break;
        };
        let entry = ArenaObject::address(array.address, index, memory.word_size());
        match arena.pools(geometry) {
            // An arena is unmapped just before its entry is cleared.
            Some(pools) if memory.mapping_at(pools.start).is_some() => arenas.push((arena, pools)),
            None if arena.address != 0 && !is_at_work_on(dump, entry) => damaged += 1,
            _ => {}
        }
    }
    if damaged > 0 {
        let detail = format!("{damaged} entries of pymalloc's list of arenas make no sense");
        caveats.push(Caveat::Missing(format!("{detail}; their blocks are left out")));
        let (address, kind) = (array.address, "broken pymalloc arena list");
        caveats.push(Caveat::Corruption(Corruption { address, kind, detail, suspect: None }));
    }
    arenas.order_by_key(|(_, pools)| *pools);
    arenas.dedup_by(|next, kept| next.1.overlaps(kept.1));
    arenas
}

fn decode_arenas(
    dump: &Dump,
    geometry: &Geometry,
    arenas: &[(ArenaObject, Span)],
    instance: &mut Instance,
) -> Result<()> {
    let progress = dump.context.progress("Reading Python arenas", arenas.len() as u64);
    let decoded = parallel::try_map(arenas, |(arena, span)| {
        progress.advance(1).map(|()| pools::decode(dump, geometry, arena, *span))
    });
    let mut absent = 0;
    for pools in decoded? {
        instance.runs.extend(pools.runs);
        instance.caveats.extend(pools.damage.into_iter().map(Caveat::Corruption));
        absent += pools.absent;
    }
    if absent > 0 {
        instance.caveats.push(Caveat::Missing(format!("the core lacks {absent} pymalloc pools")));
    }
    Ok(())
}
