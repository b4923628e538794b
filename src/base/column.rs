//! A large array that lives in memory while the budget lasts, and in an unlinked file after that.

use std::io;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::{Advice, MmapMut};
use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;

use super::budget::Reservation;
use super::own_memory::Own;
use super::{Context, Error, Result, address_space, output};

/// Smaller columns stay in memory whatever the budget: a file for each would cost more.
const SMALLEST_SPILL: usize = 64 << 10;
/// Larger columns ask for huge pages, since they are read at random.
const HUGE_PAGE: usize = 2 << 20;

#[derive(Debug)]
pub struct Column<T> {
    store: Store<T>,
    _reservation: Option<Reservation>,
}

#[derive(Debug)]
enum Store<T> {
    Owned(Vec<T>),
    Mapped(Own<MmapMut>),
}

impl<T: Pod> Column<T> {
    pub fn zeroed(context: &Context, len: usize) -> Result<Column<T>> {
        let bytes = len.saturating_mul(size_of::<T>());
        if bytes < HUGE_PAGE {
            return Column::from_vec(context, vec![T::zeroed(); len]);
        }
        let reservation = context.budget.reserve(bytes as u64);
        let map = if reservation.is_some() { map_memory(bytes)? } else { map_file(bytes)? };
        Ok(Column { store: Store::Mapped(Own::new(map)), _reservation: reservation })
    }

    pub fn from_vec(context: &Context, mut values: Vec<T>) -> Result<Column<T>> {
        let bytes = size_of_val(values.as_slice());
        let reservation = context.budget.reserve(bytes as u64);
        let store = if reservation.is_some() || bytes < SMALLEST_SPILL {
            values.shrink_to_fit();
            Store::Owned(values)
        } else {
            let mut map = map_file(bytes)?;
            map.copy_from_slice(bytemuck::cast_slice(&values));
            Store::Mapped(Own::new(map))
        };
        Ok(Column { store, _reservation: reservation })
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

impl<T> Default for Column<T> {
    fn default() -> Column<T> {
        Column { store: Store::Owned(Vec::new()), _reservation: None }
    }
}

impl<T: Pod> Deref for Column<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        match &self.store {
            Store::Owned(values) => values,
            // A map is aligned and of whole values. A panic here would keep its callers from inlining.
            Store::Mapped(map) => bytemuck::try_cast_slice(map).unwrap_or_default(),
        }
    }
}

impl<T: Pod> DerefMut for Column<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.store {
            Store::Owned(values) => values,
            Store::Mapped(map) => bytemuck::try_cast_slice_mut(map).unwrap_or_default(),
        }
    }
}
