//! `/annotate`: what the words inside a block are.

use super::{places, strings};
use crate::base::{Addr, Span};
use crate::dump::View;
use crate::heap::{Block, Usage};
use crate::objects::{Labels, ProcessImage};

const PREVIEW: u64 = 80;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Annotator {
    SsoString,
    ModuleAddress,
    StackAddress,
    AllocationAddress,
}

impl Annotator {
    pub const ALL: [Annotator; 4] = [
        Annotator::SsoString,
        Annotator::ModuleAddress,
        Annotator::StackAddress,
        Annotator::AllocationAddress,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Annotator::SsoString => "SSOString",
            Annotator::ModuleAddress => "ModuleAddress",
            Annotator::StackAddress => "StackAddress",
            Annotator::AllocationAddress => "AllocationAddress",
        }
    }

    /// Where what it recognises at `address` ends, and what that is.
    fn recognise(
        self,
        image: &ProcessImage,
        labels: &Labels,
        view: View<'_>,
        address: Addr,
    ) -> Option<(Addr, Meaning)> {
        let (word, end) = (view.word(address)?, address + view.word_size);
        let usage = || image.ranges.region_at(word).map(|region| region.usage);
        let place = || (end, Meaning::Address(places::locate(image, word)));
        match self {
            Annotator::SsoString => {
                let string = strings::string_at(image, labels, view, address)?;
                let text =
                    image.dump.memory.bytes(string.text.start, string.text.len().min(PREVIEW))?;
                let text = String::from_utf8_lossy(text).into_owned();
                Some((string.span.end, Meaning::String { length: string.text.len(), text }))
            }
            Annotator::ModuleAddress => matches!(usage()?, Usage::Module(_)).then(place),
            Annotator::StackAddress => matches!(usage()?, Usage::Stack(_)).then(place),
            Annotator::AllocationAddress => {
                let target = image.heap.block_at(word)?;
                let type_name =
                    (!target.state.is_free()).then(|| labels.info(target.id).name.as_str().into());
                Some((
                    end,
                    Meaning::Block {
                        start: target.span.start,
                        offset: word - target.span.start,
                        type_name,
                    },
                ))
            }
        }
    }
}

pub enum Meaning {
    /// With the start of its text.
    String {
        length: u64,
        text: String,
    },
    Address(places::Location),
    /// A free block has no type.
    Block {
        start: Addr,
        offset: u64,
        type_name: Option<String>,
    },
}

pub struct Note {
    pub annotator: Annotator,
    /// As offsets in the block.
    pub offsets: Span,
    pub meaning: Meaning,
}

/// `allows` says whether an annotator is wanted at an offset.
pub fn annotate(
    image: &ProcessImage,
    labels: &Labels,
    block: Block,
    allows: impl Fn(Annotator, u64) -> bool,
) -> Vec<Note> {
    let (view, start) = (image.dump.memory.view(block.span), block.span.start);
    let mut notes = Vec::<Note>::new();
    for (address, _) in view.words() {
        let offset = address - start;
        if notes.last().is_none_or(|last| last.offsets.end <= offset) {
            notes.extend(
                Annotator::ALL.into_iter().filter(|annotator| allows(*annotator, offset)).find_map(
                    |annotator| {
                        let (end, meaning) = annotator.recognise(image, labels, view, address)?;
                        Some(Note { annotator, offsets: Span::new(offset, end - start), meaning })
                    },
                ),
            );
        }
    }
    notes
}
