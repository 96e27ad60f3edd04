//! A team's deployment with a lot of everything, at a scale.

use std::{
    fs::{self, File},
    process::{Command, Stdio},
};

use longshore_harness::{
    Board, Fleet, McpClient, SimulatedWorker, eventually,
    forge::{GitHub, Protection, TestForge, User},
    git,
    tracker::TestTracker,
};
use longshore_proto::v1::Hello;
use serde_json::json;

use super::subjects;

/// The task that has the large change, the long log and the many attempts.
const TASK: &str = "1";
/// The repo `site` on the forge, whose issues are the tickets.
pub const SITE: &str = "acme/site";
pub const ALL_TOOLS: [&str; 2] = ["--allow-approve", "--allow-merge"];
const AMPLE: u64 = 10_000_000;
const STAGES: &str = "stages: [{use: approval}, {use: author}, {use: check}, {use: publish}]\n";

/// Fields drop in order, so clients end before their server.
pub struct Team {
    pub board: Board,
    pub mcp: McpClient,
    pub fleet: Fleet,
    pub github: GitHub,
    _workers: Vec<SimulatedWorker>,
}

impl Team {
    /// At scale 1 it has 20 of each resource, of secrets, people, workers, tickets and approvals to give, 5 pull requests
    /// and 500 queued tasks. Its repo has 2,000 commits, a tag and a branch for every fourth, and a file of 5 MB.
    pub async fn at(scale: usize) -> Self {
        let flags = ["--lease-time", "1h", "--rate-limit", "1000000"];
        let fleet = Fleet::start().durable().server_args(&flags).await;
        add_history(&fleet, scale);
        add_task(&fleet, scale).await;
        crate::start::add_clock(&fleet, "touch new$now").await;
        let github = add_forge(&fleet, 20 * scale).await;
        add_resources(&fleet, &github, 20 * scale).await;
        add_files(&fleet, scale);
        let queued = |n| {
            json!({"repo": format!("repo-{}", n % (20 * scale)), "brief": format!("Task {n}"), "agent": "script",
                                "worker_labels": {"os": "none"}})
        };
        let gated = |n| json!({"repo": "app", "brief": format!("Gated {n}"), "workflow": "gated"});
        let batch = (0..500 * scale).map(queued).chain((0..20 * scale).map(gated));
        feed(&fleet, &["enqueue", "--batch", "-"], batch.map(|task| format!("{task}\n")).collect()).await;
        let mut workers = Vec::new();
        for credentials in crate::fleet::certify(&fleet, 0..20 * scale).await {
            let hello = Hello {
                agents: vec!["codex".into()],
                labels: [("os".into(), "other".into())].into(),
                ..SimulatedWorker::hello(0, &[])
            };
            workers.push(SimulatedWorker::dial(&credentials, hello).await.unwrap());
        }
        let (board, mcp) = (Board::start(&fleet.cli).await, McpClient::start(&fleet.cli, &ALL_TOOLS).await);
        let team = Self { board, mcp, fleet, github, _workers: workers };
        for n in 0..5 * scale {
            subjects::adopt(&team, &format!("topic-{n}")).await;
        }
        team
    }

    /// Until no task runs.
    pub async fn at_rest(&self) {
        let (db, sql) = (self.fleet.postgres.client().await, "SELECT FROM tasks WHERE state = 'running'");
        eventually("rest", async || db.query(sql, &[]).await.unwrap().is_empty().then_some(())).await;
    }
}

fn add_history(fleet: &Fleet, scale: usize) {
    let mut stream = String::from("reset refs/heads/main\nfrom refs/heads/main^0\n");
    for n in 1..=2000 * scale {
        stream += &format!("commit refs/heads/main\nmark :{n}\ncommitter T <t@example.test> {n} +0000\ndata 0\n");
        stream += &format!("M 644 inline old/{}/{}.txt\ndata <<END\n{n}\nEND\n", n % 20, n % 200);
        if n % 4 == 0 {
            stream += &format!("reset refs/tags/v{n}\nfrom :{n}\nreset refs/heads/topic-{n}\nfrom :{n}\n");
        }
    }
    let path = fleet.dir().join("import");
    fs::write(&path, stream).unwrap();
    let mut import = Command::new("git");
    import.args(["fast-import", "--quiet"]).current_dir(&fleet.remote.path).env_clear().env("PATH", "/usr/bin:/bin");
    assert!(import.stdin(Stdio::from(File::open(path).unwrap())).status().unwrap().success());
    fleet.remote.git(&["pack-refs", "--all"]);
    git(&fleet.remote.clone, &["pull", "-q", "origin", "main"]);
    let large: String = (0..5_000_000 * scale).map(|_| fastrand::alphanumeric()).collect();
    fleet.remote.commit(&[("large.bin", &large)]);
}

/// At scale 1 it takes 3 turns, changes 100 files of 100 lines, and leaves 10 artifacts and 2 MB of log.
async fn add_task(fleet: &Fleet, scale: usize) {
    let script = format!(
        r#"if [ $LONGSHORE_ATTEMPT -lt {turns} ]; then echo $LONGSHORE_ATTEMPT > turn; echo '{{"status": "continue"}}' > $LONGSHORE_REPORT; exit; fi
mkdir new; for n in $(seq {files}); do seq $n $((n + 99)) > new/$n.txt; done
for n in $(seq {artifacts}); do seq $n > $LONGSHORE_ARTIFACTS/$n.txt; done
seq -f 'test suite::module::case_%.0f ... ok, and finished in good time' {lines}
echo '{{"status": "done", "summary": "All of it", "evidence": [{{"kind": "file", "path": "new/1.txt"}}]}}' > $LONGSHORE_REPORT"#,
        turns = 3 * scale,
        files = 100 * scale,
        artifacts = 10 * scale,
        lines = 30_000 * scale,
    );
    let task = fleet.enqueue_with(&script, &["--workflow", "goal"]).await;
    assert_eq!(task, TASK);
    fleet.finished(TASK, "delivered").await;
}

async fn add_forge(fleet: &Fleet, tickets: usize) -> GitHub {
    let github = GitHub::start().await;
    assert_eq!(github.create_repo("site").await, SITE);
    github.protect(SITE, "main", Protection { approvals: 1, ..Protection::default() }).await;
    github.with(|_, api| api.limits.hourly = AMPLE);
    for n in 0..tickets {
        github.file(SITE, User::Owner, &format!("Ticket {n}"), "Something is amiss.").await;
    }
    feed(fleet, &["secret", "set", "token"], github.token(User::Longshore)).await;
    let (forge, url) = (github.url(), github.git_url(SITE));
    for command in [
        format!("connection add hub --kind github --url {forge} --token-secret token --requests-per-hour {AMPLE}"),
        format!("repo add site --url {url} --forge hub --agent script"),
        "project set default --tracker hub --notify-outside pager".into(),
    ] {
        fleet.cli.ok(&command.split(' ').collect::<Vec<_>>()).await;
    }
    github
}

async fn add_resources(fleet: &Fleet, github: &GitHub, count: usize) {
    let (url, forge) = (fleet.remote.url(), github.url());
    let documents = |n| {
        [
            format!("kind: project\nname: project-{n}\n"),
            format!("kind: repo\nname: repo-{n}\nproject: project-{n}\nurl: {url}\n"),
            format!("kind: agent\nname: agent-{n}\ntype: claude\n"),
            format!("kind: prompt\nname: prompt-{n}\ntext: Do {{{{ brief }}}}\n"),
            format!("kind: schedule\nname: schedule-{n}\nrepo: repo-{n}\nbrief: Tidy up\nevery: 100d\n"),
            format!("kind: workflow\nname: workflow-{n}\n{STAGES}"),
            format!("kind: connection\nname: connection-{n}\ntype: github\nurl: {forge}\ntoken_secret: token\n"),
        ]
    };
    let all = (0..count).flat_map(documents).collect::<Vec<_>>().join("---\n");
    fs::write(fleet.dir().join("resources.yaml"), &all).unwrap();
    feed(fleet, &["apply", "-f", "-"], all).await;
    feed(fleet, &["workflow", "add", "gated", "--file", "-"], STAGES.into()).await;
    for n in 0..count {
        feed(fleet, &["secret", "set", &format!("SECRET_{n}")], format!("the value of secret {n}")).await;
        fleet.token("member", &format!("person-{n}")).await;
    }
}

/// At scale 1, `new.yaml` has 300 resources that the team lacks, and `faulty.yaml` 2,000 with a fault each.
fn add_files(fleet: &Fleet, scale: usize) {
    let new =
        |n| format!("kind: project\nname: new-{n}\n---\nkind: repo\nname: new-{n}\nproject: new-{n}\nurl: u\n---\n");
    let faulty = |n| match n % 2 {
        0 => format!("kind: repo\nname: r{n}\nurll: u\n---\n"),
        _ => format!("kind: repo\nname: r{n}\nurl: u\nagent: a{n}\n---\n"),
    };
    for (name, text) in [
        ("new.yaml", (0..150 * scale).map(new).collect()),
        ("faulty.yaml", (0..2000 * scale).map(faulty).collect()),
        ("workflow.yaml", STAGES.to_owned()),
        ("brief.md", "Say hello in the README\n".to_owned()),
    ] {
        fs::write(fleet.dir().join(name), text).unwrap();
    }
}

async fn feed(fleet: &Fleet, args: &[&str], input: String) {
    let output = fleet.cli.run_with_input(args, input.as_bytes()).await;
    assert_eq!(output.code, 0, "{args:?}: {}{}", output.stderr, output.stdout);
}
