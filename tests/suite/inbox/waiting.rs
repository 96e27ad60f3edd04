//! A task that waits for a person holds no slot, and goes on anywhere.

use longshore_harness::{Fleet, model::Reply};

use super::{approvals::EDITS_CI, asks, settled_for};
use crate::lab::{AGENTS, KEYS, Lab, does};

#[tokio::test]
async fn a_waiting_task_holds_no_slot_and_goes_on_with_its_work_on_another_worker() {
    let mut fleet = Fleet::start().workers(0).await;
    fleet.worker("w1").args(&["--slots", "1"]).join().await;
    let question = settled_for(&fleet, &fleet.cli, &format!("echo turn >> turns\n{}", asks("Which?")), &[]).await;
    let approval = settled_for(&fleet, &fleet.cli, EDITS_CI, &[]).await;
    assert_eq!(fleet.cli.json(&["status"]).await["busy_slots"], 0);
    fleet.delivered(&fleet.enqueue("touch meanwhile").await).await;

    fleet.cli.ok(&["worker", "drain", "w1", "--wait"]).await;
    fleet.workers[0].kill();
    fleet.worker("w2").join().await;
    fleet.cli.ok(&["answer", &question, "That one"]).await;
    fleet.cli.ok(&["approve", &approval]).await;
    assert_eq!(fleet.remote.read(&fleet.delivered(&question).await, "turns"), "turn\nturn");
    assert_eq!(fleet.remote.read(&fleet.delivered(&approval).await, ".github/workflows/ci.yml"), "1");
    assert_eq!(fleet.task(&question).await["attempts"][1]["worker"], "w2");
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn an_agent_that_asked_hears_the_answer_in_the_same_conversation_on_another_worker() {
    let mut lab = Lab::start(&KEYS).await;
    let ask = r#"echo learnt-$((6 * 7)); echo edited > edit.txt
        echo '{"status": "blocked", "question": "Which?"}' > "$LONGSHORE_REPORT""#;
    let mut tasks = Vec::new();
    for agent in AGENTS {
        let (number, brief) = lab.enqueue(agent, [Reply::shell(ask), Reply::say("Asked.")]).await;
        assert_eq!(lab.fleet.settled(&number).await["inbox"]["question"], "Which?");
        tasks.push((number, brief));
    }
    lab.fleet.cli.ok(&["worker", "drain", "w1", "--wait"]).await;
    lab.fleet.workers[0].kill();
    lab.join("w2", &KEYS, &[]).await;

    for (number, brief) in tasks {
        let asked = lab.requests(&brief).len();
        lab.model.rescript(&brief, does("cat edit.txt > seen.txt"));
        lab.fleet.cli.ok(&["answer", &number, "The green one"]).await;
        assert_eq!(lab.fleet.remote.read(&lab.fleet.delivered(&number).await, "seen.txt"), "edited");
        let resumed = &lab.requests(&brief)[asked].text;
        assert!(
            resumed.contains("learnt-42") && resumed.contains("The green one"),
            "{}",
            lab.fleet.logs(&number).await
        );
        assert_eq!(lab.fleet.task(&number).await["attempts"][1]["worker"], "w2");
    }
}
