use longshore_proto::v1::{AgentStep, FailureKind};

use super::{Bench, Run, step};

async fn run(command: &str, prompt: &str) -> Run {
    Bench::new().run(&AgentStep { command: command.to_owned(), ..step("command", prompt) }).await
}

#[tokio::test]
async fn a_prompt_larger_than_any_pipe_arrives_unchanged() {
    let prompt = "'$(quoted)' \"é\"\0\r\n".repeat(60_000);
    let run = run("cat", &prompt).await;
    run.assert_succeeded();
    assert!(run.readable == prompt.as_bytes());
    assert!(run.raw.is_empty());
}

#[tokio::test]
async fn a_command_need_not_read_its_prompt() {
    for command in ["echo done", "exec <&-; echo done"] {
        let run = run(command, &"x".repeat(1 << 20)).await;
        run.assert_succeeded();
        assert_eq!(run.conclusion.final_message, "done");
    }
}

#[tokio::test]
async fn both_outputs_keep_their_bytes_and_their_order() {
    let run = run(r"printf 'a\0'; printf '\377\033[1m' >&2; printf b; printf c >&2", "").await;
    assert_eq!(run.readable, b"a\0\xff\x1b[1mbc");
    assert_eq!(run.conclusion.final_message, "a\u{fffd}bc");
}

#[tokio::test]
async fn a_missing_program_is_named_in_the_shells_words() {
    let run = run("no-such-agent --fix", "").await;
    let message = &run.failure(FailureKind::ProgramMissing).message;
    assert!(message.contains("no-such-agent") && message.ends_with("not found"), "{message}");
}

#[tokio::test]
async fn a_bad_exit_quotes_the_last_lines() {
    let failed = run("seq 5000; echo 'It broke.' >&2; exit 3", "").await;
    assert_eq!(failed.failure(FailureKind::AgentFailed).message, "the command exited with code 3: 4999 5000 It broke");
    let killed = run("kill -9 $$", "").await;
    assert_eq!(killed.failure(FailureKind::AgentFailed).message, "the command was killed by signal 9");
}

#[tokio::test]
async fn the_conclusion_is_bounded_whatever_is_printed() {
    let run = run(r"head -c 300000 /dev/zero | tr '\0' '\377'; exit 1", "").await;
    assert!(run.failure(FailureKind::AgentFailed).message.len() <= 2048);
    assert!((1..=16 * 1024).contains(&run.conclusion.final_message.len()));
}

#[test]
fn an_empty_command_is_refused() {
    let failure = Bench::new().prepare(&step("command", "")).err().unwrap();
    assert_eq!(failure.kind(), FailureKind::ProgramMissing);
}
