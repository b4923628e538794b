//! Advice and facts in each language's own terms: one file for each.

mod go;
mod native;
mod plain;
mod python;
mod r;

use plain::{Plain, Wording};

use crate::notation::{Language, NATIVE};
use crate::objects::{GO, PYTHON, R, SetupFact};

static WORDINGS: [(&Language, &dyn Wording); 4] =
    [(&NATIVE, &native::Native), (&PYTHON, &python::Python), (&R, &r::R), (&GO, &go::Go)];

pub(super) fn of(language: &Language) -> &'static dyn Wording {
    WORDINGS.iter().find(|(own, _)| *own == language).map_or(&Plain, |(_, wording)| *wording)
}

/// The lines of `describe allocators`.
pub fn setup(allocators: &[(&str, &str)], runtimes: &[(&Language, SetupFact)]) -> Vec<String> {
    let allocators = allocators.iter().map(|(allocator, fact)| format!("{allocator}: {fact}"));
    allocators
        .chain(runtimes.iter().filter_map(|(language, fact)| of(language).setup(fact)))
        .collect()
}
