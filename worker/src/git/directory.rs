//! Git directories, written by hand: `git init` would cost a process and copy the machine's templates.

use std::{
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Base, Branch, Commit, lfs};
use crate::fault::one_line;

/// Who a commit credits.
#[derive(Clone)]
pub struct Author {
    pub(super) name: String,
    pub(super) email: String,
}

impl Author {
    /// Longshore stands in for what is missing. Git refuses a name that is only punctuation.
    pub fn new(name: &str, email: &str) -> Self {
        let or =
            |text: &str, default: &str| one_line(if text.contains(char::is_alphanumeric) { text } else { default });
        Self { name: or(name, "Longshore"), email: or(email, "longshore@localhost") }
    }

    pub fn longshore() -> Self {
        Self::new("", "")
    }
}

/// A git directory for use inside the sandbox. It has the task's commits, and borrows the mirror's objects.
#[derive(Clone)]
pub struct Borrower {
    pub base: Arc<Base>,
    pub base_branch: Option<Branch>,
    /// `None` in a submodule, whose HEAD is detached.
    pub branch: Option<Branch>,
    pub head: Commit,
    pub author: Author,
    /// The task's packs are copied from here.
    pub store: Option<PathBuf>,
    /// Folders of objects, at their paths inside the sandbox.
    pub borrows: Vec<PathBuf>,
}

impl Borrower {
    /// The file that tells a directory made here from one that an agent made in its place.
    pub const MARK: &str = "objects/info/alternates";

    /// `excluded` are paths that `git add --all` is to pass over.
    pub fn write(&self, directory: &Path, excluded: &[PathBuf]) -> io::Result<()> {
        let quoted = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"");
        let user =
            format!("[user]\nname = \"{}\"\nemail = \"{}\"\n", quoted(&self.author.name), quoted(&self.author.email));
        let filter = if lfs::is_installed() { lfs::FILTER } else { "" };
        let settings = format!("[core]\nbare = false\n[submodule]\nactive = .\n{user}{filter}");
        let head = self.branch.as_ref().map_or(self.head.to_string(), |branch| format!("ref: {}", branch.reference()));
        create(directory, &self.head, &settings, &head)?;
        borrow(directory, &self.borrows, &self.base)?;

        let mut refs =
            self.branch.as_ref().map(|branch| format!("{} {}\n", self.head, branch.reference())).unwrap_or_default();
        if let Some(branch) = self.base_branch.as_ref().filter(|branch| Some(*branch) != self.branch.as_ref()) {
            let base = &self.base.commit;
            refs += &format!("{base} {}\n{base} refs/remotes/origin/{branch}\n", branch.reference());
        }
        fs::write(directory.join("packed-refs"), [refs.as_bytes(), &self.base.tags].concat())?;

        if let Some(store) = &self.store {
            for pack in fs::read_dir(store.join("objects/pack"))? {
                let pack = pack?;
                fs::copy(pack.path(), directory.join("objects/pack").join(pack.file_name()))?;
            }
        }
        fs::create_dir(directory.join("hooks"))?;
        fs::create_dir(directory.join("info"))?;
        fs::write(directory.join("info/exclude"), excluded.iter().flat_map(|path| pattern(path)).collect::<Vec<_>>())
    }
}

/// Makes a directory whose ids are as long as `like`.
pub(super) fn create_bare(directory: &Path, like: &Commit) -> io::Result<()> {
    create(directory, like, "[core]\nbare = true\n", "ref: refs/heads/unborn")
}

pub(super) fn borrow(directory: &Path, lenders: &[PathBuf], base: &Base) -> io::Result<()> {
    let lines: Vec<_> = lenders.iter().flat_map(|lender| [lender.as_os_str().as_bytes(), b"\n"]).collect();
    fs::write(directory.join(Borrower::MARK), lines.concat())?;
    if base.shallow.is_empty() { Ok(()) } else { fs::write(directory.join("shallow"), &base.shallow) }
}

fn create(directory: &Path, like: &Commit, settings: &str, head: &str) -> io::Result<()> {
    for folder in ["", "refs", "objects", "objects/info", "objects/pack", lfs::OBJECTS] {
        fs::create_dir_all(directory.join(folder))?;
    }
    let format = if like.is_sha256() { "1\n[extensions]\nobjectformat = sha256" } else { "0" };
    let upkeep = "[gc]\nauto = 0\n[maintenance]\nauto = false\n";
    fs::write(directory.join("config"), format!("[core]\nrepositoryformatversion = {format}\n{upkeep}{settings}"))?;
    fs::write(directory.join("HEAD"), format!("{head}\n"))
}

/// A line of an ignore file that matches this path alone. No line can hold a line break, so `?` stands for one.
fn pattern(path: &Path) -> Vec<u8> {
    let mut line = vec![b'/'];
    for &byte in path.as_os_str().as_bytes() {
        match byte {
            b'\n' | b'\r' => line.push(b'?'),
            b'\\' | b'*' | b'?' | b'[' | b' ' => line.extend([b'\\', byte]),
            _ => line.push(byte),
        }
    }
    line.push(b'\n');
    line
}
