//! Validating a reviewer's verdict. Without a valid one it has not approved.

use super::{
    Case, Judgement,
    agent::saying,
    report::{self, Report},
};
use crate::{
    task::{Criterion, Finding, Review},
    text,
    workflow::Verdict,
};

const MAX_FINDINGS: usize = 50;
const MAX_TEXT_BYTES: usize = 2 << 10;

pub(super) fn judge(case: &Case<'_>, report: &Report, summary: &str) -> Result<Judgement, String> {
    let count = case.task.criteria_to_answer(case.settings).len();
    let (findings, criteria) = (findings(report.findings()?), criteria(report, count)?);
    let objects = findings.iter().any(|finding| finding.blocking) || criteria.iter().any(|criterion| !criterion.met);
    let (verdict, reason) = match report.verdict().as_str() {
        "approve" if !objects => (Verdict::Approved, "the reviewer approved"),
        "approve" | "reject" => (Verdict::Rejected, "the reviewer asked for changes"),
        "irreparable" => (Verdict::Irreparable, "the reviewer found it beyond repair"),
        other => return Err(report::unknown("verdict", other, "approve, reject or irreparable")),
    };
    let approved = verdict == Verdict::Approved;
    let numbers = (1..).take(count);
    let open: Vec<_> = numbers.filter(|n| criteria.iter().all(|it| it.number != *n)).map(|n| n.to_string()).collect();
    if approved && !open.is_empty() {
        return Err(format!("the report approves, but does not answer criterion {} with evidence", text::list(open)));
    }
    let commit = case.task.commit().cloned().ok_or("there is no commit to review")?;
    let review = Review { commit, approved, summary: summary.to_owned(), findings, criteria };
    let words = review.findings.first().map(|first| first.title.as_str()).filter(|_| summary.is_empty() && !approved);
    let mut judgement = Judgement::new(verdict, saying(reason, words.unwrap_or(summary)));
    if !approved {
        judgement = judgement.feedback(&format!("A reviewer asked for changes. {summary}\n\n{}", review.objections()));
    }
    Ok(Judgement { review: Some(review), ..judgement })
}

/// The blocking ones first, so that none is lost to the limit.
fn findings(mut given: Vec<report::Finding>) -> Vec<Finding> {
    given.sort_by_key(|finding| !finding.blocking);
    let some = |text: String| Some(text).filter(|text| !text.is_empty());
    let read = |finding: &report::Finding| Finding {
        title: text::line(&finding.title, 300),
        blocking: finding.blocking,
        body: finding.body.as_deref().and_then(|body| some(text::clip(body, MAX_TEXT_BYTES))),
        path: finding.path.as_deref().and_then(|path| some(text::line(path, 500))),
        line: report::number(&finding.line),
    };
    given.iter().take(MAX_FINDINGS).map(read).collect()
}

/// A criterion is met only with evidence, and only if no second answer says otherwise.
fn criteria(report: &Report, count: usize) -> Result<Vec<Criterion>, String> {
    let mut answers = Vec::new();
    for answer in if count > 0 { report.criteria()? } else { vec![] } {
        let number = report::number(&answer.number).filter(|number| *number as usize <= count);
        let number =
            number.ok_or_else(|| format!("an answer in the report has no criterion's number from 1 to {count}"))?;
        let evidence = text::clip(answer.evidence.as_deref().unwrap_or_default(), MAX_TEXT_BYTES);
        answers.push(Criterion { number, met: answer.met, evidence });
    }
    answers.retain(|answer| !answer.met || !answer.evidence.is_empty());
    answers.sort_by_key(|answer| (answer.number, answer.met));
    answers.dedup_by_key(|answer| answer.number);
    Ok(answers)
}
