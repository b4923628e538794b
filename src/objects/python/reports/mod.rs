//! Answers for `describe` and `summarize`.

mod buffers;
mod describe;
mod duplicates;
mod setup;
mod sites;
mod tasks;
mod values;
