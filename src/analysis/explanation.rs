//! `explain`: what holds a block, and what the block holds.

use super::paths::Paths;
use super::places;
use crate::base::{Addr, Result};
use crate::graph::{Anchor, Graph, Holder, Retention, Tier};
use crate::heap::Block;
use crate::objects::ReferenceAudit;
use crate::snapshot::Snapshot;

/// Of longer lists, only the first entries are named.
const LISTED: usize = 12;

pub struct Explainer<'a> {
    paths: Paths<'a>,
    graph: &'a Graph,
    retention: &'a Retention,
}

impl<'a> Explainer<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Result<Explainer<'a>> {
        Ok(Explainer {
            paths: Paths::of(snapshot)?,
            graph: snapshot.graph()?,
            retention: snapshot.retention()?,
        })
    }

    /// `anchors` and `referrers` are the roots and the blocks that point at `block`.
    pub fn explain(&self, block: Block, anchors: &[Anchor], referrers: &[Block]) -> Vec<String> {
        let Paths { objects, ownership, .. } = self.paths;
        let Some(node) = ownership.node(block.id) else { return Vec::new() };
        let mut lines: Vec<_> =
            self.paths.of_node(node).iter().map(|path| format!("Path: {}", path.text)).collect();
        match ownership.tier(node) {
            Tier::Garbage => {
                lines.push("It is garbage: the next full collection frees it.".into());
                lines.extend(ownership.collector.iter().cloned());
            }
            Tier::Unattributed => lines.push("Only weak or stale references lead to it.".into()),
            Tier::Leaked => lines.push("No root leads to it.".into()),
            Tier::Frozen => {
                lines.push(
                    "Only cycles hold it, and gc.freeze() keeps them from the collector.".into(),
                );
            }
            Tier::Uncertain => {
                lines.push("No root leads to it, but a thread may have been using it.".into());
            }
            Tier::Program | Tier::Frames | Tier::Undecoded | Tier::Static | Tier::Transient => {}
        }
        let retained = self.retention.retained(node);
        lines.push(format!(
            "It retains {} bytes in {} blocks, itself included.",
            retained.bytes, retained.count
        ));
        list(&mut lines, "Anchored by", anchors, |anchor| self.anchor(anchor));
        let model = objects.model(objects.labels.type_of(block.id));
        match model.and_then(|model| model.audit(&objects.labels, block, referrers)) {
            Some(audit) => self.add_audit(&mut lines, block, &audit),
            None => list(&mut lines, "Referred to by", referrers, |referrer| {
                self.referrer(*referrer, block)
            }),
        }
        lines
    }

    fn add_audit(&self, lines: &mut Vec<String>, block: Block, audit: &ReferenceAudit) {
        let found = audit.holders.len() as u64;
        lines.push(match audit.count {
            None => format!("It is immortal; references found: {found}."),
            Some(count) if count > found => format!(
                "Reference count {count}, references found {found}: {} unexplained, held by native code or left by a missing Py_DECREF.",
                count - found
            ),
            Some(count) => format!("Reference count {count}, references found {found}."),
        });
        list(lines, "Referred to by", &audit.holders, |holder| {
            match self.paths.image.heap.block_at(*holder) {
                Some(referrer) => self.referrer(referrer, block),
                None => self.memory(*holder),
            }
        });
    }

    fn referrer(&self, referrer: Block, block: Block) -> String {
        let name = &self.paths.objects.labels.info(referrer.id).name;
        let path =
            self.paths.through(referrer.id, block.id).map(|path| format!(", as {}", path.text));
        format!("{name} {:x}{}", referrer.span.start, path.unwrap_or_default())
    }

    fn anchor(&self, anchor: &Anchor) -> String {
        let dump = &self.paths.image.dump;
        match anchor.holder {
            Holder::Named(index) => self.graph.named[index as usize].name.clone(),
            Holder::Memory(address) => self.memory(address),
            Holder::Register { thread, register } => {
                format!(
                    "register {} of thread {}",
                    dump.arch.register_names()[register as usize],
                    thread + 1
                )
            }
            Holder::Allocator => "its allocator".into(),
        }
    }

    fn memory(&self, address: Addr) -> String {
        match places::static_name(self.paths.image, address) {
            Some(name) => format!("{name} at {address:x}"),
            None => format!("{address:x}, which {}", places::describe(self.paths.image, address)),
        }
    }
}

fn list<T>(lines: &mut Vec<String>, verb: &str, items: &[T], name: impl Fn(&T) -> String) {
    lines.extend(items.iter().take(LISTED).map(|item| format!("{verb} {}", name(item))));
    if items.len() > LISTED {
        lines.push(format!(
            "{verb} {} more; `list incoming` and `enumerate pointers` give all.",
            items.len() - LISTED
        ));
    }
}
