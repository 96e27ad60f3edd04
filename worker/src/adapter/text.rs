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

/// As much of a program's output as its last words need.
pub type Tail = crate::tail::Tail<4096>;

impl Tail {
    /// The last `count` lines that say something.
    pub fn last_lines(&self, count: usize) -> String {
        let text = printable(&String::from_utf8_lossy(self.bytes()));
        let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        lines[lines.len().saturating_sub(count)..].join("\n")
    }
}
