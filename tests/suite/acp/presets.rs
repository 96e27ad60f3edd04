//! Gemini CLI and OpenCode in the sandbox, against a scripted model.

use longshore_harness::model::Reply;
use serde_json::Value;

use crate::{
    delivery::attempts,
    gateway::SEARCH,
    lab::{AGENTS, GEMINI_KEY, KEYS, Lab, PRESETS, does},
    secrets,
};

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn all_four_programs_take_a_brief_to_a_pushed_branch() {
    let lab = Lab::with_all_programs(&[]).await;
    let fleet = &lab.fleet;
    fleet.set_repo(&["--check", "greets=grep -qx hello greeting.txt", "--env", "APP_TOKEN=hello"]).await;
    let names = ["Claude Code", "Codex", "Gemini CLI", "OpenCode"];
    let keys = [KEYS[0].1, KEYS[1].1, GEMINI_KEY.1, KEYS[0].1];
    for ((agent, name), key) in AGENTS.into_iter().chain(PRESETS).zip(names).zip(keys) {
        let commit =
            "echo $APP_TOKEN > greeting.txt && git add . && git commit -qm Greet && echo committed as $(id -u)";
        let (number, brief) = lab.enqueue(agent, [Reply::shell(commit), Reply::say("It greets now.")]).await;

        let task = fleet.finished(&number, "delivered").await;
        let branch = task["branch"].as_str().unwrap();
        assert_eq!(attempts(&task), ["author: done", "check: passed", "publish: pushed"]);
        assert_eq!(fleet.remote.files(branch), ["README.md", "greeting.txt"]);
        assert_eq!(fleet.remote.git(&["log", "-1", "--format=%s", branch]), "Greet");
        assert_eq!(task["summary"], "It greets now.");
        assert_eq!(lab.requests(&brief).iter().map(|sent| &sent.credential).collect::<Vec<_>>(), [key; 2]);

        let log = fleet.logs(&number).await;
        let story = format!("\n$ {commit}\n  │ committed as 1000\n\nIt greets now.\n");
        assert!(log.contains(&format!("{name} with ")) && log.contains(&story), "{log}");
        assert!(!log.contains("\n! ") && !log.contains("refused") && !log.contains("not saved"), "{log}");
        let raw = fleet.cli.ok(&["task", "logs", &number, "--raw"]).await;
        assert!(raw.contains("committed as 1000"), "{raw}");
        assert!(raw.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{raw}");
    }
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn each_vendors_model_gets_its_own_key_and_the_shell_sees_none() {
    const KEY: &str = "dummy-key-of-the-secret";
    let lab = Lab::with_all_programs(&[]).await;
    secrets::set(&lab.fleet, &["key"], KEY).await;
    lab.fleet.set_repo(&["--env", "DECOY=dummy-decoy"]).await;
    let company = ["--base-url", lab.model.url(), "--key-secret", "key"];
    let cases: [(_, _, &[_], _); 5] = [
        ("gemini", "gemini-2.5-pro", &company, KEY),
        ("opencode", "anthropic/claude-of-next-year", &[], KEYS[0].1),
        ("opencode", "openai/gpt-5.5", &[], KEYS[1].1),
        ("opencode", "google/gemini-2.5-pro", &[], GEMINI_KEY.1),
        ("opencode", "inhouse/acme/coder", &company, KEY),
    ];
    for (index, (kind, model, flags, key)) in cases.into_iter().enumerate() {
        let agent = format!("agent-{index}");
        lab.fleet.cli.ok(&[&["agent", "add", &agent, "--kind", kind, "--model", model], flags].concat()).await;
        let (number, brief) = lab.enqueue(&agent, does(SEARCH)).await;
        let seen = lab.fleet.remote.read(&lab.fleet.delivered(&number).await, "seen.txt");
        assert_eq!(seen.chars().rev().collect::<String>(), "dummy-decoy", "{model}");
        let sent: Vec<_> = lab.requests(&brief).into_iter().map(|sent| [sent.model, sent.credential]).collect();
        assert_eq!(sent, [[model.split_once('/').map_or(model, |(_, model)| model), key]; 2]);
        assert!(lab.fleet.logs(&number).await.contains(&format!(" with {model}\n")));
    }
}
