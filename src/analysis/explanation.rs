//! `explain`: what holds a block, and what the block holds.

use super::paths::{Path, Paths};
use super::places::{self, Location};
use crate::base::{Addr, Result, Totals};
use crate::graph::{Anchor, Holder, Root, Tier, static_root};
use crate::heap::Block;
use crate::notation::Language;
use crate::objects::CollectorFact;
use crate::snapshot::Snapshot;

/// Of longer lists, only the first entries are named.
const LISTED: usize = 12;

pub struct Explanation {
    pub path: Path,
    pub tier: Tier,
    /// The block's own, or for garbage its collector's.
    pub language: &'static Language,
    /// For garbage, why it has not been freed.
    pub collector: Vec<CollectorFact>,
    pub retained: Totals,
    pub anchors: FirstReferrers,
    pub count: Option<CountAudit>,
    pub referrers: FirstReferrers,
}

pub struct CountAudit {
    /// `None` for an immortal object.
    pub count: Option<u64>,
    pub found: u64,
}

pub struct FirstReferrers {
    pub first: Vec<Referrer>,
    pub more: usize,
}

pub enum Referrer {
    /// With the path that leads through it.
    Block {
        type_name: String,
        address: Addr,
        path: Option<Path>,
    },
    /// With its address, if it is static data.
    Variable(Root, Option<Addr>),
    Memory(Location),
    Register {
        name: &'static str,
        thread: u32,
    },
    Allocator,
}

/// `anchors` and `referrers` are the roots and the blocks that point at `block`. A free block has no
/// explanation.
pub fn explain(
    snapshot: &Snapshot,
    block: Block,
    anchors: &[Anchor],
    referrers: &[Block],
) -> Result<Option<Explanation>> {
    let (paths, graph) = (Paths::of(snapshot)?, snapshot.graph()?);
    let Paths { image, objects, ownership } = paths;
    let Some((node, path)) = ownership.node(block.id).zip(paths.of_block(block.id)) else {
        return Ok(None);
    };
    let in_block = |referrer: Block| Referrer::Block {
        type_name: objects.labels.info(referrer.id).name.as_str().into(),
        address: referrer.span.start,
        path: paths.through(referrer.id, block.id),
    };
    let outside = |address| match static_root(image, address) {
        Some(root) => Referrer::Variable(root, Some(address)),
        None => Referrer::Memory(places::locate(image, address)),
    };
    let anchors = first(anchors, |anchor| match anchor.holder {
        Holder::Named(_) => Referrer::Variable(anchor.root(image, graph), None),
        Holder::Memory(address) => outside(address),
        Holder::Register { thread, register } => Referrer::Register {
            name: image.dump.arch.register_names()[register as usize],
            thread: thread + 1,
        },
        Holder::Allocator => Referrer::Allocator,
    });
    let counts = objects.model_of(block.id).and_then(|model| model.capabilities().counts);
    let audit = counts.and_then(|counts| counts.audit(&objects.labels, block, referrers));
    let referrers = match &audit {
        Some(audit) => first(&audit.holders, |at| {
            image.heap.block_at(*at).map_or_else(|| outside(*at), in_block)
        }),
        None => first(referrers, |referrer| in_block(*referrer)),
    };
    let (tier, own) = (ownership.tier(node), objects.language(objects.labels.type_of(block.id)));
    let language = path.root.collector().unwrap_or(own);
    Ok(Some(Explanation {
        path,
        tier,
        language,
        collector: if tier == Tier::Garbage {
            ownership.collector(language).to_vec()
        } else {
            Vec::new()
        },
        retained: snapshot.retention()?.retained(node),
        anchors,
        count: audit.map(|it| CountAudit { count: it.count, found: it.holders.len() as u64 }),
        referrers,
    }))
}

fn first<T>(items: &[T], name: impl Fn(&T) -> Referrer) -> FirstReferrers {
    FirstReferrers {
        first: items.iter().take(LISTED).map(name).collect(),
        more: items.len().saturating_sub(LISTED),
    }
}
