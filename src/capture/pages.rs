//! Copies the pages that the process has. Reading any other would make the kernel provide it.

use std::fs::File;
use std::os::unix::fs::FileExt;

use rayon::prelude::*;
use rustix::fs::{SeekFrom, seek};

use super::destination::Destination;
use super::maps::Region;
use super::procfs::Task;
use super::system::read_memory;
use crate::base::progress::Progress;
use crate::base::{Addr, Result, Span};

/// One thread's share at a time.
const SHARD: u64 = 32 << 20;
/// Small enough to stay in the processor's cache between reading and writing.
const BUFFER: usize = 256 << 10;
/// In an entry of `pagemap`: present, or in swap.
const HAS_PAGE: u64 = 0b11 << 62;

pub struct Source {
    pub thread: Task,
    pub page_size: u64,
    memory: File,
    /// Sandboxed kernels lack it.
    pagemap: Option<File>,
}

pub fn copy(
    source: &Source,
    regions: &[Region],
    offsets: &[u64],
    destination: &Destination,
) -> Result<()> {
    let progress = Progress::start("capturing", regions.iter().map(|region| region.dumped).sum());
    let shards = regions.par_iter().zip(offsets).flat_map(|(region, offset)| {
        let indexes = (0..region.dumped.div_ceil(SHARD)).into_par_iter();
        indexes.map(move |index| (region, offset, index * SHARD))
    });
    shards.try_for_each_init(
        || vec![0; BUFFER],
        |buffer, (region, offset, skipped)| {
            let shard =
                Span::sized(region.span.start + skipped, SHARD.min(region.dumped - skipped));
            for run in source.populated(region, shard) {
                for start in (run.start..run.end).step_by(BUFFER) {
                    let bytes = &mut buffer[..BUFFER.min((run.end - start) as usize)];
                    source.read(start, bytes)?;
                    destination.write(bytes, offset + (start - region.span.start))?;
                }
            }
            progress.advance(shard.len())
        },
    )?;
    // A process that was killed meanwhile seems to have no pages.
    if source.thread.status().fields("State").next() == Some("t") {
        Ok(())
    } else {
        Err(source.thread.ended())
    }
}

impl Source {
    pub fn open(thread: Task) -> Result<Source> {
        let page_size = rustix::param::page_size() as u64;
        let (memory, pagemap) = (thread.open("mem")?, thread.open("pagemap").ok());
        Ok(Source { thread, page_size, memory, pagemap })
    }

    /// A page that cannot be read, such as one past the end of its file, gives zeros.
    pub fn read(&self, mut start: Addr, mut buffer: &mut [u8]) -> Result<()> {
        while !buffer.is_empty() {
            // The file is slower, but it also reaches pages that the process has protected.
            let read = read_memory(self.thread, start, buffer)
                .or_else(|_| self.memory.read_at(buffer, start));
            let len = match read {
                Ok(0) => return Err(self.thread.ended()),
                Ok(len) => len,
                Err(_) => {
                    let len = buffer.len().min(self.page_size as usize);
                    buffer[..len].fill(0);
                    len
                }
            };
            (start, buffer) = (start + len as u64, &mut buffer[len..]);
        }
        Ok(())
    }

    /// The parts of `shard` that may hold anything but zeros.
    fn populated(&self, region: &Region, shard: Span) -> Vec<Span> {
        let known = match region {
            _ if region.is_anonymous() => self.own_pages(shard),
            Region { is_shared: true, .. } => self.shared_pages(region, shard),
            _ => None,
        };
        known.unwrap_or_else(|| vec![shard])
    }

    fn own_pages(&self, shard: Span) -> Option<Vec<Span>> {
        let mut entries = vec![0u64; (shard.len() / self.page_size) as usize];
        let position = shard.start / self.page_size * size_of::<u64>() as u64;
        self.pagemap
            .as_ref()?
            .read_exact_at(bytemuck::cast_slice_mut(&mut entries), position)
            .ok()?;
        let pages = (shard.start..shard.end).step_by(self.page_size as usize).zip(entries);
        let owned = pages.filter(|(_, entry)| entry & HAS_PAGE != 0);
        Some(Span::merge(owned.map(|(page, _)| Span::sized(page, self.page_size)).collect()))
    }

    /// Another process may have written these, so only the file behind them knows. Opening it
    /// takes root.
    fn shared_pages(&self, region: &Region, shard: Span) -> Option<Vec<Span>> {
        let Span { start, end } = region.span;
        let path = self.thread.path(&format!("map_files/{start:x}-{end:x}"));
        // Opening a device could disturb it.
        let file = File::open(Some(path).filter(|path| path.is_file())?).ok()?;
        let address = |offset: u64| start.saturating_add(offset - region.file_offset);
        let (mut runs, mut position) = (Vec::new(), region.file_offset + (shard.start - start));
        while address(position) < shard.end {
            let data = match seek(&file, SeekFrom::Data(position)) {
                Err(rustix::io::Errno::NXIO) => break,
                data => data.ok().filter(|data| *data >= position)?,
            };
            position = seek(&file, SeekFrom::Hole(data)).ok().filter(|hole| *hole > data)?;
            runs.push(Span::new(address(data), address(position)).intersect(shard));
        }
        Some(runs)
    }
}
