//! The reference is the binary's own help.

use std::{env, fmt::Write, fs, path::Path};

use longshore_harness::Cli;

const INTRODUCTION: &str = "# Command reference

This is the output of `-h` for every command. The rules that they share are in [the command line](cli.md).
To write this page again, run `LONGSHORE_TEST_UPDATE=1 cargo test -p longshore --test suite cli::reference`.
";

#[tokio::test]
async fn the_reference_is_current() {
    let home = tempfile::tempdir().unwrap();
    let cli = Cli::new(home.path());
    let mut page = INTRODUCTION.to_owned();
    for (command, help) in cli.helps().await {
        let own = help.split("\n\nGlobal options:").next().filter(|_| !command.is_empty()).unwrap_or(&help);
        let own: Vec<_> = own.lines().map(str::trim_end).collect();
        let level = if command.split_whitespace().count() > 1 { "###" } else { "##" };
        let title = format!("longshore {command}");
        write!(page, "\n{level} `{}`\n\n```text\n{}\n```\n", title.trim_end(), own.join("\n")).unwrap();
    }
    assert!(page.contains("### `longshore task wait`"));

    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/cli-reference.md");
    if env::var_os("LONGSHORE_TEST_UPDATE").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == page,
        "docs/cli-reference.md is stale; its top says how to write it again"
    );
}
