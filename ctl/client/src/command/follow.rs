//! Following a task to its end: its log and its state together.

use std::pin::pin;

use longshore_proto::v1::{ArtifactKind, GetArtifactRequest, ReadLogRequest, Task};

use super::{
    Exit, Session,
    task::{
        logs::Reader,
        wait::{Watch, narrate},
    },
    transfer,
};
use crate::{
    Result,
    link::{Link, THROUGH_AN_OUTAGE},
    output::{Progress, task as show, text},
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

/// Prints the document that a task has delivered or wants approved, for people. Scripts fetch it with `artifact get`.
pub async fn print_document(session: &Session, link: &Link, task: &Task) -> Result<()> {
    let output = &session.output;
    if !task.document || output.is_json() {
        return Ok(());
    }
    let request =
        GetArtifactRequest { task: task.id.clone(), kind: ArtifactKind::Document.into(), ..Default::default() };
    let document = transfer::download(output, link, request).await?;
    output.styled(&format!("\n{}\n", text::paint(text::STRONG, "── document")))?;
    output.styled(&format!("{}\n", text::lines(String::from_utf8_lossy(&document.bytes).trim_end())))?;
    output.note(&format!("\nSave it with `longshore artifact get {} document -o FILE`", show::name(task.number)));
    Ok(())
}
