//! Following a task to its end: its log and its state together.

use std::pin::pin;

use longshore_proto::v1::{ReadLogRequest, Task};

use super::{
    Exit, Session,
    task::{
        logs::Reader,
        wait::{Watch, narrate},
    },
};
use crate::{
    Result,
    link::{Link, THROUGH_AN_OUTAGE},
    output::Progress,
};

/// Waits as `task wait` does, while people also see the log. The task is returned, not printed.
pub async fn follow(session: &Session, link: &Link, task: &Task) -> Result<(Task, Exit)> {
    let output = &session.output;
    let progress = Progress::start(output, &task.reason);
    let mut settled = pin!(async {
        let mut watch = Watch::start(link, &task.id, THROUGH_AN_OUTAGE).await?;
        let exit = watch.until(None, narrate(output, &progress)).await?;
        Ok((watch.task, exit))
    });
    if output.is_json() {
        return settled.await;
    }
    let mut log = Reader::new(output, ReadLogRequest { task: task.id.clone(), ..Default::default() }, Some(&progress));
    let mut ended = None;
    let mut printed = tokio::select! {
        settled = &mut settled => {
            ended = Some(settled?);
            Ok(())
        }
        printed = log.print(link, true) => printed,
    };
    if ended.is_some() {
        // A followed log would not end if somebody answered a question at once.
        printed = log.print(link, false).await;
    }
    if let Err(problem) = printed {
        progress.aside(|| output.warn(&format!("the log broke off: {problem}"), None));
    }
    match ended {
        Some(ended) => Ok(ended),
        None => settled.await,
    }
}
