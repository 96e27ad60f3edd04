//! The shell blocks of the README and of the getting-started page, run as they are written.

use std::fs;

use longshore_harness::{
    Fleet, Remote, eventually,
    forge::{Gitea, TestForge, User},
    git, own_address,
};
use serde_json::{Value, json};

use super::{
    page::{Page, repository},
    reader::Reader,
    repos,
};
use crate::delivery::attempts;

const FIRST_BRANCH: &str = "longshore/1-fix-the-redirect-after-login";
const CHECKED_AND_REVIEWED: [&str; 4] = ["author: done", "check: passed", "review: approved", "publish: pushed"];

const GUIDE: &str = "docs/getting-started.md";
const FIRST_TASK: &str = "A first task";
const DEPENDENCIES: &str = "A repo with dependencies";
const TEAM: &str = "A team";
const GITEA: &str = "Pull requests on Gitea";

#[tokio::test]
async fn the_readme_delivers_a_local_branch_and_then_one_of_a_teams() {
    let page = Page::open("README.md");
    assert_eq!(page.scripted(), ["Longshore"]);
    let [scripts, alone, team] = page.scripts("Longshore");

    // These build Longshore, and one runs this test. `scripts/test --all` runs the quickstart.
    for script in scripts.lines().map(|line| line.split(' ').next().unwrap()) {
        which::which(repository().join(script)).unwrap();
    }
    let (install, alone) = alone.split_once('\n').unwrap();
    let package = repository().join(install.strip_prefix("cargo install --locked --path ").unwrap());
    assert_eq!(package.to_str(), Some(env!("CARGO_MANIFEST_DIR")));

    let mut reader = Reader::with_key();
    let checkout = reader.checkout("src/api");
    reader.paste(alone).await;
    assert_eq!(git(&checkout, &["show", &format!("{FIRST_BRANCH}:greeting.txt")]), "hello");

    let mut fleet = Fleet::start().workers(0).await;
    fleet.worker("w1").env("PATH", reader.path()).env("ANTHROPIC_API_KEY", "dummy").join().await;
    repos::keep_offline(&fleet.cli).await;
    reader.cli.ok(&["login", &fleet.token("admin", "reader").await]).await;
    let remote = repos::npm(&fleet.dir().join("api"));
    reader.swap("git@github.com:acme/api.git", remote.url());
    fs::write(checkout.join("brief.md"), "Add a greeting\n").unwrap();
    reader.paste(team).await;
    assert_eq!(attempts(&fleet.task("1").await), CHECKED_AND_REVIEWED);
    assert_eq!(remote.task_branches(), ["longshore/1-add-a-greeting"]);
}

#[tokio::test]
async fn getting_started_leads_from_a_first_task_to_a_colleagues_on_a_second_worker() {
    let page = Page::open(GUIDE);
    assert_eq!(page.scripted(), [FIRST_TASK, DEPENDENCIES, TEAM, GITEA]);
    let mut owner = Reader::with_key();
    let (checkout, remotes) = (owner.checkout("src/api"), owner.home().join("remotes"));

    let [run, look] = page.scripts(FIRST_TASK);
    owner.paste(run).await;
    assert!(owner.paste(look).await.stdout.contains("+hello"));
    assert_eq!(git(&checkout, &["branch", "--show-current"]), FIRST_BRANCH);

    repos::keep_offline(&owner.cli).await;
    let (api, web) = (Remote::new(&remotes.join("api")), repos::npm(&remotes.join("web")));
    let (engine, tools) = (repos::cargo(&remotes.join("engine")), repos::pip(&remotes.join("tools")));
    for (name, remote) in [("api", &api), ("engine", &engine), ("web", &web), ("tools", &tools)] {
        owner.swap(&format!("git@git.example.com:acme/{name}.git"), remote.url());
    }
    let [add, try_out] = page.scripts(DEPENDENCIES);
    owner.paste(add).await;
    let tried = owner.paste(try_out).await.stdout;
    assert!(tried.contains("test greets ... ok") && tried.contains("1 passed in"), "{tried}");
    assert_eq!(web.task_branches(), ["longshore/5-show-the-version-in-the-footer"]);

    let [open_up, invite, join, log_in] = page.scripts(TEAM);
    fs::write(checkout.join("anthropic-key.txt"), "a-dummy-model-key\n").unwrap();
    owner.swap("0.0.0.0:7443", &own_address().to_string());
    owner.paste(open_up).await;
    // The deployment has a key now, so the owner's shell needs none.
    let keyless = owner.cli.clone().env("ANTHROPIC_API_KEY", "");
    assert!(keyless.ok(&["run", "--dry-run", "--repo", "web", "Greet"]).await.contains("claude"));
    let tokens = owner.paste(invite).await.stdout;
    let [for_worker, for_member] = tokens.lines().collect::<Vec<_>>().try_into().unwrap();

    // With the first worker out of the way, the colleague's task shows that the second has all that it needs.
    let first = owner.cli.json(&["worker", "list"]).await[0]["name"].take();
    owner.cli.ok(&["worker", "drain", first.as_str().unwrap()]).await;
    let (mut build_machine, mut colleague) = (Reader::new(), Reader::new());
    build_machine.swap("WORKER_TOKEN", for_worker);
    let mut worker = build_machine.leave_running(join);
    eventually("the second worker", async || {
        worker.assert_running();
        owner.cli.ok(&["worker", "list"]).await.contains("build-1").then_some(())
    })
    .await;
    colleague.swap("MEMBER_TOKEN", for_member);
    colleague.paste(log_in).await;

    let task = owner.cli.json(&["task", "get", "6"]).await;
    assert_eq!(attempts(&task), CHECKED_AND_REVIEWED);
    let on_the_second = |attempt: &Value| attempt["worker"] == "build-1";
    assert!(task["attempts"].as_array().unwrap().iter().all(on_the_second), "{task:#}");
    assert_eq!(web.read("longshore/6-add-a-dark-theme", "greeting.txt"), "hello");

    // Whoever tries a set-up out has seen it fail, and need not be told again.
    owner.cli.ok(&["repo", "set", "api", "--setup", "false"]).await;
    assert_eq!(owner.cli.run(&["repo", "test", "api"]).await.code, 8);
    assert_eq!(owner.cli.json(&["inbox"]).await, json!([]));
    worker.terminate().await;
}

#[tokio::test]
#[ignore = "needs Gitea"]
async fn getting_started_opens_a_pull_request_on_gitea() {
    let (page, gitea, mut owner) = (Page::open(GUIDE), Gitea::start().await, Reader::with_key());
    let (checkout, repo) = (owner.checkout("src/api"), gitea.create_repo("api").await);
    let ([run, _], [connect]) = (page.scripts(FIRST_TASK), page.scripts(GITEA));
    owner.paste(run).await;

    fs::write(checkout.join("gitea-token.txt"), gitea.token(User::Longshore)).unwrap();
    owner.swap("https://git.example.com", &gitea.url());
    let shown = owner.paste(connect).await.stdout;
    let [pull] = gitea.pulls(&repo).await.try_into().unwrap();
    assert!(pull.open && pull.title == "Rate-limit the login endpoint", "{pull:?}");
    assert!(shown.contains(&pull.url), "{shown}");
}
