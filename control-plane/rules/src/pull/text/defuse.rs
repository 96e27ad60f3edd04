//! Takes the effect out of words that forges act on, and leaves how they read.

use std::sync::LazyLock;

use regex_lite::Regex;

/// U+2060, the word joiner: it has no width, and no forge's patterns reach across it.
pub(super) const JOINER: &str = "\u{2060}";

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// Without characters that a terminal acts on, or that reverse the text around them.
pub(super) fn printable(text: &str) -> String {
    let hidden = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    crate::text::normalise(text).replace(|c| hidden(c) && !matches!(c, '\n' | '\t'), "")
}

pub(super) fn mentions(text: &str) -> String {
    text.replace('@', &format!("@{JOINER}"))
}

/// A keyword that closes or reopens the issue after it. GitLab looks for these in the raw text, and a squash
/// can make any forge read a description as a commit message, so code and links are no exception.
pub(super) fn closing_keywords(text: &str) -> String {
    static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x) ((?i:cl|fi|re|im))
            ( (?i: ose[sd]? | osing | x(?:e[sd]|ing)? | solve[sd]? | solving | open(?:s|ed)? | plement(?:s|ed|ing)? )
              (?: \#\d | [\s:>*`]+ (?i:issues?\s+)?
                  (?: [\w./\\-]*[\#!]\d | \[ | <?(?i:https?): | (?i:gh)-\d | [A-Z][A-Z0-9_\\]+-\d ) ) )",
        )
    });
    // The reference of one match can hold the keyword of the next, as in `fix a/fix#1`.
    let once = |text: &str| CLOSING.replace_all(text, format!("${{1}}{JOINER}${{2}}")).into_owned();
    once(&once(text))
}

/// GitLab and Gitea make a draft of a pull request whose title begins so.
pub(super) fn draft_prefix(title: &str) -> String {
    static DRAFT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^([\[(]?[dw])((?:raft|ip)(?:[:\])]|\s-\s|$)|ip\s)"));
    DRAFT.replace(title, format!("${{1}}{JOINER}${{2}}")).into_owned()
}
