//! A task as callers see it.

use std::{borrow::Borrow, collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use longshore_proto::v1 as wire;
use longshore_rules::{
    dispatch::Needs,
    settings::Settings,
    spend::{self, Usage},
    task::{Outcome, Standing, State, Task, Unsaved},
};

use super::{Api, inbox_view, judged_view, progress_view, roster::Roster};
use crate::{
    error::Result,
    store::{
        self,
        attempt::{Listed, wire_usage},
        task::Record,
        wire_time,
    },
};

/// How many of its attempts a watcher is sent of a task that is still under way.
const ATTEMPTS_WATCHED: usize = 10;

impl Api {
    pub(super) async fn task_views(
        &self,
        records: &[impl Borrow<Record> + Sync],
        roster_age: Duration,
    ) -> Result<Vec<wire::Task>> {
        let records: Vec<&Record> = records.iter().map(Borrow::borrow).collect();
        let begun: Vec<_> = records.iter().filter(|it| it.machine.attempt_count() > 0).map(|it| it.id).collect();
        let listed = match begun.is_empty() {
            true => vec![],
            false => store::attempt::list(&self.store.get().await?, &begun, 0).await?,
        };
        self.views_with(records, listed, roster_age).await
    }

    /// For a watcher, whom a turn must not cost more for the turns before it. `past` has the index of the first
    /// attempt that it was last sent, and the usage of those before that one.
    pub(super) async fn watched_view(&self, record: &Record, past: &mut (u32, Usage)) -> Result<wire::Task> {
        if !matches!(record.machine.state(), State::Queued | State::Running) {
            return self.task_view(record, Duration::ZERO).await;
        }
        let mut listed = store::attempt::list(&self.store.get().await?, &[record.id], past.0).await?;
        let older = listed.drain(..listed.len().saturating_sub(ATTEMPTS_WATCHED));
        past.1 = older.map(|it| it.usage).chain([past.1]).sum();
        if let Some(first) = listed.first_mut() {
            (past.0, first.usage) = (first.attempt.index, [past.1, first.usage].into_iter().sum());
        }
        Ok(self.views_with(vec![record], listed, Duration::ZERO).await?.remove(0))
    }

    /// The roster is read, no longer ago than `roster_age`, only if a task waits on a worker or a pull request.
    async fn views_with(
        &self,
        records: Vec<&Record>,
        listed: Vec<Listed>,
        roster_age: Duration,
    ) -> Result<Vec<wire::Task>> {
        let active = records
            .iter()
            .any(|record| matches!(record.machine.state(), State::Queued | State::Running | State::PrOpen));
        let roster = if active { self.roster(roster_age).await? } else { Arc::default() };
        let ages = records.iter().any(|record| record.checkpointed_at.is_some() || record.machine.inbox.is_some());
        let now = if ages { store::now(&self.store.get().await?).await? } else { Timestamp::MIN };
        let mut attempts: HashMap<_, Vec<_>> = HashMap::new();
        for listed in listed {
            attempts.entry(listed.task).or_default().push(listed);
        }
        Ok(records
            .iter()
            .map(|record| task(record, &roster, attempts.remove(&record.id).unwrap_or_default(), now))
            .collect())
    }

    pub(super) async fn task_view(&self, record: &Record, roster_age: Duration) -> Result<wire::Task> {
        Ok(self.task_views(std::slice::from_ref(record), roster_age).await?.remove(0))
    }

    pub(super) async fn brief_of(&self, record: &Record) -> Result<String> {
        let mut briefs = store::brief::load(&self.store.get().await?, &[record.id]).await?;
        Ok(briefs.remove(&record.id).unwrap_or_default())
    }
}

fn task(record: &Record, roster: &Roster, attempts: Vec<Listed>, now: Timestamp) -> wire::Task {
    let (task, settings) = (&record.machine, &record.settings);
    let (reason, hint, waiting_on) = standing(record, roster);
    let commit = task.commit().map(|commit| commit.as_str().to_owned());
    wire::Task {
        id: record.id.0.to_string(),
        number: task.number.0,
        title: record.title.clone(),
        project: settings.repo.project().into(),
        repo: settings.repo_name.clone(),
        submitter: record.submitter.clone(),
        tags: record.tags.clone(),
        ticket: task.ticket.as_ref().map(|origin| origin.key.to_string()),
        links: links(task),
        created_at: Some(wire_time(record.created_at)),
        state: state(task.state()).into(),
        outcome: outcome(task.cursor.outcome()).into(),
        reason,
        hint,
        waiting_on,
        inbox: inbox_view::item(record, now),
        terminal: task
            .terminal(&settings.workflow)
            .map(|it| wire::TaskTerminal { shell_of: it.shell_of, worker: it.lease.map(|lease| lease.worker) }),
        halting: task.halt().is_some(),
        branch: task.target.branch.clone(),
        pushed: task.target.tip.is_some(),
        pushed_to: (task.target.tip.is_some() && settings.repo.url.starts_with('/')).then(|| settings.repo.url.clone()),
        head: commit.clone().filter(|_| task.head.is_some()),
        base_branch: task.target.base_branch.clone(),
        base_commit: task.target.base.as_ref().map(|base| base.as_str().to_owned()),
        pull_request: task.pull.opened.as_ref().map(|opened| wire::PullRequest {
            number: opened.number.0.cast_signed(),
            url: opened.url.clone(),
            state: longshore_rules::text::variant_name(&opened.phase),
            role: match &task.target.theirs {
                None => "opened",
                Some(_) if task.target.writable => "adopted",
                Some(_) => "reviewing",
            }
            .into(),
        }),
        checks: judged_view::checks(record),
        review: judged_view::review(record),
        journal: judged_view::journal(record),
        document: task.has_document(),
        plan: progress_view::plan(record),
        evidence: progress_view::evidence(record),
        advice: progress_view::advice(record),
        budgets: budgets(task, settings).into_iter().filter(|budget| budget.spent > 0).collect(),
        usage: Some(wire_usage(attempts.iter().map(|listed| listed.usage).sum())),
        max_tokens: settings.caps.tokens.limit(),
        max_cost_usd: settings.caps.cost.limit().map(spend::dollars),
        workflow: settings.workflow.name.clone(),
        stage: task.cursor.stage().map(ToString::to_string),
        agent: task.agent_name(settings).into(),
        priority: record.priority,
        brief_digest: record.brief_digest.clone(),
        summary: task.notes.summary().map(Into::into),
        finished_at: record.finished_at.map(wire_time),
        attempts: attempts.into_iter().map(|listed| listed.attempt).collect(),
        checkpoint: checkpoint(record, now),
        not_saved: task
            .not_saved()
            .into_iter()
            .map(|Unsaved { path, reason }| wire::Unsaved { path, reason })
            .collect(),
        unread_messages: task.unread() as u32,
        kept: task.kept,
        supervised: settings.chosen.supervised,
        after: task.ties.blockers.iter().map(|blocker| blocker.number.0).collect(),
        not_before: task.ties.not_before.map(wire_time),
        parent: task.ties.parent().map(|number| number.0),
        children: task.ties.children.iter().map(|child| child.number.0).collect(),
        predecessor: task.predecessor.map(|number| number.0),
        successor: task.successor.map(|number| number.0),
        lfs_objects: task.head.iter().flat_map(|work| work.lfs_objects.clone()).collect(),
    }
}

fn links(task: &Task) -> Vec<wire::Link> {
    let link = |kind: &str, url: &String, label| wire::Link { kind: kind.into(), label, url: url.clone() };
    let ticket = task.ticket.iter().map(|origin| link("ticket", &origin.url, Some(origin.key.to_string())));
    let pull = task.pull.opened.iter().map(|opened| link("pull_request", &opened.url, None));
    ticket.chain(pull).chain(task.links.iter().map(|own| link("page", &own.url, own.label.clone()))).collect()
}

fn checkpoint(record: &Record, now: Timestamp) -> Option<wire::LastCheckpoint> {
    let ((attempt, checkpoint), saved_at) = record.machine.saved.checkpoint.as_ref().zip(record.checkpointed_at)?;
    Some(wire::LastCheckpoint {
        attempt: *attempt,
        saved_at: Some(wire_time(saved_at)),
        age_seconds: now.duration_since(saved_at).as_secs().max(0).unsigned_abs(),
        commit: checkpoint.state.work.as_ref().map(|work| work.commit.as_str().to_owned()),
        conversation: checkpoint.state.conversation.is_some(),
    })
}

pub fn explanation(record: &Record, roster: &Roster) -> wire::Explanation {
    let task = &record.machine;
    let (reason, hint, waiting_on) = standing(record, roster);
    wire::Explanation {
        number: task.number.0,
        state: state(task.state()).into(),
        outcome: outcome(task.cursor.outcome()).into(),
        reason,
        hint,
        waiting_on,
        workers: record.lane().map(|lane| fits(&lane.needs, roster)).unwrap_or_default(),
        budgets: budgets(task, &record.settings),
        ..wire::Explanation::default()
    }
}

pub fn fits(needs: &Needs, roster: &Roster) -> Vec<wire::WorkerFit> {
    let needs = needs.clone().in_effect(&roster.machines, &roster.policy);
    let held = needs.held_back(&roster.policy).map(|shortage| shortage.reason);
    let fits = roster.machines.iter().filter(|machine| machine.serves(&needs.project)).map(|machine| wire::WorkerFit {
        worker: machine.name.clone(),
        obstacle: needs.obstacle(machine, &roster.policy).map(|obstacle| obstacle.to_string()).or(held.clone()),
    });
    fits.collect()
}

pub fn budgets(task: &Task, settings: &Settings) -> Vec<wire::Budget> {
    task.budgets(&settings.workflow)
        .map(|(name, spent, limit)| wire::Budget { name: name.into(), spent, limit })
        .collect()
}

fn standing(record: &Record, roster: &Roster) -> (String, Option<String>, Option<wire::WaitingOn>) {
    let (task, trouble) = (&record.machine, roster.forge_troubles.get(&record.settings.repo_name));
    let unpolled = trouble.and_then(|cause| task.standing_unpolled(cause));
    let Standing { reason, hint, waiting_on } =
        unpolled.unwrap_or_else(|| task.standing(&record.settings, &roster.machines, &roster.policy));
    (reason, hint, waiting_on.map(|wait| wire::WaitingOn { kind: wait.kind.into(), what: wait.what, who: wait.who }))
}

fn state(state: State) -> wire::TaskState {
    match state {
        State::Draft => wire::TaskState::Draft,
        State::Waiting => wire::TaskState::Waiting,
        State::Queued => wire::TaskState::Queued,
        State::Running => wire::TaskState::Running,
        State::NeedsInput => wire::TaskState::NeedsInput,
        State::Paused => wire::TaskState::Paused,
        State::PrOpen => wire::TaskState::PrOpen,
        State::Finished => wire::TaskState::Finished,
    }
}

pub fn outcome(outcome: Option<Outcome>) -> wire::Outcome {
    match outcome {
        None => wire::Outcome::Unspecified,
        Some(Outcome::Merged) => wire::Outcome::Merged,
        Some(Outcome::Delivered) => wire::Outcome::Delivered,
        Some(Outcome::NoChange) => wire::Outcome::NoChange,
        Some(Outcome::TargetMet) => wire::Outcome::TargetMet,
        Some(Outcome::TargetMissed) => wire::Outcome::TargetMissed,
        Some(Outcome::CheckFailed) => wire::Outcome::CheckFailed,
        Some(Outcome::Rejected) => wire::Outcome::Rejected,
        Some(Outcome::BudgetExhausted) => wire::Outcome::BudgetExhausted,
        Some(Outcome::Failed) => wire::Outcome::Failed,
        Some(Outcome::ClosedUnmerged) => wire::Outcome::ClosedUnmerged,
        Some(Outcome::Cancelled) => wire::Outcome::Cancelled,
    }
}
