//! A large array that lives in memory while the budget lasts, and in an unlinked file after that.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use bytemuck::Zeroable;

use super::slab::{ALIGNMENT, HUGE_PAGE, Slab};
use super::{Context, Result, parallel};

const IN_A_PAGE: usize = HUGE_PAGE / size_of::<u32>();

#[derive(Debug)]
pub struct Column<T> {
    /// A part of the slab that no other column has, or without a slab a leaked box.
    values: NonNull<[T]>,
    slab: Option<Arc<Slab>>,
}

// SAFETY: it owns its values, as a box does.
unsafe impl<T: Send> Send for Column<T> {}
unsafe impl<T: Sync> Sync for Column<T> {}

impl<T: Copy> Column<T> {
    /// Pages that are never written cost nothing.
    pub fn zeroed(context: &Context, len: usize) -> Result<Column<T>>
    where
        T: Zeroable,
    {
        Ok(Column::on_a_slab(context, len)?.unwrap_or_else(|| vec![T::zeroed(); len].into()))
    }

    pub fn copied(context: &Context, values: &[T]) -> Result<Column<T>> {
        Ok(Column::copied_to_a_slab(context, values)?.unwrap_or_else(|| values.to_vec().into()))
    }

    /// Brings a column that was made from a vector under the budget.
    pub fn shelve(&mut self, context: &Context) -> Result<()> {
        if self.slab.is_none()
            && let Some(copy) = Column::copied_to_a_slab(context, self)?
        {
            *self = copy;
        }
        Ok(())
    }

    fn copied_to_a_slab(context: &Context, values: &[T]) -> Result<Option<Column<T>>> {
        // SAFETY: it has room for just these.
        let fill = |it: &Column<T>| unsafe {
            it.values.cast::<T>().as_ptr().copy_from_nonoverlapping(values.as_ptr(), values.len());
        };
        Ok(Column::on_a_slab(context, values.len())?.inspect(fill))
    }

    /// Its bytes are zeros, which may not be values.
    fn on_a_slab(context: &Context, len: usize) -> Result<Option<Column<T>>> {
        const { assert!(align_of::<T>() <= ALIGNMENT) };
        let taken = context.shelf.take(&context.budget, len.saturating_mul(size_of::<T>()))?;
        Ok(taken.map(|(start, slab)| Column {
            values: NonNull::slice_from_raw_parts(start.cast(), len),
            slab: Some(slab),
        }))
    }
}

impl Column<u32> {
    /// As [`Column::zeroed`], for one thread to fill without waiting for fresh pages.
    pub fn paged_in(context: &Context, len: usize) -> Result<Column<u32>> {
        let mut column = Column::zeroed(context, len)?;
        parallel::map(column.chunks_mut(IN_A_PAGE), |page| *std::hint::black_box(&mut page[0]) = 0);
        Ok(column)
    }

    pub fn copied_by_all(context: &Context, values: &[u32]) -> Result<Column<u32>> {
        let mut copy = Column::zeroed(context, values.len())?;
        let parts = copy.chunks_mut(IN_A_PAGE).zip(values.chunks(IN_A_PAGE));
        parallel::map(parts, |(to, from)| to.copy_from_slice(from));
        Ok(copy)
    }

    /// Turns each value into its exclusive or with that of `base`. Where the two agree for long, it then
    /// takes no memory.
    pub fn into_differences(mut self, base: &[u32]) -> Column<u32> {
        let slab = self.slab.clone();
        parallel::map(
            self.chunks_mut(IN_A_PAGE).zip(base.chunks(IN_A_PAGE)).enumerate(),
            |(page, (own, base))| {
                let mut any = 0;
                for (value, base) in own.iter_mut().zip(base) {
                    *value ^= base;
                    any |= *value;
                }
                if let Some(slab) = slab.as_ref().filter(|_| any == 0 && own.len() == IN_A_PAGE) {
                    // SAFETY: so large a column starts its slab, so these are the zeros just seen.
                    unsafe { slab.release(page * HUGE_PAGE..(page + 1) * HUGE_PAGE) };
                }
            },
        );
        self
    }

    /// For threads that write all over it.
    pub fn shared(&mut self) -> &[AtomicU32] {
        // SAFETY: the two types are laid out alike, and nothing else can use the column meanwhile.
        unsafe { &*(self.values.as_ptr() as *const [AtomicU32]) }
    }
}

impl<T> From<Vec<T>> for Column<T> {
    fn from(values: Vec<T>) -> Column<T> {
        Column { values: Box::leak(values.into_boxed_slice()).into(), slab: None }
    }
}

impl<T> Default for Column<T> {
    fn default() -> Column<T> {
        Vec::new().into()
    }
}

impl<T> Drop for Column<T> {
    fn drop(&mut self) {
        if self.slab.is_none() {
            // SAFETY: see `values`.
            drop(unsafe { Box::from_raw(self.values.as_ptr()) });
        }
    }
}

impl<T> Deref for Column<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: see `values`.
        unsafe { self.values.as_ref() }
    }
}

impl<T> DerefMut for Column<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: see `values`.
        unsafe { self.values.as_mut() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Budget;

    #[test]
    fn columns_keep_their_values_apart_in_memory_and_in_files() {
        for limit in [0, 8 << 20, 1 << 30] {
            let context = Context { budget: Budget::new(limit), ..Context::default() };
            let values = |number: u32| vec![number; (number * number % 20_011) as usize];
            let mut columns = Vec::new();
            for number in 0..600 {
                let mut passing = Column::<u8>::zeroed(&context, number as usize).unwrap();
                assert!(passing.iter().all(|byte| *byte == 0));
                passing.fill(0xff);
                columns.push(Column::copied(&context, &values(number)).unwrap());
            }
            assert!((0..).zip(&columns).all(|(number, column)| column[..] == values(number)));
            assert!(columns[599].slab.is_some());
            drop(columns);
            assert_eq!(context.budget.left(), Budget::new(limit).left());
        }
    }
}
