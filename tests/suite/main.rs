//! Runs the `heapcore` binary on real cores. One test binary, so that it is linked once.

mod ledger;
mod support;
