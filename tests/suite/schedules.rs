//! Schedules. Time passes by moving a slot into the past; the rules' tests have the clock changes.

use jiff::{SignedDuration, Timestamp};
use longshore_harness::{Cli, Fleet, Webhook, eventually};
use serde_json::{Value, json};

use crate::outbox::drained;

const ADD: [&str; 7] = ["schedule", "add", "tidy", "--repo", "app", "--brief", "Tidy up\n\n```sh\ntouch tidy\n```"];

async fn add(cli: &Cli, flags: &[&str]) {
    cli.ok(&[&ADD[..], flags].concat()).await;
}

async fn shown(fleet: &Fleet) -> Value {
    fleet.cli.json(&["schedule", "get", "tidy"]).await
}

/// Changes its row, and gives the schedule once it has fired.
async fn fired_after(fleet: &Fleet, change: &str) -> Value {
    let before = shown(fleet).await;
    fleet.postgres.client().await.batch_execute(&format!("UPDATE schedules SET {change}")).await.unwrap();
    eventually("a firing", async || Some(shown(fleet).await).filter(|now| now["last"] != before["last"])).await
}

async fn fired(fleet: &Fleet) -> Value {
    fired_after(fleet, "next_at = now()").await["last"].take()
}

async fn runs(fleet: &Fleet) -> usize {
    fleet.cli.json(&["task", "list", "--tag", "schedule:tidy"]).await.as_array().unwrap().len()
}

fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

#[tokio::test]
async fn replicas_fire_a_slot_once_missed_slots_collapse_and_no_run_overlaps_the_last() {
    let fleet = Fleet::start().workers(0).replicas(3).await;
    add(&fleet.cli, &["--every", "1h"]).await;
    let first = time(&shown(&fleet).await["next_at"]);
    let schedule = fired_after(&fleet, "next_at = next_at - interval '100 hours 30 minutes'").await;
    assert_eq!((&schedule["last"]["result"], &schedule["last"]["task"]), (&json!("started"), &json!(1)));
    assert_eq!(time(&schedule["next_at"]), first - SignedDuration::from_mins(30));

    // As a replica leaves it that dies between the enqueue and its record.
    let slot = first - SignedDuration::from_mins(100 * 60 + 30);
    let again =
        fired_after(&fleet, &format!("next_at = '{slot}', claim = gen_random_uuid(), claimed_until = now()")).await;
    assert_eq!((&again["last"]["result"], &again["last"]["task"]), (&json!("started"), &json!(1)));

    assert_eq!(fired(&fleet).await["reason"], "ls-1 has not finished");
    fleet.cli.refused(&["schedule", "run", "tidy"], 6, "ls-1, an earlier run").await;
    fleet.cli.ok(&["task", "cancel", "1"]).await;
    fleet.cli.ok(&["task", "retry", "1"]).await;
    assert_eq!(fired(&fleet).await["reason"], "ls-2 has not finished");
    assert!(fleet.cli.ok(&["schedule", "list"]).await.contains("skipped: ls-2 has not finished"));
    fleet.cli.ok(&["task", "cancel", "2"]).await;

    let at_once = (0..4).map(|_| fleet.cli.run(&["schedule", "run", "tidy"]));
    let started = futures::future::join_all(at_once).await.iter().filter(|run| run.code == 0).count();
    assert_eq!((started, runs(&fleet).await), (1, 3));
}

#[tokio::test]
async fn a_schedule_fires_by_itself_and_is_changed_disabled_and_run_by_hand() {
    let fleet = Fleet::start().await;
    let cli = &fleet.cli;
    add(cli, &["--every", "1s", "--tag", "chore"]).await;
    eventually("a second run", async || (runs(&fleet).await >= 2).then_some(())).await;
    assert_eq!(cli.json(&["schedule", "disable", "tidy"]).await["next_at"], json!(null));
    assert_eq!(fleet.finished("1", "delivered").await["tags"], json!(["chore", "schedule:tidy"]));

    cli.ok(&["schedule", "set", "tidy", "--daily-at", "9:05", "--weekdays", "Sat-sun", "--tz", "asia/kolkata"]).await;
    let dev = fleet.person("member", "dev").await;
    let run = eventually("a run by hand", async || {
        Some(dev.run(&["--json", "schedule", "run", "tidy"]).await).filter(|it| it.code == 0)
    })
    .await;
    assert_eq!(run.json()["submitter"], "dev");
    dev.refused(&["schedule", "enable", "tidy"], 5, "needs admin").await;
    let enabled = cli.json(&["schedule", "enable", "tidy"]).await;
    assert_eq!(enabled["timetable"], "sat,sun at 09:05 Asia/Kolkata");
    let next = time(&enabled["next_at"]).strftime("%a %H:%M").to_string();
    assert!(["Sat 03:35", "Sun 03:35"].contains(&next.as_str()), "{enabled}");

    cli.ok(&["schedule", "set", "tidy", "--every", "1d"]).await;
    let next = shown(&fleet).await["next_at"].take();
    cli.ok(&["schedule", "set", "tidy", "--brief", "Something else"]).await;
    assert_eq!(shown(&fleet).await["next_at"], next);
    let exported = cli.ok(&["export", "schedule"]).await;
    assert!(cli.run_with_input(&["apply", "-f", "-"], exported.as_bytes()).await.stdout.contains("nchanged"));
    cli.refused(&["schedule", "set", "tidy", "--tz", "Mars/Olympus"], 2, "no time zone named \"Mars/Olympus\"").await;
    cli.refused(&["repo", "remove", "app", "--yes"], 6, "in use by schedule tidy").await;
    cli.ok(&["schedule", "remove", "tidy", "--yes"]).await;
    assert_eq!(cli.json(&["schedule", "list"]).await, json!([]));
}

#[tokio::test]
async fn a_schedule_does_no_more_than_its_owner_may_and_says_why_it_started_nothing() {
    let fleet = Fleet::start().workers(0).await;
    let (cli, former) = (&fleet.cli, fleet.person("admin", "former").await);
    let refusal = async |cause: &str| {
        let last = fired(&fleet).await;
        assert!(last["result"] == "refused" && last["reason"].as_str().unwrap().contains(cause), "{last}");
    };
    add(&former, &["--cron", "0 0 29 2 *"]).await;
    cli.ok(&["user", "revoke", "former"]).await;
    fleet.person("admin", "former").await;
    refusal("its owner former was revoked").await;
    assert!(cli.run(&["doctor"]).await.stdout.contains("the schedule tidy started nothing"));
    let inbox = cli.ok(&["inbox"]).await;
    assert!(inbox.starts_with("schedule  tidy") && inbox.contains("former was revoked"), "{inbox}");
    assert_eq!(cli.json(&["status"]).await["inbox_mine"], 1);

    cli.ok(&["project", "add", "shop"]).await;
    let clerk = fleet.person_in("member", "clerk", &["shop"]).await;
    assert_eq!(clerk.json(&["schedule", "list"]).await, json!([]));
    assert_eq!(clerk.json(&["inbox", "--all"]).await, json!([]));
    assert!(!clerk.ok(&["export"]).await.contains("Tidy"));
    for verb in ["get", "history", "run"] {
        clerk.refused(&["schedule", verb, "tidy"], 5, "outside the projects").await;
    }
    cli.refused(&["schedule", "set", "tidy", "--owner", "nobody"], 3, "no user named").await;
    cli.ok(&["schedule", "set", "tidy", "--owner", "clerk", "--max-cost", "1"]).await;
    refusal("clerk is not in project default").await;
    fleet.set_repo(&["--project", "shop"]).await;
    refusal("cap on cost cannot hold").await;
    assert_eq!(clerk.json(&["inbox"]).await[0]["title"], "tidy");

    cli.ok(&["schedule", "set", "tidy", "--unset", "max_cost"]).await;
    assert_eq!(fired(&fleet).await["result"], "started");
    assert_eq!(clerk.json(&["task", "get", "1"]).await["submitter"], "clerk");
    assert_eq!(cli.json(&["inbox"]).await, json!([]));
}

#[tokio::test]
async fn a_refused_firing_is_told_of_once_a_day_and_only_in_its_project() {
    let (fleet, hook) = (Fleet::start().workers(0).await, Webhook::start(0).await);
    let cli = &fleet.cli;
    hook.listen(cli).await;
    cli.ok(&["project", "set", "default", "--notify-outside", "ends=finished"]).await;
    add(cli, &["--cron", "0 0 29 2 *", "--max-cost", "1"]).await;
    for _ in 0..2 {
        assert_eq!(fired(&fleet).await["result"], "refused");
    }
    drained(&fleet).await;
    let [(_, told)] = &hook.received()[..] else { panic!("{:?}", hook.received()) };
    assert!(told["type"] == "schedule.refused" && told["data"]["schedule"] == "tidy", "{told}");
    assert!(told["data"]["message"].as_str().unwrap().contains("cap on cost cannot hold"), "{told}");

    cli.ok(&["project", "set", "default", "--notify-outside", "pager=schedule_refused"]).await;
    let yesterday = "UPDATE resources SET updated_at = updated_at - interval '2 days' WHERE kind = 'schedule';
                     UPDATE schedules SET last_at = last_at - interval '1 day'";
    fleet.postgres.client().await.batch_execute(yesterday).await.unwrap();
    fired(&fleet).await;
    eventually("a second notice", async || (hook.received().len() == 2).then_some(())).await;

    cli.ok(&["project", "add", "shop"]).await;
    let (own, other) =
        (fleet.person_in("member", "ana", &["default"]).await, fleet.person_in("member", "bo", &["shop"]).await);
    other.refused(&["outbox", "claim"], 3, "no item is due").await;
    assert!(own.ok(&["outbox", "list"]).await.contains("schedule tidy"));
    let item = own.json(&["outbox", "claim", "--to", "pager"]).await;
    assert!(item["task"].is_null() && item["payload"]["data"]["owner"] == "admin", "{item}");
    let (id, claim) = (item["id"].to_string(), item["claim"].as_str().unwrap());
    own.ok(&["outbox", "fail", &id, "--claim", claim, "--error", "it is down", "--permanent"]).await;
    let letters = cli.ok(&["inbox", "--kind", "dead_letter"]).await;
    assert!(letters.starts_with("dead_letter  tidy") && letters.contains("it is down"), "{letters}");
    for (person, letters) in [(own, 1), (other, 0)] {
        let status = person.json(&["status"]).await;
        assert_eq!((&status["outbox_dead"], &status["inbox"]), (&json!(letters), &json!(2 * letters)));
    }
}
