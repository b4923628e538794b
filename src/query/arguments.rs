//! Single words of a command: numbers, choices, and addresses or paths.

use crate::base::{Addr, Error, Result};

/// What stands where an ADDRESS goes.
#[derive(Debug)]
pub enum Target {
    Address(Addr),
    /// As it was typed, since only a core says which notations it may have.
    Path(String),
}

impl Target {
    /// A word that is hexadecimal is an address.
    pub(super) fn parse(word: &str) -> Result<Target> {
        let is_name =
            word.starts_with(|first: char| first.is_alphabetic() || "_<(".contains(first));
        hex(word)
            .map(Target::Address)
            .or_else(|error| is_name.then(|| Target::Path(word.into())).ok_or(error))
    }
}

pub(super) fn choice<T: Copy>(kind: &str, typed: &str, choices: &[(&str, T)]) -> Result<T> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(typed));
    found.map(|(_, value)| *value).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        Error::command(format!("unknown {kind} `{typed}`; use {}", names.join(" or ")))
    })
}

pub(super) fn hex(word: &str) -> Result<u64> {
    let digits = word.strip_prefix("0x").or(word.strip_prefix("0X")).unwrap_or(word);
    u64::from_str_radix(digits, 16)
        .map_err(|_| Error::command(format!("`{word}` is not a 64-bit hexadecimal number")))
}

pub(super) fn decimal(word: &str) -> Result<u64> {
    if word.starts_with("0x") {
        return hex(word);
    }
    word.parse().map_err(|_| Error::command(format!("`{word}` is not a decimal number")))
}
