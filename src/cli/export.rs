//! `heapcore export CORE --format F -o P`

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use serde_json::json;

use super::{Options, Status};
use crate::analysis::digest::Digest;
use crate::base::output::write_whole;
use crate::base::{Error, Result};
use crate::render::export::fleet::Tables;
use crate::render::export::pprof;
use crate::repl::Console;
use crate::snapshot::Snapshot;

#[derive(Args)]
pub(super) struct Arguments {
    /// The core to export; - is standard input
    core: PathBuf,
    /// What to write
    #[arg(long)]
    format: Format,
    /// The file for pprof. For Parquet a folder, or NAME.parquet for the allocations alone
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    #[command(flatten)]
    privacy: Privacy,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// A profile whose stacks are the paths that hold memory
    Pprof,
    /// Tables of allocations, references, retainers and cores
    Parquet,
}

#[derive(Args)]
pub(super) struct Privacy {
    /// Keep dict keys, indexes and the command line, which may hold secrets
    #[arg(long)]
    pub include_values: bool,
}

impl Privacy {
    pub fn digest(&self, snapshot: &Snapshot) -> Result<Digest> {
        let digest = Digest::new(snapshot)?;
        Ok(if self.include_values { digest } else { digest.without_values() })
    }
}

pub(super) fn run(
    arguments: &Arguments,
    options: &Options,
    console: &mut Console,
) -> Result<Status> {
    let Arguments { core, format, output, privacy } = arguments;
    spare(core, output)?;
    let snapshot = options.open(core)?;
    let digest = privacy.digest(&snapshot)?;
    console.warn(None, &snapshot.findings());
    let is_one_table = output.extension().is_some_and(|end| end == "parquet") && !output.is_dir();
    match format {
        Format::Pprof => {
            write_whole(output, |out| pprof::write(out, &digest.identity.program, &digest.tree))?;
        }
        Format::Parquet if is_one_table => {
            write_whole(output, |out| Tables::new(&snapshot, &digest)?.allocations(out))?;
        }
        Format::Parquet => {
            let files = ["allocations", "references", "retainers", "cores"]
                .map(|table| output.join(table).with_extension("parquet"));
            files.iter().try_for_each(|file| spare(core, file))?;
            write_folder(&Tables::new(&snapshot, &digest)?, output, &files)?;
            return announce(console, &files);
        }
    }
    announce(console, std::slice::from_ref(output))
}

/// No table gets its name before all are written.
fn write_folder(tables: &Tables<'_>, folder: &Path, files: &[PathBuf; 4]) -> Result<()> {
    let is_new = !folder.exists();
    fs::create_dir_all(folder)
        .map_err(|cause| Error::file(folder, format!("cannot make a folder: {}", cause.kind())))?;
    let [allocations, references, retainers, cores] = files;
    let outcome = write_whole(allocations, |out| {
        tables.allocations(out)?;
        write_whole(references, |out| {
            tables.references(out)?;
            write_whole(retainers, |out| {
                tables.retainers(out)?;
                write_whole(cores, |out| tables.cores(out))
            })
        })
    });
    if outcome.is_err() && is_new {
        // The error that matters is the first.
        let _ = fs::remove_dir(folder);
    }
    outcome
}

/// Refuses an output that would replace the core.
pub(super) fn spare(core: &Path, output: &Path) -> Result<()> {
    let file = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    if file(output).is_some() && file(output) == file(core) {
        return Err(Error::file(output, "this is an input; give -o another name"));
    }
    Ok(())
}

pub(super) fn announce(console: &mut Console, files: &[PathBuf]) -> Result<Status> {
    let names: Vec<String> = files.iter().map(|file| file.display().to_string()).collect();
    console.show_with(
        |text| names.iter().try_for_each(|name| text.line(&format!("Wrote {name}"))),
        || json!({"files": names}),
    )?;
    Ok(Status::Done)
}
