//! A data frame in a row.

use serde::Serialize;

use crate::analysis::data_frames::FrameSummary;
use crate::render::wording;

#[derive(Clone, Serialize)]
pub struct FrameResult {
    pub shape: [u64; 2],
    /// The heaviest.
    pub columns: Vec<ColumnResult>,
    pub description: String,
}

#[derive(Clone, Serialize)]
pub struct ColumnResult {
    pub name: Option<String>,
    pub r#type: Option<String>,
    pub bytes: u64,
}

impl FrameResult {
    pub(super) fn new(frame: &FrameSummary) -> FrameResult {
        let columns = frame.heaviest.iter().map(|it| ColumnResult {
            name: it.name.as_ref().map(ToString::to_string),
            r#type: it.element_type.clone(),
            bytes: it.bytes,
        });
        FrameResult {
            shape: [frame.rows, frame.columns],
            columns: columns.collect(),
            description: wording::frame(frame),
        }
    }
}
