//! `approve` and `reject`, on a change that needs a person by default.

use longshore_harness::Fleet;

use super::{asking, inbox, settled_for, text};

pub const EDITS_CI: &str =
    "mkdir -p .github/workflows; echo $LONGSHORE_ATTEMPT > .github/workflows/ci.yml; cp ~/prompt told";

#[tokio::test]
async fn an_approval_is_of_one_commit_and_nothing_is_pushed_before_it() {
    let fleet = Fleet::start().await;
    let (lead, task) = (fleet.person("member", "lead").await, settled_for(&fleet, &fleet.cli, EDITS_CI, &[]).await);
    let item = fleet.cli.json(&["inbox"]).await[0].take();
    assert!(item["kind"] == "approval" && text(&item["question"]).contains(".github/workflows/ci.yml"), "{item}");
    let first = text(&item["commit"]);
    assert_eq!(item["commands"][0], format!("longshore approve ls-1 --commit {}", &first[..10]));

    lead.ok(&["answer", &task, "Leave the runner as it is"]).await;
    let second = fleet.settled(&task).await["head"].take();
    lead.refused(&["approve", &task, "--commit", first], 6, &first[..10]).await;
    lead.refused(&["approve", &task, "--commit", "main"], 2, "commit").await;
    assert!(fleet.remote.task_branches().is_empty());

    lead.ok(&["approve", &task, "--commit", &text(&second)[..7].to_uppercase()]).await;
    let branch = fleet.delivered(&task).await;
    assert!(fleet.remote.read(&branch, "told").contains("Leave the runner as it is"));
    lead.refused(&["approve", &task], 6, "already finished").await;
    let entry = fleet.cli.json(&["audit", "--actor", "lead"]).await[0].take();
    assert!(entry["action"] == "approve_task" && text(&entry["detail"]).contains(&text(&second)[..7]), "{entry}");
}

#[tokio::test]
async fn a_rejection_ends_the_task_with_its_reason_and_leaves_nothing_in_the_inbox() {
    let fleet = Fleet::start().await;
    let (cli, task) = (&fleet.cli, settled_for(&fleet, &fleet.cli, EDITS_CI, &[]).await);
    cli.refused(&["reject", &task], 2, "--reason").await;
    cli.refused(&["reject", &task, "--reason", " "], 2, "reason").await;

    let rejected = cli.json(&["reject", &task, "--reason", "- not on a Friday"]).await;
    assert!(rejected["outcome"] == "rejected" && text(&rejected["reason"]).contains("not on a Friday"), "{rejected}");
    assert!(fleet.remote.task_branches().is_empty() && inbox(cli, &["--all"]).await.is_empty());
    assert!(cli.ok(&["task", "diff", &task]).await.contains("ci.yml"));
    let audit = cli.ok(&["audit", "--task", &task]).await;
    assert!(audit.contains("reject_task") && !audit.contains("Friday"), "{audit}");
}

#[tokio::test]
async fn of_an_approval_and_a_rejection_that_race_the_first_stands() {
    let fleet = Fleet::start().await;
    let task = settled_for(&fleet, &fleet.cli, EDITS_CI, &[]).await;
    let (yes, no) = (["approve", &task], ["reject", &task, "--reason", "No"]);
    let (approved, rejected) = tokio::join!(fleet.cli.run(&yes), fleet.cli.run(&no));
    let outcome = match (approved.code, rejected.code) {
        (0, 6) => "delivered",
        (6, 0) => "rejected",
        _ => panic!("{approved:?} {rejected:?}"),
    };
    fleet.finished(&task, outcome).await;
}

#[tokio::test]
async fn only_what_waits_for_an_approval_takes_one() {
    let fleet = Fleet::start().await;
    let (question, change) = (asking(&fleet, "Which?").await, settled_for(&fleet, &fleet.cli, EDITS_CI, &[]).await);
    fleet.cli.refused(&["approve", &question], 6, "no approval").await;
    fleet.person("viewer", "guest").await.refused(&["approve", &change], 5, "needs member").await;

    let both = fleet.cli.run(&["--json", "approve", &question, &change]).await;
    assert_eq!((both.code, both.json()[0]["number"].to_string()), (6, change.clone()));
    fleet.delivered(&change).await;
    assert_eq!(inbox(&fleet.cli, &[]).await, ["1 question"]);
}
