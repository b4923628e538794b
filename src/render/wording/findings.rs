//! Each finding with its evidence, the usual mend and the command that digs deeper.

use serde::Serialize;

use super::leads::{in_pieces, lead_sentences, led_by_heads};
use super::leaks::{details, leak_evidence, mend_leak, one_cycle};
use super::{data_frames, devices, families, free_memory, languages};
use crate::analysis::finding::{DeviceMatter, Finding, Head, Matter, RaisedThreshold, Rivals};
use crate::analysis::paths::{Hop, Path};
use crate::base::Addr;
use crate::base::units::{commas, counted, percent, size};
use crate::graph::Doubt;
use crate::objects::{Keeper, LeakCause};
use crate::runtimes::undecoded::Territory;

#[derive(Clone, Debug, Serialize)]
pub struct Advice {
    /// A stable name for scripts, such as `leak`.
    pub kind: &'static str,
    pub bytes: u64,
    pub title: String,
    pub evidence: String,
    pub mend: String,
    pub command: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    /// The member of a family that `command` is for, unless that is the head.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
}

/// From a kind, a title, the evidence, the mend and the command.
fn advisor(bytes: u64) -> impl Fn(&'static str, String, &str, &str, &str) -> Advice {
    move |kind, title, evidence, mend, command| Advice {
        kind,
        bytes,
        title,
        evidence: evidence.into(),
        mend: mend.into(),
        command: command.into(),
        device: None,
        pid: None,
    }
}

pub fn advice(finding: &Finding) -> Advice {
    let (bytes, amount, advice) = (finding.bytes, size(finding.bytes), advisor(finding.bytes));
    match &finding.about {
        Matter::OnDevice(name, matter) => {
            let told = on_device(bytes, matter);
            Advice {
                title: format!("On {name}, {}", told.title.replacen("Views", "views", 1)),
                command: format!("{} /device {name}", told.command),
                device: Some(name.clone()),
                ..told
            }
        }
        Matter::Retainer { path, blocks, entries, rivals, heap, unwritten, frame, graphs } => {
            let verb = if matches!(rivals, Rivals::Root(_)) { "leads to" } else { "holds" };
            let evidence = [
                Some(holdings(bytes, *blocks, *entries, rivals, *unwritten)),
                frame
                    .as_ref()
                    .map(|it| format!("Its largest frame has {}.", data_frames::frame(it))),
                graphs.as_ref().map(|it| format!("Most is kept by {}.", devices::keepers(it, ""))),
            ];
            advice(
                "retainer",
                format!("{path} {verb} {amount}, {} of the used heap.", percent(bytes, *heap)),
                &evidence.into_iter().flatten().collect::<Vec<_>>().join(" "),
                match graphs {
                    Some(kept) => devices::keeping(kept.keeper).1,
                    None => {
                        "If a diff of two cores shows it growing, bound it or drop what is done with."
                    }
                },
                &tree_of(path),
            )
        }
        Matter::Leak { totals, causes, has_roots, kept } => advice(
            "leak",
            format!("{} {} leaked.", size(totals.bytes), if *has_roots { "is" } else { "seems" }),
            &kept.iter().fold(leak_evidence(*totals, causes), |text, (bytes, head)| {
                format!(
                    "{text} They keep another {} alive{}, which weak references lead to.",
                    size(*bytes),
                    led_by(head)
                )
            }),
            &match (has_roots, causes.first()) {
                (true, Some(first)) => mend_leak(first),
                _ => "Its holders may be in what the core lacks; take a whole one.".into(),
            },
            "summarize leaks",
        ),
        Matter::Tasks(station, count) => advice(
            "tasks",
            format!("{} wait in {}.", counted(*count, station.noun), station.function),
            &format!("They hold {amount}, and are at {station}."),
            languages::of(station.language).mend_tasks(),
            "summarize tasks",
        ),
        Matter::Garbage { blocks, head, language, reason, cycle, native } => {
            let words = languages::of(language);
            let pinned = words.pinned().filter(|_| *native > 0);
            let part =
                if *native == bytes { "It".into() } else { format!("{} of it", size(*native)) };
            let reason =
                reason.iter().filter_map(|it| words.collector(it)).map(|it| format!(" {it}"));
            advice(
                "garbage",
                format!("{amount} is garbage that {} would free.", words.collection()),
                &format!(
                    "{} {}{}.{}{}{}",
                    words.only_garbage_holds(),
                    counted(*blocks, "block"),
                    led_by(head),
                    cycle.as_ref().map(one_cycle).unwrap_or_default(),
                    reason.collect::<String>(),
                    pinned.map(|(how, _)| format!(" {part} {how}")).unwrap_or_default()
                ),
                pinned.map_or(words.mend_garbage(), |(_, mend)| mend),
                "tree (garbage)",
            )
        }
        Matter::Frozen { head, language } => advice(
            "frozen",
            format!("{amount} is garbage that {} keeps.", languages::of(language).freezing()),
            &format!(
                "{} it{}, and the collector leaves frozen objects alone.",
                languages::of(language).only_garbage_holds(),
                led_by(head)
            ),
            languages::of(language).mend_frozen(),
            &look_at(head.address, "explain"),
        ),
        Matter::Uncertain { totals, doubt: cause } => advice(
            "uncertain",
            format!("{} may be leaked or in use.", size(totals.bytes)),
            &format!("No root leads to {}, but {}.", counted(totals.count, "block"), doubt(*cause)),
            "A core from another moment would settle it.",
            "tree (uncertain)",
        ),
        Matter::Unattributed(cause) => advice(
            "unattributed",
            format!("{amount} has no owner."),
            &format!(
                "Only weak or stale references lead to it{}.{}",
                led_by_heads(cause, u64::MAX),
                details(cause)
            ),
            &match cause.cycle.is_some() || cause.cause == LeakCause::Overcounted {
                true => mend_leak(cause),
                false => {
                    "It may be a leak that a leftover pointer hides; see what refers to it.".into()
                }
            },
            &look_at(Some(cause.example), "explain"),
        ),
        Matter::Spare { containers, path, type_name } => advice(
            "capacity",
            format!("{amount} is spare capacity in {path}."),
            &format!(
                "It is in {} of type {type_name} with more room than entries.",
                counted(*containers, "container")
            ),
            "Reserve less, or shrink a container once it has been emptied, as with shrink_to_fit.",
            &tree_of(path),
        ),
        Matter::Views { buffers, language, largest } => advice(
            "views",
            format!("Views pin {amount} that they do not show."),
            &format!(
                "Only a smaller view keeps the memory of {} alive, as at {largest}.",
                counted(*buffers, "buffer")
            ),
            languages::of(language).mend_view(),
            "summarize buffers",
        ),
        Matter::Runtime { runtime, mapped, held } => advice(
            "runtime",
            format!("{amount} belongs to {}.", runtime.name),
            &runtime_parts(runtime.territory, *mapped, *held),
            &format!("To look inside, use {}.", runtime.tool),
            if mapped > held { "summarize writable" } else { "summarize retainers" },
        ),
        Matter::Stacks(stacks) => advice(
            "stacks",
            format!("Stacks take {}.", size(stacks.bytes)),
            &format!("The process has {}, with {amount} touched.", counted(stacks.count, "stack")),
            "Use a bounded pool of threads, and join or detach those that end.",
            "summarize tasks",
        ),
        Matter::Mappings { ranges, usage, suspect, largest } => {
            let owner = largest.as_ref().and_then(|it| Some((it.owner.as_ref()?, it.share.real())));
            let detail = match (owner, largest) {
                (Some((path, bytes)), _) => format!(". {path} holds {} of it.", size(bytes)),
                (None, Some(it)) => format!("{}.{}", in_pieces(it.piece), lead_sentences(&it.lead)),
                (None, None) => ".".into(),
            };
            advice(
                "mappings",
                format!("{amount} is in use outside any allocator."),
                &format!(
                    "It lies in {} of the kind \"{usage}\"{detail}",
                    counted(*ranges, "range")
                ),
                &match (owner, suspect) {
                    (Some(_), _) => "Close or drop the owners that are done with.".into(),
                    (None, Some(runtime)) => {
                        format!("It may belong to {}, or to a library.", runtime.name)
                    }
                    (None, None) => {
                        "The program or a library may have an allocator of its own; if not, \
                                     look for a missing munmap."
                            .into()
                    }
                },
                if largest.is_some() { "summarize mappings" } else { "summarize writable" },
            )
        }
        Matter::Files { largest: (path, most) } => advice(
            "files",
            format!("{amount} of RSS is pages of mapped files."),
            &format!(
                "{path} has {}. They are the kernel's cache, which other processes may share.",
                size(*most)
            ),
            "It is no leak: the kernel drops them when memory is short.",
            "summarize mappings",
        ),
        Matter::Copied { row, children } => {
            let copiers = match *children {
                None => "The parent".into(),
                Some(1) => "The child, or its parent,".into(),
                Some(count) => format!("The {count} children"),
            };
            let each = children
                .filter(|it| *it > 1)
                .map(|it| format!(", {} each", size(bytes / it as u64)));
            advice(
                "copied",
                format!(
                    "{copiers} copied {amount} {}{}.",
                    families::copied_in(row),
                    each.unwrap_or_default()
                ),
                &format!(
                    "Those pages were shared since the fork, until {} made them private.",
                    families::copiers(row)
                ),
                families::mend_copies(row),
                &row.place
                    .as_ref()
                    .filter(|_| row.blocks > 0)
                    .map_or("summarize retainers".into(), tree_of),
            )
        }
        Matter::InProcesses(processes, each) => {
            let told = self::advice(each);
            let process = families::spokesman(processes.spokesman, processes.pids.len());
            let title = format!("In {process}: {}", told.title);
            Advice { bytes, title, pid: Some(processes.spokesman), ..told }
        }
        Matter::Own(path) => advice(
            "retainer",
            format!("{path} holds {amount} that is not shared."),
            "It is no copy of a parent's pages: the process has built it for itself.",
            "If it is the same in all, build it before the fork or in shared memory; if a diff shows it growing, bound it.",
            &tree_of(path),
        ),
        Matter::OddOneOut { processes, siblings, usual, copied, holder } => {
            let evidence = [
                Some(match siblings {
                    1 => format!("Its sibling has {}.", size(*usual)),
                    _ => format!("Its {siblings} usual siblings have up to {} each.", size(*usual)),
                }),
                holder
                    .as_ref()
                    .map(|(path, bytes)| format!("{path} holds {} in it.", size(*bytes))),
                (*copied > bytes / processes.pids.len() as u64 / 5).then(|| {
                    format!("It has copied {} more of its parent's pages.", size(*copied))
                }),
            ];
            let (who, more) =
                (families::processes(processes), size(bytes / processes.pids.len() as u64));
            let told = advice(
                "odd one out",
                format!("The odd one out is {who}, with {more} more private memory."),
                &evidence.into_iter().flatten().collect::<Vec<_>>().join(" "),
                "See what it has done that the others have not.",
                &holder.as_ref().map_or("summarize retainers".into(), |(path, _)| tree_of(path)),
            );
            Advice { pid: Some(processes.spokesman), ..told }
        }
        Matter::Corruption { places, first } => advice(
            "corruption",
            format!("The heap is corrupt in {}.", counted(*places, "place")),
            &format!("The first is at {:#x}: {}.", first.address, first.kind),
            "Run `heapcore check` for the list, and the program under AddressSanitizer.",
            &format!("describe {:x}", first.suspect.unwrap_or(first.address)),
        ),
        Matter::Untouched { writable, has_residency } => advice(
            "untouched",
            format!("{amount} of the {} is untouched.", size(*writable)),
            match has_residency {
                true => "The process did not have those pages, so they take no RAM.",
                false => "Its pages hold only zeros, so most likely they take no RAM.",
            },
            "Judge the process by its resident size, not by its virtual size or its core.",
            "summarize writable",
        ),
        Matter::LeftOut { has_residency: true } => advice(
            "left out",
            format!("{amount} is not in the core, and is resident."),
            "The program kept it out with MADV_DONTDUMP.",
            "Only the program's own statistics can say what it holds.",
            "summarize writable",
        ),
        Matter::LeftOut { has_residency: false } => advice(
            "left out",
            format!("{amount} is not in the core, and is counted as untouched."),
            "Either it was never written, or the program kept it out with MADV_DONTDUMP.",
            "If the resident size is well above what is touched here, the rest is there.",
            "summarize writable",
        ),
        Matter::Free { blocks, allocator } => advice(
            "free",
            format!("{amount} is free, and kept for reuse."),
            &format!("It lies in {} among the live ones.", counted(*blocks, "block")),
            free_memory::mend(*allocator),
            "summarize fragmentation",
        ),
        Matter::Trimmable(present) => {
            let calls = present.iter().filter_map(|it| {
                Some(format!("; from {}, {}", it.name, languages::of(it).trim_call()?))
            });
            advice(
                "trimmable",
                format!("{amount} of free pages could go back to the system."),
                "By itself, glibc gives back only the end of a heap.",
                &format!("Call malloc_trim(0) after a peak{}.", calls.collect::<String>()),
                "summarize fragmentation",
            )
        }
        Matter::Arenas { count, free } => advice(
            "arenas",
            format!("{} of free memory is split among {count} glibc arenas.", size(*free)),
            "A thread reuses only its own arena's free memory.",
            "MALLOC_ARENA_MAX=2 makes threads share it, at some cost in lock contention.",
            "summarize fragmentation",
        ),
        Matter::MmapThreshold { free, sign } => advice(
            "mmap threshold",
            format!(
                "{} is free in wide gaps, and glibc has raised its mmap threshold.",
                size(*free)
            ),
            &match *sign {
                RaisedThreshold::LargeTop(top) => format!(
                    "The main arena ends in {} of free space, which it would otherwise trim.",
                    size(top)
                ),
                RaisedThreshold::LargeBlocks(count) => {
                    format!("The arenas hold {} of 128 KiB or more.", counted(count, "live block"))
                }
            },
            "MALLOC_MMAP_THRESHOLD_=131072 fixes it, so that each large block goes back to the \
             system when it is freed.",
            "summarize fragmentation",
        ),
        Matter::Pinned(pinned) => advice(
            "pinned",
            format!(
                "A few live blocks pin {amount} of free memory in {}.",
                pinned.allocator.name()
            ),
            &free_memory::pins(pinned),
            "Make long-lived objects before or after a burst, not during it, or run the burst in a \
             child process.",
            &format!("path {:x}", pinned.example),
        ),
    }
}

fn on_device(bytes: u64, matter: &DeviceMatter) -> Advice {
    let (amount, say) = (size(bytes), advisor(bytes));
    match matter {
        DeviceMatter::AsOnHost(about) => advice(&Finding { bytes, about: about.clone() }),
        DeviceMatter::Retainer { path, blocks, entries, allocated } => say(
            "retainer",
            format!("{path} holds {amount}, {} of what is allocated.", percent(bytes, *allocated)),
            &holdings(
                bytes,
                *blocks,
                entries.filter(|it| (2..=*blocks).contains(it)),
                &Rivals::Slight,
                None,
            ),
            "If a diff of two cores shows it growing, bound it, or move what is done with to the host.",
            &tree_of(path),
        ),
        DeviceMatter::Kept(kept) => {
            let (cause, mend) = devices::keeping(kept.keeper);
            let kind = if kept.keeper == Keeper::Graph { "graph" } else { "exception" };
            let title = format!("{amount} is kept by {}.", devices::keepers(kept, ""));
            say(kind, title, cause, mend, &tree_of(&kept.shape))
        }
        DeviceMatter::Ownerless { blocks } => say(
            "ownerless",
            format!("{amount} has no known owner."),
            &format!("No tensor has {}.", counted(*blocks, "block")),
            "A library may have asked for them by itself, as with caching_allocator_alloc().",
            "describe used",
        ),
        DeviceMatter::Cache(figures) => say(
            "cached",
            format!("{amount} is only cached."),
            &devices::cache(figures),
            devices::mend_cache(figures),
            "summarize fragmentation",
        ),
        DeviceMatter::Failure(figures) => {
            let (evidence, mend) = devices::failure(figures);
            let title =
                format!("{} ran out of memory.", counted(figures.statistics.failures, "request"));
            say("out of memory", title, &evidence, mend, "summarize fragmentation")
        }
    }
}

pub fn doubt(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::InsideAllocator => "a thread inside malloc may have been handling them",
        Doubt::BeingFreed => "only a container that was being freed refers to them",
        Doubt::BeingMoved => "a running thread may have been moving the pointers to them",
        Doubt::GeneratedCode => "only generated machine code seems to refer to them",
        Doubt::SuspendedFrames => {
            "only frames below a signal handler's or a coroutine's stack refer to them"
        }
    }
}

/// Such as `, led by dict`.
pub(super) fn led_by(head: &Head) -> String {
    head.type_name.iter().map(|name| format!(", led by {name}")).collect()
}

fn tree_of(path: &Path) -> String {
    let hops = path.hops.iter().filter(|hop| **hop != Hop::Rest).cloned().collect();
    format!("tree {}", Path { root: path.root.clone(), hops })
}

fn look_at(address: Option<Addr>, verb: &str) -> String {
    address.map_or("summarize retainers".into(), |at| format!("{verb} {at:x}"))
}

fn holdings(
    bytes: u64,
    blocks: u64,
    entries: Option<u64>,
    rivals: &Rivals,
    unwritten: Option<u64>,
) -> String {
    let entries = entries.map(|count| {
        format!(" has {} entries of about {} each, and", commas(count), size(bytes / count))
    });
    let how = match rivals {
        Rivals::Sharers => "alive, which other holders share".into(),
        Rivals::None => "alive, which nothing else holds".into(),
        Rivals::Slight => "alive".into(),
        Rivals::Root(other) => {
            format!("in reach, but {other} leads to many of them too, and may be their owner")
        }
    };
    let unwritten = unwritten.map(|it| format!(" Another {} there was never written.", size(it)));
    let (entries, unwritten) = (entries.unwrap_or_default(), unwritten.unwrap_or_default());
    format!("It{entries} keeps {} {how}.{unwritten}", counted(blocks, "block"))
}

fn runtime_parts(territory: Territory, mapped: u64, held: u64) -> String {
    let own = match territory {
        Territory::Anonymous => "anonymous memory that nothing else claims",
        _ => "mappings of its own",
    };
    let parts = [(mapped, own), (held, "blocks from malloc that it leads to")];
    let parts = parts.iter().filter(|(bytes, _)| *bytes > 0);
    let parts: Vec<_> = parts.map(|(bytes, what)| format!("{} of {what}", size(*bytes))).collect();
    let parts = if parts.is_empty() { "nothing".into() } else { parts.join(" and ") };
    format!("That is {parts}. Its heap is not decoded, so leaks inside it cannot be seen.")
}
