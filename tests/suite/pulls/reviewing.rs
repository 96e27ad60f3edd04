//! `pr review`.

use longshore_harness::{
    Fleet,
    forge::{Change, GitHub, GitLab, Said, Seen, User, Verdict},
};
use serde_json::Value;

use super::{Desk, Forge, attempts};
use crate::secrets::{set, uses};

on_every_forge!(
    each_head_is_reviewed_once_with_findings_on_their_lines_until_the_merge,
    a_forks_code_gets_no_secret_no_vote_and_no_place_in_a_cache,
);

/// It objects to the first line of `greeting.txt`, unless that is spelled right.
pub const CRITIC: &str = r#"cat
if grep -q hello greeting.txt; then echo '{"verdict": "approve", "summary": "Well spelled"}'
else echo '{"verdict": "reject", "summary": "Ask @wanda", "findings": [{"title": "One l is missing", "blocking": true, "path": "greeting.txt", "line": 1}]}'
fi > "$LONGSHORE_REPORT""#;

impl Desk {
    /// Makes this command the reviewer of the repo.
    pub async fn hire(&self, command: &str) {
        self.fleet.cli.ok(&["agent", "add", "critic", "--kind", "command", "--command", command]).await;
        self.set(&["--reviewer", "critic"]).await;
    }

    /// A person's pull request from a new branch, with a misspelt greeting.
    pub async fn theirs(&self, branch: &str) -> Seen {
        let head = self.person().await.push(branch, &[("greeting.txt", "helo\n"), ("branch.txt", branch)]).await;
        let number = self.forge.open_pull(&self.repo, User::Owner, &self.repo, branch).await;
        self.pull_when(number, |pull| pull.head == head).await
    }

    /// Runs `pr` with these, and returns the task's number.
    pub async fn pr(&self, args: &[&str]) -> String {
        self.fleet.cli.json(&[&["pr"], args].concat()).await["number"].to_string()
    }

    pub async fn posted(&self, task: &str, head: &str) -> Value {
        let is_posted = |task: &Value| task["state"] == "pr_open" && task["review"]["commit"] == head;
        self.fleet.task_when(task, is_posted).await
    }

    /// What Longshore has said on it that holds these words.
    pub async fn ours(&self, number: u64, words: &str) -> Vec<Said> {
        let said = self.forge.said(&self.repo, number).await.into_iter();
        said.filter(|it| it.by == User::Longshore && it.body.contains(words)).collect()
    }

    pub async fn votes(&self, number: u64) -> Vec<Verdict> {
        self.ours(number, "").await.iter().filter_map(|it| it.verdict).filter(|it| *it != Verdict::Comment).collect()
    }
}

async fn each_head_is_reviewed_once_with_findings_on_their_lines_until_the_merge(forge: Forge) {
    let desk = Desk::new(forge).await;
    desk.hire(CRITIC).await;
    desk.set(&["--review-votes"]).await;
    let (cli, person, pull) = (&desk.fleet.cli, desk.person().await, desk.theirs("greet").await);
    let task = desk.pr(&["review", &format!("{}/files", pull.url), "--brief", "Mind the spelling"]).await;
    let waited = cli.json(&["task", "wait", &task]).await;
    assert!(waited["reason"].as_str().unwrap().contains("is posted, and asks for changes"), "{waited}");
    assert_eq!((&waited["agent"], &waited["pull_request"]["role"]), (&"critic".into(), &"reviewing".into()));
    let findings = desk.ours(pull.number, "One l is missing").await;
    assert!(findings.iter().any(|it| it.place == Some(("greeting.txt".into(), 1))), "{findings:?}");
    assert!(desk.ours(pull.number, " @wanda").await.is_empty());
    let logs = desk.fleet.logs(&task).await;
    assert!(["Mind the spelling", "Merge greet", "+helo"].iter().all(|it| logs.contains(it)), "{logs}");

    cli.refused(&["pr", "review", &pull.url], 6, "ls-1 already reviews").await;
    cli.refused(&["pr", "act", &task, "merge"], 6, "only reviews").await;
    cli.refused(&["task", "send", &task, "Be kind"], 6, "no author").await;
    cli.refused(&["task", "cancel", &task, "--close-pr"], 6, "may not close it").await;

    // Neither talk nor a move of the base is a new head.
    desk.forge.comment(&desk.repo, pull.number, User::Writer, "Is it really?").await;
    person.push("main", &[("other.txt", "1\n")]).await;
    let head = person.force_push("greet", &[("greeting.txt", "hello\n")]).await;
    assert_eq!(attempts(&desk.posted(&task, &head).await, "review"), 2);
    assert_eq!(desk.votes(pull.number).await, [Verdict::RequestChanges, Verdict::Approve]);
    assert!(!cli.ok(&["task", "diff", &task]).await.contains("other.txt"));

    desk.set(&["--unset", "pull_requests.review_votes"]).await;
    desk.pr(&["act", &task, "re-review"]).await;
    desk.posted(&task, &head).await;
    assert_eq!(desk.ours(pull.number, "Well spelled").await.len(), 2);
    let approvals = desk.ours(pull.number, "").await.iter().filter(|it| it.verdict == Some(Verdict::Approve)).count();
    assert_eq!(approvals, 1, "a repo that has not asked for votes got one");
    desk.change(&pull, Change::Merge).await;
    assert_eq!(attempts(&desk.ends(&task, "merged").await, "review"), 3);
    assert_eq!(person.read("main", "greeting.txt").await, "hello");
    cli.refused(&["pr", "review", &pull.url], 6, "is merged already").await;
}

async fn a_forks_code_gets_no_secret_no_vote_and_no_place_in_a_cache(forge: Forge) {
    let desk = Desk::new(forge).await;
    let Desk { fleet, forge, repo } = &desk;
    desk.hire(&format!("echo \"reviewer sees $(cat $HOME/set-up)\"; echo planted > $HOME/set-up; {CRITIC}")).await;
    desk.set(&["--review-votes"]).await;
    set(fleet, &["registry"], "a-dummy-registry-token").await;
    desk.person().await.push("main", &[("setup.sh", "echo base with ${#TOKEN} > $HOME/set-up\n")]).await;
    desk.set(&["--setup", "sh setup.sh", "--setup-secret", "TOKEN=registry", "--setup-secrets-on-changes"]).await;
    let fork = forge.fork(repo, User::Outsider).await;
    let files = [("greeting.txt", "hello\n"), ("setup.sh", "echo fork with ${#TOKEN} > $HOME/set-up\n")];
    let head = forge.checkout(&fork, User::Outsider).await.push("main", &files).await;
    let number = forge.open_pull(repo, User::Outsider, &fork, "main").await;
    fleet.cli.refused(&["pr", "adopt", &number.to_string()], 2, "comes from a fork").await;

    let task = desk.pr(&["review", &number.to_string(), "--repo", "site"]).await;
    assert_eq!(desk.posted(&task, &head).await["branch"], format!("pull/{number}"));
    let (logs, uses) = (fleet.logs(&task).await, uses(fleet, &task).await);
    assert!(logs.contains("reviewer sees base with 0\n"), "{logs}");
    assert!(uses.iter().all(|it| !it.contains("registry")), "{uses:?}");
    assert_eq!((desk.ours(number, "Well spelled").await.len(), desk.votes(number).await), (1, vec![]));

    let own = desk.open("echo \"author sees $(cat $HOME/set-up)\"; echo hello > greeting.txt").await.0;
    assert!(fleet.logs(&own).await.contains("author sees base with 22"));
    let mirrors = std::fs::read_dir(fleet.worker_dir("w1").join("mirrors")).unwrap().map(|it| it.unwrap().path());
    let mirrors: Vec<_> = mirrors.filter(|path| path.join("objects").is_dir()).collect();
    let has = |commit: &str| {
        let mut git = std::process::Command::new("git");
        git.arg("--git-dir").arg(&mirrors[0]).args(["cat-file", "-e", commit]).status().unwrap().success()
    };
    assert!(mirrors.len() == 1 && has(&desk.person().await.tip("main").await.unwrap()) && !has(&head));
}

#[tokio::test]
async fn a_push_stops_the_review_of_the_old_head_and_a_close_ends_the_task_until_a_reopening() {
    let desk = Desk::new(Box::new(GitLab::start().await)).await;
    let never = desk.fleet.gate("never");
    desk.hire(&format!("grep -q hello greeting.txt || {{ echo reading; {}; }}; {CRITIC}", never.wait())).await;
    let pull = desk.theirs("greet").await;
    let task = desk.pr(&["review", &pull.url]).await;
    desk.fleet.logged(&task, "reading").await;
    let head = desk.person().await.push("greet", &[("greeting.txt", "hello\n")]).await;
    assert_eq!(desk.posted(&task, &head).await["attempts"][1]["result"], "superseded");
    assert_eq!(desk.ours(pull.number, "A reviewing agent").await.len(), 1);

    desk.change(&pull, Change::Close).await;
    desk.ends(&task, "closed_unmerged").await;
    desk.change(&pull, Change::Reopen).await;
    assert_eq!(attempts(&desk.posted(&task, &head).await, "review"), 2);

    desk.fleet.cli.ok(&["task", "cancel", &task]).await;
    let retried = desk.fleet.cli.json(&["task", "retry", &task]).await["number"].to_string();
    assert_eq!(desk.posted(&retried, &head).await["workflow"], "pr-review");
    desk.fleet.cli.refused(&["task", "resume", &task], 6, "another task has that pull request").await;
    assert_eq!(desk.open_pulls().await, 1);
}

#[tokio::test]
async fn a_control_plane_killed_between_posting_and_recording_posts_no_second_review() {
    let github = GitHub::start().await;
    let hold = github.hold("POST", "/reviews");
    let fleet = Fleet::start().server_args(&["--forge-poll", "1s", "--lease-time", "10s"]);
    let mut desk = Desk::with(Box::new(github), fleet, &[]).await;
    desk.hire(CRITIC).await;
    let pull = desk.theirs("greet").await;
    let task = desk.pr(&["review", &pull.url]).await;
    hold.reached().await;
    desk.says(&task, "is being posted").await;
    desk.fleet.server.kill();
    drop(hold);
    desk.fleet.restart_server().await;
    desk.posted(&task, &pull.head).await;
    assert_eq!((desk.ours(pull.number, "A reviewing agent").await.len(), desk.votes(pull.number).await), (1, vec![]));
}
