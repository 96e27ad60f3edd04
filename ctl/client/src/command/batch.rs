//! `enqueue --batch`, and the report on many tasks that were enqueued together.

use std::{collections::HashSet, path::Path, time::Duration};

use longshore_proto::v1::{
    BatchItem, BatchResult, EnqueueBatchRequest, EnqueueRequest, Rejection, Task,
    batch_service_client::BatchServiceClient,
};
use longshore_runtime::problem::Problem;
use serde_json::{Value, json};

use super::{Session, enqueue};
use crate::{
    Result,
    brief::{
        Brief, Settings,
        batch::{self, Line},
    },
    checkout::{self, Author},
    output::{
        json,
        table::{Cell, table},
        task as show, text,
    },
    rpc,
};

const PATIENCE: Duration = Duration::from_secs(300);

pub async fn run(session: &Session, path: &Path, mut flags: Settings, dry_run: bool) -> Result<()> {
    let lines = batch::read(path)?;
    let (author, link) = tokio::join!(biased; checkout::author(), session.connect());
    let link = link?;
    let lacks_repo =
        |line: &Line| line.parent.is_none() && line.brief.as_ref().is_ok_and(|it| it.settings.repo.is_none());
    if lines.iter().any(lacks_repo) {
        enqueue::default_repo(&link, &mut flags).await?;
    }
    let idempotency_key = flags.idempotency_key.take().unwrap_or_default();
    let numbers: Vec<_> = lines.iter().map(|line| line.number).collect();
    let parents: HashSet<_> = lines.iter().filter_map(|line| line.parent.clone()).collect();
    let items = lines.into_iter().map(|line| item(line, &flags, &parents, &author)).collect();
    let request = rpc!(BatchServiceClient::enqueue_batch, EnqueueBatchRequest { idempotency_key, items, dry_run });
    let answer = link.call_slow(PATIENCE, request).await;
    let mut results = if dry_run { answer? } else { answer.map_err(may_be_in_part)? }.results;
    for (result, number) in results.iter_mut().zip(&numbers).filter(|(result, _)| result.rejection.is_some()) {
        let name = if result.item.is_empty() { String::new() } else { format!(" ({})", result.item) };
        result.item = format!("line {number}{name}");
    }
    if results.iter().any(|result| result.repeated) {
        session
            .output
            .note("A line that you have enqueued before is not enqueued again, unless under a new --idempotency-key");
    }
    if dry_run { foretell(session, &results, &numbers) } else { report(session, results) }
}

/// As [`report`], for a dry run.
fn foretell(session: &Session, results: &[BatchResult], numbers: &[usize]) -> Result<()> {
    let accepted = || results.iter().zip(numbers).filter(|(result, _)| result.rejection.is_none());
    let as_json = |(result, number): (&BatchResult, &usize)| -> Result<Value> {
        let name = Some(result.item.as_str()).filter(|name| !name.is_empty());
        let (task, preview) = (result.task.as_ref().map(json::render), result.preview.as_ref().map(json::render));
        Ok(json!({"line": number, "name": name, "preview": preview.transpose()?, "task": task.transpose()?}))
    };
    let row = |(result, number): (&BatchResult, &usize)| {
        let (new, line) = (result.preview.clone().unwrap_or_default(), number.to_string());
        let cells = match &result.task {
            Some(task) => {
                [&show::name(task.number), &task.repo, &task.workflow, &task.agent, &task.title].map(Cell::from)
            }
            None => ["new", &new.repo, &new.workflow, &new.agent, &new.title].map(Cell::from),
        };
        let [task, repo, workflow, agent, title] = cells;
        [line.into(), (&result.item).into(), task, repo, workflow, agent, title]
    };
    let (count, new) = (accepted().count(), results.iter().filter(|result| result.preview.is_some()).count());
    if count > 0 || session.output.is_json() {
        let lines = || table(["LINE", "NAME", "TASK", "REPO", "WORKFLOW", "AGENT", "TITLE"], accepted().map(row));
        session.output.either(|| accepted().map(as_json).collect(), lines)?;
    }
    conclude(session, results, &format!("{} would be enqueued, and nothing was stored", text::count(new, "task")))
}

/// Prints the tasks, and then each rejection. It fails if there is one.
pub fn report(session: &Session, results: Vec<BatchResult>) -> Result<()> {
    let output = &session.output;
    let made = || results.iter().filter_map(|result| Some((result, result.task.as_ref()?)));
    let as_json = |(result, task): (&BatchResult, &Task)| -> Result<Value> {
        let mut task = json::render(task)?;
        task["name"] = Some(result.item.as_str()).filter(|name| !name.is_empty()).into();
        task["repeated"] = result.repeated.into();
        Ok(task)
    };
    let (count, repeated) = (made().count(), made().filter(|(result, _)| result.repeated).count());
    if count > 0 || output.is_json() {
        let lines = || made().map(|(_, task)| show::summary(task)).collect::<Vec<_>>().join("\n");
        output.either(|| made().map(as_json).collect(), lines)?;
    }
    let before = if repeated > 0 { format!(", beside {repeated} from before") } else { String::new() };
    conclude(session, &results, &format!("{} enqueued{before}", text::count(count - repeated, "task")))
}

fn conclude(Session { output, .. }: &Session, results: &[BatchResult], tally: &str) -> Result<()> {
    let rejections: Vec<_> = results.iter().filter_map(|it| Some((&it.item, it.rejection.as_ref()?))).collect();
    for (item, rejection) in &rejections {
        output.error(&rejection.error, &format!("{item}: {}", rejection.message), rejection.hint.as_deref());
    }
    if rejections.is_empty() {
        output.note(tally);
        return Ok(());
    }
    Err(Problem::invalid(format!("{} of {} rejected; {tally}", rejections.len(), results.len()))
        .hint("correct those and repeat the command, which makes no task twice"))
}

/// A line wins over the flags, but waits for the tasks of `--after` as well as for its own.
fn item(line: Line, flags: &Settings, parents: &HashSet<String>, author: &Author) -> BatchItem {
    let mut defaults = flags.clone();
    if line.name.as_ref().is_some_and(|name| parents.contains(name)) {
        // The flag is for those that do the work.
        (defaults.workflow, defaults.workflow_file) = (None, None);
    }
    let request = line.brief.and_then(|mut brief| {
        brief.settings.after.append(&mut defaults.after);
        brief.settings.idempotency_key.get_or_insert_default();
        enqueue::request(Brief { settings: brief.settings.over(defaults), ..brief }, author.clone())
    });
    match request {
        Ok(request) => BatchItem { name: line.name, request: Some(request), rejection: None },
        Err(Problem { kind, message, hint }) => BatchItem {
            name: line.name,
            request: Some(EnqueueRequest { parent: line.parent, ..Default::default() }),
            rejection: Some(Rejection { error: kind.name().into(), message, hint }),
        },
    }
}

fn may_be_in_part(problem: Problem) -> Problem {
    match problem.kind.is_transient() {
        true => problem.hint("some of the tasks may have been made; the same command again makes only the rest"),
        false => problem,
    }
}
