//! The value of `print`.

use std::fmt::{self, Display, Formatter};

use crate::analysis::printing::{Printed, Word};
use crate::base::units::size;

/// A larger number is more likely an address or flags.
const LARGEST_DECIMAL: u64 = u32::MAX as u64;

impl Display for Printed {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Printed::Literal(literal) => literal.fmt(out),
            Printed::Several(first, has_more) => {
                let more = has_more.then(|| "...".into());
                let all: Vec<_> = first.iter().map(ToString::to_string).chain(more).collect();
                write!(out, "{}", all.join(" | "))
            }
            Printed::Words { type_name, words, is_cut } => {
                let words = words.iter().map(|(step, word)| {
                    format!("{} = {word}", step.to_string().trim_start_matches("->"))
                });
                let all: Vec<_> = words.chain(is_cut.then(|| "...".into())).collect();
                type_name.iter().try_for_each(|name| write!(out, "{name} "))?;
                write!(out, "{{{}}}", all.join(", "))
            }
        }
    }
}

impl Display for Word {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Word::Number(small @ ..=LARGEST_DECIMAL) => write!(out, "{small}"),
            Word::Number(large) => write!(out, "{large:#x}"),
            Word::Text(text) => text.fmt(out),
            Word::Symbol(name) => write!(out, "&{name}"),
            Word::Block { address, type_name, size: bytes } => {
                write!(out, "{address:#x} <{}>", type_name.clone().unwrap_or_else(|| size(*bytes)))
            }
        }
    }
}
