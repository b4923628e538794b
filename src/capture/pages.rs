//! Copies the surveyed pages to the core.

use rayon::prelude::*;

use super::destination::Destination;
use super::region::Region;
use super::source::Source;
use super::survey::Survey;
use crate::base::{Result, Span};

/// One thread's share at a time.
const SHARD: u64 = 32 << 20;
/// Small enough to stay in the processor's cache between reading and writing.
const BUFFER: usize = 256 << 10;

pub fn copy(
    source: &Source,
    regions: &[Region],
    surveys: &[Survey],
    offsets: &[u64],
    destination: &Destination,
) -> Result<()> {
    let progress =
        source.context.progress("capturing", regions.iter().map(|region| region.dumped).sum());
    let shards = regions.iter().zip(surveys).zip(offsets).flat_map(|((region, survey), offset)| {
        let indexes = 0..region.dumped.div_ceil(SHARD);
        indexes.map(move |index| (region, &survey.pieces, offset, index * SHARD))
    });
    shards.collect::<Vec<_>>().into_par_iter().try_for_each_init(
        || vec![0; BUFFER],
        |buffer, (region, pieces, offset, skipped)| {
            let shard =
                Span::sized(region.span.start + skipped, SHARD.min(region.dumped - skipped));
            let pieces = &pieces[pieces.partition_point(|(span, _)| span.end <= shard.start)..];
            let mut reader = source.reader(region);
            for (span, route) in pieces.iter().take_while(|(span, _)| span.start < shard.end) {
                let run = span.intersect(shard);
                for start in (run.start..run.end).step_by(BUFFER) {
                    let bytes = &mut buffer[..BUFFER.min((run.end - start) as usize)];
                    reader.read(*route, start, bytes)?;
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
