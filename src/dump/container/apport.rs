//! Ubuntu's crash reports: `Key: value` lines, where a value goes on in lines that start with a
//! space. The core is the value of `CoreDump`, in lines that are each base64 on their own.

use std::io::{self, BufRead, Cursor, Read};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

const FIRST_KEY: &[u8] = b"ProblemType: ";
const CORE_KEY: &[u8] = b"CoreDump: base64";
/// Longer lines are read in parts, each of whole base64 groups.
const PART: u64 = 1 << 20;

pub fn is_report(head: &[u8]) -> bool {
    let mut lines = head.split(|byte| *byte == b'\n');
    lines.any(|line| line.starts_with(FIRST_KEY) || line.starts_with(CORE_KEY))
}

/// The decoded value of `CoreDump`, which is still compressed.
pub struct CoreDump<R> {
    report: R,
    decoded: Cursor<Vec<u8>>,
    is_within_line: bool,
}

impl<R: BufRead> CoreDump<R> {
    pub fn find(mut report: R) -> io::Result<Option<CoreDump<R>>> {
        let mut start = Vec::new();
        while report.by_ref().take(CORE_KEY.len() as u64).read_until(b'\n', &mut start)? > 0 {
            if !start.ends_with(b"\n") {
                report.skip_until(b'\n')?;
            }
            if start == CORE_KEY {
                let decoded = Cursor::default();
                return Ok(Some(CoreDump { report, decoded, is_within_line: false }));
            }
            start.clear();
        }
        Ok(None)
    }

    /// False at the end of the value.
    fn decode_more(&mut self) -> io::Result<bool> {
        if !self.is_within_line {
            if self.report.fill_buf()?.first() != Some(&b' ') {
                return Ok(false);
            }
            self.report.consume(1);
        }
        let mut part = Vec::new();
        self.report.by_ref().take(PART).read_until(b'\n', &mut part)?;
        self.is_within_line = !part.ends_with(b"\n");
        // A report that is cut short may end within a group.
        let text = part.trim_ascii();
        let decoded = STANDARD.decode(&text[..text.len() / 4 * 4]).map_err(io::Error::other)?;
        self.decoded = Cursor::new(decoded);
        Ok(!part.is_empty())
    }
}

impl<R: BufRead> Read for CoreDump<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decoded.fill_buf()?.is_empty() && self.decode_more()? {}
        self.decoded.read(buffer)
    }
}
