//! An agent's Markdown, parsed and written out again in a subset that every forge reads alike.
//!
//! Lists, tables, emphasis, code and web links stay. HTML becomes text, an image a link, a heading a bold line.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, TextMergeStream};

use super::{defuse, inline::Line};
use crate::text;

/// Forges stop nesting at some depth of their own, and then read code as prose.
const MAX_DEPTH: usize = 6;

/// Others, such as `suggestion`, `mermaid` and `math`, make a forge do more than colour the code.
const LANGUAGES: &str = "bash c console cpp csharp css diff go html java javascript js json jsx kotlin php python \
    ruby rust sh shell sql swift text toml ts tsx typescript xml yaml";

/// As a block quote of at most `max` bytes. The quote shows whose words these are and ends whatever they leave
/// open. Since each line begins with `>`, none is a quick action of GitLab's or a marker of Longshore's.
pub(super) fn quote(source: &str, max: usize) -> String {
    within(source, max, |source| Writer::read(source, false).lines.join("\n"))
}

/// On one line of at most `max` bytes, for a table's cell or the rest of a line that Longshore begins.
pub(super) fn phrase(source: &str, max: usize) -> String {
    within(source, max, |source| Writer::read(source, true).line.take())
}

/// A name, such as a test's or a file's, exactly as it is.
pub(super) fn name(source: &str, max: usize) -> String {
    within(source, max, |source| {
        let mut line = Line::default();
        line.code(source, true);
        Some(line.take()).filter(|name| !name.is_empty()).unwrap_or("(no name)".into())
    })
}

/// The source is cut, because the result cannot be without leaving a span open.
fn within(source: &str, max: usize, write: impl Fn(&str) -> String) -> String {
    let mut room = max;
    loop {
        let written = defuse::closing_keywords(&write(&defuse::printable(&text::clip(source, room))));
        if written.len() <= max || room == 0 {
            return written;
        }
        room = room * 3 / 4;
    }
}

#[derive(Default)]
struct Writer {
    flat: bool,
    lines: Vec<String>,
    line: Line,
    /// What each open quote or list item puts before the next line.
    margins: Vec<String>,
    /// Each open list's next number.
    lists: Vec<Option<u64>>,
    /// The language and text of the open block of code.
    code: Option<(String, String)>,
    /// Of the open table.
    columns: Option<usize>,
    /// Whether a blank line is owed before the next one.
    gap: bool,
}

impl Writer {
    fn read(source: &str, flat: bool) -> Self {
        let mut writer = Self { flat, ..Self::default() };
        let options = if flat { Options::empty() } else { Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS };
        TextMergeStream::new(Parser::new_ext(source, options)).for_each(|event| writer.event(event));
        writer.end_line();
        writer
    }

    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => match &mut self.code {
                Some((_, code)) => code.push_str(&text),
                None => self.line.text(&text),
            },
            Event::Code(code) => self.line.code(&code, self.flat || self.columns.is_some()),
            Event::TaskListMarker(done) => self.line.markup(if done { "[x] " } else { "[ ] " }),
            Event::SoftBreak | Event::HardBreak if self.line.in_link() => self.line.text(" "),
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            _ => self.end_block(),
        }
    }

    fn start(&mut self, tag: Tag<'_>) {
        match tag {
            Tag::Emphasis => self.line.markup("*"),
            Tag::Strong => self.line.markup("**"),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => self.line.open_link(&dest_url),
            Tag::Heading { .. } => {
                self.end_block();
                self.line.markup("**");
            }
            Tag::CodeBlock(kind) => {
                self.end_line();
                let known = |info: &str| LANGUAGES.split(' ').any(|language| language == info);
                let language = match kind {
                    CodeBlockKind::Fenced(info) if known(&info) => info.into_string(),
                    _ => String::new(),
                };
                self.code = Some((language, String::new()));
            }
            Tag::BlockQuote(_) => self.indent("> ".into()),
            Tag::List(first) => self.lists.push(first.map(|number| number % 10_000)),
            Tag::Item => {
                let number = self.lists.last_mut().and_then(|next| next.replace((*next)? + 1));
                self.indent(number.map_or("- ".into(), |number| format!("{number}. ")));
            }
            Tag::Table(columns) => {
                self.end_block();
                self.columns = Some(columns.len());
            }
            Tag::TableHead | Tag::TableRow => self.line.markup("| "),
            Tag::HtmlBlock => self.end_block(),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Emphasis => self.line.markup("*"),
            TagEnd::Strong => self.line.markup("**"),
            TagEnd::Link | TagEnd::Image => self.line.close_link(),
            TagEnd::Heading(_) => {
                self.line.markup("**");
                self.end_block();
            }
            TagEnd::CodeBlock => self.end_code(),
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.end_line();
                self.margins.pop();
                self.gap |= tag != TagEnd::Item;
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.gap |= self.lists.is_empty();
            }
            TagEnd::TableCell => self.line.markup(" | "),
            TagEnd::TableRow => self.end_line(),
            TagEnd::TableHead => {
                self.end_line();
                self.write(&format!("|{}", "---|".repeat(self.columns.unwrap_or_default())));
            }
            _ => {
                self.columns = None;
                self.end_block();
            }
        }
    }

    fn end_code(&mut self) {
        let (language, code) = self.code.take().unwrap_or_default();
        if self.flat {
            self.line.code(&code, true);
        } else {
            let fence = "`".repeat(text::longest_ticks(&code).max(2) + 1);
            self.write(&format!("{fence}{language}"));
            code.lines().for_each(|line| self.write(line));
            self.write(&fence);
        }
        self.end_block();
    }

    fn indent(&mut self, margin: String) {
        self.end_line();
        self.pay_gap();
        self.margins.push(if self.margins.len() < MAX_DEPTH { margin } else { String::new() });
    }

    fn end_block(&mut self) {
        self.end_line();
        self.gap = true;
    }

    fn end_line(&mut self) {
        if self.flat {
            return self.line.text(" ");
        }
        let line = self.line.take();
        if !line.is_empty() {
            self.write(&line);
        }
    }

    fn pay_gap(&mut self) {
        let unused_marker = self.margins.iter().any(|margin| margin.contains(['-', '.']));
        if std::mem::take(&mut self.gap) && !self.lines.is_empty() && !unused_marker {
            self.lines.push(format!("> {}", self.margins.concat()).trim_end().to_owned());
        }
    }

    fn write(&mut self, line: &str) {
        self.pay_gap();
        self.lines.push(format!("> {}{line}", self.margins.concat()));
        // An item's marker stands before its first line only.
        for margin in self.margins.iter_mut().filter(|margin| margin.contains(['-', '.'])) {
            *margin = " ".repeat(margin.len());
        }
    }
}
