//! The form that makes a task, or edits one.

mod fields;
mod outlook;

use askama::Template;
use axum::{
    Router,
    extract::State,
    response::Redirect,
    routing::{get, post},
};
use axum_extra::extract::{Form, Query};
use fields::Fields;
use longshore_proto::v1::{
    EnqueueRequest, GetTaskRequest, ListTasksRequest, StartTaskRequest, Task, TaskSource, TaskState,
    task_service_client::TaskServiceClient,
};
use outlook::Outlook;
use serde::Deserialize;

use super::{Board, Page, Result, Section, choice::Choice, html};
use crate::{
    checkout,
    command::{
        enqueue,
        resource::{Agent, Repo, Workflow},
        task::edit,
    },
    link::Link,
    output::task::name,
    rpc,
};

const DRAFTS_LISTED: u32 = 8;

pub fn routes() -> Router<Board> {
    Router::new()
        .route("/new", get(open))
        .route("/new/preview", post(preview))
        .route("/new/rehearse", post(rehearse))
        .route("/new/try", post(try_out))
        .route("/new/save", post(save))
        .route("/new/start", post(start))
}

#[derive(Template)]
#[template(path = "new.html")]
struct New {
    heading: String,
    form: Fields,
    /// The task that is edited has been started.
    is_started: bool,
    repos: Choice,
    workflows: Choice,
    agents: Choice,
    reviewers: Choice,
    drafts: Vec<Task>,
    outlook: Option<Outlook>,
    may_write: bool,
}

#[derive(Deserialize)]
struct Wanted {
    draft: Option<i64>,
    repo: Option<String>,
}

async fn open(State(board): State<Board>, Query(wanted): Query<Wanted>) -> Result<Page> {
    let form = match wanted.draft {
        Some(number) => Fields::of(source(&board.link, number).await?)?,
        None => Fields { repo: wanted.repo.unwrap_or_default(), ..Fields::default() },
    };
    page(&board, form, None).await
}

async fn preview(State(board): State<Board>, Form(form): Form<Fields>) -> Result<Page> {
    let outlook = Outlook::preview(&board.link, request(&board.link, &form).await?).await?;
    page(&board, form, Some(outlook)).await
}

async fn rehearse(State(board): State<Board>, Form(form): Form<Fields>) -> Result<Page> {
    let outlook = Outlook::rehearsal(&board.link, request(&board.link, &form).await?).await?;
    page(&board, form, Some(outlook)).await
}

async fn try_out(State(board): State<Board>, Form(form): Form<Fields>) -> Result<Page> {
    let request = request(&board.link, &form).await?;
    let outlook = Outlook::trial(&board.link, request, form.trial, form.key_for("try")).await?;
    page(&board, form, Some(outlook)).await
}

async fn save(State(board): State<Board>, Form(form): Form<Fields>) -> Result<Redirect> {
    Ok(page_of(&store(&board.link, &form, true).await?))
}

async fn start(State(board): State<Board>, Form(form): Form<Fields>) -> Result<Redirect> {
    let task = store(&board.link, &form, false).await?;
    if form.task.is_some() && task.state() == TaskState::Draft {
        let (idempotency_key, expect_digest) = (form.key_for("start"), Some(task.brief_digest.clone()));
        let request = StartTaskRequest { idempotency_key, task: task.id.clone(), expect_digest, supervised: false };
        board.link.call(rpc!(TaskServiceClient::start_task, request)).await?;
    }
    Ok(page_of(&task))
}

fn page_of(task: &Task) -> Redirect {
    Redirect::to(&format!("/tasks/{}", task.number))
}

/// An edit leaves a draft a draft, and a started task started.
async fn store(link: &Link, form: &Fields, as_draft: bool) -> crate::Result<Task> {
    let request = request(link, form).await?;
    match form.task {
        Some(number) => {
            edit::submit(link, TaskSource { number, version: form.version.clone(), request: None }, request).await
        }
        None => {
            let request = EnqueueRequest { draft: request.draft || as_draft, ..request };
            link.call(rpc!(TaskServiceClient::enqueue, request)).await
        }
    }
}

async fn request(link: &Link, form: &Fields) -> crate::Result<EnqueueRequest> {
    let brief = form.brief()?;
    match form.task {
        Some(number) => {
            let current = source(link, number).await?.request.unwrap_or_default();
            Ok(form.with_digest(edit::request(brief, &current)?))
        }
        None => enqueue::request(brief, checkout::author().await),
    }
}

async fn source(link: &Link, number: i64) -> crate::Result<TaskSource> {
    link.call(rpc!(TaskServiceClient::get_task_source, GetTaskRequest { task: name(number) })).await
}

async fn is_started(link: &Link, task: Option<i64>) -> crate::Result<bool> {
    let Some(number) = task else { return Ok(false) };
    let task = link.call(rpc!(TaskServiceClient::get_task, GetTaskRequest { task: name(number) })).await?;
    Ok(task.state() != TaskState::Draft)
}

async fn page(board: &Board, form: Fields, outlook: Option<Outlook>) -> Result<Page> {
    let link = &*board.link;
    let drafts = ListTasksRequest { states: vec![TaskState::Draft.into()], limit: DRAFTS_LISTED, ..Default::default() };
    let (repos, workflows, agents, reviewers, drafts, is_started) = tokio::try_join!(
        Choice::of::<Repo>(link, "Choose one", &form.repo),
        Choice::of::<Workflow>(link, "Default", &form.workflow),
        Choice::of::<Agent>(link, "The repo's", &form.agent),
        Choice::of::<Agent>(link, "Default", &form.reviewer),
        link.call(rpc!(TaskServiceClient::list_tasks, drafts)),
        is_started(link, form.task),
    )?;
    let new = New {
        heading: form.task.map_or_else(|| "New task".to_owned(), |number| format!("Edit {}", name(number))),
        form,
        is_started,
        repos: repos.or_the_only_one(),
        workflows,
        agents,
        reviewers,
        drafts: drafts.tasks,
        outlook,
        may_write: board.may_write(),
    };
    Ok(board.page(Section::New, &new.heading, &new)?.style("pages.css").style("editors.css").script("editors.js"))
}
