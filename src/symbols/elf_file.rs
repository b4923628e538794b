//! A binary or debug file, mapped, with its headers parsed.

use std::fs::File;
use std::io::Read;
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use goblin::container::Ctx;
use goblin::elf::compression_header::{CompressionHeader, ELFCOMPRESS_ZLIB};
use goblin::elf::section_header::{SHF_COMPRESSED, SHT_NOBITS, SHT_NOTE};
use goblin::elf::{Elf, Header, ProgramHeader, SectionHeader, program_header};
use memmap2::Mmap;
use rustix::fs::{Mode, OFlags};

use crate::base::address_space::end_if_exhausted;
use crate::base::own_memory::Own;
use crate::dump::{Codec, build_id_among};

const ELFCOMPRESS_ZSTD: u32 = 2;
/// `ZLIB` and a size start each `.zdebug` section.
const ZDEBUG_HEADER_LEN: usize = 12;
/// Debug data shrinks to about a fifth. What claims far more is not unpacked.
const LARGEST_COMPRESSION_RATIO: u64 = 200;

/// Part of a file, or what it unpacks to.
#[derive(Clone)]
pub enum Bytes {
    Mapped(Arc<Own<Mmap>>, Range<usize>),
    Owned(Arc<Vec<u8>>),
}

impl Default for Bytes {
    fn default() -> Bytes {
        Bytes::Owned(Arc::default())
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Bytes {
        Bytes::Owned(Arc::new(bytes))
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Bytes::Mapped(map, range) => &map[range.clone()],
            Bytes::Owned(bytes) => bytes,
        }
    }
}

/// The headers that the loader reads, from a file or from a module's first page in the core.
#[derive(Clone)]
pub struct Headers {
    pub elf: Header,
    pub context: Ctx,
    pub segments: Vec<ProgramHeader>,
}

impl Headers {
    pub fn parse(bytes: &[u8]) -> Option<Headers> {
        let elf = Elf::parse_header(bytes).ok()?;
        let context = Ctx::new(elf.container().ok()?, elf.endianness().ok()?);
        let segments =
            ProgramHeader::parse(bytes, elf.e_phoff as usize, elf.e_phnum.into(), context).ok()?;
        Some(Headers { elf, context, segments })
    }

    pub fn of_type(&self, kind: u32) -> impl Iterator<Item = &ProgramHeader> {
        self.segments.iter().filter(move |segment| segment.p_type == kind)
    }

    /// What to add to the file's addresses when its first byte is loaded at `base`.
    pub fn bias(&self, base: u64) -> u64 {
        let first = self.of_type(program_header::PT_LOAD).next();
        base.wrapping_sub(first.map_or(0, |load| load.p_vaddr.wrapping_sub(load.p_offset)))
    }
}

pub struct ElfFile {
    pub path: PathBuf,
    pub bytes: Bytes,
    pub headers: Headers,
    pub sections: Vec<SectionHeader>,
}

/// Paths come from the core, so devices and pipes are never opened.
pub fn open_regular(path: &Path) -> Option<File> {
    path.metadata().ok().filter(|metadata| metadata.is_file())?;
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    file.metadata().ok()?.is_file().then_some(file)
}

impl ElfFile {
    pub fn open(path: &Path) -> Option<ElfFile> {
        // SAFETY: the map is only read. Installers replace binaries and do not rewrite them.
        let map = unsafe { Mmap::map(&open_regular(path)?) }.inspect_err(end_if_exhausted).ok()?;
        let whole = 0..map.len();
        ElfFile::parse(path, Bytes::Mapped(Arc::new(Own::new(map)), whole))
    }

    fn parse(path: &Path, bytes: Bytes) -> Option<ElfFile> {
        let headers = Headers::parse(&bytes)?;
        let (offset, count) = (headers.elf.e_shoff as usize, headers.elf.e_shnum.into());
        let sections =
            SectionHeader::parse(&bytes, offset, count, headers.context).unwrap_or_default();
        Some(ElfFile { path: path.to_owned(), bytes, headers, sections })
    }

    pub fn slice(&self, offset: u64, len: u64) -> Option<&[u8]> {
        self.bytes.get(offset as usize..)?.get(..len as usize)
    }

    /// The header of a section whose bytes are in this file.
    pub fn header(&self, name: &str) -> Option<&SectionHeader> {
        let names = self.sections.get(usize::from(self.headers.elf.e_shstrndx))?;
        let names = self.slice(names.sh_offset, names.sh_size)?;
        let is_named =
            |section: &&SectionHeader| until_nul(names, section.sh_name) == name.as_bytes();
        self.sections.iter().filter(|section| section.sh_type != SHT_NOBITS).find(is_named)
    }

    pub fn has_dwarf(&self) -> bool {
        self.header(".debug_info").or_else(|| self.header(".zdebug_info")).is_some()
    }

    /// A section's content, unpacked if need be.
    pub fn section(&self, name: &str) -> Option<Bytes> {
        if let Some(header) = self.header(name) {
            return self.content(header);
        }
        let header = self.header(&format!(".zdebug{}", name.strip_prefix(".debug")?))?;
        let packed = self.slice(header.sh_offset, header.sh_size)?.get(ZDEBUG_HEADER_LEN..)?;
        unpack(flate2::read::ZlibDecoder::new(packed), packed)
    }

    pub fn content(&self, header: &SectionHeader) -> Option<Bytes> {
        let raw = self.slice(header.sh_offset, header.sh_size)?;
        if header.sh_flags & u64::from(SHF_COMPRESSED) == 0 {
            let start = header.sh_offset as usize;
            return Some(match &self.bytes {
                Bytes::Mapped(map, _) => Bytes::Mapped(Arc::clone(map), start..start + raw.len()),
                Bytes::Owned(_) => raw.to_vec().into(),
            });
        }
        let context = self.headers.context;
        let packed = raw.get(CompressionHeader::size(context)..)?;
        match CompressionHeader::parse(raw, 0, context).ok()?.ch_type {
            ELFCOMPRESS_ZLIB => unpack(flate2::read::ZlibDecoder::new(packed), packed),
            ELFCOMPRESS_ZSTD => unpack(zstd::Decoder::new(packed).ok()?, packed),
            _ => None,
        }
    }

    /// The small file of function symbols that Red Hat's stripped binaries carry.
    pub fn mini_debug_file(&self) -> Option<ElfFile> {
        let packed = self.section(".gnu_debugdata")?;
        ElfFile::parse(&self.path, unpack(Codec::Xz.decoder(&*packed).ok()?, &packed)?)
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        // A debug file keeps its binary's program headers, whose offsets are then wrong.
        let sections = self.sections.iter().filter(|section| section.sh_type == SHT_NOTE);
        let segments = self.headers.of_type(program_header::PT_NOTE);
        sections
            .map(|section| (section.sh_offset, section.sh_size))
            .chain(segments.map(|segment| (segment.p_offset, segment.p_filesz)))
            .find_map(|(offset, len)| build_id_among(self.slice(offset, len)?))
    }

    /// The file name that a section such as `.gnu_debuglink` holds, and the bytes after it.
    pub fn link(&self, section: &str) -> Option<(String, Vec<u8>)> {
        let content = self.section(section)?;
        let name = until_nul(&content, 0);
        Some((String::from_utf8(name.to_vec()).ok()?, content.get(name.len() + 1..)?.to_vec()))
    }
}

/// The string at `offset` in a string table.
pub fn until_nul(strings: &[u8], offset: usize) -> &[u8] {
    let rest = strings.get(offset..).unwrap_or_default();
    &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
}

fn unpack(reader: impl Read, packed: &[u8]) -> Option<Bytes> {
    let mut bytes = Vec::new();
    reader.take(packed.len() as u64 * LARGEST_COMPRESSION_RATIO).read_to_end(&mut bytes).ok()?;
    Some(bytes.into())
}
