//! The end of an attempt: keep its work, then judge its evidence or deal with its fault.

use super::{AttemptEnd, AttemptReport, Evidence, Fault, FaultKind, Lease, Usage, decide::Turn};
use crate::{
    dispatch::LastWorker,
    judge::{self, Case, Judgement},
    text,
    workflow::{Action, Commands, Git, Stage},
};

impl Turn<'_> {
    pub fn end_attempt(&mut self, stage: &Stage, lease: Lease, report: AttemptReport) {
        let AttemptReport { base, fault, evidence } = report;
        if let Some(base) = base.filter(|_| self.task.target.base.is_none()) {
            self.task.target.base = Some(base.commit);
            self.task.target.base_branch = base.branch;
        }
        let usage = match &evidence {
            Some(Evidence::Agent(agent)) => agent.usage,
            _ => Usage::default(),
        };
        self.task.usage += usage;
        let changed = self.keep_work(stage, evidence.as_ref());

        let case = Case { task: &self.task, workflow: self.workflow, settings: self.facts.settings, changed };
        let judged = match (fault, evidence) {
            (Some(fault), _) if broke_the_setup(&case, stage, &fault) => Ok(judge::broken_setup(&case, &fault)),
            (Some(fault), _) if fault.kind == FaultKind::TimedOut && stage.action.agent().is_some() => {
                Err(fault.hint("raise --max-time, or split the task"))
            }
            (Some(fault), _) => Err(fault),
            (None, Some(evidence)) => judge::evidence(&case, &stage.action, evidence),
            (None, None) => Err(Fault::new(FaultKind::WorkerFault, "the worker sent neither evidence nor a failure")),
        };
        let (result, detail) = match &judged {
            Ok(Judgement { verdict, reason, .. }) => (verdict.to_string(), reason.clone()),
            Err(fault) => (text::variant_name(&fault.kind), fault.message.clone()),
        };
        let revoked = judged.as_ref().is_err_and(|fault| fault.kind == FaultKind::LeaseLost);
        if judged.as_ref().is_err_and(|fault| fault.kind != FaultKind::AgentFailed) {
            self.task.last_worker = Some(LastWorker::Suspect(lease.worker.clone()));
        }
        self.ended = Some(AttemptEnd { lease, result, detail, usage, revoked });
        match judged {
            Ok(judgement) => self.follow(stage, judgement),
            Err(fault) => self.recover(&stage.name, fault),
        }
    }

    /// Edits are kept even from an attempt that failed, so that the next one goes on from them.
    fn keep_work(&mut self, stage: &Stage, evidence: Option<&Evidence>) -> bool {
        let work = match (&stage.action, evidence) {
            (action, Some(Evidence::Agent(agent))) if action.writes() => &agent.work,
            (Action::Git(Git::Sync), Some(Evidence::Synced { work, .. })) => work,
            _ => &None,
        };
        if stage.action.writes() {
            self.task.last_author = Some(stage.name.clone());
        }
        let keep = work.is_some() && self.task.target.writable && self.task.target.base.is_some();
        if keep {
            self.task.head.clone_from(work);
        }
        keep
    }
}

/// A set-up that fails on the author's commit is the author's to repair, like any failed check.
fn broke_the_setup(case: &Case<'_>, stage: &Stage, fault: &Fault) -> bool {
    fault.kind == FaultKind::SetupFailed && stage.action == Action::Command(Commands::Checks) && case.task.has_changes()
}
