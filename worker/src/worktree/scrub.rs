//! Takes a set-up's secrets out of what it wrote. Package managers leave them in settings, lock files and caches.

use std::{
    collections::BTreeMap,
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{FileExt, PermissionsExt},
    path::{Path, PathBuf},
};

use longshore_runtime::mask::{self, Masks};

use super::{Kind, Manifest};
use crate::disk;

/// A letter is valid in a URL, in base64 and in any quotes, and the same length keeps a binary file's offsets.
const FILLER: u8 = b'x';

/// Overwrites the values of `secrets` in all that differs between two manifests of the slot at `root`, and deletes
/// what has one in its name or its target. Answers with those paths, in order. Nothing may write meanwhile.
pub fn scrub_secrets(
    root: &Path,
    before: &Manifest,
    after: &Manifest,
    secrets: &BTreeMap<String, String>,
) -> io::Result<Vec<PathBuf>> {
    let prints = secrets.iter().flat_map(|(name, value)| mask::fingerprints(name, value, &[]));
    let masks = Masks::new(prints.filter(|print| !print.commonplace).collect())?;
    let holds = |text: &Path| Ok::<_, io::Error>(!masks.find(text.as_os_str().as_encoded_bytes())?.is_empty());
    let mut scrubbed = Vec::new();
    // A folder comes before what it holds.
    for (path, entry) in after.unlike(before).collect::<BTreeMap<_, _>>() {
        let whole = root.join(&path);
        if holds(&path)? || (entry.kind == Kind::Link && holds(&fs::read_link(&whole)?)?) {
            disk::remove(&whole)?;
            scrubbed.push(path);
        } else if entry.kind == Kind::File && overwrite(&whole, &masks)? {
            scrubbed.push(path);
        }
    }
    Ok(scrubbed)
}

/// In place, which reaches its hard links too. It keeps its mode, and its mtime, which build tools go by.
fn overwrite(path: &Path, masks: &Masks) -> io::Result<bool> {
    let places = masks.locate(disk::open_regular(path)?)?;
    if places.is_empty() {
        return Ok(false);
    }
    let was = fs::metadata(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    let file = File::options().write(true).open(path)?;
    for (offset, length) in places {
        file.write_all_at(&vec![FILLER; length], offset)?;
    }
    file.set_modified(was.modified()?)?;
    file.set_permissions(was.permissions())?;
    Ok(true)
}
