//! The command language: parse a command, select its set, and evaluate it to an [`Answer`].

pub mod answer;
mod arguments;
mod command;
mod describe;
mod devices;
mod dig;
mod discretion;
mod evaluate;
mod extend;
mod help;
mod limits;
mod lookalikes;
mod matcher;
mod neighbors;
mod parse;
mod rule;
mod scope;
pub mod script;
mod select;
mod session;
mod sets;
mod tables;
pub mod vocabulary;

pub use answer::Answer;
pub use command::{Action, Command, Permission};
pub use dig::meanings;
pub use help::sets_of;
pub use parse::parse;
pub use scope::{Notice, Notices};
pub use session::Session;
