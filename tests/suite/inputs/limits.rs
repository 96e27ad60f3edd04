//! Each limit holds exactly, and its refusal names it.

use longshore_harness::Fleet;

use super::{BRIEF, RESOURCES, WORKFLOW, assert_refused, give};

/// Makes a file with so many of what is limited.
type Sample = fn(usize) -> String;

/// `count` items, each `item` with its number in place of `N`.
fn many(item: &str, count: usize) -> String {
    (0..count).map(|number| item.replace('N', &number.to_string())).collect::<Vec<_>>().join(", ")
}

fn brief(fields: String) -> String {
    format!("---\n{fields}\n---\nWork")
}

fn repo(fields: String) -> String {
    format!("kind: repo\nname: web\nurl: /web\n{fields}")
}

fn fan_out(children: String) -> String {
    format!("stages: [{{use: fan_out, children: [{children}]}}, {{use: report}}]")
}

#[tokio::test]
async fn a_file_may_reach_each_limit_and_is_refused_just_past_it() {
    let fleet = Fleet::start().workers(0).await;
    let limits: [(&[&str], Sample, usize, &str); 16] = [
        (&BRIEF, |n| "x".repeat(n), 1 << 20, "limit of 1 MiB"),
        (&BRIEF, |n| brief(format!("criteria: [{}]", many("cN", n))), 50, "criteria, and the limit is 50"),
        (&BRIEF, |n| brief(format!("criteria: {}", "x".repeat(n))), 2000, "longer than 2000 bytes"),
        (&BRIEF, |n| brief(format!("frozen: [{}]", many("fN", n))), 100, "frozen inputs, and the limit is 100"),
        (&BRIEF, |n| brief(format!("outputs: [{}]", many("oN", n))), 100, "outputs, and the limit is 100"),
        (&BRIEF, |n| brief(format!("checks: {{{}}}", many("cN: make", n))), 20, "checks, and the limit is 20"),
        (&BRIEF, |n| brief(format!("tags: [{}]", many("tN", n))), 50, "at most 50 tags"),
        (&BRIEF, |n| brief(format!("tags: {}", "x".repeat(n))), 100, "longer than 100 bytes"),
        (&RESOURCES, |n| repo(format!("instructions: {}", "x".repeat(n))), 64 << 10, "64 KiB"),
        (&RESOURCES, |n| repo(format!("checks: {{{}}}", many("cN: {command: x}", n))), 100, "at most 100 checks"),
        (&RESOURCES, |n| repo(format!("services: {{{}}}", many("sN: {command: x}", n))), 20, "at most 20 services"),
        (&RESOURCES, |n| repo(format!("checks: {{a: {{command: x, retries: {n}}}}}")), 10, "at most 10 retries"),
        (&WORKFLOW, |n| format!("stages: [{}]", many("{name: sN, use: report}", n)), 200, "1 to 200 stages"),
        (&WORKFLOW, |n| format!("stages: [{{use: report, instructions: {}}}]", "x".repeat(n)), 64 << 10, "64 KiB"),
        (&WORKFLOW, |n| fan_out(many("{brief: bN}", n)), 20, "at most 20 children"),
        (&WORKFLOW, |n| fan_out(format!("{{brief: {}}}", "x".repeat(n))), 16 << 10, "over 16 KiB"),
    ];
    for (command, sample, limit, cause) in limits {
        let (at, past) =
            tokio::join!(give(&fleet.cli, command, sample(limit)), give(&fleet.cli, command, sample(limit + 1)));
        assert_eq!(at.code, 0, "{cause}: {}", at.stderr);
        assert_refused(&past, cause);
    }
    for flag in ["--brief-file", "--batch"] {
        fleet.cli.refused(&["enqueue", flag, "/dev/zero"], 2, "is over the limit of").await;
    }
    let short: [(&[&str], &str); 6] = [
        (&["secret", "set", "key"], "64 KiB"),
        (&["answer", "ls-1", "-"], "64 KiB"),
        (&["repo", "set", "web", "--instructions-file", "-"], "64 KiB"),
        (&["task", "send", "ls-1", "-"], "16 KiB"),
        (&["reject", "ls-1", "--reason", "-"], "16 KiB"),
        (&["inbox", "reply", "ls-1", "-"], "16 KiB"),
    ];
    for (command, limit) in short {
        assert_refused(&give(&fleet.cli, command, "x".repeat((1 << 20) + 1)).await, &format!("limit of {limit}"));
    }
    let request = format!(r#"{{"brief": "{}"}}"#, "x".repeat(5 << 20));
    assert_refused(&give(&fleet.cli, &["api", "Enqueue", "-"], request).await, "limit of 4 MiB");
}
