//! The options that every subcommand takes.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use clap::{Args, ColorChoice};

use crate::base::{Budget, Context, Error, Result, address_space};
use crate::snapshot::Snapshot;
use crate::symbols::Search;

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub(super) struct Options {
    /// Print each result as one JSON object on one line
    #[arg(long, global = true)]
    pub json: bool,
    /// Look for the process's binaries under this folder; may be repeated
    #[arg(long, global = true, value_name = "DIR")]
    sysroot: Vec<PathBuf>,
    /// Fetch missing binaries from the servers in DEBUGINFOD_URLS
    #[arg(long, global = true)]
    debuginfod: bool,
    /// Worker threads [default: one for each processor]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Spill to TMPDIR past this much memory, such as 2G [default: what is available]
    #[arg(long, global = true, value_name = "SIZE")]
    pub memory_limit: Option<ByteSize>,
    /// Show no samples of content in why, diff and summarize leaks
    #[arg(long, global = true)]
    no_values: bool,
    /// Print no warnings and no progress
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
}

impl Options {
    /// Sets what holds for the whole process.
    pub fn apply(&self) -> Result<()> {
        address_space::report_in_json(self.json);
        // A write past `ulimit -f` is then an error, as on a full disk.
        signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default())?;
        self.search().require_folders()?;
        match self.color {
            ColorChoice::Auto => {}
            ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
            ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
        }
        let threads = self.threads.map(NonZeroUsize::get).or_else(|| {
            let affordable = address_space::affordable_threads()?;
            Some(std::thread::available_parallelism().map_or(1, NonZeroUsize::get).min(affordable))
        });
        if threads.is_some_and(|count| count > 1 && !address_space::has_room_for_threads(count)) {
            return Err(Error::Resource(
                "cannot start the worker threads; raise `ulimit -v` or lower --threads".into(),
            ));
        }
        let pool = rayon::ThreadPoolBuilder::new()
            .stack_size(address_space::STACK)
            .num_threads(threads.unwrap_or(0));
        // The main thread is one of the workers, so that a short parallel step wakes no other.
        pool.use_current_thread().build_global().map_err(|cause| {
            Error::Resource(format!("cannot start the worker threads: {cause}; lower --threads"))
        })
    }

    pub fn context(&self) -> Context {
        Context {
            budget: self.memory_limit.map_or_else(Budget::default, |it| Budget::new(it.as_u64())),
            shows_progress: !self.quiet && std::io::stderr().is_terminal(),
            hides_values: self.no_values,
            is_the_program: true,
            ..Context::default()
        }
    }

    pub fn search(&self) -> Search {
        Search { debuginfod: self.debuginfod, ..Search::under(&self.sysroot) }
    }

    pub fn open(&self, core: &Path) -> Result<Snapshot> {
        Snapshot::open(core, &self.search(), &self.context())
    }
}
