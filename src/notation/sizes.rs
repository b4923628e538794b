//! Classes of block sizes: exact for small blocks, by powers of two for the rest.

/// The largest size that has a class of its own.
pub const EXACT: u64 = 1024;
const FIRST_POWER: usize = EXACT.ilog2() as usize;
pub const CLASSES: usize = EXACT as usize + 1 + u64::BITS as usize - FIRST_POWER;

/// Shown, and typed in commands, as `24 bytes` or `4 to 8 KiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SizeClass(usize);

impl SizeClass {
    #[inline(always)]
    pub fn of(size: u64) -> SizeClass {
        SizeClass(match size <= EXACT {
            true => size as usize,
            false => EXACT as usize + 1 + size.ilog2() as usize - FIRST_POWER,
        })
    }

    /// In the order of [`SizeClass::index`].
    pub fn all() -> impl Iterator<Item = SizeClass> {
        (0..CLASSES).map(SizeClass)
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        self.0
    }

    /// The name by which a command selects the blocks of this class that have no type.
    pub fn type_name(self) -> String {
        format!("unrecognized ({self})")
    }

    pub fn with_type_name(name: &str) -> Option<SizeClass> {
        SizeClass::all().find(|class| class.type_name() == name)
    }
}

impl std::fmt::Display for SizeClass {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        const UNITS: [&str; 6] = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
        let Some(power) = self.0.checked_sub(EXACT as usize + 1) else {
            return write!(out, "{} bytes", self.0);
        };
        let low = 1 << (power % 10);
        write!(out, "{low} to {} {}", 2 * low, UNITS[power / 10])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_is_named_after_the_sizes_in_it() {
        let names = [24, 1024, 1032, 5000, 600 << 10, 3 << 20, u64::MAX]
            .map(|size| SizeClass::of(size).to_string());
        let expected = ["1 to 2 KiB", "4 to 8 KiB", "512 to 1024 KiB", "2 to 4 MiB", "8 to 16 EiB"];
        assert_eq!(names[..2], ["24 bytes", "1024 bytes"]);
        assert_eq!(names[2..], expected);
        assert_eq!(SizeClass::of(u64::MAX).index(), CLASSES - 1);
    }
}
