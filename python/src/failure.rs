//! Errors as the package's exceptions.

use heapcore::Error;
use heapcore::embedding::escape;
use pyo3::{PyErr, import_exception};

import_exception!(heapcore._errors, CoreError);
import_exception!(heapcore._errors, QueryError);
import_exception!(heapcore._errors, ResourceError);
import_exception!(heapcore._errors, InternalError);

pub enum Failure {
    Error(Error),
    Panic(String),
    /// What a signal's handler raised.
    Interrupted(PyErr),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Error(error)
    }
}

impl Failure {
    /// As the command line words it. It does not need the GIL.
    pub fn message(&self) -> String {
        match self {
            Failure::Error(error) => escape(&error.to_string()).into(),
            Failure::Panic(cause) => {
                format!("heapcore has a bug; please report it: {}", escape(cause))
            }
            Failure::Interrupted(_) => "interrupted".into(),
        }
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> PyErr {
        let message = failure.message();
        match failure {
            Failure::Error(Error::File { .. }) => CoreError::new_err(message),
            Failure::Error(Error::Command(_)) => QueryError::new_err(message),
            Failure::Error(_) => ResourceError::new_err(message),
            Failure::Panic(_) => InternalError::new_err(message),
            Failure::Interrupted(error) => error,
        }
    }
}
