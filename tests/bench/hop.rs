//! From one stage's end to the next one's start on a warm worker, beside enqueue to agent start in the same tasks.

use std::time::{Duration, SystemTime};

use longshore_harness::{Collector, Fleet, eventually};

use crate::{
    figures::{Figures, percentile_ms},
    start::{ROUNDS, WARM_UP, commit_files},
};

const TASKS_ON_ONE_BASE: usize = 20;

// Each notes the time with its first command and its last.
const AUTHOR: &str = "date +author-start=%s%N; echo $LONGSHORE_TASK >> src/0.txt; date +author-exit=%s%N";
const CHECK: &str = "clock=date +$LONGSHORE_STAGE-start=%s%N; date +$LONGSHORE_STAGE-exit=%s%N";
const REVIEWER: &str =
    r#"date +review-start=%s%N; echo '{"verdict": "approve", "summary": "Fine"}' > "$LONGSHORE_REPORT""#;

pub async fn measure(figures: &mut Figures) {
    let collector = Collector::start().await;
    let mut fleet = Fleet::start().durable().workers(0).await;
    // Only the worker knows when it has made a commit of the author's edits, which ends that stage.
    fleet.worker("w1").env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.http_url).join().await;
    commit_files(&fleet);
    for (name, command) in [("author", AUTHOR), ("reviewer", REVIEWER)] {
        fleet.cli.ok(&["agent", "add", name, "--kind", "command", "--command", command]).await;
    }
    fleet.set_repo(&["--check", CHECK]).await;

    let mut rounds = Vec::new();
    for _ in 0..WARM_UP + ROUNDS {
        fleet.remote.task_branches().iter().for_each(|branch| drop(fleet.remote.git(&["branch", "-D", branch])));
        let (began, task) = (SystemTime::now(), enqueue(&fleet).await);
        fleet.delivered(&task).await;
        rounds.push((began, fleet.logs(&task).await));
    }
    let captures = eventually("a span for each capture", async || {
        let ends: Vec<_> = collector.spans().iter().filter(|span| span.name == "capture").map(|it| it.ended).collect();
        (ends.len() == rounds.len()).then_some(ends)
    });
    let captures = captures.await;

    let mut samples = [const { Vec::new() }; 5];
    for ((began, log), committed) in rounds.iter().zip(captures).skip(WARM_UP) {
        let at = |mark| noted(log, mark);
        let spans = [
            (*began, at("author-start")),
            (at("author-exit"), at("check-start")),
            (at("author-exit"), committed),
            (committed, at("check-start")),
            (at("check-exit"), at("review-start")),
        ];
        samples.iter_mut().zip(spans).for_each(|(samples, (from, to))| samples.push(to.duration_since(from).unwrap()));
    }
    let [start, whole, commit, to_check, to_review] = samples.map(|mut samples| percentile_ms(&mut samples, 50));
    figures.show("enqueue to author's start, median", start, "ms");
    figures.show("author's exit to check's start, median", whole, "ms");
    figures.show("  of which until its edits are committed, median", commit, "ms");
    for (name, hop) in [("author's commit to check's start", to_check), ("check's exit to reviewer's start", to_review)]
    {
        figures.show(&format!("{name}, median"), hop, "ms");
        figures.at_most("  ratio to enqueue to start", hop / start, "x", 1.0);
    }
    figures.at_most("runs of the baseline for 20 tasks on one base", baselines(&fleet).await as f64, "", 1.0);
}

async fn enqueue(fleet: &Fleet) -> String {
    let flags = ["--workflow", "reviewed", "--agent", "author", "--reviewer", "reviewer"];
    fleet.cli.json(&[&["enqueue", "--brief", "Note the time"], &flags[..]].concat()).await["number"].to_string()
}

/// The last time that a log has under `mark`.
pub fn noted(log: &str, mark: &str) -> SystemTime {
    let nanos = log.lines().rev().find_map(|line| line.strip_prefix(mark)?.strip_prefix('=')?.parse().ok());
    SystemTime::UNIX_EPOCH + Duration::from_nanos(nanos.unwrap_or_else(|| panic!("no {mark} in {log}")))
}

/// The base is red, so that no task can be judged without it.
async fn baselines(fleet: &Fleet) -> usize {
    let check = r#"clock=git diff --quiet main HEAD && echo ran on the base
        echo '<testsuite><testcase name="old"><failure/></testcase></testsuite>' > report.xml; exit 1"#;
    fleet.set_repo(&["--check", check, "--check-junit", "clock=report.xml"]).await;
    let mut tasks = Vec::new();
    for _ in 0..TASKS_ON_ONE_BASE {
        tasks.push(enqueue(fleet).await);
    }
    let mut runs = 0;
    for task in tasks {
        fleet.delivered(&task).await;
        runs += fleet.logs(&task).await.matches("ran on the base").count();
    }
    assert!(runs > 0, "no task's log shows a run on the base");
    runs
}
