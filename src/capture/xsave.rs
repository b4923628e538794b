//! Puts x86's extended registers where gdb looks for them.
//!
//! The kernel gives them in the processor's layout. gdb knows Intel's from before AMX, and warns
//! of a note of any other size.

/// The enabled components, which the kernel puts in bytes that the processor leaves to software.
const ENABLED: usize = 464;
/// The components that are not in their initial state.
const IN_USE: usize = 512;
const HEADER_END: usize = crate::dump::format::XSAVE_HEADER_END as usize;
/// x87 and SSE, which come before the header.
const LEGACY_COMPONENTS: u64 = 0b11;
/// The number, offset and size of ymm's upper halves, the masks, zmm's upper halves, and zmm16-31.
const COMPONENTS: [(u32, usize, usize); 4] =
    [(2, 576, 256), (5, 1088, 64), (6, 1152, 512), (7, 1664, 1024)];

pub fn for_gdb(state: &[u8]) -> Option<Vec<u8>> {
    let mask = |at: usize| Some(u64::from_le_bytes(*state.get(at..)?.first_chunk()?));
    let (enabled, in_use) = (mask(ENABLED)?, mask(IN_USE)?);
    let (mut note, mut kept) = (state.get(..HEADER_END)?.to_vec(), LEGACY_COMPONENTS);
    for (index, (number, offset, size)) in COMPONENTS.into_iter().enumerate() {
        if enabled >> number & 1 == 1 {
            note.resize(offset, 0);
            note.extend(state.get(native_offsets()?[index]..)?.get(..size)?);
            kept |= 1 << number;
        }
    }
    for (at, mask) in [(ENABLED, enabled), (IN_USE, in_use)] {
        note[at..][..size_of::<u64>()].copy_from_slice(&(mask & kept).to_le_bytes());
    }
    Some(note)
}

/// Asked once, since `cpuid` is slow in a virtual machine.
#[cfg(target_arch = "x86_64")]
fn native_offsets() -> Option<[usize; COMPONENTS.len()]> {
    const XSAVE_LEAF: u32 = 0xd;
    static OFFSETS: std::sync::OnceLock<[usize; COMPONENTS.len()]> = std::sync::OnceLock::new();
    let offset = |(number, _, _)| std::arch::x86_64::__cpuid_count(XSAVE_LEAF, number).ebx as usize;
    Some(*OFFSETS.get_or_init(|| COMPONENTS.map(offset)))
}

#[cfg(not(target_arch = "x86_64"))]
fn native_offsets() -> Option<[usize; COMPONENTS.len()]> {
    None
}
