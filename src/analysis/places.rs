//! What lies at an address outside any block.

use crate::allocators::Allocator;
use crate::base::{Addr, Span};
use crate::dump::Fault;
use crate::graph::{Root, static_root};
use crate::heap::{Region, Usage};
use crate::objects::ProcessImage;
use crate::runtimes::undecoded::Runtime;

/// What a range belongs to, where its use does not say.
#[derive(Clone, Debug)]
pub enum Owner {
    Module(String),
    /// A guess: the data of this module points at the range's start.
    PointedAtBy(String),
    File(String),
    Thread {
        number: usize,
        tid: u32,
    },
    Allocator(Allocator),
    Runtime(&'static Runtime),
}

#[derive(Clone, Debug)]
pub struct RangeReport {
    pub span: Span,
    pub usage: String,
    pub owner: Option<Owner>,
}

/// Where in its range an address is.
#[derive(Clone, Debug)]
pub enum Spot {
    Variable(Root),
    DeadStack,
    LiveStack,
    Frame(String),
    BetweenBlocks,
    /// In the block at this address, which hosts another allocator.
    Host(Addr),
}

#[derive(Clone, Debug)]
pub struct Location {
    pub address: Addr,
    /// `None` if it is not mapped.
    pub range: Option<RangeReport>,
    pub spot: Option<Spot>,
    pub fault: Option<Fault>,
}

impl RangeReport {
    pub fn of(image: &ProcessImage, region: &Region) -> RangeReport {
        let usage = image.ranges.label(&image.dump, region.usage);
        RangeReport { span: region.span, usage, owner: owner(image, region) }
    }
}

pub fn locate(image: &ProcessImage, address: Addr) -> Location {
    let region = image.ranges.region_at(address);
    Location {
        address,
        range: region.map(|region| RangeReport::of(image, region)),
        spot: region.and_then(|region| spot(image, region, address)),
        fault: image.dump.memory.fault(address),
    }
}

fn owner(image: &ProcessImage, region: &Region) -> Option<Owner> {
    let dump = &image.dump;
    Some(match region.usage {
        Usage::Module(index) | Usage::ModuleGap(index) => {
            Owner::Module(dump.modules[index].path.clone())
        }
        Usage::LibraryBuffer(index) => Owner::PointedAtBy(dump.modules[index].path.clone()),
        Usage::File(index) => Owner::File(dump.files[index].path.clone()),
        Usage::Stack(index) | Usage::StackGuard(index) => {
            let thread = &dump.threads[image.ranges.stacks[index].thread?];
            Owner::Thread { number: thread.number, tid: thread.tid }
        }
        Usage::Allocator { allocator, .. } => Owner::Allocator(allocator),
        Usage::Runtime(runtime) => Owner::Runtime(runtime),
        Usage::ThreadLocal | Usage::Unknown => return None,
    })
}

fn spot(image: &ProcessImage, region: &Region, address: Addr) -> Option<Spot> {
    match region.usage {
        Usage::Module(_) => static_root(image, address).map(Spot::Variable),
        Usage::Stack(index) => {
            let stack = &image.ranges.stacks[index];
            if !stack.live.contains(address) {
                return Some(Spot::DeadStack);
            }
            let frames = image.symbols.frames(&image.dump.threads[stack.thread?]);
            let frame = frames.into_iter().find(|frame| frame.stack.contains(address));
            Some(frame.map_or(Spot::LiveStack, |frame| Spot::Frame(frame.function)))
        }
        Usage::Allocator { .. } => {
            let hosts = &image.heap.containers;
            let host = Span::search(hosts, address, |span| *span);
            Some(host.map_or(Spot::BetweenBlocks, |index| Spot::Host(hosts[index].start)))
        }
        _ => None,
    }
}
