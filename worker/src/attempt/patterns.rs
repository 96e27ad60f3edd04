//! Globs over whole paths, in which only `**` crosses a `/`. Letter case is ignored.

use std::{fmt, path::Path, sync::OnceLock};

use anyhow::Context;
use globset::{Glob, GlobBuilder, GlobSet};

use crate::git::Difference;

pub struct Patterns {
    texts: Vec<String>,
    files: GlobSet,
    /// Few diffs have a link or a submodule, so this is compiled at the first.
    named_folders: OnceLock<GlobSet>,
}

impl Patterns {
    pub fn new(texts: &[String]) -> anyhow::Result<Self> {
        let globs: Result<Vec<_>, _> = texts.iter().map(|text| glob(text)).collect();
        let files = globs.and_then(GlobSet::new).context("cannot use a path pattern")?;
        Ok(Self { texts: texts.to_vec(), files, named_folders: OnceLock::new() })
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.files.is_match(path)
    }

    /// A link or a submodule also stands for all that lies below its path.
    pub fn covers(&self, change: &Difference) -> bool {
        let named = || self.named_folders.get_or_init(|| self.folders_where(|folder| !folder.ends_with("**")));
        self.matches(&change.path) || (change.may_be_a_folder && named().is_match(&change.path))
    }

    /// The folders in which a match can lie, besides those that match themselves.
    pub fn folders(&self) -> GlobSet {
        self.folders_where(|_| true)
    }

    fn folders_where(&self, wanted: fn(&str) -> bool) -> GlobSet {
        let starts = self.texts.iter().flat_map(|text| text.match_indices('/').map(|(end, _)| &text[..end]));
        let closed = |start: &str| {
            let open = start.matches('{').count().saturating_sub(start.matches('}').count());
            glob(&format!("{start}{}", "}".repeat(open))).ok()
        };
        GlobSet::new(starts.filter(|start| wanted(start)).filter_map(closed)).unwrap_or_default()
    }
}

/// As their writer had them, before the server added what each would hold if it were a folder.
impl fmt::Display for Patterns {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_added = |text: &&str| self.texts.iter().any(|folder| text.strip_suffix("/**") == Some(folder));
        let own: Vec<_> = self.texts.iter().map(String::as_str).filter(|text| !is_added(text)).collect();
        formatter.write_str(&own.join(" or "))
    }
}

fn glob(text: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(text).literal_separator(true).case_insensitive(true).build()
}
