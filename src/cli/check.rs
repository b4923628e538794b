//! `heapcore check CORE`

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Args;

use super::{Options, Status};
use crate::analysis::leaks::{self, Suppressions};
use crate::base::{Finding, Result};
use crate::render;
use crate::repl::Console;

#[derive(Args)]
pub(super) struct Arguments {
    /// The core to check; - is standard input
    core: PathBuf,
    /// Pass if at most this much has leaked, such as 64K
    #[arg(long, value_name = "SIZE", default_value = "0")]
    max_leaked: ByteSize,
    /// Ignore leaks headed by this type or %Pattern; * stands for any text; may be repeated
    #[arg(long, value_name = "TYPE")]
    suppress: Vec<String>,
    /// Ignore leaks headed by a block of this usable size, in decimal or 0x...; may be repeated
    #[arg(long, value_name = "BYTES", value_parser = parse_number)]
    suppress_size: Vec<u64>,
}

fn parse_number(text: &str) -> Result<u64, std::num::ParseIntError> {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16))
}

pub(super) fn run(
    arguments: &Arguments,
    options: &Options,
    console: &mut Console,
) -> Result<Status> {
    let snapshot = options.open(&arguments.core)?;
    let suppressions =
        Suppressions { types: arguments.suppress.clone(), sizes: arguments.suppress_size.clone() };
    let check = leaks::check(&snapshot, &suppressions, arguments.max_leaked.as_u64())?;
    let mut findings = snapshot.findings();
    findings.retain(|finding| !matches!(finding, Finding::Corruption(_)));
    console.warn(None, &findings);
    console.show_with(|text| render::check::text(text, &check), || render::check::json(&check))?;
    Ok(if check.passes() { Status::Done } else { Status::Found })
}
