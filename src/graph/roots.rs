//! Where paths begin.

use crate::heap::StackKind;
use crate::notation::{Language, Step};
use crate::objects::RootName;
use crate::runtimes::undecoded::Runtime;
use crate::symbols::Variable;

/// A block belongs to the first that reaches it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tier {
    /// A runtime's modules.
    Program,
    /// A runtime's frames. They come second, so that a global keeps its name whatever is running.
    Frames,
    /// The heap and the variables of a runtime that is not decoded.
    Undecoded,
    /// Static data, and a runtime's own tables.
    Static,
    /// The variables of native frames that debug information names.
    Locals,
    Garbage,
    /// Garbage that the collector was told to leave alone.
    Frozen,
    /// Stacks, registers and memory of unknown use.
    Transient,
    /// Owned only by leaks, though weak or stale references lead to it too.
    HeldByLeaks,
    /// Reached only through weak or stale references.
    Unattributed,
    /// Reached by nothing, but perhaps in use.
    Uncertain,
    Leaked,
}

impl Tier {
    /// Whether a variable or a stack holds its blocks.
    pub fn is_live(self) -> bool {
        matches!(self, Tier::Program | Tier::Frames | Tier::Static | Tier::Locals | Tier::Transient)
    }
}

/// What holds the first block of a path. A thread is its number, or `None` for any.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Root {
    /// Above all the others.
    Top,
    Allocator,
    Frozen(&'static Language),
    Garbage(&'static Language),
    /// All that a runtime holds which is not decoded. Paths inside it would mean nothing.
    Undecoded(&'static Runtime),
    Leaked,
    HeldByLeaks,
    /// A runtime's own table, by the runtime's term.
    Table(&'static str),
    /// A stack that no thread runs on now.
    IdleStack(StackKind),
    Registers {
        thread: Option<usize>,
    },
    Stack {
        thread: Option<usize>,
    },
    Frame {
        thread: Option<usize>,
        function: String,
    },
    Unattributed,
    Uncertain,
    /// Memory outside modules and stacks, by its use if that is known.
    Range(Option<String>),
    Variable(Variable),
    /// A static variable that no symbol names.
    ModuleData {
        module: String,
        offset: u64,
    },
    /// All of those of one module, among which a table cannot be told from its neighbours.
    Statics {
        module: String,
    },
}

impl Root {
    /// Whether it is one place in the program, so that its blocks need no type to tell them apart.
    pub fn is_specific(&self) -> bool {
        use Root::*;
        matches!(self, Variable(_) | ModuleData { .. } | Statics { .. } | Table(_))
    }

    /// What a root in static data is a part of.
    pub fn whole(&self) -> Option<Root> {
        match self {
            Root::Variable(Variable { name, field }) if !field.is_silent() => {
                Some(Root::Variable(Variable { name: name.clone(), field: Step::default() }))
            }
            Root::ModuleData { module, .. } => Some(Root::Statics { module: module.clone() }),
            _ => None,
        }
    }

    /// The language of the collector that would free its blocks, or was told not to.
    pub fn collector(&self) -> Option<&'static Language> {
        if let Root::Garbage(language) | Root::Frozen(language) = self {
            Some(language)
        } else {
            None
        }
    }

    /// The same without the numbers that differ between runs: indexes and threads.
    pub fn shape(&self) -> Root {
        match self.clone() {
            Root::Registers { .. } => Root::Registers { thread: None },
            Root::Stack { .. } => Root::Stack { thread: None },
            Root::Frame { function, .. } => Root::Frame { thread: None, function },
            Root::Variable(Variable { name, field }) => {
                Root::Variable(Variable { name, field: field.shape_without_positions() })
            }
            other => other,
        }
    }
}

impl From<&RootName> for Root {
    fn from(name: &RootName) -> Root {
        match name {
            RootName::Variable(variable) => Root::Variable(variable.clone()),
            RootName::Table(name) => Root::Table(name),
        }
    }
}
