//! What the interpreter was asked to run.

use crate::base::Span;
use crate::dump::{Auxv, Dump};

/// The file name of a script, or the module after `-m`. The notes may have cut it off, so it is
/// read from the arguments on the first stack, which follow the random bytes.
pub fn script<'d>(dump: &'d Dump, program: &str) -> Option<&'d [u8]> {
    const REACH: u64 = 16 << 10;
    if !program.starts_with("python") {
        return None;
    }
    let start = dump.auxv.get(Auxv::RANDOM)?.checked_add(Auxv::RANDOM_BYTES)?;
    let text = dump.memory.view(Span::sized(start, REACH)).bytes;
    let mut words = text.split(|byte| *byte == 0).take_while(|word| !word.contains(&b'='));
    match words.find(|word| *word == b"-m" || word.ends_with(b".py"))? {
        b"-m" => words.next(),
        path => path.rsplit(|byte| *byte == b'/').next(),
    }
}
