//! `pr adopt`, `pr act` and `pr list`.

use longshore_harness::forge::{Change, Ci, GitHub, User, Verdict};
use serde_json::{Value, json};

use super::{Desk, Forge, WORKS, attempts, reviewing::CRITIC};

on_every_forge!(a_pull_request_is_reviewed_adopted_repaired_and_merged);

async fn a_pull_request_is_reviewed_adopted_repaired_and_merged(forge: Forge) {
    let desk = Desk::new(forge).await;
    desk.set(&["--review-votes"]).await;
    desk.hire(CRITIC).await;
    let (cli, person, pull) = (&desk.fleet.cli, desk.person().await, desk.theirs("greet").await);
    let brief = "```sh\ngrep -q helo greeting.txt; echo hello > greeting.txt\n```";
    let task = desk.pr(&["adopt", &pull.url, "--brief", brief]).await;
    let waiting = desk.says(&task, "no CI check has passed").await;
    assert_eq!((&waiting["attempts"], &waiting["branch"]), (&json!([]), &"greet".into()));
    let review = desk.pr(&["review", &pull.url]).await;
    desk.posted(&review, &pull.head).await;

    desk.ci(&pull.head, Ci::Failed).await;
    let repaired = desk.rests(&task, 1).await;
    assert_eq!(person.tip("greet").await.unwrap(), repaired.head);
    assert_eq!(person.git(&["rev-parse", "origin/greet^"]).await, pull.head);
    assert_eq!((&repaired.title, &repaired.body), (&pull.title, &pull.body));
    desk.posted(&review, &repaired.head).await;
    assert_eq!(desk.votes(pull.number).await, [], "Longshore has voted on its own work");

    desk.ci(&repaired.head, Ci::Passed).await;
    desk.says(&task, "auto-merge is off").await;
    let listed = cli.json(&["pr", "list"]).await;
    let roles: Vec<_> = listed.as_array().unwrap().iter().map(|task| &task["pull_request"]["role"]).collect();
    assert_eq!(roles, ["reviewing", "adopted"]);
    let table = cli.ok(&["pr", "list", "--repo", "site"]).await;
    assert!(table.contains(&format!("site#{}", pull.number)) && table.contains("auto-merge is off"), "{table}");

    desk.pr(&["act", &task, "merge"]).await;
    assert_eq!(attempts(&desk.ends(&task, "merged").await, "author"), 1);
    desk.ends(&review, "merged").await;
    assert_eq!(person.read("main", "greeting.txt").await, "hello");
    assert_eq!(cli.json(&["pr", "list"]).await, json!([]));
    assert_eq!(cli.json(&["pr", "list", "--all"]).await.as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn one_that_needs_no_repair_is_checked_and_merged_as_it_is() {
    let desk = Desk::new(Box::new(GitHub::start().await)).await;
    desk.set(&["--auto-merge"]).await;
    let pull = desk.theirs("greet").await;
    desk.ci(&pull.head, Ci::Passed).await;
    let merged = desk.ends(&desk.pr(&["adopt", &format!("#{}", pull.number)]).await, "merged").await;
    assert_eq!((attempts(&merged, "author"), &merged["head"]), (0, &pull.head.into()));
    assert_eq!(merged["checks"][0]["result"], "passed");
}

#[tokio::test]
async fn what_cannot_be_adopted_is_refused_with_its_cause() {
    let desk = Desk::new(Box::new(GitHub::start().await)).await;
    let (cli, (_, own)) = (&desk.fleet.cli, desk.open(WORKS).await);
    let (pull, closed) = (desk.theirs("greet").await, desk.theirs("gone").await);
    desk.change(&closed, Change::Close).await;
    let elsewhere = pull.url.replace("/site/", "/other/");
    let refusals: [(&[&str], _, _); 11] = [
        (&[&own.url], 6, "ls-1 already has"),
        (&[&closed.url], 6, "is closed"),
        (&["99"], 3, "no pull request 99"),
        (&["greet"], 2, "is not a pull request"),
        (&["0"], 2, "is not a pull request"),
        (&[&elsewhere], 3, "is not a pull request of any repo"),
        (&[&pull.url, "--repo", "app"], 3, "is not a pull request of repo app"),
        (&["2", "--repo", "app"], 2, "has no forge"),
        (&["2", "--repo", "nope"], 3, "nope"),
        (&[&pull.url, "--workflow", "report"], 2, "cannot repair"),
        (&[&pull.url, "--base-branch", "main"], 2, "has that one's base"),
    ];
    for (args, code, cause) in refusals {
        cli.refused(&[&["pr", "adopt"], args].concat(), code, cause).await;
    }
    cli.refused(&["enqueue", "--repo", "site", "--brief", "Look", "--workflow", "pr-review"], 2, "needs a pull").await;
    cli.ok(&["project", "add", "billing"]).await;
    let clerk = desk.fleet.person_in("member", "clerk", &["billing"]).await;
    clerk.refused(&["pr", "adopt", &pull.url], 3, "is not a pull request of any repo").await;
    clerk.refused(&["pr", "review", "2", "--repo", "site"], 5, "is outside").await;

    let adopt = ["adopt", &pull.url, "--idempotency-key", "once"];
    assert_eq!([desk.pr(&adopt).await, desk.pr(&adopt).await], ["2", "2"]);
    cli.refused(&["task", "retarget", "2", "--base-branch", "gone", "--yes"], 6, "goes where").await;
    cli.ok(&["task", "cancel", "2"]).await;
    let race = async || cli.run(&["pr", "adopt", &pull.url]).await.code;
    let mut codes: [_; 3] = tokio::join!(race(), race(), race()).into();
    codes.sort_unstable();
    assert_eq!(codes, [0, 6, 6]);

    desk.fleet.enqueue("true").await;
    assert_eq!(cli.json(&["pr", "list", "--all"]).await.as_array().unwrap().len(), 3);
    let url = desk.forge.git_url(&desk.repo);
    cli.ok(&["repo", "add", "twin", "--url", &url, "--forge", "hub"]).await;
    cli.refused(&["pr", "review", &pull.url], 2, "several repos").await;
    cli.refused(&["pr", "adopt", &pull.url, "--repo", "twin"], 6, "already has").await;
}

#[tokio::test]
async fn a_person_can_ask_for_each_repair_that_the_repo_has_switched_off() {
    let desk = Desk::new(Box::new(GitHub::start().await)).await;
    let Desk { fleet, forge, repo } = &desk;
    let off = json!({"fix_checks": false, "address_reviews": false, "fix_conflicts": false, "sync": "never"});
    let site = json!({"kind": "repo", "name": "site", "url": forge.git_url(repo), "forge": "hub", "agent": "script",
        "pull_requests": off});
    let applied = fleet.cli.run_with_input(&["apply", "-f", "-"], site.to_string().as_bytes()).await;
    assert_eq!(applied.code, 0, "{applied:?}");
    let (task, pull) = desk.open(WORKS).await;
    let authors = |task: Value| attempts(&task, "author");
    let hints = async |act: &str| {
        fleet.task_when(&task, |task| task["waiting_on"]["who"].as_str().is_some_and(|who| who.contains(act))).await
    };

    desk.ci(&pull.head, Ci::Failed).await;
    assert_eq!(authors(hints("fix-checks").await), 1);
    desk.pr(&["act", &task, "fix-checks"]).await;
    desk.ci(&desk.rests(&task, 2).await.head, Ci::Passed).await;

    forge.review(repo, pull.number, User::Writer, Verdict::Comment, "One more line", &[]).await;
    assert_eq!(authors(hints("address-review").await), 2);
    desk.pr(&["act", &task, "address-review"]).await;
    desk.rests(&task, 3).await;
    desk.pull_when(pull.number, |pull| pull.requested_reviewers == [User::Writer]).await;

    forge.review(repo, pull.number, User::Writer, Verdict::Approve, "", &[]).await;
    desk.pull_when(pull.number, |pull| pull.requested_reviewers.is_empty()).await;
    desk.pr(&["act", &task, "re-review"]).await;
    desk.pull_when(pull.number, |pull| pull.requested_reviewers == [User::Writer]).await;

    let person = desk.person().await;
    person.push("main", &[("other.txt", "1\n")]).await;
    desk.pr(&["act", &task, "fix-conflicts"]).await;
    assert_eq!(person.read(&desk.rests(&task, 4).await.head_branch, "other.txt").await, "1");

    fleet.cli.ok(&["task", "pause", &task]).await;
    fleet.cli.refused(&["pr", "act", &task, "merge"], 6, "its state is paused").await;
    fleet.cli.refused(&["pr", "act", &task, "dance"], 2, "dance").await;
}
