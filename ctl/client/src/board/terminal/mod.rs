//! A task's terminal. The emulator runs here, and the page gets rows to draw.

mod screen;
mod socket;

use askama::Template;
use axum::{
    Router,
    extract::{Path, State},
    routing::get,
};
use longshore_proto::v1::{Task, TaskState};

use super::{Board, Live, Page, Result, Section, html};
use crate::{command::task::get as get_task, output::task::name};

#[derive(Template)]
#[template(path = "terminal.html")]
struct Terminal {
    task: Task,
    heading: String,
    consequence: &'static str,
    /// The button's words, unless there is nothing to offer.
    offer: Option<&'static str>,
}

pub fn routes() -> Router<Board> {
    Router::new().route("/tasks/{task}/terminal", get(show)).route("/tasks/{task}/terminal/socket", get(socket::open))
}

/// It changes nothing. Attaching takes a click.
async fn show(State(board): State<Board>, Path(task): Path<String>) -> Result<Page> {
    let task = get_task(&board.link, &task).await?;
    let name = name(task.number);
    let (heading, consequence, offer) = match (&task.terminal, task.state()) {
        _ if !board.may_write() => {
            ("Terminals are for members".to_owned(), "An admin can change your role with `longshore user set`.", None)
        }
        (Some(terminal), _) => match &terminal.shell_of {
            Some(person) => (
                format!("{person} has a shell open"),
                "The task stands still until the shell is exited. Everybody who joins sees and types into the same one.",
                Some("Join the shell"),
            ),
            None => (
                "The agent's own terminal is open".to_owned(),
                "It goes on while you are away. Once you quit the agent, the usual checks follow.",
                Some("Attach"),
            ),
        },
        (None, TaskState::Draft) => (format!("{name} is a draft"), "It has a sandbox once it is started.", None),
        (None, TaskState::Finished) if crate::values::is_success(task.outcome()) => {
            (format!("{name} has finished"), "Its sandbox is gone. `longshore task checkout` fetches its work.", None)
        }
        (None, state) => (
            format!("Open a terminal in the sandbox of {name}"),
            "The task stands still until you exit it, and your edits go through the same checks as the agent's.",
            Some(if state == TaskState::Running { "Pause the task and attach" } else { "Attach" }),
        ),
    };
    let live = Live::Task(task.number);
    let page =
        board.page(Section::Board, &format!("Terminal of {name}"), &Terminal { task, heading, consequence, offer })?;
    Ok(page.live(live).style("terminal.css").script("terminal.js"))
}
