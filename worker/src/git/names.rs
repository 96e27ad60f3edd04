//! Names that are checked once, and are then safe in a command line, a refspec or a file of git's.

use std::fmt;

use anyhow::ensure;

/// The full id of a commit.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Commit(String);

impl Commit {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let full = matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        ensure!(full, "{text:?} is not the full id of a commit");
        Ok(Self(text.to_ascii_lowercase()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn short(&self) -> &str {
        &self.0[..10]
    }

    pub(super) fn is_sha256(&self) -> bool {
        self.0.len() == 64
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// A name that `git check-ref-format` accepts after `refs/heads/`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Branch(String);

impl Branch {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let bad_part = |part: &str| part.is_empty() || part.starts_with('.') || part.ends_with(".lock");
        let bad = text.split('/').any(bad_part)
            || text.contains(|character: char| character.is_ascii_control() || " ~^:?*[\\".contains(character))
            || text.contains("..")
            || text.contains("@{")
            || text.ends_with('.');
        ensure!(!bad, "{text:?} is not a valid branch name");
        Ok(Self(text.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn reference(&self) -> String {
        format!("refs/heads/{}", self.0)
    }
}

impl fmt::Display for Branch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn branch_names_are_judged_as_git_judges_them() {
        let names = [
            "main",
            "a/b",
            "-x",
            "--force",
            "été/日本",
            "a@b",
            "@",
            "a+b",
            "a.b",
            "a'\"$b",
            "",
            "/a",
            "a/",
            "a//b",
            "a b",
            "a:b",
            "a*",
            "a?",
            "a[",
            "a\\",
            "a^",
            "a~1",
            "a..b",
            "../a",
            ".a",
            "a/.b",
            "a.",
            "a.lock",
            "a.lock/b",
            "a@{1}",
            "a\nb",
            "a\u{7f}",
        ];
        for name in names {
            let git = Command::new("git").arg("check-ref-format").arg(format!("refs/heads/{name}")).status().unwrap();
            assert_eq!(Branch::parse(name).is_ok(), git.success(), "{name:?}");
        }
    }
}
