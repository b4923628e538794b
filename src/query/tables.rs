//! The summaries of a whole core: `summarize types` and its kin.

use std::collections::{BTreeMap, BTreeSet};

use super::answer::Answer;
use super::command::{Summary, Switches};
use super::dig;
use super::scope::Scope;
use crate::analysis::retainers::Holders;
use crate::analysis::{fragmentation, leaks, mappings, retainers, runtime, strings, tasks, types};
use crate::base::Result;
use crate::snapshot::Snapshot;

pub(super) fn summarize<'a>(
    scope: Scope<'_>,
    summary: Summary,
    switches: &Switches,
) -> Result<Answer<'a>> {
    let snapshot = scope.snapshot;
    let table = match summary {
        Summary::Types => {
            let under = switches.under.as_ref().map(|path| dig::under(scope, path)).transpose()?;
            types::table(Holders::of(snapshot)?, under.as_ref())?
        }
        Summary::Tasks => tasks::summarize(snapshot)?,
        Summary::Mappings => mappings::summarize(snapshot)?,
        Summary::Retainers => retainers::summarize(snapshot)?,
        Summary::Fragmentation => fragmentation::summarize(snapshot)?,
        Summary::Leaks => leaks::summarize(snapshot)?,
        Summary::Duplicates => runtime::duplicates(snapshot)?,
        Summary::Buffers => runtime::buffers(snapshot)?,
        Summary::Sites => runtime::sites(snapshot)?,
        Summary::Signatures => return signatures(snapshot),
        Summary::StringUsers => return Ok(Answer::StringUsers(strings::users(snapshot)?)),
    };
    Ok(Answer::Table(table, switches.top))
}

fn signatures<'a>(snapshot: &Snapshot) -> Result<Answer<'a>> {
    let mut by_source = BTreeMap::<_, BTreeSet<_>>::new();
    for signature in
        snapshot.objects()?.labels.types().iter().filter_map(|info| info.signature.as_ref())
    {
        by_source.entry(signature.source).or_default().insert(signature.address);
    }
    Ok(Answer::Signatures(
        by_source.into_iter().map(|(source, all)| (source, all.len() as u64)).collect(),
    ))
}
