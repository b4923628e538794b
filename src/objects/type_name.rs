//! The name of a type. A long one of C++'s stays mangled until it is read.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use crate::base::parallel;
use crate::symbols::demangle;

/// libtorch alone has over ten thousand classes with names this long, of which an answer shows a few.
const LONG_MANGLED: usize = 128;
/// No such name demangles to less.
const SHORTEST_DEMANGLED: usize = 32;
/// Those in `std` are read at once, since their names tell how their blocks are laid out.
const IN_STD: [&[u8]; 2] = [b"S", b"NS"];

/// It compares as its text does.
#[derive(Clone)]
pub enum TypeName {
    Plain(String),
    Mangled(Arc<Mangled>),
}

pub struct Mangled {
    raw: String,
    text: OnceLock<String>,
}

impl TypeName {
    /// From the string of a `type_info`, or `None` if that is no class's name.
    pub fn of_class(raw: &[u8]) -> Option<TypeName> {
        let raw = raw.strip_prefix(b"*").unwrap_or(raw);
        let can_wait = raw.len() >= LONG_MANGLED
            && !IN_STD.iter().any(|start| raw.starts_with(start))
            && raw.iter().fold(true, |all, it| all & (it.is_ascii_alphanumeric() | (*it == b'_')));
        if !can_wait {
            return demangle::type_name(raw).map(TypeName::Plain);
        }
        let raw = String::from_utf8(raw.into()).ok()?;
        Some(TypeName::Mangled(Arc::new(Mangled { raw, text: OnceLock::new() })))
    }

    /// What tells it from others without being demangled.
    pub fn key(&self) -> &str {
        match self {
            TypeName::Plain(text) => text,
            TypeName::Mangled(mangled) => &mangled.raw,
        }
    }

    /// Has all threads demangle names that one is about to read.
    pub fn prepare<'a>(names: impl Iterator<Item = &'a TypeName>) {
        let waiting: Vec<_> = names
            .filter(|it| matches!(it, TypeName::Mangled(it) if it.text.get().is_none()))
            .collect();
        parallel::map(parallel::shares(&waiting), |some| some.iter().map(|it| it.len()).max());
    }

    pub fn as_str(&self) -> &str {
        match self {
            TypeName::Plain(text) => text,
            TypeName::Mangled(mangled) => mangled.text.get_or_init(|| {
                demangle::type_name(mangled.raw.as_bytes()).unwrap_or_else(|| mangled.raw.clone())
            }),
        }
    }
}

impl Deref for TypeName {
    type Target = str;

    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl Default for TypeName {
    fn default() -> TypeName {
        TypeName::Plain(String::new())
    }
}

impl From<String> for TypeName {
    fn from(text: String) -> TypeName {
        TypeName::Plain(text)
    }
}

impl From<&str> for TypeName {
    fn from(text: &str) -> TypeName {
        TypeName::Plain(text.into())
    }
}

impl PartialEq<str> for TypeName {
    fn eq(&self, text: &str) -> bool {
        (text.len() >= SHORTEST_DEMANGLED || matches!(self, TypeName::Plain(_)))
            && self.as_str() == text
    }
}

impl PartialEq for TypeName {
    fn eq(&self, other: &TypeName) -> bool {
        *self == *other.as_str()
    }
}

impl Eq for TypeName {}

impl Ord for TypeName {
    fn cmp(&self, other: &TypeName) -> Ordering {
        self.as_str().cmp(other)
    }
}

impl PartialOrd for TypeName {
    fn partial_cmp(&self, other: &TypeName) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for TypeName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(out)
    }
}

impl fmt::Debug for TypeName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_waits_until_it_is_read_and_is_then_its_text() {
        let name =
            TypeName::of_class(format!("*N2ns3BoxIJ{}EEE", "i".repeat(200)).as_bytes()).unwrap();
        let is_waiting = || matches!(&name, TypeName::Mangled(it) if it.text.get().is_none());
        assert!(name != *"ns::Box<int>" && is_waiting());
        TypeName::prepare([&name].into_iter());
        assert!(!is_waiting());
        assert_eq!(name.as_str(), format!("ns::Box<{}>", ["int"; 200].join(", ")));
        assert_eq!(TypeName::of_class("plain text ".repeat(20).as_bytes()), None);
    }
}
