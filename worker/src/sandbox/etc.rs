//! The sandbox's `/etc`: a copy of what anyone on the machine may read.
//!
//! The sandbox's user is the worker's own as far as files go, so under a root worker the real `/etc`
//! would give away `/etc/shadow` and every private key, also those that appear later.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::{MetadataExt, symlink},
    path::Path,
};

use crate::disk;

pub const USER: &str = "longshore";

/// Not root, which Claude Code refuses to run as.
pub const USER_ID: &str = "1000";

/// Shown as they are now rather than copied, since networks and package managers change them.
pub const LIVE: [&str; 5] =
    ["/etc/alternatives", "/etc/hosts", "/etc/ld.so.cache", "/etc/resolv.conf", "/etc/ssl/certs"];

/// An empty file, to show in place of one that is hidden.
pub const BLANK: &str = ".blank";

/// Often readable by all although they hold credentials.
const LEFT_OUT: [&str; 9] = [
    "apt/auth.conf",
    "apt/auth.conf.d",
    "default",
    "environment",
    "git-credentials",
    "gitconfig",
    "longshore",
    "netrc",
    "sysconfig",
];

/// What agents run their commands with. Models write for bash.
pub fn login_shell() -> &'static str {
    if Path::new("/bin/bash").exists() { "/bin/bash" } else { super::SHELL }
}

/// `home` is the user's home folder inside, and `hidden` the worker's own folder.
pub fn build(from: &Path, to: &Path, home: &Path, hidden: &Path) -> io::Result<()> {
    let skipped = |path: &Path| {
        path == hidden
            || LEFT_OUT.iter().any(|name| path == from.join(name))
            || LIVE.iter().any(|live| path == Path::new(live))
    };
    fs::create_dir_all(to)?;
    copy_public(from, to, &skipped)?;
    for live in LIVE.map(Path::new).into_iter().filter(|live| live.exists()) {
        let mount_point = to.join(live.strip_prefix("/etc").unwrap_or(live));
        if live.is_dir() { fs::create_dir_all(mount_point)? } else { drop(File::create(mount_point)?) }
    }
    let (home, shell) = (home.display(), login_shell());
    let users =
        format!("{USER}:x:{USER_ID}:{USER_ID}::{home}:{shell}\nnobody:x:65534:65534::/nonexistent:/bin/false\n");
    let groups = format!("{USER}:x:{USER_ID}:\nnogroup:x:65534:\n");
    for (name, contents) in [("passwd", users), ("group", groups), (BLANK, String::new())] {
        // The copy may be a link to the machine's own file.
        disk::remove(&to.join(name))?;
        fs::write(to.join(name), contents)?;
    }
    Ok(())
}

fn copy_public(from: &Path, to: &Path, skipped: &dyn Fn(&Path) -> bool) -> io::Result<()> {
    // What cannot be read, or goes away meanwhile, is not shown.
    for entry in fs::read_dir(from).into_iter().flatten().flatten().filter(|entry| !skipped(&entry.path())) {
        let (source, copy) = (entry.path(), to.join(entry.file_name()));
        let Ok(metadata) = entry.metadata() else { continue };
        if metadata.is_dir() && metadata.mode() & 0o005 == 0o005 {
            fs::create_dir(&copy)?;
            copy_public(&source, &copy, skipped)?;
        } else if metadata.is_file() && metadata.mode() & 0o004 != 0 && File::open(&source).is_ok() {
            fs::copy(source, copy)?;
        } else if let Ok(target) = fs::read_link(source) {
            symlink(target, copy)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::{fs::Permissions, os::unix::fs::PermissionsExt};

    use super::*;

    #[test]
    fn only_what_anyone_may_read_is_copied() {
        let folder = tempfile::tempdir().unwrap();
        let (from, to) = (folder.path().join("etc"), folder.path().join("copy"));
        let files = ["public", "shadow", "private/key", "gitconfig", "worker/credentials.json", "real-passwd"];
        for name in files {
            fs::create_dir_all(from.join(name).parent().unwrap()).unwrap();
            fs::write(from.join(name), name).unwrap();
            fs::set_permissions(from.join(name), Permissions::from_mode(0o644)).unwrap();
        }
        fs::set_permissions(from.join("shadow"), Permissions::from_mode(0o640)).unwrap();
        fs::set_permissions(from.join("private"), Permissions::from_mode(0o710)).unwrap();
        symlink(from.join("real-passwd"), from.join("passwd")).unwrap();

        build(&from, &to, Path::new("/home"), &from.join("worker")).unwrap();

        assert_eq!(
            files.into_iter().filter(|name| to.join(name).exists()).collect::<Vec<_>>(),
            ["public", "real-passwd"]
        );
        assert_eq!(fs::read_to_string(from.join("real-passwd")).unwrap(), "real-passwd");
    }
}
