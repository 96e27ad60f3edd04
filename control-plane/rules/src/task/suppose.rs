//! Verdicts with no attempt behind them, for rehearsals. All that follows a verdict is the real rules.

use uuid::Uuid;

use super::{
    Base, Check, CheckResult, Checked, Cursor, Decision, Facts, Judge, Lease, PullRequest, Task, Wait, Work, turn::Turn,
};
use crate::{
    ids::{AttemptId, Commit},
    judge::{Judgement, Measured},
    step,
    workflow::{Action, Commands, Stage, Verdict, Workflow},
};

/// What follows if the task's stage yields `verdict`, or `None` where it cannot. A planner proposes `plan`.
pub(crate) fn suppose(
    task: &Task,
    workflow: &Workflow,
    facts: Facts<'_>,
    verdict: Verdict,
    plan: &[Stage],
) -> Option<Decision> {
    let mut turn = Turn::new(task.clone(), workflow, facts);
    let stage = turn.stage(task.cursor.stage()?).ok()?;
    match &task.cursor {
        Cursor::Ready(_) => turn.lease(&stage, Lease { attempt: AttemptId(Uuid::nil()), worker: String::new() }),
        Cursor::Waiting(_, Wait::Verdict(_)) => {}
        _ => return None,
    }
    turn.pin(Base { branch: None, commit: commit(0)? });
    let mut judgement = turn.act_out(&stage, verdict)?;
    judgement.agenda = (verdict == Verdict::Planned).then(|| plan.to_vec());
    turn.settle(&stage, judgement);
    Some(turn.into_decision())
}

fn commit(serial: u32) -> Option<Commit> {
    Commit::parse(&format!("{serial:040x}")).ok()
}

impl Turn<'_> {
    /// Leaves the task as an attempt with this verdict would.
    fn act_out(&mut self, stage: &Stage, verdict: Verdict) -> Option<Judgement> {
        let (settings, mut judgement) = (self.facts.settings, Judgement::new(verdict, verdict.to_string()));
        let has_forge = self.task.target.pull_request != PullRequest::Unavailable;
        match (&stage.action, verdict) {
            (_, Verdict::Malformed | Verdict::Refused) if stage.edge(verdict).is_none() => return None,
            (action, Verdict::NoChange) if (action.writes() || action.plans()) && self.task.has_changes() => {
                return None;
            }
            (action, Verdict::Done | Verdict::Continue | Verdict::Synced)
                if action.writes() || verdict == Verdict::Synced =>
            {
                let commit = commit(self.task.attempt_count())?;
                let diff = commit.as_str().to_owned();
                self.move_head(Some(&Work { commit, bundle: String::new(), diff, empty: false, lfs_objects: vec![] }));
                judgement = judgement.stamp(Judge::Author, true);
            }
            (Action::Command(which @ (Commands::Checks | Commands::Trial)), _) => {
                let result = if verdict == Verdict::Passed { CheckResult::Passed } else { CheckResult::Failed };
                let commands = step::commands(&self.task, settings, *which).into_iter();
                let checks = commands.map(|it| Check { name: it.name, result, detail: None, tests: None }).collect();
                self.task.checked = Some(Checked { commit: self.task.commit()?.clone(), checks, removed: None });
            }
            (Action::Command(which), Verdict::Improved | Verdict::TargetReached) => {
                let score = settings.contract.research.as_ref()?.target;
                judgement.measured = Some(match which {
                    _ if self.task.best.is_none() => Measured::Baseline { score, noise: 0.0 },
                    Commands::Confirm => Measured::Kept(score),
                    _ => Measured::Candidate(score),
                });
            }
            (_, Verdict::Pushed | Verdict::Proposed) if has_forge == (verdict == Verdict::Proposed) => {
                judgement.tip = self.task.commit().cloned();
            }
            // A push of nothing is never leased.
            (_, Verdict::Pushed | Verdict::Proposed | Verdict::Empty) => return None,
            _ => {}
        }
        Some(judgement)
    }
}
