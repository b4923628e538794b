//! The clues of many blocks, and the few of them that are worth telling.

use std::mem::discriminant;

use crate::base::Order;
use crate::notation::Literal;

/// A clue is told if it stands for this share of the bytes in question, and a sample from that.
const TELLING_SHARE: i64 = 4;
const SHARE_OF_A_SAMPLE: i64 = 2;
const MOST_LIBRARIES: usize = 2;
const MOST_OF_A_KIND: usize = 3;
const MOST_SAMPLES: usize = 2;
/// Only a short sample may be the second.
const SHORT_SAMPLE: usize = 32;
const MOST_NAMES: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Clue {
    Name(Name),
    Guess(String),
    /// Texts that start alike have one mark, and 0 stands for any text.
    Sample {
        mark: u32,
        text: Literal,
    },
}

/// Something from the program, and none of the process's data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Name {
    Library(String),
    /// A function or a variable.
    Symbol(String),
    /// A string in a binary.
    Constant(String),
    /// The type of a block nearby.
    Type(String),
}

impl Clue {
    fn is_like(&self, other: &Clue) -> bool {
        match (self, other) {
            (Clue::Sample { mark, .. }, Clue::Sample { mark: other, .. }) => mark == other,
            _ => self == other,
        }
    }
}

/// The nearest come first, each with an estimate of the bytes that it stands for.
#[derive(Clone, Debug, Default)]
pub struct Clues(pub(super) Vec<(Clue, u64)>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lead {
    /// Libraries come first, and then the nearest.
    pub names: Vec<Name>,
    /// Without any of those: types or libraries that seem to have handled the blocks last.
    pub guesses: Vec<String>,
    /// They are the process's data.
    pub samples: Vec<Literal>,
}

impl Clues {
    /// The lead for `growth` bytes that came since `earlier`.
    pub fn lead(&self, earlier: Option<&Clues>, growth: i64) -> Lead {
        let earlier = earlier.map_or(&[][..], |it| &it.0);
        let mut lead = Lead::default();
        for (clue, bytes) in &self.0 {
            let before = earlier.iter().find(|(old, _)| old.is_like(clue)).map_or(0, |it| it.1);
            let share =
                if matches!(clue, Clue::Sample { .. }) { SHARE_OF_A_SAMPLE } else { TELLING_SHARE };
            if (bytes.wrapping_sub(before) as i64) < growth / share {
                continue;
            }
            match clue {
                Clue::Name(name) => {
                    let alike =
                        lead.names.iter().filter(|it| discriminant(*it) == discriminant(name));
                    let most = if matches!(name, Name::Library(_)) {
                        MOST_LIBRARIES
                    } else {
                        MOST_OF_A_KIND
                    };
                    lead.names.extend((alike.count() < most).then(|| name.clone()));
                }
                Clue::Guess(name) => lead.guesses.push(name.clone()),
                Clue::Sample { mark, text } => {
                    let most =
                        if *mark == 0 || text.0.len() > SHORT_SAMPLE { 1 } else { MOST_SAMPLES };
                    lead.samples.extend((lead.samples.len() < most).then(|| text.clone()));
                }
            }
        }
        lead.names.order_by_key(|name| !matches!(name, Name::Library(_)));
        lead.names.truncate(MOST_NAMES);
        lead
    }

    pub(super) fn add_guesses(&mut self, names: Vec<String>, bytes: u64) {
        self.0.extend(names.into_iter().map(|it| (Clue::Guess(it), bytes)));
    }

    pub fn forget_values(&mut self) {
        self.0.retain(|it| !matches!(it.0, Clue::Sample { .. }));
    }
}
