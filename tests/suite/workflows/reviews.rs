//! The `reviewed` workflow, and who reviews.

use longshore_harness::{Fleet, model::Reply};
use serde_json::json;

use super::{APPROVES, by_stage, cast, file, prompt, reason, reports};
use crate::{
    delivery::attempts,
    lab::{AGENTS, KEYS, Lab, does},
};

async fn reviewed(fleet: &Fleet, author: &str, reviewer: &str, flags: &[&str]) -> String {
    let script = by_stage(&[("author", author), ("review", reviewer)]);
    fleet.enqueue_with(&script, &[&["--reviewer", "script"], flags].concat()).await
}

#[tokio::test]
async fn work_is_reviewed_unless_a_command_wrote_it_and_no_reviewer_is_set() {
    let fleet = Fleet::start().workers(0).await;
    let cli = &fleet.cli;
    let stages = async |flags: &[&str]| {
        cast(&cli.json(&[&["enqueue", "--dry-run", "--brief", "x"], flags].concat()).await["stages"])
    };
    assert_eq!(stages(&[]).await, "author:script check publish");
    assert_eq!(stages(&["--workflow", "reviewed"]).await, "author:script check review:script publish");
    assert_eq!(stages(&["--agent", "codex", "--model", "m"]).await, "author:codex:m check review:codex:m publish");
    assert_eq!(stages(&["--model", "m", "--reviewer", "codex"]).await, "author:script:m check review:codex publish");

    for (layer, reviewer) in [(&[][..], "claude"), (&["--project", "default"], "codex"), (&["--repo", "app"], "script")]
    {
        cli.ok(&[&["config", "set", "reviewer", reviewer], layer].concat()).await;
        assert_eq!(stages(&[]).await, format!("author:script check review:{reviewer} publish"));
    }
    assert_eq!(stages(&["--workflow", "quick"]).await, "author:script check publish");
    cli.refused(&["enqueue", "--brief", "x", "--workflow", "quick", "--reviewer", "codex"], 2, "no review").await;
    cli.refused(&["enqueue", "--brief", "x", "--reviewer", "nobody"], 3, "no agent named \"nobody\"").await;
    cli.refused(&["config", "set", "reviewer", "nobody"], 3, "no agent named \"nobody\"").await;
}

#[tokio::test]
async fn a_reviewer_sees_the_diff_and_its_edits_are_discarded() {
    let fleet = Fleet::start().await;
    let meddles = format!(
        "grep -qx '+the answer is 42' \"$HOME/prompt\"\necho mine > work; touch extra; git add .; git commit -qm Mine\n{APPROVES}"
    );
    let number = reviewed(&fleet, "echo the answer is $((6 * 7)) > work", &meddles, &[]).await;
    let task = fleet.finished(&number, "delivered").await;
    let branch = task["branch"].as_str().unwrap();
    assert_eq!(attempts(&task), ["author: done", "review: approved", "publish: pushed"]);
    assert_eq!(fleet.remote.files(branch), ["README.md", "work"]);
    assert_eq!(fleet.remote.read(branch, "work"), "the answer is 42");
    assert_eq!(task["review"]["commit"], fleet.remote.git(&["rev-parse", branch]));
    assert!(!reason(&task).contains("not reviewed"), "{task:#}");

    let unreviewed = fleet.finished(&fleet.enqueue("touch work").await, "delivered").await;
    assert!(reason(&unreviewed).contains("not reviewed") && unreviewed["review"].is_null(), "{unreviewed:#}");
}

#[tokio::test]
async fn findings_go_back_to_the_author_and_the_reviewer_never_sees_work_that_failed() {
    let fleet = Fleet::start().await;
    fleet.set_repo(&["--check", "odd=! grep -q '[13]' round"]).await;
    let finding = json!({"title": "Round two is too few", "blocking": true, "path": "round", "body": "Go on to four"});
    let rejects = reports(&json!({"verdict": "reject", "findings": [finding]}));
    let review = format!("if grep -q 4 round; then\n{APPROVES}\nelse\n{rejects}\nfi");
    let number = reviewed(&fleet, "echo $LONGSHORE_ATTEMPT > round", &review, &[]).await;

    let task = fleet.finished(&number, "delivered").await;
    let round = |verdict| ["author: done", "check: failed", "author: done", "check: passed", verdict];
    let own: Vec<_> = attempts(&task).into_iter().filter(|it| !it.starts_with("baseline")).collect();
    assert_eq!(own, [&round("review: rejected")[..], &round("review: approved"), &["publish: pushed"]].concat());
    // The brief holds the findings too, in the reviewer's script.
    let told = prompt(&fleet, &number, 7).await;
    let (_, told) = told.split_once("Why the work came back").unwrap();
    assert!(told.contains("Round two is too few") && told.contains("Go on to four"), "{told}");
}

#[tokio::test]
async fn a_reviewer_without_a_valid_verdict_has_not_approved() {
    let fleet = Fleet::start().await;
    for reviewer in [
        r#"echo '{"verdict": "approve",}' > "$LONGSHORE_REPORT""#,
        r#"echo '{"verdict": "lgtm"}' > "$LONGSHORE_REPORT""#,
        r#"echo '{"status": "done"}' > "$LONGSHORE_REPORT""#,
        r#"echo '{"verdict": "approve"}'"#,
    ] {
        let task =
            fleet.finished(&reviewed(&fleet, "touch work", reviewer, &["--max-retries", "1"]).await, "failed").await;
        assert_eq!(cast(&task["attempts"]), "author:script review:script review:script", "{reviewer}");
        assert!(reason(&task).contains("in the review, "), "{task:#}");
    }
    assert_eq!(fleet.remote.task_branches(), [""; 0]);
}

#[tokio::test]
async fn a_reviewer_that_never_relents_spends_the_repairs_and_nothing_is_pushed() {
    let fleet = Fleet::start().await;
    let findings = json!([{"title": "Still wrong", "blocking": true}]);
    for (verdict, outcome, rounds) in
        [("reject", "budget_exhausted", 3), ("approve", "budget_exhausted", 3), ("irreparable", "rejected", 1)]
    {
        let reviewer = reports(&json!({"verdict": verdict, "findings": findings}));
        let number = reviewed(&fleet, "echo $LONGSHORE_ATTEMPT > work", &reviewer, &["--max-repairs", "2"]).await;
        let task = fleet.finished(&number, outcome).await;
        assert_eq!(cast(&task["attempts"]), vec!["author:script review:script"; rounds].join(" "));
        assert!(fleet.cli.ok(&["task", "diff", &number]).await.contains(&format!("+{rounds}")));
    }
    assert_eq!(fleet.remote.task_branches(), [""; 0]);
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn each_agent_reviews_its_own_work_in_a_fresh_conversation_every_round() {
    let lab = Lab::start(&KEYS).await;
    lab.fleet.set_repo(&["--unset", "workflow"]).await;
    for agent in AGENTS {
        let brief = format!("Greet, {agent}");
        let writes = [Reply::shell("echo $LONGSHORE_ATTEMPT > round # a private thought"), Reply::say("It greets.")];
        lab.model.script(&brief, [writes.clone(), writes].concat());
        let verdict = "$(grep -q 2 round && echo approve || echo reject)";
        let judges = format!(r#"echo "{{\"verdict\": \"{verdict}\", \"summary\": \"A word\"}}" > $LONGSHORE_REPORT"#);
        lab.model.script("You are the reviewer", does(&judges));
        let number = lab.fleet.cli.json(&["enqueue", "--agent", agent, "--brief", &brief]).await["number"].to_string();

        let task = lab.fleet.finished(&number, "delivered").await;
        let rounds = ["author: done", "review: rejected", "author: done", "review: approved", "publish: pushed"];
        assert_eq!(attempts(&task), rounds);
        let openings = lab.openings(&brief);
        let reviews: Vec<_> = openings.iter().map(|sent| sent.text.contains("You are the reviewer")).collect();
        assert_eq!(reviews, [false, true, true], "{agent}");
        assert!(openings.iter().all(|sent| !sent.text.contains("a private thought")), "{agent}");
    }
}

#[tokio::test]
async fn work_that_a_workflow_delivers_over_a_rejection_says_so() {
    let fleet = Fleet::start().await;
    let stages = "stages: [{use: author}, {use: check}, {use: review, on: {rejected: next}}, {use: publish}]";
    let (workflow, rejects) = (file(&fleet, "w.yaml", stages), reports(&json!({"verdict": "reject"})));
    let script = by_stage(&[("author", "touch work"), ("review", &rejects)]);
    let task = fleet.finished(&fleet.enqueue_with(&script, &["--workflow-file", &workflow]).await, "delivered").await;
    assert!(reason(&task).ends_with("its reviewer did not approve it"), "{task:#}");
}
