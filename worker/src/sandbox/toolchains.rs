//! Works out which folders the programs on a PATH need, without giving away the home folder around them.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs,
    path::{Component, Path, PathBuf},
};

/// A folder that holds one of these is an install, and all of it is shown.
const MARKS_OF_AN_INSTALL: [&str; 6] = ["Cellar", "conda-meta", "go.env", "include/node", "lib/jrt-fs.jar", "shims"];

/// Beside any other `bin`, only these are shown: the folder may be a project or a tool's settings.
const BESIDE_BIN: [&str; 6] = ["include", "lib", "lib64", "libexec", "pyvenv.cfg", "share"];

/// The most links in a row that are followed, as in the kernel.
const MAX_LINKS: usize = 40;

pub struct Toolchains<'a> {
    /// Shown anyway.
    system: &'a [&'a str],
    home: Option<PathBuf>,
    found: BTreeSet<PathBuf>,
    searched: BTreeSet<PathBuf>,
}

impl<'a> Toolchains<'a> {
    pub fn new(system: &'a [&'a str], home: Option<&Path>) -> Self {
        let home = home.and_then(|home| home.canonicalize().ok());
        Self { system, home, found: BTreeSet::new(), searched: BTreeSet::new() }
    }

    /// A folder of programs, with the install around it and those that its links lead to.
    pub fn add_programs(&mut self, folder: &Path) {
        let folder = tidy(folder);
        if !self.may_show(&folder) || !self.searched.insert(folder.clone()) {
            return;
        }
        self.add(&folder);
        if let Some(prefix) = folder.parent().filter(|_| is_bin(&folder)) {
            self.add_prefix(prefix);
        }
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        for link in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())) {
            self.follow(link.path());
        }
    }

    /// Shows a path under its own name and under its real one.
    pub fn add(&mut self, path: &Path) {
        if self.may_show(path) {
            self.found.extend(path.canonicalize().into_iter().chain([tidy(path)]));
        }
    }

    /// What to show, where none lies within another or within the system's folders.
    pub fn finish(self) -> Vec<PathBuf> {
        let covered =
            |path: &Path| self.is_system(path) || path.ancestors().skip(1).any(|above| self.found.contains(above));
        self.found.iter().filter(|path| !covered(path)).cloned().collect()
    }

    fn add_prefix(&mut self, prefix: &Path) {
        // `~/.local/share` holds the data and the logins of every other program.
        let personal = !self.may_show(prefix) || prefix.ends_with(".local");
        if !personal && MARKS_OF_AN_INSTALL.iter().any(|mark| prefix.join(mark).exists()) {
            return self.add(prefix);
        }
        for name in BESIDE_BIN.into_iter().filter(|name| !personal || *name != "share") {
            self.add(&prefix.join(name));
        }
    }

    fn follow(&mut self, mut link: PathBuf) {
        for _ in 0..MAX_LINKS {
            let Some(target) = target_of(&link).filter(|target| target.is_file()) else { return };
            let packages = target.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
            let optional = target.ancestors().find(|folder| folder.parent() == Some(Path::new("/opt")));
            if !self.is_system(&target) {
                match (packages.or(optional), target.parent()) {
                    (Some(install), _) => self.add(install),
                    (None, Some(folder)) if is_bin(folder) => self.add_programs(folder),
                    (None, _) => self.add(&target),
                }
            }
            link = target;
        }
    }

    fn is_system(&self, path: &Path) -> bool {
        self.system.iter().any(|folder| path.starts_with(folder))
    }

    /// Never a folder that everyone's files are in, nor the home folder or one above it.
    fn may_show(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|real| {
            let shared = ["/", "/dev", "/home", "/proc", "/root", "/run", "/tmp", "/var", "/var/tmp"];
            !shared.iter().any(|folder| real == Path::new(folder))
                && real.parent() != Some(Path::new("/home"))
                && !self.home.as_ref().is_some_and(|home| home.starts_with(&real))
        })
    }
}

fn is_bin(folder: &Path) -> bool {
    matches!(folder.file_name().and_then(OsStr::to_str), Some("bin" | "sbin" | "shims"))
}

fn target_of(link: &Path) -> Option<PathBuf> {
    let target = fs::read_link(link).ok()?;
    Some(tidy(&link.parent()?.canonicalize().ok()?.join(target)))
}

/// Resolves `..` by the text alone.
fn tidy(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut tidied, part| {
        match part {
            Component::ParentDir => drop(tidied.pop()),
            _ => tidied.push(part),
        }
        tidied
    })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn installs_under_a_home_folder_are_shown_and_the_rest_of_it_is_not() {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        for file in [
            ".cargo/bin/cargo",
            ".cargo/credentials.toml",
            ".local/lib/python3/module.py",
            ".local/share/keyrings/login",
            ".local/share/agent/versions/2.0",
            ".local/share/pipx/venvs/tool/bin/tool",
            ".local/share/pipx/venvs/tool/pyvenv.cfg",
            ".nvm/versions/node/v22/bin/node",
            ".nvm/versions/node/v22/include/node/node.h",
            ".pyenv/shims/python",
            ".ssh/id_ed25519",
            "bin/script",
            "npm/node_modules/tool/cli.js",
            "project/.env",
            "project/bin/run",
            "project/pyvenv.cfg",
            "pythons/3.13/bin/python3",
            "pythons/3.13/lib/os.py",
            "share/notes",
        ] {
            fs::create_dir_all(home.join(file).parent().unwrap()).unwrap();
            fs::write(home.join(file), "").unwrap();
        }
        fs::create_dir(home.join(".local/bin")).unwrap();
        for (link, target) in [
            (".local/bin/agent", "../share/agent/versions/2.0"),
            (".local/bin/tool", "../share/pipx/venvs/tool/bin/tool"),
            (".local/bin/js", "../../npm/node_modules/tool/cli.js"),
            (".local/bin/keys", "../../.ssh"),
            (".local/bin/loop", "loop"),
            (".local/share/pipx/venvs/tool/bin/python", "../../../../../../pythons/3.13/bin/python3"),
        ] {
            symlink(target, home.join(link)).unwrap();
        }

        let mut toolchains = Toolchains::new(&["/usr"], Some(&home));
        let path = [".cargo/bin", ".local/bin", ".nvm/versions/node/v22/bin", ".pyenv/shims", "bin", "project/bin"];
        for folder in path.into_iter().chain(["", "..", "missing/bin", "/"]) {
            toolchains.add_programs(&home.join(folder));
        }

        let expected = [
            ".cargo/bin",
            ".local/bin",
            ".local/lib",
            ".local/share/agent/versions/2.0",
            ".local/share/pipx/venvs/tool/bin",
            ".local/share/pipx/venvs/tool/pyvenv.cfg",
            ".nvm/versions/node/v22",
            ".pyenv",
            "bin",
            "npm/node_modules",
            "project/bin",
            "project/pyvenv.cfg",
            "pythons/3.13/bin",
            "pythons/3.13/lib",
        ];
        assert_eq!(toolchains.finish(), expected.map(|path| home.join(path)));
    }
}
