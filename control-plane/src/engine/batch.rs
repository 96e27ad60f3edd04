//! One transaction's worth of decisions, held in memory and then written in bulk.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use longshore_proto::v1::{self as wire, ArtifactKind};
use longshore_rules::{
    ids::{AttemptId, TaskId, TaskNumber},
    task::{self, AttemptEnd, AttemptReport, Decision, Effect, Evidence, Facts, Input, Lease},
};
use longshore_runtime::{problem::Problem, telemetry};
use serde_json::json;
use uuid::Uuid;

use super::{Job, SYSTEM, Submission, dispatch::Left, lost};
use crate::{
    error::Result,
    store::{self, Db, artifact, attempt, blob::Blob, event, outbox, request, task::Record},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    None,
    Created,
    Updated,
}

pub struct Batch<'a> {
    now: Timestamp,
    retry_delay: Duration,
    /// Every task here is new or locked.
    records: HashMap<TaskId, (Record, Change)>,
    briefs: HashMap<TaskId, &'a str>,
    /// One for each submission.
    answers: Vec<Result<TaskId>>,
    keys: Vec<(&'a request::Key, TaskId)>,
    events: Vec<event::Numbered>,
    started: Vec<attempt::Started>,
    ended: Vec<AttemptEnd>,
    artifacts: Vec<artifact::New>,
    effects: Vec<outbox::New>,
    grants: Vec<(Lease, wire::Lease)>,
}

/// What is left to do once the transaction has committed.
pub struct Committed {
    pub records: Vec<(Record, Change)>,
    pub answers: Vec<Result<TaskId>>,
    pub ended: Vec<AttemptEnd>,
    pub grants: Vec<(Lease, wire::Lease)>,
    pub has_effects: bool,
    pub left: Left,
}

impl<'a> Batch<'a> {
    /// Locks the tasks that the submissions name, and applies each submission in order.
    pub async fn fold(db: &impl Db, submissions: &'a [Submission], retry_delay: Duration) -> Result<Self> {
        let asked: Vec<_> =
            submissions.iter().map(|it| (it.key.as_ref(), matches!(it.job, Job::Create { .. }))).collect();
        let load = async {
            let found = request::look_up(db, &asked).await?;
            let named =
                submissions.iter().zip(&found).filter_map(|(it, (earlier, _))| match (&it.job, &it.key, earlier) {
                    (_, Some(key), Some(earlier)) => key.repeats(earlier).ok(),
                    (Job::Change { task, .. }, ..) => Some(*task),
                    _ => None,
                });
            let tasks: Vec<_> = named.collect();
            let attempts: Vec<_> = submissions.iter().filter_map(|it| Some(it.job.lease()?.attempt)).collect();
            Ok((found, store::task::lock(db, &tasks, &attempts).await?))
        };
        let (now, (found, locked)) = tokio::try_join!(store::now(db), load)?;

        let leased: HashMap<_, _> =
            locked.iter().filter_map(|it| Some((it.machine.cursor.lease()?.attempt, it.id))).collect();
        let mut batch = Self::new(now, retry_delay);
        batch.adopt(locked);
        let mut used = HashMap::new();
        for (Submission { job, key, .. }, (earlier, number)) in submissions.iter().zip(found) {
            let name = key.as_ref().map(|key| (&key.principal, &key.key));
            let answer = match (key, earlier.as_ref().or_else(|| used.get(&name))) {
                (Some(key), Some(earlier)) => key.repeats(earlier),
                _ => batch.take(job, number, &leased).inspect(|task| {
                    used.extend(key.as_ref().map(|key| (name, key.used_for(*task))));
                    batch.keys.extend(key.as_ref().map(|key| (key, *task)));
                }),
            };
            batch.answers.push(answer);
        }
        Ok(batch)
    }

    fn new(now: Timestamp, retry_delay: Duration) -> Self {
        Self {
            now,
            retry_delay,
            records: HashMap::new(),
            briefs: HashMap::new(),
            answers: vec![],
            keys: vec![],
            events: vec![],
            started: vec![],
            ended: vec![],
            artifacts: vec![],
            effects: vec![],
            grants: vec![],
        }
    }

    pub fn adopt(&mut self, locked: Vec<Record>) {
        self.records.extend(locked.into_iter().map(|record| (record.id, (record, Change::None))));
    }

    pub fn record(&self, task: TaskId) -> Option<&Record> {
        self.records.get(&task).map(|(record, _)| record)
    }

    /// The brief of a task that this batch made.
    pub fn brief(&self, task: TaskId) -> Option<&'a str> {
        self.briefs.get(&task).copied()
    }

    pub fn ready(&self) -> impl Iterator<Item = &Record> {
        self.records.values().map(|(record, _)| record).filter(|record| record.machine.state() == task::State::Queued)
    }

    fn take(
        &mut self,
        job: &'a Job,
        number: Option<TaskNumber>,
        leased: &HashMap<AttemptId, TaskId>,
    ) -> Result<TaskId> {
        let holder = |lease: &Lease| {
            leased.get(&lease.attempt).copied().ok_or_else(|| Problem::wrong_state("the attempt's lease is over"))
        };
        match job {
            Job::Create { admitted, settings, traceparent } => {
                let number = number.ok_or_else(|| Problem::failed("no number was drawn for the task"))?;
                let facts = Facts { settings, retry_delay: self.retry_delay };
                let decision = task::start(number, admitted.target(number), &settings.workflow, facts);
                let id = TaskId(Uuid::new_v4());
                let record = Record {
                    id,
                    submitter: admitted.submitter.clone(),
                    title: admitted.title.clone(),
                    priority: admitted.priority,
                    tags: admitted.tags.clone(),
                    settings: settings.clone(),
                    traceparent: traceparent.clone(),
                    created_at: self.now,
                    finished_at: None,
                    events: 0,
                    machine: decision.task.clone(),
                };
                self.records.insert(id, (record, Change::Created));
                self.briefs.insert(id, &admitted.brief);
                self.keep(id, &admitted.submitter, decision);
                Ok(id)
            }
            Job::Change { task, actor, input } => self.apply(*task, actor, input.clone()),
            Job::Revoke { lease, cause } => {
                self.apply(holder(lease)?, SYSTEM, Input::AttemptEnded(lease.clone(), lost(cause)))
            }
            Job::Report { lease, report } => {
                let file = report_file(report).map(Blob::whole).transpose()?;
                let task =
                    self.apply(holder(lease)?, &lease.worker, Input::AttemptEnded(lease.clone(), report.clone()))?;
                self.attach(task, ArtifactKind::Report, file);
                Ok(task)
            }
        }
    }

    pub fn apply(&mut self, task: TaskId, actor: &str, input: Input) -> Result<TaskId> {
        // The writer tells the caller of a task that it could not lock.
        let Some(Record { machine, settings, traceparent, .. }) = self.record(task) else { return Ok(task) };
        let span = tracing::info_span!("task.decide", task = machine.number.0, state = tracing::field::Empty);
        telemetry::continue_trace(&span, traceparent.as_deref().unwrap_or_default());
        let decision =
            task::decide(machine, &settings.workflow, Facts { settings, retry_delay: self.retry_delay }, input)?;
        span.record("state", tracing::field::display(decision.task.state()));
        self.keep(task, actor, decision);
        Ok(task)
    }

    /// Keeps bytes as an artifact of the task's latest attempt.
    pub fn attach(&mut self, task: TaskId, kind: ArtifactKind, blob: Option<Blob>) {
        let attempt = self.record(task).map_or(0, |record| record.machine.attempt_count());
        self.artifacts.extend(blob.map(|blob| artifact::New { task, attempt, kind, name: String::new(), blob }));
    }

    pub fn grant(&mut self, lease: Lease, message: wire::Lease) {
        self.grants.push((lease, message));
    }

    fn keep(&mut self, task: TaskId, actor: &str, decision: Decision) {
        let Some((record, change)) = self.records.get_mut(&task) else { return };
        if *change == Change::None && record.machine != decision.task {
            *change = Change::Updated;
        }
        record.machine = decision.task;
        record.finished_at = record.finished_at.or(record.machine.cursor.outcome().map(|_| self.now));
        // The first event is what the actor did, and the rest are what the system made of it.
        for (position, event) in decision.events.into_iter().enumerate() {
            record.events += 1;
            let actor = if position == 0 { actor } else { SYSTEM }.to_owned();
            self.events.push(event::Numbered { task, sequence: record.events, actor, event });
        }
        self.started.extend(decision.started.map(|start| {
            let stage = record.machine.stage(&record.settings.workflow, &start.stage);
            let agent = stage.and_then(|stage| stage.action.agent()).map(|_| record.settings.agent_name.clone());
            attempt::Started { task, submitter: record.submitter.clone(), agent, start }
        }));
        self.ended.extend(decision.ended);
        self.effects.extend(decision.effects.into_iter().map(|effect| owed(record, effect)));
    }

    pub async fn write(self, db: &impl Db, left: Left) -> Result<Committed> {
        let with = |wanted| {
            self.records.values().filter(|(_, change)| *change == wanted).map(|(it, _)| it).collect::<Vec<_>>()
        };
        let (created, updated) = (with(Change::Created), with(Change::Updated));
        let briefs: Vec<_> = self.briefs.iter().map(|(task, brief)| (*task, *brief)).collect();
        // Each group is sent without waiting between its statements. The second refers to rows of the first.
        tokio::try_join!(
            store::task::insert(db, &created),
            store::task::update(db, &updated),
            attempt::end(db, &self.ended)
        )?;
        tokio::try_join!(
            store::brief::insert(db, &briefs),
            request::insert(db, &self.keys),
            attempt::start(db, &self.started),
            event::insert(db, &self.events),
            artifact::insert(db, &self.artifacts),
            outbox::insert(db, &self.effects),
        )?;
        let Self { records, answers, ended, grants, effects, .. } = self;
        Ok(Committed {
            records: records.into_values().collect(),
            answers,
            ended,
            grants,
            has_effects: !effects.is_empty(),
            left,
        })
    }
}

fn report_file(report: &AttemptReport) -> Option<&[u8]> {
    match &report.evidence {
        Some(Evidence::Agent(agent)) => agent.report.as_deref(),
        _ => None,
    }
}

/// The outbox item for an effect, with the task as it stood when the effect fell due.
fn owed(record: &Record, effect: Effect) -> outbox::New {
    let machine = &record.machine;
    let payload = json!({
        "id": record.id,
        "number": machine.number,
        "title": record.title,
        "repo": record.settings.repo_name,
        "submitter": record.submitter,
        "state": machine.state(),
        "outcome": machine.cursor.outcome(),
        "reason": machine.reason,
        "branch": machine.target.branch,
    });
    let key = format!("{}-{}-{}", record.id.0, record.events, longshore_rules::text::variant_name(&effect));
    outbox::New { key, effect, task: record.id, payload }
}
