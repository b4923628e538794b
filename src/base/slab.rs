//! The mappings that columns lie in: memory while the budget lasts, and unlinked files after that.

use std::io;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use memmap2::{Advice, MmapMut, UncheckedAdvice};
use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;

use super::budget::{Budget, Reservation};
use super::own_memory::Own;
use super::{Error, Result, address_space, output};

pub const HUGE_PAGE: usize = 2 << 20;
/// A shared slab has this share of all that was asked for, so that a huge heap needs few mappings.
const SHARE_OF_A_SLAB: usize = 16;
/// The first small columns stay with malloc, as far as this share of the budget and these bounds go.
const SHARE_LOOSE: u64 = 16;
const LOOSE: [u64; 2] = [256 << 10, 16 << 20];
pub const ALIGNMENT: usize = 8;

#[derive(Debug)]
pub struct Slab {
    start: NonNull<u8>,
    len: usize,
    map: Own<MmapMut>,
    _reservation: Option<Reservation>,
}

// SAFETY: `start` points into the mapping, and a slab itself never touches its bytes.
unsafe impl Send for Slab {}
unsafe impl Sync for Slab {}

impl Slab {
    /// Gives back the memory of some whole pages.
    ///
    /// # Safety
    /// They are all zeros, which is how they will read again.
    pub unsafe fn release(&self, bytes: Range<usize>) {
        // Only a hint.
        let _ = unsafe {
            self.map.unchecked_advise_range(UncheckedAdvice::DontNeed, bytes.start, bytes.len())
        };
    }

    fn new(budget: &Budget, bytes: usize) -> Result<Arc<Slab>> {
        let len = bytes.checked_next_multiple_of(HUGE_PAGE).unwrap_or(bytes);
        let reservation = budget.reserve(len as u64);
        let mut map =
            Own::new(if reservation.is_some() { map_memory(len) } else { map_file(len) }?);
        let start = NonNull::from(&mut map[..]).cast();
        Ok(Arc::new(Slab { start, len, map, _reservation: reservation }))
    }
}

/// Cuts slabs up. Small columns share one, which spares them page faults and files of their own.
#[derive(Debug, Default)]
pub struct Shelf {
    asked: AtomicUsize,
    /// The slab that is being filled, and how far. It goes when its last column does.
    open: Mutex<(Weak<Slab>, usize)>,
}

impl Shelf {
    /// The start of so many zeros that nothing else has, with the slab that keeps them. `None` if they
    /// are better had from malloc.
    pub fn take(&self, budget: &Budget, bytes: usize) -> Result<Option<(NonNull<u8>, Arc<Slab>)>> {
        if bytes >= HUGE_PAGE {
            return Slab::new(budget, bytes).map(|slab| Some((slab.start, slab)));
        }
        let bytes = bytes.next_multiple_of(ALIGNMENT);
        let asked = self.asked.fetch_add(bytes, Ordering::Relaxed) + bytes;
        if bytes <= ALIGNMENT
            || asked as u64 <= (budget.left() / SHARE_LOOSE).clamp(LOOSE[0], LOOSE[1])
        {
            return Ok(None);
        }
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let (slab, offset) = match open.0.upgrade().filter(|slab| open.1 + bytes <= slab.len) {
            Some(slab) => (slab, open.1),
            None => (Slab::new(budget, bytes.max(asked / SHARE_OF_A_SLAB))?, 0),
        };
        *open = (Arc::downgrade(&slab), offset + bytes);
        Ok(Some((slab.start.map_addr(|start| start.saturating_add(offset)), slab)))
    }
}

fn map_memory(bytes: usize) -> Result<MmapMut> {
    let map = MmapMut::map_anon(bytes).map_err(|cause| {
        let mend = address_space::limit().map_or("lower --memory-limit", |_| address_space::MEND);
        Error::Resource(format!("cannot allocate {bytes} bytes: {cause}; {mend}"))
    })?;
    // Only a hint: a kernel without huge pages refuses it.
    let _ = map.advise(Advice::HugePage);
    Ok(map)
}

fn map_file(bytes: usize) -> Result<MmapMut> {
    let map = || -> io::Result<MmapMut> {
        output::require_size_limit(bytes as u64)?;
        let file = tempfile::tempfile()?;
        // Claiming the blocks now makes a full disk an error here, not a SIGBUS later.
        match fallocate(&file, FallocateFlags::empty(), 0, bytes as u64) {
            Err(Errno::OPNOTSUPP) => {
                io::copy(&mut io::Read::take(io::repeat(0), bytes as u64), &mut &file)?;
            }
            outcome => outcome?,
        }
        // SAFETY: the file has no name, so nothing else can change it while it is mapped.
        unsafe { MmapMut::map_mut(&file) }
    };
    map().map_err(|cause| {
        let mend = match cause.kind() {
            io::ErrorKind::OutOfMemory => address_space::MEND,
            io::ErrorKind::FileTooLarge => "raise `ulimit -f` or --memory-limit",
            _ => "free some space, set TMPDIR to a larger disk or raise --memory-limit",
        };
        let folder = std::env::temp_dir();
        Error::Resource(format!(
            "cannot spill {bytes} bytes to {}: {cause}; {mend}",
            folder.display()
        ))
    })
}
