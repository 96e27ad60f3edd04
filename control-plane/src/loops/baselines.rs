//! Getting each baseline run once, and comparing with it every task that waits for it.

use std::{convert::Infallible, sync::Arc};

use futures::{StreamExt, stream};
use longshore_proto::v1::{self as wire, TestList};
use longshore_rules::{
    ids::TaskId,
    judge::{self, Baseline, Lists, Test, TestStatus},
    task::{CommandResult, Input},
    text,
};
use longshore_runtime::problem::Kind;
use prost::Message;

use super::Loops;
use crate::{
    engine::{Job, SYSTEM},
    error::{Error, Result},
    signals::Topic,
    store::{self, baseline::Wanted},
};

/// Each may hold a list of 32 MiB.
const AT_ONCE: usize = 2;

pub async fn run(loops: &Loops) -> Infallible {
    let mut wanted = loops.signals.subscribe(Topic::Baselines);
    loop {
        // Other loops say so when Postgres is away.
        let all = async { store::baseline::wanted(&loops.store.get().await?).await }.await;
        for one in all.unwrap_or_default() {
            report(serve(loops, one).await);
        }
        wanted.changed().await;
    }
}

fn report(result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!("comparing checks with their baseline failed: {error}");
    }
}

async fn serve(loops: &Loops, Wanted { key, waiting, is_known }: Wanted) -> Result<()> {
    if !is_known {
        let runner = store::baseline::runner(&loops.store.get().await?, &key, waiting[0]).await?;
        if let Some(runner) = runner.filter(|runner| waiting.contains(runner)) {
            let record = store::task::get(&loops.store.get().await?, runner).await?;
            let own = record.machine.awaited_baseline().filter(|comparison| comparison.key == key);
            let Some(results) = own.and_then(|comparison| comparison.base.as_ref()) else {
                return tell(loops, runner, Input::RunBaseline).await;
            };
            let baseline = Baseline::new(results, lists(loops, results).await?);
            store::baseline::save(&loops.store.get().await?, &key, &baseline).await?;
        }
    }
    let Some(baseline) = store::baseline::get(&loops.store.get().await?, &key).await?.map(Arc::new) else {
        return Ok(());
    };
    let compare = |task| compare(loops, task, &key, baseline.clone());
    stream::iter(waiting).map(compare).buffer_unordered(AT_ONCE).for_each(async |result| report(result)).await;
    Ok(())
}

async fn compare(loops: &Loops, task: TaskId, key: &str, baseline: Arc<Baseline>) -> Result<()> {
    let record = store::task::get(&loops.store.get().await?, task).await?;
    let awaited = record.machine.awaited_baseline().filter(|comparison| comparison.key == key);
    let Some(own) = awaited.map(|comparison| comparison.own.clone()) else { return Ok(()) };
    let lists = lists(loops, &own).await?;
    let judge = move || judge::compare(&record.machine, &record.settings, &lists, &baseline);
    match tokio::task::spawn_blocking(judge).await.map_err(|error| Error::internal("cannot compare", error))? {
        Some(compared) => tell(loops, task, Input::Compared(own, Box::new(compared))).await,
        None => Ok(()),
    }
}

async fn tell(loops: &Loops, task: TaskId, input: Input) -> Result<()> {
    loops.engine.offer(Job::Change { task, actor: SYSTEM.into(), input, limits: None }).await.map(drop)
}

/// A list that is gone or makes no sense is left out, so its check counts as having listed no tests.
async fn lists(loops: &Loops, results: &[CommandResult]) -> Result<Lists> {
    let mut lists = Lists::new();
    for (name, hash) in results.iter().filter_map(|result| Some((&result.name, result.tests.as_ref()?))) {
        let bytes = match loops.objects.whole_blob(hash).await {
            Err(error) if error.0.kind == Kind::NotFound => continue,
            read => read?,
        };
        let list = TestList::decode(&*bytes).ok().map(|list| list.tests.into_iter().map(test).collect());
        lists.extend(list.map(|list| (name.clone(), list)));
    }
    Ok(lists)
}

fn test(case: wire::TestCase) -> Test {
    let status = match case.status() {
        wire::TestStatus::Passed => TestStatus::Passed,
        wire::TestStatus::Skipped => TestStatus::Skipped,
        wire::TestStatus::Flaky => TestStatus::Flaky,
        wire::TestStatus::Failed | wire::TestStatus::Unspecified => TestStatus::Failed,
    };
    let id = text::clip(&case.id.replace(char::is_control, " "), 1024);
    Test { id, status, message: text::line(&case.message, 500) }
}
