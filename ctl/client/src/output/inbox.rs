//! The inbox, as people read it.

use longshore_proto::v1::{Claim, Escalation, InboxItem, InboxKind};
use longshore_runtime::word::Word;

use super::{
    table::{Cell, indented},
    task,
    text::{self, BAD, FAINT, NOTICE, STRONG, paint},
};

/// A list shows this many lines of a question.
const LINES: usize = 8;

pub fn list(items: &[InboxItem]) -> String {
    let brief = |item: &InboxItem| {
        let mut lines: Vec<_> = item.question.lines().collect();
        let rest = format!("… `longshore task get {}` has the rest", task::name(item.task));
        if lines.len() > LINES {
            lines.splice(LINES - 1.., [rest.as_str()]);
        }
        self::item(&InboxItem { question: lines.join("\n"), ..item.clone() })
    };
    items.iter().map(brief).collect::<Vec<_>>().join("\n\n")
}

pub fn item(item: &InboxItem) -> String {
    let (style, label) = match item.kind() {
        InboxKind::Question | InboxKind::Approval => (NOTICE, "asks"),
        _ => (BAD, "reason"),
    };
    let headline = [
        paint(STRONG, &task::name(item.task)),
        paint(style, &text::line(&item.outcome.clone().unwrap_or_else(|| item.kind().word()))),
        text::line(&item.title),
        paint(
            FAINT,
            &text::line(&format!("{} ago, {}, {}", text::span(item.age_seconds as f64), item.repo, item.submitter)),
        ),
    ];
    let next = ("next", Cell::styled(STRONG, commands(item).join("\n")));
    let facts = [(label, (&item.question).into()), ("hint", item.hint().into())]
        .into_iter()
        .chain(handling(item))
        .chain([next]);
    // A schedule that started nothing has no task to name.
    headline[usize::from(item.task == 0)..].join("  ") + &indented(facts)
}

/// Who has the item, and what people were asked about it.
pub fn handling(item: &InboxItem) -> [(&'static str, Cell); 3] {
    let claim = |Claim { id, holder, expires_at }: &Claim| match expires_at {
        Some(_) => format!("{holder}, until {} ({id})", text::time(*expires_at)),
        None => format!("{holder}, who waits for a reply ({id})"),
    };
    let escalation = item.escalation.as_ref();
    let asked = escalation.map(|Escalation { by, question, .. }| match *question == item.question {
        true => format!("by {by}"),
        false => format!("by {by}: {question}"),
    });
    let reply = escalation.and_then(|it| Some(format!("from {}: {}", it.replied_by(), it.reply.as_ref()?)));
    [
        ("claimed by", item.claim.as_ref().map(claim).unwrap_or_default().into()),
        ("escalated", Cell::styled(NOTICE, asked.unwrap_or_default())),
        ("reply", reply.unwrap_or_default().into()),
    ]
}

/// Where an orchestrator waits for a reply, that comes first.
pub fn commands(item: &InboxItem) -> Vec<String> {
    let awaited = item.claim.as_ref().filter(|claim| claim.expires_at.is_none());
    let reply = awaited.map(|_| format!("longshore inbox reply {} TEXT", task::name(item.task)));
    reply.into_iter().chain(item.commands.clone()).collect()
}
