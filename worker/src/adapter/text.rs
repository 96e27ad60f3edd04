//! Bounds and cleans what agents print.

/// At most `limit` bytes: the start, and an ellipsis where the rest was.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit - '…'.len_utf8())])
}

/// Without escape sequences and control characters, which a terminal would act on. Lines and tabs stay.
pub fn printable(text: &str) -> String {
    // Line by line, so that an unfinished escape sequence swallows no more than its own line.
    let lines = text.lines().flat_map(|line| line.split('\r')).map(|line| {
        let stripped = anstream::adapter::strip_str(line).to_string();
        stripped.replace(|character: char| character.is_control() && character != '\t', "")
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// The last bytes of a stream.
#[derive(Default)]
pub struct Tail(Vec<u8>);

impl Tail {
    const LIMIT: usize = 4096;

    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(&bytes[bytes.len().saturating_sub(Self::LIMIT)..]);
        self.0.drain(..self.0.len().saturating_sub(Self::LIMIT));
    }

    /// The last `count` lines that say something.
    pub fn last_lines(&self, count: usize) -> String {
        let text = printable(&String::from_utf8_lossy(&self.0));
        let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        lines[lines.len().saturating_sub(count)..].join("\n")
    }
}
