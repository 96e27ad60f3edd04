//! What the tables' `$name`s stand for. Whatever a line may change or use up is new in each round.

use longshore_harness::{
    Laptop, eventually,
    forge::{TestForge, User},
    own_address,
    tracker::TestTracker,
};

use super::team::{SITE, Team};

const ASKS: &str = r#"[ $LONGSHORE_ATTEMPT != 1 ] || echo '{"status": "blocked", "question": "Which?"}' > $LONGSHORE_REPORT
touch asked"#;

/// It starts nothing, and says that all is well.
const SYSTEMCTL: &str = r#"case "$*" in *show\ *) printf 'MainPID=0\nActiveState=inactive\nSubState=dead\n' ;; esac"#;

pub async fn make(team: &Team, name: &str) -> String {
    let Team { fleet, github, .. } = team;
    let unique = format!("x{}", fastrand::u64(..));
    let enqueue =
        async |flags: &[&str]| fleet.enqueue_with("touch new.txt", &[&["--repo", "app"], flags].concat()).await;
    let settled = async |task: String| fleet.settled(&task).await["number"].to_string();
    match name {
        "name" => unique,
        "files" => fleet.dir().to_str().unwrap().into(),
        "address" => own_address().to_string(),
        "server" => fleet.url(0),
        "remote" => fleet.remote.url().into(),
        "forge" => github.url(),
        "database" => fleet.postgres.url(),
        "empty_database" => {
            fleet.postgres.client().await.batch_execute(&format!("CREATE DATABASE {unique}")).await.unwrap();
            fleet.postgres.url().replace("dbname=postgres", &format!("dbname={unique}"))
        }

        "draft" => enqueue(&["--draft"]).await,
        "queued" => enqueue(&["--worker-label", "os=none"]).await,
        "unapproved" => settled(enqueue(&["--workflow", "gated"]).await).await,
        "asking" => settled(fleet.enqueue(ASKS).await).await,
        "failed" => settled(fleet.enqueue_with("exit 1", &["--repo", "app", "--max-retries", "0"]).await).await,
        "delivered" => settled(enqueue(&[]).await).await,
        "running" => {
            let task =
                fleet.enqueue(&format!("touch new.txt; echo at-$((1))-work; {}", fleet.gate("never").wait())).await;
            fleet.logged(&task, "at-1-work").await;
            task
        }
        "diff_digest" => {
            let page = team.board.page("/tasks/1/changes").await;
            page.rsplit_once("data-loads=\"/tasks/1/changes/").unwrap().1.split('/').next().unwrap().into()
        }

        "ticket" => {
            let ticket = github.file(SITE, User::Owner, "Tidy up", "Run this\n\n```sh\ntrue\n```").await;
            github.drag(&ticket, "Triage").await;
            ticket
        }
        "pull" => open_pull(team, &unique).await,
        "adopted" => adopt(team, &unique).await,
        "notice" => {
            enqueue(&["--workflow", "gated"]).await;
            let due = async || Some(fleet.cli.run(&["--json", "outbox", "claim"]).await).filter(|it| it.code == 0);
            let notice = eventually("a notice", due).await.json();
            let [id, claim] = ["id", "claim"].map(|field| notice[field].to_string().replace('"', ""));
            fleet.cli.ok(&["outbox", "fail", &id, "--claim", &claim, "--retry-in", "0s"]).await;
            id
        }
        _ => panic!("there is no subject ${name}"),
    }
}

/// Returns the task that sees a new pull request to its end.
pub async fn adopt(team: &Team, branch: &str) -> String {
    let pull = open_pull(team, branch).await;
    team.fleet.cli.json(&["pr", "adopt", &pull, "--repo", "site"]).await["number"].to_string()
}

async fn open_pull(Team { github, .. }: &Team, branch: &str) -> String {
    github.with(|host, _| host.commit(User::Writer.login(), SITE, branch, &[(branch, "A change\n")]));
    github.open_pull(SITE, User::Writer, SITE, branch).await.to_string()
}

/// Its units go to a folder of its own, and its `systemctl` is a stand-in.
pub fn laptop() -> Laptop {
    let mut laptop = Laptop::open();
    laptop.install("systemctl", SYSTEMCTL);
    let units = laptop.dir().join("units");
    laptop.cli = laptop.cli.clone().env("LONGSHORE_SERVICE_INIT", "systemd").env("LONGSHORE_SERVICE_UNIT_DIR", units);
    laptop
}
