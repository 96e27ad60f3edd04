//! The real Claude Code and Codex against the scripted model.

use std::{env, time::Duration};

use futures::future::join_all;
use longshore_harness::model::{self, Model, Refusal, Reply, USAGE_LIMIT_RESETS_IN, login};
use longshore_proto::v1::{AgentStep, FailureKind, Usage};
use tokio::net::TcpSocket;

use super::{Bench, Run, limit_silence, read, step};

pub const KINDS: [&str; 2] = ["claude", "codex"];
const KEY: &str = "dummy-key-of-the-worker";

pub struct Trial {
    pub bench: Bench,
    pub model: Model,
    pub step: AgentStep,
}

impl Trial {
    async fn without_key(kind: &str, replies: impl IntoIterator<Item = Reply>) -> Self {
        let (mut bench, model) = (Bench::new(), Model::start().await);
        let node = which::which("node").unwrap();
        bench.set("PATH", env::join_paths([&model::agent_programs(), node.parent().unwrap()]).unwrap());
        model.script("", replies);
        let mut trial = Self { bench, step: step(kind, "Do the work"), model };
        trial.call(trial.model.url().to_owned());
        trial
    }

    fn call(&mut self, server: String) {
        self.bench.set("ANTHROPIC_BASE_URL", &server);
        self.bench.set("OPENAI_BASE_URL", server);
    }

    pub async fn new(kind: &str, replies: impl IntoIterator<Item = Reply>) -> Self {
        let mut trial = Self::without_key(kind, replies).await;
        trial.bench.set(if kind == "claude" { "ANTHROPIC_API_KEY" } else { "OPENAI_API_KEY" }, format!("{KEY}\n"));
        trial
    }

    async fn run(&self) -> Run {
        self.bench.run(&self.step).await
    }
}

/// Bound but not listening, so that connections are refused and no other test gets the port.
fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    (socket, url)
}

fn tokens(run: &Run) -> Usage {
    Usage { cost_usd: None, ..run.standing.usage.unwrap() }
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn both_programs_give_the_same_log() {
    for (kind, name) in [("claude", "Claude Code"), ("codex", "Codex")] {
        let command = r#"echo "it's" > made.txt; printf 'one\n\033[31mtwo\033[0m\n'"#;
        let mut trial = Trial::new(kind, [Reply::shell(command), Reply::say("Made it.")]).await;
        trial.step.model = if kind == "claude" { "claude-sonnet-4-5" } else { "gpt-5.5" }.to_owned();
        let run = trial.run().await;
        run.assert_succeeded();
        let expected = format!(
            "{name} with {}\n\n$ {command}\n  │ one\n  │ two\n\nMade it.\n\n\
             Tokens: 260 in, 34 out, 5800 read from the cache, 122 written to it",
            trial.step.model
        );
        assert!(run.log.contains(&expected), "{}", run.log);
        assert_eq!(run.conclusion.final_message, "Made it.");
        assert_eq!(tokens(&run), model::usage_of(2));
        assert_eq!(run.standing.usage.unwrap().cost_usd.is_some_and(|cost| cost > 0.0), kind == "claude");
        assert_eq!(read(trial.bench.path("tree/made.txt")), "it's\n");
        assert!(run.raw.split_inclusive(|&byte| byte == b'\n').all(|line| line.starts_with(b"{")));
        assert!(trial.model.requests().iter().all(|sent| sent.credential == KEY && sent.model == trial.step.model));
    }
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn a_prompt_is_only_text() {
    for kind in KINDS {
        let mut trial = Trial::new(kind, [Reply::say("Read it.")]).await;
        trial.bench.write("tree/notes.txt", "not attached");
        trial.step.prompt = format!("/clear is broken, says @notes.txt \"é\"\n{}end", "long line ".repeat(20_000));
        trial.run().await.assert_succeeded();
        let sent = &trial.model.requests()[0].text;
        assert!(sent.contains(&trial.step.prompt) && !sent.contains("not attached"), "{kind}");
    }
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn a_stopped_attempt_keeps_its_usage() {
    for kind in KINDS {
        let trial = Trial::new(kind, [Reply::shell("true"), Reply::Refuse(Refusal::RateLimit)]).await;
        let invocation = trial.bench.prepare(&trial.step).unwrap();
        let run = trial.bench.run_until(invocation, |log| log.contains("! retrying")).await;
        assert_eq!(tokens(&run), model::usage_of(1), "{kind}");
    }
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn a_cut_stream_and_a_brief_overload_are_survived() {
    let busy = Reply::Refuse(Refusal::Overloaded);
    for kind in KINDS {
        let replies = [Reply::Cut, Reply::shell("touch made"), busy.clone(), busy.clone(), Reply::say("Made it.")];
        let trial = Trial::new(kind, replies).await;
        let run = trial.run().await;
        run.assert_succeeded();
        assert!(run.log.contains("! retrying: "), "{}", run.log);
        assert!(trial.bench.path("tree/made").exists());
    }
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn lasting_trouble_ends_as_a_typed_failure_after_few_requests() {
    let cases = [
        (Reply::Refuse(Refusal::BadKey), FailureKind::BadCredentials, 4),
        (Reply::Refuse(Refusal::NoCredit), FailureKind::NoCredit, 1),
        (Reply::Refuse(Refusal::RateLimit), FailureKind::RateLimit, 6),
        (Reply::Refuse(Refusal::Overloaded), FailureKind::ModelUnavailable, 7),
        (Reply::Refuse(Refusal::UnknownModel), FailureKind::AgentFailed, 4),
        (Reply::Cut, FailureKind::ModelUnavailable, 7),
    ];
    let refusals = KINDS.iter().flat_map(|kind| cases.iter().map(move |case| (kind, case)));
    let refusals = refusals.map(async |(kind, (reply, expected, most_requests))| {
        let trial = Trial::new(kind, [reply.clone()]).await;
        let run = trial.run().await;
        assert_ne!(run.failure(*expected).hint, "");
        let requests = trial.model.requests().len();
        assert!((1..=*most_requests).contains(&requests), "{kind} made {requests} requests for {reply:?}");
    });
    let closed_ports = KINDS.map(async |kind| {
        let (_closed, url) = closed_port();
        let mut trial = Trial::new(kind, []).await;
        trial.call(url);
        trial.run().await.failure(FailureKind::ModelUnavailable);
    });
    tokio::join!(join_all(refusals), join_all(closed_ports));
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn a_plans_usage_limit_says_when_it_resets() {
    for kind in KINDS {
        let trial = Trial::without_key(kind, [Reply::Refuse(Refusal::UsageLimit)]).await;
        let tokens =
            [login::claude(&trial.bench.path("person/.claude")), login::codex(&trial.bench.path("person/.codex"))];
        let wait = trial.run().await.failure(FailureKind::UsageLimit).retry_after.unwrap().seconds;
        assert!((USAGE_LIMIT_RESETS_IN / 2..=USAGE_LIMIT_RESETS_IN).contains(&wait), "{kind}: {wait}");
        assert!(tokens.contains(&trial.model.requests()[0].credential));
    }
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn a_reset_that_codex_only_words_is_read_in_its_time_zone() {
    // The zones are half a day apart, so two hours from now is still today in at least one of them.
    for (zone, seconds) in [("NPT-5:45", 7_200), ("CST6", 7_200), ("CST6", 3 * 86_400)] {
        let trial = Trial::new("codex", [Reply::Refuse(Refusal::BareUsageLimit(seconds))]).await;
        let mut invocation = trial.bench.prepare(&trial.step).unwrap();
        invocation.env.push(("TZ".to_owned(), zone.into()));
        let started = jiff::Timestamp::now().as_second();
        let run = trial.bench.run_until(invocation, |_| false).await;
        let passed = jiff::Timestamp::now().as_second() - started;
        let wait = run.failure(FailureKind::UsageLimit).retry_after.unwrap().seconds;
        assert!((seconds - passed..=seconds + 60).contains(&wait), "{zone}: {wait}\n{}", run.log);
    }
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn codex_does_not_wait_for_ever_for_a_response_to_begin() {
    let (socket, url) = closed_port();
    let _deaf = socket.listen(8).unwrap();
    let mut trial = Trial::new("codex", []).await;
    trial.call(url);
    let mut invocation = trial.bench.prepare(&trial.step).unwrap();
    limit_silence(&mut invocation.dialogue, Duration::from_secs(3));
    let run = trial.bench.run_until(invocation, |_| false).await;
    assert!(run.failure(FailureKind::ModelUnavailable).message.ends_with("nothing happened for 3s"));
}

// Preparing blocks the test's thread while the model server has to answer.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn an_expired_codex_login_is_renewed_in_the_persons_own_file() {
    let mut trial = Trial::without_key("codex", [Reply::say("Done.")]).await;
    trial.bench.set("CODEX_REFRESH_TOKEN_URL_OVERRIDE", format!("{}{}", trial.model.url(), login::RENEWAL_PATH));
    let (folder, file) = (trial.bench.path("person/.codex"), trial.bench.path("person/.codex/auth.json"));
    let expired = login::codex_expiring_in(&folder, -60);
    trial.run().await.assert_succeeded();
    let (saved, used) = (read(&file), &trial.model.requests()[0].credential);
    assert!(saved.contains(login::RENEWED_REFRESH_TOKEN) && saved.contains(used) && *used != expired, "{saved}");

    login::codex_expiring_in(&folder, -60);
    trial.bench.write("person/.codex/auth.json", read(&file).replace(login::REFRESH_TOKEN, "revoked"));
    let failure = trial.bench.prepare(&trial.step).err().unwrap();
    assert_eq!(failure.kind(), FailureKind::BadCredentials, "{failure:?}");

    let (_closed, url) = closed_port();
    trial.bench.set("CODEX_REFRESH_TOKEN_URL_OVERRIDE", url);
    let failure = trial.bench.prepare(&trial.step).err().unwrap();
    assert_eq!(failure.kind(), FailureKind::ModelUnavailable, "{failure:?}");
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn a_revoked_login_is_bad_credentials() {
    for kind in KINDS {
        let trial = Trial::without_key(kind, [Reply::Refuse(Refusal::BadKey)]).await;
        login::claude(&trial.bench.path("person/.claude"));
        login::codex(&trial.bench.path("person/.codex"));
        trial.run().await.failure(FailureKind::BadCredentials);
    }
}
