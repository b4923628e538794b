//! Linked lists of a core, which may loop.

use rustc_hash::FxHashSet;

use super::Addr;

/// The members of a list, up to a null link or to where it meets itself.
pub fn chain(first: Addr, next: impl Fn(Addr) -> Option<Addr>) -> impl Iterator<Item = Addr> {
    let mut seen = FxHashSet::default();
    std::iter::successors(Some(first), move |address| next(*address))
        .take_while(move |address| *address != 0 && seen.insert(*address))
}
