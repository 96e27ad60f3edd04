//! What people read of a task's checks, its review and its document, and what they are told to type.

use longshore_harness::Fleet;

use super::{approvals::EDITS_CI, settled_for};

/// Reports a test for each file in `cases`, which fails if it is not empty.
const CHECK: &str = r#"{ echo '<testsuite name="s">'; for f in cases/*; do
    echo "<testcase classname='c' name='${f#*/}'>"; [ ! -s $f ] || echo '<failure message="no"/>'; echo '</testcase>'
done; echo '</testsuite>'; } > junit.xml; ! grep -q failure junit.xml"#;

fn assert_shows(shown: &str, parts: &[&str]) {
    let words = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in parts {
        assert!(words.contains(part), "{part:?} in\n{shown}");
    }
    assert!(!shown.contains(['\x1b', '\x07']), "{shown:?}");
}

#[tokio::test]
async fn a_failed_check_is_shown_with_its_tests_and_the_ways_on() {
    let fleet = Fleet::start().await;
    fleet.remote.commit(&[("cases/old", "red"), ("cases/fine", ""), ("cases/gone", ""), ("check.sh", CHECK)]);
    let repo = format!(
        "kind: repo\nname: app\nurl: {}\nagent: script\nchecks:\n  unit: {{command: sh check.sh, junit: junit.xml}}\n  lint: {{command: 'true'}}",
        fleet.remote.url()
    );
    assert_eq!(fleet.cli.run_with_input(&["apply", "-f", "-"], repo.as_bytes()).await.code, 0);
    let script = "rm cases/gone; for n in $(seq 10 21); do echo red > cases/new$n; done";
    let task = fleet.enqueue_with(script, &["--max-repairs", "0"]).await;

    let ended = fleet.cli.run(&["task", "wait", &task]).await;
    assert_eq!(ended.code, 8, "{ended:?}");
    let parts = [
        "unit failed, lint passed",
        "check unit failed 14 tests",
        "new19 and 2 more vanished ",
        "gone fail on the base ",
    ];
    assert_shows(&ended.stdout, &parts);
    assert!(ended.stdout.trim_end().ends_with("longshore inbox dismiss ls-1"), "{}", ended.stdout);
}

#[tokio::test]
async fn a_review_is_shown_with_its_findings_and_criteria_as_plain_text() {
    let fleet = Fleet::start().await;
    let report = r#"{"verdict": "irreparable", "summary": "Wrong \u001b]0;owned\u0007 idea",
        "findings": [{"title": "It leaks", "blocking": true, "body": "Close it", "path": "work", "line": 3}, {"title": "A nit"}],
        "criteria": [{"number": 1, "met": false, "evidence": "No test \u001b[2J shows it"}]}"#;
    let reviewer = format!("printf %s '{}' > $LONGSHORE_REPORT", report.replace('\n', " "));
    fleet.cli.ok(&["agent", "add", "strict", "--kind", "command", "--command", &reviewer]).await;
    let brief = "---\nreviewer: strict\ncriteria: [It is quick]\n---\nDo it\n\n```sh\nseq 5 > work\n```";
    fleet.cli.ok(&["enqueue", "--brief", brief]).await;
    fleet.finished("1", "rejected").await;

    let parts = [
        "review rejected of ",
        "owned",
        "blocking It leaks (work:3) Close it",
        "finding A nit",
        "criterion 1 not met: It is quick No test",
    ];
    assert_shows(&fleet.cli.ok(&["task", "get", "1"]).await, &parts);
    assert_shows(&fleet.cli.ok(&["inbox"]).await, &["ls-1 rejected Do it", "owned"]);
}

#[tokio::test]
async fn a_document_is_printed_and_its_loss_hides_nothing_else() {
    let fleet = Fleet::start().await;
    let script = r#"printf '# Findings\n\033]0;owned\007\n' > $LONGSHORE_DOCUMENT"#;
    let task = settled_for(&fleet, &fleet.cli, script, &["--workflow", "report"]).await;
    for verb in ["get", "wait"] {
        assert_shows(&fleet.cli.ok(&["task", verb, &task]).await, &["delivered", "# Findings", "owned"]);
    }
    fleet.cli.ok(&["artifact", "purge", &task, "--yes"]).await;
    assert_shows(&fleet.cli.ok(&["task", "get", &task]).await, &["delivered"]);
}

#[tokio::test]
async fn a_task_that_waits_says_what_to_type() {
    let fleet = Fleet::start().await;
    let ended = fleet.cli.run(&["task", "wait", &fleet.enqueue(EDITS_CI).await]).await;
    assert_eq!(ended.code, 9);
    assert_shows(
        &ended.stdout,
        &["next longshore task diff ls-1 longshore approve ls-1 --commit", "longshore reject ls-1"],
    );
    let draft = fleet.enqueue_with("true", &["--draft"]).await;
    assert_shows(
        &fleet.cli.ok(&["task", "get", &draft]).await,
        &["next longshore task start ls-2 longshore task edit ls-2"],
    );
}
