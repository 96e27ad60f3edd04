//! Tasks, as people read them.

use anstyle::Style;
use longshore_proto::v1::{
    Attempt, Event, Explanation, InboxKind, LastCheckpoint, Outcome, Relative, Task, TaskState, TaskTerminal,
    WaitingOn, WorkerFit,
};
use longshore_runtime::word::Word;

use super::{
    inbox, journal, judgement, long_run, spending,
    table::{Cell, fields, table},
    text::{self, ACTIVE, BAD, GOOD, NOTICE, PLAIN, STRONG, paint},
};
use crate::values::is_success;

const ATTEMPTS_SHOWN: usize = 30;

pub fn name(number: i64) -> String {
    format!("ls-{number}")
}

fn names(numbers: &[i64]) -> String {
    numbers.iter().copied().map(name).collect::<Vec<_>>().join(", ")
}

/// The outcome of a finished task, and otherwise its state.
fn standing(state: TaskState, outcome: Outcome) -> (Style, String) {
    match state {
        TaskState::Finished if is_success(outcome) => (GOOD, outcome.word()),
        TaskState::Finished => (BAD, outcome.word()),
        TaskState::Draft | TaskState::NeedsInput | TaskState::Paused => (NOTICE, state.word()),
        TaskState::Running | TaskState::PrOpen => (ACTIVE, state.word()),
        _ => (PLAIN, state.word()),
    }
}

fn headline(number: i64, state: TaskState, outcome: Outcome, words: &str) -> String {
    let (style, standing) = standing(state, outcome);
    format!("{}  {}  {}", paint(STRONG, &name(number)), paint(style, &standing), text::line(words))
}

/// One line, for a task that a command has just changed.
pub fn summary(task: &Task) -> String {
    headline(task.number, task.state(), task.outcome(), &task.title)
}

pub fn list(tasks: &[Task]) -> String {
    let row = |task: &Task| {
        let (style, standing) = standing(task.state(), task.outcome());
        [
            name(task.number).into(),
            Cell::styled(style, standing),
            (&task.repo).into(),
            (&task.submitter).into(),
            text::ago(task.created_at).into(),
            (&task.title).into(),
        ]
    };
    table(["TASK", "STATE", "REPO", "BY", "CREATED", "TITLE"], tasks.iter().map(row))
}

/// For tasks that have a pull request.
pub fn pulls(tasks: &[Task]) -> String {
    const TITLE_CHARS: usize = 40;
    let row = |task: &Task| {
        let (style, standing) = standing(task.state(), task.outcome());
        let pull = task.pull_request.clone().unwrap_or_default();
        [
            name(task.number).into(),
            Cell::styled(style, standing),
            format!("{}#{}", task.repo, pull.number).into(),
            pull.role.into(),
            text::cut(&task.title, TITLE_CHARS).into(),
            why_of_pull(task).into(),
        ]
    };
    table(["TASK", "STATE", "PR", "ROLE", "TITLE", "WHY"], tasks.iter().map(row))
}

/// What its pull request waits for, or else why the task is in its state.
pub fn why_of_pull(task: &Task) -> &str {
    let waiting = task.waiting_on.as_ref().filter(|_| task.state() == TaskState::PrOpen);
    waiting.map_or(&task.reason, |on| &on.what).as_str()
}

pub fn facts(task: &Task) -> Vec<(&'static str, Cell)> {
    let work = task.head.as_deref().map(|head| {
        let pushed = if task.pushed { " (pushed)" } else { "" };
        let place = task.pushed_to.as_ref().map_or(pushed.to_owned(), |folder| format!(", in {folder}"));
        format!("{} at {}{place}", task.branch, text::short_commit(head))
    });
    // An approval's question begins with the reason, and its hint says what `next` does.
    let is_approval = task.inbox.as_ref().is_some_and(|item| item.kind() == InboxKind::Approval);
    let (reason, hint) = if is_approval { ("", "") } else { (task.reason.as_str(), task.hint()) };
    let [waits_for, ended_by] = waiting(task.waiting_on.as_ref());
    let not_saved = task.not_saved.iter().map(|it| text::line(&format!("{}: {}", it.path, it.reason)));
    let unread = Some(task.unread_messages).filter(|&count| count > 0).map(|count| text::count(count, "message"));
    let [claimed_by, escalated, reply] = inbox::handling(&task.inbox.clone().unwrap_or_default());
    vec![
        ("reason", reason.into()),
        waits_for,
        ended_by,
        claimed_by,
        escalated,
        reply,
        ("hint", Cell::styled(STRONG, hint)),
        ("ticket", task.links.iter().find(|link| link.kind == "ticket").map_or("", |link| &link.url).into()),
        ("repo", (&task.repo).into()),
        ("base", base(task.base_branch(), task.base_commit())),
        ("branch", work.unwrap_or_default().into()),
        ("terminal", task.terminal.as_ref().map(terminal).unwrap_or_default().into()),
        ("checkpoint", task.checkpoint.as_ref().map(checkpoint).unwrap_or_default().into()),
        ("not saved", Cell::styled(NOTICE, not_saved.collect::<Vec<_>>().join("\n"))),
        ("unread", unread.unwrap_or_default().into()),
        ("pull request", task.pull_request.as_ref().map_or("", |pull| &pull.url).into()),
        ("checks", judgement::results(task)),
        ("agent", format!("{}, in the {} workflow", task.agent, task.workflow).into()),
        ("supervised", if task.supervised { "yes: auto-merge does not apply to it" } else { "" }.into()),
        ("usage", spending::usage(task.usage).into()),
        ("cap", spending::caps(task.max_tokens, task.max_cost_usd).into()),
        ("digest", (&task.brief_digest).into()),
        ("tags", task.tags.join(", ").into()),
        ("created", format!("{} by {}", text::time(task.created_at), task.submitter).into()),
        ("after", names(&task.after).into()),
        ("not before", task.not_before.map(|time| text::time(Some(time))).unwrap_or_default().into()),
        ("parent", task.parent.map(name).unwrap_or_default().into()),
        ("children", names(&task.children).into()),
        ("predecessor", task.predecessor.map(name).unwrap_or_default().into()),
        ("successor", task.successor.map(name).unwrap_or_default().into()),
        ("kept", if task.kept { "yes: neither retention nor `task delete` removes it" } else { "" }.into()),
        ("summary", task.summary().into()),
    ]
}

pub fn details(task: &Task) -> String {
    let judged = task.checks.iter().map(judgement::check).chain(task.review.as_ref().map(judgement::review));
    let journal = task.journal.as_ref().map(journal::journal).unwrap_or_default();
    let attempts = if task.attempts.is_empty() { String::new() } else { attempts(&task.attempts, &task.reason) };
    sections(
        [summary(task), fields(facts(task)), attempts, journal]
            .into_iter()
            .chain(long_run::sections(task))
            .chain(judged)
            .chain([next(task)]),
    )
}

pub(super) fn base(branch: &str, commit: &str) -> Cell {
    [branch, text::short_commit(commit)].join(" ").trim().into()
}

fn terminal(TaskTerminal { shell_of, worker }: &TaskTerminal) -> String {
    let what = shell_of.as_ref().map_or("the agent's own".into(), |by| format!("{by}'s shell"));
    worker.as_ref().map_or(format!("{what}, on its way"), |worker| format!("{what}, open on worker {worker}"))
}

fn checkpoint(checkpoint: &LastCheckpoint) -> String {
    let edits = checkpoint.commit.as_deref().map(|commit| format!("edits at {}", text::short_commit(commit)));
    let (edits, age) = (edits.as_deref().unwrap_or("no edits"), text::span(checkpoint.age_seconds as f64));
    let memory = if checkpoint.conversation { ", with the conversation" } else { "" };
    format!("{age} ago, in attempt {}: {edits}{memory}", checkpoint.attempt)
}

pub(super) fn sections(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn waiting(on: Option<&WaitingOn>) -> [(&'static str, Cell); 2] {
    let (what, who) = on.map_or(("", ""), |on| (&on.what, &on.who));
    [("waits for", what.into()), ("ended by", who.into())]
}

/// What to type.
fn next(task: &Task) -> String {
    let command = |verb: &str| format!("longshore task {verb} {}", name(task.number));
    let commands = match &task.inbox {
        Some(item) => task.head.iter().map(|_| command("diff")).chain(inbox::commands(item)).collect(),
        None if task.state() == TaskState::Draft => vec![command("start"), command("edit")],
        None => return String::new(),
    };
    fields([("next", Cell::styled(STRONG, commands.join("\n")))])
}

/// A detail that the task's `reason` gives in full is cut short.
fn attempts(attempts: &[Attempt], reason: &str) -> String {
    const REPEATED_CHARS: usize = 40;
    let row = |attempt: &Attempt| {
        let detail = attempt.detail().lines().next().unwrap_or_default();
        [
            attempt.index.to_string().into(),
            (&attempt.stage).into(),
            attempt.agent().into(),
            (&attempt.worker).into(),
            text::between(attempt.started_at, attempt.ended_at).into(),
            attempt.result.as_ref().map_or(Cell::styled(ACTIVE, "running"), Cell::from),
            if reason.ends_with(detail) { text::cut(detail, REPEATED_CHARS).into() } else { detail.into() },
        ]
    };
    let (earlier, shown) = attempts.split_at(attempts.len().saturating_sub(ATTEMPTS_SHOWN));
    let rows = table(["ATTEMPT", "STAGE", "AGENT", "WORKER", "TOOK", "RESULT", "DETAIL"], shown.iter().map(row));
    if earlier.is_empty() { rows } else { format!("{rows}\nand {} before these, which --json has", earlier.len()) }
}

pub fn events(events: &[Event]) -> String {
    let row = |event: &Event| {
        [&text::time(event.at), &event.actor, &event.kind, event.stage(), &event.message].map(Cell::from)
    };
    table(["TIME", "ACTOR", "EVENT", "STAGE", "MESSAGE"], events.iter().map(row))
}

pub fn causes(explanation: &Explanation) -> Vec<(&'static str, Cell)> {
    let budgets = explanation.budgets.iter().map(|it| format!("{}: {} of {} spent", it.name, it.spent, it.limit));
    let limits = explanation.limits.iter().map(|it| format!("{}: {} of {} taken", it.name, it.taken, it.limit));
    let place = explanation.place.map(|it| format!("{} of {} in the queue", it.position, it.of));
    let [waits_for, ended_by] = waiting(explanation.waiting_on.as_ref());
    vec![
        waits_for,
        ended_by,
        ("hint", Cell::styled(STRONG, explanation.hint())),
        ("place", place.unwrap_or_default().into()),
        ("limits", limits.collect::<Vec<_>>().join("\n").into()),
        ("workers", fits(&explanation.workers)),
        ("budgets", budgets.collect::<Vec<_>>().join("\n").into()),
    ]
}

pub fn explanation(explanation: &Explanation) -> String {
    sections([
        headline(explanation.number, explanation.state(), explanation.outcome(), &explanation.reason),
        fields(causes(explanation)),
        if explanation.relatives.is_empty() { String::new() } else { relatives(&explanation.relatives) },
    ])
}

fn relatives(relatives: &[Relative]) -> String {
    let row = |it: &Relative| {
        let (style, standing) = standing(it.state(), it.outcome());
        [
            (&it.relation).into(),
            name(it.number).into(),
            Cell::styled(style, standing),
            (&it.title).into(),
            (&it.reason).into(),
        ]
    };
    table(["ITS", "TASK", "STATE", "TITLE", "WHY"], relatives.iter().map(row))
}

pub(super) fn fits(workers: &[WorkerFit]) -> Cell {
    let line = |fit: &WorkerFit| {
        format!("{}: {}", text::line(&fit.worker), fit.obstacle.as_deref().unwrap_or("can take it now"))
    };
    workers.iter().map(line).collect::<Vec<_>>().join("\n").into()
}
