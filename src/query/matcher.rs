//! Decides whether a block is of the TYPE that a command names.

use super::arguments::hex;
use super::lookalikes::signature_warning;
use crate::base::Result;
use crate::base::closest;
use crate::dump::Memory;
use crate::heap::Block;
use crate::notation::sizes::SizeClass;
use crate::objects::{Labels, Type};
use crate::snapshot::Snapshot;

pub(super) enum Matcher<'a> {
    Any,
    /// Whether each [`crate::objects::TypeId`] matches.
    Types(&'a Labels, Vec<bool>),
    /// The blocks of no known type in one class of size.
    Unrecognized(&'a Labels, SizeClass),
    FirstWord(&'a Memory, u64),
}

impl<'a> Matcher<'a> {
    /// A name that matches nothing is no error, since a script may serve many cores. It gets a warning.
    pub fn new(
        snapshot: &'a Snapshot,
        name: Option<&str>,
        warn: impl Fn(String),
    ) -> Result<Matcher<'a>> {
        let Some(name) = name else { return Ok(Matcher::Any) };
        let labels = &snapshot.objects()?.labels;
        if let Some(class) = SizeClass::with_type_name(name) {
            return Ok(Matcher::Unrecognized(labels, class));
        }
        labels.prepare_names();
        let wanted: Vec<bool> = labels.types().iter().map(|info| is_named(info, name)).collect();
        if !wanted.contains(&true) {
            if let Ok(word) = hex(name) {
                signature_warning(name, word).into_iter().for_each(warn);
                return Ok(Matcher::FirstWord(&snapshot.dump.memory, word));
            }
            let similar = closest(name, labels.types().iter().map(|info| info.name.as_str()));
            let advice =
                similar.map(|similar| format!("; did you mean `{similar}`?")).unwrap_or_default();
            warn(format!("no block in this core is of type `{name}`{advice}"));
        }
        Ok(Matcher::Types(labels, wanted))
    }

    pub fn matches(&self, block: Block) -> bool {
        match self {
            Matcher::Any => true,
            Matcher::Types(labels, wanted) => wanted[labels.type_of(block.id).index()],
            Matcher::Unrecognized(labels, class) => {
                labels.name(labels.type_of(block.id)).is_none()
                    && SizeClass::of(block.span.len()) == *class
            }
            Matcher::FirstWord(memory, word) => {
                memory.view(block.span).word(block.span.start) == Some(*word)
            }
        }
    }
}

fn is_named(info: &Type, name: &str) -> bool {
    // chap writes `_` for a space, and no space after a comma.
    let same = |known: &str| known == name || known.replace(", ", ",").replace(' ', "_") == name;
    match name {
        "-" => info.signature.is_none(),
        "?" => info.signature.is_none() && info.pattern.is_none(),
        _ if name.starts_with('%') => info.pattern == Some(&name[1..]),
        _ => {
            let signature = info.signature.as_ref().and_then(|signature| signature.spelling());
            same(&info.name)
                || signature.is_some_and(|it| same(&it))
                || info.bases.iter().any(|it| same(it))
        }
    }
}
