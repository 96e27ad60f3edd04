//! What the forms of a task's page ask for.

use axum::extract::{Path, State};
use axum_extra::extract::Form;
use longshore_proto::v1::{
    CancelTaskRequest, ChangeTaskRequest, KeepTaskRequest, PullAct, PullActRequest, ResumeTaskRequest,
    RetargetTaskRequest, StartTaskRequest, SwitchAgentRequest, TellTaskRequest,
    pull_request_service_client::PullRequestServiceClient, task_service_client::TaskServiceClient,
};
use longshore_runtime::problem::Problem;
use serde::Deserialize;

use crate::{
    board::{Back, Board, Result},
    rpc, values,
};

#[derive(Deserialize)]
pub struct Fields {
    key: String,
    text: Option<String>,
    agent: Option<String>,
    /// Of the brief that the page showed.
    digest: Option<String>,
    repo: Option<String>,
    base_branch: Option<String>,
    max_repairs: Option<u32>,
    max_time: Option<String>,
    max_cost: Option<String>,
    max_tokens: Option<String>,
}

pub async fn act(
    State(Board { link, .. }): State<Board>,
    Path((task, verb)): Path<(String, String)>,
    back: Back,
    Form(fields): Form<Fields>,
) -> Result<Back> {
    let Fields { key, text, agent, digest, repo, base_branch, max_repairs, max_time, max_cost, max_tokens } = fields;
    // The buttons of one form share its key.
    let idempotency_key = format!("{key}-{verb}");
    let change = ChangeTaskRequest { idempotency_key: idempotency_key.clone(), task: task.clone() };
    let changed = match verb.as_str() {
        "pause" => link.call(rpc!(TaskServiceClient::pause_task, change)).await,
        "finish" => link.call(rpc!(TaskServiceClient::finish_task, change)).await,
        "retry" => link.call(rpc!(TaskServiceClient::retry_task, change)).await,
        "delete" => link.call(rpc!(TaskServiceClient::delete_task, change)).await,
        "start" => {
            let request = StartTaskRequest { idempotency_key, task, expect_digest: digest, supervised: false };
            link.call(rpc!(TaskServiceClient::start_task, request)).await
        }
        "send" => {
            let request = TellTaskRequest { idempotency_key, task, text: text.unwrap_or_default(), supervised: false };
            link.call(rpc!(TaskServiceClient::send_to_task, request)).await
        }
        "switch" => {
            let request = SwitchAgentRequest { idempotency_key, task, agent: agent.unwrap_or_default(), note: text };
            link.call(rpc!(TaskServiceClient::switch_agent, request)).await
        }
        "resume" => {
            let max_time = max_time.as_deref().map(values::duration).transpose().map_err(Problem::invalid)?;
            let request = ResumeTaskRequest {
                idempotency_key,
                task,
                message: text,
                max_repairs,
                max_time: max_time.map(values::wire_duration),
                max_cost,
                max_tokens,
                ..Default::default()
            };
            link.call(rpc!(TaskServiceClient::resume_task, request)).await
        }
        "retarget" => {
            let request = RetargetTaskRequest { idempotency_key, task, repo, base_branch };
            link.call(rpc!(TaskServiceClient::retarget_task, request)).await
        }
        "cancel" | "close" => {
            let request = CancelTaskRequest { idempotency_key, task, close_pr: verb == "close" };
            link.call(rpc!(TaskServiceClient::cancel_task, request)).await
        }
        "keep" | "release" => {
            let request = KeepTaskRequest { idempotency_key, task, keep: verb == "keep" };
            link.call(rpc!(TaskServiceClient::keep_task, request)).await
        }
        _ => {
            let act = PullAct::from_str_name(&format!("PULL_ACT_{}", verb.to_uppercase()));
            let act = act.ok_or_else(|| Problem::not_found(format!("a task has no action {verb:?}")))?;
            let request = PullActRequest { idempotency_key, task, act: act.into() };
            link.call(rpc!(PullRequestServiceClient::act_on_pull_request, request)).await
        }
    }?;
    Ok(match verb.as_str() {
        "retry" | "retarget" => Back(format!("/tasks/{}", changed.number)),
        "delete" => Back("/".to_owned()),
        _ => back,
    })
}
