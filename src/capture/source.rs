//! The ways to read a process's memory.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::backing::Files;
use super::pagemap::Pagemap;
use super::procfs::Task;
use super::region::Region;
use super::system::read_memory;
use crate::base::{Addr, Context, Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    /// `process_vm_readv`, which is the fastest.
    Pinned,
    /// `/proc/PID/mem`, which unshares nothing, and reaches pages that the process has protected.
    Process,
    /// The file behind the mapping.
    File,
}

pub struct Source {
    pub context: Context,
    pub thread: Task,
    pub page_size: u64,
    pub pagemap: Option<Pagemap>,
    pub files: Files,
    memory: File,
}

/// Reads one region. Its file is open only meanwhile, as a process may map more than we can open.
pub struct Reader<'a> {
    source: &'a Source,
    region: &'a Region,
    file: Option<File>,
}

impl Source {
    pub fn open(thread: Task, context: &Context) -> Result<Source> {
        let (page_size, memory) = (rustix::param::page_size() as u64, thread.open("mem")?);
        let (pagemap, files) = (Pagemap::open(thread, context.clone()), Files::new(thread));
        Ok(Source { context: context.clone(), thread, page_size, pagemap, files, memory })
    }

    pub fn reader<'a>(&'a self, region: &'a Region) -> Reader<'a> {
        Reader { source: self, region, file: None }
    }
}

impl Reader<'_> {
    /// A page that cannot be read, such as a guard or one past the end of its file, gives zeros.
    pub fn read(&mut self, route: Route, mut start: Addr, mut buffer: &mut [u8]) -> Result<()> {
        let Source { thread, page_size, memory, .. } = self.source;
        while !buffer.is_empty() {
            let read = match route {
                Route::Pinned => {
                    read_memory(*thread, start, buffer).or_else(|_| memory.read_at(buffer, start))
                }
                Route::Process => memory.read_at(buffer, start),
                Route::File => {
                    let offset = self.region.offset_of(start);
                    self.file()?.read_at(buffer, offset)
                }
            };
            let len = match read {
                Ok(0) if route != Route::File => return Err(thread.ended()),
                Ok(len @ 1..) => len,
                _ => {
                    let len = buffer.len().min((page_size - start % page_size) as usize);
                    buffer[..len].fill(0);
                    len
                }
            };
            (start, buffer) = (start + len as u64, &mut buffer[len..]);
        }
        Ok(())
    }

    fn file(&mut self) -> Result<&File> {
        let Some(file) = self.file.take().or_else(|| self.source.files.open(self.region)) else {
            let start = self.region.span.start;
            return Err(Error::Resource(format!(
                "the file that is mapped at {start:#x} went away during the capture; try again"
            )));
        };
        Ok(self.file.insert(file))
    }
}
