//! A reviewer's verdict, as a review to post and as part of a description.

use super::{list, markdown, marker, paragraphs};
use crate::{
    ids::TaskId,
    pull::view::{LineComment, NewReview, ReviewVerdict},
    task::{Criterion, Finding, Review},
};

/// For the body, and for all comments together: a forge that refuses their lines gets both in one text.
const HALF_BYTES: usize = 28 << 10;
const MAX_PATH_BYTES: usize = 200;

/// A finding with a line becomes a comment there, and the body names it too.
pub fn review(id: TaskId, review: &Review, criteria: &[String]) -> NewReview {
    let placed: Vec<_> = review.findings.iter().filter_map(|finding| Some((finding, line_of(finding)?))).collect();
    let comment = |(finding, (path, line)): &(&Finding, (&str, u32))| {
        let room = (HALF_BYTES / placed.len()).saturating_sub(path.len() + 100);
        let headline = headline(finding, room / 2);
        let details = details(finding, room.saturating_sub(headline.len()));
        LineComment { path: (*path).into(), line: *line, body: paragraphs([headline, details, marker::FINDING.into()]) }
    };
    let account = account(review, criteria, HALF_BYTES, |finding| line_of(finding).is_none());
    NewReview {
        commit: review.commit.clone(),
        verdict: if review.approved { ReviewVerdict::Approve } else { ReviewVerdict::RequestChanges },
        body: paragraphs([verdict(review)].into_iter().chain(account).chain([marker::review(id, &review.commit)])),
        comments: placed.iter().map(comment).collect(),
    }
}

pub(super) fn verdict(review: &Review) -> String {
    let verdict = if review.approved { "approved" } else { "asked for changes to" };
    format!("A reviewing agent {verdict} `{}`.", review.commit.short())
}

/// The summary, criteria and findings in about `max` bytes. A finding that is not `told` in full has its title.
pub(super) fn account(review: &Review, criteria: &[String], max: usize, told: fn(&Finding) -> bool) -> Vec<String> {
    let mut pieces = vec![markdown::quote(&review.summary, max / 4)];
    if !review.criteria.is_empty() {
        let room = max / 3 / review.criteria.len();
        let answers = review.criteria.iter().map(|it| answer(it, criteria, room.max(300)));
        pieces.extend(["Criteria:".into(), list(answers, review.criteria.len(), max * 3 / 8)]);
    }
    if !review.findings.is_empty() {
        let room = max / 4 / review.findings.len();
        let findings = review.findings.iter().map(|finding| {
            let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
            let place = finding.path.as_ref().map(|path| markdown::name(&format!("{path}{line}"), 2 * MAX_PATH_BYTES));
            let place = place.map(|place| format!(" ({place})")).unwrap_or_default();
            format!("{}{place}\n{}", headline(finding, 500), details(finding, if told(finding) { room } else { 0 }))
        });
        pieces.extend(["Findings:".into(), list(findings, review.findings.len(), max * 3 / 8)]);
    }
    pieces
}

fn answer(answer: &Criterion, criteria: &[String], max: usize) -> String {
    let asked = (answer.number as usize).checked_sub(1).and_then(|index| criteria.get(index));
    let asked = asked.map(|asked| markdown::phrase(asked, max / 3)).unwrap_or_default();
    let result = if answer.met { "met" } else { "not met" };
    format!("**{}, {result}:** {asked}\n{}", answer.number, markdown::quote(&answer.evidence, max - asked.len()))
}

/// A client writes the path between backticks where the forge refuses the line.
fn line_of(finding: &Finding) -> Option<(&str, u32)> {
    let plain = |path: &&str| path.len() <= MAX_PATH_BYTES && !path.contains(|c: char| c == '`' || c.is_control());
    finding.path.as_deref().filter(plain).map(|path| path.trim_start_matches("./")).zip(finding.line)
}

fn headline(finding: &Finding, max: usize) -> String {
    let weight = if finding.blocking { "Blocking" } else { "Not blocking" };
    format!("**{weight}:** {}", markdown::phrase(&finding.title, max))
}

fn details(finding: &Finding, max: usize) -> String {
    finding.body.as_deref().filter(|_| max > 0).map(|body| markdown::quote(body, max)).unwrap_or_default()
}
