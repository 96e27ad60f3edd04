//! What programs print and leave in `LONGSHORE_ARTIFACTS`.

use longshore_harness::Fleet;

fn holds(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

#[tokio::test]
async fn a_log_is_live_keeps_its_bytes_and_tells_of_each_step() {
    let fleet = Fleet::start().await;
    fleet.set_repo(&["--setup", "printf 'no newline'", "--check", "lint=echo out; echo err >&2; echo out"]).await;
    let gate = fleet.gate("seen");
    let number =
        fleet.enqueue(&format!(r"printf 'half a line'; {}; printf '\0\377\303'; touch edit", gate.wait())).await;
    fleet.logged(&number, "half a line").await;
    gate.open();
    let branch = fleet.delivered(&number).await;

    assert!(holds(&fleet.cli.run(&["task", "logs", &number, "--raw"]).await.bytes, b"half a line\0\xff\xc3"));
    let log = fleet.logs(&number).await;
    let check = "no newline\nlongshore: running check lint\nout\nerr\nout\nlongshore: check lint exited with code 0\n";
    assert!(log.contains(check) && log.contains(&format!("to {branch} at")), "{log}");
}

#[tokio::test]
async fn a_log_of_many_chunks_arrives_whole_and_in_order() {
    let fleet = Fleet::start().await;
    let number = fleet.enqueue("seq 1000000; touch edit").await;
    fleet.delivered(&number).await;
    let expected: String = (1..=1_000_000).map(|line| format!("{line}\n")).collect();
    assert!(fleet.logs(&number).await.contains(&expected));
}

#[tokio::test]
async fn a_failing_check_does_not_stop_the_next_and_its_last_output_is_kept() {
    let fleet = Fleet::start().await;
    let checks = ["loud=test -e 1 || exit 0; seq 200000; kill -9 $$", "quiet=true"];
    fleet.set_repo(&checks.map(|check| ["--check", check]).concat()).await;
    let number = fleet.enqueue_with("touch $LONGSHORE_ATTEMPT", &["--max-repairs", "1"]).await;
    let task = fleet.finished(&number, "check_failed").await;
    assert_eq!([&task["checks"][0]["result"], &task["checks"][1]["result"]], ["failed", "passed"]);
    let prompt = fleet.cli.ok(&["artifact", "get", &number, "prompt"]).await;
    assert!(prompt.contains("exited with 137") && prompt.contains("199999\n200000\n"), "{prompt}");
}

#[tokio::test]
async fn regular_files_are_kept_as_artifacts_and_the_others_are_named() {
    let fleet = Fleet::start().await;
    let script = r#"touch edit; mkfifo $LONGSHORE_REPORT; cd $LONGSHORE_ARTIFACTS
        mkdir 'a b'; seq 400000 > 'a b/numbers'; touch empty; chmod 0 empty
        mkfifo fifo; ln -s empty link; truncate -s 257M huge; touch "$(printf 'bad\377')""#;
    let number = fleet.enqueue(script).await;
    fleet.delivered(&number).await;

    let artifacts = fleet.cli.json(&["artifact", "list", &number]).await;
    let files = artifacts.as_array().unwrap().iter().filter(|artifact| artifact["kind"] == "file");
    let files: Vec<_> = files.map(|file| (file["name"].as_str().unwrap(), file["size"].as_u64().unwrap())).collect();
    assert_eq!(files, [("a b/numbers", 2_688_895), ("empty", 0)]);
    let log = fleet.logs(&number).await;
    for note in [
        "the report is not read: it is not a regular file",
        "\"fifo\" is not kept: it is not a regular file",
        "\"link\" is not kept: it is not a regular file",
        "\"huge\" is not kept: it is over 256 MiB",
        "\"bad\\xFF\" is not kept: its name is not UTF-8",
    ] {
        assert!(log.contains(note), "{note} in {log}");
    }
}
