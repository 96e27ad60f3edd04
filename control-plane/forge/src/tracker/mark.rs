//! The line by which Longshore knows a comment of its own again, so that none is posted twice.

use longshore_rules::{
    text,
    tracker::{Comment, Person, TicketKey},
};
use serde_json::Value;

use super::{Tracker, time};
use crate::{Error, Result};

/// What stands before and after a mark.
#[derive(Clone, Copy)]
pub(super) struct Style(&'static str, &'static str);

/// Forges keep a comment's source, and show nothing of this.
pub(super) const HIDDEN: Style = Style("<!-- longshore:mark ", " -->");
/// An editor of rich text keeps only what it shows, and leaves code as it is.
pub(super) const SHOWN: Style = Style("`longshore:", "`");

impl Style {
    pub fn line(self, mark: &str) -> String {
        format!("{}{mark}{}", self.0, self.1)
    }

    /// `me` is the connection's account. Anyone can type a mark, so another's comment has none.
    pub fn comment(self, me: &Person, id: &Value, author: Person, at: &Value, body: &str) -> Result<Comment> {
        let body = text::normalise(body);
        let marked = |(index, line): (usize, &&str)| {
            Some((index, line.trim().strip_prefix(self.0)?.strip_suffix(self.1)?.to_owned()))
        };
        let mut lines: Vec<_> = body.lines().collect();
        let found = lines.iter().enumerate().rev().find_map(marked).filter(|_| author.id == me.id);
        let mark = found.map(|(index, mark)| {
            lines.remove(index);
            mark
        });
        let id = id.as_str().map_or_else(|| id.to_string(), Into::into);
        Ok(Comment { id, author, at: time(at)?, body: lines.join("\n").trim_end().to_owned(), mark })
    }
}

/// The comment that has this mark. `post` runs only if there is none.
pub(super) async fn once(
    tracker: &dyn Tracker,
    key: &TicketKey,
    mark: &str,
    post: impl Future<Output = Result<Comment>>,
) -> Result<Comment> {
    if mark.is_empty() || mark.contains(|c: char| c.is_whitespace() || c == '`') || mark.contains("-->") {
        return Err(Error::Refused { status: 400, message: format!("{mark:?} cannot mark a comment") });
    }
    match tracker.comments(key).await?.into_iter().find(|comment| comment.mark.as_deref() == Some(mark)) {
        Some(comment) => Ok(comment),
        None => post.await,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::tracker::rich;

    fn mark_in(style: Style, author: &str, body: &str) -> Option<String> {
        let person = |id: &str| Person { id: id.into(), name: id.into() };
        style.comment(&person("me"), &1.into(), person(author), &"2026-07-01T12:00:00Z".into(), body).unwrap().mark
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_mark_is_found_again_after_any_body_and_only_in_longshores_own_comment(
            body in r"(`longshore:old`|<!-- longshore:mark old -->|```|<!--|<pre>|- |> |[a`*|\\ ]|\r?\n){0,10}",
            mark in "[a-z][a-z0-9_*&<-]{0,8}",
        ) {
            for (style, kept) in [
                (HIDDEN, format!("{body}\n\n{}", HIDDEN.line(&mark))),
                (SHOWN, rich::from_adf(&rich::to_adf(&[&body, &SHOWN.line(&mark)])).unwrap()),
                (SHOWN, rich::from_html(&(rich::to_html(&body) + &rich::to_html(&SHOWN.line(&mark)))).unwrap()),
            ] {
                assert_eq!([mark_in(style, "me", &kept), mark_in(style, "other", &kept)], [Some(mark.clone()), None], "{kept}");
            }
        }
    }
}
