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

/// Such as `1 block` or `1,200 blocks`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", commas(count), if count == 1 { "" } else { "s" })
}

/// Such as `1 entry` or `1,200 entries`.
pub fn entries(count: u64) -> String {
    format!("{} {}", commas(count), if count == 1 { "entry" } else { "entries" })
}

/// The first few names, such as `a, b, c and 2 more`.
pub fn first_few(names: &[impl std::borrow::Borrow<str>]) -> String {
    const NAMED: usize = 3;
    match names.split_at(names.len().min(NAMED)) {
        (all, []) => all.join(", "),
        (named, rest) => format!("{} and {} more", named.join(", "), rest.len()),
    }
}

/// Two digits for each byte, as build-ids are written.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Such as `12%` or `<1%`.
pub fn percent(part: u64, whole: u64) -> String {
    match part as f64 * 100.0 / whole.max(1) as f64 {
        share if part > 0 && share < 0.5 => "<1%".into(),
        share => format!("{share:.0}%"),
    }
}
