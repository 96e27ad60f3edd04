//! What an agent leaves for later stages: its document and its images.

use longshore_harness::Fleet;

use super::{NO_REPAIRS, report, reviewed_by, stopped};

/// The start of a PNG file of one pixel.
const PNG: &str = r"printf '\211PNG\r\n\032\n\0\0\0\rIHDR\0\0\0\1\0\0\0\1\10\6\0\0\0'";

#[tokio::test]
async fn the_next_stage_can_read_the_document_and_the_images_and_change_neither() {
    let fleet = Fleet::start().await;
    let looks = "cd $LONGSHORE_INPUTS; grep -rh '^# Plan'; find . -type f | sed 's|.*/|has |' | sort
        touch new 2>/dev/null || echo cannot write";
    let flags = reviewed_by(&fleet, looks).await;
    let script = format!(
        r#"touch work; test -z "$(ls $LONGSHORE_INPUTS)"; echo \# Plan $((1 + 1)) > $LONGSHORE_DOCUMENT
        cd $LONGSHORE_ARTIFACTS; mkdir 'a b'; {PNG} > 'a b/shot.dat'; echo text > fake.png; : > empty.png"#
    );
    let number = fleet.enqueue_with(&script, &flags).await;
    fleet.delivered(&number).await;
    let log = fleet.logs(&number).await;
    assert!(log.contains("# Plan 2\nhas author.md\nhas shot.dat\ncannot write\n"), "{log}");
    assert_eq!(fleet.cli.ok(&["artifact", "get", &number, "document"]).await, "# Plan 2\n");
}

#[tokio::test]
async fn an_input_that_was_purged_is_left_out_with_a_note() {
    let fleet = Fleet::start().await;
    let script = format!(
        r#"if [ -e work ]; then find $LONGSHORE_INPUTS -type f > seen; exit; fi
        touch work; {PNG} > $LONGSHORE_ARTIFACTS/shot.png; {}"#,
        report(r#"{"status": "blocked", "question": "Like this?"}"#)
    );
    let number = fleet.enqueue(&script).await;
    fleet.settled(&number).await;
    fleet.cli.ok(&["task", "cancel", &number]).await;
    fleet.cli.ok(&["artifact", "purge", &number, "file", "--yes"]).await;
    fleet.cli.ok(&["task", "resume", &number]).await;
    assert_eq!(fleet.remote.read(&fleet.delivered(&number).await, "seen"), "");
}

#[tokio::test]
async fn a_document_that_is_too_long_fails_its_attempt_and_the_edits_are_kept() {
    let fleet = Fleet::start().await;
    let flags = [&NO_REPAIRS[..], &["--max-retries", "0"]].concat();
    let number = fleet.enqueue_with("echo kept > work; seq 200000 > $LONGSHORE_DOCUMENT", &flags).await;
    stopped(&fleet, &number, "failed", "LONGSHORE_DOCUMENT is over 1 MiB").await;
    assert!(fleet.cli.ok(&["task", "diff", &number]).await.contains("+kept"));
}
