//! Model calls through the gateway: the server gets the real credentials, and the agent never does.

use longshore_harness::{
    Fleet, Site,
    model::{Model, Reply, login},
};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
};
use tokio_rustls::{TlsAcceptor, rustls::ServerConfig};

use crate::{
    delivery::attempts,
    lab::{AGENTS, KEYS, Lab, does},
    sandbox::fleets_with_and_without_a_sandbox,
    secrets,
};

const KEY: &str = "dummy-key-of-the-secret";
const CALL: &str = r#"curl -sSN -H "authorization: Bearer $OPENAI_API_KEY" -H content-type:application/json"#;

/// Lists each `dummy-` value and each JWT of a dummy login that the agent can read, backwards, since the worker
/// would not push a key.
pub const SEARCH: &str = r#"{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; find "$HOME" /longshore/scratch /tmp -type f -exec cat {} +; } 2>/dev/null | grep -aoE 'dumm[y][-_][a-z]+|eyJhbGciOiJub25lIn[0]' | sort -u | rev > seen.txt"#;

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn the_real_agents_finish_with_each_kind_of_credential_and_their_shell_sees_none() {
    let lab = Lab::start(&[KEYS[0], KEYS[1], ("CLAUDE_CODE_OAUTH_TOKEN", "dummy-oauth-token")]).await;
    let home = lab.worker_home();
    let [claudes, codexs] = [login::claude(&home.join(".claude")), login::codex(&home.join(".codex"))];
    secrets::set(&lab.fleet, &["key"], KEY).await;
    lab.fleet.set_repo(&["--env", "DECOY=dummy-decoy"]).await;
    let company = ["--base-url", lab.model.url(), "--key-secret", "key"];
    let cases: [(_, &[_], &str); 9] = [
        ("claude", &[], KEYS[0].1),
        ("codex", &[], KEYS[1].1),
        ("claude", &company, KEY),
        ("codex", &company, KEY),
        ("claude", &["--auth", "oauth-token"], "dummy-oauth-token"),
        ("codex", &["--auth", "oauth-token", "--key-secret", "key"], KEY),
        ("claude", &["--auth", "oauth-token", "--key-secret", "key"], KEY),
        ("claude", &["--auth", "login"], &claudes),
        ("codex", &["--auth", "login"], &codexs),
    ];
    for (index, (kind, flags, credential)) in cases.into_iter().enumerate() {
        let agent = format!("agent-{index}");
        lab.fleet.cli.ok(&[&["agent", "add", &agent, "--kind", kind], flags].concat()).await;
        let (number, brief) = lab.enqueue(&agent, does(SEARCH)).await;
        let seen = lab.fleet.remote.read(&lab.fleet.delivered(&number).await, "seen.txt");
        assert_eq!(seen.chars().rev().collect::<String>(), "dummy-decoy", "{kind} {flags:?}");
        assert_eq!(lab.requests(&brief).iter().map(|sent| &sent.credential).collect::<Vec<_>>(), [credential; 2]);
        let log = lab.fleet.logs(&number).await;
        assert!(!log.contains("longshore: refused") && !log.contains("the gateway"), "{kind} {flags:?}: {log}");
    }
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn the_workers_key_does_not_follow_an_agents_base_url() {
    let (lab, site) = (Lab::start(&KEYS).await, Site::start().await);
    for agent in AGENTS {
        lab.fleet.cli.ok(&["agent", "set", agent, "--base-url", &site.url()]).await;
        let (number, _) = lab.enqueue(agent, []).await;
        let called = async || {
            site.request_lines()
                .iter()
                .any(|line| line.contains("messages") == (agent == "claude") && line.starts_with("POST"))
                .then_some(())
        };
        longshore_harness::eventually("a model call", called).await;
        lab.fleet.logged(&number, "no key is sent to the agent's base URL").await;
        lab.fleet.cli.run(&["task", "cancel", &number]).await;
    }
    let visits = format!("{:?}", site.visits());
    assert!(!visits.contains("dummy-key") && !visits.contains("longshore-"), "{visits}");
    assert!(lab.model.requests().is_empty());
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn a_key_of_the_workers_that_an_agent_comes_by_is_masked() {
    let lab = Lab::start(&KEYS).await;
    for (agent, (_, key)) in AGENTS.into_iter().zip(KEYS) {
        let replies = [Reply::shell(format!("touch work; echo {key}")), Reply::say(format!("It is {key}"))];
        let (number, _) = lab.enqueue(agent, replies).await;
        assert_eq!(lab.fleet.finished(&number, "delivered").await["summary"], "It is [redacted:model-key]");
        let logs = lab.fleet.logs(&number).await + &lab.fleet.cli.ok(&["task", "logs", &number, "--raw"]).await;
        assert!(logs.contains("│ [redacted:model-key]") && !logs.contains(key), "{logs}");
    }
}

#[tokio::test]
async fn a_command_agent_calls_a_companys_gateway_with_a_token_that_ends_with_its_attempt() {
    for fleet in fleets_with_and_without_a_sandbox().await {
        let site = Site::start().await;
        secrets::set(&fleet, &["key"], KEY).await;
        secrets::set(&fleet, &["tenant"], "dummy-tenant-secret").await;
        let headers = ["--header", "X-Team=core", "--header-secret", "X-Tenant=tenant"];
        let agent = ["agent", "set", "script", "--base-url", &format!("{}/ai", site.url()), "--key-secret", "key"];
        fleet.cli.ok(&[&agent[..], &headers].concat()).await;
        fleet.set_repo(&["--check", r#"tokenless=test -z "$LONGSHORE_MODEL_TOKEN""#]).await;

        let call = format!("{CALL} -d '{{}}' $OPENAI_BASE_URL/chat/completions");
        let script = format!("{call} > answer; {call}?refuse | rev > refusal; echo $LONGSHORE_MODEL_TOKEN > token");
        let branch = fleet.delivered(&fleet.enqueue(&script).await).await;
        let [answer, refusal, token] = ["answer", "refusal", "token"].map(|file| fleet.remote.read(&branch, file));
        let refusal: String = refusal.chars().rev().collect();
        assert!(answer == Site::GREETING && refusal.contains("[redacted]") && !refusal.contains("dummy-"), "{refusal}");
        let sent = &site.visits()[0].headers;
        let expected = [&*format!("Bearer {KEY}"), "core", "dummy-tenant-secret"];
        assert_eq!(["authorization", "x-team", "x-tenant"].map(|name| sent[name].to_str().unwrap()), expected);

        let later = fleet.enqueue(&format!("OPENAI_API_KEY={token}\n{call} > answer")).await;
        assert!(fleet.remote.read(&fleet.delivered(&later).await, "answer").contains("does not know this token"));
        assert_eq!(site.request_lines(), ["POST /ai/v1/chat/completions", "POST /ai/v1/chat/completions?refuse"]);
    }
}

#[tokio::test]
async fn the_key_goes_over_tls_only_to_a_server_that_the_worker_trusts() {
    let (mut fleet, site) = (Fleet::start().workers(0).await, Site::start().await);
    let [trusted, stranger] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    let roots = fleet.dir().join("gates/roots.pem");
    std::fs::write(&roots, trusted.cert.pem()).unwrap();
    fleet.worker("w1").env("SSL_CERT_FILE", roots).join().await;
    secrets::set(&fleet, &["key"], KEY).await;

    for (identity, expected, visits) in [(stranger, "invalid peer certificate", 0), (trusted, Site::GREETING, 1)] {
        let (chain, key) = (vec![identity.cert.der().clone()], identity.signing_key.serialize_der().try_into());
        let config = ServerConfig::builder_with_provider(longshore_runtime::tls::provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key.unwrap())
            .unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let serve_once = async {
            let mut outside = TlsAcceptor::from(std::sync::Arc::new(config)).accept(listener.accept().await?.0).await?;
            copy_bidirectional(&mut outside, &mut TcpStream::connect(site.address).await?).await
        };
        fleet.cli.ok(&["agent", "set", "script", "--base-url", &url, "--key-secret", "key"]).await;
        let task = fleet.enqueue(&format!("{CALL} $OPENAI_BASE_URL/models > answer")).await;
        let branch = tokio::select! {
            branch = fleet.delivered(&task) => branch,
            _ = serve_once => fleet.delivered(&task).await,
        };
        let answer = fleet.remote.read(&branch, "answer");
        assert!(answer.contains(expected) && site.visits().len() == visits, "{answer}");
    }
}

#[tokio::test]
async fn a_missing_secret_stops_the_attempt_before_any_call() {
    let (mut fleet, site) = (Fleet::start().workers(0).await, Site::start().await);
    fleet.worker("w1").env(KEYS[0].0, KEYS[0].1).env(KEYS[1].0, KEYS[1].1).join().await;
    fleet.cli.ok(&["secret", "set", "key", "--ref", "env:NOT_SET"]).await;
    fleet.cli.ok(&["agent", "set", "script", "--base-url", &site.url(), "--key-secret", "key"]).await;
    let task = fleet.settled(&fleet.enqueue(&format!("{CALL} $OPENAI_BASE_URL/models")).await).await;
    assert_eq!((attempts(&task)[0].as_str(), site.visits().len()), ("author: secret_missing", 0));
}

#[tokio::test]
async fn the_start_of_a_reply_that_never_ends_reaches_the_agent() {
    let (fleet, model) = (Fleet::start().await, Model::start().await);
    model.script("", [Reply::Stall]);
    secrets::set(&fleet, &["key"], KEY).await;
    fleet.cli.ok(&["agent", "set", "script", "--base-url", model.url(), "--key-secret", "key"]).await;
    let call = format!(r#"{CALL} -H session-id:one -d '{{"model": "any"}}' $OPENAI_BASE_URL/responses"#);
    let task = fleet.enqueue(&call).await;
    fleet.logged(&task, "event: response.created").await;
    assert_eq!(fleet.task(&task).await["state"], "running");
}
