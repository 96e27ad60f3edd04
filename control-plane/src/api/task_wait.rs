//! Ending a task's wait for a person.

use longshore_proto::v1::{self as wire};
use longshore_rules::task::Input;
use longshore_runtime::problem::Problem;

use super::{Api, Caller, task_change::change};
use crate::error::Result;

pub async fn approve(api: &Api, caller: Caller, request: wire::ApproveTaskRequest) -> Result<wire::Task> {
    let mut deed = caller.deed(&request.idempotency_key, &request)?;
    if let Some(commit) = request.commit.as_deref().map(str::trim) {
        if !(7..=64).contains(&commit.len()) || !commit.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            let hint = "give at least 7 of its hexadecimal digits, as `longshore task get` shows them";
            return Err(Problem::invalid("that is not the id of a commit").hint(hint).into());
        }
        deed = deed.detail(format!("commit {}", commit.to_lowercase()));
    }
    let input = Input::Approve { by: caller.name.clone(), commit: request.commit };
    change(api, caller, deed, &request.task, input).await
}

pub async fn reject(api: &Api, caller: Caller, request: wire::TellTaskRequest) -> Result<wire::Task> {
    let deed = caller.deed(&request.idempotency_key, &request)?;
    let input = Input::Reject { by: caller.name.clone(), reason: request.text };
    change(api, caller, deed, &request.task, input).await
}
