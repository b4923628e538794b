//! OpenSSL's connections and contexts, which point at a constant table of protocol functions.

use super::headers::words;
use super::part::Part;
use crate::base::Addr;
use crate::dump::{Dump, View};

/// Both structures are far larger in every release.
pub const SMALLEST: u64 = 0x100;
/// SSL 2 and 3, TLS 1.0 to 1.3, any TLS, DTLS's draft, 1.2 and 1.0, any DTLS, and QUIC.
const VERSIONS: [u32; 12] =
    [2, 0x300, 0x301, 0x302, 0x303, 0x304, 0x10000, 0x100, 0xfefd, 0xfeff, 0x1ffff, 0xfffff];
/// The words of an `SSL_METHOD` that are functions in every release.
const METHOD_FUNCTIONS: std::ops::Range<u64> = 4..18;

pub fn part(dump: &Dump, block: View<'_>) -> Option<Part> {
    let fields: [u64; 4] = words(block, block.start)?;
    let is_method = |index: usize| is_method(dump, fields[index]).is_some();
    let starts_with_version = VERSIONS.contains(&(fields[0] as u32));
    if starts_with_version {
        // Before 1.1 an `int` follows the version.
        (is_method(1) || (block.word_size == 4 && is_method(2))).then_some(Part::Ssl)
    } else if is_method(0) || is_method(1) {
        // From 3.0 the library context comes first.
        Some(Part::SslContext)
    } else {
        // From 3.2: the type, the context, the default method and the method.
        (is_method(2) && is_method(3)).then_some(Part::Ssl)
    }
}

fn is_method(dump: &Dump, address: Addr) -> Option<()> {
    let module = dump.module_at(address)?;
    dump.memory.u32(address).filter(|version| VERSIONS.contains(version))?;
    let mut functions = METHOD_FUNCTIONS.map(|index| dump.memory.word_at(address, index));
    let is_function = |word: Option<Addr>| {
        word.is_some_and(|at| {
            module.span.contains(at) && !module.data.iter().any(|d| d.contains(at))
        })
    };
    // Other libraries have versioned tables of functions too.
    let may_hold_openssl = module.is_executable || module.name().contains("ssl");
    (may_hold_openssl && functions.all(is_function)).then_some(())
}
