//! The input is a core, or any container of one.
#![no_main]

use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

/// The headers and the notes lie this near to one end of a core.
const ENDS: usize = 4096;

fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::tempfile().unwrap();
    file.write_all_at(bytes, 0).unwrap();
    heapcore::fuzzing::read(format!("/proc/self/fd/{}", file.as_raw_fd()).as_ref());
});

// Left alone, nearly every mutation would hit memory that the reader never looks at.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let start = match seed % 4 {
        _ if size <= ENDS => return fuzzer_mutate(data, size, max_size),
        0 => return fuzzer_mutate(data, size, max_size),
        1 => size - ENDS,
        _ => 0,
    };
    fuzzer_mutate(&mut data[start..start + ENDS], ENDS, ENDS);
    size
});
