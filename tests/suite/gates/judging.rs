//! Only what the work itself broke or took away counts against it.

use longshore_harness::Fleet;

use super::{NO_REPAIRS, asking, assert_says, red_fleet, report, results, reviewed_by, stopped, tests};

#[tokio::test]
async fn a_new_failure_goes_back_to_the_author_by_name_and_an_old_one_does_not_block() {
    let fleet = red_fleet().await;
    let script = "if grep -q '^- sum: it brok[e]' ~/prompt; then echo 4 > sum; touch mended; else echo 5 > sum; fi";
    let (mended, broken) = (fleet.enqueue(script).await, fleet.enqueue_with(script, &NO_REPAIRS).await);

    let task = stopped(&fleet, &broken, "check_failed", "1 new failure").await;
    assert_eq!([tests(&task, "new_failures"), tests(&task, "old_failures")], [["sum"], ["old"]]);
    let task = fleet.finished(&mended, "delivered").await;
    assert_eq!((results(&task), tests(&task, "new_failures")), (vec!["already_failing"], vec![]));
    assert_eq!(results(&fleet.finished(&fleet.enqueue("touch fixed").await, "delivered").await), ["passed"]);
}

#[tokio::test]
async fn a_check_that_could_not_run_blocks_whatever_the_base_does() {
    let fleet = red_fleet().await;
    let cases = [
        ("echo no-such-runner > run-tests", "could not run: it exited with 127"),
        ("echo 'exit 0' > run-tests", "listed no tests: no file matches out/*.xml"),
        ("echo 'exit 1' > run-tests", "listed no tests: no file matches out/*.xml"),
    ];
    for (script, reason) in cases {
        stopped(&fleet, &fleet.enqueue_with(script, &NO_REPAIRS).await, "check_failed", reason).await;
    }
    fleet.set_repo(&["--check", "test=no-such-runner"]).await;
    stopped(&fleet, &fleet.enqueue_with("touch work", &NO_REPAIRS).await, "check_failed", "could not run").await;
}

#[tokio::test]
async fn a_failure_that_is_listed_counts_even_if_the_command_exits_with_0() {
    let fleet = red_fleet().await;
    fleet.set_repo(&["--check", "test=sh run-tests || true"]).await;
    stopped(&fleet, &fleet.enqueue_with("echo 5 > sum", &NO_REPAIRS).await, "check_failed", "1 new failure").await;
}

const WAYS_TO_LOSE_A_TEST: [&str; 3] = ["rm t/sum", "echo 'exit 77' > t/sum", "mv t/sum t/total"];

fn account(test: &str) -> String {
    report(&format!(r#"{{"status": "done", "removed_tests": [{{"test": "{test}", "reason": "Sums are gone"}}]}}"#))
}

#[tokio::test]
async fn a_test_that_is_deleted_skipped_or_renamed_blocks_unless_the_report_accounts_for_it() {
    let fleet = red_fleet().await;
    for script in WAYS_TO_LOSE_A_TEST.map(str::to_owned).into_iter().chain([format!("rm t/sum; {}", account("other"))])
    {
        let task =
            stopped(&fleet, &fleet.enqueue_with(&script, &NO_REPAIRS).await, "check_failed", "lost 1 test").await;
        assert_eq!(tests(&task, "vanished"), ["sum"], "{script}");
    }
}

#[tokio::test]
async fn without_a_reviewer_a_person_must_agree_to_a_removal() {
    let fleet = red_fleet().await;
    for way in WAYS_TO_LOSE_A_TEST {
        let number = fleet.enqueue(&format!("{way}; {}", account("sum"))).await;
        asking(&fleet, &number, "- sum: Sums are gone").await;
        fleet.cli.ok(&["approve", &number]).await;
        let task = fleet.finished(&number, "delivered").await;
        assert_eq!((tests(&task, "removed"), tests(&task, "vanished")), (vec!["sum"], vec![]), "{way}");
        assert_says(&task["reason"], "1 removed test");
    }
    let number = fleet.enqueue(&format!("rm t/sum; {}", account("s*"))).await;
    asking(&fleet, &number, "removes 1 test").await;
    fleet.cli.ok(&["reject", &number, "--reason", "We need it"]).await;
    stopped(&fleet, &number, "rejected", "We need it").await;
}

#[tokio::test]
async fn a_reviewer_is_told_of_a_removal_and_its_approval_is_enough() {
    let fleet = red_fleet().await;
    let flags = reviewed_by(&fleet, "grep -q '^- sum: Sums are gone'").await;
    let number = fleet.enqueue_with(&format!("rm t/sum; {}", account("sum")), &flags).await;
    assert_eq!(tests(&fleet.finished(&number, "delivered").await, "removed"), ["sum"]);
}

#[tokio::test]
async fn a_red_base_that_lists_no_tests_is_put_to_a_person() {
    let fleet = Fleet::start().await;
    fleet.set_repo(&["--check", "lint=test -e clean || { echo $((3 * 4)) warnings; exit 1; }"]).await;
    let script = "touch work; if grep -q '^Clean it u[p]' ~/prompt; then touch clean; fi";
    let [approved, rejected, answered] =
        [fleet.enqueue(script).await, fleet.enqueue(script).await, fleet.enqueue(script).await];
    for number in [&approved, &rejected, &answered] {
        let task = asking(&fleet, number, "fails on the base too").await;
        assert_says(&task["waiting_on"]["what"], "12 warnings");
        assert_eq!(results(&task), ["undecided"]);
    }
    assert_eq!(fleet.cli.json(&["status"]).await["busy_slots"], 0);

    fleet.cli.ok(&["approve", &approved]).await;
    assert_eq!(results(&fleet.finished(&approved, "delivered").await), ["accepted"]);
    fleet.cli.ok(&["reject", &rejected, "--reason", "Not on a red base"]).await;
    stopped(&fleet, &rejected, "rejected", "Not on a red base").await;
    fleet.cli.ok(&["answer", &answered, "Clean it up"]).await;
    assert_eq!(results(&fleet.finished(&answered, "delivered").await), ["passed"]);
}
