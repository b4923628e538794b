//! Answers for `describe` and `summarize`.

mod buffers;
mod describe;
mod duplicates;
mod sites;
