//! A retainer, in one core or as a change.

use serde::Serialize;

use super::data_frame::FrameResult;
use super::table::LeadResult;
use crate::analysis::retainers::Retainer;
use crate::render::wording;

#[derive(Serialize)]
pub struct RetainerRow {
    pub name: String,
    pub count: i64,
    pub bytes: i64,
    pub shape: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length_before: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resident: Option<u64>,
    #[serde(flatten)]
    pub lead: LeadResult,
}

impl RetainerRow {
    pub(super) fn new(retainer: &Retainer) -> RetainerRow {
        RetainerRow {
            name: retainer.path.to_string(),
            count: retainer.amount.count,
            bytes: retainer.amount.bytes,
            shape: retainer.shape.to_string(),
            r#type: retainer.head.type_name.clone(),
            length_before: retainer.lengths.0,
            length: retainer.lengths.1,
            shared: Some(retainer.shared).filter(|bytes| *bytes != 0),
            resident: retainer.resident,
            lead: LeadResult {
                heaviest: wording::heaviest(retainer),
                frame: retainer.frame.as_ref().map(FrameResult::new),
                ..LeadResult::new(&retainer.lead, None)
            },
        }
    }
}
