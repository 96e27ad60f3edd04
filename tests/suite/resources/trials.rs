//! `repo test`.

use longshore_harness::Fleet;

#[tokio::test]
async fn a_repo_is_tested_without_an_agent_and_nothing_is_pushed() {
    let fleet = Fleet::start().await;
    let test = async |code: i32, shown: &[&str]| {
        let output = fleet.cli.run(&["repo", "test", "app"]).await;
        assert!(output.code == code && shown.iter().all(|text| output.stdout.contains(text)), "{output:?}");
    };
    // No worker has this program.
    fleet.set_repo(&["--agent", "codex", "--setup", "echo nothing but its end; echo set$((1))up; exit 3"]).await;
    test(8, &["set1up", "The test of app failed"]).await;
    let (log, shown) = (fleet.logs("1").await, fleet.cli.ok(&["task", "get", "1"]).await);
    assert!(log.ends_with("set1up\nlongshore: set-up failed with exit code 3\n"), "{log}");
    assert_eq!(shown.matches("nothing but its end").count(), 1, "{shown}");
    fleet.set_repo(&["--setup", "echo set$((2))up"]).await;
    test(0, &["set2up", "no checks are set up"]).await;
    fleet.set_repo(&["--check", "readme=test -f README.md"]).await;
    test(0, &["The test of app passed: 1 check passed"]).await;
    fleet.set_repo(&["--check", "red=echo bro$((1))ken; false"]).await;
    test(8, &["bro1ken", "check red failed"]).await;
    fleet.set_repo(&["--url", "/nowhere"]).await;
    test(8, &["/nowhere"]).await;
    assert!(fleet.remote.task_branches().is_empty());
    fleet.cli.refused(&["repo", "test", "nothing"], 3, "no repo").await;
}
