//! Bounds on an answer, for the front ends that hold all of it in memory.

use super::answer::{Answer, BlockReport, Stream, Words};
use crate::base::units::commas;
use crate::base::{Error, Result};

impl<'a> Answer<'a> {
    /// If it is a stream with more than `most` items, it ends there, or fails.
    pub fn cut(self, most: usize, fails: bool) -> Answer<'a> {
        match self {
            Answer::Addresses(all) => Answer::Addresses(cut(all, most, fails)),
            Answer::Blocks(all) => Answer::Blocks(cut(all, most, fails)),
            Answer::Places(all) => Answer::Places(cut(all, most, fails)),
            Answer::DeviceBlocks { blocks, is_described } => {
                Answer::DeviceBlocks { blocks: cut(blocks, most, fails), is_described }
            }
            bounded => bounded,
        }
    }

    /// It fails once it has more than `most_words` of raw memory.
    pub fn within(self, most_words: u64) -> Result<Answer<'a>> {
        let mut shown = 0u64;
        let mut count = move |Words { view, .. }: &Words<'_>| {
            shown = shown.saturating_add(view.span().len() / view.word_size);
            (shown <= most_words).then_some(()).ok_or_else(|| {
                Error::command(format!(
                    "that is more than {} words of memory; ask for less, as with /showUpTo",
                    commas(most_words)
                ))
            })
        };
        match self {
            Answer::Words(words) => count(&words).map(|()| Answer::Words(words)),
            Answer::Blocks(all) => {
                let counted = move |block: Result<BlockReport<'a>>| {
                    block.and_then(|it| it.words.iter().try_for_each(&mut count).map(|()| it))
                };
                Ok(Answer::Blocks(Box::new(all.map(counted))))
            }
            other => Ok(other),
        }
    }
}

fn cut<'a, T: 'a>(all: Stream<'a, T>, most: usize, fails: bool) -> Stream<'a, T> {
    let refusal = move || {
        Error::command(format!(
            "that lists more than {} items; ask for fewer, or take the table of allocations",
            commas(most as u64)
        ))
    };
    let kept = all.take(most + usize::from(fails)).enumerate();
    Box::new(kept.map(move |(index, item)| if index < most { item } else { Err(refusal()) }))
}
