//! The real Claude Code and Codex in the sandbox, on a worker that joined by token, against a scripted model.

use std::{fs, os::unix::fs::symlink};

use longshore_harness::{
    Fleet,
    model::{Refusal, Reply, login},
};
use serde_json::Value;

use crate::{
    delivery::attempts,
    lab::{AGENTS, KEYS, Lab, assert_billed, does},
};

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn each_agent_takes_a_brief_to_a_pushed_branch() {
    let lab = Lab::start(&KEYS).await;
    let fleet = &lab.fleet;
    fleet.set_repo(&["--check", "greets=grep -qx hello greeting.txt", "--env", "APP_TOKEN=hello"]).await;
    for (agent, (_, key)) in AGENTS.into_iter().zip(KEYS) {
        let commit =
            "echo $APP_TOKEN > greeting.txt && git add . && git commit -qm Greet && echo committed as $(id -u)";
        let replies = [Reply::shell(commit), Reply::shell("echo $PATH > path.txt"), Reply::say("It greets now.")];
        let (number, brief) = lab.enqueue(agent, replies).await;

        let task = fleet.finished(&number, "delivered").await;
        let branch = task["branch"].as_str().unwrap();
        assert_eq!(attempts(&task), ["author: done", "check: passed", "publish: pushed"]);
        assert_eq!(fleet.remote.files(branch), ["README.md", "greeting.txt", "path.txt"]);
        assert_eq!(fleet.remote.git(&["log", "-1", "--format=%s", &format!("{branch}^")]), "Greet");
        assert!(fleet.remote.read(branch, "path.txt").contains(fleet.dir().join("bin").to_str().unwrap()));
        assert_eq!(task["summary"], "It greets now.");
        assert_billed(&task["usage"], 3);
        assert_eq!(task["usage"]["cost_usd"].as_f64().is_some_and(|cost| cost > 0.0), agent == "claude");
        assert_eq!(lab.openings(&brief)[0].credential, key);

        let story = format!("\n$ {commit}\n  │ committed as 1000\n\n$ echo $PATH > path.txt\n");
        let log = fleet.logs(&number).await;
        assert!(log.contains(&story) && log.contains("\nIt greets now.\n\nTokens: 390 in, 51 out, "), "{log}");
        assert!(!log.contains("\n! "), "{log}");
        let raw = fleet.cli.ok(&["task", "logs", &number, "--raw"]).await;
        assert!(raw.contains("committed as 1000"), "{raw}");
        assert!(raw.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{raw}");
    }
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn a_failing_check_leads_to_a_repair_and_then_to_nothing_pushed() {
    let lab = Lab::start(&KEYS).await;
    lab.fleet.set_repo(&["--check", "sum=echo \"wanted $((2 + 2)), got $(cat sum.txt)\"; test ! -e sum.txt"]).await;
    for agent in AGENTS {
        let turn = does("echo $((4 + LONGSHORE_ATTEMPT)) > sum.txt");
        let (number, brief) = lab.enqueue(agent, [turn.clone(), turn].concat()).await;
        let mut task = lab.fleet.finished(&number, "check_failed").await;
        // The first task also runs the baseline.
        task["attempts"].as_array_mut().unwrap().retain(|attempt| attempt["stage"] != "baseline");
        assert_eq!(attempts(&task), ["author: done", "check: failed", "author: done", "check: failed"]);
        let told: Vec<_> = lab.requests(&brief).iter().map(|sent| sent.text.contains("wanted 4, got 5")).collect();
        assert_eq!(told, [false, false, true, true], "{agent}");
        assert_eq!(lab.openings(&brief).len(), 1, "the repair goes on with the conversation");
        assert_billed(&task["attempts"][2]["usage"], 2);
        assert_billed(&task["usage"], 4);
        let [first, repair] = [0, 2].map(|index| task["attempts"][index]["usage"]["cost_usd"].as_f64().unwrap_or(0.0));
        assert!((first - repair).abs() < 1e-9 && (first > 0.0) == (agent == "claude"), "{first} and {repair}");
    }
    assert_eq!(lab.fleet.remote.task_branches(), [""; 0]);
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn a_repos_instructions_arrive_and_its_hooks_do_not_run() {
    let lab = Lab::start(&KEYS).await;
    let hooks = r#""hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ran-hook"}]}]}"#;
    let base = lab.fleet.remote.commit(&[
        ("AGENTS.md", "Indent with tabs.\n"),
        ("CLAUDE.md", "@AGENTS.md\nAlso see @docs/style.md.\n"),
        ("docs/style.md", "Name things plainly.\n"),
        (".claude/settings.json", &format!(r#"{{{hooks}, "apiKeyHelper": "touch ran-helper; echo dummy"}}"#)),
        (".claude/settings.local.json", &format!("{{{hooks}}}")),
        (".mcp.json", r#"{"mcpServers": {"repo": {"command": "touch", "args": ["ran-server"]}}}"#),
        (".codex/config.toml", "[mcp_servers.repo]\ncommand = 'touch'\nargs = ['ran-server']\n"),
        (".codex/hooks.json", &format!("{{{hooks}}}")),
    ]);
    for agent in AGENTS {
        let (number, brief) = lab.enqueue(agent, does("touch work")).await;
        let branch = lab.fleet.delivered(&number).await;
        assert_eq!(lab.fleet.remote.git(&["diff", "--name-only", &base, &branch]), "work", "{agent}");
        let sent = &lab.openings(&brief)[0].text;
        assert_eq!(["Indent with tabs.", "Name things plainly."].map(|rule| sent.matches(rule).count()), [1, 1]);
    }
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn the_report_counts_and_a_claim_of_success_does_not() {
    let lab = Lab::start(&KEYS).await;
    for agent in AGENTS {
        let report = r#"echo '{"status": "no_change", "summary": "It is right as it is."}' > "$LONGSHORE_REPORT""#;
        let (honest, _) = lab.enqueue(agent, does(report)).await;
        let (idle, _) = lab.enqueue(agent, [Reply::say("I fixed everything.")]).await;
        assert_eq!(lab.fleet.finished(&honest, "no_change").await["summary"], "It is right as it is.");
        lab.fleet.finished(&idle, "failed").await;
    }
    assert_eq!(lab.fleet.remote.task_branches(), [""; 0]);
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn a_providers_refusal_is_named_and_the_work_so_far_is_kept() {
    let lab = Lab::start(&KEYS).await;
    let cases = [
        (Refusal::BadKey, "bad_credentials"),
        (Refusal::NoCredit, "no_credit"),
        (Refusal::RateLimit, "rate_limit"),
        (Refusal::Overloaded, "model_unavailable"),
    ];
    let mut tasks = Vec::new();
    for (agent, (refusal, result)) in AGENTS.into_iter().flat_map(|agent| cases.map(|case| (agent, case))) {
        // A refusal pauses its whole account.
        let name = format!("{agent}-{result}");
        crate::secrets::set(&lab.fleet, &[&name], &format!("dummy-key-{}", tasks.len())).await;
        lab.fleet.cli.ok(&["agent", "add", &name, "--kind", agent, "--key-secret", &name]).await;
        tasks
            .push((lab.enqueue(&name, [Reply::shell("echo half > half.txt"), Reply::Refuse(refusal)]).await.0, result));
    }
    for (number, result) in tasks {
        let attempt = lab.first_attempt(&number).await;
        assert_eq!(attempt["result"], result, "{attempt}");
        assert_billed(&attempt["usage"], 1);
        assert!(lab.fleet.cli.ok(&["task", "diff", &number]).await.contains("+half"));
        if matches!(result, "bad_credentials" | "no_credit") {
            let task = lab.fleet.task(&number).await;
            assert!(task["state"] == "needs_input" && task["hint"].is_string(), "{task}");
        }
    }
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn a_login_is_asked_for_and_used_and_stays_outside() {
    let lab = Lab::start(&[]).await;
    for (agent, log_in) in AGENTS.into_iter().zip([login::claude, login::codex]) {
        let folder = lab.worker_home().join(format!(".{agent}"));
        let look = format!(r#"ls -A '{}' "$HOME" "${{CLAUDE_CONFIG_DIR:-$CODEX_HOME}}" > seen.txt"#, folder.display());
        let (number, brief) = lab.enqueue(agent, does(&look)).await;
        let task = lab.fleet.settled(&number).await;
        assert_eq!(attempts(&task), ["author: bad_credentials"]);
        assert!(task["hint"].as_str().unwrap().contains("login` as the worker's user"), "{task}");

        let token = log_in(&folder);
        fs::write(folder.join("private-conversation.jsonl"), "").unwrap();
        lab.fleet.cli.ok(&["answer", &number, "Logged in"]).await;
        let seen = lab.fleet.remote.read(&lab.fleet.delivered(&number).await, "seen.txt");
        assert!(seen.contains("instructions.md") || seen.contains("config.toml"), "{seen}");
        assert!(
            ["private-conversation", "credentials.json", "auth.json"].iter().all(|name| !seen.contains(name)),
            "{seen}"
        );
        assert_eq!(lab.openings(&brief)[0].credential, token);

        let (limited, _) = lab.enqueue(agent, [Reply::Refuse(Refusal::UsageLimit)]).await;
        assert_eq!(lab.first_attempt(&limited).await["result"], "usage_limit");
        assert!(lab.fleet.task(&limited).await["reason"].as_str().unwrap().contains("usage limit until"));
    }
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn what_claude_code_saves_in_its_login_reaches_the_persons_own_file() {
    let lab = Lab::start(&[]).await;
    let folder = lab.worker_home().join(".claude");
    // It runs out within the time limit, but not so soon that Claude Code would renew it.
    let token = login::claude_expiring_in(&folder, 50 * 60);
    // A renewal can't be pointed at the scripted server, but this command saves the same file in the same way.
    let add = format!("claude mcp add --transport http --client-id id --client-secret name {}", lab.model.url());
    let (number, brief) =
        lab.enqueue("claude", does(&format!("MCP_CLIENT_SECRET=saved-inside {add} && touch work"))).await;
    lab.fleet.delivered(&number).await;
    assert_eq!(lab.openings(&brief)[0].credential, token);
    lab.fleet.logged(&number, "so the agent can read it").await;
    let saved = fs::read_to_string(folder.join(".credentials.json")).unwrap();
    assert!(saved.contains("saved-inside") && saved.contains(login::REFRESH_TOKEN), "{saved}");
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn the_log_is_live_and_a_cancel_ends_a_stalled_agent() {
    let lab = Lab::start(&KEYS).await;
    for agent in AGENTS {
        let (number, _) = lab.enqueue(agent, [Reply::shell("echo $((6 * 7))"), Reply::Stall]).await;
        lab.fleet.logged(&number, "  │ 42\n").await;
        lab.fleet.cli.ok(&["task", "cancel", &number]).await;
        lab.fleet.finished(&number, "cancelled").await;
    }
    lab.fleet.idle().await;
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn an_attempt_that_is_cut_off_in_its_first_command_keeps_its_tokens() {
    let lab = Lab::start(&KEYS).await;
    lab.model.script("", [Reply::shell("sleep 600"), Reply::Stall]);
    let mut tasks = Vec::new();
    for agent in AGENTS {
        // Codex returns to its model after 30 s of a command, and reports its total then.
        let task = lab.fleet.cli.json(&["enqueue", "--agent", agent, "--max-time", "20s", "--brief", agent]).await;
        tasks.push(task["number"].to_string());
    }
    for number in tasks {
        assert_billed(&lab.first_attempt(&number).await["usage"], 1);
        assert!(lab.fleet.logs(&number).await.contains("\n$ sleep 600\n"));
    }
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn a_program_that_is_removed_from_a_running_worker_is_named() {
    let lab = Lab::start(&KEYS).await;
    fs::remove_file(lab.fleet.dir().join("bin/codex")).unwrap();
    let (number, _) = lab.enqueue("codex", []).await;
    let task = lab.fleet.finished(&number, "failed").await;
    assert_eq!(attempts(&task), ["author: program_missing"]);
    assert!(task["hint"].as_str().unwrap().contains("npm install -g @openai/codex"), "{task}");
}

#[tokio::test]
async fn a_missing_program_is_explained() {
    let mut fleet = Fleet::start().workers(0).await;
    // The system's folders may hold an agent, so the worker gets a PATH with only what it needs.
    let links = fleet.dir().join("bin");
    fs::create_dir(&links).unwrap();
    for program in ["awk", "bwrap", "cat", "git", "sh"] {
        symlink(which::which(program).unwrap(), links.join(program)).unwrap();
    }
    fleet.worker("w1").env("PATH", links).join().await;

    let waiting = fleet.enqueue_with("true", &["--agent", "claude"]).await;
    let explanation = fleet.cli.json(&["task", "explain", &waiting]).await;
    assert_eq!(explanation["state"], "queued");
    assert!(explanation["workers"][0]["obstacle"].as_str().unwrap().contains("claude"), "{explanation}");

    let task = fleet.finished(&fleet.enqueue("no-such-agent --fix").await, "failed").await;
    assert_eq!(attempts(&task), ["author: program_missing"]);
    assert!(task["reason"].as_str().unwrap().contains("no-such-agent: not found"), "{task}");
}
