//! The size of a request that a device could not serve, from the message that PyTorch made of it.

use bytesize::ByteSize;
use memchr::memmem;

use crate::devices::Device;
use crate::objects::ProcessImage;

/// It goes on as in `20.00 MiB. GPU 0 has`.
const START: &str = "out of memory. Tried to allocate ";
const LONGEST_REST: usize = 32;

/// `None` unless all such messages agree. Freed ones count, since most errors are caught and dropped.
pub(super) fn request(image: &ProcessImage, device: &Device) -> Option<u64> {
    let runs = image.heap.runs().iter().take_while(|_| device.statistics.failures > 0);
    let finder = memmem::Finder::new(START);
    let size = |rest: &[u8]| {
        let rest = String::from_utf8_lossy(&rest[..rest.len().min(LONGEST_REST)]);
        let (size, after) = rest.split_once("GPU ")?;
        after.split([' ', ';']).next().filter(|number| number.parse() == Ok(device.number))?;
        size.trim_end_matches([' ', '.', '(']).parse::<ByteSize>().ok()
    };
    let pieces = runs.flat_map(|placed| image.dump.memory.pieces(placed.run.span()));
    let mut sizes = pieces.flat_map(|it| {
        finder.find_iter(it.bytes).filter_map(|at| size(&it.bytes[at + START.len()..]))
    });
    let first = sizes.next()?;
    sizes.all(|other| other == first).then(|| first.as_u64())
}
