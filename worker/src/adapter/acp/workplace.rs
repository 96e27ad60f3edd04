//! Where a session is opened.
//!
//! A program that loads code from its session's folder, whatever it is told, is opened in an empty folder instead of
//! the tree. The tree stays as it is, so the agent can still read, change and commit those files.

use std::{
    ffi::OsString,
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use crate::adapter::{Instructions, Place};

pub struct Workplace {
    pub directory: PathBuf,
    tree: PathBuf,
}

/// Whether the tree's root has any of these, of any type and in any letter case.
pub fn holds(tree: &Place, names: &[&str]) -> io::Result<bool> {
    let found: Vec<_> = fs::read_dir(&tree.host)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<_>>()?;
    Ok(found.iter().any(|found| names.iter().any(|name| found.eq_ignore_ascii_case(name))))
}

impl Workplace {
    /// `own` is the program's folder, which exists.
    pub fn new(tree: &Place, own: &Place, is_aside: bool, instructions: &mut Instructions) -> io::Result<Self> {
        let tree = tree.inside.clone();
        if !is_aside {
            return Ok(Self { directory: tree.clone(), tree });
        }
        // Gemini CLI files a conversation under the folder's name, so that is the tree's.
        let aside = own.join(&tree.file_name().unwrap_or_default().to_string_lossy());
        // An edit by a relative path then fails, where it would otherwise be lost.
        DirBuilder::new().mode(0o500).create(&aside.host)?;
        instructions.add(&format!(
            "Your worktree is {0}, a git repository, and not the empty folder that your session is in. Shell commands \
             start in {0}. Give every other tool an absolute path under it, also to list or search files.",
            tree.display()
        ));
        Ok(Self { directory: aside.inside, tree })
    }

    /// A variable by which the program's shell commands start in the tree, and without the variables in `unset`. The
    /// program sets `mark` for its commands, so a wrapper script around the program itself is left alone.
    pub fn shell_start(&self, own: &Place, mark: &str, unset: &str) -> io::Result<(String, OsString)> {
        let quote = |path: &Path| shlex::try_quote(&path.to_string_lossy()).map(String::from).map_err(io::Error::other);
        let (directory, tree, file) = (quote(&self.directory)?, quote(&self.tree)?, own.join("bashrc"));
        let script =
            format!("if [ -n \"${mark}\" ]; then unset BASH_ENV {unset}; [ ! . -ef {directory} ] || cd {tree}; fi\n");
        fs::write(file.host, script)?;
        Ok(("BASH_ENV".to_owned(), file.inside.into()))
    }
}
