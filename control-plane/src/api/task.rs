//! The tasks' service, and reading tasks.

use std::time::Duration;

use longshore_proto::v1::{self as wire, task_service_server::TaskService};
use longshore_rules::{resource::Kind, task::Input};
use longshore_runtime::{problem::Problem, word::Word};
use tonic::Request;

use super::{
    Access, Answer, Api, Caller, Feed, age, agent, enqueue, page_size, place, relatives, storable,
    task_change::{self, change},
    task_edit, task_view, task_wait,
};
use crate::{
    catalogue::{self, Filter},
    error::Result,
    signals::Topic,
    store,
};

const MAX_FILTER_BYTES: usize = 4096;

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
        self.call(Access::Read, request, |caller, request| async move {
            self.task_view(&self.find(&caller, &request.task).await?, Duration::ZERO).await
        })
        .await
    }

    async fn list_tasks(&self, request: Request<wire::ListTasksRequest>) -> Answer<wire::ListTasksResponse> {
        self.call(Access::Read, request, |caller, request| list(self, caller, request)).await
    }

    async fn watch_task(&self, request: Request<wire::GetTaskRequest>) -> Answer<Feed<wire::Task>> {
        self.call(Access::Read, request, |caller, request| watch(self, caller, request)).await
    }

    async fn list_events(&self, request: Request<wire::GetTaskRequest>) -> Answer<wire::ListEventsResponse> {
        self.call(Access::Read, request, |caller, request| async move {
            let task = self.find(&caller, &request.task).await?.id;
            Ok(wire::ListEventsResponse { events: store::event::list(&self.store.get().await?, task).await? })
        })
        .await
    }

    async fn explain_task(&self, request: Request<wire::GetTaskRequest>) -> Answer<wire::Explanation> {
        self.call(Access::Read, request, |caller, request| async move {
            let (record, roster) = (self.find(&caller, &request.task).await?, self.roster(Duration::ZERO).await?);
            let mut explanation = task_view::explanation(&record, &roster);
            explanation.relatives = relatives::of(self, &caller, &record).await?;
            place::explain(self, &record, &roster, &mut explanation).await?;
            Ok(explanation)
        })
        .await
    }

    async fn cancel_task(&self, request: Request<wire::CancelTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| async move {
            let deed = caller.deed(&request.idempotency_key, &request)?;
            let by = caller.actor();
            let input = if request.close_pr { Input::CancelAndClose { by } } else { Input::Cancel { by } };
            change(self, caller, deed, &request.task, input).await
        })
        .await
    }

    async fn answer_task(&self, request: Request<wire::AnswerTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| task_wait::answer(self, caller, request)).await
    }

    async fn approve_task(&self, request: Request<wire::ApproveTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| task_wait::approve(self, caller, request)).await
    }

    async fn reject_task(&self, request: Request<wire::AnswerTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| task_wait::reject(self, caller, request)).await
    }

    async fn dismiss_task(&self, request: Request<wire::DismissTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| task_wait::dismiss(self, caller, request)).await
    }

    async fn start_task(&self, request: Request<wire::StartTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| task_edit::start(self, caller, request)).await
    }

    async fn get_task_source(&self, request: Request<wire::GetTaskRequest>) -> Answer<wire::TaskSource> {
        self.call(Access::Read, request, |caller, request| task_edit::source(self, caller, request)).await
    }

    async fn edit_task(&self, request: Request<wire::EditTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| task_edit::edit(self, caller, request)).await
    }

    async fn finish_task(&self, request: Request<wire::ChangeTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| async move {
            let deed = caller.deed(&request.idempotency_key, &request)?;
            let input = Input::CallDone { by: caller.name.clone() };
            change(self, caller, deed, &request.task, input).await
        })
        .await
    }

    async fn send_to_task(&self, request: Request<wire::TellTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| async move {
            let deed = caller.deed(&request.idempotency_key, &request)?;
            task_change::check_steering(self, &caller, &request.task, request.supervised).await?;
            let input = Input::Send { by: caller.actor(), text: request.text };
            change(self, caller, deed, &request.task, input).await
        })
        .await
    }

    async fn switch_agent(&self, request: Request<wire::SwitchAgentRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| agent::switch(self, caller, request)).await
    }

    async fn pause_task(&self, request: Request<wire::ChangeTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| async move {
            let deed = caller.deed(&request.idempotency_key, &request)?;
            let input = Input::Pause { by: caller.name.clone() };
            change(self, caller, deed, &request.task, input).await
        })
        .await
    }

    async fn keep_task(&self, request: Request<wire::KeepTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| async move {
            let deed = caller.deed(&request.idempotency_key, &request)?;
            change(self, caller, deed, &request.task, Input::Keep(request.keep)).await
        })
        .await
    }

    async fn retry_task(&self, request: Request<wire::ChangeTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| async move {
            let deed = caller.deed(&request.idempotency_key, &request)?;
            enqueue::succeed(self, caller, deed, &request.task, None).await
        })
        .await
    }

    async fn retarget_task(&self, request: Request<wire::RetargetTaskRequest>) -> Answer<wire::Task> {
        self.call(Access::Tasks, request, |caller, request| async move {
            let deed = caller.deed(&request.idempotency_key, &request)?;
            enqueue::succeed(self, caller, deed, &request.task, Some((request.repo, request.base_branch))).await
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

async fn list(api: &Api, caller: Caller, request: wire::ListTasksRequest) -> Result<wire::ListTasksResponse> {
    if let Some(project) = &request.project {
        caller.check_project(storable("the project's name", project)?, &format!("project {project}"))?;
    }
    for text in [&request.repo, &request.tag, &request.search].into_iter().flatten() {
        if storable("a filter", text)?.len() > MAX_FILTER_BYTES {
            return Err(Problem::invalid(format!("a filter is over {MAX_FILTER_BYTES} bytes")).into());
        }
    }
    let tag = request.tag.as_deref().map(longshore_rules::campaign::normalise);
    let filter = Filter {
        states: request.states().map(Word::word).collect(),
        outcomes: request.outcomes().map(Word::word).collect(),
        projects: request.project.as_ref().map(std::slice::from_ref).or(caller.scope()),
        repo: request.repo.as_deref(),
        tag: tag.as_deref(),
        submitter: request.mine.then_some(&caller.name),
        age: age(request.since)?,
        search: request.search.as_deref(),
        with_pull_request: request.with_pull_request,
        before: request.before,
        limit: page_size(request.limit)? as usize,
    };
    let records = catalogue::list(&api.store, &filter).await?;
    // Tasks outlive their repo and their project, so a name is wrong only when it finds neither.
    for (kind, name) in [(Kind::Repo, &request.repo), (Kind::Project, &request.project)] {
        if let Some(name) = name.as_ref().filter(|_| records.is_empty()) {
            store::resource::check_ever_existed(&api.store.get().await?, kind, name).await?;
        }
    }
    Ok(wire::ListTasksResponse { tasks: api.task_views(&records, Duration::ZERO).await? })
}

async fn watch(api: &Api, caller: Caller, request: wire::GetTaskRequest) -> Result<Feed<wire::Task>> {
    let id = api.find(&caller, &request.task).await?.id;
    Ok(api.feed(caller, |api, sink| async move {
        let mut changes = api.signals.subscribe(Topic::Task(id));
        let (mut last, mut past) = (None, Default::default());
        loop {
            let record = store::task::get(&api.store.get().await?, id).await?;
            let task = api.watched_view(&record, &mut past).await?;
            // Growing older is no change.
            let checkpoint = task.checkpoint.clone().map(|it| wire::LastCheckpoint { age_seconds: 0, ..it });
            let inbox = task.inbox.clone().map(|it| wire::InboxItem { age_seconds: 0, ..it });
            let now = Some(wire::Task { checkpoint, inbox, ..task.clone() });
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
