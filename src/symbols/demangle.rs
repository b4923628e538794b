//! Turns the names in symbol tables and RTTI into those of the source.

use std::fmt::{self, Write};

use cpp_demangle::{DemangleOptions, Symbol};

/// Substitutions let a short name expand exponentially.
const LONGEST_NAME: usize = 1 << 16;

/// A function or variable of C, C++ or Rust, without parameters or the compiler's suffixes.
pub fn symbol(raw: &[u8]) -> String {
    let text = String::from_utf8_lossy(raw);
    let text = text.split('@').next().unwrap_or_default();
    // Rust's older scheme is valid C++ too, and differs in ending with a hash.
    if (text.starts_with("_R") || text.contains("17h"))
        && let Ok(name) = rustc_demangle::try_demangle(text)
    {
        let mut name = format!("{name:#}");
        // `thread_local!` hides its variable in a closure.
        if name.ends_with("VAL")
            && let Some(end) = name.find("::{")
        {
            name.truncate(end);
        }
        return name;
    }
    let plain = text.split('.').next().filter(|plain| !plain.is_empty()).unwrap_or(text);
    let options = DemangleOptions::new().no_params().no_return_type();
    let demangled = plain.starts_with("_Z").then(|| cpp(plain.as_bytes(), &options)).flatten();
    // Go's dots are part of the name. A compiler's suffix ends with a number or `cold`.
    let has_suffix = text.ends_with(|last: char| last.is_ascii_digit()) || text.ends_with(".cold");
    demangled.unwrap_or_else(|| if has_suffix { plain } else { text }.to_owned())
}

/// A type as RTTI spells it, such as `N2ns6WidgetE`.
pub fn type_name(raw: &[u8]) -> Option<String> {
    // A star marks a type that is local to one file.
    let raw = raw.strip_prefix(b"*").unwrap_or(raw);
    let name = cpp(&[b"_ZTS", raw].concat(), &DemangleOptions::new())?;
    Some(name.strip_prefix("typeinfo name for ")?.to_owned())
}

fn cpp(raw: &[u8], options: &DemangleOptions) -> Option<String> {
    let mut name = Bounded(String::with_capacity(2 * raw.len()));
    Symbol::new(raw).ok()?.structured_demangle(&mut name, options).ok()?;
    let mut name = name.0;
    while let Some(start) = memchr::memmem::find(name.as_bytes(), b"[abi:") {
        name.replace_range(start..=start + name[start..].find(']')?, "");
    }
    Some(name.replace(" >", ">"))
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_NAME { Err(fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_get_their_names_in_the_source() {
        for (raw, name) in [
            ("_ZN3app5cacheB5cxx11E", "app::cache"),
            ("_ZL5table.lto_priv.0", "table"),
            ("_ZN3app3runEi.cold", "app::run"),
            ("counter.0", "counter"),
            ("stdout@GLIBC_2.2.5", "stdout"),
            ("i", "i"),
            ("runtime.mheap_", "runtime.mheap_"),
            ("_ZN3app5CACHE17h0123456789abcdefE", "app::CACHE"),
            ("_RNvCs1234_3app5CACHE", "app::CACHE"),
        ] {
            assert_eq!(symbol(raw.as_bytes()), name);
        }
    }

    #[test]
    fn only_whole_type_names_are_accepted() {
        assert_eq!(type_name(b"N2ns3BoxINS0_IiEEEE").unwrap(), "ns::Box<ns::Box<int>>");
        assert_eq!(type_name(b"*N12_GLOBAL__N_11AE").unwrap(), "(anonymous namespace)::A");
        assert_eq!(type_name(b"plain text"), None);
    }
}
