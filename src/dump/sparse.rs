//! Writes files with holes where the data is all zeros.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Once};

const BLOCK: usize = 4096;

/// Writes `bytes` at `offset` of a file that has nothing there yet.
pub fn write_sparse(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    survive_size_limit();
    let mut start = 0;
    for (index, block) in bytes.chunks(BLOCK).enumerate() {
        if *block == [0; BLOCK][..block.len()] {
            file.write_all_at(&bytes[start..index * BLOCK], offset + start as u64)?;
            start = index * BLOCK + block.len();
        }
    }
    file.write_all_at(&bytes[start..], offset + start as u64)
}

/// Makes a write past `ulimit -f` an error, as on a full disk, rather than a fatal signal.
fn survive_size_limit() {
    static HANDLED: Once = Once::new();
    HANDLED.call_once(|| {
        // It fails only for a signal that cannot be handled.
        let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
    });
}
