//! Enqueueing, reading and steering tasks.

use std::time::Duration;

use longshore_proto::v1::{self as wire, Principal, task_service_server::TaskService};
use longshore_rules::{
    enqueue::{self, DEFAULT_AGENT},
    resource::Kind,
    task::Input,
};
use longshore_runtime::{problem::Problem, telemetry, word::Word};
use tonic::Request;

use super::{Answer, Api, Feed, duration, storable, task_view};
use crate::{
    engine::Job,
    error::Result,
    identity::Access,
    store::{self, request::Key, task::Filter, task::Record},
};

const LARGEST_PAGE: u32 = 1000;

/// A burst of enqueues shares one look at the workers.
const ROSTER_AGE_AT_ENQUEUE: Duration = Duration::from_millis(250);

#[tonic::async_trait]
impl TaskService for Api {
    type WatchTaskStream = Feed<wire::Task>;

    async fn enqueue(&self, request: Request<wire::EnqueueRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| enqueue(self, caller, request)).await
    }

    async fn preview_task(
        &self,
        _: Request<longshore_proto::v1::EnqueueRequest>,
    ) -> Answer<longshore_proto::v1::Preview> {
        Err(tonic::Status::unimplemented("preview_task"))
    }

    async fn send_to_task(
        &self,
        _: Request<longshore_proto::v1::TellTaskRequest>,
    ) -> Answer<longshore_proto::v1::Task> {
        Err(tonic::Status::unimplemented("send_to_task"))
    }

    async fn pause_task(
        &self,
        _: Request<longshore_proto::v1::ChangeTaskRequest>,
    ) -> Answer<longshore_proto::v1::Task> {
        Err(tonic::Status::unimplemented("pause_task"))
    }

    async fn resume_task(
        &self,
        _: Request<longshore_proto::v1::ResumeTaskRequest>,
    ) -> Answer<longshore_proto::v1::Task> {
        Err(tonic::Status::unimplemented("resume_task"))
    }

    async fn retry_task(
        &self,
        _: Request<longshore_proto::v1::ChangeTaskRequest>,
    ) -> Answer<longshore_proto::v1::Task> {
        Err(tonic::Status::unimplemented("retry_task"))
    }

    async fn retarget_task(
        &self,
        _: Request<longshore_proto::v1::RetargetTaskRequest>,
    ) -> Answer<longshore_proto::v1::Task> {
        Err(tonic::Status::unimplemented("retarget_task"))
    }

    async fn keep_task(&self, _: Request<longshore_proto::v1::KeepTaskRequest>) -> Answer<longshore_proto::v1::Task> {
        Err(tonic::Status::unimplemented("keep_task"))
    }

    async fn delete_task(
        &self,
        _: Request<longshore_proto::v1::ChangeTaskRequest>,
    ) -> Answer<longshore_proto::v1::Task> {
        Err(tonic::Status::unimplemented("delete_task"))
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
            change(self, &request.task, Input::Cancel { by: caller.name.clone() }, caller, key).await
        })
        .await
    }

    async fn answer_task(&self, request: Request<wire::TellTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| async move {
            let key = Key::new(&caller.name, &request.idempotency_key, "answer", &request)?;
            change(self, &request.task, Input::Answer { text: request.text }, caller, key).await
        })
        .await
    }
}

impl Api {
    pub(super) async fn find(&self, task: &str) -> Result<Record> {
        store::task::find(&self.store.get().await?, task).await
    }
}

async fn enqueue(api: &Api, caller: Principal, mut request: wire::EnqueueRequest) -> Result<wire::Task> {
    // Who is credited depends on the machine that asks, and a repeat may come from another.
    let credit = (request.author_name.take(), request.author_email.take());
    let key = Key::new(&caller.name, &request.idempotency_key, "enqueue", &request)?;
    let record = match (admit(api, caller, request, credit).await, key) {
        (Ok(job), key) => api.engine.submit(job, key).await?,
        // A repeat is answered even if its repo or agent has been removed since.
        (Err(error), Some(key)) if !error.is_transient() => {
            let db = api.store.get().await?;
            let earlier =
                store::request::look_up(&db, &[(Some(&key), false)]).await?.pop().and_then(|(earlier, _)| earlier);
            store::task::get(&db, key.repeats(&earlier.ok_or(error)?)?).await?.into()
        }
        (Err(error), _) => return Err(error),
    };
    api.task_view(&record, ROSTER_AGE_AT_ENQUEUE).await
}

async fn admit(
    api: &Api,
    caller: Principal,
    request: wire::EnqueueRequest,
    credit: (Option<String>, Option<String>),
) -> Result<Job> {
    let repo = Some(storable("the repo's name", &request.repo)?).filter(|repo| !repo.is_empty());
    let agent = request.agent.as_deref().map(|agent| storable("the agent's name", agent)).transpose()?;
    let catalogue = store::resource::catalogue(&api.store.get().await?, repo, agent, DEFAULT_AGENT).await?;
    let request = enqueue::Request {
        submitter: caller.name,
        repo: repo.map(str::to_owned),
        brief: request.brief,
        title: request.title,
        workflow: request.workflow,
        agent: request.agent,
        model: request.model,
        base_branch: request.base_branch,
        base_commit: request.base_commit,
        priority: request.priority,
        tags: request.tags,
        worker_labels: request.worker_labels,
        max_retries: request.max_retries,
        max_repairs: request.max_repairs,
        max_time: duration("the time limit", request.max_time)?,
        author_name: credit.0,
        author_email: credit.1,
    };
    let admitted = Box::new(enqueue::admit(request, &catalogue)?);
    let settings = store::settings::freeze(&admitted.settings)?;
    Ok(Job::Create { admitted, settings, traceparent: telemetry::traceparent(&tracing::Span::current()) })
}

async fn change(api: &Api, task: &str, input: Input, caller: Principal, key: Option<Key>) -> Result<wire::Task> {
    let job = Job::Change { task: api.find(task).await?.id, actor: caller.name, input };
    api.task_view(&*api.engine.submit(job, key).await?, Duration::ZERO).await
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
        let mut changes = api.signals.tasks.subscribe(id);
        let mut last = None;
        loop {
            let record = store::task::get(&api.store.get().await?, id).await?;
            let task = api.task_view(&record, Duration::ZERO).await?;
            if last.as_ref() != Some(&task) {
                sink.send(last.insert(task).clone()).await;
            }
            if record.finished_at.is_some() {
                return Ok(());
            }
            changes.changed().await;
        }
    }))
}
