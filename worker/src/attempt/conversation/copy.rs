//! Keeps the worker's copy of a conversation up with the agent's file, of which nothing is trusted.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use uuid::Uuid;

use crate::{
    adapter::{Handle, LINE_LIMIT},
    disk::open_regular_in,
    redact::Redactor,
    walk::walk,
};

pub const MAX_BYTES: u64 = 1 << 30;
/// The deepest files are in `codex/sessions/YEAR/MONTH/DAY` and `gemini/.gemini/tmp/NAME/chats`.
const MAX_DEPTH: usize = 6;
/// Beyond so many entries, no further folder is searched.
const MAX_ENTRIES: usize = 20_000;

/// Where a program keeps its conversations.
pub struct Source {
    pub scratch: PathBuf,
    pub kind: String,
    pub redactor: Redactor,
}

/// The copy after an update.
#[derive(Debug, PartialEq, Eq)]
pub struct Update {
    pub size: u64,
    /// So many bytes at its start are as they were.
    pub unchanged: u64,
}

impl Source {
    /// The program chooses the file's folder. Of several files, the one written last counts.
    pub fn open(&self, id: Uuid) -> io::Result<(Handle, File)> {
        let (mut newest, mut last_written, mut entries) = (None, None, 0);
        walk(&self.scratch, &mut |found| {
            let handle = found.path.to_str().and_then(|path| Handle::of_file(path, &self.kind, id));
            let written = Some((found.stat.st_mtime, found.stat.st_mtime_nsec));
            if let Some(handle) = handle
                && written > last_written
            {
                last_written = written;
                newest = Some((handle, open_regular_in(found.folder, Path::new(found.name))));
            }
            entries += 1;
            entries < MAX_ENTRIES && found.path.iter().count() < MAX_DEPTH
        })?;
        let (handle, file) = newest.ok_or_else(|| io::Error::other("the agent has written no file of it"))?;
        let file = file?;
        if file.metadata()?.len() > MAX_BYTES {
            return Err(io::Error::other(format!("it is over {} GiB", MAX_BYTES >> 30)));
        }
        Ok((handle, file))
    }

    /// Makes `copy` the whole lines of `file`, without secrets. It writes only from the first line that differs.
    pub fn update(&self, file: File, copy: &Path) -> io::Result<Update> {
        let copy = File::options().read(true).write(true).create(true).truncate(false).open(copy)?;
        let (mut known, mut writer) = (BufReader::new(&copy), BufWriter::new(&copy));
        // The bound keeps a file that grows as fast as it is read from holding the worker up.
        let size = file.metadata()?.len().min(MAX_BYTES);
        let mut lines = BufReader::new(file.take(size));
        let (mut position, mut whole, mut unchanged, mut theirs) = (0, 0, None, Vec::new());
        loop {
            let mut line = Vec::new();
            if (&mut lines).take(LINE_LIMIT as u64).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            let line = self.redactor.redact(line);
            if unchanged.is_none() {
                theirs.clear();
                (&mut known).take(line.len() as u64).read_to_end(&mut theirs)?;
                if theirs != line {
                    unchanged = Some(writer.seek(SeekFrom::Start(position))?);
                }
            }
            if unchanged.is_some() {
                writer.write_all(&line)?;
            }
            position += line.len() as u64;
            if line.ends_with(b"\n") {
                whole = position;
            }
        }
        writer.flush()?;
        copy.set_len(whole)?;
        Ok(Update { size: whole, unchanged: unchanged.unwrap_or(whole).min(whole) })
    }
}
