//! Divides all mapped memory into regions, each with one use.

use std::collections::BTreeMap;

use super::{Heap, Stack, stacks};
use crate::allocators::{Allocator, Role};
use crate::base::{Addr, Span};
use crate::dump::{Dump, Permissions};
use crate::runtimes::undecoded::{self, Guest, Runtime, Territory};

/// The dynamic linker's small mappings hold the first thread's variables; a larger range that
/// holds them too has merged with something else.
const LARGEST_TLS_RANGE: u64 = 1 << 20;
/// A pointer to the start of a page near a range's end is too often chance.
const SMALLEST_BUFFER: u64 = 64 << 10;

/// Two uses of ranges.
pub const SHARED_MEMORY: &str = "shared memory";
pub const MAPPED_FILE: &str = "mapped file";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Allocator {
        allocator: Allocator,
        label: &'static str,
        role: Role,
    },
    /// By index in [`Dump::modules`].
    Module(usize),
    ModuleGap(usize),
    /// By index in [`Ranges::stacks`].
    Stack(usize),
    StackGuard(usize),
    ThreadLocal,
    /// By index in [`Dump::files`].
    File(usize),
    /// Anonymous memory whose start a module's data points at.
    LibraryBuffer(usize),
    /// The heap of a runtime that is not decoded.
    Runtime(&'static Runtime),
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub span: Span,
    pub permissions: Permissions,
    pub usage: Usage,
}

pub struct Ranges {
    /// In address order. Together they are exactly the core's mappings.
    pub regions: Vec<Region>,
    pub stacks: Vec<Stack>,
    pub guests: Vec<Guest>,
}

impl Ranges {
    pub fn new(dump: &Dump, heap: &Heap) -> Ranges {
        let mut uses = Uses::default();
        for (index, module) in dump.modules.iter().enumerate() {
            module.segments.iter().for_each(|segment| uses.assign(*segment, Usage::Module(index)));
        }
        let mut claimed = Vec::new();
        for instance in &heap.instances {
            for claim in &instance.claims {
                uses.assign(
                    claim.span,
                    Usage::Allocator {
                        allocator: instance.allocator,
                        label: claim.label,
                        role: claim.role,
                    },
                );
                claimed.push(claim.span);
            }
        }
        let mut guests = undecoded::find(dump);
        guests.retain(|guest| !is_decoded(heap, guest) && has_started(dump, heap, guest));
        // Such a runtime runs threads on parts of its heap.
        let has_other_stacks =
            guests.iter().all(|guest| guest.runtime.territory != Territory::Anonymous);
        let stacks = stacks::find(dump, &Span::merge(claimed), has_other_stacks);
        for (index, stack) in stacks.iter().enumerate() {
            uses.assign(stack.span, Usage::Stack(index));
            uses.assign(stack.guard, Usage::StackGuard(index));
        }
        for (index, module) in dump.modules.iter().enumerate() {
            let gaps = module.span.subtract(&module.segments).into_iter();
            for gap in
                gaps.flat_map(|gap| dump.memory.mappings_in(gap).map(move |mapping| (gap, mapping)))
            {
                if !gap.1.permissions.write {
                    uses.assign(gap.0.intersect(gap.1.span), Usage::ModuleGap(index));
                }
            }
        }
        for (index, file) in dump.files.iter().enumerate() {
            uses.assign(file.span, Usage::File(index));
        }
        uses.name_anonymous_memory(dump, &guests);
        Ranges { regions: uses.into_regions(dump), stacks, guests }
    }

    pub fn region_at(&self, address: Addr) -> Option<&Region> {
        Some(&self.regions[Span::search(&self.regions, address, |region| region.span)?])
    }

    /// The index of the thread on whose stack `address` lies.
    pub fn thread_at(&self, address: Addr) -> Option<usize> {
        match self.region_at(address)?.usage {
            Usage::Stack(index) => self.stacks[index].thread,
            _ => None,
        }
    }

    /// The part of a region where the program may keep values outside all blocks.
    pub fn variables_in(&self, region: &Region) -> Option<Span> {
        match region.usage {
            _ if !region.permissions.write => None,
            Usage::Allocator { role, .. } if role != Role::Undecoded => None,
            Usage::StackGuard(_) => None,
            Usage::Stack(index) => Some(self.stacks[index].live.intersect(region.span)),
            _ => Some(region.span),
        }
    }

    /// The runtime, if not decoded, in whose heap or variables `address` lies.
    pub fn runtime_at(&self, address: Addr) -> Option<&'static Runtime> {
        let owns = |guest: &&Guest| guest.modules.iter().any(|module| module.contains(address));
        match self.guests.iter().find(owns) {
            Some(guest) => Some(guest.runtime),
            None if self.guests.is_empty() => None,
            None => match self.region_at(address)?.usage {
                Usage::Runtime(runtime) => Some(runtime),
                _ => None,
            },
        }
    }

    /// Whether a region is anonymous or shared memory that the program may have written, and then
    /// protected.
    pub fn is_sealed(&self, dump: &Dump, region: &Region) -> bool {
        !region.permissions.write
            && match region.usage {
                Usage::Unknown => true,
                Usage::File(index) => is_shared_memory(&dump.files[index].path),
                // The dynamic linker protects the first of a module's data, and a program may
                // protect any.
                Usage::Module(index) => {
                    let first = dump.modules[index].data.first();
                    !region.permissions.execute
                        && first.is_some_and(|data| data.start <= region.span.end)
                }
                _ => false,
            }
    }

    /// The region's use as `summarize writable` shows it.
    pub fn label(&self, dump: &Dump, usage: Usage) -> String {
        match usage {
            Usage::Allocator { label, .. } => label.into(),
            Usage::Module(_) => "used by module".into(),
            Usage::ModuleGap(_) => "module alignment gap".into(),
            Usage::Stack(index) => self.stacks[index].kind.label().into(),
            Usage::StackGuard(_) => "pthread stack overflow guard".into(),
            Usage::ThreadLocal => "thread-local storage".into(),
            Usage::File(index) => file_label(&dump.files[index].path),
            Usage::LibraryBuffer(index) => {
                format!("anonymous memory of {}", dump.modules[index].name())
            }
            Usage::Runtime(runtime) => format!("heap of {}", runtime.name),
            Usage::Unknown => "unknown".into(),
        }
    }
}

fn is_decoded(heap: &Heap, guest: &Guest) -> bool {
    let is_its_own = |it: &Allocator| it.name().eq_ignore_ascii_case(guest.runtime.name);
    Allocator::ALL.into_iter().find(is_its_own).is_some_and(|own| heap.has(own))
}

/// A program may link a runtime and never start it. Then none of its variables points at a block.
fn has_started(dump: &Dump, heap: &Heap, guest: &Guest) -> bool {
    let own = dump.modules.iter().filter(|module| guest.modules.contains(&module.span));
    let mut words = own.flat_map(|module| dump.memory.words_in(&module.data));
    guest.modules.is_empty() || heap.len() == 0 || words.any(|(_, word)| heap.find(word).is_some())
}

/// The writable bytes of no known use, in a process that has no heap.
pub fn unclaimed_bytes(dump: &Dump, heap: &Heap) -> u64 {
    let regions = Ranges::new(dump, heap).regions.into_iter().filter(|region| {
        region.permissions.write && matches!(region.usage, Usage::Unknown | Usage::LibraryBuffer(_))
    });
    regions.map(|region| region.span.len()).fold(0, u64::saturating_add)
}

pub fn is_shared_memory(path: &str) -> bool {
    ["/dev/zero", "/dev/shm/", "/SYSV", "/memfd:"].iter().any(|prefix| path.starts_with(prefix))
}

fn file_label(path: &str) -> String {
    if is_shared_memory(path) {
        SHARED_MEMORY.into()
    } else if path.starts_with("/dev/") {
        format!("device {path}")
    } else {
        MAPPED_FILE.into()
    }
}

/// Disjoint spans by their start. The first use given to an address stands.
#[derive(Default)]
struct Uses(BTreeMap<Addr, (Span, Usage)>);

impl Uses {
    fn within(&self, span: Span) -> impl Iterator<Item = (Span, Usage)> {
        let before = self.0.range(..span.start).next_back();
        let entries = before.into_iter().chain(self.0.range(span.start..span.end));
        entries
            .map(move |(_, (known, usage))| (known.intersect(span), *usage))
            .filter(|(part, _)| !part.is_empty())
    }

    fn unassigned(&self, span: Span) -> Vec<Span> {
        span.subtract(&self.within(span).map(|(known, _)| known).collect::<Vec<_>>())
    }

    fn assign(&mut self, span: Span, usage: Usage) {
        for part in self.unassigned(span) {
            self.0.insert(part.start, (part, usage));
        }
    }

    fn name_anonymous_memory(&mut self, dump: &Dump, guests: &[Guest]) {
        let writable = dump.memory.mappings().iter().filter(|mapping| mapping.permissions.write);
        let anonymous: Vec<Span> =
            writable.flat_map(|mapping| self.unassigned(mapping.span)).collect();
        let range_at = |address| Some(anonymous[Span::search(&anonymous, address, |span| *span)?]);
        for range in &anonymous {
            let owner = guests.iter().find(|it| it.runtime.starts_page(&dump.memory, range.start));
            owner.inspect(|owner| self.assign(*range, Usage::Runtime(owner.runtime)));
        }
        let settler = guests.iter().find(|guest| guest.runtime.territory == Territory::Anonymous);
        let descriptors = dump.threads.iter().filter_map(|thread| thread.thread_pointer);
        for range in
            descriptors.filter_map(range_at).filter(|range| range.len() <= LARGEST_TLS_RANGE)
        {
            self.assign(range, Usage::ThreadLocal);
        }
        // Each buffer reaches to the next one, since neighbouring mappings merge.
        let mut starts = BTreeMap::new();
        let is_library = |start| !settler.is_some_and(|guest| guest.is_linked_at(start));
        for (index, module) in dump.modules.iter().enumerate() {
            if anonymous.is_empty() || !is_library(module.span.start) {
                continue;
            }
            let (words, within_page) = (dump.memory.words_in(&module.data), dump.page_size() - 1);
            for (_, pointer) in words.filter(|(_, word)| *word != 0 && word & within_page == 0) {
                if let Some(range) = range_at(pointer) {
                    starts.entry(pointer).or_insert((range.end, index));
                }
            }
        }
        for (start, (end, module)) in starts.into_iter().rev() {
            let free = self.unassigned(Span::new(start, end));
            let is_buffer = |free: &&Span| free.start == start && free.len() >= SMALLEST_BUFFER;
            if let Some(buffer) = free.first().filter(is_buffer) {
                let span = dump.modules[module].span;
                let owner = guests.iter().find(|guest| guest.modules.contains(&span));
                let usage =
                    owner.map_or(Usage::LibraryBuffer(module), |it| Usage::Runtime(it.runtime));
                self.assign(*buffer, usage);
            }
        }
        if let Some(guest) = settler {
            anonymous.iter().for_each(|range| self.assign(*range, Usage::Runtime(guest.runtime)));
        }
    }

    fn into_regions(mut self, dump: &Dump) -> Vec<Region> {
        let mut regions = Vec::<Region>::new();
        for mapping in dump.memory.mappings() {
            self.assign(mapping.span, Usage::Unknown);
            for (span, usage) in self.within(mapping.span) {
                // One use may cover several mappings, as a module's `.data` and `.bss` do.
                let continues = !self.0.contains_key(&span.start);
                match regions.last_mut() {
                    Some(last)
                        if continues
                            && last.span.end == span.start
                            && last.permissions == mapping.permissions =>
                    {
                        last.span.end = span.end;
                    }
                    _ => regions.push(Region { span, permissions: mapping.permissions, usage }),
                }
            }
        }
        regions
    }
}
