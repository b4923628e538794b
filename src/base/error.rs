//! What stops a command. Each message names the cause and, where there is one, the mend.

use std::io;
use std::path::{Path, PathBuf};

/// The result of anything in heapcore that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a core could not be opened or a command could not run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file is missing, unreadable, unwritable or not what it should be.
    #[error("{}: {problem}", path.display())]
    File {
        /// The file as the user named it.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// A command is malformed, or asks for something that this core cannot give.
    #[error("{0}")]
    Command(String),
    /// Memory or temporary disk space ran out, or the system refused a request.
    #[error("{0}")]
    Resource(String),
    /// Results could not be written.
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
    /// The user pressed Ctrl-C.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    pub(crate) fn file(path: &Path, problem: impl ToString) -> Error {
        Error::File { path: path.to_owned(), problem: problem.to_string() }
    }

    pub(crate) fn command(problem: impl ToString) -> Error {
        Error::Command(problem.to_string())
    }
}
