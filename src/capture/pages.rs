//! Copies the surveyed pages to the core. Writing a file is slow, so as many as memory can be spared
//! for wait there until the process goes on.

use memmap2::{Advice, MmapMut};

use super::destination::Destination;
use super::region::Region;
use super::source::{Route, Source};
use super::survey::Survey;
use crate::base::{Context, Reservation, Result, Span, available_memory, parallel};

/// One thread's share at a time.
const SHARD: u64 = 4 << 20;
/// Small enough to stay in the processor's cache between reading and writing.
const BUFFER: usize = 256 << 10;
/// The process may grow by this part before it is stopped.
const SLACK: u64 = 32;
/// The stage leaves the process, and all others, the rest of the available memory.
const SHARE_OF_AVAILABLE: u64 = 2;

/// Memory whose pages exist already, so that copying to it takes no faults.
#[derive(Default)]
pub struct Stage {
    memory: Option<(MmapMut, Reservation)>,
    /// Where in the core its bytes belong, in order.
    filled: Vec<Span>,
}

/// Some pieces of one region, whose first byte goes to `offset`.
struct Shard<'a> {
    region: &'a Region,
    offset: u64,
    pieces: Vec<(Span, Route)>,
    bytes: u64,
}

impl Stage {
    /// For about `bytes`, or as many as can be spared.
    pub fn new(context: &Context, bytes: u64, destination: Destination<'_>) -> Stage {
        let promised = if destination.is_in_memory() { bytes } else { 0 };
        let spare = available_memory().saturating_sub(promised) / SHARE_OF_AVAILABLE;
        let halves =
            std::iter::successors(Some(spare.min(bytes + bytes / SLACK)), |it| Some(it / 2));
        let memory = halves.take_while(|len| *len >= SHARD).find_map(|len| {
            let reservation = context.budget.reserve(len)?;
            Some((MmapMut::map_anon(len as usize).ok()?, reservation))
        });
        let mut stage = Stage { memory, filled: Vec::new() };
        // Only a hint: a kernel without huge pages refuses it.
        stage.memory.iter().for_each(|(memory, _)| _ = memory.advise(Advice::HugePage));
        parallel::map(stage.bytes().chunks_mut(SHARD as usize), |part| {
            part.iter_mut().step_by(rustix::param::page_size()).for_each(|byte| *byte = 1);
        });
        stage
    }

    fn bytes(&mut self) -> &mut [u8] {
        self.memory.as_mut().map_or(&mut [], |(memory, _)| &mut memory[..])
    }

    /// Reads all pages. Those that do not fit go straight to `destination`.
    pub fn fill<'a>(
        &mut self,
        source: &Source,
        regions: impl Iterator<Item = (&'a Region, &'a Survey, u64)>,
        destination: Destination<'_>,
    ) -> Result<()> {
        let shards: Vec<Shard<'_>> = regions.flat_map(Shard::cut).collect();
        let progress = source.context.progress("capturing", shards.iter().map(|it| it.bytes).sum());
        let (mut filled, mut room) = (Vec::new(), self.bytes());
        let placed = shards.iter().map(|shard| {
            let place = room.split_off_mut(..shard.bytes as usize);
            let pieces = shard.pieces.iter().filter(|_| place.is_some());
            filled.extend(pieces.map(|(it, _)| Span::sized(shard.offset_of(it.start), it.len())));
            (shard, place)
        });
        parallel::try_map(placed, |(shard, place)| {
            match place {
                Some(place) => shard.read(source, place),
                None => shard.pass_on(source, destination),
            }?;
            progress.advance(shard.bytes)
        })?;
        self.filled = filled;
        // A process that was killed meanwhile seems to have no pages.
        let is_ourselves = source.thread.0 == std::process::id();
        if is_ourselves || source.thread.status().fields("State").next() == Some("t") {
            Ok(())
        } else {
            Err(source.thread.ended())
        }
    }

    pub fn write_to(mut self, context: &Context, destination: Destination<'_>) -> Result<()> {
        let filled = std::mem::take(&mut self.filled);
        let progress = context.progress("writing", filled.iter().map(|it| it.len()).sum());
        let mut bytes = &*self.bytes();
        filled.into_iter().try_for_each(|place| {
            let part = bytes.split_off(..place.len() as usize).unwrap_or_default();
            destination.write(part, place.start).and_then(|()| progress.advance(place.len()))
        })
    }
}

impl<'a> Shard<'a> {
    fn cut((region, survey, offset): (&'a Region, &Survey, u64)) -> Vec<Shard<'a>> {
        let mut shards = Vec::<Shard<'a>>::new();
        for (span, route) in survey.pieces.iter().filter(|_| region.dumped > 0) {
            for start in (span.start..span.end).step_by(SHARD as usize) {
                let piece = Span::sized(start, SHARD).intersect(*span);
                match shards.last_mut().filter(|last| last.bytes + piece.len() <= SHARD) {
                    Some(last) => {
                        last.pieces.push((piece, *route));
                        last.bytes += piece.len();
                    }
                    None => {
                        let pieces = vec![(piece, *route)];
                        shards.push(Shard { region, offset, pieces, bytes: piece.len() });
                    }
                }
            }
        }
        shards
    }

    fn offset_of(&self, address: u64) -> u64 {
        self.offset + (address - self.region.span.start)
    }

    fn read(&self, source: &Source, mut place: &mut [u8]) -> Result<()> {
        let mut reader = source.reader(self.region);
        self.pieces.iter().try_for_each(|(span, route)| {
            let part = place.split_off_mut(..span.len() as usize).unwrap_or_default();
            reader.read(*route, span.start, part)
        })
    }

    fn pass_on(&self, source: &Source, destination: Destination<'_>) -> Result<()> {
        let (mut reader, mut buffer) = (source.reader(self.region), vec![0; BUFFER]);
        for (span, route) in &self.pieces {
            for start in (span.start..span.end).step_by(BUFFER) {
                let bytes = &mut buffer[..BUFFER.min((span.end - start) as usize)];
                reader.read(*route, start, bytes)?;
                destination.write(bytes, self.offset_of(start))?;
            }
        }
        Ok(())
    }
}
