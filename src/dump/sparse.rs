//! Writes files with holes where the data is all zeros.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

const BLOCK: usize = 4096;

/// Writes `bytes` at `offset` of a file that has nothing there yet.
pub fn write_sparse(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    let mut start = 0;
    for (index, block) in bytes.chunks(BLOCK).enumerate() {
        if *block == [0; BLOCK][..block.len()] {
            file.write_all_at(&bytes[start..index * BLOCK], offset + start as u64)?;
            start = index * BLOCK + block.len();
        }
    }
    file.write_all_at(&bytes[start..], offset + start as u64)
}
