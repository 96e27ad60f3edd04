//! One line of Markdown in which nothing is markup but what the writer asks for.

use url::Url;

use super::defuse::{self, JOINER};
use crate::text::longest_ticks;

#[derive(Default)]
pub(super) struct Line {
    written: String,
    /// Where each open link leads. Only the outermost is written as one, and only if it leads to the web.
    links: Vec<Option<String>>,
}

impl Line {
    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.written).trim_end().to_owned()
    }

    pub fn markup(&mut self, markup: &str) {
        self.written.push_str(markup);
    }

    pub fn in_link(&self) -> bool {
        !self.links.is_empty()
    }

    pub fn open_link(&mut self, destination: &str) {
        let address = web_address(destination).filter(|_| !self.in_link());
        if address.is_some() {
            // After `!` it would be an image, and after `[` a link to the wiki.
            self.part_from(&['!', '[']);
            self.written.push('[');
        }
        self.links.push(address);
    }

    pub fn close_link(&mut self) {
        if let Some(address) = self.links.pop().flatten() {
            // An image often has no text.
            if self.written.ends_with('[') {
                self.written.push_str("link");
            }
            self.written.push_str(&format!("]({address})"));
        }
    }

    /// In a table, a `|` ends the cell even within code, and forges differ on how one is escaped there.
    pub fn code(&mut self, code: &str, in_cell: bool) {
        let code = code.replace('\n', " ");
        let code = code.trim();
        if code.is_empty() || in_cell && code.contains('|') {
            return self.text(code);
        }
        let ticks = "`".repeat(longest_ticks(code) + 1);
        let padding = if ticks.len() > 1 { " " } else { "" };
        self.part_from(&['`']);
        self.written.push_str(&format!("{ticks}{padding}{code}{padding}{ticks}"));
    }

    /// Addresses are marked as links here: a forge that finds one by itself takes the escapes after it in too.
    pub fn text(&mut self, text: &str) {
        // A character reference can stand for a line break or any other control character.
        for word in defuse::printable(text).replace(['\n', '\t'], " ").split_inclusive(' ') {
            let start = word.find("http").filter(|_| !self.in_link()).unwrap_or(word.len());
            let (before, rest) = word.split_at(start);
            let candidate = rest.split(['<', '>', '"']).next().unwrap_or_default();
            let candidate = candidate.trim_end_matches([' ', '.', ',', ':', ';', '!', '?', ')', ']', '\'']);
            match web_address(candidate).filter(|_| candidate.contains("://")) {
                Some(address) => {
                    self.word(before);
                    self.written.push_str(&format!("<{address}>"));
                    self.word(&rest[candidate.len()..]);
                }
                None => self.word(word),
            }
        }
    }

    fn word(&mut self, word: &str) {
        let word = defuse::mentions(word);
        let mut characters = word.chars().peekable();
        while let Some(c) = characters.next() {
            let next = characters.peek().copied();
            let inside_word = self.written.ends_with(char::is_alphanumeric) && next.is_some_and(char::is_alphanumeric);
            let is_numbering = || !self.written.is_empty() && self.written.bytes().all(|byte| byte.is_ascii_digit());
            let escaped = match c {
                '\\' | '`' | '*' | '~' | '|' | '$' | ']' => true,
                '_' => !inside_word,
                '[' => self.in_link(),
                '&' => next != Some(' '),
                '#' | '>' | '-' | '+' | '=' | ':' => self.written.is_empty(),
                '.' | ')' => is_numbering() && next.is_none_or(|next| next == ' '),
                _ => false,
            };
            match c {
                ' ' if self.written.is_empty() || self.written.ends_with(' ') => continue,
                '<' => {
                    self.written.push_str("&lt;");
                    continue;
                }
                // Gitea shows `[[address]]` as an image, however it was escaped.
                '[' => self.part_from(&['[']),
                '/' => self.part_from(&[':']),
                '.' if self.follows("www") => self.written.push_str(JOINER),
                _ => {}
            }
            self.written.extend(escaped.then_some('\\').into_iter().chain([c]));
        }
    }

    fn follows(&self, letters: &str) -> bool {
        let end = self.written.get(self.written.len().saturating_sub(letters.len())..);
        end.is_some_and(|end| end.eq_ignore_ascii_case(letters))
    }

    fn part_from(&mut self, endings: &[char]) {
        if self.written.ends_with(endings) {
            self.written.push_str(JOINER);
        }
    }
}

/// With nothing left in it that could end a link, or begin a span or a mention.
fn web_address(text: &str) -> Option<String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let encode = |c: char| if "()[]\\|`@$*".contains(c) { format!("%{:02X}", u32::from(c)) } else { c.into() };
    Some(url.as_str().chars().map(encode).collect())
}
