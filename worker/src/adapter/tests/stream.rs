//! Output that the real programs can't be made to print on demand.

use std::{os::unix::process::ExitStatusExt, process::ExitStatus, time::Duration};

use futures::FutureExt;
use longshore_harness::model::login;
use longshore_proto::v1::{Allowance, FailureKind};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    sync::mpsc,
};

use super::{Bench, Run, limit_silence, step};
use crate::{
    adapter::{Dialogue, lines::LINE_LIMIT},
    meter::Meter,
};

const SUCCESS: &str = r#"{"type":"result","subtype":"success","is_error":false}"#;

pub fn dialogue(kind: &str) -> Dialogue {
    let mut bench = Bench::new();
    bench.install(&format!("bin/{kind}"), "");
    bench.set("ANTHROPIC_API_KEY", "dummy");
    bench.set("OPENAI_API_KEY", "dummy");
    bench.prepare(&step(kind, "")).unwrap().dialogue
}

async fn hear(mut dialogue: Dialogue, stdout: &[u8], stderr: &str, code: i32) -> Run {
    let (sink, outputs) = mpsc::channel(1);
    let talk = dialogue.run(tokio::io::sink(), stdout, stderr.as_bytes(), sink);
    let ((), logs) = tokio::join!(talk, super::collect(outputs, |_| false));
    Run::new(logs, dialogue, ExitStatus::from_raw(code << 8))
}

fn lines(messages: &[Value]) -> Vec<u8> {
    messages.iter().flat_map(|message| format!("{message}\n").into_bytes()).collect()
}

fn assistant(block: Value) -> Value {
    json!({"type": "assistant", "message": {"id": "m", "content": [block]}})
}

#[tokio::test]
async fn exit_zero_without_a_finished_turn_is_a_failure() {
    for (kind, name) in [("claude", "Claude Code"), ("codex", "Codex")] {
        let run = hear(dialogue(kind), b"", "\x1b[31mout of memory\x1b[0m\n", 0).await;
        let message = format!("{name} exited before it finished its turn: out of memory");
        assert_eq!(run.failure(FailureKind::AgentFailed).message, message);
        assert_eq!(run.log, "! out of memory\n");
    }
}

#[tokio::test]
async fn a_crash_after_the_turn_is_a_failure() {
    hear(dialogue("claude"), SUCCESS.as_bytes(), "", 0).await.assert_succeeded();
    hear(dialogue("claude"), SUCCESS.as_bytes(), "", 1).await.failure(FailureKind::AgentFailed);
}

#[tokio::test]
async fn noise_and_huge_lines_reach_the_raw_log_and_stop_nothing() {
    let mut stdout = b"\0\xff not json\n[1]\n\n".to_vec();
    // The end of a long line must not pass for a line of its own.
    stdout.extend(" ".repeat(LINE_LIMIT).bytes().chain(lines(&[assistant(json!({"type": "text", "text": "tail"}))])));
    stdout.extend(br#"{"type":"assistant","message":{"content":[{"type":"text","text":"a"#);
    stdout.extend(b"\xff \\ud83d \\ud83d\\ude00 \\\\ud83d \\u0000\\u001b[2Jz\"}]}}\r\n");
    stdout.extend(SUCCESS.bytes());
    let run = hear(dialogue("claude"), &stdout, "", 0).await;
    run.assert_succeeded();
    assert!(run.raw == stdout);
    let expected = "! \u{fffd} not json\n! [1]\n! a line of over 16 MiB is in the raw log only\n\n\
                    a\u{fffd} \u{fffd} 😀 \\ud83d z\n";
    assert!(run.log.starts_with(expected), "{:?}", run.log);
}

#[tokio::test]
async fn long_output_is_clipped_and_parallel_results_name_their_calls() {
    let numbers = (1..=100).map(|number| format!("{number}\n")).collect::<String>();
    let result = |id, content, failed| json!({"type": "user", "message": {"content": [{"tool_use_id": id, "content": content, "is_error": failed}]}});
    let stdout = lines(&[
        assistant(json!({"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "seq 100"}})),
        assistant(json!({"type": "tool_use", "id": "2", "name": "Read", "input": {"file_path": "a.txt"}})),
        result("2", json!([{"type": "text", "text": "No such file"}]), true),
        result("1", json!(numbers), false),
    ]);
    let run = hear(dialogue("claude"), &stdout, "", 0).await;
    let expected = "\n$ seq 100\n\n> Read a.txt\n  │ No such file\n  └ failed\n\n$ seq 100 (continued)\n  │ 1\n";
    assert!(run.log.starts_with(expected), "{}", run.log);
    assert!(run.log.contains("  │ 6\n  │ … 88 more lines\n  │ 95\n") && run.log.ends_with("  │ 100\n"), "{}", run.log);
}

#[tokio::test]
async fn a_final_message_is_cut_between_characters() {
    let stdout = lines(&[assistant(json!({"type": "text", "text": "é".repeat(20_000)}))]);
    let message = hear(dialogue("claude"), &stdout, "", 0).await.conclusion.final_message;
    assert!(message.len() <= 16 * 1024 && message.ends_with("é…"));
}

#[tokio::test]
async fn a_codex_subagent_is_billed_but_does_not_end_the_turn() {
    let usage = |thread, input| {
        let total = json!({"inputTokens": input, "cachedInputTokens": 10});
        json!({"method": "thread/tokenUsage/updated", "params": {"threadId": thread, "tokenUsage": {"total": total}}})
    };
    let stdout = lines(&[
        json!({"id": "thread/start", "result": {"thread": {"id": "main"}}}),
        usage("main", 50),
        usage("helper", 30),
        usage("main", 110),
        json!({"method": "turn/completed", "params": {"threadId": "helper", "turn": {"status": "completed"}}}),
    ]);
    let run = hear(dialogue("codex"), &stdout, "", 0).await;
    run.failure(FailureKind::AgentFailed);
    assert_eq!(run.standing.usage.map(|usage| (usage.input_tokens, usage.cache_read_tokens)), Some((120, 20)));
}

#[tokio::test]
async fn a_codex_response_counts_at_once_and_only_once() {
    let tokens = |output| json!({"outputTokens": output});
    let response = |output| json!({"method": "rawResponse/completed", "params": {"usage": tokens(output)}});
    let total = json!({"method": "thread/tokenUsage/updated", "params": {"tokenUsage": {"total": tokens(20)}}});
    let messages = [response(20), total, response(30)];
    for (heard, expected) in [(1, 20), (2, 20), (3, 50)] {
        let run = hear(dialogue("codex"), &lines(&messages[..heard]), "", 0).await;
        assert_eq!(run.standing.usage.unwrap().output_tokens, expected);
    }
}

#[tokio::test]
async fn a_login_renewed_outside_the_sandbox_needs_no_person() {
    let refusal = lines(&[json!({"type": "result", "subtype": "success", "is_error": true, "api_error_status": 401})]);
    let mut bench = Bench::new();
    bench.install("bin/claude", "");
    bench.places.sandboxed = true;
    login::claude(&bench.path("person/.claude"));
    let [before, after] = [(); 2].map(|()| bench.prepare(&step("claude", "")).unwrap().dialogue);
    hear(before, &refusal, "", 1).await.failure(FailureKind::BadCredentials);

    login::claude(&bench.path("new"));
    std::fs::rename(bench.path("new/.credentials.json"), bench.path("person/.claude/.credentials.json")).unwrap();
    hear(after, &refusal, "", 1).await.failure(FailureKind::ModelUnavailable);
}

#[tokio::test]
async fn a_quiet_command_is_not_a_silent_model() {
    let mut dialogue = dialogue("claude");
    limit_silence(&mut dialogue, Duration::from_millis(100));
    let call = lines(&[assistant(json!({"type": "tool_use", "id": "1", "name": "Bash"}))]);
    let ((mut program, later), (sink, _outputs)) = (tokio::io::duplex(1024), mpsc::channel(8));
    let finish_later = async move {
        tokio::time::sleep(Duration::from_millis(300)).await;
        program.write_all(SUCCESS.as_bytes()).await.unwrap();
    };
    tokio::join!(dialogue.run(tokio::io::sink(), call.chain(later), tokio::io::empty(), sink), finish_later);
    assert_eq!(dialogue.finish(ExitStatus::default()).failure, None);
}

#[tokio::test]
async fn a_call_that_waits_for_its_allowance_is_not_a_silent_model() {
    let (mut dialogue, meter) = (dialogue("claude"), Meter::default());
    limit_silence(&mut dialogue, Duration::from_millis(100));
    dialogue.heed(meter.clone());
    meter.allow(0, Allowance { tokens: Some(0), ..Allowance::default() });
    let mut call = Box::pin(meter.room());
    assert!((&mut call).now_or_never().is_none());
    let ((mut program, later), (sink, _outputs)) = (tokio::io::duplex(1024), mpsc::channel(8));
    let finish_later = async move {
        tokio::time::sleep(Duration::from_millis(300)).await;
        program.write_all(SUCCESS.as_bytes()).await.unwrap();
    };
    tokio::join!(dialogue.run(tokio::io::sink(), later, tokio::io::empty(), sink), finish_later);
    assert_eq!(dialogue.finish(ExitStatus::default()).failure, None);
}
