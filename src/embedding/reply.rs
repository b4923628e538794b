//! A result in both of the forms that the command line prints.

use serde::Serialize;
use serde_json::Value;

use crate::base::Result;
use crate::render::{Text, json};

#[derive(Serialize)]
pub struct Reply {
    pub json: Value,
    pub text: String,
}

impl Reply {
    pub(super) fn new(
        result: impl Serialize,
        warnings: &[String],
        write: impl FnOnce(&mut Text<'_>) -> Result<()>,
    ) -> Result<Reply> {
        Ok(Reply { json: json::value(result, warnings)?, text: Text::to_string(write)? })
    }
}
