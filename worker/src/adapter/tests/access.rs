//! Which credentials go to which server, without running a program or making a call.

use longshore_harness::model::login;
use longshore_proto::v1::{AgentStep, FailureKind};

use super::{Bench, step};
use crate::adapter::Place;

const COMPANY: &str = "https://llm.company.test/ai";
const AT_COMPANY: &str = "https://llm.company.test/ai/v1/models";
const AT_ANTHROPIC: &str = "https://api.anthropic.com/v1/models";
const AT_OPENAI: &str = "https://api.openai.com/v1/models";

fn bench_with_keys() -> Bench {
    let mut bench = Bench::with_programs();
    bench.set("ANTHROPIC_API_KEY", "own-anthropic\n");
    bench.set("OPENAI_API_KEY", "own-openai");
    bench
}

fn agent(kind: &str, base_url: &str, auth: &str) -> AgentStep {
    AgentStep { base_url: base_url.into(), auth: auth.into(), command: "true".into(), ..step(kind, "") }
}

#[track_caller]
fn assert_route(bench: &Bench, step: AgentStep, url: &str, headers: &[&str]) {
    let invocation = bench.prepare(&step).unwrap();
    let (found, lines) = invocation.route.unwrap().describe();
    assert_eq!((found.as_str(), lines.iter().map(String::as_str).collect::<Vec<_>>()), (url, headers.to_vec()));
    let given = format!("{:?} {:?}", invocation.env, invocation.args);
    assert!(lines.iter().all(|line| !given.contains(line.rsplit(' ').next().unwrap())), "{given}");
}

#[track_caller]
fn assert_refused(bench: &Bench, step: AgentStep, words: &str) {
    let failure = bench.prepare(&step).err().unwrap();
    assert!(failure.kind() == FailureKind::BadCredentials && failure.message.contains(words), "{failure:?}");
}

#[test]
fn each_agent_gets_its_own_vendors_key() {
    let mut bench = bench_with_keys();
    assert_route(&bench, agent("claude", "", ""), AT_ANTHROPIC, &["x-api-key: own-anthropic"]);
    assert_route(
        &bench,
        agent("codex", "https://api.openai.com/v1", ""),
        AT_OPENAI,
        &["authorization: Bearer own-openai"],
    );
    assert!(bench.prepare(&agent("command", "", "")).unwrap().route.is_none());
    bench.set("OPENAI_API_KEY", " \n");
    assert_refused(&bench, agent("codex", "", ""), "neither a key nor a login for Codex");
}

#[test]
fn the_workers_key_goes_to_another_server_only_by_choice() {
    let mut bench = bench_with_keys();
    for kind in ["claude", "codex", "command"] {
        assert_route(&bench, agent(kind, COMPANY, ""), AT_COMPANY, &[]);
    }
    assert_route(&bench, agent("command", COMPANY, "api_key"), AT_COMPANY, &[]);
    assert_route(&bench, agent("claude", COMPANY, "api_key"), AT_COMPANY, &["x-api-key: own-anthropic"]);

    bench.set("ANTHROPIC_BASE_URL", format!("{COMPANY}/"));
    for url in ["", COMPANY, &format!("{COMPANY}/v1/")] {
        assert_route(&bench, agent("claude", url, ""), AT_COMPANY, &["x-api-key: own-anthropic"]);
    }
    assert_route(&bench, agent("claude", "https://api.anthropic.com", ""), AT_ANTHROPIC, &[]);
}

#[test]
fn a_secret_takes_the_place_of_the_workers_key_and_is_never_passed_over() {
    let mut bench = bench_with_keys();
    bench.doorway.key = Some("from-secret\n".into());
    let bearer = "authorization: Bearer from-secret";
    assert_route(&bench, agent("claude", "", ""), AT_ANTHROPIC, &["x-api-key: from-secret"]);
    assert_route(&bench, agent("claude", "", "oauth_token"), AT_ANTHROPIC, &[bearer]);
    assert_route(&bench, agent("claude", COMPANY, ""), AT_COMPANY, &["x-api-key: from-secret", bearer]);
    assert_route(&bench, agent("codex", "", "oauth_token"), "https://chatgpt.com/backend-api/codex/models", &[bearer]);
    assert_refused(&bench, agent("codex", "", "login"), "both a key secret and");
    assert_refused(&bench, agent("command", "", ""), "its server is unknown");
    assert_refused(&bench, agent("claude", "llm.company.test", ""), "no URL");

    bench.doorway.headers.insert("Authorization".into(), "Basic of-the-admin".into());
    assert_route(&bench, agent("codex", COMPANY, ""), AT_COMPANY, &["authorization: Basic of-the-admin"]);
    for (key, words) in [(" ", "is empty"), ("two\nlines", "not one line")] {
        bench.doorway.key = Some(key.into());
        assert_refused(&bench, agent("claude", "", ""), words);
    }
}

#[test]
fn a_commands_key_names_its_vendor() {
    let mut bench = bench_with_keys();
    bench.doorway.key = Some("sk-ant-api03-dummy".into());
    assert_route(&bench, agent("command", "", ""), AT_ANTHROPIC, &["x-api-key: sk-ant-api03-dummy"]);
    bench.doorway.key = Some("sk-proj-dummy".into());
    assert_route(&bench, agent("command", "", ""), AT_OPENAI, &["authorization: Bearer sk-proj-dummy"]);
}

#[test]
fn auth_picks_one_kind_of_credential_and_takes_no_other() {
    let mut bench = bench_with_keys();
    assert_refused(&bench, agent("claude", "", "oauth_token"), "no OAuth token");
    for kind in ["claude", "codex"] {
        assert_refused(&bench, agent(kind, "", "login"), "no login");
    }
    bench.set("CLAUDE_CODE_OAUTH_TOKEN", "own-token");
    assert_route(&bench, agent("claude", "", "oauth_token"), AT_ANTHROPIC, &["authorization: Bearer own-token"]);

    let [claude, codex] = [login::claude(&bench.path("person/.claude")), login::codex(&bench.path("person/.codex"))]
        .map(|token| format!("authorization: Bearer {token}"));
    assert_route(&bench, agent("claude", "", "login"), AT_ANTHROPIC, &[&claude]);
    let plan = "https://chatgpt.com/backend-api/codex/models";
    assert_route(&bench, agent("codex", "", "login"), plan, &[&codex, "chatgpt-account-id: dummy"]);
    assert_refused(&bench, agent("codex", "", "oauth_token"), "no OAuth token");
    for (kind, key) in [("claude", "ANTHROPIC_API_KEY"), ("codex", "OPENAI_API_KEY")] {
        bench.set(key, "");
        assert_refused(&bench, agent(kind, "", "api_key"), "no API key");
    }
}

#[test]
fn a_claude_login_is_bound_only_if_it_may_need_renewing() {
    let mut bench = Bench::with_programs();
    bench.places.sandboxed = true;
    bench.set("CLAUDE_CONFIG_DIR", bench.path("elsewhere"));
    login::claude_expiring_in(&bench.path("elsewhere"), 3 * 3600);
    assert_eq!(bench.prepare(&step("claude", "")).unwrap().writable, []);

    login::claude_expiring_in(&bench.path("elsewhere"), 3600);
    let (host, inside) = (bench.path("elsewhere/.credentials.json"), bench.path("scratch/claude/.credentials.json"));
    let claude = bench.prepare(&step("claude", "")).unwrap();
    assert_eq!(claude.writable, [Place { host, inside }]);
    assert!(!format!("{:?}", claude.env).contains("elsewhere"));
}
