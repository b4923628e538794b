//! Says in words what lies at an address outside any block.

use crate::base::{Addr, Span};
use crate::dump::{Dump, Fault};
use crate::heap::{Region, Usage};
use crate::objects::ProcessImage;

/// Which process a core is of.
pub fn process(dump: &Dump) -> String {
    let process = &dump.process;
    let command = [&process.arguments, &process.name].into_iter().find(|text| !text.is_empty());
    let mut facts: Vec<String> = process.pid.iter().map(|pid| format!("pid {pid}")).collect();
    facts.push(dump.arch.name().into());
    facts.push(format!(
        "{} thread{}",
        dump.threads.len(),
        if dump.threads.len() == 1 { "" } else { "s" }
    ));
    // gcore stops the process with a signal of its own, which says nothing about it.
    let fatal = signal_hook::low_level::signal_name(process.signal.into())
        .filter(|name| *name != "SIGSTOP");
    facts.extend(fatal.map(|name| format!("stopped by {name}")));
    format!("{} ({})", command.map_or("an unnamed process", String::as_str), facts.join(", "))
}

/// What a region belongs to, where its label does not say.
pub fn owner(image: &ProcessImage, region: &Region) -> Option<String> {
    let dump = &image.dump;
    match region.usage {
        Usage::Module(index) | Usage::ModuleGap(index) => {
            Some(format!("module {}", dump.modules[index].path))
        }
        Usage::LibraryBuffer(index) => Some(format!(
            "module {}, as a guess: its data points at the start",
            dump.modules[index].path
        )),
        Usage::File(index) => Some(format!("file {}", dump.files[index].path)),
        Usage::Stack(index) | Usage::StackGuard(index) => {
            let thread = &dump.threads[image.ranges.stacks[index].thread?];
            Some(format!("thread {} (tid {})", thread.number, thread.tid))
        }
        Usage::Allocator { allocator, .. } => Some(format!("the allocator {}", allocator.name())),
        Usage::Runtime(runtime) => Some(format!("{}, which is not decoded", runtime.name)),
        Usage::ThreadLocal | Usage::Unknown => None,
    }
}

/// The rest of a sentence that begins with the address.
pub fn describe(image: &ProcessImage, address: Addr) -> String {
    let Some(region) = image.ranges.region_at(address) else { return "is not mapped".into() };
    let Span { start, end } = region.span;
    let label = image.ranges.label(&image.dump, region.usage);
    let mut text =
        format!("is at offset {:#x} in [{start:#x}, {end:#x}): {label}", address - start);
    text.extend(owner(image, region).map(|owner| format!(", for {owner}")));
    text.extend(detail(image, region, address).map(|detail| format!(", {detail}")));
    text += match image.dump.memory.fault(address) {
        Some(Fault::NotDumped) => ", and was left out of the core",
        Some(Fault::Truncated) => ", and was lost when the core was cut short",
        Some(Fault::Unmapped) | None => "",
    };
    text
}

fn detail(image: &ProcessImage, region: &Region, address: Addr) -> Option<String> {
    match region.usage {
        Usage::Module(_) => Some(format!("in {}", static_name(image, address)?)),
        Usage::Stack(index) => {
            let stack = &image.ranges.stacks[index];
            if !stack.live.contains(address) {
                return Some("in its dead part".into());
            }
            let frames = image.symbols.frames(&image.dump.threads[stack.thread?]);
            let frame = frames.iter().find(|frame| frame.stack.contains(address));
            Some(frame.map_or("in its live part".into(), |frame| {
                format!("in the frame of {}", frame.function)
            }))
        }
        Usage::Allocator { .. } => {
            let containers = &image.heap.containers;
            let host = Span::search(containers, address, |span| *span)
                .map(|index| containers[index].start);
            Some(host.map_or("outside any block".into(), |host| {
                format!("in the block at {host:#x} that hosts another allocator")
            }))
        }
        _ => None,
    }
}

/// A variable's name, or else module+offset.
pub fn static_name(image: &ProcessImage, address: Addr) -> Option<String> {
    let variable = image.symbols.variable(address).map(|variable| variable.name + &variable.field);
    variable.or_else(|| image.symbols.module_offset(address))
}
