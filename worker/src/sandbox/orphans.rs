//! Sandboxes that outlived their worker. Bubblewrap's child asks to die with its parent only once it is set up, so
//! one whose worker is killed in those milliseconds waits for ever, or runs on.

use std::{fs, os::unix::ffi::OsStrExt, path::Path};

use bstr::ByteSlice;
use rustix::process::{Pid, Signal, kill_process};

/// Ends the first process of each namespace that was made for something within `transient`, and with it the rest.
/// The caller holds that folder's lock, so none belongs to a live worker.
pub fn end(transient: &Path) {
    let within = [transient.as_os_str().as_bytes(), b"/"].concat();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(id) = entry.file_name().to_str().and_then(|name| Pid::from_raw(name.parse().ok()?)) else { continue };
        let read = |file| fs::read(entry.path().join(file)).unwrap_or_default();
        // Its arguments name the folder until it is set up, and its mounts afterwards.
        if is_first_of_a_namespace(&read("status"))
            && ["cmdline", "mountinfo"].iter().any(|it| read(it).contains_str(&within))
        {
            let _ = kill_process(id, Signal::KILL);
        }
    }
}

/// Of one directly below this process's own. One in a container may name the same path and mean another folder.
fn is_first_of_a_namespace(status: &[u8]) -> bool {
    let ids = status.lines().find_map(|line| line.strip_prefix(b"NSpid:"));
    ids.is_some_and(|ids| ids.fields_with(char::is_whitespace).skip(1).eq([b"1"]))
}
