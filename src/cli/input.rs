//! What a command looks at: a core, a folder with a family's, or running processes.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;

use super::Options;
use crate::analysis::family;
use crate::base::output::descriptor_path;
use crate::base::{Caveat, Context, Result};
use crate::capture::{Family, PrivateCopy, Taken, Target};
use crate::dump::Dump;
use crate::render::wording;
use crate::repl::Console;
use crate::snapshot::Snapshot;
pub(super) use crate::subject::Subject;

#[derive(Args)]
pub(super) struct Running {
    /// Look at this running process instead. It is paused while it is copied, and no core is left
    #[arg(long, short, value_name = "PID")]
    pub pid: Option<u32>,
}

#[derive(Args)]
pub(super) struct Children {
    /// Include its children, and theirs
    #[arg(long, requires = "pid")]
    pub children: bool,
}

/// Private copies of running processes.
pub(super) struct Copied {
    pub subject: Subject,
    /// The longest for which one stood still.
    pub pause: Duration,
    /// The root folders of containers, through which their binaries are read.
    pub roots: Vec<File>,
}

impl Options {
    /// For a command that looks once, and then ends.
    pub(super) fn open_running(
        &self,
        (pid, has_children): (u32, bool),
        context: &Context,
        console: &mut Console,
    ) -> Result<Subject> {
        let Copied { subject, roots, .. } =
            self.copy(&find(pid, has_children, context)?, context, console)?;
        // Binaries are looked for as late as they are needed.
        std::mem::forget(roots);
        Ok(subject)
    }

    /// As [`Options::open_running`] without children, if there is a pid. Else the core.
    pub(super) fn open_one(
        &self,
        core: Option<&PathBuf>,
        running: &Running,
        console: &mut Console,
    ) -> Result<Snapshot> {
        match running.pid {
            Some(pid) => Ok(self
                .open_running((pid, false), &self.context(), console)?
                .into_snapshots()
                .remove(0)),
            None => self.open(core.map_or(Path::new(""), PathBuf::as_path)),
        }
    }

    pub(super) fn copy(
        &self,
        family: &Family,
        context: &Context,
        console: &mut Console,
    ) -> Result<Copied> {
        let Taken { cores, absentees } = family.copy()?;
        console.say(None, absentees.iter().map(wording::absentee));
        let name = |pid: u32| PathBuf::from(format!("process {pid}"));
        let (mut snapshots, mut roots, mut pause) = (Vec::new(), Vec::new(), Duration::ZERO);
        for (core, PrivateCopy { file, root }) in cores {
            let mut search = self.search();
            search.sysroots.extend(root.as_ref().map(descriptor_path));
            snapshots.push(Snapshot::of(Dump::read(&name(core.pid), file, context)?, &search));
            roots.extend(root);
            pause = pause.max(core.pause);
        }
        let subject = match family.has_children {
            true => Subject::Family(family::Family::new(name(family.head.pid()), snapshots)?),
            false => Subject::Process(Box::new(snapshots.remove(0))),
        };
        Ok(Copied { subject, pause, roots })
    }
}

pub(super) fn find(pid: u32, has_children: bool, context: &Context) -> Result<Family> {
    context.suspension.heed()?;
    Ok(Family { head: Target::find(pid, context.clone())?, has_children })
}

/// For the commands that would take `--children`.
pub(super) fn mention_children(pid: u32, context: &Context, console: &mut Console) -> Result<()> {
    let count = Target::find(pid, context.clone())?.descendants().len();
    console.say(None, (count > 0).then(|| wording::unseen_children(pid, count)));
    Ok(())
}

/// The caveats of one core, by its name if there are several. Those that another member of its family
/// has `told` are left out.
pub(super) fn warn(
    snapshot: &Snapshot,
    is_named: bool,
    told: &mut Vec<Caveat>,
    console: &mut Console,
) {
    let (name, mut caveats) = (snapshot.dump.path.display().to_string(), snapshot.caveats());
    caveats.retain(|caveat| !told.contains(caveat));
    console.warn(is_named.then_some(&name), &caveats);
    told.extend(caveats.into_iter().filter(|caveat| matches!(caveat, Caveat::Warning(_))));
}
