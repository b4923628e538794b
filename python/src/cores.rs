//! Open cores, and the questions about them.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use heapcore::embedding::{self, Budgets, Input, Limits, Opened, Settings};
use heapcore::{Cancellation, Error};
use pyo3::prelude::*;
use serde::Serialize;

use crate::allocator;
use crate::failure::Failure;
use crate::work::Job;

/// The sysroots, the memory limit, and whether values are hidden.
pub type Options = (Vec<PathBuf>, Option<String>, bool);

pub fn settings((sysroots, memory_limit, hides_values): Options) -> Settings {
    Settings { sysroots, memory_limit, hides_values }
}

/// The fields of [`Limits`].
type Bounds = (usize, u64, bool);

fn limits((items, words, cuts): Bounds) -> Limits {
    Limits { items, words, cuts }
}

/// Runs a job, and gives its result as dicts and lists.
fn plain<'py, T: Serialize + Send + 'static>(
    py: Python<'py>,
    job: Job,
    work: impl Fn(&Cancellation) -> heapcore::Result<T> + Send + 'static,
) -> PyResult<Bound<'py, PyAny>> {
    Ok(pythonize::pythonize(py, &job.run(Some(py), work)?)?)
}

#[pyclass(frozen, module = "heapcore._native")]
pub struct Core(Mutex<Option<Arc<Opened>>>);

impl Core {
    pub fn of(opened: Opened) -> Core {
        Core(Mutex::new(Some(Arc::new(opened))))
    }

    pub fn opened(&self) -> Result<Arc<Opened>, Failure> {
        let opened = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        Ok(opened.ok_or_else(|| Error::Command("this core is closed; open it again".into()))?)
    }

    fn ask<'py, T: Serialize + Send + 'static>(
        &self,
        py: Python<'py>,
        question: impl Fn(&Opened) -> heapcore::Result<T> + Send + 'static,
    ) -> PyResult<Bound<'py, PyAny>> {
        let opened = self.opened()?;
        plain(py, Job::on(&opened), move |_| question(&opened))
    }
}

#[pymethods]
impl Core {
    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf, options: Options) -> PyResult<Core> {
        let settings = settings(options);
        Ok(Core::of(Job::default().run(Some(py), move |it| Opened::open(&path, &settings, it))?))
    }

    /// Calls that are under way keep it open until they end.
    fn close(&self) {
        let opened = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        drop(opened);
        allocator::trim();
    }

    fn name(&self) -> PyResult<String> {
        Ok(self.opened()?.path().display().to_string())
    }

    fn process(&self) -> PyResult<String> {
        Ok(embedding::escape(&self.opened()?.process()).into())
    }

    fn warnings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.ask(py, Opened::warnings)
    }

    fn why<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.ask(py, Opened::why)
    }

    fn check<'py>(
        &self,
        py: Python<'py>,
        max_leaked: String,
        suppress: Vec<String>,
        allow_incomplete: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.ask(py, move |it| it.check(&max_leaked, suppress.clone(), allow_incomplete))
    }

    fn query<'py>(
        &self,
        py: Python<'py>,
        command: String,
        bounds: Bounds,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.ask(py, move |it| it.query(&command, limits(bounds)))
    }

    fn text<'py>(
        &self,
        py: Python<'py>,
        command: String,
        bounds: Bounds,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.ask(py, move |it| it.query_text(&command, limits(bounds)))
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        self.close();
    }
}

#[derive(FromPyObject)]
pub enum CoreOrPath {
    Core(Py<Core>),
    Path(PathBuf),
}

#[pyfunction]
pub fn why(py: Python<'_>, path: PathBuf, options: Options) -> PyResult<Bound<'_, PyAny>> {
    let settings = settings(options);
    plain(py, Job::default(), move |it| embedding::why(&path, &settings, it))
}

#[pyfunction]
pub fn diff(
    py: Python<'_>,
    cores: Vec<CoreOrPath>,
    options: Options,
    growth: Option<String>,
    leaked: Option<String>,
) -> PyResult<Bound<'_, PyAny>> {
    let (mut job, mut inputs) = (Job::default(), Vec::new());
    for core in cores {
        inputs.push(match core {
            CoreOrPath::Path(path) => Input::Path(path),
            CoreOrPath::Core(core) => {
                let opened = core.get().opened()?;
                job.cores.push(Arc::clone(&opened));
                Input::Opened(opened)
            }
        });
    }
    let (budgets, settings) = (Budgets { growth, leaked }, settings(options));
    plain(py, job, move |it| embedding::diff(&inputs, &budgets, &settings, it))
}

#[pyfunction]
pub fn check_budgets(growth: Option<String>, leaked: Option<String>) -> PyResult<()> {
    Ok(Budgets { growth, leaked }.check().map_err(Failure::from)?)
}

#[pyfunction]
pub fn escape(text: &str) -> String {
    embedding::escape(text).into()
}

#[pyfunction]
pub fn size(bytes: u64) -> String {
    embedding::size(bytes)
}
