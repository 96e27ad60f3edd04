//! Keeps a commit's message from acting on the forge that it is pushed to.

use std::sync::LazyLock;

use regex_lite::Regex;

/// A word that a forge takes for an order to close or reopen what follows.
const ORDER: &str =
    r"\b(?i:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?|reopen(?:s|ed)?)";

/// References stay links, and the words stay readable in a terminal.
pub(super) fn defused(message: &str) -> String {
    static CHANGES: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
        let issue = r"(?:issues? +)?(?:[\w./-]*[#!]\d|<?https?://|gh-\d|\[issue:)";
        [
            (format!(r"({ORDER}[:\s]+)((?i:{issue}))"), "${1}ref ${2}"),
            // GitLab closes a tracker's `KEY-1` after a plain space, and `UTF-8` looks the same.
            (format!(r"({ORDER}:?) +((?:issues? +)?[A-Z][A-Z0-9_]+-\d)"), "${1}\u{a0}${2}"),
            // GitLab makes a draft of the merge request that such a commit is pushed to.
            (r"(?i)^\s*(draft:|wip:|[\[(](?:draft|wip)[\])]|fixup!|squash!)".into(), "\"${1}\""),
            (r"(^|[^\w`])@(\w)".into(), "${1}@\u{2060}${2}"),
        ]
        .map(|(pattern, change)| (Regex::new(&pattern).expect("the pattern is valid"), change))
    });
    CHANGES.iter().fold(message.to_owned(), |text, (pattern, change)| pattern.replace_all(&text, *change).into_owned())
}
