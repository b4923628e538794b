//! Recognises containers by their first bytes, and decompresses them.

use std::io::{self, BufRead, Read};

/// Enough to recognise any format: tar's magic is the farthest in.
pub const HEAD_LEN: usize = 512;
const TAR_MAGIC_AT: usize = 257;
/// `zstd --long=31`.
const ZSTD_WINDOW_LOG: u32 = 31;
/// `xz -9` needs 65 MiB.
const XZ_MEMORY_KIB: u32 = 512 << 10;

#[derive(Clone, Copy)]
pub enum Format {
    Compressed(Codec),
    Apport,
    Tar,
    Zip,
}

#[derive(Clone, Copy)]
pub enum Codec {
    Zstd,
    Lz4,
    Xz,
    Gzip,
    Zlib,
    Bzip2,
}

impl Format {
    pub fn of(head: &[u8]) -> Option<Format> {
        if head.get(TAR_MAGIC_AT..).is_some_and(|rest| rest.starts_with(b"ustar")) {
            return Some(Format::Tar);
        }
        let codec = match head {
            // The second is a skippable frame, with which pzstd starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Codec::Zstd,
            [0x04, 0x22, 0x4d, 0x18, ..] | [0x02, 0x21, 0x4c, 0x18, ..] => Codec::Lz4,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Codec::Xz,
            [0x1f, 0x8b, ..] => Codec::Gzip,
            [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] => Codec::Zlib,
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Codec::Bzip2,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => return Some(Format::Zip),
            _ => return super::apport::is_report(head).then_some(Format::Apport),
        };
        Some(Format::Compressed(codec))
    }
}

impl Codec {
    /// Each decoder goes on through concatenated streams, which parallel compressors write.
    pub fn decoder<'a>(self, source: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Codec::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(source)?;
                decoder.window_log_max(ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
            Codec::Lz4 => Box::new(Lz4Frames(lz4_flex::frame::FrameDecoder::new(source))),
            Codec::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(source, true, XZ_MEMORY_KIB)),
            Codec::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(source)),
            Codec::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(source)),
            Codec::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(source)),
        })
    }
}

/// lz4_flex reports an end after each frame.
struct Lz4Frames<R: Read>(lz4_flex::frame::FrameDecoder<R>);

impl<R: BufRead> Read for Lz4Frames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = self.0.read(buffer)?;
            if len > 0 || buffer.is_empty() || self.0.get_mut().fill_buf()?.is_empty() {
                return Ok(len);
            }
        }
    }
}
