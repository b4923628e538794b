//! Free memory by arena: what could go back to the system, and what keeps the rest.

mod arenas;
mod findings;
mod map;
mod pins;

use arenas::ArenaUse;
pub use map::{HeapMap, maps};

use super::finding::Finding;
use super::{Remark, Row, Subject, Table, Topic};
use crate::base::Result;
use crate::objects::{Objects, ProcessImage};
use crate::snapshot::Snapshot;

pub struct Fragmentation<'a> {
    /// By allocator and address.
    pub arenas: Vec<ArenaUse<'a>>,
    /// Weightiest first.
    pub findings: Vec<Finding>,
}

impl<'a> Fragmentation<'a> {
    pub fn new(image: &'a ProcessImage, objects: &Objects) -> Result<Fragmentation<'a>> {
        let arenas = arenas::measure(image)?;
        let findings = findings::of(image, objects, &arenas)?;
        Ok(Fragmentation { arenas, findings })
    }

    /// Of the arenas that have free memory.
    pub fn table(&self) -> Table {
        let mut table = self.table_of_all();
        table.rows.retain(|row| row.totals.count > 0);
        table
    }

    pub fn table_of_all(&self) -> Table {
        let row = |arena: &ArenaUse<'_>| {
            let mut row = Row::new(Subject::Arena(arena.name()), arena.free);
            (row.details.used, row.details.trimmable) =
                (Some(arena.used.bytes), Some(arena.trimmable));
            row
        };
        let mut table = Table::new(Topic::FreeMemory, self.arenas.iter().map(row));
        table.remarks.push(findings::summary(&self.arenas));
        table.remarks.extend(self.findings.iter().cloned().map(Remark::Finding));
        table
    }
}

pub fn summarize(snapshot: &Snapshot) -> Result<Table> {
    Ok(Fragmentation::new(snapshot.image()?, snapshot.objects()?)?.table())
}
