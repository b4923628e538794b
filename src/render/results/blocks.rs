//! Blocks, their words, and what is at an address.

use serde::Serialize;

use super::{Address, DeviceBlockResult};
use crate::allocators::State;
use crate::query::answer::{BlockReport, Place, Status, Words};
use crate::render::wording;

#[derive(Serialize)]
pub struct BlockResult {
    pub address: Address,
    pub size: u64,
    pub state: &'static str,
    pub allocator: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<Address>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub description: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub words: Vec<Address>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub annotations: Vec<AnnotationResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Address>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

#[derive(Serialize)]
pub struct AnnotationResult {
    pub annotator: &'static str,
    pub offset: u64,
    pub text: String,
}

#[derive(Serialize)]
pub struct PlaceResult {
    pub address: Address,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocation: Option<BlockResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_device: Option<DeviceBlockResult>,
}

#[derive(Serialize)]
pub struct WordsResult {
    pub address: Address,
    pub words: Vec<Address>,
    pub missing: u64,
}

impl BlockResult {
    pub fn new(report: &BlockReport<'_>) -> BlockResult {
        let BlockReport { block, status, signature, description, .. } = report;
        let type_name = description.as_ref().and_then(|it| it.type_name);
        let annotations = report.notes.iter().map(|note| AnnotationResult {
            annotator: note.annotator.name(),
            offset: note.offsets.start,
            text: wording::annotation(&note.meaning),
        });
        BlockResult {
            address: Address(block.span.start),
            size: block.span.len(),
            state: match block.state {
                State::Used => "used",
                State::Free => "free",
                State::Cached => "threadcached",
                State::Unknown => "unknown",
            },
            allocator: block.allocator.name(),
            status: (!matches!(status, Status::Used | Status::Free))
                .then(|| wording::status(*status).to_lowercase()),
            signature: signature.as_ref().map(|signature| Address(signature.address)),
            r#type: type_name.map(str::to_owned).or_else(|| signature.as_ref()?.spelling()),
            evidence: description.as_ref().and_then(|it| wording::evidence(it.evidence)),
            pattern: description.as_ref().and_then(|it| it.pattern),
            description: wording::description(report),
            words: report.words.as_ref().map(|it| WordsResult::new(it).words).unwrap_or_default(),
            annotations: annotations.collect(),
            from: report.trail.map(|trail| Address(trail.from)),
            path: report.path.as_ref().map(ToString::to_string),
        }
    }
}

impl PlaceResult {
    pub fn new(place: &Place<'_>) -> PlaceResult {
        let mut on_device = None;
        let (address, allocation, description) = match place {
            Place::OnDevice(address, block) => {
                on_device = Some(DeviceBlockResult::new(block, true));
                (*address, None, Some(format!("It is on {}.", block.device.name)))
            }
            Place::Block(address, block) => (*address, Some(BlockResult::new(block)), None),
            Place::Other(it) => (it.address, None, Some(format!("It {}.", wording::location(it)))),
        };
        PlaceResult { address: Address(address), allocation, description, on_device }
    }
}

impl WordsResult {
    pub fn new(Words { view, missing, .. }: &Words<'_>) -> WordsResult {
        let starts = (view.start..view.span().end).step_by(view.word_size as usize);
        let words = starts.filter_map(|at| view.word(at)).map(Address).collect();
        WordsResult { address: Address(view.start), words, missing: *missing }
    }
}
