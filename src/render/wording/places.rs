//! Processes, ranges and addresses.

use std::path::Path;

use crate::analysis::places::{Location, Owner, RangeReport, Spot};
use crate::base::Span;
use crate::base::units::counted;
use crate::dump::{Dump, Fault};

pub fn greeting<'a>(dumps: impl Iterator<Item = &'a Dump>) -> Vec<String> {
    let cores = dumps.map(|dump| format!("{} is a core of {}", dump.path.display(), process(dump)));
    cores.chain(["Try `why`, `summarize retainers` or `help`.".into()]).collect()
}

pub fn redirected(path: &Path) -> String {
    format!("Wrote results to {}", path.display())
}

/// Which process a core is of.
pub fn process(dump: &Dump) -> String {
    let process = &dump.process;
    let command = [&process.arguments, &process.name].into_iter().find(|text| !text.is_empty());
    let mut facts: Vec<String> = process.pid.iter().map(|pid| format!("pid {pid}")).collect();
    facts.extend([dump.arch.name().into(), counted(dump.threads.len() as u64, "thread")]);
    // gcore stops the process with a signal of its own, which says nothing about it.
    let fatal = signal_hook::low_level::signal_name(process.signal.into())
        .filter(|name| *name != "SIGSTOP");
    facts.extend(fatal.map(|name| format!("stopped by {name}")));
    format!("{} ({})", command.map_or("an unnamed process", String::as_str), facts.join(", "))
}

pub fn owner(owner: &Owner) -> String {
    match owner {
        Owner::Module(path) => format!("module {path}"),
        Owner::PointedAtBy(path) => {
            format!("module {path}, as a guess: its data points at the start")
        }
        Owner::File(path) => format!("file {path}"),
        Owner::Thread { number, tid } => format!("thread {number} (tid {tid})"),
        Owner::Allocator(allocator) => format!("the allocator {}", allocator.name()),
        Owner::Runtime(runtime) => format!("{}, which is not decoded", runtime.name),
    }
}

/// The rest of a sentence that begins with the address.
pub fn location(location: &Location) -> String {
    let Some(RangeReport { span: Span { start, end }, usage, owner: whose }) = &location.range
    else {
        return "is not mapped".into();
    };
    let offset = location.address - start;
    let mut text = format!("is at offset {offset:#x} in [{start:#x}, {end:#x}): {usage}");
    text.extend(whose.iter().map(|whose| format!(", for {}", owner(whose))));
    text.extend(location.spot.iter().map(|spot| match spot {
        Spot::Variable(variable) => format!(", in {variable}"),
        Spot::DeadStack => ", in its dead part".into(),
        Spot::LiveStack => ", in its live part".into(),
        Spot::Frame(function) => format!(", in the frame of {function}"),
        Spot::BetweenBlocks => ", outside any block".into(),
        Spot::Host(host) => format!(", in the block at {host:#x} that hosts another allocator"),
    }));
    text + match location.fault {
        Some(Fault::NotDumped) => ", and was left out of the core",
        Some(Fault::Truncated) => ", and was lost when the core was cut short",
        Some(Fault::Unmapped) | None => "",
    }
}
