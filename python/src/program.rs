//! The `heapcore` command.

use std::ffi::OsString;
use std::io::Write;

use heapcore::embedding;
use pyo3::prelude::*;

use crate::cores::Options;

/// Returns the exit status. The interpreter should do nothing after it but end.
#[pyfunction]
pub fn main(arguments: Vec<OsString>) -> u8 {
    crate::allocator::become_the_program();
    heapcore::prepare_address_space();
    let status = embedding::run_with(arguments);
    // Rust's runtime would do this on the way out.
    let _ = std::io::stdout().flush();
    status
}

#[pyfunction]
pub fn mcp_request(arguments: Vec<OsString>) -> Option<Options> {
    let request = embedding::mcp_request(&arguments)?;
    Some((
        request.sysroots,
        request.memory_limit.map(|it| it.to_string()),
        !request.includes_values,
    ))
}
