//! Takes cores of running processes, and always lets them go on.

mod backing;
mod destination;
mod family;
mod freeze;
mod headers;
mod host;
mod maps;
mod notes;
mod pagemap;
mod pages;
mod procfs;
mod refusal;
mod region;
mod source;
mod survey;
mod system;
mod target;
mod xsave;

use std::path::{Path, PathBuf};

pub use family::{Absence, Absentee, Family, PrivateCopy, Taken, cores_in};
pub use host::{Copier, serve};
pub use target::{Captured, Target};

/// The name of one core in a series: `app.core` gives `app.01.core` to `app.12.core`.
pub fn numbered(path: &Path, number: u32, count: u32) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!(".{number:0width$}", width = count.to_string().len()));
    if let Some(extension) = path.extension() {
        name.push(".");
        name.push(extension);
    }
    path.with_file_name(name)
}
