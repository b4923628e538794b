//! What the page's script is given.

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::growth::GrowthData;
use super::picture::PictureData;
use crate::analysis::diff::Diff;
use crate::analysis::family::{FamilyWhy, Group};
use crate::analysis::fragmentation::HeapMap;
use crate::analysis::portrait::{Diagnosis, Portrait};
use crate::base::Totals;
use crate::render::results::{FamilyResult, RowResult, TableResult, WhyResult};
use crate::render::wording;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PageData<'a> {
    version: &'static str,
    has_values: bool,
    has_residency: bool,
    /// Of the last core.
    is_reliable: bool,
    core: String,
    process: String,
    warnings: Vec<&'a String>,
    why: DiagnosisData,
    cgroup: Option<String>,
    typed: Option<String>,
    growth: Option<GrowthData>,
    /// The host's first.
    pictures: Vec<PictureData<'a>>,
    leaks: TableResult,
    tasks: Vec<RowResult>,
    mappings: Vec<RowResult>,
    arenas: Vec<ArenaData>,
    free_memory: Option<String>,
    maps: Vec<MapData<'a>>,
    unmapped: Totals,
}

#[derive(Serialize)]
#[serde(untagged)]
enum DiagnosisData {
    Process(Box<WhyResult>),
    Family {
        #[serde(flatten)]
        result: Box<FamilyResult>,
        /// One for each group.
        captions: Vec<GroupCaption>,
    },
}

#[derive(Serialize)]
struct GroupCaption {
    pid: u32,
    program: String,
    /// If that was looked into.
    spokesman: Option<String>,
}

#[derive(Serialize)]
struct ArenaData {
    name: String,
    /// The used and the free together.
    bytes: u64,
    used: u64,
    free: u64,
    trimmable: Option<u64>,
}

#[derive(Serialize)]
struct MapData<'a> {
    name: String,
    used: u64,
    free: u64,
    cells: &'a [u8],
}

impl<'a> PageData<'a> {
    pub fn new(
        portrait: &'a Portrait,
        diff: &Diff,
        warnings: &'a [String],
        has_values: bool,
    ) -> PageData<'a> {
        let (why, interior) = (portrait.why(), &portrait.interior);
        let (diagnosis, in_no_file) = match &portrait.diagnosis {
            Diagnosis::Process(why) => (
                DiagnosisData::Process(Box::new(WhyResult::new(why))),
                why.charge.as_ref().map_or(0, |it| it.in_no_file()),
            ),
            Diagnosis::Family(why) => (
                family(why),
                why.members.iter().map(|it| it.charge.in_no_file()).fold(0, u64::saturating_add),
            ),
        };
        let devices = interior.device_trees.iter().map(|(name, tree)| (Some(name.as_str()), tree));
        let trees = [(None, &interior.tree)].into_iter().chain(devices);
        let mut seen = FxHashSet::default();
        PageData {
            version: env!("CARGO_PKG_VERSION"),
            has_values,
            has_residency: why.conclusion.has_residency,
            is_reliable: diff.cores.last().is_some_and(|it| it.soundness.is_reliable),
            core: diff.cores.last().map_or(&why.identity, |it| &it.identity).name(),
            process: wording::identity(&why.identity),
            warnings: warnings.iter().filter(|it| seen.insert(*it)).collect(),
            why: diagnosis,
            cgroup: why.charge.as_ref().and_then(|it| wording::cgroup(&it.cgroup?, in_no_file)),
            typed: wording::typed_share(&why.typed),
            growth: GrowthData::new(diff),
            pictures: trees.map(|(device, tree)| PictureData::new(device, tree)).collect(),
            leaks: TableResult::new(&interior.leaks, None),
            tasks: RowResult::all(&interior.tasks),
            mappings: RowResult::all(&interior.mappings),
            arenas: RowResult::all(&interior.arenas).into_iter().map(arena).collect(),
            free_memory: wording::remarks(&interior.arenas).into_iter().next(),
            maps: interior.maps.iter().map(map).collect(),
            unmapped: interior.unmapped,
        }
    }
}

fn family(why: &FamilyWhy) -> DiagnosisData {
    let caption = |Group { members, spokesman, .. }: &Group| {
        let (pid, is_seen) =
            (why.members[*spokesman].pid(), why.leaks.iter().any(|it| it.0 == *spokesman));
        GroupCaption {
            pid,
            program: wording::member(&why.members[*spokesman]).into(),
            spokesman: is_seen.then(|| wording::spokesman(pid, members.len())),
        }
    };
    let captions = why.groups.iter().map(caption).collect();
    DiagnosisData::Family { result: Box::new(FamilyResult::new(why)), captions }
}

fn arena(RowResult { name, bytes: free, used, trimmable, .. }: RowResult) -> ArenaData {
    let used = used.unwrap_or(0);
    ArenaData { name, bytes: used.saturating_add(free), used, free, trimmable }
}

fn map(HeapMap { name, used, free, cells }: &HeapMap) -> MapData<'_> {
    MapData { name: name.to_string(), used: used.bytes, free: free.bytes, cells }
}
