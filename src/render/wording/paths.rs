//! Paths. A root that is no variable is described in parentheses.

use std::fmt::{self, Display, Formatter};

use super::languages;
use crate::analysis::paths::{Hop, Path, Tip};
use crate::graph::Root;
use crate::heap::StackKind;
use crate::notation::extend_path;

impl Display for Root {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let number = |thread: &Option<usize>| thread.map_or("*".into(), |it| it.to_string());
        match self {
            Root::Top => Ok(()),
            Root::Variable(variable) => write!(out, "{}{}", variable.name, variable.field),
            Root::ModuleData { module, offset } => write!(out, "{module}+{offset:#x}"),
            Root::Statics { module } => write!(out, "(static data of {module})"),
            Root::Table(name) => write!(out, "({name})"),
            Root::Undecoded(runtime) => write!(out, "(held by {})", runtime.name),
            Root::Frame { thread, function } => {
                write!(out, "(thread {}, {function})", number(thread))
            }
            Root::Stack { thread } => write!(out, "(thread {} stack)", number(thread)),
            Root::Registers { thread } => write!(out, "(thread {} registers)", number(thread)),
            Root::IdleStack(StackKind::CachedPthread) => write!(out, "(finished thread)"),
            Root::IdleStack(kind) => write!(out, "({})", kind.label()),
            Root::Range(usage) => write!(out, "({})", usage.as_deref().unwrap_or("unknown memory")),
            Root::Allocator => write!(out, "(allocator)"),
            Root::Garbage(_) => write!(out, "(garbage)"),
            Root::Frozen(language) => write!(out, "({})", languages::of(language).frozen()),
            Root::Unattributed => write!(out, "(unattributed)"),
            Root::Uncertain => write!(out, "(uncertain)"),
            Root::HeldByLeaks => write!(out, "(held by leaks)"),
            Root::Leaked => write!(out, "(leaked)"),
        }
    }
}

impl Display for Hop {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Hop::Step(step) => step.fmt(out),
            Hop::Unowned => write!(out, "~>(not owned)"),
            Hop::Skipped(steps) => write!(out, " ...{steps} steps... "),
            Hop::Rest => write!(out, " (the rest)"),
        }
    }
}

impl Display for Tip<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Tip::Root(root) => root.fmt(out),
            Tip::Hop(hop) => hop.fmt(out),
        }
    }
}

impl Display for Path {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let text = self.hops.iter().fold(self.root.to_string(), |text, hop| match hop {
            Hop::Step(step) => extend_path(text, step),
            other => format!("{text}{other}"),
        });
        out.write_str(&text)
    }
}
