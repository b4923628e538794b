//! The rows of an export's table, a few parts at a time.

use super::Opened;
use crate::analysis::digest::Digest;
use crate::analysis::retainers::Holders;
use crate::base::{Result, parallel};
use crate::render::export::fleet::{Part, Sink, Table, Tables};

/// It belongs to the core that it was made of.
pub struct Rows {
    pub table: Table,
    pub parts: Vec<Part>,
    tables: Tables,
    digest: Option<Digest>,
}

/// Gives a sink the rows of one part.
pub type Feed<'f> = &'f dyn Fn(Sink<'_>) -> Result<()>;

impl Rows {
    /// Runs all the analyses that the rows need.
    pub fn new(core: &Opened, table: Table) -> Result<Rows> {
        core.with(|snapshot| {
            let digest =
                matches!(table, Table::Retainers | Table::Cores).then(|| Digest::new(snapshot));
            let (tables, parts) = (Tables::new(snapshot)?, Tables::parts(table, snapshot)?);
            Ok(Rows { table, parts, tables, digest: digest.transpose()? })
        })
    }

    /// What `make` makes of each of `parts`, side by side.
    pub fn map<T: Send>(
        &self,
        core: &Opened,
        parts: &[Part],
        make: impl Fn(Feed<'_>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        core.with(|snapshot| {
            let (holders, digest) = (Holders::of(snapshot)?, self.digest.as_ref());
            parallel::try_map(parts, |part| {
                make(&|sink| self.tables.rows(part.clone(), holders, digest, sink))
            })
        })
    }
}
