//! From a worker's result to the rules' report, with the facts that only the store has.

use longshore_proto::v1::{self as wire, FailureKind, attempt_result};
use longshore_rules::{
    ids::{AttemptId, Commit},
    task::{AgentEvidence, AttemptReport, Base, CommandResult, Evidence, Fault, FaultKind, Usage, Work},
    text,
};
use longshore_runtime::problem::Problem;

use crate::{
    error::Result,
    store::{self, Store},
};

pub async fn read(store: &Store, attempt: AttemptId, result: wire::AttemptResult) -> Result<AttemptReport> {
    let mut report = AttemptReport {
        base: result.base.filter(|base| !base.commit.is_empty()).map(base).transpose()?,
        fault: result.failure.map(fault),
        evidence: result.evidence.map(evidence).transpose()?,
    };
    if let Some(Evidence::Agent(AgentEvidence { work: Some(work), .. })) = &report.evidence
        && !store::artifact::carries(&store.get().await?, attempt, work).await?
    {
        return Err(Problem::invalid("its bundle or diff was not uploaded under its lease").into());
    }
    if let Some(fault) = report.fault.as_mut().filter(|fault| fault.kind == FaultKind::RemoteUnreachable)
        && store::task::remote_has_answered(&store.get().await?, attempt).await?
    {
        fault.kind = FaultKind::RemoteDown;
    }
    Ok(report)
}

fn base(base: wire::Base) -> Result<Base> {
    let branch = Some(base.branch).filter(|branch| !branch.is_empty());
    branch.as_deref().map(text::check_branch).transpose()?;
    Ok(Base { branch, commit: Commit::parse(&base.commit)? })
}

fn fault(failure: wire::Failure) -> Fault {
    let kind = match failure.kind() {
        FailureKind::RemoteUnreachable => FaultKind::RemoteUnreachable,
        FailureKind::BaseMissing => FaultKind::BaseMissing,
        FailureKind::SetupFailed => FaultKind::SetupFailed,
        FailureKind::ProgramMissing => FaultKind::ProgramMissing,
        FailureKind::AgentFailed | FailureKind::Idle => FaultKind::AgentFailed,
        FailureKind::BadCredentials => FaultKind::BadCredentials,
        FailureKind::NoCredit => FaultKind::NoCredit,
        FailureKind::RateLimit => FaultKind::RateLimit,
        FailureKind::UsageLimit => FaultKind::UsageLimit,
        FailureKind::ModelUnavailable => FaultKind::ModelUnavailable,
        FailureKind::TimedOut => FaultKind::TimedOut,
        FailureKind::Interrupted => FaultKind::Interrupted,
        FailureKind::PushRefused => FaultKind::PushRefused,
        FailureKind::WorkerFault | FailureKind::Unspecified => FaultKind::WorkerFault,
    };
    let retry_after = failure.retry_after.and_then(|wait| wait.try_into().ok());
    Fault { retry_after, ..Fault::new(kind, failure.message).hint(&failure.hint) }
}

fn evidence(evidence: attempt_result::Evidence) -> Result<Evidence> {
    Ok(match evidence {
        attempt_result::Evidence::Agent(agent) => Evidence::Agent(AgentEvidence {
            work: agent.work.map(work).transpose()?,
            report: agent.report.map(Vec::from),
            final_message: agent.final_message,
            usage: usage(agent.usage.unwrap_or_default()),
        }),
        attempt_result::Evidence::Command(ran) => {
            let result = |wire::CommandResult { name, exit_code, timed_out, output }| CommandResult {
                name,
                exit_code,
                timed_out,
                output: output.into(),
            };
            Evidence::Commands {
                commit: Commit::parse(&ran.commit)?,
                results: ran.results.into_iter().map(result).collect(),
            }
        }
        attempt_result::Evidence::Push(push) => Evidence::Pushed { commit: Commit::parse(&push.commit)? },
    })
}

fn work(work: wire::Work) -> Result<Work> {
    Ok(Work {
        commit: Commit::parse(&work.commit)?,
        bundle: work.bundle_sha256,
        diff: work.diff_sha256,
        empty: work.empty,
    })
}

fn usage(usage: wire::Usage) -> Usage {
    let wire::Usage { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd } = usage;
    let cost_usd = cost_usd.filter(|cost| (0.0..1e9).contains(cost));
    Usage { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd }
}
