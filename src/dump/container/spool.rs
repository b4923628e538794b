//! Copies a stream to a sparse temporary file. The file has no name, so it goes with the process.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::image;
use crate::base::{Context, Error, Result, output};
use crate::dump::{elf, limits, write_sparse};

const PIECE: usize = 256 << 10;
/// How far a core may go on past the size that its headers announce.
const TRAILER: u64 = 16 << 20;

pub struct Spool<'a> {
    path: &'a Path,
    context: &'a Context,
    pub file: File,
    len: u64,
    piece: Vec<u8>,
    /// Why the stream ended early. What came before is kept.
    pub fault: Option<io::Error>,
}

impl<'a> Spool<'a> {
    pub fn new(path: &'a Path, context: &'a Context) -> Result<Spool<'a>> {
        let file = tempfile::tempfile().map_err(|cause| no_room(path, cause))?;
        Ok(Spool { path, context, file, len: 0, piece: Vec::with_capacity(PIECE), fault: None })
    }

    pub fn copy_all(&mut self, source: &mut dyn Read) -> Result<()> {
        while self.copy_piece(source)? {}
        self.set_len()
    }

    /// A core's headers give its size, so one past the limit is refused at once, and no more is
    /// unpacked than it can use.
    pub fn copy_core(&mut self, source: &mut dyn Read) -> Result<()> {
        let mut next_look = 0;
        let size = loop {
            if !self.copy_piece(source)? {
                return self.set_len();
            }
            if self.len >= next_look {
                next_look = self.len * 2;
                self.set_len()?;
                let size = elf::announced_size(&image::map(self.path, &self.file)?);
                if let Some(size) = size.map_err(|problem| Error::file(self.path, problem))? {
                    break size;
                }
            }
        };
        if size > limits::UNPACKED_BYTES {
            return Err(too_large(self.path));
        }
        let progress = self.context.progress("unpacking", size);
        while self.len < size + TRAILER && self.copy_piece(source)? {
            progress.advance(PIECE as u64)?;
        }
        self.set_len()
    }

    /// False at the end of the stream.
    fn copy_piece(&mut self, source: &mut dyn Read) -> Result<bool> {
        self.piece.clear();
        self.fault = source.take(PIECE as u64).read_to_end(&mut self.piece).err();
        self.context.check()?;
        output::require_size_limit(self.len + self.piece.len() as u64)
            .and_then(|()| write_sparse(&self.file, &self.piece, self.len))
            .map_err(|cause| no_room(self.path, cause))?;
        self.len += self.piece.len() as u64;
        if self.len > limits::UNPACKED_BYTES {
            return Err(too_large(self.path));
        }
        Ok(self.fault.is_none() && self.piece.len() == PIECE)
    }

    fn set_len(&self) -> Result<()> {
        self.file.set_len(self.len).map_err(|cause| no_room(self.path, cause))
    }
}

fn no_room(path: &Path, cause: io::Error) -> Error {
    Error::Resource(format!(
        "cannot unpack {} into {}: {cause}; free some space, or set TMPDIR to a larger disk",
        path.display(),
        std::env::temp_dir().display()
    ))
}

fn too_large(path: &Path) -> Error {
    let limit = bytesize::ByteSize(limits::UNPACKED_BYTES);
    let mend = "a plain core file may have any size, so unpack it first";
    Error::file(path, format!("it unpacks to more than {limit}, which is heapcore's limit; {mend}"))
}
