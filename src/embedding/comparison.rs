//! The questions that may concern several cores: `diff`, and `why` of a family.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::opened::{Opened, Settings, size, why_of};
use super::reply::Reply;
use crate::analysis::diff::{Differ, Moment};
use crate::analysis::digest::Digest;
use crate::analysis::family;
use crate::analysis::gate::{self, GrowthLimit, Measure, Outcome};
use crate::base::{Cancellation, Error, Result};
use crate::render::results::{DiffResult, FamilyResult};
use crate::render::wording;
use crate::snapshot::Snapshot;
use crate::subject::{Subject, refuse_a_mixture};

/// The least budget for growth: taking the snapshots leaves some 7 kB in the interpreter, and 4 kB
/// more for each thread whose stack the C library comes to keep.
const NOISE: u64 = 30_000;

pub enum Input {
    Opened(Arc<Opened>),
    /// A core or a family's folder, which is open only while it is read.
    Path(PathBuf),
}

/// Sizes such as `10M`. With any, a diff is a gate.
#[derive(Default)]
pub struct Budgets {
    /// For used memory and mappings.
    pub growth: Option<String>,
    pub leaked: Option<String>,
}

/// For a core, or a family's folder.
pub fn why(path: &Path, settings: &Settings, cancellation: &Cancellation) -> Result<Reply> {
    let (search, context) = settings.apply(cancellation)?;
    match Subject::open(path, &search, &context)? {
        Subject::Process(snapshot) => why_of(&snapshot),
        Subject::Family(family) => {
            let mut warnings = Vec::new();
            let why = family::diagnose(family, |it| warnings.extend(named_warnings(it, false)))?;
            warnings.extend(wording::family_gaps(&why.members, why.copies.is_incomplete));
            Reply::new(FamilyResult::new(&why), &warnings, |it| it.family(&why))
        }
    }
}

/// Earliest first. `cancellation` is for the paths among them.
pub fn diff(
    inputs: &[Input],
    budgets: &Budgets,
    settings: &Settings,
    cancellation: &Cancellation,
) -> Result<Reply> {
    let limits = budgets.limits()?;
    if inputs.len() < 2 {
        return Err(Error::command("a diff needs two cores or more"));
    }
    refuse_a_mixture(&inputs.iter().map(Input::path).collect::<Result<Vec<_>>>()?, None)?;
    let (search, context) = settings.apply(cancellation)?;
    let search = search.for_several();
    let (mut differ, mut warnings, mut is_complete) = (Differ::default(), Vec::new(), true);
    let mut reduce = |snapshot: &Snapshot| {
        let digest = Digest::new(snapshot)?;
        warnings.extend(named_warnings(snapshot, !limits.is_empty()));
        is_complete &= limits.is_empty() || digest.soundness.is_complete;
        Ok(digest)
    };
    let mut gaps = Vec::new();
    for input in inputs {
        let mut alone =
            |snapshot: &Snapshot| Moment::of(snapshot, reduce(snapshot)?, differ.last());
        let moment = match input {
            Input::Opened(core) => core.with(alone),
            Input::Path(path) => match Subject::open(path, &search, &context)? {
                Subject::Process(snapshot) => alone(&snapshot),
                Subject::Family(family) => Moment::of_family(family, &mut reduce),
            },
        }?;
        let named = |gap| format!("{}: {gap}", moment.path.display());
        gaps.extend(wording::family_gaps(&moment.members, moment.has_unknown_copies).map(named));
        differ.push(moment);
    }
    let diff = differ.finish();
    warnings.extend(gaps);
    warnings.extend(diff.mismatches.iter().map(wording::mismatch));
    let budget = |&(name, limit, measure)| GrowthLimit::all(name, limit, measure, &diff);
    let budgets: Vec<GrowthLimit> = limits.iter().flat_map(budget).collect();
    let outcome = Outcome::new(budgets.iter().any(GrowthLimit::is_broken), is_complete, true);
    let result = DiffResult::new(&diff, None).with_budgets(&budgets, outcome);
    Reply::new(result, &warnings, |text| {
        text.diff(&diff, None)?;
        budgets.iter().try_for_each(|budget| text.budget(budget, outcome))
    })
}

impl Budgets {
    /// Fails if one is no size.
    pub fn check(&self) -> Result<()> {
        self.limits().map(drop)
    }

    fn limits(&self) -> Result<Vec<(&'static str, u64, Measure)>> {
        let parse = |text: &Option<String>| text.as_deref().map(size).transpose();
        let growth = parse(&self.growth)?.map(|it| ("growth", it.max(NOISE), Measure::Kept));
        let leaked = parse(&self.leaked)?.map(|it| ("leaked", it, Measure::Leaked));
        Ok(growth.into_iter().chain(leaked).collect())
    }
}

impl Input {
    fn path(&self) -> Result<PathBuf> {
        match self {
            Input::Opened(core) => core.with(|snapshot| Ok(snapshot.dump.path.clone())),
            Input::Path(path) => Ok(path.clone()),
        }
    }
}

fn named_warnings(snapshot: &Snapshot, is_gate: bool) -> impl Iterator<Item = String> {
    let unchecked =
        snapshot.image().ok().filter(|_| is_gate).map(gate::unchecked).unwrap_or_default();
    let all =
        [wording::caveats(&snapshot.caveats()), unchecked.iter().map(wording::unchecked).collect()];
    all.into_iter().flatten().map(|warning| format!("{}: {warning}", snapshot.dump.path.display()))
}
