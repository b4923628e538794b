//! What is kept of a process, or of a family, at one time.

use std::path::PathBuf;

use crate::analysis::charge::Charge;
use crate::analysis::copies::Copies;
use crate::analysis::digest::Digest;
use crate::analysis::family::{Family, FamilyCopies, Member};
use crate::analysis::forks::{CopiedPages, Prints};
use crate::analysis::retainers::Holders;
use crate::base::{Resident, Result};
use crate::heap::SHARED_MEMORY;
use crate::snapshot::Snapshot;

pub struct Moment {
    pub path: PathBuf,
    /// The head's first.
    pub digests: Vec<Digest>,
    /// One for each digest, or none unless it is a family.
    pub members: Vec<Member>,
    /// Some core of the family lacks the bits of its pages.
    pub has_unknown_copies: bool,
    /// All that a family has copied. For one process, all since its first moment.
    pub(super) copied: Copies,
    /// Likewise the bytes that became its own because the processes that shared them ended.
    pub(super) bequeathed: u64,
    /// Of the pages that a process alone shares.
    shared: Option<Prints>,
}

impl From<Digest> for Moment {
    fn from(digest: Digest) -> Moment {
        let (members, has_unknown_copies, copied, bequeathed, shared) = Default::default();
        let path = digest.identity.path.clone();
        Moment {
            path,
            digests: vec![digest],
            members,
            has_unknown_copies,
            copied,
            bequeathed,
            shared,
        }
    }
}

impl Moment {
    pub fn of(snapshot: &Snapshot, digest: Digest, earlier: Option<&Moment>) -> Result<Moment> {
        let mut now = Moment::from(digest);
        let earlier =
            earlier.filter(|it| it.head().map(Charge::key) == now.head().map(Charge::key));
        let (before, shares) =
            (earlier.and_then(|it| it.shared.as_ref()), Prints::would_share(&snapshot.dump));
        let prints = if shares || before.is_some() { Prints::of(snapshot)? } else { None };
        if let Some(earlier) = earlier {
            (now.copied, now.bequeathed) = (earlier.copied.clone(), earlier.bequeathed);
        }
        if let Some((before, after)) = before.zip(prints.as_ref()) {
            let (pages, forks) = (CopiedPages::between(before, after), now.forks());
            // A page is also private once all others that had it are gone.
            if shares && earlier.iter().flat_map(|it| it.forks()).all(|pid| forks.contains(pid)) {
                now.copied.add(pages.name(Holders::of(snapshot)?)?.rows);
            } else {
                now.bequeathed += pages.bytes();
            }
        }
        Ok(Moment { shared: prints.filter(|_| shares).map(Prints::of_shared_pages), ..now })
    }

    pub fn of_family(
        mut family: Family,
        mut reduce: impl FnMut(&Snapshot) -> Result<Digest>,
    ) -> Result<Moment> {
        let mut digests: Vec<Option<Digest>> = family.members.iter().map(|_| None).collect();
        let copies = family.walk(&mut |index, snapshot, _| {
            reduce(snapshot).map(|digest| digests[index] = Some(digest))
        })?;
        Ok(Moment::of_walked(family.path, family.members, digests, copies))
    }

    /// From what a walk of a family gave. The digests are by member.
    pub fn of_walked(
        path: PathBuf,
        members: Vec<Member>,
        digests: Vec<Option<Digest>>,
        copies: FamilyCopies,
    ) -> Moment {
        let (mut copied, has_unknown_copies) = (copies.by_children, copies.is_incomplete);
        copied.add(copies.by_parents.rows);
        let digests = digests.into_iter().flatten().map(with_its_share).collect();
        Moment { path, digests, members, has_unknown_copies, copied, bequeathed: 0, shared: None }
    }

    pub fn is_family(&self) -> bool {
        !self.members.is_empty()
    }

    pub fn head(&self) -> Option<&Charge> {
        self.digests.first()?.charge.as_ref()
    }

    fn forks(&self) -> &[u32] {
        self.head().map_or(&[], |it| &it.lineage.forks)
    }

    /// The sum over its processes, if the cores have the kernel's figures.
    pub fn resident(&self) -> Option<Resident> {
        self.digests.iter().map(|it| Some(it.charge.as_ref()?.resident)).sum()
    }

    /// Each of its digests that `other` has one of the same process for, with that.
    pub(super) fn paired<'a>(&'a self, other: &'a Moment) -> impl Iterator<Item = [&'a Digest; 2]> {
        let key = Digest::process_key;
        // The heads compare even if they are of two runs.
        let others = self.digests.iter().skip(1).filter_map(move |own| {
            Some([own, other.digests.iter().skip(1).find(|it| key(it) == key(own))?])
        });
        self.digests.first().zip(other.digests.first()).map(Into::into).into_iter().chain(others)
    }
}

/// Of shared memory each member has only its PSS, so that the family has it once.
fn with_its_share(mut digest: Digest) -> Digest {
    let own = digest.charge.as_ref().map_or(u64::MAX, |it| it.shared_memory);
    for mapped in digest.footprint.mappings.iter_mut().filter(|it| it.name == SHARED_MEMORY) {
        mapped.share.absent =
            mapped.share.absent.max(mapped.share.totals.bytes.saturating_sub(own));
    }
    digest
}
