//! One edge of a path.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::segment::SLOT;
use super::{Language, NATIVE, Segment};

/// How a program would name the way from one block to the next. Cheap to clone.
///
/// Steps are equal if their segments are, whichever language spells them.
#[derive(Clone, Debug)]
pub struct Step {
    segments: Arc<[Segment]>,
    language: &'static Language,
}

impl PartialEq for Step {
    fn eq(&self, other: &Step) -> bool {
        self.segments == other.segments
    }
}

impl Eq for Step {}

impl Ord for Step {
    fn cmp(&self, other: &Step) -> Ordering {
        self.segments.cmp(&other.segments)
    }
}

impl PartialOrd for Step {
    fn partial_cmp(&self, other: &Step) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Step {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.segments.hash(state);
    }
}

/// A silent step: the program has no word for it, as for the way from a dict to its table.
impl Default for Step {
    fn default() -> Step {
        Step { segments: Arc::default(), language: &NATIVE }
    }
}

impl Language {
    pub fn step(&'static self, segments: impl Into<Arc<[Segment]>>) -> Step {
        let segments = segments.into();
        if segments.is_empty() { Step::default() } else { Step { segments, language: self } }
    }
}

impl Step {
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    pub fn is_silent(&self) -> bool {
        self.segments.is_empty()
    }

    /// Whether it leads to one of a container's like parts, rather than to a field.
    pub fn is_element(&self) -> bool {
        self.segments.iter().any(Segment::is_element)
    }

    /// The same without the process's data, so that it matches across cores and may be shared.
    pub fn shape(&self) -> Step {
        self.generalised(Segment::is_data)
    }

    /// As [`Step::shape`], for the inside of a variable, where a whole array is one holder.
    pub fn shape_without_positions(&self) -> Step {
        self.generalised(|segment| segment.is_data() || matches!(segment, Segment::Position(_)))
    }

    fn generalised(&self, varies: impl Fn(&Segment) -> bool) -> Step {
        if !self.segments.iter().any(&varies) {
            return self.clone();
        }
        let general = |it: &Segment| if varies(it) { Segment::AnyElement } else { it.clone() };
        Step { segments: self.segments.iter().map(general).collect(), ..*self }
    }

    /// What is left of `typed`, as [`super::parse`] gave it, if it starts with this step.
    pub fn strip_from<'t>(&self, typed: &'t [Segment]) -> Option<&'t [Segment]> {
        self.segments.iter().try_fold(typed, |rest, segment| segment.strip_from(rest))
    }
}

impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Language { field, deref, subscript: [open, close], offset: [before, after], .. } =
            self.language;
        let mut dot = *field;
        for segment in self.segments.iter() {
            match segment {
                Segment::OfType(name) => write!(out, " {name}"),
                Segment::Deref => write!(out, "{deref}"),
                Segment::Unknown => write!(out, "?"),
                Segment::Offset(offset) => write!(out, "{before}{offset:x}{after}"),
                Segment::Cell(offset) => write!(out, "{deref}{before}{offset:x}{after}"),
                Segment::Member(name) => write!(out, "{dot}{name}"),
                Segment::Field(name) => write!(out, "{dot}{name}"),
                Segment::Slot(name) | Segment::Attribute(name) => write!(out, "{SLOT}{name}"),
                Segment::Call(function) => write!(out, "{dot}<{function}>"),
                Segment::Named(name) => write!(out, "{open}{name}{close}"),
                Segment::Index(at) | Segment::Position(at) => write!(out, "{open}{at}{close}"),
                Segment::Key(key) => write!(out, "{open}{key}{close}"),
                Segment::AnyElement => write!(out, "{open}*{close}"),
            }?;
            dot = if *segment == Segment::Deref { "" } else { field };
        }
        Ok(())
    }
}
