//! The results of commands that only write a file or look at its size, and of those that fail.

use serde::Serialize;

use crate::capture::Captured;
use crate::dump::Truncation;

#[derive(Serialize)]
pub struct ErrorResult {
    pub error: String,
}

#[derive(Serialize)]
pub struct FilesResult {
    pub files: Vec<String>,
}

#[derive(Serialize)]
pub struct TruncationResult {
    pub truncated: bool,
    pub size: Option<u64>,
    pub expected: Option<u64>,
}

#[derive(Serialize)]
pub struct CaptureResult {
    pub path: String,
    pub pid: u32,
    pub threads: usize,
    pub bytes: u64,
    pub bytes_on_disk: u64,
    pub bytes_left_out: u64,
    pub pause_seconds: f64,
}

impl TruncationResult {
    pub fn new(truncation: Option<Truncation>) -> TruncationResult {
        let (size, expected) = truncation.map(|cut| (cut.actual, cut.expected)).unzip();
        TruncationResult { truncated: truncation.is_some(), size, expected }
    }
}

impl CaptureResult {
    pub fn new(core: &Captured) -> CaptureResult {
        CaptureResult {
            path: core.path.display().to_string(),
            pid: core.pid,
            threads: core.threads,
            bytes: core.size,
            bytes_on_disk: core.size_on_disk,
            bytes_left_out: core.left_out,
            pause_seconds: core.pause.as_secs_f64(),
        }
    }
}
