//! Numbers as people read them.

/// `16,047,960`
pub fn commas(number: u64) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// `16.0 MB`, in powers of ten.
pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().si().to_string()
}

/// A change with its sign, its magnitude written by [`commas`] or [`size`].
pub fn signed(change: i64, magnitude: fn(u64) -> String) -> String {
    let sign = ["-", "", "+"][(change.signum() + 1) as usize];
    format!("{sign}{}", magnitude(change.unsigned_abs()))
}
