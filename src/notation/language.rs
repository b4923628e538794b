//! A language's name, and the punctuation of its paths.

/// Each model has one, as a `static`. It outlives the core, so a digest can still be shown.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Language {
    pub name: &'static str,
    /// Before the name of a field.
    pub field: &'static str,
    /// For a pointer that is followed. It stands in for `field` too.
    pub deref: &'static str,
    /// Around an index or a key.
    pub subscript: [&'static str; 2],
    /// Around the hexadecimal offset of a word that has no name.
    pub offset: [&'static str; 2],
    /// A dot does not end the name of a field.
    pub has_dotted_names: bool,
    /// See [`super::Segment::Slot`].
    pub has_slots: bool,
}

/// C and C++, and every block of no known language.
pub static NATIVE: Language = Language {
    name: "C and C++",
    field: ".",
    deref: "->",
    subscript: ["[", "]"],
    offset: ["@", ""],
    has_dotted_names: false,
    has_slots: false,
};
