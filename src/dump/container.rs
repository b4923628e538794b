//! Maps a core, unpacking it first if it is compressed.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use memmap2::Mmap;

use crate::base::{Error, Result, cancel};

const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

/// A plain core, mapped read-only.
pub(super) struct Image {
    pub bytes: Mmap,
    /// Kept to ask the file system where the holes are.
    pub file: File,
}

pub(super) fn open(path: &Path) -> Result<Image> {
    let failed = |cause: io::Error| Error::file(path, cause);
    let file = File::open(path).map_err(failed)?;
    let metadata = file.metadata().map_err(failed)?;
    if metadata.is_dir() {
        return Err(Error::file(path, "this is a folder; name a core file in it"));
    }
    if metadata.len() == 0 {
        return Err(Error::file(
            path,
            "the file is empty; check `ulimit -c` and take the core again",
        ));
    }
    let image = map(file).map_err(failed)?;
    if !image.bytes.starts_with(ZSTD_MAGIC) {
        return Ok(image);
    }
    let unpacked = unpack(path, zstd::Decoder::with_buffer(&image.bytes[..]).map_err(failed)?)?;
    map(unpacked).map_err(failed)
}

fn map(file: File) -> io::Result<Image> {
    // SAFETY: the mapping is read-only, and a core is not changed while it is being analysed.
    let bytes = unsafe { Mmap::map(&file) }?;
    Ok(Image { bytes, file })
}

/// Copies `source` to an unlinked file, leaving holes where it has only zeros.
fn unpack(path: &Path, mut source: impl Read) -> Result<File> {
    const PIECE: u64 = 64 << 10;
    let failed = |cause: io::Error| Error::file(path, format!("cannot unpack: {cause}"));
    let file = tempfile::tempfile().map_err(failed)?;
    let (mut piece, mut offset) = (Vec::new(), 0);
    while source.by_ref().take(PIECE).read_to_end(&mut piece).map_err(failed)? > 0 {
        cancel::check()?;
        if piece.iter().any(|byte| *byte != 0) {
            file.write_all_at(&piece, offset).map_err(failed)?;
        }
        offset += piece.len() as u64;
        piece.clear();
    }
    file.set_len(offset).map_err(failed)?;
    Ok(file)
}
