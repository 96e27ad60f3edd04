//! The end of an attempt: keep its work, then judge its evidence or deal with its fault.

use super::{AttemptEnd, AttemptReport, Evidence, Fault, FaultKind, Lease, saved, turn::Turn};
use crate::{
    dispatch::LastWorker,
    judge::{self, Case, Compared, Ruling},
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
        let heard = match &evidence {
            Some(Evidence::Agent(agent)) => agent.heard,
            _ => 0,
        };
        let held = matches!(evidence, Some(Evidence::Held { .. }));
        self.close_session(stage, heard);
        let changed = moved || self.task.saved.inherited;

        let case = self.case(changed);
        let ruled = match (fault, evidence) {
            (Some(fault), _) if let Some(compared) = broken_setup(&case, stage, &fault) => Ok(Ruling::Checks(compared)),
            (Some(fault), _) if let Some(lost) = judge::without_setup(&case, stage, &fault) => {
                Ok(Ruling::Verdict(lost))
            }
            (Some(fault), _)
                if fault.kind == FaultKind::TimedOut && stage.action.agent().is_some_and(|it| !it.terminal) =>
            {
                Err(fault.hint("give it more with --max-time, or split the task"))
            }
            (Some(fault), _) => Err(fault),
            (None, Some(evidence)) => judge::evidence(&case, stage, evidence),
            (None, None) => Err(Fault::new(FaultKind::WorkerFault, "the worker sent neither evidence nor a failure")),
        };
        let (result, detail) = match &ruled {
            Ok(ruling) => ruling.words(),
            Err(fault) => (text::variant_name(&fault.kind), fault.message.clone()),
        };
        let fault = ruled.as_ref().err().map(|fault| fault.kind);
        if fault.is_some_and(FaultKind::may_be_the_workers) {
            self.task.last_worker = Some(LastWorker::Suspect(lease.worker.clone()));
        }
        let (document, settled) = match &ruled {
            Ok(Ruling::Verdict(judgement)) => (judgement.document.clone(), judgement.tip.is_some()),
            _ => (None, held || fault == Some(FaultKind::PushRefused)),
        };
        self.task.exhibits.extend(document.as_deref().map(|it| (saved::document_name(&stage.name), text::digest(it))));
        let revoked = fault == Some(FaultKind::LeaseLost);
        self.ended = Some(AttemptEnd { lease, result, detail, revoked, document });
        self.task.target.in_doubt.take_if(|_| settled);
        let agent_failed = fault == Some(FaultKind::AgentFailed);
        let saved = &mut self.task.saved;
        if stage.action.writes() {
            saved.inherited = changed && fault.is_some() && !agent_failed;
        }
        // The conversation may be why an agent failed, and a judge starts afresh each time.
        if (agent_failed && !stage.is_interactive()) || (fault.is_none() && !stage.listens()) {
            saved.conversations.remove(&stage.name);
        }
        match ruled {
            Ok(Ruling::Verdict(judgement)) => {
                if stage.listens() {
                    self.task.mail.mark_read(heard);
                }
                self.settle(stage, judgement);
            }
            Ok(Ruling::Checks(compared)) => self.conclude_checks(stage, compared),
            Ok(Ruling::Pending(comparison)) => self.await_baseline(comparison),
            Ok(Ruling::Held(hits)) => self.seek_consent_to_paths(&stage.name, &hits),
            Err(fault) => self.recover(stage, fault),
        }
    }

    /// Keeps the attempt's work, or else its checkpoint's. Returns the evidence, and whether the head moved.
    pub(super) fn take_in(
        &mut self,
        stage: &Stage,
        evidence: Option<Evidence>,
        cut_short: bool,
    ) -> (Option<Evidence>, bool) {
        let agent = match evidence {
            Some(Evidence::Agent(agent)) if cut_short => self.fall_back_on_checkpoint(stage, Some(agent)),
            None if cut_short => self.fall_back_on_checkpoint(stage, None),
            Some(Evidence::Agent(agent)) => {
                self.task.saved.checkpoint = None;
                Some(agent)
            }
            Some(Evidence::Synced(ref synced)) if stage.action == Action::Git(Git::Sync) && !cut_short => {
                self.take_in_sync(synced);
                return (evidence, false);
            }
            other => return (other, false),
        };
        let moved = agent.as_ref().is_some_and(|agent| self.keep(stage, agent));
        (agent.map(Evidence::Agent), moved)
    }
}

/// A set-up that fails on the author's commit is the author's to repair, like any failed check.
fn broken_setup(case: &Case<'_>, stage: &Stage, fault: &Fault) -> Option<Compared> {
    let Case { task, settings, .. } = case;
    let on_its_commit = stage.action == Action::Command(Commands::Checks) && task.comparison.is_none();
    let broken = fault.kind == FaultKind::SetupFailed && on_its_commit && task.has_changes();
    broken.then(|| Compared::broken_setup(task, settings, &fault.message))?
}
