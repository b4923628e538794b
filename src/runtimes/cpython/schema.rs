//! What the generated tables are written in: builds, and the macro that turns rows into a struct.

/// The offset of a field that a build lacks. Nothing is mapped that far from an object, so reading
/// such a field gives nothing.
pub const ABSENT: u64 = 1 << 62;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    Default,
    FreeThreaded,
    /// A debug build before 3.8.
    TraceRefs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Build {
    pub version: (u8, u8),
    pub word_size: u64,
    pub flavour: Flavour,
}

macro_rules! layouts {
    (
        builds: $(($major:literal, $minor:literal, $word_size:literal, $flavour:ident))* ;
        $($field:ident: [$($value:expr),*])*
    ) => {
        use super::schema::{ABSENT, Build, Flavour};

        const X: u32 = u32::MAX;

        pub(super) const BUILDS: &[Build] = &[$(
            Build { version: ($major, $minor), word_size: $word_size, flavour: Flavour::$flavour }
        ),*];

        /// Offsets and sizes in bytes. scripts/cpython_layouts.py says which field each one is.
        #[derive(Clone, Debug)]
        pub struct CpythonLayout {
            $(pub $field: u64,)*
        }

        impl CpythonLayout {
            pub(super) fn of_column(column: usize) -> CpythonLayout {
                let pick = |row: &[u32; BUILDS.len()]| {
                    if row[column] == X { ABSENT } else { row[column].into() }
                };
                CpythonLayout { $($field: pick(&[$($value),*]),)* }
            }
        }
    };
}
pub(super) use layouts;
