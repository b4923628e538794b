//! Words that the language reads one way, as chap does, and that were likely meant another.

use bytesize::ByteSize;

use super::arguments::hex;
use super::vocabulary::{SWITCHES, look_up};
use crate::base::Error;
use crate::base::units::commas;

fn is_decimal(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The bytes that `100B`, `4K`, `10e6` or `1,000` means to a person.
fn as_people_read(word: &str) -> Option<u64> {
    if let Some((digits, power)) = word.split_once(['e', 'E']).filter(|(_, p)| is_decimal(p)) {
        let scale = 10f64.powi(power.parse().ok()?);
        return Some((digits.parse::<f64>().ok()? * scale) as u64);
    }
    word.replace([',', '_'], "").parse::<ByteSize>().ok().map(|size| size.as_u64())
}

/// A warning for a size that is hexadecimal only by accident.
pub(super) fn size_warning(word: &str, is_exact: bool) -> Option<String> {
    let has_unit = word.strip_suffix(['b', 'B']).is_some_and(is_decimal);
    // Real blocks have sizes such as 2e0 and 3e8.
    let is_power = |(digits, power)| match power {
        "3" | "4" | "5" | "6" | "7" | "9" => is_decimal(digits),
        "8" => digits == "1" && !is_exact,
        _ => false,
    };
    if !has_unit && !word.split_once(['e', 'E']).is_some_and(is_power) {
        return None;
    }
    let (read, meant) = (hex(word).ok()?, as_people_read(word)?);
    Some(format!(
        "sizes are hexadecimal, so `{word}` is {} bytes; for {} write {meant:#x}, or write \
         {read:#x} to mean it",
        commas(read),
        commas(meant)
    ))
}

/// The error for a size that is not hexadecimal at all, if it is plain what was meant.
pub(super) fn size_error(word: &str) -> Option<Error> {
    let meant = as_people_read(word).filter(|_| !is_decimal(word))?;
    Some(Error::command(format!(
        "`{word}` is not hexadecimal, as sizes are; for {} bytes write {meant:#x}",
        commas(meant)
    )))
}

/// A warning for a TYPE, such as `Face`, that names no type and so is read as a signature.
pub(super) fn signature_warning(word: &str, signature: u64) -> Option<String> {
    let has = |test: fn(&u8) -> bool| word.as_bytes().iter().any(test);
    let is_name = word.starts_with(char::is_alphabetic)
        && (word.len() <= 4
            || !has(u8::is_ascii_digit)
            || has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase));
    is_name.then(|| {
        format!(
            "no block in this core is of type `{word}`, so it is read as a signature; write \
             {signature:#x} to mean that"
        )
    })
}

/// The error for a word such as `--minsize`, which no type's name looks like.
pub(super) fn dashed_switch(word: &str) -> Option<Error> {
    let name = word.trim_start_matches(['-', '–', '—']);
    if name == word || !name.starts_with(char::is_alphabetic) {
        return None;
    }
    let name = name.split('=').next()?.replace(['-', '_'], "");
    let mend = match look_up(SWITCHES, "switch", &format!("/{name}")) {
        Ok(switch) => format!("write `{} {}`", switch.name, switch.arguments),
        Err(_) => "see `help switches`. Options such as --json go outside the command".into(),
    };
    Some(Error::command(format!("`{word}` is no switch, since those begin with a slash; {mend}")))
}
