//! The tables of a Parquet export. Every row names its core, so that many can be queried as one.

use std::io::Write;
use std::time::UNIX_EPOCH;

use super::parquet::Kind::{Number, Text, Time};
use super::parquet::{Cell, Column, Schema, Writer};
use crate::allocators::{Allocator, State};
use crate::analysis::digest::{Digest, fingerprint};
use crate::analysis::retainers::{Holders, retainers};
use crate::base::Result;
use crate::base::units::hex;
use crate::graph::{AnchorKind, Graph, Node, Tier};
use crate::heap::AllocId;
use crate::objects::Hold;
use crate::snapshot::Snapshot;

/// It rises when a column goes or changes its meaning, not when one is added.
const SCHEMA_VERSION: u64 = 1;
const VERSION_KEY: &str = "heapcore.schema_version";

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

pub type Out<'w> = &'w mut dyn Write;

pub struct Tables<'a> {
    id: Cell,
    digest: &'a Digest,
    holders: Holders<'a>,
    graph: &'a Graph,
}

fn finish(table: Writer<'_>) -> Result<()> {
    Ok(table.finish(VERSION_KEY, &SCHEMA_VERSION.to_string())?)
}

impl<'a> Tables<'a> {
    pub fn new(snapshot: &'a Snapshot, digest: &'a Digest) -> Result<Tables<'a>> {
        let id = format!("{:016x}", fingerprint(&snapshot.dump)?).as_str().into();
        Ok(Tables { id, digest, holders: Holders::of(snapshot)?, graph: snapshot.graph()? })
    }

    fn address(&self, id: AllocId) -> u64 {
        self.holders.paths.image.heap.block(id).span.start
    }

    pub fn allocations(&self, out: Out<'_>) -> Result<()> {
        let (Holders { paths, retention, .. }, mut table) =
            (self.holders, Writer::new(out, &ALLOCATIONS)?);
        let (heap, ownership, labels) = (&paths.image.heap, paths.ownership, &paths.objects.labels);
        let types: Vec<Cell> =
            labels.types().iter().map(|info| info.name.as_str().into()).collect();
        let allocators = Allocator::ALL.map(|allocator| Cell::from(allocator.name()));
        let [used, free, cached, unknown] =
            ["used", "free", "threadcached", "unknown"].map(Cell::from);
        let [live, garbage, leaked] = ["live", "garbage", "leaked"].map(Cell::from);
        let address = |node: Node| Some(self.address(ownership.block(node)?));
        let progress =
            self.holders.paths.image.context().progress("writing allocations", heap.len() as u64);
        for shard in heap.shards() {
            for block in shard.blocks() {
                let node = ownership.node(block.id);
                let (state, note) = match block.state {
                    State::Used => (&used, &Cell::Null),
                    State::Free => (&free, &Cell::Null),
                    State::Cached => (&free, &cached),
                    State::Unknown => (&used, &unknown),
                };
                let reachability = node.map(|node| match ownership.tier(node) {
                    Tier::Leaked => leaked.clone(),
                    Tier::Garbage => garbage.clone(),
                    _ => live.clone(),
                });
                table.push([
                    self.id.clone(),
                    block.span.start.into(),
                    block.span.len().into(),
                    state.clone(),
                    note.clone(),
                    allocators[block.allocator as usize].clone(),
                    node.map(|_| types[labels.type_of(block.id).index()].clone()).into(),
                    reachability.into(),
                    node.map(|node| retention.retained(node).bytes).into(),
                    node.and_then(|node| address(ownership.parent(node))).into(),
                    node.and_then(|node| address(retention.dominator(node))).into(),
                ])?;
            }
            progress.advance(shard.ids().len() as u64)?;
        }
        finish(table)
    }

    pub fn references(&self, out: Out<'_>) -> Result<()> {
        let (heap, mut table) = (&self.holders.paths.image.heap, Writer::new(out, &REFERENCES)?);
        let [owning, weak, stale] = ["owning", "weak", "stale"].map(Cell::from);
        let mut push = |source: Cell, root: Cell, target, hold| {
            let hold = match hold {
                Hold::Owning | Hold::Doubtful => &owning,
                Hold::Weak => &weak,
                Hold::Stale => &stale,
            };
            table.push([self.id.clone(), source, root, self.address(target).into(), hold.clone()])
        };
        for anchor in &self.graph.anchors {
            let root = match anchor.kind {
                AnchorKind::Static => "static",
                AnchorKind::Stack => "stack",
                AnchorKind::Register => "register",
                AnchorKind::External => "external",
            };
            push(Cell::Null, root.into(), anchor.target, anchor.hold)?;
        }
        let (progress, mut row) = (
            self.holders.paths.image.context().progress("writing references", heap.len() as u64),
            Vec::new(),
        );
        for shard in heap.shards() {
            for block in shard.blocks() {
                row.extend(self.graph.edges.from(block.id).iter().map(|e| (e.block(), e.hold())));
                row.sort_unstable();
                row.dedup_by_key(|(target, _)| *target);
                for (target, hold) in row.drain(..) {
                    push(block.span.start.into(), Cell::Null, target, hold)?;
                }
            }
            progress.advance(shard.ids().len() as u64)?;
        }
        finish(table)
    }

    pub fn retainers(&self, out: Out<'_>) -> Result<()> {
        let mut table = Writer::new(out, &RETAINERS)?;
        for retainer in retainers(&self.digest.tree) {
            table.push([
                self.id.clone(),
                retainer.path.to_string().as_str().into(),
                retainer.head.type_name.as_deref().into(),
                retainer.lengths.1.into(),
                Cell::Number(retainer.amount.count),
                Cell::Number(retainer.amount.bytes),
            ])?;
        }
        finish(table)
    }

    pub fn cores(&self, out: Out<'_>) -> Result<()> {
        let (Digest { identity, footprint, .. }, mut table) =
            (self.digest, Writer::new(out, &CORES)?);
        let modified = identity.modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        table.push([
            self.id.clone(),
            SCHEMA_VERSION.into(),
            identity.name().as_str().into(),
            modified.map(|age| age.as_millis() as u64).into(),
            identity.program.as_str().into(),
            identity.build_id.as_deref().map(hex).as_deref().into(),
            identity.pid.map(u64::from).into(),
            footprint.writable.bytes.into(),
            footprint.blocks.used().totals.bytes.into(),
            footprint.blocks.free().totals.bytes.into(),
        ])?;
        finish(table)
    }
}
