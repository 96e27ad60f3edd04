//! The limits on a request's brief, title, tags and labels, and the forms that they are stored in.

use std::collections::BTreeMap;

use crate::{campaign, refusal::Refusal, text};

pub const MAX_BRIEF_BYTES: usize = 1 << 20;
const MAX_TITLE_BYTES: usize = 200;
const MAX_TAGS: usize = 50;
/// Labels are part of an index key, which Postgres keeps under 2,700 bytes.
const MAX_LABEL_BYTES: usize = 800;

pub fn clean_brief(brief: &str) -> Result<String, Refusal> {
    if brief.len() > MAX_BRIEF_BYTES {
        return Err(Refusal::invalid(format!("the brief is {} bytes, and the limit is 1 MiB", brief.len()))
            .hint("commit large material to the repo and name it in the brief"));
    }
    if brief.contains('\0') {
        return Err(Refusal::invalid("the brief holds a NUL character, so it is not text").hint("save it as UTF-8"));
    }
    let text = text::normalise(brief);
    let lines: Vec<_> = text.trim_end().lines().skip_while(|line| line.trim().is_empty()).collect();
    if lines.is_empty() {
        return Err(Refusal::invalid("the brief is empty").hint("say what to do with --brief or --brief-file"));
    }
    Ok(lines.join("\n"))
}

/// The one that was given, or else the brief's first line.
pub fn title(given: Option<&str>, brief: &str) -> String {
    let given = given.map(|title| text::line(title, MAX_TITLE_BYTES)).filter(|title| !title.is_empty());
    given.unwrap_or_else(|| first_line(brief))
}

fn first_line(brief: &str) -> String {
    let line = brief.lines().find(|line| line.contains(char::is_alphanumeric)).unwrap_or(brief).trim();
    let heading = line.trim_start_matches('#').strip_prefix(char::is_whitespace);
    text::line(heading.unwrap_or(line), 72)
}

pub fn clean_tags(mut tags: Vec<String>) -> Result<Vec<String>, Refusal> {
    tags.iter().try_for_each(|tag| text::check_value("tag", tag, 100))?;
    tags.iter_mut().for_each(|tag| *tag = campaign::normalise(tag));
    tags.sort();
    tags.dedup();
    if tags.len() > MAX_TAGS {
        return Err(Refusal::invalid(format!("a task may have at most {MAX_TAGS} tags")));
    }
    Ok(tags)
}

pub fn check_labels(labels: &BTreeMap<String, String>) -> Result<(), Refusal> {
    for (name, value) in labels {
        text::check_name("label name", name)?;
        text::check_value("label value", value, 100)?;
    }
    if labels.iter().map(|(name, value)| name.len() + value.len() + 3).sum::<usize>() > MAX_LABEL_BYTES {
        return Err(Refusal::invalid(format!("the labels are over {MAX_LABEL_BYTES} bytes together")));
    }
    Ok(())
}
