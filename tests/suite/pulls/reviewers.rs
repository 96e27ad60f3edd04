//! Reviews that come close together, and what their writers get back.

use longshore_harness::{
    eventually,
    forge::{Ci, User, Verdict},
};

use super::{Desk, Forge, WORKS};

on_every_forge!(
    a_second_request_for_changes_does_not_withdraw_the_first,
    each_of_two_repairs_in_a_row_is_answered,
    auto_merge_waits_for_a_reviewer_who_is_asked_again,
);

const ANSWERS: &str =
    r#"echo "{\"status\": \"done\", \"summary\": \"Answer $LONGSHORE_ATTEMPT\"}" > $LONGSHORE_REPORT"#;

async fn a_second_request_for_changes_does_not_withdraw_the_first(forge: Forge) {
    let desk = Desk::new(forge).await;
    let (task, pull) = desk.open(WORKS).await;
    desk.fleet.cli.ok(&["task", "pause", &task]).await;
    for remark in ["Rename it", "And test it"] {
        let on = [("work-1.txt", 1, remark)];
        desk.forge.review(&desk.repo, pull.number, User::Writer, Verdict::RequestChanges, "No", &on).await;
    }
    desk.fleet.cli.ok(&["task", "resume", &task]).await;
    desk.rests(&task, 2).await;
    let logs = desk.fleet.logs(&task).await;
    assert!(logs.contains("Rename it") && logs.contains("And test it"), "{logs}");
}

async fn each_of_two_repairs_in_a_row_is_answered(forge: Forge) {
    let desk = Desk::new(forge).await;
    let (Desk { forge, repo, .. }, gate) = (&desk, desk.fleet.gate("repair"));
    let (task, pull) = desk.open(&format!("[ $LONGSHORE_ATTEMPT = 1 ] || {}\n{WORKS}\n{ANSWERS}", gate.wait())).await;
    forge.review(repo, pull.number, User::Writer, Verdict::Comment, "", &[("work-1.txt", 1, "Why?")]).await;
    desk.says(&task, "stage author is running").await;
    forge.review(repo, pull.number, User::Owner, Verdict::Comment, "", &[("work-1.txt", 1, "How?")]).await;
    // A review that is first seen after the push would be of an earlier commit.
    let db = desk.fleet.postgres.client().await;
    let looks = "SELECT looks FROM pull_requests";
    let before: i64 = db.query_one(looks, &[]).await.unwrap().get(0);
    eventually("a whole look", async || {
        db.execute("UPDATE pull_requests SET due_at = now()", &[]).await.unwrap();
        (db.query_one(looks, &[]).await.unwrap().get::<_, i64>(0) > before + 1).then_some(())
    })
    .await;
    gate.open();
    let said = eventually("the last answer", async || {
        Some(forge.said(repo, pull.number).await).filter(|said| said.iter().any(|it| it.body.contains("Answer 3")))
    })
    .await;
    assert_eq!(said.iter().filter(|it| it.body.contains("Answer 2")).count(), 1, "{said:#?}");
}

async fn auto_merge_waits_for_a_reviewer_who_is_asked_again(forge: Forge) {
    let desk = Desk::new(forge).await;
    let Desk { forge, repo, .. } = &desk;
    let (task, pull) = desk.open(&format!("echo a > a.txt\n{ANSWERS}")).await;
    desk.ci(&pull.head, Ci::Passed).await;
    forge.review(repo, pull.number, User::Writer, Verdict::Comment, "", &[("a.txt", 1, "This drops the table")]).await;
    desk.set(&["--auto-merge"]).await;
    desk.pull_when(pull.number, |pull| pull.requested_reviewers == [User::Writer]).await;
    desk.says(&task, "review is requested again").await;
    forge.review(repo, pull.number, User::Writer, Verdict::Approve, "", &[]).await;
    desk.ends(&task, "merged").await;
}
