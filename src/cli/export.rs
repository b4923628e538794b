//! `heapcore export CORE --format F -o P`

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::{Options, Status};
use crate::analysis::digest::Digest;
use crate::base::output::{Draft, FOR_ALL, finish_together};
use crate::base::{Error, Result};
use crate::render::export::fleet::{Table, Tables};
use crate::render::export::{pprof, torch};
use crate::render::results::FilesResult;
use crate::repl::Console;
use crate::snapshot::Snapshot;

#[derive(Args)]
pub(super) struct Arguments {
    /// The core to export; - is standard input
    core: PathBuf,
    /// What to write
    #[arg(long)]
    format: Format,
    /// The file for pprof or torch. For Parquet a folder, or NAME.parquet for the allocations alone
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
    /// A snapshot of the GPUs for PyTorch's memory viewer, with each block's owner as its frames
    Torch,
}

#[derive(Args)]
pub(super) struct Privacy {
    /// Keep dict keys, indexes, samples and the command line, which may hold secrets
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
    let is_one_table = output.extension().is_some_and(|end| end == "parquet") && !output.is_dir();
    let is_folder = matches!(format, Format::Parquet) && !is_one_table;
    let table = |table: &Table| output.join(table.schema().name).with_extension("parquet");
    let files =
        if is_folder { Table::ALL.iter().map(table).collect() } else { vec![output.clone()] };
    files.iter().chain([output]).try_for_each(|file| spare(core, file))?;
    // A wrong path should not wait for the analysis.
    let create = if is_folder { Draft::create_ahead_of_folders } else { Draft::create };
    let drafts = files.iter().map(|file| create(file, FOR_ALL)).collect::<Result<Vec<_>>>()?;

    let snapshot = options.open(core)?;
    let digest = privacy.digest(&snapshot)?;
    console.warn(None, &snapshot.caveats());
    match format {
        Format::Pprof => {
            drafts[0].fill(|out| pprof::write(out, &digest.identity.program, &digest.tree))?
        }
        Format::Torch => {
            drafts[0].fill(|out| torch::write(out, &snapshot, privacy.include_values))?
        }
        Format::Parquet => {
            let tables = Tables::new(&snapshot)?;
            // An export to one file has only the first.
            for (draft, table) in drafts.iter().zip(Table::ALL) {
                draft.fill(|out| tables.write_parquet(table, &snapshot, &digest, out))?;
            }
        }
    }
    finish_together(&drafts)?;
    announce(console, &files)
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
    let result = FilesResult { files: files.iter().map(|it| it.display().to_string()).collect() };
    console.show_with(|text| text.written(&result), || &result)?;
    Ok(Status::Done)
}
