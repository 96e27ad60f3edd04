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
        if let Some(base) = base {
            self.pin(base);
        }
        let (evidence, moved) = self.take_in(stage, evidence, fault.is_some());
        let (usage, heard) = match &evidence {
            Some(Evidence::Agent(agent)) => (agent.usage, agent.heard),
            _ => (Usage::default(), 0),
        };
        let changed = moved || self.task.saved.inherited;

        let case = Case { task: &self.task, workflow: self.workflow, settings: self.facts.settings, changed };
        let judged = match (fault, evidence) {
            (Some(fault), _) if broke_the_setup(&case, stage, &fault) => Ok(judge::broken_setup(&case, &fault)),
            (Some(fault), _) if fault.kind == FaultKind::TimedOut && stage.action.agent().is_some() => {
                Err(fault.hint("give it more with --max-time, or split the task"))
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
        if judged.as_ref().map_or_else(|fault| fault.kind == FaultKind::PushRefused, |it| it.tip.is_some()) {
            self.task.target.in_doubt = None;
        }
        let agent_failed = judged.as_ref().is_err_and(|fault| fault.kind == FaultKind::AgentFailed);
        let saved = &mut self.task.saved;
        if stage.action.writes() {
            saved.inherited = changed && judged.is_err() && !agent_failed;
        }
        // The conversation may be why an agent failed, and a judge starts afresh each time.
        if agent_failed || (judged.is_ok() && !stage.listens()) {
            saved.conversations.remove(&stage.name);
        }
        match judged {
            Ok(judgement) => {
                if stage.listens() {
                    self.task.mail.mark_read(heard);
                }
                self.follow(stage, judgement);
            }
            Err(fault) => self.recover(stage, fault),
        }
    }

    /// Keeps the attempt's work, or else its checkpoint's. Returns the evidence, and whether the head moved.
    fn take_in(&mut self, stage: &Stage, evidence: Option<Evidence>, cut_short: bool) -> (Option<Evidence>, bool) {
        let agent = match evidence {
            Some(Evidence::Agent(agent)) if cut_short => self.fall_back_on_checkpoint(stage, Some(agent)),
            None if cut_short => self.fall_back_on_checkpoint(stage, None),
            Some(Evidence::Agent(agent)) => {
                self.task.saved.checkpoint = None;
                Some(agent)
            }
            Some(Evidence::Synced { ref work, .. }) if stage.action == Action::Git(Git::Sync) => {
                let moved = self.move_head(work.as_ref());
                return (evidence, moved);
            }
            other => return (other, false),
        };
        let moved = agent.as_ref().is_some_and(|agent| self.keep(stage, agent));
        (agent.map(Evidence::Agent), moved)
    }
}

/// A set-up that fails on the author's commit is the author's to repair, like any failed check.
fn broke_the_setup(case: &Case<'_>, stage: &Stage, fault: &Fault) -> bool {
    fault.kind == FaultKind::SetupFailed && stage.action == Action::Command(Commands::Checks) && case.task.has_changes()
}
