//! Families, and the pages that their members copied.

use super::languages;
use super::leads::{change_of_length, with_facts};
use super::why::leak_state;
use crate::analysis::copies::{CopiedRow, CopyCause};
use crate::analysis::family::{self, FamilyPart, FamilyWhy, Member, SMALLEST_LEAK};
use crate::analysis::finding::Processes;
use crate::analysis::why::LeakState;
use crate::base::units::{counted, first_few, percent, size};
use crate::base::{Cgroup, Order};
use crate::capture::{Absence, Absentee};

/// A part is named from this share of the memory on.
const LARGE_SHARE: u64 = 5;

/// Its stable name, and the subject of a sentence.
fn copy_cause(cause: CopyCause) -> (&'static str, &'static str) {
    match cause {
        CopyCause::Counts => ("refcounts", "reference counts"),
        CopyCause::Collector => ("collector", "the collector"),
        CopyCause::Writes => ("writes", "writes"),
    }
}

/// The stable name of what copied most of it.
pub fn main_copy_cause(row: &CopiedRow) -> &'static str {
    row.causes().first().map_or("", |(cause, _)| copy_cause(*cause).0)
}

pub fn copied_place(row: &CopiedRow) -> String {
    row.place.as_ref().map_or("(free blocks on those pages)".into(), ToString::to_string)
}

pub fn copied_caption(row: &CopiedRow) -> String {
    with_facts(&copied_place(row), [row.type_name.clone(), change_of_length((None, row.length))])
}

/// Such as `reference counts (70%) and the collector (28%)`.
pub(super) fn copiers(row: &CopiedRow) -> String {
    let causes = row.causes();
    let told = causes.iter().map(|(cause, bytes)| match causes.len() {
        1 => copy_cause(*cause).1.into(),
        _ => format!("{} ({})", copy_cause(*cause).1, percent(*bytes, row.bytes())),
    });
    told.collect::<Vec<_>>().join(" and ")
}

/// For a row that [`crate::analysis::copies::Copies::leaders`] gave.
pub(super) fn copied_in(row: &CopiedRow) -> String {
    row.place.as_ref().map_or("in many small variables".into(), |path| format!("in {path}"))
}

/// One sentence.
pub(super) fn mend_copies(row: &CopiedRow) -> &'static str {
    let causes: Vec<CopyCause> = row.causes().into_iter().map(|(cause, _)| cause).collect();
    // Where the counts of some objects did it, sparing the collector's writes leaves theirs.
    let cause = match causes.first() {
        Some(CopyCause::Collector) if causes.contains(&CopyCause::Counts) => CopyCause::Counts,
        first => first.copied().unwrap_or(CopyCause::Writes),
    };
    languages::of(row.language).mend_copies(cause)
}

pub(super) fn processes(Processes { pids, .. }: &Processes) -> String {
    match pids[..] {
        [pid] => format!("process {pid}"),
        _ => format!("each of {} workers", pids.len()),
    }
}

/// Only that one was looked into.
pub fn spokesman(pid: u32, alike: usize) -> String {
    match alike {
        1 => format!("process {pid}"),
        _ => format!("process {pid}, the largest of {alike} alike"),
    }
}

pub(super) fn process_count(count: u64) -> String {
    format!("{count} process{}", if count == 1 { "" } else { "es" })
}

pub fn pids(pids: impl Iterator<Item = u32>) -> String {
    first_few(&pids.map(|pid| pid.to_string()).collect::<Vec<_>>())
}

pub fn member(member: &Member) -> &str {
    if member.arguments.is_empty() { &member.name } else { &member.arguments }
}

pub fn family_part(part: FamilyPart) -> &'static str {
    match part {
        FamilyPart::Head => "private to the parent",
        FamilyPart::Copied => "copied by the children",
        FamilyPart::ChildrensOwn => "the children's own",
        FamilyPart::Inherited => "still shared since a fork",
        FamilyPart::SharedMemory => "shared memory",
        FamilyPart::Files => "code and mapped files",
    }
}

pub fn family_conclusion(why: &FamilyWhy) -> String {
    let (all, mut parts) = (why.resident, why.parts.clone());
    parts.order_by_key(|(_, bytes)| std::cmp::Reverse(*bytes));
    parts.truncate(parts.iter().filter(|it| it.1 >= all.pss / LARGE_SHARE).count().max(1));
    let copies = &why.copies.by_children;
    let place = copies.rows.first().filter(|it| it.bytes() > copies.bytes() / 3 * 2);
    let place = place.and_then(|it| it.place.as_ref()).map(|path| format!(", mostly in {path}"));
    let told = parts.iter().map(|(part, bytes)| {
        let place = place.as_deref().filter(|_| *part == FamilyPart::Copied).unwrap_or_default();
        format!("{} is {}{place}", percent(*bytes, all.pss), family_part(*part))
    });
    let sentences = [
        Some(format!(
            "The family of {} has an RSS of {} in all, and takes {} with shared pages counted once (PSS).",
            process_count(why.members.len() as u64),
            size(all.rss),
            size(all.pss)
        )),
        Some(format!("Of that, {}.", told.collect::<Vec<_>>().join("; "))),
        (all.swap > 0).then(|| format!("Its figures for swap add up to {}.", size(all.swap))),
        Some(family_leaks(why)).filter(|it| !it.is_empty()),
    ];
    sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn family_leaks(why: &FamilyWhy) -> String {
    let is_sure = |state: &Option<LeakState>| {
        matches!(state, None | Some(LeakState::None | LeakState::Some(_) | LeakState::NoMalloc))
    };
    let pid = |index: &usize| why.members[*index].pid();
    let doubts = why.leaks.iter().filter(|(_, state, _)| !is_sure(state));
    let doubt = doubts.min_by_key(|(_, state, _)| *state == Some(LeakState::NoneInBlocks));
    match (why.leaks.iter().max_by_key(|(.., bytes)| *bytes), doubt) {
        (Some((index, state, bytes @ SMALLEST_LEAK..)), _) if is_sure(state) => {
            format!("Process {} has leaked most, {}.", pid(index), size(*bytes))
        }
        (_, Some((_, Some(state @ LeakState::NoneInBlocks), _))) => leak_state(*state),
        (_, Some((index, Some(state), _))) => {
            format!("In process {}: {}", pid(index), leak_state(*state))
        }
        // A runtime that is not decoded may hide some.
        _ if why.leaks.iter().any(|(_, state, _)| state.is_none()) => String::new(),
        (Some((.., bytes @ 1..)), _) => {
            format!("Next to nothing is leaked: {} at most in a process.", size(*bytes))
        }
        _ if why.leaks.len() == why.members.len() => leak_state(LeakState::None),
        _ => format!("Nothing is leaked in the {} that were looked into.", why.leaks.len()),
    }
}

/// Only under a limit, where it is the figure that a container shows. `own` is the part that is in
/// no file and is ours.
pub fn cgroup(group: &Cgroup, own: u64) -> Option<String> {
    let others = group.usage.saturating_sub(group.cache).saturating_sub(own);
    let others = (others > group.usage / LARGE_SHARE)
        .then(|| format!(", and {} is other processes' or the kernel's", size(others)));
    Some(format!(
        "Its cgroup has {} of a limit of {}; {} of that is file cache, which can be dropped{}.",
        size(group.usage),
        size(group.limit?),
        size(group.cache),
        others.unwrap_or_default()
    ))
}

pub fn absentee(Absentee { pid, reason }: &Absentee) -> String {
    match reason {
        Absence::Ended => format!("process {pid} ended before its turn, and is left out"),
        Absence::Started => format!("process {pid} started meanwhile, and is left out"),
        Absence::Failed(error) => format!("process {pid} is left out: {error}"),
    }
}

pub fn unseen_children(pid: u32, count: usize) -> String {
    let children = if count == 1 { "1 child".into() } else { format!("{count} children") };
    format!("process {pid} has {children}, which --children would include")
}

/// What a family's figures lack.
pub fn family_gaps(members: &[Member], has_unknown_copies: bool) -> impl Iterator<Item = String> {
    let forks = counted(members.iter().filter(|it| it.is_fork).count() as u64, "fork");
    let unknown = has_unknown_copies.then(|| {
        format!("the kernel gave no bits for pages, so what was copied by {forks} is not known")
    });
    let missing = family::missing(members).map(|missing| {
        format!(
            "the family shares pages with {}, of which it has no core, so their part is in no total and \
             copies of their pages are not seen",
            pids(missing.into_iter())
        )
    });
    unknown.into_iter().chain(missing)
}
