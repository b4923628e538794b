//! `heapcore mcp`. The server is part of the Python package, whose command asks here what was typed.

use std::path::PathBuf;

use clap::Args;

use super::{Options, Status};
use crate::base::{Error, Result};

#[derive(Args)]
pub(super) struct Arguments {
    /// Let the client see dict keys, samples, values and the command line, which may hold secrets
    #[arg(long)]
    include_values: bool,
}

pub struct McpRequest {
    pub includes_values: bool,
    pub sysroots: Vec<PathBuf>,
    pub memory_limit: Option<u64>,
}

impl Arguments {
    pub fn request(&self, options: &Options) -> McpRequest {
        McpRequest {
            includes_values: self.include_values && !options.context().hides_values,
            sysroots: options.search().sysroots,
            memory_limit: options.memory_limit.map(|it| it.as_u64()),
        }
    }
}

pub(super) fn refuse() -> Result<Status> {
    Err(Error::command(
        "this build has no MCP server; `pip install 'heapcore[mcp]'` gives a heapcore that has",
    ))
}
