//! Values by their paths.

use std::sync::Arc;

use heapcore::embedding::{self, Key, Opened};
use pyo3::prelude::*;

use crate::cores::Core;
use crate::work::Job;

#[pyclass(frozen, module = "heapcore._native")]
pub struct Variable {
    core: Py<Core>,
    inner: Arc<embedding::Variable>,
}

#[derive(IntoPyObject)]
enum ElementKey {
    Index(u64),
    #[pyo3(transparent)]
    Value(Variable),
}

impl Variable {
    /// The first look at a core has run its analyses, so most later ones are short.
    fn ask<T: Send + 'static>(
        &self,
        py: Python<'_>,
        question: impl Fn(&embedding::Variable, &Opened) -> heapcore::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let (opened, inner) = (self.core.get().opened()?, Arc::clone(&self.inner));
        Ok(Job { is_short: true, ..Job::on(&opened) }
            .run(Some(py), move |_| question(&inner, &opened))?)
    }

    fn beside(&self, py: Python<'_>, other: embedding::Variable) -> Variable {
        Variable { core: self.core.clone_ref(py), inner: Arc::new(other) }
    }
}

#[pymethods]
impl Variable {
    #[staticmethod]
    fn find(py: Python<'_>, core: Py<Core>, path: String) -> PyResult<Variable> {
        let opened = core.get().opened()?;
        let found =
            Job::on(&opened).run(Some(py), move |_| embedding::Variable::find(&opened, &path))?;
        Ok(Variable { core, inner: Arc::new(found) })
    }

    fn outline<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize::pythonize(py, &self.ask(py, embedding::Variable::outline)?)?)
    }

    fn length(&self, py: Python<'_>) -> PyResult<Option<u64>> {
        self.ask(py, embedding::Variable::length)
    }

    fn text(&self, py: Python<'_>) -> PyResult<String> {
        self.ask(py, embedding::Variable::text)
    }

    fn field(&self, py: Python<'_>, name: String) -> PyResult<Variable> {
        Ok(self.beside(py, self.ask(py, move |it, core| it.field(core, &name))?))
    }

    fn element(&self, py: Python<'_>, spellings: Vec<String>) -> PyResult<Variable> {
        Ok(self.beside(py, self.ask(py, move |it, core| it.element(core, &spellings))?))
    }

    fn fields(&self, py: Python<'_>) -> PyResult<Vec<(String, Variable)>> {
        let fields = self.ask(py, embedding::Variable::fields)?.into_iter();
        Ok(fields.map(|(name, it)| (name, self.beside(py, it))).collect())
    }

    fn elements(
        &self,
        py: Python<'_>,
        first: usize,
        count: usize,
    ) -> PyResult<Vec<(ElementKey, Variable)>> {
        let key = |key| match key {
            Key::Index(index) => ElementKey::Index(index),
            Key::Value(key) => ElementKey::Value(self.beside(py, key)),
        };
        let elements = self.ask(py, move |it, core| it.elements(core, first, count))?.into_iter();
        Ok(elements.map(|(own, it)| (key(own), self.beside(py, it))).collect())
    }

    fn referrers(&self, py: Python<'_>) -> PyResult<Vec<Variable>> {
        let referrers = self.ask(py, embedding::Variable::referrers)?.into_iter();
        Ok(referrers.map(|it| self.beside(py, it)).collect())
    }
}
