//! One folder for each allocator. A decoder turns a [`Dump`] into [`Instance`]s.

mod busy;
mod glibc;
mod go;
mod instance;
mod jemalloc;
mod marking;
mod mimalloc;
mod musl;
mod pinned;
mod pymalloc;
mod r;
mod radix;
mod run;
mod starts;
mod statics;
mod tcmalloc;
mod undecoded;

use busy::is_at_work_on;
pub use busy::{is_waiting, words_at_hand};
pub use instance::{Allocator, Arena, Claim, Instance, Role};
use run::Frame;
pub use run::{Run, State};
pub use starts::Probe;
pub use undecoded::unknown_malloc;

use crate::base::Result;
use crate::dump::Dump;

/// Finds every copy of one allocator, given the instances found before it.
type Decoder = fn(&Dump, &[Instance]) -> Result<Vec<Instance>>;

/// Firm evidence comes first and weak guesses last, so that a guess never takes claimed memory.
const DECODERS: &[Decoder] = &[
    glibc::decode_arenas,
    jemalloc::decode,
    mimalloc::decode,
    musl::decode,
    tcmalloc::decode,
    undecoded::by_library_name,
    pymalloc::decode,
    go::decode,
    glibc::decode_mmapped,
    // A subinterpreter's state lies in a block, often an mmapped one.
    pymalloc::decode_subinterpreters,
    pinned::decode,
    r::decode,
];

pub fn decode(dump: &Dump) -> Result<Vec<Instance>> {
    let mut instances = Vec::new();
    for decoder in DECODERS {
        let mut found = decoder(dump, &instances)?;
        let mut runs = found.iter_mut().flat_map(|instance| &mut instance.runs);
        runs.try_for_each(|run| run.shelve(&dump.context))?;
        instances.extend(found);
    }
    Ok(instances)
}
