//! The part of a CI job's log that shows why it failed.

use std::collections::BTreeSet;

/// Of a longer log, only this much of the end is read.
const MAX_LOG_BYTES: usize = 8 << 20;
const MAX_LINE_BYTES: usize = 400;
const GAP: &str = "[…]";

/// GitLab's runner goes through these sections after the script has failed.
const AFTERMATH: [&str; 4] =
    ["after_script", "archive_cache_on_failure", "upload_artifacts_on_failure", "cleanup_file_variables"];

/// In the letter case that tools print them, since `error` and `failed` also occur in names and in tallies of none.
const SIGNS: [&str; 19] = [
    "error:",
    "error[",
    "error TS",
    "[error]",
    "Error:",
    "ERROR",
    "ERR!",
    "FAIL",
    "Failure",
    "fatal:",
    "panic:",
    "panicked at",
    "Traceback (",
    "Exception:",
    "not ok ",
    "make: ***",
    "✕",
    "✖",
    "✗",
];

/// Plain text of at most `max` bytes: the log's end, and the lines around the first signs of failure before that.
pub fn excerpt(log: &[u8], max: usize) -> String {
    let lines = readable(&String::from_utf8_lossy(&log[log.len().saturating_sub(MAX_LOG_BYTES)..]));
    let mut kept = BTreeSet::new();
    let mut size = 0;
    let mut keep = |indices: &mut dyn Iterator<Item = usize>, limit: usize| {
        // Each run of lines may need a gap marked before it.
        let mut gap = GAP.len() + 1;
        for index in indices {
            if !kept.contains(&index) {
                let cost = lines[index].len() + 1 + std::mem::take(&mut gap);
                if size + cost > limit {
                    return;
                }
                size += cost;
                kept.insert(index);
            }
        }
    };
    keep(&mut (0..lines.len()).rev(), max / 3);
    for at in (0..lines.len()).filter(|at| SIGNS.iter().any(|sign| lines[*at].contains(sign))) {
        keep(&mut (at.saturating_sub(3)..lines.len().min(at + 13)), max - max / 6);
    }
    keep(&mut (0..lines.len()).rev(), max);

    let mut shown = Vec::new();
    for index in &kept {
        shown.extend(index.checked_sub(1).filter(|before| !kept.contains(before)).map(|_| GAP));
        shown.push(&lines[*index]);
    }
    shown.join("\n")
}

/// The lines as a terminal would leave them, without what the runner did after the failure.
fn readable(log: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    let mut in_aftermath = false;
    for raw in log.trim_start_matches('\u{feff}').lines() {
        let (line, continues) = without_timestamp(raw);
        let mut shown = String::new();
        for stroke in line.split('\r').map(|stroke| anstream::adapter::strip_str(stroke).to_string()) {
            match section(&stroke) {
                Some((starts, name)) if AFTERMATH.contains(&name) => in_aftermath = starts,
                None if !stroke.is_empty() => shown = stroke,
                _ => {}
            }
        }
        let shown = super::defuse::printable(shown.trim_start_matches("##[group]").trim_start_matches("##[endgroup]"));
        match lines.last_mut() {
            _ if in_aftermath => {}
            Some(last) if continues => last.push_str(&shown),
            last if shown.trim().is_empty() && last.as_ref().is_none_or(|last| last.trim().is_empty()) => {}
            _ => lines.push(shown),
        }
    }
    // GitHub's runner marks the failed step's end, and then cleans up at length.
    let marked = lines.iter().rposition(|line| line.starts_with("##[error]"));
    let last = marked.or_else(|| lines.iter().rposition(|line| !line.trim().is_empty()));
    lines.truncate(last.map_or(0, |last| last + 1));
    for line in lines.iter_mut().filter(|line| line.len() > MAX_LINE_BYTES) {
        line.replace_range(line.floor_char_boundary(MAX_LINE_BYTES).., "…");
    }
    lines
}

/// Runners put the time before each line. GitLab's adds the stream, and `+` where the line continues the last.
fn without_timestamp(line: &str) -> (&str, bool) {
    let (time, rest) = line.split_once(' ').unwrap_or((line, ""));
    if !time.ends_with('Z') || humantime::parse_rfc3339(time).is_err() {
        return (line, false);
    }
    match rest.as_bytes() {
        [a, b, b'O' | b'E', mark @ (b' ' | b'+'), ..] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit() => {
            (&rest[4..], *mark == b'+')
        }
        _ => (rest, false),
    }
}

/// Whether one of GitLab's sections starts or ends here, and its name.
fn section(text: &str) -> Option<(bool, &str)> {
    let mut parts = text.strip_prefix("section_")?.splitn(3, ':');
    let starts = parts.next().filter(|edge| matches!(*edge, "start" | "end"))? == "start";
    Some((starts, parts.nth(1)?))
}
