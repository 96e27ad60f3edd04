use longshore_harness::{Fleet, model::Refusal};
use serde_json::json;

use super::{Accounts, agents, inbox_is, spent};

#[tokio::test]
async fn a_running_agent_is_replaced_with_its_edits_and_a_note() {
    let it = Accounts::start(Fleet::start().await).await;
    let cli = &it.fleet.cli;
    it.add_agent("spare", "second", "exit 1", &[]).await;
    let number = it.fleet.enqueue("echo script > half.txt; echo Stuck on the parser; sleep 7200").await;
    it.fleet.logged(&number, "Stuck on the parser").await;
    cli.refused(&["task", "switch-agent", &number, "--agent", "nobody"], 3, "nobody").await;
    cli.refused(&["task", "switch-agent", &number, "--agent", "spare", "--note", " "], 2, "some text").await;
    let said =
        cli.ok(&["task", "switch-agent", &number, "--agent", "spare", "--note", "Use the {{ old }} parser"]).await;
    assert!(said.contains("once the running agent's edits are handed in"), "{said}");

    let task = it.fleet.finished(&number, "delivered").await;
    assert_eq!(
        (agents(&task), &task["agent"]),
        (vec!["script: interrupted".into(), "spare: done".into()], &json!("spare"))
    );
    let [half, prompt] =
        ["half.txt", "prompt.txt"].map(|file| it.fleet.remote.read(task["branch"].as_str().unwrap(), file));
    assert_eq!(half.trim(), "script");
    for words in ["over from the agent script", "Its last words", "Use the {{ old }} parser"] {
        assert!(prompt.contains(words), "{words} is not in {prompt}");
    }
    cli.refused(&["task", "switch-agent", &number, "--agent", "script"], 6, "no agent will run again").await;
}

#[tokio::test]
async fn a_task_is_switched_in_any_state_and_keeps_that_state_unless_its_agent_was_the_cause() {
    let it = Accounts::start(Fleet::start().await).await;
    let (fleet, cli) = (&it.fleet, &it.fleet.cli);
    it.add_agent("main", "first", "exit 1", &[]).await;
    it.add_agent("spare", "second", "exit 1", &[]).await;
    let failed = fleet.enqueue("exit 1").await;
    let asking = fleet.enqueue(r#"echo '{"status": "blocked", "question": "Which?"}' > "$LONGSHORE_REPORT""#).await;
    let draft = fleet.enqueue_with("", &["--draft"]).await;
    let refused = it.refused("main", Refusal::BadKey).await;
    let (queued, paused) = (it.enqueue("main").await, it.enqueue("main").await);
    cli.ok(&["task", "pause", &paused]).await;
    inbox_is(fleet, &["question", "fault", "outcome"]).await;

    let all = [&*failed, &asking, &draft, &paused, &refused, &queued];
    let switched = cli.json(&[&["task", "switch-agent", "--agent", "spare"], &all[..]].concat()).await;
    let states: Vec<_> = switched.as_array().unwrap().iter().map(|task| task["state"].as_str().unwrap()).collect();
    assert_eq!(states[..4], ["finished", "needs_input", "draft", "paused"]);
    assert_eq!(spent(fleet, &refused, "retries").await, 0);
    for command in [
        ["task", "resume", &failed],
        ["answer", &asking, "That"],
        ["task", "start", &draft],
        ["task", "resume", &paused],
    ] {
        cli.ok(&command).await;
    }
    for number in all {
        assert_eq!(agents(&fleet.finished(number, "delivered").await).last().unwrap(), "spare: done");
    }
}

#[tokio::test]
async fn a_reviewer_of_its_own_is_switched_without_the_author() {
    let fleet = Fleet::start().await;
    let approve = r#"echo '{"verdict": "approve", "summary": "Good"}' > "$LONGSHORE_REPORT""#;
    for (name, command) in [("slow", "echo Reading; sleep 7200"), ("quick", approve)] {
        fleet.cli.ok(&["agent", "add", name, "--kind", "command", "--command", command]).await;
    }
    let number = fleet.enqueue_with("touch work", &["--reviewer", "slow"]).await;
    fleet.logged(&number, "Reading").await;
    fleet.cli.ok(&["task", "switch-agent", &number, "--agent", "quick"]).await;
    let task = fleet.finished(&number, "delivered").await;
    assert_eq!(agents(&task), ["script: done", "slow: interrupted", "quick: approved"]);
    assert_eq!(task["agent"], "script");
}
