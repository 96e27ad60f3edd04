use jiff::Timestamp;
use longshore_harness::{
    Fleet, SimulatedWorker,
    model::{Refusal, USAGE_LIMIT_RESETS_IN},
};
use longshore_proto::v1::{AttemptResult, Failure, FailureKind, Hello};
use serde_json::json;

use super::{Accounts, agents, listed, requests_with, spent};
use crate::secrets;

#[tokio::test]
async fn an_agent_that_sleeps_on_its_limit_is_stopped_and_its_fallback_goes_on_from_its_work() {
    let it = Accounts::start(Fleet::start().replicas(2).await).await;
    it.add_agent("spare", "second", "exit 1", &[]).await;
    it.add_agent("main", "first", "sleep 7200", &["--fallback", "spare"]).await;
    let before = Timestamp::now();
    let number = it.refused("main", Refusal::UsageLimit).await;

    let branch = it.fleet.delivered(&number).await;
    assert_eq!(agents(&it.fleet.task(&number).await), ["main: usage_limit", "spare: done"]);
    let [half, rest, prompt] = ["half.txt", "rest.txt", "prompt.txt"].map(|file| it.fleet.remote.read(&branch, file));
    assert_eq!([half.trim(), rest.trim()], ["main", "spare"]);
    for words in ["over from the agent main", "is at its usage limit", "git diff $LONGSHORE_BASE", "Half is done"] {
        assert!(prompt.contains(words), "{words} is not in {prompt}");
    }
    assert!(it.fleet.cli.ok(&["task", "events", &number]).await.contains("spare takes over from main"));
    let shown = it.fleet.cli.ok(&["task", "get", &number]).await;
    assert!(shown.lines().any(|line| line.starts_with("2 ") && line.contains(" spare ")), "{shown}");

    let until: Timestamp = listed(&it.fleet, "main").await["cooldowns"][0]["until"].as_str().unwrap().parse().unwrap();
    let at = until.as_second() - USAGE_LIMIT_RESETS_IN;
    assert!((before.as_second() - 2..=Timestamp::now().as_second() + 2).contains(&at), "{until}");
    assert_eq!(listed(&it.fleet, "spare").await["cooldowns"], json!([]));
    assert!(it.fleet.cli.ok(&["agent", "list"]).await.contains("usage limit until"));

    let later = it.fleet.finished(&it.enqueue("main").await, "delivered").await;
    assert_eq!((agents(&later), requests_with(&it.model, "first-key")), (vec!["spare: done".into()], 1));
    assert_eq!(it.fleet.cli.json(&["inbox", "--all"]).await, json!([]));
}

#[tokio::test]
async fn agents_that_share_a_key_wait_together_and_say_so_until_a_person_ends_the_cooldown() {
    let mut it = Accounts::start(Fleet::start().await).await;
    // A limit is no success, whatever the program says.
    it.add_agent("main", "first", "exit 0", &[]).await;
    it.add_agent("twin", "first", "exit 1", &[]).await;
    let tasks = [it.refused("main", Refusal::UsageLimit).await, it.enqueue("twin").await];
    it.fleet.restart_server().await;
    it.let_dispatch_pass().await;
    for number in &tasks {
        let task = it.fleet.task(number).await;
        assert!(task["reason"].as_str().unwrap().contains("agent main is at its usage limit until 20"), "{task}");
        assert_eq!((task["state"].as_str(), spent(&it.fleet, number, "retries").await), (Some("queued"), 0));
    }
    assert_eq!(requests_with(&it.model, "first-key"), 1);

    it.model.refuse("first-key", None);
    let member = it.fleet.person("member", "ann").await;
    member.refused(&["agent", "resume", "nobody"], 3, "nobody").await;
    member.refused(&["agent", "resume", "twin", "--worker", "w9"], 3, "no worker").await;
    assert_eq!(member.json(&["agent", "resume", "twin"]).await[0]["cause"], "usage_limit");
    assert_eq!(member.json(&["agent", "resume", "twin"]).await, json!([]));
    for number in &tasks {
        it.fleet.delivered(number).await;
    }
}

#[tokio::test]
async fn a_rate_limit_and_an_overload_end_by_themselves() {
    for (refusal, result) in
        [(Refusal::RateLimit, "main: rate_limit"), (Refusal::Overloaded, "main: model_unavailable")]
    {
        let it = Accounts::start(Fleet::start().await).await;
        it.add_agent("main", "first", "exit 1", &[]).await;
        let number = it.refused("main", refusal).await;
        it.model.refuse("first-key", None);
        let seen = agents(&it.fleet.finished(&number, "delivered").await);
        assert_eq!([&seen[0], &seen[seen.len() - 1]], [result, "main: done"]);
    }
}

#[tokio::test]
async fn a_fallback_that_is_added_during_a_limit_reaches_the_tasks_that_wait() {
    let it = Accounts::start(Fleet::start().await).await;
    it.add_agent("main", "first", "exit 1", &[]).await;
    let tasks = [it.refused("main", Refusal::UsageLimit).await, it.enqueue("main").await];
    it.add_agent("twin", "first", "exit 1", &[]).await;
    it.add_agent("spare", "second", "exit 1", &[]).await;
    let cli = &it.fleet.cli;
    cli.refused(&["agent", "set", "main", "--fallback", "nobody"], 3, "nobody").await;
    cli.refused(&["agent", "set", "main", "--fallback", "spare", "--fallback", "spare"], 2, "named once").await;
    cli.ok(&["agent", "set", "main", "--fallback", "twin", "--fallback", "spare"]).await;
    for number in &tasks {
        assert_eq!(agents(&it.fleet.finished(number, "delivered").await).last().unwrap(), "spare: done");
    }
    assert_eq!(requests_with(&it.model, "first-key"), 1);
    assert!(cli.run(&["agent", "remove", "spare", "--yes"]).await.stderr.contains("agent main"));
}

#[tokio::test]
async fn a_fallback_reaches_an_older_task_although_a_newer_one_met_the_limit() {
    let it = Accounts::start(Fleet::start().await).await;
    let cli = &it.fleet.cli;
    it.add_agent("main", "first", "exit 1", &[]).await;
    it.add_agent("spare", "second", "exit 1", &[]).await;
    cli.ok(&["queue", "pause"]).await;
    let older = it.enqueue("main").await;
    cli.ok(&["task", "pause", &older]).await;
    cli.ok(&["queue", "resume"]).await;
    cli.ok(&["agent", "set", "main", "--fallback", "spare"]).await;
    it.refused("main", Refusal::UsageLimit).await;
    cli.ok(&["task", "resume", &older]).await;
    assert_eq!(agents(&it.fleet.finished(&older, "delivered").await), ["spare: done"]);
}

#[tokio::test]
async fn a_projects_own_secret_is_another_account_than_the_deployments_of_that_name() {
    let it = Accounts::start(Fleet::start().await).await;
    let cli = &it.fleet.cli;
    it.add_agent("main", "first", "exit 1", &[]).await;
    cli.ok(&["project", "add", "billing"]).await;
    cli.ok(&["repo", "add", "ledger", "--project", "billing", "--url", it.fleet.remote.url(), "--agent", "main"]).await;
    secrets::set(&it.fleet, &["first", "--project", "billing"], "billings-key").await;
    it.refused("main", Refusal::UsageLimit).await;
    it.fleet.delivered(&it.fleet.enqueue_with("", &["--repo", "ledger"]).await).await;
    let clerk = it.fleet.person_in("member", "clerk", &["billing"]).await;
    assert_eq!(clerk.json(&["agent", "resume", "main"]).await, json!([]));

    cli.ok(&["agent", "resume", "main"]).await;
    it.model.refuse("first-key", None);
    it.model.refuse("billings-key", Some(Refusal::UsageLimit));
    let held = it.fleet.enqueue_with("", &["--repo", "ledger"]).await;
    it.fleet.task_when(&held, |task| task["attempts"][0]["result"] == "usage_limit").await;
    // The deployment's key may have been refused once more meanwhile, and a new value ends that.
    secrets::set(&it.fleet, &["first"], "newer-key").await;
    it.fleet.delivered(&it.enqueue("main").await).await;
    assert_eq!(requests_with(&it.model, "billings-key"), 2);
}

#[tokio::test]
async fn a_workers_own_login_is_an_account_of_its_own() {
    let fleet = Fleet::start().workers(0).await;
    fleet.cli.ok(&["agent", "add", "plan", "--kind", "claude", "--auth", "login"]).await;
    fleet.cli.ok(&["agent", "add", "metered", "--kind", "claude", "--auth", "api-key"]).await;
    let join = async |name| {
        let agent_versions = [("claude".into(), "2.1.0".into())].into();
        let hello = Hello { agents: vec!["claude".into()], agent_versions, ..SimulatedWorker::hello(4, &[]) };
        SimulatedWorker::dial(&fleet.credentials("worker", name).await, hello).await.unwrap()
    };
    let mut one = join("one").await;
    fleet.enqueue_with("", &["--agent", "claude"]).await;
    let failure = Failure {
        kind: FailureKind::UsageLimit.into(),
        retry_after: Some(prost_types::Duration { seconds: 3600, nanos: 0 }),
        usual_auth: Some("login".into()),
        ..Failure::default()
    };
    let attempt_id = one.lease().await.attempt_id;
    assert!(one.report(AttemptResult { attempt_id, failure: Some(failure), ..AttemptResult::default() }).await.0);

    let held = fleet.enqueue_with("", &["--agent", "plan"]).await;
    fleet.enqueue_with("", &["--agent", "metered"]).await;
    assert_eq!(one.lease().await.task_number, 3);
    assert!(fleet.task(&held).await["reason"].as_str().unwrap().contains("on worker one is at its usage limit"));
    let mut other = join("other").await;
    let mut taken = [other.lease().await.task_number, other.lease().await.task_number];
    taken.sort_unstable();
    assert_eq!(taken, [1, 2]);

    let plan = listed(&fleet, "plan").await;
    assert_eq!(plan["workers"], json!([{"name": "one", "version": "2.1.0"}, {"name": "other", "version": "2.1.0"}]));
    assert_eq!(plan["cooldowns"][0]["worker"], "one");
    assert!(fleet.cli.ok(&["agent", "list"]).await.contains("one, other (2.1.0)"));
    assert_eq!(fleet.cli.json(&["agent", "resume", "plan", "--worker", "other"]).await, json!([]));
}
