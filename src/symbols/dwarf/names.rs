//! Compares the names of classes, which compilers and demanglers spell in different ways.

use std::hash::Hasher;

use rustc_hash::FxHasher;

/// The hash of a qualified name without its template arguments. It is quick to take.
pub type Stem = u32;

pub const ANONYMOUS_NAMESPACE: &str = "(anonymous namespace)";
/// These may come in any order, as in `long unsigned int`.
const KEYWORDS: [&str; 5] = ["const", "volatile", "unsigned", "long", "short"];

pub fn stem(outer: Stem, name: &[u8]) -> Stem {
    let mut hasher = FxHasher::with_seed(outer as usize);
    hasher.write(&name[..memchr::memchr(b'<', name).unwrap_or(name.len())]);
    hasher.finish() as Stem
}

pub fn stem_of_qualified(name: &str) -> Stem {
    let mut depth = 0;
    let ends_part = |byte: &u8| {
        depth += i32::from(*byte == b'<') - i32::from(*byte == b'>');
        depth == 0 && *byte == b':'
    };
    let parts = name.as_bytes().split(ends_part).filter(|part| !part.is_empty());
    parts.map(|it| if it == ANONYMOUS_NAMESPACE.as_bytes() { &[] } else { it }).fold(0, stem)
}

/// The same for all spellings of one name.
pub fn fingerprint(name: &str) -> u64 {
    let mut hasher = FxHasher::default();
    for argument in name.split_inclusive(['<', ',', '>', '*', '&']) {
        let words = argument.split(|it: char| !it.is_alphanumeric() && it != '_');
        let mut keywords = 0;
        for word in words.filter(|word| !matches!(*word, "" | "int")) {
            match KEYWORDS.iter().position(|keyword| *keyword == word) {
                Some(at) => keywords += 1 << (4 * at),
                None if word.starts_with(|first: char| first.is_ascii_digit()) => {
                    hasher.write(word.trim_end_matches(['u', 'l', 'U', 'L']).as_bytes())
                }
                None => hasher.write(word.as_bytes()),
            }
        }
        hasher.write_u64(keywords);
        hasher.write_u8(argument.bytes().last().unwrap_or(0));
    }
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_name_agree_and_other_names_do_not() {
        let same = |a, b| fingerprint(a) == fingerprint(b);
        assert!(same("a::B<long unsigned int, const C*, 3>", "a::B<unsigned long, C const*, 3ul>"));
        assert!(same("B<D<int> >", "B<D<int>>"));
        for other in ["B<int, char>", "B<char*, int>", "B<char, long>", "A::B<char, int>"] {
            assert!(!same("B<char, int>", other), "{other}");
        }
    }

    #[test]
    fn a_stem_ignores_template_arguments() {
        assert_eq!(
            stem_of_qualified("a::B<c::D>::E"),
            [&b"a"[..], b"B<F>", b"E"].into_iter().fold(0, stem)
        );
    }
}
