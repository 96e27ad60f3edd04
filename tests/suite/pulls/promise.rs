//! Promise 6: a task has at most one open pull request, and no person's commit is overwritten or brought back.

use longshore_harness::{
    Fleet, eventually,
    forge::{Change, Ci, User},
};

use super::{Desk, Forge, WORKS};

on_every_forge!(
    a_control_plane_killed_between_opening_and_recording_opens_no_second,
    somebody_elses_pull_request_from_the_branch_is_not_taken_over,
    a_persons_commit_outlasts_a_repair_and_one_that_they_removed_stays_out,
);

/// Holds up any transaction that would record a pull request, for as long as the session that ran this lasts.
const HOLD: &str = "
    SELECT pg_advisory_lock(6);
    CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(6); RETURN NEW; END';
    CREATE TRIGGER hold BEFORE UPDATE ON tasks FOR EACH ROW WHEN (NEW.machine#>>'{pull,opened}' IS NOT NULL)
        EXECUTE FUNCTION hold()";

async fn a_control_plane_killed_between_opening_and_recording_opens_no_second(forge: Forge) {
    let fleet = Fleet::start().server_args(&["--forge-poll", "1s", "--lease-time", "10s"]);
    let mut desk = Desk::with(forge, fleet, &[]).await;
    let db = desk.fleet.postgres.client().await;
    db.batch_execute(HOLD).await.unwrap();
    let task = desk.enqueue(WORKS).await;
    let pull = eventually("a pull request", async || desk.forge.pulls(&desk.repo).await.pop()).await;
    let unrecorded = desk.fleet.task(&task).await;
    assert!(unrecorded["pull_request"].is_null() && unrecorded["state"] == "waiting", "{unrecorded}");
    desk.fleet.server.kill();
    db.batch_execute("SELECT pg_advisory_unlock(6); DROP TRIGGER hold ON tasks").await.unwrap();

    // The forge would refuse a second one into the same base, so only Longshore's own look can prevent this one.
    desk.person().await.push("release", &[("release.txt", "1\n")]).await;
    desk.change(&pull, Change::Base("release")).await;
    desk.fleet.restart_server().await;
    assert_eq!(desk.rests(&task, 2).await.number, pull.number);
    assert_eq!(desk.forge.pulls(&desk.repo).await.len(), 1);
    assert_eq!(desk.fleet.task(&task).await["base_branch"], "release");
}

async fn somebody_elses_pull_request_from_the_branch_is_not_taken_over(forge: Forge) {
    let desk = Desk::new(forge).await;
    let Desk { fleet, forge, repo } = &desk;
    let db = fleet.postgres.client().await;
    let pause = "INSERT INTO pauses (what, project, repo, at_once, paused_by) VALUES ('outbox', '', '', false, 'test')";
    db.batch_execute(pause).await.unwrap();
    let task = desk.enqueue(WORKS).await;
    let pushed = desk.says(&task, "being opened").await;
    let theirs = forge.open_pull(repo, User::Writer, repo, pushed["branch"].as_str().unwrap()).await;
    db.batch_execute("DELETE FROM pauses").await.unwrap();

    let asked = fleet.settled(&task).await;
    assert!(asked["state"] == "needs_input" && asked["reason"].to_string().contains("not the task's"), "{asked}");
    assert!(asked["pull_request"].is_null());
    forge.change(repo, theirs, Change::Close).await;
    assert_ne!(desk.rests(&task, 1).await.number, theirs);
    assert_eq!(desk.open_pulls().await, 1);
}

async fn a_persons_commit_outlasts_a_repair_and_one_that_they_removed_stays_out(forge: Forge) {
    let desk = Desk::new(forge).await;
    let (person, gate) = (desk.person().await, desk.fleet.gate("repair"));
    let (task, pull) = desk.open(&format!("[ $LONGSHORE_ATTEMPT = 1 ] || {}\n{WORKS}", gate.wait())).await;
    let branch = &pull.head_branch;
    desk.ci(&pull.head, Ci::Failed).await;
    desk.says(&task, "stage author is running").await;
    person.push(branch, &[("extra.txt", "by hand\n")]).await;
    gate.open();
    desk.rests(&task, 3).await;
    assert_eq!(person.read(branch, "extra.txt").await, "by hand");
    assert_eq!(person.read(branch, "work-1.txt").await, "attempt 1\nattempt 2");

    let rewritten = person.force_push(branch, &[("anew.txt", "by hand\n")]).await;
    desk.fleet.task_when(&task, |task| task["state"] == "needs_input").await;
    desk.fleet.cli.ok(&["answer", &task, "Take it as it is"]).await;
    assert_eq!(desk.rests(&task, 4).await.head, rewritten);
    assert_eq!(desk.forge.pulls(&desk.repo).await.len(), 1);
}
