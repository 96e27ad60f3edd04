//! The tools that change a task which exists.

use longshore_proto::v1::{
    AnswerTaskRequest, ApproveTaskRequest, CancelTaskRequest, PullAct, PullActRequest, TellTaskRequest,
    pull_request_service_client::PullRequestServiceClient, task_service_client::TaskServiceClient,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    bound,
    tool::{Call, Effect, Reply, Tool},
};
use crate::{Result, input, rpc};

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "send_message",
            Effect::Tells,
            "Steer an unfinished task: its running agent, or else its next, reads this before any work is delivered. \
             For a task that has asked a question, use `answer`.",
            send_message,
        ),
        Tool::new(
            "answer",
            Effect::Tells,
            "Answer the question that a task waits on. Ask the user where only they can know. For a task that waits for \
             approval, this approves nothing: it sends the work back to its agent with your text.",
            answer,
        ),
        Tool::new(
            "cancel",
            Effect::Ends,
            "Stop a task. Its work is kept and any pull request stays open, but only a person can resume it.",
            cancel,
        ),
        Tool::new(
            "approve",
            Effect::Approves,
            "Approve, in the user's name, a task that waits for approval. Read its diff first.",
            approve,
        ),
        Tool::new(
            "merge",
            Effect::Merges,
            "Have a task's open pull request merged, in the user's name, once its checks and the forge allow it.",
            merge,
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Which {
    /// Such as ls-42.
    task: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Words {
    /// Such as ls-42.
    task: String,
    /// For an agent that has not seen this conversation.
    text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Approve {
    /// Such as ls-42.
    task: String,
    /// The `head` whose diff you have read. The approval is refused if the task has moved on.
    commit: Option<String>,
}

async fn send_message(call: Call, Words { task, text }: Words) -> Result<Reply> {
    let request =
        TellTaskRequest { idempotency_key: call.key, task, text: input::plain(&text), supervised: call.supervised };
    Ok(bound::row(&call.link.call(rpc!(TaskServiceClient::send_to_task, request)).await?)?.into())
}

async fn answer(call: Call, Words { task, text }: Words) -> Result<Reply> {
    let request = AnswerTaskRequest {
        idempotency_key: call.key,
        task,
        text: input::plain(&text),
        fence: None,
        supervised: call.supervised,
    };
    Ok(bound::row(&call.link.call(rpc!(TaskServiceClient::answer_task, request)).await?)?.into())
}

async fn cancel(call: Call, Which { task }: Which) -> Result<Reply> {
    let request = CancelTaskRequest { idempotency_key: call.key, task, close_pr: false };
    Ok(bound::row(&call.link.call(rpc!(TaskServiceClient::cancel_task, request)).await?)?.into())
}

async fn approve(call: Call, Approve { task, commit }: Approve) -> Result<Reply> {
    let request = ApproveTaskRequest { idempotency_key: call.key, task, commit, fence: None };
    Ok(bound::row(&call.link.call(rpc!(TaskServiceClient::approve_task, request)).await?)?.into())
}

async fn merge(call: Call, Which { task }: Which) -> Result<Reply> {
    let request = PullActRequest { idempotency_key: call.key, task, act: PullAct::Merge.into() };
    Ok(bound::row(&call.link.call(rpc!(PullRequestServiceClient::act_on_pull_request, request)).await?)?.into())
}
