//! `task list`.

use std::time::Duration;

use clap::Args;
use longshore_proto::v1::{ListTasksRequest, Outcome, TaskState, task_service_client::TaskServiceClient};

use crate::{
    Result,
    link::Link,
    output::{Output, task as show},
    rpc, values,
};

const PAGE: u32 = 1000;

/// A screenful, for people. A script that gives no limit gets every task, since it would not notice a cut.
const DEFAULT_LIMIT: u32 = 50;

#[derive(Args)]
pub struct List {
    /// Only tasks in this state; may be repeated
    #[arg(long, value_parser = values::one_of::<TaskState>(), ignore_case = true, value_delimiter = ',')]
    state: Vec<TaskState>,
    /// Only tasks that finished with this outcome; may be repeated
    #[arg(long, value_parser = values::one_of::<Outcome>(), ignore_case = true, value_delimiter = ',')]
    outcome: Vec<Outcome>,
    /// Only this repo's tasks
    #[arg(long, value_name = "NAME")]
    repo: Option<String>,
    /// Only this project's tasks
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// Only tasks with this tag
    #[arg(long)]
    tag: Option<String>,
    /// Only tasks that you enqueued
    #[arg(long)]
    mine: bool,
    /// Only tasks made at most this long ago, such as 2d
    #[arg(long, value_name = "DURATION", value_parser = values::duration)]
    since: Option<Duration>,
    /// Only tasks with this text in the title or the brief, in any letter case
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    search: Option<String>,
    /// The most tasks to list [default: 50, and all with --json]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
}

impl List {
    pub async fn run(self, output: &Output, link: &Link) -> Result<()> {
        let mut request = ListTasksRequest {
            states: self.state.into_iter().map(Into::into).collect(),
            outcomes: self.outcome.into_iter().map(Into::into).collect(),
            repo: self.repo,
            project: self.project,
            tag: self.tag,
            mine: self.mine,
            since: self.since.map(values::wire_duration),
            search: self.search,
            ..Default::default()
        };
        let cut_unasked = self.limit.is_none() && !output.is_json();
        // One more than is shown tells whether there are more.
        let mut wanted = self.limit.unwrap_or(if cut_unasked { DEFAULT_LIMIT + 1 } else { u32::MAX });
        let mut tasks = Vec::new();
        while wanted > 0 {
            request.limit = wanted.min(PAGE);
            let page = link.call(rpc!(TaskServiceClient::list_tasks, request.clone())).await?.tasks;
            wanted = if page.len() < request.limit as usize { 0 } else { wanted - request.limit };
            request.before = page.last().map(|task| task.number);
            tasks.extend(page);
        }
        let shown = if cut_unasked { tasks.len().min(DEFAULT_LIMIT as usize) } else { tasks.len() };
        output.list(&tasks[..shown], "No tasks", show::list)?;
        if shown < tasks.len() {
            output.note("There are older tasks; --limit N shows more");
        }
        Ok(())
    }
}
