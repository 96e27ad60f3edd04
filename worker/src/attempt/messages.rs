//! What a running agent is told: people's messages, and that its time is running out.

use std::{convert::Infallible, future::pending, time::Duration};

use longshore_proto::v1::AgentStep;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::Attempt;
use crate::adapter::{self, Listening, Message};

/// Adds each to `messages` and to the log, for as long as it is polled.
pub async fn relay(attempt: &Attempt<'_>, step: &AgentStep, messages: &watch::Sender<Vec<Message>>) -> Infallible {
    let listening = adapter::listening(&step.kind);
    let tell = |number, text| messages.send_modify(|messages| messages.push(Message { number, text }));
    let from_people = async {
        let mut steers = attempt.limit.steers();
        loop {
            let steer = steers.next().await;
            let fate = match listening {
                Listening::WithinItsTurn => "for the agent",
                Listening::AfterItsTurn => "waits for the end of the agent's turn",
                Listening::Never => "waits for the next attempt",
            };
            attempt.log.note(format!("message {} {fate}: {}", steer.number, steer.text)).await;
            tell(Some(steer.number), steer.text);
        }
    };
    let wrap_up = async {
        let notice = step
            .wrap_up
            .filter(|_| listening == Listening::WithinItsTurn)
            .and_then(|notice| Duration::try_from(notice).ok());
        if let Some((deadline, notice)) = attempt.limit.deadline().zip(notice) {
            sleep(time_until(deadline).saturating_sub(notice)).await;
            let left =
                humantime::format_duration(Duration::from_secs(time_until(deadline).as_secs_f64().round() as u64));
            attempt.log.note(format!("the agent is told to wrap up, with {left} left")).await;
            tell(None, wrap_up_notice(left));
        }
        pending().await
    };
    tokio::select! {
        never = from_people => never,
        never = wrap_up => never,
    }
}

/// `LONGSHORE_DEADLINE`, in Unix seconds.
pub fn deadline_variable(attempt: &Attempt<'_>) -> Option<(&'static str, String)> {
    let deadline = jiff::Timestamp::now().checked_add(time_until(attempt.limit.deadline()?)).ok()?;
    Some(("LONGSHORE_DEADLINE", deadline.as_second().to_string()))
}

fn time_until(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now())
}

fn wrap_up_notice(left: impl std::fmt::Display) -> String {
    format!(
        "This attempt reaches its time limit in {left}, when `date +%s` reaches $LONGSHORE_DEADLINE. Start nothing \
         long. Leave the tree in a good state, write your report to $LONGSHORE_REPORT, and end your turn. If the work \
         is not finished, report {{\"status\": \"continue\", \"summary\": \"what is done and what is left\"}}: you then \
         get another attempt, with your edits."
    )
}
