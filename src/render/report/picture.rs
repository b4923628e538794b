//! The data of the picture of what holds memory.

use serde::Serialize;

use crate::analysis::retainers::{Branch, Tree};
use crate::graph::Tier;
use crate::render::results::LeadResult;

#[derive(Serialize)]
pub struct PictureData<'a> {
    device: Option<&'a str>,
    /// Each comes after its parent and names it, so that any start of the list is a tree.
    branches: Vec<BranchData<'a>>,
}

#[derive(Serialize)]
struct BranchData<'a> {
    parent: usize,
    step: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    r#type: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    mixed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    estimated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    length: Option<u64>,
    tone: &'static str,
    members: u64,
    count: u64,
    bytes: u64,
    retained: u64,
    #[serde(flatten)]
    lead: LeadResult,
}

impl<'a> PictureData<'a> {
    pub fn new(device: Option<&'a str>, tree: &'a Tree) -> PictureData<'a> {
        let branches = tree.branches.iter().zip(tree.parents());
        PictureData { device, branches: branches.map(branch).collect() }
    }
}

fn branch((branch, parent): (&Branch, usize)) -> BranchData<'_> {
    // A root that is no variable has blocks of many types.
    let is_one_thing = !branch.shape.hops.is_empty() || branch.shape.root.is_specific();
    BranchData {
        parent,
        step: branch.shape.tip().to_string(),
        r#type: branch.type_name.as_deref().filter(|_| is_one_thing),
        mixed: branch.is_mixed,
        estimated: branch.is_estimate,
        length: branch.length.filter(|_| is_one_thing && branch.is_one()),
        tone: match branch.tier {
            Tier::Leaked => "leaked",
            Tier::HeldByLeaks => "held",
            Tier::Garbage => "garbage",
            _ => "live",
        },
        members: branch.members,
        count: branch.size.held.count,
        bytes: branch.size.held.bytes,
        retained: branch.size.retained.bytes,
        lead: LeadResult::new(&branch.clues.lead(None, branch.size.held.bytes as i64), None),
    }
}
