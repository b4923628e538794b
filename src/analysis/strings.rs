//! The `std::string` objects inside blocks, in the ABI with short-string optimisation.

use std::collections::BTreeMap;

use crate::base::{Addr, Order, Result, Span, Totals};
use crate::dump::View;
use crate::heap::Block;
use crate::objects::{LONG_STRING, Labels, ProcessImage, TypeId};
use crate::snapshot::Snapshot;

/// After the pointer and the length comes a buffer for the text of a short string.
const LOCAL_BUFFER: u64 = 16;

pub struct StdString {
    /// The object itself.
    pub span: Span,
    pub text: Span,
    /// The block that holds the text of a long string.
    pub body: Option<Block>,
}

/// The string object at `address` in `holder`, if there is one.
pub fn string_at(
    image: &ProcessImage,
    labels: &Labels,
    holder: View<'_>,
    address: Addr,
) -> Option<StdString> {
    let buffer = address.checked_add(2 * holder.word_size)?;
    let (text, span) =
        (holder.word(address)?, Span::new(address, buffer.checked_add(LOCAL_BUFFER)?));
    let text = Span::sized(text, holder.word(address + holder.word_size)?);
    let body = if text.start == buffer {
        (text.len() < LOCAL_BUFFER).then_some(None)?
    } else {
        let body = image
            .heap
            .block_at(text.start)
            .filter(|body| body.span.start == text.start && body.span.contains(text.end))?;
        let has_room = holder
            .word(buffer)
            .is_some_and(|capacity| (text.len()..body.span.len()).contains(&capacity));
        (has_room && labels.info(body.id).pattern == Some(LONG_STRING)).then_some(Some(body))?
    };
    (holder.span().covers(span) && image.dump.memory.u8(text.end) == Some(0)).then_some(StdString {
        span,
        text,
        body,
    })
}

#[derive(Default)]
pub struct StringUsers {
    pub strings: u64,
    pub empty: u64,
    pub long: u64,
    pub users: Vec<StringUser>,
}

pub struct StringUser {
    pub signature: Option<Addr>,
    pub type_name: String,
    /// The long strings' bodies, by the string's offset in its holder.
    pub fields: BTreeMap<u64, Totals>,
}

pub fn users(snapshot: &Snapshot) -> Result<StringUsers> {
    /// In a larger block, which is an array, the strings are counted together.
    const LARGEST_OFFSET: u64 = 0x400;
    let (image, labels) = (snapshot.image()?, &snapshot.objects()?.labels);
    let (mut report, mut users) =
        (StringUsers::default(), BTreeMap::<TypeId, BTreeMap<u64, Totals>>::new());
    for block in image.heap.blocks().filter(|block| !block.state.is_free()) {
        image.context().check()?;
        for piece in image.dump.memory.pieces(block.span) {
            let words = piece.words().filter(|(_, word)| *word != 0);
            for string in words.filter_map(|(address, _)| string_at(image, labels, piece, address))
            {
                report.strings += 1;
                report.empty += u64::from(string.text.is_empty());
                let Some(body) = string.body else { continue };
                report.long += 1;
                let offset = (string.span.start - block.span.start).min(LARGEST_OFFSET);
                *users.entry(labels.type_of(block.id)).or_default().entry(offset).or_default() +=
                    Totals::one(body.span.len());
            }
        }
    }
    for (kind, fields) in users {
        let info = &labels.types()[kind.index()];
        report.users.push(StringUser {
            signature: info.signature.as_ref().map(|s| s.address),
            type_name: info.name.as_str().into(),
            fields,
        });
    }
    report.users.order_by_key(|user| {
        std::cmp::Reverse(user.fields.values().copied().sum::<Totals>().bytes)
    });
    Ok(report)
}
