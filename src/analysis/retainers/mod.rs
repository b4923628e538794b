//! What keeps memory alive, by name.

mod grow;
mod holdings;
mod moves;
mod naming;
mod points;
mod rivals;
mod sample;
mod tree;

pub use holdings::Size;
pub use points::{Point, changes, is_live, points};
pub use rivals::Rivals;
pub use tree::{Branch, Tree};

use super::paths::Paths;
use super::{Row, Table};
use crate::base::units::commas;
use crate::base::{Result, Totals};
use crate::graph::Retention;
use crate::snapshot::Snapshot;

/// The stages that say who holds what. Unlike a [`Snapshot`], threads can share them.
#[derive(Clone, Copy)]
pub struct Holders<'a> {
    pub paths: Paths<'a>,
    pub retention: &'a Retention,
}

impl Holders<'_> {
    pub fn of(snapshot: &Snapshot) -> Result<Holders<'_>> {
        Ok(Holders { paths: Paths::of(snapshot)?, retention: snapshot.retention()? })
    }

    pub fn tree(self) -> Result<Tree> {
        grow::grow(self.paths, self.retention)
    }
}

pub fn summarize(snapshot: &Snapshot) -> Result<Table> {
    Ok(table(&points(&Holders::of(snapshot)?.tree()?)))
}

fn table(points: &[Point]) -> Table {
    let row = |point: &Point| {
        let (count, bytes) = (point.amount.count.max(0) as u64, point.amount.bytes as u64);
        let mut row = Row::new(&point.text, Totals { count, bytes });
        row.notes.extend(point.kind.clone().map(|kind| ("type", kind)));
        row.notes.extend(point.lengths.1.map(|length| ("entries", commas(length))));
        row.numbers.extend(point.lengths.1.map(|length| ("length", length)));
        row.sizes.extend((point.shared > 0).then_some(("shared", point.shared as u64)));
        row
    };
    Table::new("retainer", points.iter().map(row))
}
