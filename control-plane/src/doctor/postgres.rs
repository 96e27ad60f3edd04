//! Whether Postgres keeps what it acknowledges, and can go on doing so.

use std::time::Duration;

use longshore_proto::v1::Finding;

use super::Check;
use crate::{
    serve::CONNECTIONS,
    store::{
        health::{Health, Snapshot},
        migrations::LATEST,
    },
};

const OLD_SNAPSHOT: Duration = Duration::from_secs(10 * 60);
/// The same, for a transaction whose age cannot be seen.
const FAR_BEHIND: i32 = 100_000;

pub fn findings(health: &Health, schema: u32) -> Vec<Finding> {
    let turn_on = |name| format!("run `ALTER SYSTEM SET {name} = on` and `SELECT pg_reload_conf()` in Postgres");
    let fsync = Check("postgres.fsync");
    let pages = Check("postgres.full_page_writes");
    let vacuum = Check("postgres.autovacuum");
    vec![
        match health.fsync {
            true => fsync.ok("fsync is on"),
            false => {
                fsync.failed("fsync is off, so a power cut can lose or damage acknowledged tasks", turn_on("fsync"))
            }
        },
        synchronous_commit(&health.synchronous_commit, turn_on("synchronous_commit")),
        match health.full_page_writes {
            true => pages.ok("full_page_writes is on"),
            false => pages.warning(
                "full_page_writes is off, so a power cut can damage the database unless its storage never tears a page",
                turn_on("full_page_writes"),
            ),
        },
        writable(health),
        match health.autovacuum {
            true => vacuum.ok("autovacuum is on"),
            false => vacuum.warning(
                "autovacuum or track_counts is off, so the queue slows down and removed bytes free no space",
                turn_on("autovacuum"),
            ),
        },
        snapshot(health.oldest_snapshot.as_ref()),
        connections(health),
        version(schema),
    ]
}

fn synchronous_commit(value: &str, hint: String) -> Finding {
    let check = Check("postgres.synchronous_commit");
    match value {
        "off" => check.warning(
            "synchronous_commit is off; Longshore raises it to on for its own connections, so its commits are durable",
            hint,
        ),
        _ => check.ok(format!("synchronous_commit is {value}")),
    }
}

fn writable(health: &Health) -> Finding {
    let check = Check("postgres.writable");
    match (health.standby, health.read_only) {
        (true, _) => {
            check.failed("the database is a standby", "point --database-url at the primary, or promote this one")
        }
        (_, true) => check.failed("the database is read-only", "turn default_transaction_read_only off"),
        _ => check.ok("the database takes writes"),
    }
}

fn snapshot(oldest: Option<&Snapshot>) -> Finding {
    let check = Check("postgres.snapshots");
    let (pid, since) = match oldest {
        Some(&Snapshot { pid, age: Some(age), .. }) if age >= OLD_SNAPSHOT => {
            (pid, humantime::format_duration(age).to_string())
        }
        Some(&Snapshot { pid, behind, .. }) if behind >= FAR_BEHIND => (pid, format!("{behind} transactions")),
        _ => return check.ok("no old transaction holds vacuum back"),
    };
    check.warning(
        format!("a transaction has been open for {since}, which holds vacuum back and slows the queue"),
        format!("unless it is a backup, end it with `SELECT pg_terminate_backend({pid})`"),
    )
}

fn connections(health: &Health) -> Finding {
    let check = Check("postgres.connections");
    let used = format!("{} of {} connections are in use", health.connections, health.most_connections);
    if health.most_connections - health.connections > CONNECTIONS as i64 {
        return check.ok(used);
    }
    check.warning(format!("{used}, and one busy replica can take {CONNECTIONS} more"), "raise max_connections")
}

fn version(schema: u32) -> Finding {
    let check = Check("postgres.schema");
    let mismatch = format!("the schema is at version {schema}, and this replica knows {LATEST}");
    match schema.cmp(&LATEST) {
        std::cmp::Ordering::Equal => check.ok(format!("the schema is at version {schema}")),
        std::cmp::Ordering::Less => check.failed(mismatch, "run `longshore server migrate`"),
        std::cmp::Ordering::Greater => check.warning(mismatch, "upgrade this replica"),
    }
}

#[cfg(test)]
mod tests {
    use longshore_proto::v1::Level;

    use super::*;

    #[test]
    fn a_snapshot_is_old_by_the_clock_or_by_the_transactions_since() {
        let level = |seconds: Option<u64>, behind| {
            snapshot(Some(&Snapshot { pid: 7, age: seconds.map(Duration::from_secs), behind })).level()
        };
        assert_eq!([level(Some(599), 10), level(None, 10)], [Level::Ok; 2]);
        assert_eq!([level(Some(600), 10), level(None, 100_000)], [Level::Warning; 2]);
    }
}
