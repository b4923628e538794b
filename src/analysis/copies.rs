//! Copied bytes by variable and by cause.

use std::cmp::Reverse;

use crate::analysis::paths::Path;
use crate::base::Order;
use crate::notation::Language;

/// Any forked interpreter copies a few megabytes of its own. So copies are worth a word only if one
/// place has so much for each process, or if all have so much.
const SMALLEST_IN_ONE_PLACE: u64 = 1 << 20;
const SMALLEST_SPREAD: u64 = 16 << 20;
/// What a long watch adds up stays within so many rows.
const MOST_ROWS: usize = 1000;
/// A further cause is told from this share on.
const SHARE_OF_A_CAUSE: u64 = 5;
/// One place speaks for the copies from this share of them.
const SHARE_OF_A_PLACE: u64 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyCause {
    /// Nothing changed but reference counts, which may have gone up and down again.
    Counts,
    Collector,
    Writes,
}

impl CopyCause {
    pub const ALL: [CopyCause; 3] = [CopyCause::Counts, CopyCause::Collector, CopyCause::Writes];
}

#[derive(Clone, Debug)]
pub struct CopiedRow {
    /// A shape. `None` for the free blocks on copied pages.
    pub place: Option<Path>,
    pub type_name: Option<String>,
    pub length: Option<u64>,
    pub language: &'static Language,
    pub blocks: u64,
    /// In the order of [`CopyCause::ALL`].
    pub by_cause: [u64; 3],
}

impl CopiedRow {
    pub fn bytes(&self) -> u64 {
        self.by_cause.into_iter().fold(0, u64::saturating_add)
    }

    /// The large ones, largest first. There is at least one.
    pub fn causes(&self) -> Vec<(CopyCause, u64)> {
        let mut causes: Vec<_> = CopyCause::ALL.into_iter().zip(self.by_cause).collect();
        causes.order_by_key(|(_, bytes)| Reverse(*bytes));
        causes.retain(|(_, bytes)| *bytes >= self.bytes() / SHARE_OF_A_CAUSE);
        causes
    }
}

#[derive(Clone, Debug, Default)]
pub struct Copies {
    /// Largest first, and each place once.
    pub rows: Vec<CopiedRow>,
}

impl Copies {
    pub fn bytes(&self) -> u64 {
        self.rows.iter().map(CopiedRow::bytes).fold(0, u64::saturating_add)
    }

    pub fn add(&mut self, rows: impl IntoIterator<Item = CopiedRow>) {
        self.rows.extend(rows);
        self.rows.order_by(|a, b| a.place.cmp(&b.place));
        self.rows.dedup_by(|next, kept| {
            let is_same = next.place == kept.place;
            if is_same {
                let parts = kept.by_cause.iter_mut().zip(next.by_cause);
                parts.for_each(|(sum, part)| *sum = sum.saturating_add(part));
                kept.blocks = kept.blocks.saturating_add(next.blocks);
            }
            is_same
        });
        self.rows.retain(|row| row.bytes() > 0);
        self.rows.order_by_key(|row| Reverse(row.bytes()));
        self.rows.truncate(MOST_ROWS);
    }

    /// What was copied since `earlier`.
    pub fn since(&self, earlier: &Copies) -> Copies {
        let mut more = Copies::default();
        more.add(self.rows.iter().cloned().map(|mut row| {
            if let Some(before) = earlier.rows.iter().find(|it| it.place == row.place) {
                // A page may have another cause by now, which is no new copy.
                let mut left = row.bytes().saturating_sub(before.bytes());
                for (now, then) in row.by_cause.iter_mut().zip(before.by_cause) {
                    *now = now.saturating_sub(then).min(left);
                    left -= *now;
                }
                row.blocks = row.blocks.saturating_sub(before.blocks);
            }
            row
        }));
        // Nor is a variable that has a new name.
        if self.bytes().saturating_sub(earlier.bytes()) < more.bytes() / 2 {
            more.rows.clear();
        }
        more
    }

    pub fn is_notable(&self, processes: usize) -> bool {
        let each = |bytes: u64| bytes / processes.max(1) as u64;
        let largest = self.rows.iter().find(|row| row.place.is_some()).map_or(0, CopiedRow::bytes);
        each(largest) >= SMALLEST_IN_ONE_PLACE && largest >= self.bytes() / SHARE_OF_A_PLACE
            || each(self.bytes()) >= SMALLEST_SPREAD
    }

    pub fn largest_place(&self) -> Option<Path> {
        self.leaders().into_iter().next()?.place
    }

    /// The places that have much of it. If there are none, one row for all, which has no place.
    pub fn leaders(&self) -> Vec<CopiedRow> {
        let least = self.bytes() / SHARE_OF_A_PLACE;
        let large = self.rows.iter().filter(|row| row.place.is_some() && row.bytes() >= least);
        let large: Vec<CopiedRow> = large.cloned().collect();
        if !large.is_empty() {
            return large;
        }
        // Only a language with counts or a collector has advice of its own.
        let managed = self.rows.iter().max_by_key(|row| row.bytes() - row.by_cause[2]);
        let mut all = Copies::default();
        all.add(self.rows.iter().map(|row| CopiedRow {
            place: None,
            type_name: None,
            length: None,
            language: managed.unwrap_or(row).language,
            ..*row
        }));
        all.rows
    }
}
