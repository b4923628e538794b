//! Go's heap: spans of objects of one size, and beside them the stacks of goroutines.

mod idle;

use super::{Allocator, Instance, Role, Run, State};
use crate::base::units::{commas, counted};
use crate::base::{Addr, Caveat, Result, Span, Totals, align_down, align_up, chain, parallel};
use crate::dump::{Dump, Memory};
use crate::runtimes::go::{
    self, ARENA, ARENA_TABLE_SIZE, Go, HeapSpan, KNOWN, Masks, RECORD_SIZE, SMALLEST_STACK, Status,
};

/// An arena's record has the span of each page, after any pointer masks.
const SPANS_OF_AN_ARENA: u64 = 64 << 10;

/// That of the memory profile.
const LARGEST_OTHER_TABLE: u64 = 2 << 20;
const PERMANENT_CHUNK: u64 = 256 << 10;

pub fn decode(dump: &Dump, earlier: &[Instance]) -> Result<Vec<Instance>> {
    let (mut objects, mut found) = (Instance::new(Allocator::Go), None);
    for runtime in go::find(dump) {
        match runtime {
            Ok(go) if found.is_none() => found = Some(go),
            Ok(_) => objects.caveats.push(Caveat::Warning(
                "the process has several copies of Go's runtime, and only the first is decoded".into(),
            )),
            Err(release) => objects.caveats.push(Caveat::Warning(format!(
                "the heap of Go {release} on {} has a layout that is not known; that of 64-bit Go 1.{} to 1.{} is",
                dump.arch.name(),
                KNOWN.start(),
                KNOWN.end()
            ))),
        }
    }
    let Some(go) = found else {
        return Ok(Vec::from_iter((!objects.caveats.is_empty()).then_some(objects)));
    };
    add_objects(dump, &go, earlier.is_empty(), &mut objects)?;
    Ok(vec![objects, stacks(&dump.memory, &go)])
}

fn holds_stacks(span: &HeapSpan) -> bool {
    span.is_manual && span.slot_size >= SMALLEST_STACK && span.slot_size.is_power_of_two()
}

/// `is_alone` says that the process has no malloc.
fn add_objects(dump: &Dump, go: &Go, is_alone: bool, instance: &mut Instance) -> Result<()> {
    let memory = &dump.memory;
    let pages = |is_it: &dyn Fn(&HeapSpan) -> bool| {
        go.spans.iter().filter(|it| is_it(it)).map(|it| it.pages).collect()
    };
    let run = |span: &HeapSpan| {
        let state = |is_used| if is_used { State::Used } else { State::Free };
        let unknown = || vec![State::Unknown; span.slots as usize];
        let states = span.in_use(memory).map_or_else(unknown, |slots| slots.map(state).collect());
        Run::slab(span.pages.start, span.slot_size, span.slot_size, states)
    };
    let runs = parallel::try_map(parallel::shares(&go.spans), |spans| {
        dump.context
            .check()
            .map(|()| spans.iter().filter(|it| !it.is_manual).map(run).collect::<Vec<_>>())
    })?;
    instance.runs = runs.into_iter().flatten().collect();
    let Totals { count, bytes } = instance.runs.iter().map(|run| run.totals()[0]).sum();

    let arenas = idle::arenas(memory, go);
    let idle = idle::find(memory, go, &arenas);
    let total = |spans: &[Span]| commas(spans.iter().map(|span| span.len()).sum());
    instance.facts.push(format!(
        "Go {} has {} of {} bytes. Of its idle pages it keeps {} bytes, and has given {} back to the system.",
        go.release,
        counted(count, "object"),
        commas(bytes),
        total(&idle.kept),
        total(&idle.released)
    ));
    instance
        .runs
        .extend(idle.kept.iter().map(|span| Run::single(span.start, span.len(), State::Free)));
    instance.claim([pages(&|it| !it.is_manual), idle.kept].concat(), "Go heap", Role::Blocks);
    instance.claim(idle.released, "Go heap, given back", Role::Reserve);
    let own =
        [pages(&|it| it.is_manual && !holds_stacks(it)), idle.tables, tables(dump, go, &arenas)];
    let own =
        if is_alone { with_what_lies_between(dump, own.concat(), &arenas) } else { own.concat() };
    instance.claim(own, "Go heap's tables", Role::Metadata);

    if go.damaged > 0 {
        instance.caveats.push(Caveat::Missing(format!(
            "{} of Go's heap cannot be read, so objects are missing",
            counted(go.damaged, "span")
        )));
    } else if go.is_collecting(memory) {
        instance.caveats.push(Caveat::Warning(
            "Go was in the middle of a collection, so part of its garbage was about to be freed"
                .into(),
        ));
    }
    Ok(())
}

/// The pages outside the heap that have its records. The runtime maps those for itself alone.
fn tables(dump: &Dump, go: &Go, arenas: &[Span]) -> Vec<Span> {
    let (memory, page) = (&dump.memory, dump.page_size());
    let masks = match go.layout.masks {
        Masks::TwoBitsInArenas => ARENA / 32,
        Masks::OneBitInArenas => ARENA / 64,
        Masks::InSpans => 0,
    };
    let starts = arenas.iter().flat_map(|all| (all.start..all.end).step_by(ARENA as usize));
    let of_arenas =
        starts.filter_map(|at| Some(Span::sized(go.arena(memory, at)?, masks + SPANS_OF_AN_ARENA)));
    let records = memory.words(go.records).map(|(_, record)| Span::sized(record, RECORD_SIZE));
    let bitmaps =
        go.spans.iter().filter(|it| !it.is_manual).flat_map(|it| [it.allocated, it.marked]);
    let lists = [Some(go.records), go.arena_table.map(|at| Span::sized(at, ARENA_TABLE_SIZE))];
    let all = of_arenas
        .chain(records)
        .chain(bitmaps.map(|at| Span::sized(at, 1)))
        .chain(lists.into_iter().flatten())
        .chain(permanent_chunks(dump, go));
    let mut pages: Vec<Span> =
        all.map(|it| Span::new(align_down(it.start, page), align_up(it.end, page))).collect();
    pages.dedup();
    pages
}

/// Its other tables share mappings with those. In a process with malloc, its large blocks may too.
fn with_what_lies_between(dump: &Dump, tables: Vec<Span>, arenas: &[Span]) -> Vec<Span> {
    let tables = Span::merge(tables);
    let anonymous = dump.memory.mappings().iter().map(|mapping| mapping.span).filter(|span| {
        dump.module_at(span.start).is_none() && !arenas.iter().any(|it| it.overlaps(*span))
    });
    let gaps = anonymous
        .flat_map(|span| span.subtract(&tables).into_iter().filter(move |gap| *gap != span));
    gaps.filter(|gap| gap.len() <= LARGEST_OTHER_TABLE).chain(tables.iter().copied()).collect()
}

/// What the runtime never frees, such as the records of spans and of files that it polls, comes from a
/// list of chunks that a variable leads to.
fn permanent_chunks(dump: &Dump, go: &Go) -> Vec<Span> {
    let memory = &dump.memory;
    let is_chunk = |at: &Addr| {
        *at != 0
            && at.is_multiple_of(dump.page_size())
            && memory.bytes(*at, PERMANENT_CHUNK).is_some()
    };
    let words =
        dump.module_at(go.all_spans).into_iter().flat_map(|module| memory.words_in(&module.data));
    let lists = words.map(|(_, word)| word).filter(is_chunk).map(|first| {
        chain(first, |at| memory.word(at).filter(is_chunk))
            .map(|at| Span::sized(at, PERMANENT_CHUNK))
            .collect::<Vec<_>>()
    });
    let has_records = |list: &Vec<Span>| {
        let ends = [go.spans.first(), go.spans.last()].into_iter().flatten();
        let is_ended = list.last().is_some_and(|last| memory.word(last.start) == Some(0));
        is_ended
            && list.len() > 1
            && ends.into_iter().all(|span| list.iter().any(|it| it.contains(span.record)))
    };
    lists.filter(has_records).max_by_key(Vec::len).unwrap_or_default()
}

fn stacks(memory: &Memory, go: &Go) -> Instance {
    let (mut instance, goroutines) = (Instance::new(Allocator::GoStacks), go.goroutines(memory));
    let state = |start| match Span::search(&goroutines, start, |it| it.stack)
        .map(|at| goroutines[at].status)
    {
        Some(Status::Finished) => State::Cached,
        Some(_) => State::Used,
        None => State::Free,
    };
    let spans = || go.spans.iter().filter(|span| holds_stacks(span));
    let run = |span: &HeapSpan| {
        let starts =
            (0..span.pages.len() / span.slot_size).map(|at| span.pages.start + at * span.slot_size);
        Run::slab(span.pages.start, span.slot_size, span.slot_size, starts.map(state).collect())
    };
    instance.runs = spans().map(run).collect();
    instance.claim(spans().map(|span| span.pages).collect(), "goroutine stacks", Role::Blocks);
    let alive = goroutines.iter().filter(|it| it.status <= Status::Suspended).count();
    instance
        .facts
        .push(format!("Go has {}, its own included.", counted(alive as u64, "goroutine")));
    instance
}
