//! How soon a webhook starts a repair, and what quiet pull requests cost, on the fake GitHub with default timers.

use std::time::{Duration, Instant, SystemTime};

use longshore_harness::{
    Fleet, eventually,
    forge::{Ci, GitHub, Protection, TestForge, User},
    hosting::Exchange,
    own_address,
};

use crate::{
    figures::{Figures, percentile_ms},
    hop::noted,
};

const WARM_UP: usize = 2;
const REPAIRS: usize = 20;
const PULLS: usize = 500;
const POLLS: usize = 3;
const SECRET: &str = "a-dummy-webhook-secret";
/// Opening the pull requests this fast takes more than GitHub or the default budget allows.
const AMPLE: u64 = 10_000_000;

const AGENT: &str = "date +start-$LONGSHORE_ATTEMPT=%s%N; echo $LONGSHORE_ATTEMPT >> work-$LONGSHORE_TASK.txt";

struct Scene {
    fleet: Fleet,
    github: GitHub,
    repo: String,
}

pub async fn measure(figures: &mut Figures) {
    repairs(&Scene::start().await, figures).await;
    quiet(&Scene::start().await, figures).await;
}

async fn repairs(scene: &Scene, figures: &mut Figures) {
    let mut samples = Vec::new();
    for _ in 0..WARM_UP + REPAIRS {
        let task = scene.enqueue().await;
        scene.at_rest().await;
        samples.push(scene.fail_and_repair(&task).await);
        scene.at_rest().await;
    }
    let samples = &mut samples[WARM_UP..];
    figures.show("webhook of a failed check to the repair's start, median", percentile_ms(samples, 50), "ms");
    figures.at_most("  slowest of 20", samples.iter().max().unwrap().as_secs_f64() * 1e3, "ms", 1000.0);
}

async fn quiet(scene: &Scene, figures: &mut Figures) {
    let Scene { github, repo, .. } = scene;
    let mut tasks = Vec::new();
    // In steps, so that no wait is long.
    while tasks.len() < PULLS {
        for _ in 0..20 {
            tasks.push(scene.enqueue().await);
        }
        scene.at_rest().await;
        for pull in &github.pulls(repo).await[tasks.len() - 20..] {
            github.report(repo, &pull.head, "test", Ci::Passed, "").await;
        }
    }
    assert_eq!(github.pulls(repo).await.iter().filter(|pull| pull.open).count(), PULLS);
    // A poll looks once more at each pull request that has changed since the one before.
    scene.next_poll().await;
    scene.next_poll().await;
    scene.at_rest().await;

    let began = scene.next_poll().await;
    github.with(|host, _| host.commit(User::Owner.login(), repo, "main", &[("other.txt", "The base moves.\n")]));
    let mut ended = began;
    for _ in 0..POLLS {
        ended = scene.next_poll().await;
    }
    let requests = github.exchanges_since(began).iter().filter(|exchange| exchange.at < ended).count();
    let seconds = (ended - began).as_secs_f64();
    figures.show("500 quiet pull requests, requests a poll, 304s included", requests as f64 / POLLS as f64, "");
    figures.show("  time between polls", seconds / POLLS as f64, "s");
    figures.at_most("  requests an hour", requests as f64 * 3600.0 / seconds, "", 1000.0);

    // The poll that has just begun is past the first pull request, which makes this the longest wait.
    github.set_muted(true);
    let noticed = scene.fail_and_repair(&tasks[0]).await;
    figures.at_most("  failed check with no webhook to the repair's start", noticed.as_secs_f64(), "s", 120.0);
}

impl Scene {
    async fn start() -> Self {
        let (github, listener) = (GitHub::start().await, own_address().to_string());
        let fleet = Fleet::start().durable().server_args(&["--http-listen", &listener]).await;
        let repo = github.create_repo("site").await;
        github.protect(&repo, "main", Protection { checks: vec!["test"], approvals: 1, up_to_date: false }).await;
        github.with(|_, api| api.limits.hourly = AMPLE);
        github.add_webhook(&repo, &format!("http://{listener}/webhooks/hub"), SECRET).await;
        for (name, value) in [("token", github.token(User::Longshore)), ("hook", SECRET.into())] {
            assert_eq!(fleet.cli.run_with_input(&["secret", "set", name], value.as_bytes()).await.code, 0);
        }
        let (site, url, budget) = (github.url(), github.git_url(&repo), AMPLE.to_string());
        let secrets = ["--token-secret", "token", "--webhook-secret", "hook", "--requests-per-hour", &budget];
        fleet.cli.ok(&[&["connection", "add", "hub", "--kind", "github", "--url", &site], &secrets[..]].concat()).await;
        fleet.cli.ok(&["agent", "add", "clock", "--kind", "command", "--command", AGENT]).await;
        fleet.cli.ok(&["repo", "add", "site", "--url", &url, "--forge", "hub", "--agent", "clock"]).await;
        Self { fleet, github, repo }
    }

    async fn enqueue(&self) -> String {
        self.fleet.cli.json(&["enqueue", "--repo", "site", "--brief", "Note the time"]).await["number"].to_string()
    }

    /// Until every task waits on its pull request, and no look at one is owed, under way or set for later.
    async fn at_rest(&self) {
        let sql = "SELECT NOT EXISTS (SELECT FROM tasks WHERE state <> 'pr_open')
                      AND NOT EXISTS (SELECT FROM outbox WHERE kind = 'reconcile_pull_request' AND state <> 'delivered')
                      AND NOT EXISTS (SELECT FROM pull_requests WHERE least(due_at, claimed_until) IS NOT NULL)";
        let db = self.fleet.postgres.client().await;
        eventually("rest", async || db.query_one(sql, &[]).await.unwrap().get::<_, bool>(0).then_some(())).await;
    }

    /// When the next poll asked about the first pull request.
    async fn next_poll(&self) -> Instant {
        let now = Instant::now();
        let polls = |it: &Exchange| it.request.body["query"].as_str().is_some_and(|query| query.contains("number: 1)"));
        eventually("a poll", async || self.github.exchanges_since(now).into_iter().find(polls)).await.at
    }

    /// From just before the check fails on the forge to the first command of the author's next attempt.
    async fn fail_and_repair(&self, task: &str) -> Duration {
        let head = self.fleet.task(task).await["head"].as_str().unwrap().to_owned();
        let began = SystemTime::now();
        self.github.report(&self.repo, &head, "test", Ci::Failed, "error: no such table\n").await;
        self.fleet.logged(task, "start-2=").await;
        noted(&self.fleet.logs(task).await, "start-2").duration_since(began).unwrap()
    }
}
