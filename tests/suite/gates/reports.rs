//! Which files count as a check's reports, and what a person reads when none does.

use super::{NO_REPAIRS, red_fleet, stopped, tests};

const FORGED: &str = r#"<testsuite><testcase name="old"/><testcase name="sum"/></testsuite>"#;

#[tokio::test]
async fn a_report_that_the_run_did_not_write_never_counts() {
    let fleet = red_fleet().await;
    let forge = format!("mkdir out; echo '{FORGED}' > out/forged.xml; git add --force out");
    let cases = [
        (format!("{forge}; echo 'chmod -R u+x out' > run-tests"), "\"out/forged.xml\" was there before"),
        (
            format!("echo '{FORGED}' > forged; echo 'mkdir out; ln -s ../forged out/a.xml' > run-tests"),
            "no file matches",
        ),
        (format!("mkdir in; echo '{FORGED}' > in/a.xml; echo 'ln -s in out' > run-tests"), "no file matches"),
        ("echo 'mkdir out; mkfifo out/a.xml' > run-tests".to_owned(), "no file matches"),
        (format!("{forge}; rm t/sum"), "lost 1 test"),
    ];
    for (script, reason) in cases {
        stopped(&fleet, &fleet.enqueue_with(&script, &NO_REPAIRS).await, "check_failed", reason).await;
    }

    fleet.set_repo(&["--check", "second=true", "--check-junit", "second=out/*.xml"]).await;
    let number = fleet.enqueue_with("touch fixed", &NO_REPAIRS).await;
    stopped(&fleet, &number, "check_failed", "\"out/report.xml\" was there before").await;
}

#[tokio::test]
async fn a_report_that_cannot_be_used_is_named_with_the_cause() {
    let fleet = red_fleet().await;
    for (command, reason) in [
        ("head -n 2 out/report.xml > out/cut.xml", "\"out/cut.xml\" is malformed XML at line 3"),
        ("truncate -s 65M out/report.xml", "\"out/report.xml\" is over 64 MiB"),
        ("echo \"<testsuites/>\" > out/report.xml", "\"out/report.xml\" lists no test"),
    ] {
        let script = format!("touch fixed; mv run-tests real; echo 'sh real; {command}' > run-tests");
        stopped(&fleet, &fleet.enqueue_with(&script, &NO_REPAIRS).await, "check_failed", reason).await;
    }
}

#[tokio::test]
async fn a_secret_in_a_report_is_masked_however_xml_spells_it() {
    let fleet = red_fleet().await;
    let set = fleet.cli.run_with_input(&["secret", "set", "key", "--from-file", "-"], b"open&sesame-4711").await;
    assert_eq!(set.code, 0, "{set:?}");
    let case = r#"<testcase name=\"uses open&amp;sesame-$((4710 + 1))\"><failure/></testcase>"#;
    let script = format!("echo 'mkdir -p out; echo \"{case}\" > out/more.xml' > t/writes");
    let task = stopped(&fleet, &fleet.enqueue_with(&script, &NO_REPAIRS).await, "check_failed", "1 new failure").await;
    assert_eq!(tests(&task, "new_failures"), ["uses [redacted:key]"]);
}
