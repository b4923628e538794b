//! Blocks and their words, in chap's line formats.

use super::writer::{FAINT, Text};
use crate::analysis::strings::StringUsers;
use crate::base::units::commas;
use crate::base::{Result, Span, Totals};
use crate::objects::SignatureSource;
use crate::query::answer::{BlockReport, KindKey, KindTotals, Place, Stream, Unit, Words};
use crate::render::results::first_rows;
use crate::render::{escape, wording};

const WORDS_PER_LINE: u64 = 4;

impl Text<'_> {
    pub(super) fn blocks(&mut self, entries: Stream<'_, BlockReport<'_>>) -> Result<()> {
        let mut totals = Totals::default();
        for entry in entries {
            let entry = entry?;
            let (address, size) = (entry.block.span.start, entry.block.span.len());
            if let Some(trail) = entry.trail {
                let relation = if trail.is_incoming { "is referenced by" } else { "references" };
                self.styled(
                    FAINT,
                    &format!(
                        "# Allocation at {:#x} {relation} allocation at {address:#x}.",
                        trail.from
                    ),
                )?;
            }
            if entry.is_repeat {
                self.styled(FAINT, &format!("# Allocation at {address:#x} was already visited."))?;
                self.line("")?;
                continue;
            }
            if let Some(state) = entry.trail.and_then(|trail| trail.state) {
                self.styled(
                    FAINT,
                    &format!("# Allocation at {address:#x} will be extended in state {state}."),
                )?;
            }
            writeln!(
                self.out,
                "{} allocation at {address:x} of size {size:x}",
                wording::status(entry.status)
            )?;
            self.entry_body(&entry)?;
            totals += Totals::one(size);
        }
        self.total(Unit::Allocations, totals)
    }

    pub(super) fn place(&mut self, place: &Place<'_>) -> Result<()> {
        match place {
            Place::Other(it) => {
                self.line(&format!("Address {:#x} {}.", it.address, wording::location(it)))
            }
            Place::OnDevice(address, report) => {
                let offset = address - report.block.span.start;
                writeln!(
                    self.out,
                    "Address {address:x} is on a device, at offset {offset:x} of this block:"
                )?;
                self.device_block(report, true)
            }
            Place::Block(address, entry) => {
                let (span, status) =
                    (entry.block.span, wording::status(entry.status).to_lowercase());
                let article = if status.starts_with(['a', 'u']) { "an" } else { "a" };
                writeln!(
                    self.out,
                    "Address {address:x} is at offset {:x} of",
                    address - span.start
                )?;
                writeln!(
                    self.out,
                    "{article} {status} allocation at {:x} of size {:x}",
                    span.start,
                    span.len()
                )?;
                self.entry_body(entry)
            }
        }
    }

    fn entry_body(&mut self, entry: &BlockReport<'_>) -> Result<()> {
        if let Some(signature) = &entry.signature {
            let name = signature.spelling().map(|name| format!("({})", escape(&name)));
            writeln!(
                self.out,
                "... with signature {:x}{}",
                signature.address,
                name.unwrap_or_default()
            )?;
        }
        if let Some(pattern) = entry.description.as_ref().and_then(|it| it.pattern) {
            writeln!(self.out, "This allocation matches pattern {pattern}.")?;
        }
        if let Some(name) = entry.description.as_ref().and_then(|it| it.type_name) {
            self.line(&format!("Type: {name}"))?;
        }
        entry.path.iter().try_for_each(|path| self.line(&format!("Path: {path}")))?;
        if entry.is_described {
            wording::description(entry).iter().try_for_each(|line| self.line(line))?;
        }
        entry.words.iter().try_for_each(|words| self.words(words))?;
        for note in &entry.notes {
            let (base, Span { start, end }) = (entry.block.span.start, note.offsets);
            let name = note.annotator.name();
            writeln!(
                self.out,
                " Annotator {name} matches [{base:#x} + {start:#x}, {base:#x} + {end:#x})"
            )?;
            self.line(&format!("   {}", wording::annotation(&note.meaning)))?;
        }
        Ok(self.out.write_all(b"\n")?)
    }

    pub(super) fn words(
        &mut self,
        Words { view, missing, ascii, cancellation }: &Words<'_>,
    ) -> Result<()> {
        let (word_size, len) = (view.word_size as usize, view.bytes.len());
        let (line_size, width) = (WORDS_PER_LINE as usize * word_size, 2 * word_size);
        let offset_width = format!("{:x}", len.saturating_sub(1)).len();
        for (number, line) in view.bytes.chunks(line_size).enumerate() {
            cancellation.check()?;
            if len > line_size {
                write!(self.out, "{:offset_width$x}: ", number * line_size)?;
            }
            for word in line.chunks(word_size) {
                let value = word.iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte));
                write!(self.out, "{value:width$x} ")?;
            }
            if *ascii {
                let padding = (line_size - line.len()) / word_size * (width + 1) + 2;
                let shown =
                    |byte: &u8| if (b' '..=b'~').contains(byte) { char::from(*byte) } else { '.' };
                write!(self.out, "{:padding$}{}", "", line.iter().map(shown).collect::<String>())?;
            }
            writeln!(self.out)?;
        }
        if *missing > 0 {
            writeln!(self.out, "The next {missing:#x} bytes are not in the core.")?;
        }
        Ok(())
    }

    pub(super) fn kinds(&mut self, kinds: &[KindTotals], top: Option<usize>) -> Result<()> {
        let taking = |Totals { count, bytes }| {
            format!("{count} instances taking {bytes:#x}({}) bytes.", commas(bytes))
        };
        let (shown, rest) = first_rows(kinds, top, 0);
        for kind in shown {
            let (heading, members) = match &kind.key {
                KindKey::Pattern(pattern) => (format!("Pattern %{pattern} has"), "Matches"),
                KindKey::Unrecognized => {
                    ("Unrecognized allocations have".into(), "Unrecognized allocations")
                }
                KindKey::Signature(Some(name), address) => {
                    (format!("Signature {address:x} ({name}) has"), "")
                }
                KindKey::Signature(None, address) => (format!("Signature {address:x} has"), ""),
            };
            self.line(&format!("{heading} {}", taking(kind.totals)))?;
            for (size, totals) in &kind.sizes {
                self.line(&format!("   {members} of size {size:#x} have {}", taking(*totals)))?;
            }
        }
        self.omitted(rest.len(), rest.iter().map(|kind| kind.totals).sum())?;
        self.total(Unit::Allocations, kinds.iter().map(|kind| kind.totals).sum())
    }

    pub(super) fn signatures(&mut self, counts: &[(SignatureSource, u64)]) -> Result<()> {
        for (source, count) in counts {
            self.line(&format!("{count} signatures are {}.", wording::signature_source(*source)))?;
        }
        self.line(&format!(
            "{} signatures in total were found.",
            counts.iter().map(|(_, count)| count).sum::<u64>()
        ))
    }

    pub(super) fn string_users(&mut self, report: &StringUsers) -> Result<()> {
        self.line(&format!("{} SSO strings were found in allocations.", report.strings))?;
        self.line(&format!("{} empty SSO strings were found in allocations.", report.empty))?;
        self.line(&format!("{} SSO strings in allocations used %LongString.", report.long))?;
        for user in &report.users {
            self.line(&match user.signature {
                Some(address) => {
                    format!("String usage for signature {address:#x} ({})", user.type_name)
                }
                None => format!("String usage for {}", user.type_name),
            })?;
            for (offset, Totals { count, bytes }) in &user.fields {
                self.line(&format!(
                    "   {count} SSO strings at offset {offset:#x} take a total of {bytes:#x} bytes in {count} %LongString allocations."
                ))?;
            }
        }
        Ok(())
    }
}
