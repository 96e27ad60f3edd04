//! `artifact purge`.

use longshore_harness::{Fleet, Seaweed};

use super::{
    NOISY, assert_whole, noisy_task,
    objects::{BUCKET, moved, near},
    until_none,
};

async fn kinds(fleet: &Fleet, task: &str) -> Vec<String> {
    let listed = fleet.cli.json(&["artifact", "list", task]).await;
    let mut kinds: Vec<_> = listed.as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap().into()).collect();
    kinds.sort();
    kinds
}

#[tokio::test]
async fn an_admin_deletes_a_part_and_then_all_of_a_kept_task() {
    let fleet = Fleet::start().await;
    let task = noisy_task(&fleet).await;
    fleet.cli.ok(&["task", "keep", &task]).await;
    let purge = ["artifact", "purge", &task, "--yes"];
    fleet.cli.refused(&purge[..3], 2, "needs confirming").await;
    fleet.person("member", "ann").await.refused(&purge, 5, "needs admin").await;
    fleet.cli.refused(&[&purge[..], &["--attempt", "9"]].concat(), 3, "no attempt 9").await;
    fleet.cli.ok(&[&purge[..], &["--attempt", "2"]].concat()).await;
    assert_whole(&fleet, &task).await;

    assert_eq!(fleet.cli.json(&[&purge[..], &["FILE"]].concat()).await["artifacts"], 1);
    assert_eq!(kinds(&fleet, &task).await, ["brief", "bundle", "diff", "prompt"]);
    fleet.cli.ok(&purge).await;

    assert_eq!(kinds(&fleet, &task).await, ["brief"]);
    fleet.cli.refused(&["task", "logs", &task], 3, "a purge removed the log").await;
    fleet.cli.refused(&["artifact", "get", &task, "diff"], 3, "a purge removed its artifacts").await;
    assert!(fleet.finished(&task, "delivered").await["head"].is_string());
    let audited = fleet.cli.json(&["audit", "--task", &task]).await[0].take();
    assert_eq!([&audited["action"], &audited["detail"]], ["purge_artifacts", "everything"]);
    for table in ["blobs", "blob_parts", "log_chunks"] {
        until_none(&fleet, table).await;
    }
}

#[tokio::test]
async fn a_purge_takes_an_agents_questions_out_of_the_task() {
    let fleet = Fleet::start().await;
    let ask = r#"echo '{"status": "blocked", "question": "Is it 'hunter$LONGSHORE_ATTEMPT'?"}' > $LONGSHORE_REPORT"#;
    let task = fleet.enqueue(ask).await;
    fleet.settled(&task).await;
    fleet.cli.ok(&["answer", &task, "No"]).await;
    fleet.settled(&task).await;
    fleet.cli.ok(&["task", "cancel", &task, "--yes"]).await;
    let db = fleet.postgres.client().await;
    let stored = async || db.query_one("SELECT machine::text FROM tasks", &[]).await.unwrap().get::<_, String>(0);
    assert!(stored().await.contains("hunter1"));

    fleet.cli.ok(&["artifact", "purge", &task, "--yes"]).await;
    let stored = stored().await;
    assert!(!stored.contains("hunter"), "{stored}");
}

#[tokio::test]
async fn a_task_can_be_resumed_until_its_work_is_purged() {
    let fleet = Fleet::start().await;
    let gate = fleet.gate("run");
    fleet.set_repo(&["--check", "never=test ! -e a"]).await;
    let task = fleet.enqueue_with(&format!("{}; date +%N >> a", gate.wait()), &["--max-repairs", "0"]).await;
    let purge = async |kind| fleet.cli.ok(&["artifact", "purge", &task, kind, "--yes"]).await;
    fleet.cli.refused(&["artifact", "purge", &task, "--yes"], 6, "has not finished").await;
    gate.open();
    fleet.finished(&task, "check_failed").await;

    purge("log").await;
    fleet.cli.ok(&["task", "resume", &task]).await;
    fleet.finished(&task, "check_failed").await;
    assert!(fleet.logs(&task).await.contains("a purge removed this log"));

    assert!(purge("bundle").await.contains("cannot be resumed"));
    assert!(fleet.task(&task).await["head"].is_null());
    fleet.cli.refused(&["task", "resume", &task], 6, "nothing to resume").await;
}

#[tokio::test]
#[ignore = "needs SeaweedFS"]
async fn the_bytes_also_leave_the_object_store() {
    let s3 = Seaweed::start().await;
    let fleet = near(&s3).server_args(BUCKET).await;
    let task = fleet.enqueue(&format!("{NOISY}; seq 1200000")).await;
    fleet.delivered(&task).await;
    moved(&fleet).await;
    assert!(s3.keys("bytes").await.len() > 1);

    fleet.cli.ok(&["artifact", "purge", &task, "--yes"]).await;
    until_none(&fleet, "objects").await;
    assert_eq!(s3.keys("bytes").await.len(), 1);
}
