//! Looks for a core through any nesting of containers.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Cursor, ErrorKind, Read};
use std::path::Path;

use memchr::memmem;
use zip::read::read_zipfile_from_stream_with_options;
use zip::{ZipArchive, ZipReadOptions};

use super::apport::CoreDump;
use super::format::{Format, HEAD_LEN};
use super::image;
use super::spool::Spool;
use crate::base::{Caveat, Context, Error, Result};
use crate::dump::{elf, limits};

const BUFFER: usize = 64 << 10;
const ZIP_MEMBER: &[u8] = b"PK\x03\x04";
/// How many members are tried in a zip archive without an index.
const SALVAGED_MEMBERS: usize = 64;

pub fn stream(
    path: &Path,
    context: &Context,
    source: &mut dyn Read,
) -> Result<(File, Vec<Caveat>)> {
    let mut search = Search::new(path, context);
    search.stream(source, 0)?;
    search.finish()
}

pub fn zip(path: &Path, context: &Context, archive: &File) -> Result<(File, Vec<Caveat>)> {
    let mut search = Search::new(path, context);
    search.zip(archive, 0)?;
    search.finish()
}

struct Search<'a> {
    path: &'a Path,
    context: &'a Context,
    /// The first core, and its name if an archive gives one.
    core: Option<(Spool<'a>, String)>,
    cores: usize,
    members: usize,
    member: String,
    /// What was found where a core was expected.
    instead: &'static str,
    /// The first failure to read a container, outside the core.
    fault: Option<io::Error>,
}

impl<'a> Search<'a> {
    fn new(path: &'a Path, context: &'a Context) -> Search<'a> {
        let member = String::new();
        Search { path, context, core: None, cores: 0, members: 0, member, instead: "", fault: None }
    }

    fn stream(&mut self, source: &mut dyn Read, depth: usize) -> Result<()> {
        if depth > limits::NESTING {
            return Err(self.refusal(limits::NESTING, "containers, one within another"));
        }
        let mut head = Vec::new();
        if self.unless_faulty(source.take(HEAD_LEN as u64).read_to_end(&mut head)).is_none() {
            return Ok(());
        }
        let mut source = BufReader::with_capacity(BUFFER, head.as_slice().chain(source));
        match Format::of(&head) {
            _ if elf::is_core(&head) => self.keep_core(&mut source)?,
            None => self.instead = elf::not_a_core(&head),
            Some(Format::Compressed(codec)) => {
                if let Some(mut decoder) = self.unless_faulty(codec.decoder(source)) {
                    self.stream(&mut decoder, depth + 1)?;
                }
            }
            Some(Format::Apport) => match self.unless_faulty(CoreDump::find(source)).flatten() {
                Some(mut value) => self.stream(&mut value, depth + 1)?,
                None => self.instead = "this apport report has no CoreDump field",
            },
            Some(Format::Tar) => self.tar(&mut source, depth)?,
            Some(Format::Zip) => {
                // Its index is at its end.
                let mut archive = Spool::new(self.path, self.context)?;
                archive.copy_all(&mut source)?;
                self.fault = self.fault.take().or(archive.fault);
                self.zip(&archive.file, depth)?;
            }
        }
        Ok(())
    }

    fn keep_core(&mut self, source: &mut dyn Read) -> Result<()> {
        self.cores += 1;
        if self.core.is_none() {
            let mut spool = Spool::new(self.path, self.context)?;
            spool.copy_core(source)?;
            self.core = Some((spool, self.member.clone()));
        }
        Ok(())
    }

    fn tar(&mut self, source: &mut dyn Read, depth: usize) -> Result<()> {
        // The tar crate reads a long name or a pax record whole, whatever size it claims.
        let limit = Cell::new(limits::MEMBER_HEADER_BYTES);
        let mut archive = tar::Archive::new(Bounded { source, position: 0, limit: &limit });
        for entry in self.unless_faulty(archive.entries()).into_iter().flatten() {
            let Some(mut entry) = self.unless_faulty(entry) else { break };
            let stored = match entry.header().entry_type().is_gnu_sparse() {
                true => entry.header().entry_size().unwrap_or(0),
                false => entry.size(),
            };
            let end = entry.raw_file_position().saturating_add(stored);
            limit.set(end.saturating_add(limits::MEMBER_HEADER_BYTES));
            self.member = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            self.enter(&mut entry, depth)?;
        }
        // Only the end of a compressed stream tells whether it was sound.
        let mut padding = archive.into_inner().take(BUFFER as u64);
        self.unless_faulty(io::copy(&mut padding, &mut io::sink()));
        self.instead = "this tar archive holds no ELF core file";
        Ok(())
    }

    fn zip(&mut self, file: &File, depth: usize) -> Result<()> {
        let bytes = image::map(self.path, file)?;
        if let Ok(mut archive) = ZipArchive::new(Cursor::new(&bytes[..])) {
            for index in 0..archive.len() {
                if let Some(mut entry) = self.unless_faulty(archive.by_index(index)) {
                    self.member = String::from_utf8_lossy(entry.name_raw()).into_owned();
                    self.enter(&mut entry, depth)?;
                }
            }
        } else {
            // An archive that is cut short has lost its index, but each member has a header.
            self.fault.get_or_insert(ErrorKind::UnexpectedEof.into());
            for start in memmem::find_iter(&bytes, ZIP_MEMBER).take(SALVAGED_MEMBERS) {
                let mut rest = &bytes[start..];
                let options = ZipReadOptions::new().ignore_crc32(true);
                let options = options.override_compressed_size(rest.len() as u64);
                if let Ok(Some(mut entry)) =
                    read_zipfile_from_stream_with_options(&mut rest, options)
                {
                    self.member = String::from_utf8_lossy(entry.name_raw()).into_owned();
                    self.enter(&mut entry, depth)?;
                }
            }
        }
        self.instead = "this zip archive holds no ELF core file";
        Ok(())
    }

    fn enter(&mut self, member: &mut dyn Read, depth: usize) -> Result<()> {
        self.context.check()?;
        self.members += 1;
        if self.members > limits::ARCHIVE_MEMBERS {
            return Err(self.refusal(limits::ARCHIVE_MEMBERS, "members"));
        }
        self.stream(member, depth + 1)
    }

    fn unless_faulty<T>(&mut self, outcome: Result<T, impl Into<io::Error>>) -> Option<T> {
        outcome.map_err(|fault| self.fault.get_or_insert(fault.into())).ok()
    }

    fn refusal(&self, limit: usize, what: &str) -> Error {
        Error::file(self.path, limits::exceeded(limit, what))
    }

    fn finish(self) -> Result<(File, Vec<Caveat>)> {
        let Some((core, name)) = self.core else {
            return Err(match self.fault {
                Some(fault) => {
                    Error::file(self.path, describe(&fault) + ", and no core came of it")
                }
                None => Error::file(self.path, self.instead),
            });
        };
        let mut caveats = Vec::new();
        match (core.fault, self.fault) {
            (Some(fault), _) if fault.kind() != ErrorKind::UnexpectedEof => {
                caveats.push(Caveat::Missing(describe(&fault) + ", so memory may read wrongly"));
            }
            (Some(fault), _) | (None, Some(fault)) => {
                caveats.push(Caveat::Warning(describe(&fault)));
            }
            (None, None) => {}
        }
        if self.cores > 1 {
            caveats.push(Caveat::Warning(format!(
                "the archive holds {} cores, and this is the first, {name}; unpack it for the rest",
                self.cores
            )));
        }
        Ok((core.file, caveats))
    }
}

/// A tar archive, which fails once it is read past `limit`.
struct Bounded<'a> {
    source: &'a mut dyn Read,
    position: u64,
    limit: &'a Cell<u64>,
}

impl Read for Bounded<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position > self.limit.get() {
            return Err(io::Error::other("a member's headers are too long"));
        }
        let len = self.source.read(buffer)?;
        self.position += len as u64;
        Ok(len)
    }
}

fn describe(fault: &io::Error) -> String {
    match fault.kind() {
        ErrorKind::UnexpectedEof => "the packed data is truncated".into(),
        _ => format!("the packed data is damaged or of an unsupported kind ({fault})"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vast_name_in_a_tar_archive_is_not_read_whole() {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::GNULongName);
        header.set_size(4 * limits::MEMBER_HEADER_BYTES);
        header.set_cksum();
        let mut archive = header.as_bytes().as_slice().chain(io::repeat(b'a'));
        let refusal =
            stream(Path::new("a.tar"), &Context::default(), &mut archive).unwrap_err().to_string();
        assert!(refusal.contains("headers are too long"), "{refusal}");
    }
}
