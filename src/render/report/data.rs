//! What the page's script is given.

use serde::Serialize;

use crate::analysis::diff::{CoreFigures, Diff};
use crate::analysis::fragmentation::HeapMap;
use crate::analysis::portrait::Portrait;
use crate::analysis::retainers::Branch;
use crate::graph::Tier;
use crate::render::results::{DiffResult, RowResult, WhyResult};
use crate::render::wording;

const ROWS_OF_A_STEP: usize = 50;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PageData<'a> {
    version: &'static str,
    has_values: bool,
    process: String,
    warnings: Vec<String>,
    why: WhyResult,
    /// Each comes after its parent and names it, so that any start of the list is a tree.
    branches: Vec<BranchData<'a>>,
    arenas: Vec<RowResult>,
    free_memory: Option<String>,
    maps: Vec<MapData<'a>>,
    cores: Vec<CoreData>,
    diff: DiffResult,
    core: String,
}

#[derive(Serialize)]
struct BranchData<'a> {
    parent: usize,
    step: String,
    r#type: Option<&'a str>,
    tier: &'static str,
    members: u64,
    count: u64,
    bytes: u64,
    retained: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MapData<'a> {
    name: String,
    used: u64,
    free: u64,
    cell_bytes: u64,
    cells: &'a [u8],
}

#[derive(Serialize)]
struct CoreData {
    name: String,
    live: u64,
    leaked: u64,
    garbage: u64,
    free: u64,
    writable: u64,
}

impl<'a> PageData<'a> {
    pub fn new(portrait: &'a Portrait, diff: &Diff, has_values: bool) -> PageData<'a> {
        let Portrait { why, tree, arenas, maps, caveats } = portrait;
        let mismatches = diff.mismatches.iter().map(wording::mismatch);
        PageData {
            version: env!("CARGO_PKG_VERSION"),
            has_values,
            process: wording::identity(&why.identity),
            warnings: caveats.iter().map(wording::caveat).chain(mismatches).collect(),
            why: WhyResult::new(why),
            branches: tree.branches.iter().zip(tree.parents()).map(branch).collect(),
            arenas: RowResult::all(arenas),
            free_memory: wording::remarks(arenas).into_iter().next(),
            maps: maps.iter().map(map).collect(),
            cores: diff.cores.iter().map(core).collect(),
            diff: DiffResult::new(diff, Some(ROWS_OF_A_STEP)),
            core: why.identity.name(),
        }
    }
}

fn branch((branch, parent): (&Branch, usize)) -> BranchData<'_> {
    BranchData {
        parent,
        step: branch.shape.tip().to_string(),
        r#type: branch.type_name.as_deref(),
        tier: match branch.tier {
            Tier::Leaked => "leaked",
            Tier::Garbage => "garbage",
            _ => "live",
        },
        members: branch.members,
        count: branch.size.held.count,
        bytes: branch.size.held.bytes,
        retained: branch.size.retained.bytes,
    }
}

fn map(HeapMap { name, used, free, cell_bytes, cells }: &HeapMap) -> MapData<'_> {
    MapData {
        name: name.to_string(),
        used: used.bytes,
        free: free.bytes,
        cell_bytes: *cell_bytes,
        cells,
    }
}

fn core(CoreFigures { identity, footprint, .. }: &CoreFigures) -> CoreData {
    let blocks = &footprint.blocks;
    CoreData {
        name: identity.name(),
        live: blocks.live.totals.bytes,
        leaked: blocks.leaked.totals.bytes,
        garbage: blocks.garbage.totals.bytes,
        free: blocks.free().totals.bytes,
        writable: footprint.writable.bytes,
    }
}
