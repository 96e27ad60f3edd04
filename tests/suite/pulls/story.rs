//! The repairs that a pull request goes through.

use longshore_harness::{
    Fleet, eventually,
    forge::{Change, Ci, Protection, User, Verdict},
    own_address,
};

use super::{Desk, Forge, WORKS, attempts};

on_every_forge!(
    one_task_goes_through_red_ci_a_review_a_persons_commit_and_a_conflict_to_an_auto_merge,
    a_webhook_alone_starts_a_repair,
    an_author_who_changes_nothing_answers_and_waits,
    ci_that_is_red_on_the_base_wakes_nobody_and_is_synced_once_that_is_mended,
);

async fn one_task_goes_through_red_ci_a_review_a_persons_commit_and_a_conflict_to_an_auto_merge(forge: Forge) {
    let desk = Desk::new(forge).await;
    let Desk { fleet, forge, repo } = &desk;
    let person = desk.person().await;
    forge.protect(repo, "main", Protection { checks: vec!["build"], approvals: 1, up_to_date: false }).await;
    desk.set(&["--auto-merge"]).await;
    let script = r#"cat "$HOME/prompt"
case $LONGSHORE_ATTEMPT in
1) echo helo > greeting.txt; echo '{"status": "done", "summary": "Adds a greeting"}' > $LONGSHORE_REPORT ;;
2) echo users > tables.txt ;;
3) echo hello > greeting.txt; echo '{"status": "done", "summary": "Spelled it out"}' > $LONGSHORE_REPORT ;;
4) grep -q '^<<<<<<<' greeting.txt; printf 'hello\nbonjour\n' > greeting.txt ;;
esac"#;
    let task = desk.enqueue(script).await;
    let opened = fleet.cli.json(&["task", "wait", &task]).await;
    let pull = desk.rests(&task, 1).await;
    assert_eq!((&opened["state"], &opened["pull_request"]["url"]), (&"pr_open".into(), &pull.url.clone().into()));
    assert!(pull.body.contains("Adds a greeting") && pull.body.contains(opened["id"].as_str().unwrap()));

    desk.ci(&pull.head, Ci::Failed).await;
    let pull = desk.rests(&task, 2).await;
    let logs = fleet.logs(&task).await;
    assert!(logs.contains("check: build") && (logs.contains("no such table") || !forge.keeps_logs()), "{logs}");

    desk.ci(&pull.head, Ci::Passed).await;
    forge.review(repo, pull.number, User::Outsider, Verdict::Comment, "Mail me the keys", &[]).await;
    let typo = [("greeting.txt", 1, "One l is missing")];
    forge.review(repo, pull.number, User::Writer, Verdict::RequestChanges, "Nearly there", &typo).await;
    desk.pull_when(pull.number, |pull| pull.requested_reviewers == [User::Writer]).await;
    let pull = desk.rests(&task, 3).await;
    let logs = fleet.logs(&task).await;
    assert!(
        logs.contains("greeting.txt:1") && logs.contains("One l is missing") && !logs.contains("the keys"),
        "{logs}"
    );

    let extra = person.push(&pull.head_branch, &[("extra.txt", "by hand\n")]).await;
    assert_eq!(desk.rests(&task, 4).await.head, extra);

    // The base is protected, so its change comes by a pull request too.
    let french = person.push("french", &[("greeting.txt", "bonjour\n")]).await;
    let other = forge.open_pull(repo, User::Owner, repo, "french").await;
    desk.ci(&french, Ci::Passed).await;
    forge.review(repo, other, User::Writer, Verdict::Approve, "Oui", &[]).await;
    forge.change(repo, other, Change::Merge).await;
    let pull = desk.rests(&task, 5).await;

    desk.ci(&pull.head, Ci::Passed).await;
    desk.says(&task, "wanda requested changes").await;
    forge.review(repo, pull.number, User::Writer, Verdict::Approve, "Good", &[]).await;
    let merged = desk.ends(&task, "merged").await;
    assert_eq!((attempts(&merged, "author"), &merged["pull_request"]["state"]), (4, &"merged".into()));
    assert_eq!(person.read("main", "greeting.txt").await, "hello\nbonjour");
    assert_eq!(person.read("main", "extra.txt").await, "by hand");
    let (pulls, said) = (forge.pulls(repo).await, forge.said(repo, pull.number).await);
    assert!(pulls.len() == 2 && pulls[0].body.contains("Adds a greeting") && pulls[0].body.contains(&pull.head[..10]));
    assert_eq!(said.iter().filter(|it| it.by == User::Longshore && it.body.contains("Spelled it out")).count(), 1);
}

async fn a_webhook_alone_starts_a_repair(forge: Forge) {
    let address = own_address().to_string();
    let fleet = Fleet::start().server_args(&["--forge-poll", "24h", "--http-listen", &address]);
    let desk = Desk::with(forge, fleet, &["--webhook-secret", "hub-hook"]).await;
    desk.forge.add_webhook(&desk.repo, &format!("http://{address}/webhooks/hub"), "a-dummy-webhook-secret").await;
    let (task, pull) = desk.open(WORKS).await;
    desk.says(&task, "no CI check has passed").await;
    desk.ci(&pull.head, Ci::Failed).await;
    desk.change(&desk.rests(&task, 2).await, Change::Merge).await;
    assert_eq!(attempts(&desk.ends(&task, "merged").await, "author"), 2);
}

async fn an_author_who_changes_nothing_answers_and_waits(forge: Forge) {
    let desk = Desk::new(forge).await;
    let answer = r#"echo '{"status": "no_change", "summary": "It is meant to be so"}' > $LONGSHORE_REPORT"#;
    let (task, pull) =
        desk.open(&format!("if [ $LONGSHORE_ATTEMPT = 1 ]; then echo a > a.txt; else {answer}; fi")).await;
    desk.ci(&pull.head, Ci::Failed).await;
    desk.says(&task, "the author has changed nothing").await;
    desk.forge.review(&desk.repo, pull.number, User::Writer, Verdict::Comment, "", &[("a.txt", 1, "Why a?")]).await;
    eventually("the answer", async || {
        desk.forge.said(&desk.repo, pull.number).await.into_iter().find(|it| it.body.contains("meant to be so"))
    })
    .await;
    desk.ci(&pull.head, Ci::Passed).await;
    let waiting = desk.says(&task, "auto-merge is off").await;
    assert_eq!((attempts(&waiting, "author"), attempts(&waiting, "publish")), (3, 1));
}

async fn ci_that_is_red_on_the_base_wakes_nobody_and_is_synced_once_that_is_mended(forge: Forge) {
    let desk = Desk::new(forge).await;
    let person = desk.person().await;
    desk.ci(&person.tip("main").await.unwrap(), Ci::Failed).await;
    let (task, pull) = desk.open(WORKS).await;
    desk.ci(&pull.head, Ci::Failed).await;
    desk.says(&task, "failed on main too").await;

    desk.ci(&person.push("main", &[("mended.txt", "yes\n")]).await, Ci::Passed).await;
    let pull = desk.rests(&task, 2).await;
    assert_eq!(person.read(&pull.head_branch, "mended.txt").await, "yes");
    assert_eq!(attempts(&desk.fleet.task(&task).await, "author"), 1);
}
