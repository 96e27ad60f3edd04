//! What a running agent is told: people's messages, and that its time is running out.

use std::time::UNIX_EPOCH;

use longshore_harness::{Fleet, model::Reply};

use crate::{
    delivery::attempts,
    lab::{AGENTS, KEYS, Lab, does},
};

fn keeps_working() -> [Reply; 1] {
    [Reply::shell("sleep 1")]
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn messages_reach_each_program_within_its_turn() {
    let lab = Lab::start(&KEYS).await;
    for agent in AGENTS {
        let (number, brief) = lab.enqueue(agent, keeps_working()).await;
        lab.model.asked(&[&brief]).await;
        let messages = ["/clear is no command, nor @README.md a file", "Use \"tabs\"\nand é"];
        for message in messages {
            lab.fleet.cli.ok(&["task", "send", &number, message]).await;
        }
        lab.model.asked(&[&brief, messages[0], messages[1]]).await;
        lab.model.rescript(&brief, does("touch work"));

        let task = lab.fleet.finished(&number, "delivered").await;
        assert_eq!(attempts(&task), ["author: done", "publish: pushed"]);
        assert_eq!(task["unread_messages"], 0);
        let log = lab.fleet.logs(&number).await;
        assert!(log.contains(messages[0]) && log.contains("Use \"tabs\" and é"), "{log}");
        assert!(log.contains("\n< read message 1\n") && log.contains("\n< read message 2\n"), "{log}");
    }
}

#[tokio::test]
async fn a_command_gets_a_message_in_another_attempt() {
    let fleet = Fleet::start().await;
    let gate = fleet.gate("finish");
    let number = fleet.enqueue(&format!("echo started; {}; cp ~/prompt prompt-$LONGSHORE_ATTEMPT", gate.wait())).await;
    fleet.logged(&number, "started\n").await;
    fleet.cli.ok(&["task", "send", &number, "Use tabs"]).await;
    fleet.logged(&number, "longshore: message 1 waits for the next attempt: ").await;
    gate.open();

    let branch = fleet.delivered(&number).await;
    assert_eq!(
        ["prompt-1", "prompt-2"].map(|file| fleet.remote.read(&branch, file).contains("Use tabs")),
        [false, true]
    );
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn an_agent_that_is_told_to_wrap_up_can_ask_to_continue() {
    let lab = Lab::start(&KEYS).await;
    let wraps_up = async |agent| {
        // The notice comes with a fifth of so short a limit left.
        let (number, brief) = lab.enqueue_with(agent, keeps_working(), &["--max-time", "60s"]).await;
        lab.model.asked(&[&brief, "This attempt reaches its time limit in "]).await;
        let report = r#"touch half; echo '{"status": "continue", "summary": "Half"}' > "$LONGSHORE_REPORT""#;
        lab.model.rescript(&brief, [does(report), does("touch rest")].concat());

        let task = lab.fleet.finished(&number, "delivered").await;
        assert_eq!(lab.fleet.remote.files(task["branch"].as_str().unwrap()), ["README.md", "half", "rest"]);
        assert!(lab.fleet.logs(&number).await.contains("longshore: the agent is told to wrap up, with "));
    };
    tokio::join!(wraps_up(AGENTS[0]), wraps_up(AGENTS[1]));
}

#[tokio::test]
async fn every_agent_knows_its_deadline() {
    let fleet = Fleet::start().await;
    let now = || UNIX_EPOCH.elapsed().unwrap().as_secs();
    let before = now();
    let number = fleet.enqueue_with("echo $LONGSHORE_DEADLINE > deadline", &["--max-time", "2h"]).await;
    let branch = fleet.delivered(&number).await;
    let began = fleet.remote.read(&branch, "deadline").trim().parse::<u64>().unwrap() - 7200;
    assert!((before..=now()).contains(&began), "{began} is not after {before}");
}
