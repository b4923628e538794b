//! Bounds on what a core may ask of heapcore, far above real use. `docs/cores.md` states them.

/// Four times the largest `vm.max_map_count` that a distribution sets.
pub const SEGMENTS: usize = 1 << 22;
pub const THREADS: usize = 1 << 18;
/// The largest note is `NT_FILE`, which the kernel keeps under 16 MiB.
pub const NOTE_BYTES: u64 = 256 << 20;
/// Bytes of the file that more than one segment claims. A sound core has none.
pub const SHARED_BYTES: u64 = 1 << 30;
pub const UNPACKED_BYTES: u64 = 1 << 40;
/// Containers within containers.
pub const NESTING: usize = 8;
pub const ARCHIVE_MEMBERS: usize = 100_000;
/// In a tar archive: names, attributes and the map of a sparse file.
pub const MEMBER_HEADER_BYTES: u64 = 64 << 20;

/// The refusal for a core that has more than `limit` of `what`.
pub fn exceeded(limit: impl std::fmt::Display, what: &str) -> String {
    format!("it has more than {limit} {what}, which is heapcore's limit; it is probably damaged")
}
