//! Which language runtimes the process holds: their versions, layouts and where their state lies.

pub mod cpython;
pub mod go;
pub mod r;
pub mod undecoded;
