//! Text from a file or from stdin.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use longshore_proto::v1::ResourceFile;
use longshore_runtime::problem::Problem;

use crate::Result;

pub const MAX_BYTES: u64 = 1 << 20;

/// The server's limit on a short text. The server judges it, once line ends are dropped, so here it is only named.
#[derive(Clone, Copy)]
pub enum Short {
    Kib16 = 16,
    Kib64 = 64,
}

impl Short {
    /// As [`read`].
    pub fn read(self, what: &str, path: &Path) -> Result<String> {
        read_within(what, path, MAX_BYTES, (&format!("{} KiB", self as u8), "shorten it"))
    }

    /// As [`argument`].
    pub fn argument(self, what: &str, text: &str) -> Result<String> {
        if text == "-" { self.read(what, Path::new(text)) } else { Ok(plain(text)) }
    }
}

/// Reads `what` from a file, or from stdin for `-`. It stops reading one byte past 1 MiB.
pub fn read(what: &str, path: &Path) -> Result<String> {
    read_up_to(what, path, MAX_BYTES)
}

/// `limit` is a whole number of MiB.
pub fn read_up_to(what: &str, path: &Path, limit: u64) -> Result<String> {
    let hint = "shorten or split it; long material can go in the repo, where the agent can read it";
    read_within(what, path, limit, (&format!("{} MiB", limit >> 20), hint))
}

fn read_within(what: &str, path: &Path, limit: u64, (named, hint): (&str, &str)) -> Result<String> {
    let (source, opened) = match path.to_str() {
        Some("-") => ("stdin".to_owned(), Ok(Box::new(io::stdin()) as Box<dyn Read>)),
        _ => (path.display().to_string(), File::open(path).map(|file| Box::new(file) as Box<dyn Read>)),
    };
    let mut bytes = Vec::new();
    opened.and_then(|reader| reader.take(limit + 1).read_to_end(&mut bytes)).map_err(|error| {
        Problem::invalid(format!("cannot read the {what} from {source}: {error}"))
            .hint("give the path of a text file, or `-` for stdin")
    })?;
    if bytes.len() as u64 > limit {
        return Err(Problem::invalid(format!("the {what} in {source} is over the limit of {named}")).hint(hint));
    }
    let text = String::from_utf8(bytes).map_err(|error| {
        let line = 1 + error.as_bytes()[..error.utf8_error().valid_up_to()].iter().filter(|&&b| b == b'\n').count();
        Problem::invalid(format!("the {what} in {source} is not UTF-8 text (line {line})")).hint("save it as UTF-8")
    })?;
    Ok(plain(&text))
}

/// As [`read`], with the name by which the server's messages call the file.
pub fn named(what: &str, path: &Path) -> Result<ResourceFile> {
    let name = if path.as_os_str() == "-" { "stdin".into() } else { path.display().to_string() };
    Ok(ResourceFile { name, text: read(what, path)? })
}

/// An argument's own text, or stdin for `-`.
pub fn argument(what: &str, text: &str) -> Result<String> {
    if text == "-" { read(what, Path::new(text)) } else { Ok(plain(text)) }
}

/// The same text whichever editor saved it.
pub fn plain(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_bytes(bytes: &[u8]) -> Result<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read("brief", file.path())
    }

    #[test]
    fn a_file_from_windows_reads_like_any_other() {
        assert_eq!(read_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n").unwrap(), "one\ntwo\n");
    }

    #[test]
    fn the_limit_is_exact_and_an_endless_file_is_refused() {
        assert_eq!(read_bytes(&vec![b'a'; 1 << 20]).unwrap().len(), 1 << 20);
        assert!(read("brief", Path::new("/dev/zero")).unwrap_err().message.contains("1 MiB"));
    }

    #[test]
    fn another_encoding_is_named_with_its_line() {
        assert!(read_bytes(b"one\ncaf\xe9\n").unwrap_err().message.ends_with("is not UTF-8 text (line 2)"));
    }
}
