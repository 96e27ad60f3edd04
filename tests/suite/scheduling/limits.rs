//! `max_running` and `max_concurrent`, on one replica.

use longshore_harness::{Fleet, SimulatedWorker};
use longshore_proto::v1::Hello;
use serde_json::json;

use super::{add_repo, enqueue, explain, finish, numbers, quiet_fleet, worker};

/// A task that finds a slot and room is running by the time that its enqueue is answered.
async fn starts(fleet: &Fleet, repo: &str, flags: &[&str]) -> bool {
    enqueue(&fleet.cli, repo, flags).await["state"] == "running"
}

/// Its first attempt is the sign that dispatch has the worker.
async fn busy_worker(fleet: &Fleet) -> (SimulatedWorker, longshore_proto::v1::Lease) {
    let mut worker = worker(fleet, 10).await;
    enqueue(&fleet.cli, "app", &[]).await;
    let lease = worker.lease().await;
    (worker, lease)
}

#[tokio::test]
async fn a_repos_limit_holds_back_its_own_tasks_and_follows_every_change() {
    let fleet = quiet_fleet(1).await;
    add_repo(&fleet, "lib", &[]).await;
    let (mut worker, first) = busy_worker(&fleet).await;
    fleet.set_repo(&["--max-running", "1"]).await;
    for _ in 2..=5 {
        assert!(!starts(&fleet, "app", &["--priority", "9"]).await, "a task that ran before the limit counts too");
    }
    assert!(starts(&fleet, "lib", &[]).await);
    assert_eq!(worker.lease().await.task_number, 6);

    fleet.set_repo(&["--max-running", "2"]).await;
    let second = worker.lease().await;
    assert_eq!(second.task_number, 2);

    fleet.set_repo(&["--max-running", "1"]).await;
    assert_eq!(explain(&fleet, 3).await["reason"], "repo app has 2 tasks running, and its max_running is 1");
    assert!(finish(&mut worker, &first).await.is_empty());
    assert_eq!(numbers(&finish(&mut worker, &second).await), [3]);

    fleet.set_repo(&["--unset", "max_running"]).await;
    assert_eq!(numbers(&[worker.lease().await, worker.lease().await]), [4, 5]);
}

#[tokio::test]
async fn a_projects_limit_is_shared_by_its_repos_and_a_repos_own_does_not_loosen_it() {
    let fleet = quiet_fleet(1).await;
    fleet.cli.ok(&["project", "add", "shop", "--max-running", "2"]).await;
    add_repo(&fleet, "web", &["--project", "shop", "--max-running", "5"]).await;
    add_repo(&fleet, "till", &["--project", "shop"]).await;
    let (mut worker, _) = busy_worker(&fleet).await;
    assert!(starts(&fleet, "web", &[]).await && starts(&fleet, "till", &[]).await);
    assert!(!starts(&fleet, "web", &[]).await && !starts(&fleet, "till", &[]).await);
    assert!(starts(&fleet, "app", &[]).await);
    assert_eq!(explain(&fleet, 4).await["hint"], "raise it with `longshore project set shop --max-running N`");

    fleet.cli.ok(&["task", "cancel", "3"]).await;
    let mut leases = vec![];
    for _ in 0..4 {
        leases.push(worker.lease().await);
    }
    assert_eq!(numbers(&leases), [2, 3, 6, 4]);
    assert_eq!(fleet.task("5").await["state"], "queued");
}

#[tokio::test]
async fn an_agents_limit_counts_its_own_stages_and_no_check() {
    let fleet = quiet_fleet(1).await;
    fleet.set_repo(&["--check", "test=true"]).await;
    fleet.cli.ok(&["agent", "set", "script", "--max-concurrent", "1"]).await;
    fleet.cli.ok(&["agent", "add", "other", "--kind", "command", "--command", "true"]).await;
    let (mut worker, first) = busy_worker(&fleet).await;
    assert!(!starts(&fleet, "app", &[]).await);
    assert!(starts(&fleet, "app", &["--agent", "other"]).await);
    assert_eq!(worker.lease().await.task_number, 3);
    let explained = explain(&fleet, 2).await;
    assert_eq!(explained["reason"], "agent script has 1 task running, and its max_concurrent is 1");
    assert_eq!(explained["hint"], "raise it with `longshore agent set script --max-concurrent N`");

    let (_, next) = worker.report(worker.authored(&first, &"2".repeat(40)).await).await;
    let stages: Vec<_> = next.iter().map(|lease| (lease.task_number, lease.stage.as_str())).collect();
    assert_eq!(stages, [(1, "check"), (2, "author")]);
}

#[tokio::test]
async fn a_removed_repo_keeps_its_limit_and_a_built_in_agent_loses_its_own() {
    let fleet = quiet_fleet(1).await;
    add_repo(&fleet, "old", &["--max-running", "1"]).await;
    fleet.cli.ok(&["agent", "set", "claude", "--max-concurrent", "1"]).await;
    for (repo, agent) in [("old", "script"), ("old", "script"), ("app", "claude"), ("app", "claude")] {
        enqueue(&fleet.cli, repo, &["--agent", agent]).await;
    }
    fleet.cli.ok(&["--yes", "repo", "remove", "old"]).await;
    let hello = Hello { agents: vec!["command".into(), "claude".into()], ..SimulatedWorker::hello(10, &[]) };
    let mut worker = SimulatedWorker::dial(&fleet.credentials("worker", "sim").await, hello).await.unwrap();
    assert_eq!(numbers(&[worker.lease().await, worker.lease().await]), [1, 3]);
    fleet.cli.ok(&["--yes", "agent", "remove", "claude"]).await;
    assert_eq!(worker.lease().await.task_number, 4);
    assert_eq!(fleet.task("2").await["state"], "queued");
}

#[tokio::test]
async fn a_limit_is_a_whole_number_above_zero_and_only_an_admin_sets_it() {
    let fleet = quiet_fleet(1).await;
    assert_eq!(fleet.cli.run(&["repo", "set", "app", "--max-running", "0"]).await.code, 2);
    let apply = async |most: &str| {
        let file = format!("kind: project\nname: default\nmax_running: {most}\n");
        fleet.cli.run_with_input(&["apply", "-f", "-"], file.as_bytes()).await
    };
    for bad in ["0", "-1", "1.5", "many", "4294967296"] {
        let refused = apply(bad).await;
        assert!(refused.code == 2 && refused.stderr.contains("max_running"), "{bad}: {refused:?}");
    }
    assert_eq!(apply("4294967295").await.code, 0);
    let member = fleet.person("member", "eager").await;
    assert_eq!(member.run(&["project", "set", "default", "--unset", "max_running"]).await.code, 5);
    enqueue(&member, "app", &[]).await;
    let limits = json!([{"name": "max_running of project default", "taken": 0, "limit": u32::MAX}]);
    assert_eq!(explain(&fleet, 1).await["limits"], limits);
}
