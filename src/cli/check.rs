//! `heapcore check CORE`

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Args;

use super::input::Running;
use super::{Options, Status};
use crate::analysis::gate;
use crate::analysis::leaks::{self, Suppressions};
use crate::base::{Caveat, Result};
use crate::render::results::CheckResult;
use crate::render::wording;
use crate::repl::Console;

#[derive(Args)]
pub(super) struct Arguments {
    /// The core to check; - is standard input
    #[arg(required_unless_present = "pid", conflicts_with = "pid")]
    core: Option<PathBuf>,
    #[command(flatten)]
    running: Running,
    /// Pass if at most this much has leaked, such as 64K
    #[arg(long, value_name = "SIZE", default_value = "0")]
    max_leaked: ByteSize,
    /// Ignore leaks headed by this type or %Pattern; * stands for any text; may be repeated
    #[arg(long, value_name = "TYPE")]
    suppress: Vec<String>,
    /// Ignore leaks headed by a block of this usable size, in decimal or 0x...; may be repeated
    #[arg(long, value_name = "BYTES", value_parser = parse_number)]
    suppress_size: Vec<u64>,
    /// Exit 0 rather than 2 if nothing is found in a core that is cut short or not all decoded
    #[arg(long)]
    allow_incomplete: bool,
    /// Show samples of what leaked, which may hold secrets
    #[arg(long)]
    include_values: bool,
}

fn parse_number(text: &str) -> Result<u64, std::num::ParseIntError> {
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16))
}

pub(super) fn run(
    arguments: &Arguments,
    options: &Options,
    console: &mut Console,
) -> Result<Status> {
    let snapshot = options.open_one(arguments.core.as_ref(), &arguments.running, console)?;
    let suppressions =
        Suppressions { types: arguments.suppress.clone(), sizes: arguments.suppress_size.clone() };
    let check = leaks::check(
        &snapshot,
        &suppressions,
        arguments.max_leaked.as_u64(),
        arguments.include_values,
    )?;
    let mut caveats = snapshot.caveats();
    caveats.retain(|caveat| !matches!(caveat, Caveat::Corruption(_)));
    console.warn(None, &caveats);
    console.say(None, gate::unchecked(snapshot.image()?).iter().map(wording::unchecked));
    let outcome = check.outcome(arguments.allow_incomplete);
    console.show_with(|text| text.check(&check, outcome), || CheckResult::new(&check, outcome))?;
    Ok(outcome.into())
}
