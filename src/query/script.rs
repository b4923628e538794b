//! Turns lines, as people save them, into commands and words.

use crate::base::{Error, Result};
use crate::notation::{parenthesis_len, subscript_len};

/// Joins continued lines and drops comments.
#[derive(Default)]
pub struct Joiner {
    pending: String,
}

impl Joiner {
    /// Returns a command once its last line has come.
    pub fn push(&mut self, line: &str) -> Option<String> {
        let line = without_comment(line.trim_start_matches('\u{feff}')).trim();
        let Some(start) = line.strip_suffix('\\') else {
            self.pending += line;
            return self.finish();
        };
        self.pending += start;
        self.pending.push(' ');
        None
    }

    /// The command so far, for when the input ends.
    pub fn finish(&mut self) -> Option<String> {
        Some(std::mem::take(&mut self.pending)).filter(|command| !command.trim().is_empty())
    }

    pub fn is_continuing(&self) -> bool {
        !self.pending.is_empty()
    }
}

/// The text of a script file: UTF-8, UTF-16 with a byte order mark, or else Latin-1.
pub fn decode(bytes: &[u8]) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&rest.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8(bytes.to_vec())
            .unwrap_or_else(|_| bytes.iter().copied().map(char::from).collect()),
    }
}

fn closing_quote(opening: char) -> Option<char> {
    match opening {
        '"' | '\'' => Some(opening),
        '“' => Some('”'),
        '‘' => Some('’'),
        _ => None,
    }
}

/// Takes the first word off `text`, without its quotes. `None` if a quote is left open.
fn split_word(text: &str) -> Option<(&str, &str)> {
    let mut characters = text.chars();
    match characters.next().and_then(closing_quote) {
        Some(quote) => characters.as_str().split_once(quote),
        None => Some(text.split_at(word_end(text))),
    }
}

/// Spaces inside brackets that are closed belong to the word, as in `cache[(1, 'a b')]`,
/// `(thread 1, main)` or `Pool<char, long>::all`.
fn word_end(text: &str) -> usize {
    let mut end = 0;
    while let Some(next) = text[end..].chars().next().filter(|next| !next.is_whitespace()) {
        let inside = text[end..].strip_prefix('[').and_then(|rest| subscript_len(rest, "]"));
        let bracketed =
            inside.map(|len| len + "[]".len()).or_else(|| parenthesis_len(&text[end..]));
        end += bracketed.unwrap_or(next.len_utf8());
    }
    end
}

fn without_comment(line: &str) -> &str {
    let mut rest = line.trim_start();
    let takes_path = after_path_command(line).is_some();
    // As in `open take\ #2.core`. A lone backslash continues the line.
    let is_in_path = |rest: &str| {
        let before = line[..line.len() - rest.len()].strip_suffix("\\ ");
        takes_path && before.is_some_and(|before| !before.ends_with(char::is_whitespace))
    };
    while !rest.is_empty() && (!rest.starts_with('#') || is_in_path(rest)) {
        rest = split_word(rest).map_or("", |(_, rest)| rest.trim_start());
    }
    &line[..line.len() - rest.len()]
}

/// Where the word that a line ends in begins, though its brackets or quotes may still be open.
pub fn last_word_start(line: &str) -> usize {
    let mut rest = line.trim_start();
    loop {
        let (word, after) = rest.split_at(word_end(rest));
        let is_open = word.matches(['[', '(']).count() > word.matches([']', ')']).count();
        if after.is_empty() || is_open {
            return line.len() - rest.len();
        }
        rest = after.trim_start();
    }
}

pub(super) fn words(command: &str) -> Result<Vec<&str>> {
    let (mut words, mut rest) = (Vec::new(), command.trim_start());
    while !rest.is_empty() {
        let (word, after) = split_word(rest)
            .ok_or_else(|| Error::command(format!("`{rest}` lacks its closing quote")))?;
        words.push(word);
        rest = after.trim_start();
    }
    Ok(words)
}

/// What follows `open` or `source`, if the line begins with one of them.
pub fn after_path_command(line: &str) -> Option<&str> {
    let (first, rest) = line.trim_start().split_once(char::is_whitespace)?;
    ["open", "source"]
        .iter()
        .any(|name| first.eq_ignore_ascii_case(name))
        .then(|| rest.trim_start())
}

/// A path may have spaces: bare, within quotes, or after backslashes as in a shell.
pub fn path(text: &str) -> String {
    let text = text.trim_start();
    let quoted = text.chars().next().and_then(|opening| Some((opening, closing_quote(opening)?)));
    if let Some((opening, closing)) = quoted {
        let inner = text[opening.len_utf8()..].trim_end();
        // Tab completion leaves a quote open.
        if let Some(path) =
            inner.strip_suffix(closing).or((!inner.contains(closing)).then_some(inner))
        {
            return path.into();
        }
    }
    let (mut path, mut characters) = (String::new(), text.chars().peekable());
    while let Some(character) = characters.next() {
        let is_escaped = |next: &char| character == '\\' && !next.is_alphanumeric();
        path.push(characters.next_if(is_escaped).unwrap_or(character));
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_joined_and_comments_dropped() {
        let mut joiner = Joiner::default();
        let lines = [
            "\u{feff}# about\r",
            "count used \\ # why",
            "\t/size 18\r",
            "",
            "open 'a #1.core' # last",
        ];
        let commands: Vec<_> = lines.iter().filter_map(|line| joiner.push(line)).collect();
        assert_eq!(words(&commands[0]).unwrap(), ["count", "used", "/size", "18"]);
        assert_eq!(words(&commands[1]).unwrap(), ["open", "a #1.core"]);
        assert_eq!(commands.len(), 2);
    }

    #[test]
    fn scripts_decode_from_common_encodings() {
        assert_eq!(decode(b"\xff\xfeo\0\xe9\0"), "oé");
        assert_eq!(decode(b"o\xe9"), "oé");
        assert_eq!(decode("oé".as_bytes()), "oé");
    }
}
