//! States what was decoded in the terms that all allocators share.

use rustc_hash::FxHashMap;

use super::abort::AbortMessage;
use super::activity::Activity;
use super::blocks::Blocks;
use super::damage::{self, Damage};
use super::in_flight;
use super::lists::LinkEncoding;
use super::survey::Survey;
use super::tcache::Tcache;
use super::unclaimed;
use super::walk::Walked;
use crate::allocators::{Arena, Claim, Instance, Role};
use crate::base::{Addr, Caveat, Corruption, Order, Span};
use crate::dump::Dump;

/// After so many, further reports of corruption are only counted.
const MOST_REPORTS: usize = 1000;

/// The claims and the arenas, and what is missing of them. `walked` parallels the segments.
pub fn memory(instance: &mut Instance, survey: &Survey, walked: &[Walked]) {
    let mut spans = FxHashMap::<Addr, Vec<Span>>::default();
    let (mut seen, mut lost) = (FxHashMap::<Addr, u64>::default(), 0u64);
    for (segment, walked) in survey.segments.iter().zip(walked) {
        let label =
            if segment.is_main { "libc malloc main arena pages" } else { "libc malloc heap" };
        let own = segment.span.subtract(&walked.foreign);
        for span in &own {
            let decoded = span.subtract(&walked.lost).into_iter();
            instance.claims.extend(decoded.map(|span| Claim { span, label, role: Role::Blocks }));
        }
        let undecoded =
            walked.lost.iter().map(|span| Claim { span: *span, label, role: Role::Undecoded });
        instance.claims.extend(undecoded);
        lost += walked.lost.iter().map(|span| span.len()).sum::<u64>();
        *seen.entry(segment.arena).or_default() += segment.span.len();
        spans.entry(segment.arena).or_default().extend(own);
    }
    let label = "libc malloc heap tail reservation";
    let reserved = survey.reservations.iter().filter(|span| !span.is_empty());
    instance.claims.extend(reserved.map(|span| Claim { span: *span, label, role: Role::Reserve }));

    if let Some(main) = survey.main() {
        *seen.entry(main.address()).or_default() += foreign_gaps(survey);
    }
    for state in &survey.arenas {
        let unseen =
            state.system_mem.saturating_sub(seen.get(&state.address()).copied().unwrap_or(0));
        // Padding for alignment counts as the arena's, and a locked arena may be growing.
        if unseen >= survey.chunks.page && !state.is_locked {
            lost = lost.saturating_add(unseen);
        }
        instance.arenas.push(Arena {
            address: state.address(),
            spans: spans.remove(&state.address()).unwrap_or_default(),
            size: state.system_mem,
            max_size: state.max_system_mem,
            top: state.top,
            is_main: state.is_main,
        });
    }
    instance.metadata.extend(survey.main().map(|main| main.span));
    if lost > 0 {
        let message =
            format!("{lost} bytes of glibc's heap are not in the core or cannot be decoded");
        instance.caveats.push(Caveat::Missing(message));
    }
    if survey.main().is_none() || !spans.is_empty() {
        let message = "the core lacks an arena of glibc's malloc, so some small blocks that may be \
                       free have an unknown state";
        instance.caveats.push(Caveat::Missing(message.into()));
    }
}

/// What others took from the program break between two segments, which the main arena counts as its
/// own. Gaps between its scattered mappings are no part of it, and may hide a lost segment.
fn foreign_gaps(survey: &Survey) -> u64 {
    let main = survey.segments.iter().filter(|segment| segment.is_main);
    let from_break = main.skip_while(|segment| Some(segment.span.start) != survey.sbrk_base);
    let gaps = from_break.clone().zip(from_break.skip(1));
    gaps.map(|(low, high)| Span::new(low.span.end, high.span.start))
        .take_while(|gap| unclaimed::is_writable(survey.chunks.memory, *gap))
        .map(|gap| gap.len())
        .sum()
}

/// `links` is `None` if no list had a link to judge by.
pub fn facts(
    instance: &mut Instance,
    survey: &Survey,
    tcaches: &[Tcache],
    links: Option<LinkEncoding>,
) {
    let facts = &mut instance.facts;
    if let Some(main) = survey.main() {
        let place =
            if main.is_contiguous { "after the program break" } else { "in scattered mappings" };
        facts.push(format!(
            "main arena at {:#x}, found by its last bin; its heap lies {place}",
            main.address()
        ));
    }
    if let Some(layout) = survey.arenas.first().map(|arena| arena.layout) {
        facts.push(format!(
            "{} arenas with top at offset {:#x}, {} fastbins and {}-byte alignment",
            survey.arenas.len(),
            layout.top,
            layout.fastbins,
            layout.alignment
        ));
    }
    facts.push(match tcaches.first().map(|tcache| tcache.format) {
        None => "no thread caches".into(),
        Some(format) => format!(
            "{} thread caches of {} bins with {}-bit counts, found by their contents",
            tcaches.len(),
            format.bins,
            8 * format.count_bytes
        ),
    });
    if let Some(links) = links {
        let kind = if links.are_mangled { "safe-linking" } else { "plain links" };
        facts.push(format!("{kind}, by a vote of the free lists"));
    }
}

pub fn corruption(
    instance: &mut Instance,
    dump: &Dump,
    survey: &Survey,
    blocks: &Blocks,
    damage: Vec<Damage>,
) {
    let caveats = &mut instance.caveats;
    let message = AbortMessage::find(dump, &survey.libc_data(dump));
    let has_aborted = message.as_ref().is_some_and(AbortMessage::is_from_malloc);
    let mut activity = Activity::new(dump, &survey.arenas, has_aborted);
    let (unfinished, real) = activity.sort_out(damage);
    instance.in_flight = in_flight::find(survey.chunks, blocks, &activity.at_hand, &unfinished);
    let mut real: Vec<Corruption> = real.into_iter().map(|damage| damage.corruption).collect();
    if let Some(message) = message {
        caveats.push(Caveat::Warning(format!("glibc aborted the process: {}", message.0)));
        let refused = message.freed_twice(dump, survey.chunks, blocks).filter(|_| real.is_empty());
        real.extend(refused.map(|address| Corruption {
            address,
            kind: damage::DOUBLE_FREE,
            detail: "glibc refused to free it again; the address is from the aborting thread's stack".into(),
            suspect: None,
        }));
    }
    if let Some(first) = unfinished.first() {
        caveats.push(Caveat::Warning(format!(
            "a thread was inside malloc, so the heap is not consistent near {:#x}; this is not \
             counted as corruption",
            first.corruption.address
        )));
    }
    real.order_by_key(|corruption| corruption.address);
    real.dedup_by_key(|corruption| corruption.address);
    if real.len() > MOST_REPORTS {
        let more = real.len() - MOST_REPORTS;
        caveats.push(Caveat::Warning(format!("{more} more damaged glibc chunks are not listed")));
    }
    caveats.extend(real.into_iter().take(MOST_REPORTS).map(Caveat::Corruption));
}
