//! Searches all dumped memory for references to an address.

use crate::base::{Addr, Result, Span, parallel};
use crate::dump::{Dump, View};
use crate::graph::slices;

/// The addresses of the aligned words that point into `target`.
pub fn into(dump: &Dump, target: Span) -> Result<Vec<Addr>> {
    search(dump, |view, found| {
        view.words()
            .filter(|(_, word)| target.contains(*word))
            .for_each(|(holder, _)| found.push(holder));
    })
}

/// The addresses of the signed 32-bit numbers that, added to the address after them, give `target`.
pub fn relative_to(dump: &Dump, target: Addr) -> Result<Vec<Addr>> {
    search(dump, |view, found| {
        // The last number may reach into the next slice.
        let longer = dump.memory.view(Span::new(view.start, view.span().end.saturating_add(3)));
        let leads_there = |at: &Addr| {
            longer.u32(*at).is_some_and(|value| {
                at.wrapping_add(4).wrapping_add_signed((value as i32).into()) == target
            })
        };
        if view.start.abs_diff(target) < 1 << 32 {
            found.extend((view.start..view.span().end).filter(leads_there));
        }
    })
}

fn search(dump: &Dump, scan: impl Fn(View<'_>, &mut Vec<Addr>) + Sync) -> Result<Vec<Addr>> {
    let parts: Vec<_> = dump.memory.pieces(Span::new(0, Addr::MAX)).flat_map(slices).collect();
    let progress = dump.context.progress("searching memory", parts.len() as u64);
    let found = parallel::try_map(parts, |part| {
        let mut found = Vec::new();
        scan(part, &mut found);
        progress.advance(1).map(|()| found)
    });
    Ok(found?.concat())
}
