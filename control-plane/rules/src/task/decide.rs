//! The one entry to the machine.

use super::{Cursor, Decision, EventKind, Facts, Hitch, Input, Judge, Outcome, State, Task, Wait, turn::Turn};
use crate::{
    judge::Judgement,
    refusal::Refusal,
    text,
    workflow::{Stage, Verdict, Workflow},
};

/// What should happen to `task` now that `input` has. A refusal changes nothing.
pub fn decide(task: &Task, workflow: &Workflow, facts: Facts<'_>, input: Input) -> Result<Decision, Refusal> {
    let mut turn = Turn::new(task.clone(), workflow, facts);
    let input = turn.past_any_claim(input)?;
    let intervention = super::history::Intervention::of(task, &input);
    match (&task.cursor, input) {
        // People do these at any time, so they are handled once for every state.
        (Cursor::Finished(Outcome::Cancelled), Input::Cancel { .. }) => {}
        (_, Input::Keep(kept)) => turn.set_kept(kept),
        (_, Input::AddLink(link)) => turn.add_link(link)?,
        (_, Input::RemoveLink(which)) => turn.remove_link(&which)?,
        (_, Input::Purge(purge)) => turn.purge(purge)?,
        (_, Input::Resume { by, message, from }) => turn.resume(by, message, from)?,
        (_, Input::Supersede { by, successor, retargeted }) => turn.supersede(&by, successor, retargeted)?,
        (_, Input::Inbox(handling)) => turn.handle(handling)?,
        (_, Input::Dismiss { by }) => turn.dismiss(&by)?,
        (_, Input::Start { by }) => turn.start_draft(&by)?,
        (_, Input::Watch) => turn.task.ties.watched = true,
        (_, Input::File) => {
            task.check_room_to_file(workflow)?;
            turn.task.ties.filed += 1;
        }
        (_, Input::Heard(news)) => turn.hear_of(news),
        (_, Input::Edit(edit)) => turn.edit(*edit)?,
        (_, Input::Switch(switch)) => turn.switch(*switch)?,
        (_, Input::CallDone { by }) => turn.call_done(by)?,
        (_, Input::Attach { by, credit }) => turn.attach(by, credit)?,
        (Cursor::Waiting(_, Wait::Draft), Input::Pause { .. }) => {
            return Err(Refusal::wrong_state(format!(
                "{} is a draft, so nothing runs until it is started",
                task.number
            )));
        }
        (_, Input::PullRequest(observation)) => turn.observe(*observation)?,
        (_, Input::CancelAndClose { by }) => turn.cancel_and_close(&by)?,
        (Cursor::Finished(outcome), _) => {
            let refusal = Refusal::wrong_state(format!("{} has already finished as {outcome}", task.number));
            let hint = format!("`longshore task resume {}` sends it on, with --message if you like", task.number);
            return Err(Refusal { hint: task.resume_at.as_ref().map(|_| hint), ..refusal });
        }
        (_, Input::Ticket(news)) => turn.hear_of_ticket(news)?,
        (_, Input::Pause { by }) => turn.pause(by),
        (_, Input::Send { by, text }) => turn.post(by, &text)?,
        (_, Input::Cancel { by }) => turn.end_now(Outcome::Cancelled, format!("{by} cancelled it")),
        (_, Input::Act { by, act }) => turn.act(&by, act)?,
        (_, Input::Adopt(child)) => turn.adopt_child(*child),

        (Cursor::Ready(stage), Input::Lease(lease)) if task.state() == State::Queued => {
            turn.lease(&turn.stage(stage)?, lease);
        }
        (Cursor::Ready(stage), Input::StandIn { agent, cause }) => turn.stand_in(&turn.stage(stage)?, agent, &cause)?,
        (Cursor::Waiting(stage, _), Input::AccountResumed(id)) if task.failover.asks_for == Some(id) => {
            turn.hear_of_resumed_account(stage);
        }
        // A live attempt could be given the key of one server for another.
        (Cursor::Ready(_) | Cursor::Waiting(..), Input::AccessRenewed) => {
            turn.note(EventKind::Edited, None, "changed its agents' credentials and fallbacks to today's".into());
        }
        (Cursor::Ready(stage), Input::Unrunnable { cause }) => {
            turn.finish(stage, Outcome::Failed, format!("stage {stage} cannot run: {}", text::line(&cause, 500)));
        }
        (Cursor::Leased(stage, current), Input::AttemptEnded(lease, report))
            if lease == *current && task.is_at_shell() =>
        {
            turn.close_shell(&turn.stage(stage)?, lease, *report);
        }
        (Cursor::Leased(stage, current), Input::AttemptEnded(lease, report)) if lease == *current => {
            let stage = turn.stage(stage)?;
            turn.prepare_handover(&stage.name, &report);
            turn.end_or_hand_in(&stage, lease, *report);
        }
        (Cursor::Leased(_, current), Input::Checkpoint(lease, checkpoint)) if lease == *current => {
            turn.save_checkpoint(*checkpoint);
        }
        (Cursor::Waiting(stage, Wait::Delay(_) | Wait::Ties(Hitch::Time(_))), Input::DelayElapsed) => turn.enter(stage),
        (Cursor::Waiting(stage, Wait::Ties(hitch)), Input::Approve { by, .. }) if hitch.needs_a_person() => {
            turn.go_without(&turn.stage(stage)?, *hitch, &by);
        }
        (Cursor::Waiting(stage, _), Input::Spawned { round, refused })
            if task.orders(workflow).is_some_and(|(current, _)| current == round) =>
        {
            turn.spawned(&turn.stage(stage)?, refused);
        }
        (Cursor::Waiting(stage, Wait::Answer { refill }), Input::Answer { text }) => {
            turn.answer(stage, refill, &text)?;
        }
        (Cursor::Waiting(stage, Wait::Baseline), Input::RunBaseline) => turn.run_baseline(stage)?,
        (Cursor::Waiting(stage, Wait::Baseline), Input::Compared(own, compared)) => {
            turn.hear_comparison(&turn.stage(stage)?, &own, *compared)?;
        }
        (Cursor::Waiting(stage, wait), Input::Approve { by, commit }) if wait.is_for_approval() => {
            turn.approve(&turn.stage(stage)?, wait, &by, commit.as_deref())?;
        }
        (Cursor::Waiting(stage, wait), Input::Reject { by, reason }) if wait.is_for_a_person() => {
            turn.reject(&turn.stage(stage)?, wait, &by, &reason)?;
        }
        (Cursor::Waiting(_, wait), Input::Answer { text }) if wait.is_for_approval() => {
            turn.ask_for_changes(wait, &text)?;
        }
        (Cursor::Waiting(stage, Wait::Verdict(_)), Input::Verdict { verdict, note }) => {
            turn.hear(&turn.stage(stage)?, verdict, &note)?;
        }

        (_, Input::AttemptEnded(..) | Input::Checkpoint(..)) => {
            return Err(Refusal::wrong_state("the attempt's lease is not the current one"));
        }
        (_, Input::Answer { .. } | Input::Approve { .. } | Input::Reject { .. }) if task.visit.is_some() => {
            return Err(task.busy_with_a_shell());
        }
        (_, input @ (Input::Answer { .. } | Input::Approve { .. } | Input::Reject { .. })) => {
            let what = if matches!(input, Input::Answer { .. }) { "answer" } else { "approval" };
            return Err(task.with_ways_out(
                Refusal::wrong_state(format!("{} has asked for no {what}: its state is {}", task.number, task.state()))
                    .hint(format!("`longshore task explain {}` says what it is waiting for", task.number)),
            ));
        }
        _ => return Err(Refusal::wrong_state(format!("{} is {}", task.number, task.state()))),
    }
    if let (Cursor::Leased(stage, _), Some(_)) = (&task.cursor, &turn.ended) {
        turn.finish_switch(stage)?;
    }
    if let Some(intervention) = intervention.filter(|_| !turn.events.is_empty()) {
        turn.task.history.note_intervention(intervention);
    }
    Ok(turn.into_decision())
}

impl Turn<'_> {
    fn hear(&mut self, stage: &Stage, verdict: Verdict, note: &str) -> Result<(), Refusal> {
        if !stage.action.verdicts().contains(&verdict) {
            return Err(Refusal::wrong_state(format!("stage {} is not waiting for {verdict}", stage.name)));
        }
        let mut judgement = Judgement::new(verdict, text::line(note, 500)).feedback(note);
        if let Verdict::Approved | Verdict::Rejected = verdict {
            judgement = judgement.stamp(Judge::Person, verdict == Verdict::Approved);
        }
        self.follow(stage, judgement);
        Ok(())
    }
}
