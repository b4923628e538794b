//! One command's view of one open core.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::arguments::Target;
use super::matcher::Matcher;
use crate::analysis::diff::Mismatch;
use crate::analysis::paths;
use crate::base::{Addr, BitSet, Result};
use crate::snapshot::Snapshot;

pub struct OpenCore {
    pub snapshot: Arc<Snapshot>,
    /// The set that `/setOperation` builds.
    derived: Mutex<BitSet>,
}

/// What a command has to say beside its answer.
#[derive(Clone, Debug)]
pub enum Notice {
    /// A word of the command may not mean what it seems to.
    Usage(String),
    Mismatch(Mismatch),
}

/// Each comes with the index of the core that it is about.
pub type Notices = RefCell<Vec<(usize, Notice)>>;

#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub snapshot: &'a Snapshot,
    derived: &'a Mutex<BitSet>,
    index: usize,
    notices: &'a Notices,
}

impl OpenCore {
    pub(super) fn new(snapshot: Snapshot) -> OpenCore {
        OpenCore { snapshot: Arc::new(snapshot), derived: Mutex::default() }
    }

    pub(super) fn scope<'a>(&'a self, index: usize, notices: &'a Notices) -> Scope<'a> {
        Scope { snapshot: &self.snapshot, derived: &self.derived, index, notices }
    }
}

impl<'a> Scope<'a> {
    pub fn notify(self, notice: Notice) {
        self.notices.borrow_mut().push((self.index, notice));
    }

    pub fn derived(self) -> MutexGuard<'a, BitSet> {
        self.derived.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn matcher(self, name: Option<&str>) -> Result<Matcher<'a>> {
        Matcher::new(self.snapshot, name, |warning| self.notify(Notice::Usage(warning)))
    }

    pub fn address(self, target: &Target) -> Result<Addr> {
        match target {
            Target::Address(address) => Ok(*address),
            Target::Path(text) => Ok(paths::resolve(self.snapshot, text)?.span.start),
        }
    }
}
