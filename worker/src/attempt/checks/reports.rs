//! Finds the reports that one run of a check wrote. One that was there before, committed or left over, never counts.

use std::{
    collections::BTreeMap,
    io::{self, Read},
    path::{Path, PathBuf},
};

use globset::GlobSet;
use longshore_proto::v1::{TestCase, TestList};
use rustix::fs::FileType;

use super::{junit, list::Listing};
use crate::{
    adapter::Place,
    attempt::patterns::Patterns,
    fault::one_line,
    redact::Redactor,
    walk::{Found, walk},
    worktree::Folder,
};

const MAX_FILES: usize = 10_000;
const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_TOTAL_BYTES: u64 = 256 << 20;
const MAX_SENTENCE_BYTES: usize = 1000;

/// A file's inode and mtime. Unlike its ctime, they stay through a `chmod -R`.
type Version = [i128; 3];

/// All of it blocks.
pub struct Reports {
    patterns: Patterns,
    folders: GlobSet,
    tree: Place,
    redactor: Redactor,
    before: BTreeMap<PathBuf, Version>,
}

impl Reports {
    /// Call it before the run, and after a scan of the slot, which outwaits the tick of the last write.
    pub fn expect(texts: &[String], tree: Place, redactor: Redactor) -> anyhow::Result<Self> {
        let patterns = Patterns::new(texts)?;
        let reports = Self { folders: patterns.folders(), patterns, tree, redactor, before: BTreeMap::new() };
        Ok(Self { before: reports.find()?, ..reports })
    }

    /// The error is a sentence for people.
    pub fn read(&self) -> Result<TestList, String> {
        self.list().map_err(|mut why| {
            self.redactor.text(&mut why);
            one_line(&why[..why.floor_char_boundary(MAX_SENTENCE_BYTES)])
        })
    }

    fn list(&self) -> Result<TestList, String> {
        let (shown, found) =
            (&self.patterns, self.find().map_err(|error| format!("its tree cannot be read: {error}"))?);
        let written = found.iter().filter(|(path, version)| self.before.get(*path) != Some(version));
        let mut written: Vec<_> = written.map(|(path, _)| path).collect();
        // A folder of reports also holds logs and pages.
        let is_xml = |path: &&PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("xml"));
        if written.iter().any(is_xml) {
            written.retain(is_xml);
        }
        match (written.len(), found.keys().next()) {
            (0, None) => return Err(format!("no file matches {shown} (links are not followed)")),
            (0, Some(old)) => return Err(format!("it wrote no file that matches {shown}; {old:?} was there before")),
            (count, _) if count > MAX_FILES => return Err(format!("over {MAX_FILES} files match {shown}")),
            _ => {}
        }
        let (mut listing, mut total) = (Listing::new(&self.tree.inside, &self.redactor), 0);
        for path in &written {
            let bytes = self.contents(path).map_err(|error| format!("{path:?} cannot be read: {error}"))?;
            total += bytes.len() as u64;
            if bytes.len() as u64 > MAX_FILE_BYTES {
                return Err(format!("{path:?} is over 64 MiB"));
            }
            if total > MAX_TOTAL_BYTES {
                return Err("its reports are over 256 MiB in all".to_owned());
            }
            junit::read(&bytes, |case| listing.add(case)).map_err(|why| format!("{path:?} {why}"))?;
        }
        // Such a list would equal the base's whatever the work broke.
        if let Some(TestCase { id, message, .. }) = listing.only_errors() {
            return Err(format!("errors kept all of them from running, such as {id}: {message}"));
        }
        listing.finish().ok_or_else(|| match &written[..] {
            [only] => format!("{only:?} lists no test"),
            _ => format!("none of the {} files that match {shown} lists a test", written.len()),
        })
    }

    fn contents(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        Folder::open(&self.tree.host)?.file(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn find(&self) -> io::Result<BTreeMap<PathBuf, Version>> {
        let mut files = BTreeMap::new();
        walk(&self.tree.host, &mut |Found { path, name, stat, .. }: &Found| {
            let matches = self.patterns.matches(path);
            if matches && FileType::from_raw_mode(stat.st_mode).is_file() {
                files.insert(path.to_path_buf(), [stat.st_ino.into(), stat.st_mtime.into(), stat.st_mtime_nsec.into()]);
            }
            *name != ".git" && (matches || self.folders.is_match(path))
        })?;
        Ok(files)
    }
}
