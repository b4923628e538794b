//! Output files that appear whole or not at all.

use std::fs::Permissions;
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::{Error, Result};

/// Calls `fill`, and gives the result its name only if all went well.
pub fn write_whole(
    path: &Path,
    fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<()> {
    let failed =
        |cause: std::io::Error| Error::file(path, format!("cannot write: {}", cause.kind()));
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let draft = tempfile::Builder::new()
        .prefix(".heapcore-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder.unwrap_or(Path::new(".")))
        .map_err(failed)?;
    let mut writer = BufWriter::new(draft.as_file());
    match fill(&mut writer).and_then(|()| Ok(writer.flush()?)) {
        Err(Error::Output(cause)) => return Err(failed(cause)),
        outcome => outcome?,
    }
    drop(writer);
    draft.persist(path).map(drop).map_err(|refusal| failed(refusal.error))
}
