//! The tables of a Parquet export or an Arrow stream. Every row names its core, so that many can be
//! queried as one.

use std::io::Write;
use std::ops::Range;
use std::time::UNIX_EPOCH;

use super::parquet::Writer;
use super::schema::Kind::{Number, Text, Time};
use super::schema::{Cell, Column, Schema};
use crate::allocators::State;
use crate::analysis::digest::{Digest, fingerprint};
use crate::analysis::retainers::{Holders, retainers};
use crate::base::Result;
use crate::base::units::hex;
use crate::graph::{AnchorKind, Node, Tier};
use crate::heap::{AllocId, Shard};
use crate::objects::Hold;
use crate::render::escape;
use crate::snapshot::Snapshot;

/// It rises when a column goes or changes its meaning, not when one is added.
pub const SCHEMA_VERSION: u64 = 1;
pub const VERSION_KEY: &str = "heapcore.schema_version";

const ALLOCATIONS: Schema = Schema {
    name: "allocations",
    columns: &[
        Column::required("core_id", Text),
        Column::required("address", Number),
        Column::required("size", Number),
        Column::required("state", Text),
        Column::optional("note", Text),
        Column::required("allocator", Text),
        Column::optional("type", Text),
        Column::optional("reachability", Text),
        Column::optional("retained_bytes", Number),
        Column::optional("owner", Number),
        Column::optional("dominator", Number),
    ],
};

const REFERENCES: Schema = Schema {
    name: "references",
    columns: &[
        Column::required("core_id", Text),
        Column::optional("source", Number),
        Column::optional("root", Text),
        Column::required("target", Number),
        Column::required("hold", Text),
    ],
};

const RETAINERS: Schema = Schema {
    name: "retainers",
    columns: &[
        Column::required("core_id", Text),
        Column::required("path", Text),
        Column::optional("type", Text),
        Column::optional("entries", Number),
        Column::required("blocks", Number),
        Column::required("bytes", Number),
    ],
};

const CORES: Schema = Schema {
    name: "cores",
    columns: &[
        Column::required("core_id", Text),
        Column::required("schema_version", Number),
        Column::required("file", Text),
        Column::optional("modified", Time),
        Column::required("program", Text),
        Column::optional("build_id", Text),
        Column::optional("pid", Number),
        Column::required("writable_bytes", Number),
        Column::required("used_bytes", Number),
        Column::required("free_bytes", Number),
    ],
};

#[derive(Clone, Copy)]
pub enum Table {
    Allocations,
    References,
    Retainers,
    Cores,
}

impl Table {
    pub const ALL: [Table; 4] =
        [Table::Allocations, Table::References, Table::Retainers, Table::Cores];

    pub fn schema(self) -> &'static Schema {
        [&ALLOCATIONS, &REFERENCES, &RETAINERS, &CORES][self as usize]
    }
}

/// It is given each row.
pub type Sink<'s> = &'s mut dyn FnMut(&[Cell<'_>]) -> Result<()>;

/// Some consecutive rows of a table. Parts can be made side by side.
#[derive(Clone)]
pub enum Part {
    /// These two are of the blocks in some of the heap's runs.
    Allocations(Range<usize>),
    Edges(Range<usize>),
    Anchors,
    Retainers,
    Core,
}

/// What the rows need beside the core's stages.
pub struct Tables {
    id: String,
    type_names: Vec<String>,
}

impl Tables {
    pub fn new(snapshot: &Snapshot) -> Result<Tables> {
        let types = Holders::of(snapshot)?.paths.objects.labels.types().iter();
        Ok(Tables {
            id: format!("{:016x}", fingerprint(&snapshot.dump)?),
            type_names: types.map(|info| escape(&info.name).into()).collect(),
        })
    }

    pub fn parts(table: Table, snapshot: &Snapshot) -> Result<Vec<Part>> {
        let shards = snapshot.heap()?.shards().into_iter().scan(0, |next, shard| {
            let first = std::mem::replace(next, *next + shard.runs.len());
            Some(first..*next)
        });
        Ok(match table {
            Table::Allocations => shards.map(Part::Allocations).collect(),
            Table::References => {
                [Part::Anchors].into_iter().chain(shards.map(Part::Edges)).collect()
            }
            Table::Retainers => vec![Part::Retainers],
            Table::Cores => vec![Part::Core],
        })
    }

    pub fn write_parquet(
        &self,
        table: Table,
        snapshot: &Snapshot,
        digest: &Digest,
        out: &mut dyn Write,
    ) -> Result<()> {
        let (parts, mut file) =
            (Tables::parts(table, snapshot)?, Writer::new(out, table.schema())?);
        let progress = snapshot.dump.context.progress("writing rows", parts.len() as u64);
        for part in parts {
            self.rows(part, Holders::of(snapshot)?, Some(digest), &mut |row| Ok(file.push(row)?))?;
            progress.advance(1)?;
        }
        Ok(file.finish(VERSION_KEY, &SCHEMA_VERSION.to_string())?)
    }

    /// Only retainers and cores come from the digest.
    pub fn rows(
        &self,
        part: Part,
        holders: Holders<'_>,
        digest: Option<&Digest>,
        sink: Sink<'_>,
    ) -> Result<()> {
        let shard = |runs| Shard { runs: &holders.paths.image.heap.runs()[runs] };
        match part {
            Part::Allocations(runs) => self.allocations(holders, shard(runs), sink),
            Part::Edges(runs) => self.edges(holders, shard(runs), sink),
            Part::Anchors => self.anchors(holders, sink),
            Part::Retainers => digest.map_or(Ok(()), |it| self.retainers(it, sink)),
            Part::Core => digest.map_or(Ok(()), |it| self.core(it, sink)),
        }
    }

    fn allocations(&self, holders: Holders<'_>, shard: Shard<'_>, sink: Sink<'_>) -> Result<()> {
        let Holders { paths, retention, .. } = holders;
        let (ownership, labels) = (paths.ownership, &paths.objects.labels);
        let address_of = |node: Node| Some(address(holders, ownership.block(node)?));
        shard.blocks().try_for_each(|block| {
            let node = ownership.node(block.id);
            let (state, note) = match block.state {
                State::Used => ("used", None),
                State::Free => ("free", None),
                State::Cached => ("free", Some("threadcached")),
                State::Unknown => ("used", Some("unknown")),
            };
            let reachability = node.map(|node| match ownership.tier(node) {
                Tier::Leaked => "leaked",
                Tier::Garbage => "garbage",
                _ => "live",
            });
            let (owner, dominator) =
                node.map(|node| (ownership.parent(node), ownership.dominator(node))).unzip();
            let owner_address = owner.and_then(address_of);
            sink(&[
                Cell::Text(&self.id),
                block.span.start.into(),
                block.span.len().into(),
                Cell::Text(state),
                note.map(Cell::Text).into(),
                Cell::Text(block.allocator.name()),
                node.map(|_| Cell::Text(&self.type_names[labels.type_of(block.id).index()])).into(),
                reachability.map(Cell::Text).into(),
                node.map(|node| retention.retained(node).bytes).into(),
                owner_address.into(),
                if dominator == owner { owner_address } else { dominator.and_then(address_of) }
                    .into(),
            ])
        })
    }

    fn anchors(&self, holders: Holders<'_>, sink: Sink<'_>) -> Result<()> {
        holders.graph.anchors.iter().try_for_each(|anchor| {
            let root = Cell::Text(match anchor.kind {
                AnchorKind::Static => "static",
                AnchorKind::Stack => "stack",
                AnchorKind::Register => "register",
                AnchorKind::External => "external",
            });
            let target = address(holders, anchor.target).into();
            sink(&[Cell::Text(&self.id), Cell::Null, root, target, hold_cell(anchor.hold)])
        })
    }

    fn edges(&self, holders: Holders<'_>, shard: Shard<'_>, sink: Sink<'_>) -> Result<()> {
        let mut row = Vec::new();
        shard.blocks().try_for_each(|block| {
            row.extend(holders.graph.edges.from(block.id).iter().map(|it| (it.block(), it.hold())));
            row.sort_unstable();
            row.dedup_by_key(|(target, _)| *target);
            row.drain(..).try_for_each(|(target, hold)| {
                let (source, target) = (block.span.start.into(), address(holders, target).into());
                sink(&[Cell::Text(&self.id), source, Cell::Null, target, hold_cell(hold)])
            })
        })
    }

    fn retainers(&self, digest: &Digest, sink: Sink<'_>) -> Result<()> {
        retainers(&digest.tree).into_iter().try_for_each(|retainer| {
            let type_name = retainer.head.type_name.as_deref().map(escape);
            sink(&[
                Cell::Text(&self.id),
                Cell::Text(&escape(&retainer.path.to_string())),
                type_name.as_deref().map(Cell::Text).into(),
                retainer.lengths.1.into(),
                Cell::Number(retainer.amount.count),
                Cell::Number(retainer.amount.bytes),
            ])
        })
    }

    fn core(&self, Digest { identity, footprint, .. }: &Digest, sink: Sink<'_>) -> Result<()> {
        let modified = identity.modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        sink(&[
            Cell::Text(&self.id),
            SCHEMA_VERSION.into(),
            Cell::Text(&escape(&identity.name())),
            modified.map(|age| age.as_millis() as u64).into(),
            Cell::Text(&escape(&identity.program)),
            identity.build_id.as_deref().map(hex).as_deref().map(Cell::Text).into(),
            identity.pid.map(u64::from).into(),
            footprint.writable.bytes.into(),
            footprint.blocks.used().totals.bytes.into(),
            footprint.blocks.free().totals.bytes.into(),
        ])
    }
}

fn address(holders: Holders<'_>, id: AllocId) -> u64 {
    holders.paths.image.heap.block(id).span.start
}

fn hold_cell(hold: Hold) -> Cell<'static> {
    Cell::Text(match hold {
        Hold::Owning | Hold::Doubtful => "owning",
        Hold::Weak => "weak",
        Hold::Stale => "stale",
    })
}
