//! From a worker's result to the rules' report, with the facts that only the store has.

use longshore_proto::v1::{self as wire, ArtifactKind, FailureKind, attempt_result};
use longshore_rules::{
    ids::{Commit, TaskId},
    paths::Hit,
    task::{
        AgentEvidence, AttemptReport, Base, Checkpoint, CommandResult, Conflict, Conversation, Evidence, Fault,
        FaultKind, Grounds, GroundsKind, Lease, MAX_UNSAVED, Synced, Unsaved, Work,
    },
    text,
};
use longshore_runtime::{digest::is_sha256, problem::Problem};

use super::lease_is_over;
use crate::{
    error::Result,
    store::{self, Db, Store},
};

const MAX_LFS_OBJECTS: usize = 2000;
const MAX_CONVERSATION_PARTS: usize = 64;

pub async fn read(store: &Store, lease: &Lease, result: wire::AttemptResult) -> Result<AttemptReport> {
    let mut report = AttemptReport {
        base: result.base.filter(|base| !base.commit.is_empty()).map(base).transpose()?,
        fault: result.failure.map(fault),
        evidence: result.evidence.map(evidence).transpose()?,
    };
    if let Some(Evidence::Agent(agent)) = &mut report.evidence
        && agent.artifacts().chain(agent.document.iter().chain(agent.images.values()).map(String::as_str)).count() > 0
    {
        // The engine refuses the result of a lease that is over.
        let db = store.get().await?;
        if let Some((task, attempt)) = store::lease::current(&db, lease).await? {
            check_uploads(&db, task, attempt, agent).await?;
        }
    }
    if let Some(Evidence::Commands { results, .. }) = &report.evidence
        && let lists @ [_, ..] = &results.iter().filter_map(|result| result.tests.clone()).collect::<Vec<_>>()[..]
    {
        let db = store.get().await?;
        if let Some((task, _)) = store::lease::current(&db, lease).await?
            && !store::artifact::has_all(&db, task, ArtifactKind::Tests, lists).await?
        {
            return Err(Problem::invalid("its lists of tests were not uploaded under its lease").into());
        }
    }
    if let Some(Evidence::Synced(synced)) = &report.evidence {
        let db = store.get().await?;
        if let Some((task, attempt)) = store::lease::current(&db, lease).await? {
            check_work(&db, task, attempt, synced.work.as_ref()).await?;
        }
    }
    if let Some(fault) = report.fault.as_mut().filter(|fault| fault.kind == FaultKind::RemoteUnreachable)
        && store::task::remote_has_answered(&store.get().await?, lease.attempt).await?
    {
        fault.kind = FaultKind::RemoteDown;
    }
    Ok(report)
}

/// `None` if a later one is saved already, which may have taken this one's uploads with it.
pub async fn checkpoint(store: &Store, lease: &Lease, wire: wire::Checkpoint) -> Result<Option<Checkpoint>> {
    let db = store.get().await?;
    let (task, attempt) = store::lease::current(&db, lease).await?.ok_or_else(lease_is_over)?;
    if store::task::get(&db, task).await?.machine.checkpoint().is_some_and(|last| last.number >= wire.number) {
        return Ok(None);
    }
    let mut state =
        AgentEvidence { report: None, final_message: String::new(), ..agent(wire.state.unwrap_or_default())? };
    check_uploads(&db, task, attempt, &mut state).await?;
    Ok(Some(Checkpoint { number: wire.number, base: base(wire.base.unwrap_or_default())?, state }))
}

/// Work without its bytes is refused. A conversation without them is only dropped, since an agent can do without.
async fn check_uploads(db: &impl Db, task: TaskId, attempt: u32, agent: &mut AgentEvidence) -> Result<()> {
    check_work(db, task, attempt, agent.work.as_ref()).await?;
    if let Some(Conversation { parts, .. }) = &agent.conversation
        && !store::artifact::has_all(db, task, ArtifactKind::Conversation, parts).await?
    {
        agent.conversation = None;
    }
    let images: Vec<_> = agent.images.values().cloned().collect();
    if !store::artifact::has_all(db, task, ArtifactKind::File, &images).await?
        || !store::artifact::has_all(db, task, ArtifactKind::Document, agent.document.as_slice()).await?
    {
        return Err(Problem::invalid("its document or images were not uploaded under its lease").into());
    }
    Ok(())
}

async fn check_work(db: &impl Db, task: TaskId, attempt: u32, work: Option<&Work>) -> Result<()> {
    match work {
        Some(work) if !store::artifact::carries(db, task, attempt, work).await? => {
            Err(Problem::invalid("its bundle, diff or LFS objects were not uploaded under its lease").into())
        }
        _ => Ok(()),
    }
}

fn base(base: wire::Base) -> Result<Base> {
    let branch = Some(base.branch).filter(|branch| !branch.is_empty());
    branch.as_deref().map(text::check_branch).transpose()?;
    Ok(Base { branch, commit: Commit::parse(&base.commit)? })
}

pub fn fault(failure: wire::Failure) -> Fault {
    let kind = match failure.kind() {
        FailureKind::RemoteUnreachable => FaultKind::RemoteUnreachable,
        FailureKind::BaseMissing => FaultKind::BaseMissing,
        FailureKind::SetupFailed => FaultKind::SetupFailed,
        FailureKind::ProgramMissing => FaultKind::ProgramMissing,
        FailureKind::AgentFailed => FaultKind::AgentFailed,
        FailureKind::SecretMissing => FaultKind::SecretMissing,
        FailureKind::SecretInWork => FaultKind::SecretInWork,
        FailureKind::Idle => FaultKind::Idle,
        FailureKind::BadCredentials => FaultKind::BadCredentials,
        FailureKind::NoCredit => FaultKind::NoCredit,
        FailureKind::RateLimit => FaultKind::RateLimit,
        FailureKind::UsageLimit => FaultKind::UsageLimit,
        FailureKind::ModelUnavailable => FaultKind::ModelUnavailable,
        FailureKind::TimedOut => FaultKind::TimedOut,
        FailureKind::Interrupted => FaultKind::Interrupted,
        FailureKind::PushRefused => FaultKind::PushRefused,
        FailureKind::BranchMoved => FaultKind::BranchMoved,
        FailureKind::BranchRewritten => FaultKind::BranchRewritten,
        FailureKind::SyncBlocked => FaultKind::SyncBlocked,
        FailureKind::CapReached => FaultKind::CapReached,
        FailureKind::DaySpent => FaultKind::DaySpent,
        FailureKind::Unmetered => FaultKind::Unmetered,
        FailureKind::WorkerFault | FailureKind::Unspecified => FaultKind::WorkerFault,
    };
    let retry_after = failure.retry_after.and_then(|wait| wait.try_into().ok());
    Fault { retry_after, ..Fault::new(kind, failure.message).hint(&failure.hint) }
}

fn evidence(evidence: attempt_result::Evidence) -> Result<Evidence> {
    Ok(match evidence {
        attempt_result::Evidence::Agent(found) => Evidence::Agent(agent(found)?),
        attempt_result::Evidence::Command(ran) => Evidence::Commands {
            commit: Commit::parse(&ran.commit)?,
            results: ran.results.into_iter().map(result).collect(),
        },
        attempt_result::Evidence::Push(push) if push.held.is_empty() => {
            Evidence::Pushed { commit: Commit::parse(&push.commit)? }
        }
        attempt_result::Evidence::Push(push) => Evidence::Held { hits: hits(push.held)? },
        attempt_result::Evidence::Sync(sync) => Evidence::Synced(Box::new(synced(sync)?)),
    })
}

fn result(result: wire::CommandResult) -> CommandResult {
    let wire::CommandResult { name, exit_code, timed_out, output, runs, tests_sha256, no_tests } = result;
    CommandResult {
        name: name.replace('\0', ""),
        exit_code,
        timed_out,
        output: String::from_utf8_lossy(&output).into(),
        runs,
        tests: Some(tests_sha256).filter(|hash| is_sha256(hash)),
        no_tests: Some(text::line(&no_tests, 500)).filter(|why| !why.is_empty()),
    }
}

fn synced(
    wire::SyncEvidence { work: head, base: pinned, tip, conflict, rebased }: wire::SyncEvidence,
) -> Result<Synced> {
    let read = |wire::Conflict { with, commit, count, messages }| -> Result<_> {
        let messages = text::clip(&messages.join("\n"), 16 << 10);
        Ok(Conflict { with: text::line(&with, 300), commit: Commit::parse(&commit)?, count, messages })
    };
    Ok(Synced {
        work: head.map(work).transpose()?,
        base: base(pinned.unwrap_or_default())?,
        tip: (!tip.is_empty()).then(|| Commit::parse(&tip)).transpose()?,
        conflict: conflict.map(read).transpose()?,
        rebased,
    })
}

fn hits(hits: Vec<wire::Hit>) -> Result<Vec<Hit>> {
    let hit = |wire::Hit { label, paths, count, written, digest }| {
        let concern = serde_json::from_str(&label).ok().filter(|_| is_sha256(&digest));
        let concern = concern.ok_or_else(|| Problem::invalid("a hit has no watch's label, or no digest"))?;
        Ok(Hit { concern, paths: paths.iter().map(|path| text::line(path, 200)).collect(), count, written, digest })
    };
    hits.into_iter().map(hit).collect()
}

fn agent(agent: wire::AgentEvidence) -> Result<AgentEvidence> {
    let conversation = agent.conversation.map(|wire::Conversation { handle, parts }| Conversation { handle, parts });
    let unsaved =
        |wire::Unsaved { path, reason }| Unsaved { path: text::clip(&path, 500), reason: text::line(&reason, 200) };
    let sound =
        |image: &wire::Exhibit| is_sha256(&image.sha256) && text::check_value("name", &image.name, 2048).is_ok();
    let cited = |wire::Cited { index, name, is_artifact }| {
        let kind = if is_artifact { GroundsKind::Artifact } else { GroundsKind::File };
        (index, Grounds { kind, name: text::clip(&name, 500) })
    };
    Ok(AgentEvidence {
        cited: agent.cited.into_iter().map(cited).collect(),
        work: agent.work.map(work).transpose()?,
        report: agent.report.map(Vec::from),
        final_message: agent.final_message,
        conversation: conversation.filter(|Conversation { handle, parts }| {
            let sound = (1..=MAX_CONVERSATION_PARTS).contains(&parts.len()) && parts.iter().all(|part| is_sha256(part));
            sound && handle.len() <= 1024 && !handle.contains('\0')
        }),
        not_saved: agent.not_saved.into_iter().take(MAX_UNSAVED).map(unsaved).collect(),
        heard: agent.heard,
        new_base: agent.new_base.map(base).transpose()?,
        hits: hits(agent.hits)?,
        unresolved: Some(text::line(&agent.unresolved, 2048)).filter(|why| !why.is_empty()),
        document: Some(agent.document_sha256).filter(|hash| is_sha256(hash)),
        images: agent.images.into_iter().filter(sound).take(20).map(|it| (it.name, it.sha256)).collect(),
    })
}

pub fn work(wire: wire::Work) -> Result<Work> {
    let wire::Work { commit, bundle_sha256: bundle, diff_sha256: diff, empty, lfs_objects } = wire;
    let work = Work { commit: Commit::parse(&commit)?, bundle, diff, empty, lfs_objects };
    if work.lfs_objects.len() > MAX_LFS_OBJECTS || !work.artifacts().all(is_sha256) {
        return Err(Problem::invalid("the work names over 2,000 LFS objects, or an artifact by what is no hash").into());
    }
    Ok(work)
}
