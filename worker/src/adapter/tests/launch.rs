//! What is handed to a program, without running one.

use std::{ffi::OsString, os::unix::fs::symlink};

use longshore_proto::v1::FailureKind;

use super::{Bench, step};
use crate::adapter::installed_on;

#[test]
fn only_installed_programs_are_offered() {
    let mut bench = Bench::new();
    bench.install("bin/codex", "");
    assert_eq!(installed_on(&bench.host), ["codex", "acp", "command"]);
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
