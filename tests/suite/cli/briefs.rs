//! Briefs as people write and save them.

use std::fs;

use longshore_harness::{Cli, Fleet};
use serde_json::{Value, json};

const BRIEF: &str =
    "---\ntitle: Café hours\ntags: [web, 2027]\npriority: -2\nagent: codex\n---\nShow them.\n\n---\n\nThanks\n";

async fn enqueue(cli: &Cli, document: &str, flags: &[&str]) -> Value {
    let args = [&["--json", "enqueue", "--brief-file", "-"], flags].concat();
    let task = cli.run_with_input(&args, document.as_bytes()).await.json();
    let brief = cli.ok(&["artifact", "get", &task["number"].to_string(), "brief"]).await;
    json!([task["title"], task["tags"], task["priority"], task["agent"], brief])
}

#[tokio::test]
async fn front_matter_gives_the_same_task_however_the_file_was_saved_and_flags_win() {
    let fleet = Fleet::start().workers(0).await;
    let body = "Show them.\n\n---\n\nThanks\n";
    let windows = format!("\u{feff}{}", BRIEF.replace('\n', "\r\n"));
    for document in [BRIEF, &windows, &format!("\n \n{BRIEF}\n\n"), &BRIEF.replacen("---\n", "--- \n", 2)] {
        let task = enqueue(&fleet.cli, document, &[]).await;
        assert_eq!(task, json!(["Café hours", ["2027", "web"], -2, "codex", body]), "{document:?}");
    }
    let task = enqueue(&fleet.cli, BRIEF, &["--agent", "claude", "--tag", "urgent", "--priority", "-5"]).await;
    assert_eq!(task, json!(["Café hours", ["urgent"], -5, "claude", body]));

    let ruled = "---\n\nFix the login: it hangs.\n\n---\nSoon\n";
    assert_eq!(enqueue(&fleet.cli, ruled, &[]).await[4], ruled);
    assert_eq!(fleet.cli.json(&["enqueue", "--brief", BRIEF]).await["title"], "Café hours");
}

#[tokio::test]
async fn a_bad_brief_is_refused_with_its_cause_and_makes_no_task() {
    let fleet = Fleet::start().workers(0).await;
    let file = fleet.dir().join("brief.md");
    let args = ["enqueue", "--brief-file", file.to_str().unwrap()];
    fleet.cli.refused(&args, 2, "No such file").await;
    let utf16: Vec<u8> = "\u{feff}Fix it".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, code, cause) in [
        (&b""[..], 2, "the brief is empty"),
        (b"---\ntitle: Only this\n---\n", 2, "the brief is empty"),
        (b"\r\n---\r\ntitle: t\r\nagnet: claude\r\n---\r\nFix it", 2, "line 4"),
        (b"---\nagent: claude\nFix it", 2, "not closed"),
        (b"---\nagent: clod\n---\nFix it", 3, "clod"),
        (b"---\nrepo: ap\n---\nFix it", 3, "\"ap\""),
        (&utf16, 2, "not UTF-8"),
        (&vec![b'a'; (1 << 20) + 1], 2, "1 MiB"),
    ] {
        fs::write(&file, bytes).unwrap();
        assert!(fleet.cli.refused(&args, code, cause).await["hint"].is_string(), "{cause}");
    }
    fleet.cli.refused(&["enqueue", "--brief-file", "/dev/zero"], 2, "1 MiB").await;
    assert_eq!(fleet.cli.json(&["task", "list"]).await, json!([]));

    fs::write(&file, vec![b'a'; 1 << 20]).unwrap();
    fleet.cli.ok(&args).await;
    assert_eq!(fleet.cli.ok(&["artifact", "get", "1", "brief"]).await.trim_end().len(), 1 << 20);
}
