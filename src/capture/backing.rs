//! Opens the file behind a mapping. Reading that, unlike the mapping, gives the process no pages.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustix::fs::{Mode, OFlags, SeekFrom, open, seek};

use super::procfs::Task;
use super::region::Region;
use crate::base::Span;
use crate::base::output::descriptor_path;

pub struct Files {
    thread: Task,
    /// The process's descriptors, by the name of what they have open. Every memfd may have the same.
    descriptors: OnceLock<BTreeMap<PathBuf, Vec<PathBuf>>>,
}

impl Files {
    pub fn new(thread: Task) -> Files {
        Files { thread, descriptors: OnceLock::new() }
    }

    pub fn open(&self, region: &Region) -> Option<File> {
        let (Span { start, end }, name) = (region.span, Path::new(OsStr::from_bytes(&region.name)));
        // A name may lead to another file by now. Overlays and btrfs give `stat` another device.
        let same_inode = |path: &Path| open_if(path, |file| file.ino() == region.inode);
        let same_file =
            |file: &fs::Metadata| (file.dev(), file.ino()) == (region.device, region.inode);
        // This way takes CAP_SYS_ADMIN, and is the only one to anonymous and System V memory.
        open_if(&self.thread.path(&format!("map_files/{start:x}-{end:x}")), |_| true)
            .or_else(|| same_inode(&self.thread.path("root").join(name.strip_prefix("/").ok()?)))
            // The names of a process in a chroot are as we see them.
            .or_else(|| open_if(name, same_file))
            .or_else(|| self.descriptors().get(name)?.iter().find_map(|path| same_inode(path)))
    }

    fn descriptors(&self) -> &BTreeMap<PathBuf, Vec<PathBuf>> {
        self.descriptors.get_or_init(|| {
            let entries = fs::read_dir(self.thread.path("fd")).into_iter().flatten().flatten();
            let mut descriptors = BTreeMap::<_, Vec<_>>::new();
            for link in entries.map(|entry| entry.path()).chain([self.thread.path("exe")]) {
                if let Ok(name) = fs::read_link(&link) {
                    descriptors.entry(name).or_default().push(link);
                }
            }
            descriptors
        })
    }
}

/// Looks before it opens, because opening a device could disturb it.
fn open_if(path: &Path, is_right: impl Fn(&fs::Metadata) -> bool) -> Option<File> {
    let handle = File::from(open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?);
    handle.metadata().ok().filter(|file| file.is_file() && is_right(file))?;
    // Without NONBLOCK it would wait for a lease that the stopped process holds.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Some(open(descriptor_path(&handle), flags, Mode::empty()).ok()?.into())
}

/// The parts of `span` that are no holes in the region's file, nor past its end.
pub fn data_in(file: &File, region: &Region, span: Span) -> Vec<Span> {
    let address = |offset: u64| region.span.start.saturating_add(offset - region.file_offset);
    let (mut parts, mut position) = (Vec::new(), region.offset_of(span.start));
    while address(position) < span.end {
        let data = match seek(file, SeekFrom::Data(position)) {
            Err(rustix::io::Errno::NXIO) => break,
            data => data.ok().filter(|data| *data >= position),
        };
        let hole = |data| seek(file, SeekFrom::Hole(data)).ok().filter(|hole| *hole > data);
        let Some((data, hole)) = data.and_then(|data| Some((data, hole(data)?))) else {
            return vec![span];
        };
        parts.push(Span::new(address(data), address(hole)).intersect(span));
        position = hole;
    }
    parts
}
