//! What is handed to a program, without running one.

use std::{ffi::OsString, os::unix::fs::symlink};

use longshore_harness::model::login;
use longshore_proto::v1::{AgentStep, FailureKind};

use super::{Bench, read, step};
use crate::adapter::{Invocation, Place, installed_on};

fn bench_with_programs() -> Bench {
    let mut bench = Bench::new();
    bench.install("bin/claude", "");
    bench.install("bin/codex", "");
    bench
}

fn variable<'a>(invocation: &'a Invocation, name: &str) -> Option<&'a str> {
    invocation.env.iter().find(|(found, _)| found == name)?.1.to_str()
}

#[test]
fn only_installed_programs_are_offered() {
    let mut bench = Bench::new();
    bench.install("bin/codex", "");
    assert_eq!(installed_on(&bench.host), ["codex", "command"]);
    let failure = bench.prepare(&step("claude", "")).err().unwrap();
    assert_eq!(
        (failure.kind(), &*failure.message),
        (FailureKind::ProgramMissing, "claude is not on the worker's PATH")
    );
    assert!(failure.hint.contains("npm install -g @anthropic-ai/claude-code"));
    assert_eq!(bench.prepare(&step("oracle", "")).err().unwrap().kind(), FailureKind::ProgramMissing);
}

#[test]
fn the_sandbox_sees_a_package_or_a_lone_file_but_not_what_lies_beside_it() {
    let mut bench = Bench::new();
    bench.set("ANTHROPIC_API_KEY", "dummy");
    bench.set("OPENAI_API_KEY", "dummy");
    let script = bench.install("person/lib/node_modules/@openai/codex/bin/codex.js", "#!/usr/bin/env node\n");
    let (claude, node) = (bench.install("person/claude", ""), bench.install("person/node", ""));
    symlink(&script, bench.path("person/codex")).unwrap();

    assert_eq!(bench.prepare(&step("claude", "")).unwrap().read_only, [claude]);
    let codex = bench.prepare(&step("codex", "")).unwrap();
    assert_eq!(codex.read_only, [bench.path("person/lib/node_modules"), node.clone()]);
    assert_eq!((codex.program, &codex.args[0]), (node, &OsString::from(script)));
}

#[test]
fn one_agents_key_is_no_use_to_the_other() {
    for (kind, other_key, own_key) in
        [("claude", "OPENAI_API_KEY", "ANTHROPIC_API_KEY"), ("codex", "ANTHROPIC_API_KEY", "OPENAI_API_KEY")]
    {
        let mut bench = bench_with_programs();
        bench.set(other_key, "the-other-key");
        bench.set(own_key, " \n");
        let failure = bench.prepare(&step(kind, "")).err().unwrap();
        assert_eq!(failure.kind(), FailureKind::BadCredentials);
        assert!(failure.hint.contains(own_key), "{failure:?}");

        bench.set(own_key, "its-own-key");
        let invocation = bench.prepare(&step(kind, "")).unwrap();
        assert!(!format!("{:?}", invocation.env).contains("the-other-key"));
        assert!(!format!("{:?}", invocation.args).contains("-key"));
    }
}

#[test]
fn a_server_root_means_the_same_with_or_without_v1() {
    for url in ["http://gateway.test/ai", "http://gateway.test/ai/", "http://gateway.test/ai/v1/"] {
        let mut bench = bench_with_programs();
        bench.set("ANTHROPIC_AUTH_TOKEN", "dummy");
        bench.set("CODEX_API_KEY", "dummy");
        let [claude, _] = ["claude", "codex"]
            .map(|kind| bench.prepare(&AgentStep { base_url: url.to_owned(), ..step(kind, "") }).unwrap());
        assert_eq!(variable(&claude, "ANTHROPIC_BASE_URL"), Some("http://gateway.test/ai"));
        assert!(read(bench.path("scratch/codex/config.toml")).contains("\nbase_url = \"http://gateway.test/ai/v1\""));
    }
}

#[test]
fn a_gateways_token_goes_to_that_gateway() {
    let mut bench = bench_with_programs();
    bench.set("ANTHROPIC_AUTH_TOKEN", "dummy");
    bench.set("ANTHROPIC_BASE_URL", "http://gateway.test");
    let claude = bench.prepare(&step("claude", "")).unwrap();
    assert_eq!(variable(&claude, "ANTHROPIC_BASE_URL"), Some("http://gateway.test"));
}

#[test]
fn of_a_persons_claude_folder_only_the_login_is_bound() {
    let mut bench = bench_with_programs();
    bench.places.sandboxed = true;
    bench.set("CLAUDE_CONFIG_DIR", bench.path("elsewhere"));
    login::claude(&bench.path("elsewhere"));
    let (host, inside) = (bench.path("elsewhere/.credentials.json"), bench.path("scratch/claude/.credentials.json"));
    let claude = bench.prepare(&step("claude", "")).unwrap();
    assert_eq!(claude.writable, [Place { host, inside }]);
    assert!(!format!("{:?}", claude.env).contains("elsewhere"));
}

#[test]
fn a_codex_attempt_never_holds_the_refresh_token() {
    let mut bench = bench_with_programs();
    bench.set("CODEX_HOME", bench.path("elsewhere"));
    let access_token = login::codex(&bench.path("elsewhere"));
    assert_eq!(bench.prepare(&step("codex", "")).unwrap().writable, []);
    let given = read(bench.path("scratch/codex/auth.json"));
    assert!(given.contains(&access_token) && !given.contains(login::REFRESH_TOKEN), "{given}");
}
