//! Deleting a finished task's artifacts and logs for good.

use std::time::Duration;

use longshore_proto::v1::{ArtifactKind, PurgeArtifactsRequest, Purged, purge_artifacts_request::Only};
use longshore_rules::{
    task::{self, Facts, Input, Purge},
    text,
};
use longshore_runtime::{problem::Problem, word::Word};

use super::{Api, Caller, check_attempt};
use crate::{
    engine::out_of_reach,
    error::Result,
    signals::Topic,
    store::{self, Db, event, request, task::Record},
};

/// It takes the same lock as the engine, so a task is never resumed from what is being deleted.
pub async fn purge(api: &Api, caller: Caller, request: PurgeArtifactsRequest) -> Result<Purged> {
    let found = api.find(&caller, &request.task).await?;
    let only = request.only.map(|only| match only {
        Only::Kind(kind) => ArtifactKind::try_from(kind).unwrap_or_default(),
        Only::Logs(_) => ArtifactKind::Conversation,
    });
    if let Some(ArtifactKind::Brief | ArtifactKind::Unspecified) = only {
        let hint = "the brief is a part of the task, and goes with `longshore task delete`";
        return Err(Problem::invalid("that kind of artifact cannot be purged").hint(hint).into());
    }
    let kind = only.map_or("everything".into(), |kind| if is_log(kind) { "log".into() } else { kind.word() });
    let of = request.attempt.map(|index| format!(" of attempt {index}")).unwrap_or_default();
    let deed = caller.deed(&request.idempotency_key, &request)?.on_task(found.machine.number).detail(kind + &of);

    let mut client = api.store.get().await?;
    let db = client.transaction().await?;
    let work = async {
        let record = store::task::lock(&db, &[found.id], &[]).await?.pop().ok_or_else(out_of_reach)?;
        store::unhurried(&db).await?;
        delete(&db, record, &caller.name, only, request.attempt).await
    };
    let purged = request::once(&db, deed, work).await?;
    db.commit().await?;
    api.signals.send(Topic::Task(found.id));
    Ok(purged)
}

/// An agent's conversation holds all that its log does, so the two go together.
fn is_log(kind: ArtifactKind) -> bool {
    kind == ArtifactKind::Conversation
}

async fn delete(
    db: &impl Db,
    mut record: Record,
    actor: &str,
    only: Option<ArtifactKind>,
    attempt: Option<u32>,
) -> Result<Purged> {
    let (task, number) = (record.id, record.machine.number);
    check_attempt(&record.machine, attempt)?;
    let attempt = attempt.map(u32::cast_signed);
    // No salvage, and no chunk of a log, slips in behind the deletion.
    store::purge::lock_attempts(db, task).await?;
    let (artifacts, gone) = store::purge::artifacts(db, task, only, attempt).await?;
    let logs = if only.is_none_or(is_log) { store::purge::logs(db, task, attempt).await? } else { 0 };

    let what = format!("{} and {}", text::count(artifacts as usize, "artifact"), text::count(logs as usize, "log"));
    let purge = Purge { what, gone, notes: only.is_none_or(|kind| kind == ArtifactKind::Report) };
    let facts = Facts { settings: &record.settings, retry_delay: Duration::ZERO, now: store::now(db).await? };
    let decision = task::decide(&record.machine, &record.settings.workflow, facts, Input::Purge(purge))?;
    let (mut message, mut events) = (String::new(), Vec::new());
    for event in decision.events {
        (record.events, message) = (record.events + 1, event.message.clone());
        events.push(event::Numbered { task, sequence: record.events, actor: actor.to_owned(), event });
    }
    record.machine = decision.task;
    let mut script = store::Script::default();
    event::insert(&mut script, &events);
    store::task::update(&mut script, &[&record])?;
    script.run(db).await?;
    Ok(Purged { task: number.0, artifacts, logs, message })
}
