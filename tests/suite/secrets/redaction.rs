//! What agents and checks print or leave behind is stored without the project's secrets.

use std::fs;

use longshore_harness::{Fleet, model::Reply};

use super::{CORE, HALVES, TOKEN, assert_nowhere, set};
use crate::lab::{AGENTS, KEYS, Lab};

#[tokio::test]
async fn a_secret_that_no_lease_names_reaches_no_log_summary_feedback_or_file() {
    let fleet = Fleet::start().await;
    let (file, gate) = (fleet.dir().join("token"), fleet.gate("half"));
    fs::write(&file, TOKEN).unwrap();
    set(&fleet, &["npm", "--ref", &format!("file:{}", file.display())], "").await;
    // The last 16 KiB of the first output begin within the token.
    let check =
        format!(r#"t={HALVES}; test ! -e a || test -e fixed && exit; printf %s "$A$B"; yes | head -c 16358; exit 1"#);
    fleet
        .set_repo(&[
            "--check",
            &check,
            "--check",
            &format!(r#"u={HALVES}; printf "got %s" "$A$B"; test ! -e a || test -e fixed"#),
        ])
        .await;
    let script = format!(
        r#"{HALVES}; [ ! -e a ] || touch fixed; touch a; printf 'so far %s' "$A"; {}; printf '%s.\n' "$B"
        printf '\0%s' "$A$B" > "$LONGSHORE_ARTIFACTS/$A$B.bin"
        printf '{{"status": "done", "summary": "used %s%s"}}' "$A" 'Value\u00221For\u005c2Tests3' > "$LONGSHORE_REPORT""#,
        gate.wait()
    );
    let task = fleet.enqueue(&script).await;
    fleet.logged(&task, "so far ").await;
    gate.open();

    assert_eq!(fleet.finished(&task, "delivered").await["summary"], "used [redacted:npm]");
    assert!(fleet.logs(&task).await.contains("so far [redacted:npm].\n"));
    assert!(fleet.cli.ok(&["artifact", "get", &task, "prompt"]).await.contains("got [redacted:npm]"));
    assert_eq!(fleet.cli.ok(&["artifact", "get", &task, "file", "[redacted:npm].bin"]).await, "\0[redacted:npm]");
    assert_nowhere(&fleet, &task, CORE).await;
}

#[tokio::test]
async fn a_failures_reason_has_no_secret_and_no_part_of_one() {
    let fleet = Fleet::start().await;
    set(&fleet, &["npm"], TOKEN).await;
    // The last 4 KiB begin within the token.
    let script = format!(r#"{HALVES}; printf '%s%4070s\n' "$A$B" "$A$B"; exit 1"#);
    let task = fleet.enqueue_with(&script, &["--max-retries", "0"]).await;
    assert!(fleet.finished(&task, "failed").await["reason"].as_str().unwrap().contains("[redacted:npm]"));
    assert_nowhere(&fleet, &task, CORE).await;
}

#[tokio::test]
#[ignore = "needs the real agent programs: scripts/test --all"]
async fn the_real_agents_raw_logs_have_no_secret() {
    let lab = Lab::start(&KEYS).await;
    set(&lab.fleet, &["npm"], TOKEN).await;
    for agent in AGENTS {
        let print = Reply::shell(format!(r#"{HALVES}; printf '%s\n' "$A$B"; touch a"#));
        let (task, _) = lab.enqueue(agent, [print, Reply::say(format!("It is {TOKEN}"))]).await;
        assert_eq!(lab.fleet.finished(&task, "delivered").await["summary"], "It is [redacted:npm]");
        assert!(lab.fleet.cli.ok(&["task", "logs", &task, "--raw"]).await.contains("[redacted:npm]"));
        assert_nowhere(&lab.fleet, &task, CORE).await;
    }
}

#[tokio::test]
async fn the_spellings_of_common_tools_are_redacted() {
    let fleet = Fleet::start().await;
    let value = "Zq7/K+w&9fT2mX4bR8cL1vN6hJ3pD5sG0aY7uE2iO9tW4kM8xB1nC6zV3rF5yH0gQ7jS2";
    set(&fleet, &["key"], value).await;
    // The brief holds it backwards.
    let script = format!(
        r#"v=$(echo '{}' | awk '{{ for (i = length; i; i--) printf "%s", substr($0, i, 1) }}'); touch edit
        echo "$v" | sed 's,/,%2f,; s,+,%2b,; s,&,%26,'; echo "$v" | sed 's,+,%2B,; s,&,%26,'
        echo "$v" | sed 's,/,\\/,'; echo "$v" | sed 's,&,\\u0026,'; echo "$v" | base64"#,
        value.chars().rev().collect::<String>()
    );
    let number = fleet.enqueue(&script).await;
    fleet.delivered(&number).await;
    let log = fleet.logs(&number).await;
    assert!(
        log.matches("[redacted:key]").count() >= 5 && !log.contains("9fT2mX4b") && !log.contains("WnE3L0sr"),
        "{log}"
    );
}
