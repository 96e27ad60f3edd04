//! The tasks' service, and reading tasks.

use std::time::Duration;

use longshore_proto::v1::{self as wire, Principal, task_service_server::TaskService};
use longshore_rules::{resource::Kind, task::Input};
use longshore_runtime::{problem::Problem, word::Word};
use tonic::Request;

use super::{
    Answer, Api, Feed, duration, enqueue, storable,
    task_change::{self, change},
    task_view,
};
use crate::{
    error::Result,
    identity::Access,
    signals::Topic,
    store::{self, request::Key, task::Filter, task::Record},
};

const LARGEST_PAGE: u32 = 1000;

#[tonic::async_trait]
impl TaskService for Api {
    type WatchTaskStream = Feed<wire::Task>;

    async fn enqueue(&self, request: Request<wire::EnqueueRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| enqueue::enqueue(self, caller, request)).await
    }

    async fn preview_task(&self, request: Request<wire::EnqueueRequest>) -> Answer<wire::Preview> {
        self.call(Access::Tasks, request, |caller, request| enqueue::preview(self, caller, request)).await
    }

    async fn get_task(&self, request: Request<wire::GetTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Read, request, |_, request| async move {
            self.task_view(&self.find(&request.task).await?, Duration::ZERO).await
        })
        .await
    }

    async fn list_tasks(&self, request: Request<wire::ListTasksRequest>) -> Answer<wire::ListTasksResponse> {
        self.call(Access::Read, request, |caller, request| list(self, caller, request)).await
    }

    async fn watch_task(&self, request: Request<wire::GetTaskRequest>) -> Answer<Feed<wire::Task>> {
        self.call(Access::Read, request, |_, request| watch(self, request)).await
    }

    async fn list_events(&self, request: Request<wire::GetTaskRequest>) -> Answer<wire::ListEventsResponse> {
        self.call(Access::Read, request, |_, request| async move {
            let task = self.find(&request.task).await?.id;
            Ok(wire::ListEventsResponse { events: store::event::list(&self.store.get().await?, task).await? })
        })
        .await
    }

    async fn explain_task(&self, request: Request<wire::GetTaskRequest>) -> Answer<wire::Explanation> {
        self.call(Access::Read, request, |_, request| async move {
            Ok(task_view::explanation(&self.find(&request.task).await?, &*self.roster(Duration::ZERO).await?))
        })
        .await
    }

    async fn cancel_task(&self, request: Request<wire::ChangeTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| async move {
            let key = Key::new(&caller.name, &request.idempotency_key, "cancel", &request)?;
            let input = Input::Cancel { by: caller.name.clone() };
            change(self, caller, key, &request.task, input).await
        })
        .await
    }

    async fn answer_task(&self, request: Request<wire::TellTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| async move {
            let key = Key::new(&caller.name, &request.idempotency_key, "answer", &request)?;
            change(self, caller, key, &request.task, Input::Answer { text: request.text }).await
        })
        .await
    }

    async fn send_to_task(&self, request: Request<wire::TellTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| async move {
            let key = Key::new(&caller.name, &request.idempotency_key, "send", &request)?;
            let input = Input::Send { by: caller.name.clone(), text: request.text };
            change(self, caller, key, &request.task, input).await
        })
        .await
    }

    async fn pause_task(&self, request: Request<wire::ChangeTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| async move {
            let key = Key::new(&caller.name, &request.idempotency_key, "pause", &request)?;
            let input = Input::Pause { by: caller.name.clone() };
            change(self, caller, key, &request.task, input).await
        })
        .await
    }

    async fn keep_task(&self, request: Request<wire::KeepTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| async move {
            let key = Key::new(&caller.name, &request.idempotency_key, "keep", &request)?;
            change(self, caller, key, &request.task, Input::Keep(request.keep)).await
        })
        .await
    }

    async fn retry_task(&self, request: Request<wire::ChangeTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| async move {
            let key = Key::new(&caller.name, &request.idempotency_key, "retry", &request)?;
            enqueue::succeed(self, caller, key, &request.task, None).await
        })
        .await
    }

    async fn retarget_task(&self, request: Request<wire::RetargetTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| async move {
            let key = Key::new(&caller.name, &request.idempotency_key, "retarget", &request)?;
            enqueue::succeed(self, caller, key, &request.task, Some((request.repo, request.base_branch))).await
        })
        .await
    }

    async fn resume_task(&self, request: Request<wire::ResumeTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| task_change::resume(self, caller, request)).await
    }

    async fn delete_task(&self, request: Request<wire::ChangeTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| task_change::delete(self, caller, request)).await
    }
}

impl Api {
    pub(super) async fn find(&self, task: &str) -> Result<Record> {
        store::task::find(&self.store.get().await?, task).await
    }
}

async fn list(api: &Api, caller: Principal, request: wire::ListTasksRequest) -> Result<wire::ListTasksResponse> {
    if !(1..=LARGEST_PAGE).contains(&request.limit) {
        return Err(Problem::invalid(format!("a page holds 1 to {LARGEST_PAGE} tasks, not {}", request.limit)).into());
    }
    if let Some(project) = request.project.as_ref().filter(|project| *project != task_view::PROJECT) {
        return Err(Problem::not_found(format!("there is no project named {project:?}")).into());
    }
    for text in [&request.repo, &request.tag, &request.search].into_iter().flatten() {
        storable("a filter", text)?;
    }
    let century = Duration::from_secs(100 * 365 * 24 * 3600);
    let filter = Filter {
        states: request.states().map(Word::word).collect(),
        outcomes: request.outcomes().map(Word::word).collect(),
        repo: request.repo.as_deref(),
        tag: request.tag.as_deref(),
        submitter: request.mine.then_some(&caller.name),
        since_seconds: duration("the age", request.since)?.map(|since| since.min(century).as_secs_f64()),
        search: request.search.as_deref(),
        before: request.before,
        limit: request.limit.into(),
    };
    let records = store::task::list(&api.store.get().await?, &filter).await?;
    // The tasks of a repo outlive it, so a name is wrong only when it finds neither.
    if let Some(repo) = filter.repo.filter(|_| records.is_empty())
        && !store::resource::ever_existed(&api.store.get().await?, Kind::Repo, repo).await?
    {
        return Err(Kind::Repo.unknown(repo).into());
    }
    Ok(wire::ListTasksResponse { tasks: api.task_views(&records, Duration::ZERO).await? })
}

async fn watch(api: &Api, request: wire::GetTaskRequest) -> Result<Feed<wire::Task>> {
    let id = api.find(&request.task).await?.id;
    Ok(api.feed(|api, sink| async move {
        let mut changes = api.signals.subscribe(Topic::Task(id));
        let mut last = None;
        loop {
            let record = store::task::get(&api.store.get().await?, id).await?;
            let task = api.task_view(&record, Duration::ZERO).await?;
            // A checkpoint that grows older is no change.
            let checkpoint = task.checkpoint.clone().map(|it| wire::LastCheckpoint { age_seconds: 0, ..it });
            let now = Some(wire::Task { checkpoint, ..task.clone() });
            if last != now {
                last = now;
                sink.send(task).await;
            }
            if record.finished_at.is_some() {
                return Ok(());
            }
            changes.changed().await;
        }
    }))
}
