//! A checkpoint of a large tree, up to the worker's spool, beside the plain git commands that would make one.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use longshore_harness::{Fleet, eventually, git};

use crate::figures::{Figures, percentile_ms};

const FILES: usize = 30_000;
const ROUNDS: usize = 9;

/// Long enough for the edits and for plain git, so that neither runs while a checkpoint does.
const INTERVAL: &str = "4s";

/// 50 edited files, 20 new ones and 200 ignored ones.
const EDITS: &str = r#"noise() { od -An -v -tx1 -N$1 /dev/urandom | tr -d ' \n'; }
for n in $(seq 0 600 29999); do noise 100 >> pkg$((n / 500))/mod$((n / 10 % 50))/file$n.txt; done
mkdir -p new build; for n in $(seq 20); do noise 2000 > new/$n; done; for n in $(seq 200); do noise 2000 > build/$n; done"#;

/// The copy of the index keeps git's record of which files are unchanged.
const PLAIN_GIT: &str = r#"cp -p .git/index ../index; export GIT_INDEX_FILE=../index; git add -A; tree=$(git write-tree)
unset GIT_INDEX_FILE; git update-ref refs/checkpoint $(git -c user.name=T -c user.email=t@example.test commit-tree -p HEAD -m wip $tree)
git bundle create -q ../bundle HEAD..refs/checkpoint; rm ../index"#;

pub async fn measure(figures: &mut Figures) {
    let fleet = Fleet::start()
        .durable()
        .env("LONGSHORE_WORKER_CHECKPOINT_INTERVAL", INTERVAL)
        .env("LONGSHORE_LOG", "info,longshore_worker::attempt::checkpoint=debug")
        .await;
    fill(&fleet.remote.path);
    git(fleet.dir(), &["clone", "-q", "--shared", fleet.remote.url(), "plain"]);
    let plain_tree = fleet.dir().join("plain");

    let gates: Vec<_> = (0..=ROUNDS).map(|round| fleet.gate(&round.to_string())).collect();
    let rounds =
        gates.iter().enumerate().map(|(round, gate)| format!("{}; edit; echo round {round} is edited", gate.wait()));
    let script = format!("edit() {{\n{EDITS}\n}}\n{}\nsleep 600", rounds.collect::<Vec<_>>().join("\n"));
    // An agent that waits in earnest would take time from what is measured.
    let number = fleet.enqueue(&script.replace("sleep 0.02", "sleep 0.3")).await;
    next_checkpoint(&fleet).await;
    git(&plain_tree, &["status", "--porcelain"]);

    let (mut ours, mut plain, mut idle) = (Vec::new(), Vec::new(), Vec::new());
    for (round, gate) in gates.iter().enumerate() {
        gate.open();
        fleet.logged(&number, &format!("round {round} is edited")).await;
        rustix::fs::sync();
        let (changed, took) = next_checkpoint(&fleet).await;
        assert!(changed, "a checkpoint came before the edits had ended; the machine is too busy");
        ours.push(took);

        shell(&plain_tree, EDITS);
        rustix::fs::sync();
        plain.push(shell(&plain_tree, PLAIN_GIT));
        let (changed, took) = next_checkpoint(&fleet).await;
        assert!(!changed, "an idle tree was saved again");
        idle.push(took);
    }
    let [ours, plain, idle] = [ours, plain, idle].map(|mut samples| percentile_ms(&mut samples[1..], 50));
    figures.show("checkpoint of 70 edits in 30,000 files, median", ours, "ms");
    figures.show("  git add -A on a copied index + git bundle, median", plain, "ms");
    figures.at_most("  ratio", ours / plain, "x", 1.0);
    figures.show("  with nothing changed, median", idle, "ms");
}

/// Whether it saved anything, and how long it took, as the worker's log has it.
async fn next_checkpoint(fleet: &Fleet) -> (bool, Duration) {
    let lines = || {
        let output = fleet.workers[0].output();
        output
            .split_inclusive('\n')
            .filter(|line| line.contains("micros=") && line.ends_with('\n'))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let known = lines().len();
    let line = eventually("a checkpoint", async || lines().into_iter().nth(known)).await;
    let micros = line.split_once("micros=").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    (line.contains("changed=true"), Duration::from_micros(micros))
}

fn shell(tree: &Path, script: &str) -> Duration {
    let (mut command, began) = (Command::new("sh"), Instant::now());
    command.args(["-ec", script]).current_dir(tree).env_clear().env("PATH", "/usr/bin:/bin");
    assert!(command.env("GIT_CONFIG_NOSYSTEM", "1").status().unwrap().success());
    began.elapsed()
}

/// About 300 MB of text, ten files to a folder.
fn fill(remote: &Path) {
    let stream = remote.join("import");
    let mut out = BufWriter::new(File::create(&stream).unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let mut word = || (0..random.usize(2..=10)).map(|_| random.lowercase()).collect::<String>();
    let words: Vec<_> = (0..400).map(|_| word()).collect();
    let mut line = || (0..7).map(|_| words[random.usize(..words.len())].as_str()).collect::<Vec<_>>().join(" ") + "\n";
    let lines: Vec<_> = (0..20_000).map(|_| line()).collect();
    let header = "commit refs/heads/main\ncommitter T <t@example.test> 0 +0000\ndata 0\nfrom refs/heads/main^0";
    writeln!(out, "{header}\nM 644 inline .gitignore\ndata 7\nbuild/").unwrap();
    for n in 0..FILES {
        let text: String = (0..random.usize(1..410)).map(|_| lines[random.usize(..lines.len())].as_str()).collect();
        write!(out, "M 644 inline pkg{}/mod{}/file{n}.txt\ndata {}\n{text}", n / 500, n / 10 % 50, text.len()).unwrap();
    }
    out.flush().unwrap();
    let mut import = Command::new("git");
    import.args(["fast-import", "--quiet"]).current_dir(remote).env_clear().env("PATH", "/usr/bin:/bin");
    assert!(import.stdin(Stdio::from(File::open(&stream).unwrap())).status().unwrap().success());
    fs::remove_file(stream).unwrap();
}
