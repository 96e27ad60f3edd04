//! A bare git repository that stands for a team's remote.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

/// Runs git in `dir` with no settings of this machine's, and returns its trimmed stdout.
pub fn git(dir: &Path, args: &[&str]) -> String {
    let mut command = Command::new("git");
    command.env_clear().env("PATH", "/usr/bin:/bin").env("GIT_CONFIG_NOSYSTEM", "1").current_dir(dir);
    let output =
        command.args(["-c", "user.name=Test", "-c", "user.email=test@example.test"]).args(args).output().unwrap();
    assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}

pub struct Remote {
    pub path: PathBuf,
    /// A person's clone, from which [`Remote::commit`] pushes.
    pub clone: PathBuf,
}

impl Remote {
    /// With no commit yet, and `branch` as its HEAD.
    pub fn empty(dir: &Path, branch: &str) -> Self {
        fs::create_dir_all(dir).unwrap();
        git(dir, &["init", "--bare", "-b", branch, "remote.git"]);
        git(dir, &["init", "-b", branch, "clone"]);
        let remote = Self { path: dir.join("remote.git"), clone: dir.join("clone") };
        git(&remote.clone, &["remote", "add", "origin", remote.url()]);
        remote
    }

    /// With a README on `main`.
    pub fn new(dir: &Path) -> Self {
        let remote = Self::empty(dir, "main");
        remote.commit(&[("README.md", "A repo for tests.\n")]);
        remote
    }

    pub fn url(&self) -> &str {
        self.path.to_str().unwrap()
    }

    /// Writes these files in the clone, commits all that is there, pushes, and returns the commit.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        for (name, contents) in files {
            let path = self.clone.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, contents).unwrap();
        }
        git(&self.clone, &["add", "--all"]);
        git(&self.clone, &["commit", "-qm", "Change the base"]);
        git(&self.clone, &["push", "-q", "origin", "HEAD"]);
        git(&self.clone, &["rev-parse", "HEAD"])
    }

    pub fn git(&self, args: &[&str]) -> String {
        git(&self.path, args)
    }

    /// Those under `longshore/`.
    pub fn task_branches(&self) -> Vec<String> {
        let listed = self.git(&["for-each-ref", "--format=%(refname:short)", "refs/heads/longshore"]);
        listed.lines().map(str::to_owned).collect()
    }

    pub fn read(&self, revision: &str, file: &str) -> String {
        self.git(&["show", &format!("{revision}:{file}")])
    }

    pub fn files(&self, revision: &str) -> Vec<String> {
        self.git(&["ls-tree", "-rz", "--name-only", revision]).split_terminator('\0').map(str::to_owned).collect()
    }
}
