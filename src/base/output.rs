//! Output files that appear whole or not at all.

use std::fs::{self, Permissions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::{Error, Result};

pub const DRAFT_PREFIX: &str = ".heapcore-";

/// Where a draft of `path` goes. Renaming the draft would replace a device, a pipe or a link
/// rather than write to it, so those are refused.
pub fn draft_folder(path: &Path) -> Result<&Path> {
    let is_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
    if is_folder || fs::symlink_metadata(path).is_ok_and(|existing| !existing.is_file()) {
        return Err(Error::file(path, "this is not a regular file; name one for the output"));
    }
    Ok(path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new(".")))
}

/// Calls `fill`, and gives the result its name only if all went well.
pub fn write_whole(
    path: &Path,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<()> {
    let failed =
        |cause: std::io::Error| Error::file(path, format!("cannot write: {}", cause.kind()));
    let draft = tempfile::Builder::new()
        .prefix(DRAFT_PREFIX)
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(draft_folder(path)?)
        .map_err(failed)?;
    let mut writer = BufWriter::new(draft.as_file());
    match fill(&mut writer).and_then(|()| Ok(writer.flush()?)) {
        Err(Error::Output(cause)) => return Err(failed(cause)),
        outcome => outcome?,
    }
    drop(writer);
    draft.persist(path).map(drop).map_err(|refusal| failed(refusal.error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_regular_file_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let [file, link] = ["file", "link"].map(|name| folder.path().join(name));
        fs::write(&file, "old").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        let write = |path: &Path| write_whole(path, |out| Ok(out.write_all(b"new")?));
        assert!(write(&link).is_err() && link.is_symlink());
        assert_eq!(fs::read(&file).unwrap(), b"old");
        write(&file).unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"new");
    }
}
