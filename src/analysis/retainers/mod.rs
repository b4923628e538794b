//! What keeps memory alive, by name: `build` makes a bounded tree, and `choose` picks its rows.

mod build;
mod children;
mod choose;
mod holders;
mod holdings;
mod links;
mod moves;
mod pairs;
pub(super) mod policy;
mod retainer;
mod rivals;
mod sample;
mod tree;
mod witnesses;

pub use choose::{changes, retainers};
pub use holders::{Holders, Weighed};
pub use retainer::{Heaviest, Retainer};
pub use tree::{Branch, Tree};

use super::leads::Lead;
use super::{Row, Subject, Table, Topic};
use crate::base::Totals;

pub fn table(tree: &Tree) -> Table {
    let row = |Retainer { path, head, amount, shared, resident, lengths, frame, lead, .. }| {
        let totals = Totals { count: amount.count.max(0) as u64, bytes: amount.bytes as u64 };
        let mut row = Row::new(Subject::Retainer(path), totals);
        (row.details.type_name, row.details.length) = (head.type_name, lengths.1);
        row.details.shared = (shared > 0).then_some(shared as u64);
        (row.details.frame, row.details.resident) = (frame, resident);
        row.details.lead = Lead { samples: Vec::new(), ..lead };
        row
    };
    Table::new(Topic::Retainers, retainers(tree).into_iter().map(row))
}
