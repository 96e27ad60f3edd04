use longshore_harness::{
    Fleet,
    model::{Refusal, Reply},
};

use super::{agents, listed, requests_with};
use crate::{
    lab::{KEYS, Lab, does},
    secrets,
};

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn codex_finishes_what_claude_code_began_and_fifty_queued_tasks_leave_the_limited_account_alone() {
    const KEY: &str = "dummy-key-of-the-team";
    let mut lab = Lab::without_workers(Fleet::start().workers(0).await).await;
    lab.join("w1", &KEYS, &["--slots", "1"]).await;
    secrets::set(&lab.fleet, &["team"], KEY).await;
    lab.fleet.cli.ok(&["agent", "set", "claude", "--key-secret", "team", "--fallback", "codex"]).await;
    lab.fleet.cli.ok(&["agent", "add", "opus", "--kind", "claude", "--model", "opus", "--key-secret", "team"]).await;

    let gate = lab.fleet.gate("queued");
    let half = Reply::shell(format!("echo claude > work.txt; {}", gate.wait()));
    let (number, brief) = lab.enqueue("claude", [half, Reply::Refuse(Refusal::UsageLimit)]).await;
    lab.model.script("You take this stage over from the agent claude", does("echo codex >> work.txt"));
    lab.model.asked(&[&brief]).await;
    let (mut moving, mut waiting) = (Vec::new(), Vec::new());
    for index in 0..50 {
        let (agent, tasks) = if index % 10 == 0 { ("claude", &mut moving) } else { ("opus", &mut waiting) };
        tasks.push(lab.enqueue(agent, does("touch work")).await.0);
    }
    gate.open();

    let task = lab.fleet.finished(&number, "delivered").await;
    assert_eq!(agents(&task), ["claude: usage_limit", "codex: done"]);
    assert_eq!(lab.fleet.remote.read(task["branch"].as_str().unwrap(), "work.txt").trim(), "claude\ncodex");
    lab.join("w2", &KEYS, &[]).await;
    for number in &moving {
        assert_eq!(agents(&lab.fleet.finished(number, "delivered").await), ["codex: done"]);
    }
    for number in &waiting {
        let task = lab.fleet.task(number).await;
        assert!(agents(&task).is_empty() && task["reason"].as_str().unwrap().contains("usage limit until"), "{task}");
    }
    // The one that was answered, and the one that was refused.
    assert_eq!((requests_with(&lab.model, KEY), requests_with(&lab.model, KEYS[0].1)), (2, 0));
    let opus = listed(&lab.fleet, "opus").await;
    assert_eq!([&opus["cooldowns"][0]["cause"], &opus["workers"][0]["version"]], ["usage_limit", "2.1.358"]);
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn the_same_program_on_another_account_goes_on_with_the_conversation() {
    let lab = Lab::start(&KEYS).await;
    secrets::set(&lab.fleet, &["spare"], "dummy-spare-key").await;
    lab.fleet.cli.ok(&["agent", "add", "spare", "--kind", "claude", "--key-secret", "spare"]).await;
    lab.fleet.cli.ok(&["agent", "add", "keyed", "--kind", "claude", "--auth", "api-key"]).await;
    lab.fleet.cli.ok(&["agent", "set", "claude", "--fallback", "keyed", "--fallback", "spare"]).await;
    let replies = [Reply::shell("touch work"), Reply::Refuse(Refusal::UsageLimit), Reply::say("That is done.")];
    let (number, brief) = lab.enqueue("claude", replies).await;
    assert_eq!(agents(&lab.fleet.finished(&number, "delivered").await), ["claude: usage_limit", "spare: done"]);
    assert_eq!(lab.openings(&brief).len(), 1);
    assert_eq!(listed(&lab.fleet, "keyed").await["cooldowns"][0]["worker"], "w1");
}
