//! Ending a task's wait for a person, past any claim on it.

use std::time::Duration;

use longshore_proto::v1 as wire;
use longshore_rules::task::Input;
use longshore_runtime::problem::Problem;

use super::{
    Api, Caller,
    inbox::fenced,
    task_change::{change, check_steering},
};
use crate::{
    error::Result,
    loops::accounts,
    store::{self, request::Deed},
};

pub async fn answer(api: &Api, caller: Caller, request: wire::AnswerTaskRequest) -> Result<wire::Task> {
    let deed = caller.deed(&request.idempotency_key, &request)?;
    check_steering(api, &caller, &request.task, request.supervised).await?;
    let asks_for = api.find(&caller, &request.task).await?.machine.failover.asks_for;
    if asks_for.is_some() {
        accounts::follow_agents(&api.store, &api.engine).await?;
    }
    let task =
        end(api, caller.clone(), deed, &request.task, request.fence, Input::Answer { text: request.text }).await?;
    // It asked on behalf of all the account's tasks, so the answer is for them all.
    let Some(cooldown) = asks_for else { return Ok(task) };
    store::cooldown::end(&api.store.get().await?, &[cooldown]).await?;
    api.reconsider().await;
    api.task_view(&api.find(&caller, &request.task).await?, Duration::ZERO).await
}

pub async fn approve(api: &Api, caller: Caller, request: wire::ApproveTaskRequest) -> Result<wire::Task> {
    let mut deed = caller.deed(&request.idempotency_key, &request)?;
    if let Some(commit) = request.commit.as_deref().map(str::trim) {
        if !(7..=64).contains(&commit.len()) || !commit.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            let hint = "give at least 7 of its hexadecimal digits, as `longshore inbox` shows them";
            return Err(Problem::invalid("that is not the id of a commit").hint(hint).into());
        }
        deed = deed.detail(format!("commit {}", commit.to_lowercase()));
    }
    let input = Input::Approve { by: caller.name.clone(), commit: request.commit };
    end(api, caller, deed, &request.task, request.fence, input).await
}

pub async fn reject(api: &Api, caller: Caller, request: wire::AnswerTaskRequest) -> Result<wire::Task> {
    let deed = caller.deed(&request.idempotency_key, &request)?;
    let input = Input::Reject { by: caller.name.clone(), reason: request.text };
    end(api, caller, deed, &request.task, request.fence, input).await
}

pub async fn dismiss(api: &Api, caller: Caller, request: wire::DismissTaskRequest) -> Result<wire::Task> {
    let deed = caller.deed(&request.idempotency_key, &request)?;
    let input = Input::Dismiss { by: caller.name.clone() };
    end(api, caller, deed, &request.task, request.fence, input).await
}

async fn end(
    api: &Api,
    caller: Caller,
    deed: Deed,
    task: &str,
    fence: Option<wire::Fence>,
    input: Input,
) -> Result<wire::Task> {
    // A manager holds no claim, and goes over nobody's.
    let (deed, pass) = fenced(deed, fence.filter(|_| caller.manager().is_none()))?;
    let input = match pass {
        Some(pass) => Input::With(pass, Box::new(input)),
        None => input,
    };
    change(api, caller, deed, task, input).await
}
