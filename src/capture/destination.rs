//! The core's file. Only its owner can read it, and it gets its name when it is whole.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::base::Result;
use crate::base::output::{Draft, FOR_OWNER, unwritable};
use crate::dump::write_sparse;

pub struct Destination(Draft);

impl Destination {
    pub fn create(path: &Path) -> Result<Destination> {
        Draft::create(path, FOR_OWNER).map(Destination)
    }

    pub fn write(&self, bytes: &[u8], offset: u64) -> Result<()> {
        write_sparse(&self.0.file, bytes, offset).map_err(|cause| unwritable(self.0.path(), cause))
    }

    /// Returns the bytes that the core takes on disk.
    pub fn finish(self, size: u64) -> Result<u64> {
        let Destination(draft) = self;
        let sized = draft.file.set_len(size).and_then(|()| draft.file.metadata());
        let blocks = sized.map_err(|cause| unwritable(draft.path(), cause))?.blocks();
        draft.finish()?;
        Ok(blocks * 512)
    }
}
