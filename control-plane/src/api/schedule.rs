//! Firing schedules, at their slots or on request.
//!
//! A claim lets one replica at a time fire a schedule, which keeps two runs from overlapping. The slot is the enqueue's
//! idempotency key, so a replica that takes over after a crash finds the task, and makes no second one.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use longshore_proto::v1::{
    self as wire, Role, RunScheduleRequest, ScheduleStandings, schedule_service_server::ScheduleService,
};
use longshore_rules::{
    ids::TaskNumber,
    notify::{Occasion, ScheduleNotice},
    resource::{Document, Kind},
    schedule::{Schedule, Timetable, ways_out},
    text,
};
use longshore_runtime::problem::Problem;
use tonic::Request;

use super::{Access, Answer, Api, Caller, Item, resource};
use crate::{
    engine::SYSTEM,
    error::{Error, Result},
    signals::Topic,
    store::{
        self, Db,
        request::Key,
        schedule::{self, Claim, Fired},
        task::Record,
    },
};

/// Longer than the engine may take over an enqueue.
const CLAIM: Duration = Duration::from_secs(35);

enum Run {
    Started(Arc<Record>),
    HeldUpBy(TaskNumber),
}

#[tonic::async_trait]
impl ScheduleService for Api {
    async fn list_schedule_standings(&self, request: Request<()>) -> Answer<ScheduleStandings> {
        self.call(Access::Read, request, |caller, ()| async move {
            Ok(ScheduleStandings { schedules: schedule::standings(&self.store.get().await?, caller.scope()).await? })
        })
        .await
    }

    async fn run_schedule(&self, request: Request<RunScheduleRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| self.run_now(caller, request)).await
    }
}

impl Api {
    pub async fn fire_schedules(&self) -> Result<()> {
        loop {
            let due = schedule::claim(&self.store.get().await?, None, CLAIM).await?;
            if due.is_empty() {
                return Ok(());
            }
            join_all(due.iter().map(|claim| self.fire(claim))).await.into_iter().collect::<Result<()>>()?;
        }
    }

    /// After a passing fault the claim is left to run out, since the enqueue may still commit.
    async fn fire(&self, claim: &Claim) -> Result<()> {
        let (name, slot) = (&claim.name, claim.slot.unwrap_or(claim.now));
        let document = Schedule::from_json(&claim.document)?;
        let next = Timetable::of(&document)?.next(slot, claim.now);
        let run = async {
            check_owner(&self.store.get().await?, claim).await?;
            let owner = Caller::on_behalf(&claim.owner, &claim.project, "fire_schedule");
            self.start_run(&owner, claim, Some(Key::own(SYSTEM, &format!("schedule {name} {slot}"))?)).await
        };
        let fired = match run.await {
            Ok(Run::Started(record)) => Fired::Started(record.machine.number),
            Ok(Run::HeldUpBy(task)) => Fired::Skipped(task),
            Err(error) if error.is_transient() => return Err(error),
            Err(Error(Problem { message, hint, .. })) => {
                tracing::warn!(schedule = name, "a schedule started nothing: {message}");
                let reason = hint.map_or_else(|| message.clone(), |hint| format!("{message}; {hint}"));
                Fired::Refused(text::line(&reason, 1000))
            }
        };
        let mut client = self.store.get().await?;
        let db = client.transaction().await?;
        if let Fired::Refused(reason) = &fired
            && schedule::is_news(&db, claim, reason).await?
        {
            store::notice::insert_of_schedule(&db, &notice(claim, document.repo, reason)).await?;
        }
        schedule::settle(&db, claim, &fired, next).await?;
        db.commit().await?;
        if matches!(fired, Fired::Refused(_)) {
            self.signals.send(Topic::Outbox);
        }
        Ok(())
    }

    async fn run_now(&self, caller: Caller, request: RunScheduleRequest) -> Result<wire::Task> {
        let (name, key) = (&request.name, caller.deed(&request.idempotency_key, &request)?.key);
        let db = self.store.get().await?;
        resource::existing(&db, &caller, Kind::Schedule, name).await?;
        let claim = schedule::claim(&db, Some(name), CLAIM).await?.pop();
        let claim = claim.ok_or_else(|| Error::not_ready(format!("the schedule {name} is firing just now")))?;
        drop(db);
        let refusal = match self.start_run(&caller, &claim, key).await {
            Ok(Run::Started(record)) => {
                let fired = Fired::Started(record.machine.number);
                schedule::settle(&self.store.get().await?, &claim, &fired, claim.slot).await?;
                return self.task_view(&record, Duration::ZERO).await;
            }
            Ok(Run::HeldUpBy(task)) => {
                Problem::wrong_state(format!("{task}, an earlier run of the schedule {name}, has not finished"))
                    .hint(format!("wait for it, or end it with `longshore task cancel {task}`"))
                    .into()
            }
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => error,
        };
        schedule::release(&self.store.get().await?, &claim).await?;
        Err(refusal)
    }

    async fn start_run(&self, caller: &Caller, claim: &Claim, key: Option<Key>) -> Result<Run> {
        let db = self.store.get().await?;
        let unfinished = schedule::unfinished_run(&db, claim).await?;
        let earlier = store::request::look_up(&db, &[(key.as_ref(), store::request::Wish::Nothing)]).await?.pop();
        let is_a_repeat = earlier.is_some_and(|(earlier, _)| earlier.is_some());
        drop(db);
        if let Some(task) = unfinished.filter(|_| !is_a_repeat) {
            return Ok(Run::HeldUpBy(task));
        }
        let request = Schedule::from_json(&claim.document)?.request(&claim.name, &caller.name)?;
        let made = self.enqueue_all(caller, vec![Item { key, ..Item::new(request) }]).await?.pop();
        Ok(Run::Started(made.ok_or_else(|| Problem::failed("the enqueue gave no answer"))??.record))
    }
}

fn notice(claim: &Claim, repo: String, reason: &str) -> ScheduleNotice {
    ScheduleNotice {
        event: Occasion::ScheduleRefused,
        at: claim.now,
        schedule: claim.name.clone(),
        message: reason.into(),
        project: claim.project.clone(),
        repo,
        owner: claim.owner.clone(),
        commands: ways_out(&claim.name),
    }
}

/// A schedule does no more than its owner may do today.
async fn check_owner(db: &impl Db, Claim { name, owner, project, owner_was_revoked, .. }: &Claim) -> Result<()> {
    let fault = match store::principal::standing(db, owner).await?.holder.map(|holder| holder.principal) {
        _ if *owner_was_revoked => "was revoked".to_owned(),
        None => "is no user".to_owned(),
        Some(it) if !matches!(it.role(), Role::Member | Role::Admin) => "may not enqueue".to_owned(),
        Some(it) if !it.projects.is_empty() && !it.projects.contains(project) => format!("is not in project {project}"),
        Some(_) => return Ok(()),
    };
    let hint = format!("name another with `longshore schedule set {name} --owner NAME`");
    Err(Problem::wrong_state(format!("its owner {owner} {fault}")).hint(hint).into())
}
