//! Text from people and agents, made fit to store and to show.

use crate::refusal::Refusal;

/// The first `max` bytes, trimmed, and `…` if there was more. NULs, which Postgres cannot hold in text, are replaced.
pub fn clip(text: &str, max: usize) -> String {
    let text = text.trim();
    let end = text.floor_char_boundary(max);
    let kept = text[..end].replace('\0', "\u{fffd}");
    if end < text.len() { kept + "…" } else { kept }
}

/// As [`clip`], on one line.
pub fn line(text: &str, max: usize) -> String {
    let mut line = String::with_capacity(text.len().min(max));
    for word in text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()) {
        line.extend([if line.is_empty() { "" } else { " " }, word]);
        if line.len() > max {
            return clip(&line, max);
        }
    }
    line
}

/// Without a byte-order mark, and with Unix line ends.
pub fn normalise(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// Refuses what is not a plain name, such as that of a repo, a worker or a label.
pub fn check_name(what: &str, name: &str) -> Result<(), Refusal> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "._-@:/".contains(c);
    if name.len() <= 100 && name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(plain) {
        return Ok(());
    }
    Err(Refusal::invalid(format!("{:?} is not a valid {what}", clip(name, 120)))
        .hint("use at most 100 letters, digits and . _ - @ : / and begin with a letter or a digit"))
}

/// Refuses a one-line value that is blank, too long or holds control characters.
pub fn check_value(what: &str, value: &str, max: usize) -> Result<(), Refusal> {
    let fault = if value.trim().is_empty() {
        "is empty".to_owned()
    } else if value.len() > max {
        format!("is longer than {max} bytes")
    } else if value.contains(char::is_control) {
        "holds a line break or another control character".to_owned()
    } else {
        return Ok(());
    };
    Err(Refusal::invalid(format!("the {what} {:?} {fault}", clip(value, 120))))
}

/// Refuses what `git check-ref-format --branch` would.
pub fn check_branch(name: &str) -> Result<(), Refusal> {
    check_value("branch name", name, 255)?;
    let bad_part = |part: &str| part.is_empty() || part.starts_with('.') || part.ends_with(".lock");
    let bad = name == "HEAD"
        || name.starts_with('-')
        || name.ends_with('.')
        || name.contains([' ', '~', '^', ':', '?', '*', '[', '\\'])
        || name.contains("..")
        || name.contains("@{")
        || name.split('/').any(bad_part);
    if bad {
        return Err(Refusal::invalid(format!("{name:?} is not a valid branch name"))
            .hint("give the branch's name on the remote, such as main"));
    }
    Ok(())
}

/// `a`, `a and b`, `a, b and c`.
pub fn list<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.as_ref().to_owned()).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// As [`list`], of at most `most` of `total` items: `a, b and 7 more`.
pub fn some(items: &[impl AsRef<str>], total: usize, most: usize) -> String {
    let named = &items[..items.len().min(most)];
    let more = (total > named.len()).then(|| format!("{} more", total - named.len()));
    list(named.iter().map(AsRef::as_ref).chain(more.as_deref()))
}

/// The hint for a name that is not `known`: the one that it nearly is, or else all, as `the fields are a and b`.
pub fn suggest(given: &str, known: &[impl AsRef<str>], plural: &str) -> String {
    let spelt = |name: &str| line(name, 120).to_lowercase().replace('-', "_");
    let given = spelt(given);
    let near = |name: &str| {
        // The distance is slow to work out, and no less than the difference in length.
        let name = Some(spelt(name)).filter(|name| name.chars().count().abs_diff(given.chars().count()) <= 2)?;
        Some(strsim::damerau_levenshtein(&name, &given)).filter(|distance| *distance <= 2)
    };
    match known.iter().filter_map(|name| Some((near(name.as_ref())?, name.as_ref()))).min() {
        Some((_, name)) => format!("did you mean `{name}`?"),
        None if !known.is_empty() => format!("the {plural} are {}", list(known)),
        None => format!("there are no {plural}"),
    }
}

/// A Markdown block that nothing in `text` can close.
pub fn fenced(text: &str) -> String {
    let fence = "`".repeat(longest_ticks(text).max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

pub(crate) fn longest_ticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// SHA-256, in hex.
pub fn digest(text: &str) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, text.as_bytes()))
}

/// `1 check`, `2 checks`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The name that a unit variant has in documents, such as `check_failed`.
pub fn variant_name(value: &impl serde::Serialize) -> String {
    match serde_json::to_value(value) {
        Ok(serde_json::Value::String(name)) => name,
        _ => String::new(),
    }
}
