//! Text, JSON, HTML and exports: the only code that lays out answers, and that escapes what a core
//! says.

mod blocks;
pub mod capture;
pub mod check;
pub mod diff;
pub mod export;
pub mod gate;
pub mod json;
mod ranges;
pub mod report;
mod table;
mod text;
mod why;

pub use text::{Text, escape};

use crate::base::{Caveat, Corruption};

/// One line for standard error.
pub fn caveat(caveat: &Caveat) -> String {
    match caveat {
        Caveat::Warning(message) | Caveat::Missing(message) | Caveat::Undecoded(message) => {
            message.clone()
        }
        Caveat::Corruption(damage) => format!("heap corruption: {}", corruption(damage)),
    }
}

fn corruption(Corruption { address, kind, detail, suspect }: &Corruption) -> String {
    let suspect = suspect.map(|block| format!("; the block at {block:#x} most likely did it"));
    format!("{kind} at {address:#x}: {detail}{}", suspect.unwrap_or_default())
}
