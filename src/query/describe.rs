//! Says as much about a block as the verb asks for.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use super::answer::{BlockReport, Place, Status, Words};
use super::command::{BlockSet, Noun, Query, Side, Verb};
use super::matcher::Matcher;
use super::neighbors::Neighbors;
use super::rule::Annotation;
use super::scope::Scope;
use crate::analysis::annotations::{self, Note};
use crate::analysis::paths::Paths;
use crate::analysis::{devices, explanation, places, values};
use crate::base::{Addr, BitSet, Result, Span};
use crate::graph::Anchor;
use crate::heap::{AllocId, Block};
use crate::objects::{Signature, SignatureReader};
use crate::snapshot::Snapshot;

pub(super) struct Describer<'a> {
    snapshot: &'a Snapshot,
    query: &'a Query,
    neighbors: Neighbors<'a>,
    annotations: Vec<(&'a Annotation, Matcher<'a>)>,
    signatures: Option<SignatureReader<'a>>,
    unreferenced: OnceCell<BitSet>,
    anchors: OnceCell<FxHashMap<AllocId, Vec<Anchor>>>,
}

impl<'a> Describer<'a> {
    pub fn new(scope: Scope<'a>, query: &'a Query) -> Result<Describer<'a>> {
        let bind =
            |wanted: &'a Annotation| Ok((wanted, scope.matcher(wanted.place.name.as_deref())?));
        Ok(Describer {
            snapshot: scope.snapshot,
            query,
            neighbors: Neighbors::new(scope.snapshot, &query.switches),
            annotations: query.switches.annotations.iter().map(bind).collect::<Result<_>>()?,
            signatures: None,
            unreferenced: OnceCell::new(),
            anchors: OnceCell::new(),
        })
    }

    pub fn place(&mut self, address: Addr) -> Result<Place<'a>> {
        Ok(match self.snapshot.heap()?.block_at(address) {
            Some(block) => Place::Block(address, Box::new(self.entry(block)?)),
            None => match self.snapshot.devices()?.block_at(address) {
                Some((device, index)) => {
                    let report = devices::Describer::new(self.snapshot)?.report(device, index)?;
                    Place::OnDevice(address, Box::new(report))
                }
                None => Place::Other(places::locate(self.snapshot.image()?, address)),
            },
        })
    }

    pub fn entry(&mut self, block: Block) -> Result<BlockReport<'a>> {
        let (verb, switches) = (self.query.verb, &self.query.switches);
        let mut entry = BlockReport::bare(block);
        entry.signature = self.signature(block)?;
        if matches!(verb, Verb::Describe | Verb::Explain) {
            self.add_description(&mut entry)?;
        }
        if let Some(limit) = switches.show_up_to.or((verb == Verb::Show).then_some(u64::MAX)) {
            let span = Span::sized(block.span.start, block.span.len().min(limit));
            entry.words = Some(Words::read(&self.snapshot.dump, span, switches.show_ascii));
        }
        if self.query.subject == Noun::Blocks(BlockSet::Holding) {
            entry.path = Paths::of(self.snapshot)?.of_block(block.id);
        }
        entry.notes = self.notes(block)?;
        Ok(entry)
    }

    fn signature(&mut self, block: Block) -> Result<Option<Signature>> {
        let reader = match &mut self.signatures {
            Some(reader) => reader,
            unset => unset.insert(SignatureReader::new(self.snapshot.image()?)),
        };
        Ok(reader.of(block).cloned())
    }

    fn add_description(&self, entry: &mut BlockReport<'a>) -> Result<()> {
        let block = entry.block;
        entry.is_described = true;
        if block.state.is_free() {
            return Ok(());
        }
        entry.status = self.status(block)?;
        entry.description =
            Some(values::describe(self.snapshot.image()?, self.snapshot.objects()?, block));
        if self.query.verb == Verb::Explain {
            let graph = self.snapshot.graph()?;
            let anchors = self.anchors.get_or_init(|| {
                let mut by_target = FxHashMap::<_, Vec<_>>::default();
                graph
                    .anchors
                    .iter()
                    .for_each(|anchor| by_target.entry(anchor.target).or_default().push(*anchor));
                by_target
            });
            let anchors = anchors.get(&block.id).map_or(&[][..], Vec::as_slice);
            let referrers = self.neighbors.of(block, Side::Incoming)?;
            entry.explanation =
                explanation::explain(self.snapshot, block, anchors, &referrers)?.map(Box::new);
        }
        Ok(())
    }

    fn status(&self, block: Block) -> Result<Status> {
        let (leaks, edges) = (self.snapshot.leaks()?, &self.snapshot.graph()?.edges);
        Ok(if !leaks.leaked[block.id.index()] {
            Status::Anchored
        } else if self.unreferenced.get_or_init(|| leaks.unreferenced(edges))[block.id.index()] {
            Status::Unreferenced
        } else {
            Status::Leaked
        })
    }

    fn notes(&self, block: Block) -> Result<Vec<Note>> {
        let wanted: Vec<_> =
            self.annotations.iter().filter(|(_, matcher)| matcher.matches(block)).collect();
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let allows = |annotator, offset| {
            wanted.iter().any(|(wanted, _)| {
                wanted.annotator.is_none_or(|one| one == annotator)
                    && wanted.place.offset.is_none_or(|at| at == offset)
            })
        };
        Ok(annotations::annotate(
            self.snapshot.image()?,
            &self.snapshot.objects()?.labels,
            block,
            allows,
        ))
    }
}

impl BlockReport<'_> {
    /// Its address, size and state alone.
    pub(super) fn bare(block: Block) -> Self {
        let status = if block.state.is_free() { Status::Free } else { Status::Used };
        let (
            signature,
            is_described,
            description,
            explanation,
            words,
            notes,
            trail,
            is_repeat,
            path,
        ) = Default::default();
        BlockReport {
            block,
            status,
            signature,
            is_described,
            description,
            explanation,
            words,
            notes,
            trail,
            is_repeat,
            path,
        }
    }
}

impl<'a> Words<'a> {
    pub(super) fn read(dump: &'a crate::dump::Dump, span: Span, ascii: bool) -> Words<'a> {
        let view = dump.memory.view(span);
        Words {
            view,
            missing: span.len() - view.span().len(),
            ascii,
            cancellation: &dump.context.cancellation,
        }
    }
}
