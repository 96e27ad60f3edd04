//! The acceptance criteria that a brief lists in its Markdown.

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

const TITLES: [&str; 7] = [
    "acceptance criteria",
    "acceptance criterion",
    "acceptance",
    "criteria",
    "success criteria",
    "definition of done",
    "done when",
];

/// What the criteria stand under.
#[derive(Clone, Copy)]
enum Title {
    /// They run to the next heading that is not below it.
    Heading(HeadingLevel),
    /// A line of its own, such as `**Done when:**`. They are the one list that follows.
    Label,
}

/// Each outermost item as it is written, with whatever is nested in it, on one line.
pub fn listed(brief: &str) -> Vec<String> {
    // Text from a word processor has no-break spaces after its marks, which Markdown does not take for spaces.
    let brief = &brief.replace('\u{a0}', " ");
    let (mut criteria, mut title, mut words) = (Vec::new(), None, String::new());
    let (mut depth, mut item_start) = (0, None);
    for (event, range) in Parser::new_ext(brief, Options::ENABLE_TASKLISTS).into_offset_iter() {
        if depth == 0 {
            words.clear();
        }
        match event {
            Event::TaskListMarker(_) if item_start.is_none_or(|start| start >= range.start) => {
                item_start = Some(range.end);
            }
            Event::End(_) => {}
            _ if depth >= 2 => drop(item_start.get_or_insert(range.start)),
            _ => {}
        }
        match event {
            Event::Start(Tag::Item) if depth == 1 => (depth, item_start) = (2, None),
            Event::Start(_) => depth += 1,
            Event::Text(text) => words.push_str(&text),
            Event::End(tag) => {
                depth -= 1;
                match (depth, tag, title) {
                    (1, TagEnd::Item, Some(_)) => criteria.extend(item_start.map(|start| &brief[start..range.end])),
                    (0, TagEnd::Heading(level), Some(Title::Heading(above))) if level > above => {}
                    (0, TagEnd::Heading(level), _) => title = is_title(&words).then_some(Title::Heading(level)),
                    (0, TagEnd::Paragraph, None) if is_title(&words) => title = Some(Title::Label),
                    (0, _, Some(Title::Label)) => title = None,
                    _ => {}
                }
            }
            _ => {}
        }
    }
    criteria.into_iter().map(|item| crate::text::line(item, usize::MAX)).filter(|item| !item.is_empty()).collect()
}

/// Whatever its letter case, and the numbers, marks and emoji around it.
fn is_title(words: &str) -> bool {
    let words = crate::text::line(words.trim_matches(|c: char| !c.is_alphabetic()), 40);
    TITLES.contains(&words.to_lowercase().as_str())
}
