//! `run`, above all in a checkout with nothing set up.

use std::{fs, path::Path};

use longshore_harness::{
    Cli, Fleet, Laptop, Process, Remote, eventually, git,
    model::{Model, Reply, agent_programs},
};
use rustix::process::Signal;
use serde_json::json;

use crate::{lab::does, workflows::APPROVES};

/// Speaks as little of Claude Code's protocol as will do. A brief with HANG in it never ends, and a
/// review approves.
pub const CLAUDE: &str = r#"read -r prompt
case "$prompt" in
  *HANG*) sleep 600;;
  *"You are the reviewer"*) echo '{"verdict": "approve"}' > "$LONGSHORE_REPORT";;
esac
echo hello > greeting.txt
echo '{"type": "assistant", "message": {"id": "1", "content": [{"type": "text", "text": "I wrote a greeting"}]}}'
echo '{"type": "result", "subtype": "success", "is_error": false}'"#;

pub fn laptop_with_claude() -> Laptop {
    let mut laptop = Laptop::open();
    laptop.install("claude", CLAUDE);
    laptop.cli = laptop.cli.clone().env("ANTHROPIC_API_KEY", "dummy");
    laptop
}

pub fn inside(laptop: &Laptop, folder: &Path) -> Cli {
    laptop.cli.clone().in_dir(folder)
}

#[tokio::test]
async fn a_first_run_delivers_a_local_branch_and_touches_neither_the_tree_nor_the_remote() {
    let laptop = laptop_with_claude();
    let remote = Remote::new(&laptop.dir().join("app"));
    let clone = &remote.clone;
    git(clone, &["config", "user.name", "Nia Newcomer"]);
    git(clone, &["config", "user.email", "nia@example.test"]);
    fs::write(clone.join("Makefile"), "test:\n\tgrep -q hello greeting.txt\n").unwrap();
    git(clone, &["add", "Makefile"]);
    git(clone, &["commit", "-m", "Not pushed"]);
    fs::write(clone.join("README.md"), "Not committed\n").unwrap();
    let state = || {
        let index = fs::read(clone.join(".git/index")).unwrap();
        (index, git(clone, &["rev-parse", "HEAD", "--symbolic-full-name", "HEAD"]), remote.git(&["for-each-ref"]))
    };
    let before = state();

    let run = inside(&laptop, clone).run(&["run", "Add a greeting"]).await;
    assert_eq!(run.code, 0, "{run:?}");
    assert!(run.stdout.contains("I wrote a greeting") && run.stdout.contains("ls-1  delivered"), "{run:?}");
    for said in ["uncommitted edits", "local branch longshore/1-add-a-greeting", "no checks ran"] {
        assert!(run.stderr.contains(said), "{said:?} is not in {run:?}");
    }
    assert!(!run.stdout.contains("pushed)") && !run.stderr.contains("pushes there"), "{run:?}");
    let shown = laptop.cli.ok(&["task", "get", "1"]).await;
    assert!(shown.contains(&format!(", in {}\n", clone.display())) && !shown.contains("pushed)"), "{shown}");
    assert_eq!(state(), before);
    assert_eq!(git(clone, &["status", "--porcelain"]), " M README.md");
    let branch = "longshore/1-add-a-greeting";
    assert_eq!(git(clone, &["diff", "--name-only", "HEAD", branch]), "greeting.txt");
    assert_eq!(git(clone, &["rev-parse", &format!("{branch}^")]), git(clone, &["rev-parse", "HEAD"]));
    assert_eq!(git(clone, &["log", "-1", "--format=%an <%ae>", branch]), "Nia Newcomer <nia@example.test>");
    assert!(run.stderr.ends_with("longshore repo set clone --check 'test=make test'\n"), "{run:?}");

    laptop.cli.ok(&["repo", "set", "clone", "--check", "test=grep -q hello greeting.txt"]).await;
    laptop.cli.ok(&["down"]).await;
    let again = inside(&laptop, clone).run(&["run", "--json", "Add it again"]).await;
    assert_eq!((again.code, &again.json()["checks"][0]["result"]), (0, &json!("passed")));
    assert!(!again.stderr.contains("no checks"), "{again:?}");

    laptop.cli.ok(&["repo", "set", "clone", "--check", "test=test ! -e greeting.txt"]).await;
    let failed = inside(&laptop, clone).run(&["run", "Once more", "--max-repairs", "0"]).await;
    assert!(failed.code == 8 && failed.stderr.contains("longshore task checkout ls-3"), "{failed:?}");
}

#[tokio::test]
async fn each_checkout_is_one_repo_from_whichever_of_its_folders() {
    let laptop = laptop_with_claude();
    let (first, namesake) = (laptop.checkout("one/My App"), laptop.checkout("two/My App"));
    let (linked, clone) = (laptop.dir().join("linked"), laptop.dir().join("copy"));
    git(&first, &["worktree", "add", "--detach", linked.to_str().unwrap()]);
    git(&linked, &["commit", "--allow-empty", "-m", "On no branch"]);
    git(&first, &["clone", ".", clone.to_str().unwrap()]);
    fs::create_dir(first.join("deep")).unwrap();
    fs::write(first.join("deep/brief.md"), "---\ntitle: From a file\n---\nGreet\n").unwrap();

    let mut repos = Vec::new();
    for (folder, brief) in
        [(&first.join("deep"), "brief.md"), (&namesake, "x"), (&linked, "x"), (&clone, "x"), (&namesake, "x")]
    {
        let task = inside(&laptop, folder).json(&["run", brief]).await;
        assert_eq!(task["base_commit"], git(folder, &["rev-parse", "HEAD"]));
        assert_eq!(task["head"], git(folder, &["rev-parse", task["branch"].as_str().unwrap()]));
        repos.push(task["repo"].as_str().unwrap().to_owned());
    }
    assert!(repos[1].starts_with("my-app-"), "{repos:?}");
    assert_eq!(repos, ["my-app", &repos[1], "my-app", "copy", &repos[1]]);
    assert_eq!(laptop.cli.json(&["task", "get", "1"]).await["title"], "From a file");
}

#[tokio::test]
async fn a_first_run_that_cannot_work_says_why_before_anything_starts() {
    let laptop = Laptop::open();
    let checkout = laptop.checkout("app");
    // The system's folders may hold an agent of this machine's.
    let cli = inside(&laptop, &checkout).env("PATH", laptop.dir().join("bin"));
    assert_eq!(cli.refused(&["run", "Greet"], 1, "cannot run git").await["hint"], "install git");
    laptop.install("git", r#"exec /usr/bin/git "$@""#);
    cli.refused(&["run", "Greet"], 1, "no coding agent is installed").await;
    cli.refused(&["run", "Greet", "--agent", "codex"], 1, "codex is not on PATH").await;
    cli.refused(&["run", "Greet", "--agent", "clod"], 3, "no agent named \"clod\"").await;
    laptop.install("claude", CLAUDE);
    let error = cli.refused(&["run", "Greet"], 1, "claude is installed but not logged in").await;
    assert!(error["hint"].as_str().unwrap().contains("claude auth login"));

    let cli = cli.env("ANTHROPIC_API_KEY", "dummy");
    cli.refused(&["run"], 2, "no brief").await;
    cli.refused(&["run", " "], 2, "the brief is empty").await;
    cli.refused(&["run", "Greet", "--repo", "api"], 5, "not logged in").await;
    let elsewhere = cli.in_dir(laptop.dir());
    elsewhere.refused(&["run", "Greet"], 2, "not in a git checkout").await;
    git(laptop.dir(), &["init"]);
    elsewhere.refused(&["run", "Greet"], 2, "no commits").await;
    assert!(!laptop.dir().join("home/longshore").exists());
}

#[tokio::test]
async fn the_agent_that_is_logged_in_is_chosen_over_one_that_is_only_installed() {
    let laptop = Laptop::open();
    laptop.install("claude", CLAUDE);
    laptop.install("codex", "exit 1");
    let cli = inside(&laptop, &laptop.checkout("app")).env("OPENAI_API_KEY", "dummy");
    let run = cli.run(&["run", "--json", "Greet", "--max-retries", "0"]).await;
    assert_eq!((run.code, &run.json()["agent"]), (8, &json!("codex")));
}

#[tokio::test]
async fn ctrl_c_leaves_the_task_and_the_deployment_running_and_says_how_to_cancel() {
    let laptop = laptop_with_claude();
    let mut command = inside(&laptop, &laptop.checkout("app")).command(&["run", "HANG"]);
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut run = Process::spawn(&mut command, &laptop.dir().join("run.log"));
    eventually("the agent to start", async || {
        run.assert_running();
        run.output().contains("attempt 1").then_some(())
    })
    .await;

    // A terminal signals the whole process group.
    let group = rustix::process::Pid::from_raw(run.id().cast_signed()).unwrap();
    rustix::process::kill_process_group(group, Signal::INT).unwrap();
    assert_eq!(run.wait().await.code(), Some(130));
    assert!(run.output().contains("`longshore task cancel ls-1`"), "{}", run.output());
    assert_eq!(laptop.cli.json(&["task", "get", "1"]).await["state"], "running");
    assert_eq!(laptop.cli.json(&["up", "--detach"]).await["already_running"], true);
    assert_eq!(laptop.cli.json(&["task", "cancel", "ls-1"]).await["outcome"], "cancelled");
}

#[tokio::test]
async fn where_bubblewrap_cannot_run_it_says_what_to_do_and_each_checkout_must_opt_in() {
    let laptop = laptop_with_claude();
    laptop.install("bwrap", "echo 'bwrap: No permissions to create a new namespace' >&2; exit 1");
    let cli = inside(&laptop, &laptop.checkout("app"));
    let error = cli.refused(&["run", "Greet"], 1, "No permissions to create a new namespace").await;
    assert!(error["hint"].as_str().unwrap().contains("--sandbox none"), "{error}");

    assert_eq!(cli.json(&["run", "Greet", "--sandbox", "none"]).await["outcome"], "delivered");
    let plain = cli.run(&["run", "Greet"]).await;
    assert!(plain.code == 0 && plain.stderr.contains("warning: the local worker has no sandbox"), "{plain:?}");
    inside(&laptop, &laptop.checkout("other")).refused(&["run", "Greet"], 6, "has no sandbox").await;

    cli.ok(&["down"]).await;
    assert_eq!(cli.refused(&["run", "Greet"], 1, "No permissions").await["hint"], error["hint"]);
    fs::remove_file(laptop.dir().join("bin/bwrap")).unwrap();
    let confined = cli.run(&["run", "Greet"]).await;
    assert!(confined.code == 0 && !confined.stderr.contains("no sandbox"), "{confined:?}");
    assert_eq!(cli.json(&["worker", "list"]).await[0]["sandbox"], "bwrap");
}

#[tokio::test]
async fn against_a_teams_server_the_repo_is_the_checkouts_origin_and_nothing_local_starts() {
    let fleet = Fleet::start().await;
    let other = Remote::new(&fleet.dir().join("other"));
    fleet.cli.ok(&["repo", "add", "other", "--url", other.url(), "--agent", "script"]).await;
    git(&other.clone, &["commit", "--allow-empty", "-m", "Not pushed"]);
    let member = fleet.person("member", "mo").await;
    let brief = "Write\n```sh\ntouch new\n```";

    let task = member.clone().in_dir(&other.clone).json(&["run", brief]).await;
    assert_eq!((&task["repo"], &task["base_commit"]), (&json!("other"), &json!(other.git(&["rev-parse", "main"]))));
    assert_eq!(other.task_branches(), [task["branch"].as_str().unwrap()]);
    assert_eq!(member.clone().in_dir(&fleet.remote.clone).json(&["enqueue", "--brief", brief]).await["repo"], "app");
    member.refused(&["enqueue", "--brief", brief], 2, "repo").await;
    assert!(!fleet.dir().join("mo-home/longshore/up").exists());

    fleet.cli.ok(&["repo", "add", "twin", "--url", &format!("file://{}", other.url())]).await;
    member.in_dir(&other.clone).refused(&["enqueue", "--brief", brief], 2, "other, twin").await;
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn the_real_claude_code_takes_a_first_run_to_a_local_branch() {
    let (model, laptop) = (Model::start().await, Laptop::open());
    model.script("Add a greeting", [Reply::shell("echo hello > greeting.txt"), Reply::say("I wrote a greeting")]);
    model.script("You are the reviewer", does(APPROVES));
    let checkout = laptop.checkout("app");
    let node = which::which("node").unwrap();
    let path = format!("{}:/usr/bin:/bin:{}", agent_programs().display(), node.parent().unwrap().display());
    let cli = inside(&laptop, &checkout).env("PATH", path);
    let cli = cli.env("ANTHROPIC_API_KEY", "dummy").env("ANTHROPIC_BASE_URL", model.url());

    assert!(cli.ok(&["run", "Add a greeting"]).await.contains("I wrote a greeting"));
    assert_eq!(cli.json(&["task", "get", "1"]).await["review"]["result"], "approved");
    assert_eq!(git(&checkout, &["show", "longshore/1-add-a-greeting:greeting.txt"]), "hello");
    assert_eq!(git(&checkout, &["status", "--porcelain"]), "");
}
