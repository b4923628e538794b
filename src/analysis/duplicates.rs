//! Equal immutable values, as the runtimes' models find them.

use super::{Row, Subject, Table, Topic};
use crate::base::{Result, Totals};
use crate::snapshot::Snapshot;

pub fn summarize(snapshot: &Snapshot) -> Result<Table> {
    let (objects, mut rows) = (snapshot.objects()?, Vec::new());
    for (_, model) in objects.offering(|it| it.duplicates) {
        rows.extend(model.duplicates(&objects.labels)?.into_iter().map(|same| {
            Row::new(
                Subject::Value(same.preview),
                Totals { count: same.copies, bytes: same.wasted },
            )
        }));
    }
    Ok(Table::new(Topic::Duplicates, rows))
}
