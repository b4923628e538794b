//! The headings, rows and remarks of tables.

use std::fmt::{self, Display, Formatter};

use super::data_frames::frame;
use super::findings::{Advice, advice};
use super::free_memory;
use crate::analysis::{ArenaName, BufferPlace, Remark, Subject, Table, Topic};
use crate::base::Totals;

pub fn heading(topic: Topic) -> &'static str {
    match topic {
        Topic::Uses => "use",
        Topic::Types => "type",
        Topic::Retainers => "retainer",
        Topic::Leaks => "headed by",
        Topic::Duplicates => "value",
        Topic::Buffers => "buffer",
        Topic::Frames => "frame",
        Topic::Sites => "site",
        Topic::Tasks => "tasks",
        Topic::Mappings => "mappings",
        Topic::FreeMemory => "free memory in",
    }
}

pub fn buffer_place(place: &BufferPlace) -> &str {
    match place {
        BufferPlace::Host => "host",
        BufferPlace::Files => "files",
        BufferPlace::Device(name) => name,
    }
}

pub fn site(traceback: &[String]) -> String {
    traceback.join(" < ")
}

impl Display for Subject {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let state = |is_free: &bool| if *is_free { "free" } else { "used" };
        match self {
            Subject::Name(name) => write!(out, "{name}"),
            Subject::Pattern(pattern) => write!(out, "%{pattern}"),
            Subject::Signature(address) => write!(out, "{address:x}"),
            Subject::Unrecognized(None) => write!(out, "unrecognized"),
            Subject::Unrecognized(Some(class)) => write!(out, "{}", class.type_name()),
            Subject::Retainer(path) => write!(out, "{path}"),
            Subject::LeakHeads(kind) => write!(out, "{kind}"),
            Subject::Tasks(station) => write!(out, "{} in {station}", station.noun),
            Subject::Mappings(usage, Some(owner)) => write!(out, "{owner}  ({usage})"),
            Subject::Mappings(usage, None) => write!(out, "(no owner found)  ({usage})"),
            Subject::Value(value) => write!(out, "{value}"),
            Subject::Buffer { array, path } => {
                write!(out, "{array}")?;
                path.iter().try_for_each(|path| write!(out, "  {path}"))
            }
            Subject::SmallerBuffers(place) => {
                write!(out, "smaller {} buffers", buffer_place(place))
            }
            Subject::Ownerless => write!(out, "(no owner found)"),
            Subject::Site(traceback) => write!(out, "{}", site(traceback)),
            Subject::Arena(name) => write!(out, "{name}"),
            Subject::Allocator { allocator, is_free } => {
                write!(out, "{} {}", allocator.name(), state(is_free))
            }
            Subject::Size { is_free, class } => write!(out, "{}, {class}", state(is_free)),
            Subject::Total => write!(out, "total"),
        }
    }
}

impl Display for ArenaName {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            ArenaName::Main(owner) => write!(out, "{} main arena", owner.name()),
            ArenaName::At(owner, address) => write!(out, "{} arena {address:#x}", owner.name()),
            ArenaName::Outside(owner) => write!(out, "{} outside arenas", owner.name()),
            ArenaName::Several(owner, count) => write!(out, "{}, {count} arenas", owner.name()),
            ArenaName::OnDevice { is_small, stream, pool } => {
                write!(
                    out,
                    "{} blocks of stream {stream:#x}",
                    if *is_small { "small" } else { "large" }
                )?;
                pool.iter().try_for_each(|[first, second]| {
                    write!(out, ", private pool ({first}, {second})")
                })
            }
        }
    }
}

/// The lines below the rows.
pub fn remarks(table: &Table) -> Vec<String> {
    let savings = matches!(table.topic, Topic::Duplicates).then(|| {
        format!("Bytes are what keeping one copy would save: {} in all.", table.totals().bytes)
    });
    let lines = table.remarks.iter().flat_map(|remark| match remark {
        Remark::Buffers(place, Totals { count, bytes }) => {
            vec![format!("{}: {bytes} bytes in {count} buffers.", buffer_place(place))]
        }
        Remark::FreeMemory { free, used, trim } => vec![free_memory::summary(*free, *used, *trim)],
        Remark::Frame(row) => row
            .details
            .frame
            .iter()
            .map(|it| format!("{} is a frame of {}.", row.subject, frame(it)))
            .collect(),
        Remark::Finding(finding) => {
            let Advice { title, evidence, mend, .. } = advice(finding);
            vec![title, format!("  {evidence}"), format!("  {mend}")]
        }
    });
    savings.into_iter().chain(lines).collect()
}
