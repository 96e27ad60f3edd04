//! Where bytes are kept, for how long, and getting them back.

mod backup;
mod diagnosis;
mod objects;
mod purge;
mod retention;
mod sweeps;

use longshore_harness::{Fleet, eventually};

/// Logs a line, and leaves 2.5 MB that do not compress as the artifact `big.bin`, with their hash in the log.
const NOISY: &str =
    r#"echo hello; touch a; cd "$LONGSHORE_ARTIFACTS"; head -c 2500000 /dev/urandom > big.bin; sha256sum big.bin"#;

async fn sql(fleet: &Fleet, statements: &str) {
    fleet.postgres.client().await.batch_execute(statements).await.unwrap();
}

/// How many rows there are in `from`, which is a table and perhaps a condition.
async fn count(fleet: &Fleet, from: &str) -> i64 {
    fleet.postgres.client().await.query_one(&format!("SELECT count(*) FROM {from}"), &[]).await.unwrap().get(0)
}

async fn until_none(fleet: &Fleet, from: &str) {
    eventually(&format!("no rows in {from}"), async || (count(fleet, from).await == 0).then_some(())).await;
}

/// For showing that something does not happen: the background loops keep one pace, and have had their chance once
/// the sweep has come round twice.
async fn let_loops_run(fleet: &Fleet) {
    for _ in 0..2 {
        sql(fleet, "INSERT INTO loose_logs VALUES (gen_random_uuid())").await;
        until_none(fleet, "loose_logs").await;
    }
}

/// A delivered task that ran [`NOISY`].
async fn noisy_task(fleet: &Fleet) -> String {
    let task = fleet.enqueue(NOISY).await;
    fleet.delivered(&task).await;
    task
}

/// Its log and its artifact can both be read, and agree.
async fn assert_whole(fleet: &Fleet, task: &str) {
    let file = fleet.cli.run(&["artifact", "get", task, "file", "big.bin"]).await;
    assert_eq!((file.code, file.bytes.len()), (0, 2_500_000), "{}", file.stderr);
    let log = fleet.logs(task).await;
    assert!(log.contains(&format!("hello\n{}  big.bin\n", longshore_runtime::digest::sha256(&file.bytes))), "{log}");
}
