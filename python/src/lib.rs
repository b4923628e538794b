//! `heapcore._native`: hands Python's calls to the library, and its results back as plain data.
//! `heapcore/_native.pyi` has the types, and the package around it the interface that users see.

mod allocator;
mod arrow;
mod cores;
mod failure;
mod program;
mod snapshot;
mod variable;
mod work;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use super::arrow::Table;
    #[pymodule_export]
    use super::cores::{Core, check_budgets, diff, escape, size, why};
    #[pymodule_export]
    use super::program::{main, mcp_request};
    #[pymodule_export]
    use super::snapshot::{serve, snapshot};
    #[pymodule_export]
    use super::variable::Variable;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        super::allocator::survive_forks();
        Ok(())
    }
}
