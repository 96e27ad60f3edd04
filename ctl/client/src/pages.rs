//! Lists that the server gives a page at a time, newest first.

use longshore_proto::v1::{ListTasksRequest, Task, task_service_client::TaskServiceClient};

use crate::{Result, link::Link, output::Output, rpc};

const PAGE: u32 = 1000;

/// A screenful, for people. A script that gives no limit gets everything, since it would not notice a cut.
const DEFAULT_LIMIT: u32 = 50;

/// As [`newest`], for the tasks that `filter` lets through.
pub async fn tasks(
    output: &Output,
    link: &Link,
    limit: Option<u32>,
    filter: ListTasksRequest,
) -> Result<(Vec<Task>, bool)> {
    let page = async |limit, last: Option<&Task>| {
        let request = ListTasksRequest { limit, before: last.map(|task| task.number), ..filter.clone() };
        Ok(link.call(rpc!(TaskServiceClient::list_tasks, request)).await?.tasks)
    };
    newest(output, limit, page).await
}

/// `page` gives up to that many items from after the last one. Also says whether the list was cut unasked.
pub async fn newest<T>(
    output: &Output,
    limit: Option<u32>,
    page: impl AsyncFn(u32, Option<&T>) -> Result<Vec<T>>,
) -> Result<(Vec<T>, bool)> {
    let cut_unasked = limit.is_none() && !output.is_json();
    // One more than is shown tells whether there are more.
    let mut wanted = limit.unwrap_or(if cut_unasked { DEFAULT_LIMIT + 1 } else { u32::MAX });
    let mut items = Vec::new();
    while wanted > 0 {
        let asked = wanted.min(PAGE);
        let page = page(asked, items.last()).await?;
        wanted = if page.len() < asked as usize { 0 } else { wanted - asked };
        items.extend(page);
    }
    let more = cut_unasked && items.len() > DEFAULT_LIMIT as usize;
    items.truncate(items.len() - usize::from(more));
    Ok((items, more))
}
