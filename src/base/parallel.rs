//! Work on rayon's pool. Each use of its iterators is compiled anew and slows the build, so
//! items that are worth a task each come through here and share one copy.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::Result;

const MOST_SHARES: usize = 128;

enum Slot<T, R> {
    Waiting(T),
    Taken,
    Done(R),
}

/// The results are in the order of the items.
pub fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    try_map(items, |item| Ok(work(item))).unwrap_or_default()
}

pub fn flat_map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Vec<R> + Sync,
) -> Vec<R> {
    let mut all = Vec::new();
    map(items, work).iter_mut().for_each(|part| all.append(part));
    all
}

/// As [`map`], but no item is begun after one has failed.
pub fn try_map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let slots: Vec<_> = items.into_iter().map(|item| Mutex::new(Slot::Waiting(item))).collect();
    each_index(slots.len(), &|index| {
        let mut slot = slots[index].lock().unwrap_or_else(PoisonError::into_inner);
        if let Slot::Waiting(item) = std::mem::replace(&mut *slot, Slot::Taken) {
            *slot = Slot::Done(work(item)?);
        }
        Ok(())
    })?;
    let mut results = Vec::with_capacity(slots.len());
    for slot in slots {
        if let Ok(Slot::Done(result)) = slot.into_inner() {
            results.push(result);
        }
    }
    Ok(results)
}

fn each_index(count: usize, work: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
    (0..count).into_par_iter().with_max_len(count.div_ceil(MOST_SHARES).max(1)).try_for_each(work)
}

/// Cuts many small items into enough tasks to keep all threads busy.
pub fn shares<T>(items: &[T]) -> std::slice::Chunks<'_, T> {
    items.chunks(items.len().div_ceil(MOST_SHARES).max(1))
}

/// As [`rayon::join`].
pub fn join<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    let (mut tasks, mut results) = ((Some(first), Some(second)), (None, None));
    run_both(&mut || results.0 = tasks.0.take().map(|task| task()), &mut || {
        results.1 = tasks.1.take().map(|task| task())
    });
    results.0.zip(results.1).expect("both have run")
}

/// Runs `work` on a thread of the pool, from where many short parallel steps are quicker to start.
pub fn inside<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    join(work, || ()).0
}

fn run_both(first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
    rayon::join(first, second);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Error;

    #[test]
    fn results_keep_the_order_of_their_items_and_a_failure_is_passed_on() {
        let numbers: Vec<u64> = (0..1000).collect();
        assert_eq!(map(shares(&numbers), <[u64]>::to_vec).concat(), numbers);
        let unless_700 = |n| if n == 700 { Err(Error::command("700")) } else { Ok(n) };
        assert_eq!(try_map(0..700, unless_700).unwrap(), numbers[..700]);
        assert_eq!(try_map(0..1000, unless_700).unwrap_err().to_string(), "700");
    }
}
