//! Runs commands of the command language: typed, piped, from `-c` or from a script.

mod completion;
mod console;
mod interactive;
mod runner;

pub use console::{Console, print_error};
pub use interactive::interact;
pub use runner::Runner;
