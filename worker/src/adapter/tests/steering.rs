//! Messages that race with the start and the end of a turn.

use std::process::ExitStatus;

use longshore_harness::model::{self, Reply};
use longshore_proto::v1::Usage;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines, duplex},
    sync::{mpsc, watch},
};

use super::{
    Run,
    programs::{KINDS, Trial},
    stream::dialogue,
};
use crate::adapter::Message;

fn message(number: u32) -> Message {
    Message { number: Some(number), text: format!("/clear is remark {number}") }
}

/// Stands in for a program.
struct Puppet {
    input: Lines<BufReader<DuplexStream>>,
    output: DuplexStream,
}

impl Puppet {
    async fn say(&mut self, message: Value) {
        self.output.write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    /// The line that it is written with the message of this number.
    async fn read(&mut self, number: u32) -> Value {
        loop {
            let line = self.input.next_line().await.unwrap().unwrap();
            if line.contains(&message(number).text) {
                return serde_json::from_str(&line).unwrap();
            }
        }
    }
}

/// Three messages wait for the program from the start.
async fn play(kind: &str, script: impl AsyncFnOnce(Puppet)) -> Run {
    let mut dialogue = dialogue(kind);
    dialogue.listen(watch::channel([1, 2, 3].map(message).into()).1);
    let ((stdin, input), (output, stdout), (sink, outputs)) = (duplex(1 << 16), duplex(1 << 16), mpsc::channel(1));
    let talk = dialogue.run(stdin, stdout, tokio::io::empty(), sink);
    let puppet = Puppet { input: BufReader::new(input).lines(), output };
    let ((), (), logs) = tokio::join!(talk, script(puppet), super::collect(outputs, |_| false));
    Run::new(logs, dialogue, ExitStatus::default())
}

#[tokio::test]
async fn a_message_is_heard_only_once_the_model_replies_after_it() {
    let run = play("claude", async |mut claude| {
        claude.say(json!({"type": "system", "subtype": "init"})).await;
        for (number, parent) in [(1, None), (2, Some("a subagent"))] {
            let id = claude.read(number).await["uuid"].take();
            claude.say(json!({"type": "user", "isReplay": true, "uuid": id})).await;
            claude.say(json!({"type": "assistant", "parent_tool_use_id": parent})).await;
        }
        claude.say(json!({"type": "assistant", "error": "rate_limit"})).await;
    });
    let run = run.await;
    assert_eq!(run.standing.heard, 1, "{}", run.log);
}

#[tokio::test]
async fn a_message_that_codex_refuses_fails_nothing_and_no_later_one_hides_it() {
    let run = play("codex", async |mut codex| {
        let notify = |method, name: &str, value| json!({"method": method, "params": {"threadId": "t", name: value}});
        codex.say(json!({"id": "thread/start", "result": {"thread": {"id": "t"}}})).await;
        codex.say(notify("turn/started", "turn", json!({"id": "turn"}))).await;
        for number in 1..=3 {
            let request = codex.read(number).await;
            let item = json!({"type": "userMessage", "clientId": request["params"]["clientUserMessageId"]});
            let refusal = json!({"id": request["id"], "error": {"message": "not now"}});
            codex.say(if number == 2 { refusal } else { notify("item/completed", "item", item) }).await;
        }
        codex.say(notify("item/started", "item", json!({"type": "agentMessage"}))).await;
        codex.say(notify("turn/completed", "turn", json!({"status": "completed"}))).await;
    });
    let run = run.await;
    run.assert_succeeded();
    assert_eq!(run.standing.heard, 1, "{}", run.log);
}

#[tokio::test]
async fn a_heartbeat_is_no_output() {
    for (kind, outputs) in [("tool_progress", 0), ("stream_event", 1)] {
        let run = play("claude", async |mut claude| claude.say(json!({"type": kind})).await).await;
        assert_eq!(run.standing.outputs, outputs);
    }
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn messages_from_before_the_start_and_during_the_last_reply_are_heard_if_the_model_has_them() {
    for (kind, early) in KINDS.into_iter().flat_map(|kind| [(kind, true), (kind, false)]) {
        let trial = Trial::new(kind, [Reply::say("Done."), Reply::say("Done again.")]).await;
        let (both, messages) = (Vec::from([1, 2].map(message)), watch::Sender::default());
        let mut invocation = trial.bench.prepare(&trial.step).unwrap();
        invocation.dialogue.listen(messages.subscribe());
        let held = trial.model.hold().await;
        let send = async {
            if !early {
                trial.model.asked(&[]).await;
            }
            messages.send_replace(both.clone());
            trial.model.asked(&[]).await;
            drop(held);
        };
        let ((), run) = tokio::join!(send, trial.bench.run_until(invocation, |_| false));

        run.assert_succeeded();
        let requests = trial.model.requests();
        let had = both.iter().filter(|message| requests.last().unwrap().text.contains(&message.text)).count();
        assert_eq!(run.standing.heard as usize, had, "{kind}: {}", run.log);
        // Codex refuses a message that it reads only after its turn.
        assert!(had == 2 || run.log.contains("is not taken in"), "{kind}: {}", run.log);
        let tokens = Usage { cost_usd: None, ..run.standing.usage.unwrap() };
        assert_eq!(tokens, model::usage_of(run.log.matches("\nDone").count() as u64), "{kind}: {}", run.log);
    }
}
