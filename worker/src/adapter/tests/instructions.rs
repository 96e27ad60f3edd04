use std::os::unix::fs::symlink;

use rustix::fs::{CWD, FileType, Mode};

use super::Bench;
use crate::adapter::instructions::{self, Instructions};

fn read(bench: &Bench) -> Instructions {
    instructions::read(&bench.path("tree"))
}

#[test]
fn a_link_an_import_or_a_copy_gives_the_text_once() {
    let ways: [fn(&Bench); 3] = [
        |bench| symlink("AGENTS.md", bench.path("tree/CLAUDE.md")).unwrap(),
        |bench| drop(bench.write("tree/CLAUDE.md", "@AGENTS.md\n")),
        |bench| drop(bench.write("tree/CLAUDE.md", "Use tabs.\r\n")),
    ];
    for way in ways {
        let bench = Bench::new();
        bench.write("tree/AGENTS.md", "Use tabs.\n");
        way(&bench);
        let found = read(&bench);
        assert_eq!(found.text.matches("Use tabs.").count(), 1, "{}", found.text);
        assert_eq!(found.notices, [""; 0]);
    }
}

#[test]
fn imports_are_relative_to_their_file_and_may_form_a_cycle() {
    let bench = Bench::new();
    bench.write(
        "tree/.claude/CLAUDE.md",
        "Ask @alice, and see (@../docs/style.md).\n`@../span.md`\n```\n@../block.md\n```",
    );
    bench.write("tree/docs/style.md", "Short lines. @naming.md");
    bench.write("tree/docs/naming.md", "Long names. @style.md");
    bench.write("tree/span.md", "Only an example.");
    bench.write("tree/block.md", "Only an example, too.");
    let found = read(&bench);
    assert!(found.text.contains("# Contents of docs/style.md\n\nShort lines."), "{}", found.text);
    assert!(found.text.contains("Long names.") && !found.text.contains("Only an example"), "{}", found.text);
    assert_eq!(found.notices, [""; 0]);
}

#[test]
fn a_file_saved_on_windows_reads_like_a_clean_one() {
    let (clean, windows) = (Bench::new(), Bench::new());
    clean.write("tree/AGENTS.md", "@more.md\nUse tabs.\n");
    windows.write("tree/Agents.MD", "\u{feff}@more.md\r\nUse tabs.\r\n\r\n");
    for bench in [&clean, &windows] {
        bench.write("tree/more.md", "And more.");
    }
    assert!(read(&clean).text.contains("And more."));
    assert_eq!(read(&windows).text.replace("Agents.MD", "AGENTS.md"), read(&clean).text);
}

#[test]
fn nothing_outside_the_tree_is_read() {
    let bench = Bench::new();
    let private = bench.write("tree-sibling/CLAUDE.md", "private");
    bench.write("tree/.git/config", "private");
    symlink(&private, bench.path("tree/CLAUDE.md")).unwrap();
    symlink("../tree-sibling", bench.path("tree/.claude")).unwrap();
    let imports = format!("@../tree-sibling/CLAUDE.md @.claude/CLAUDE.md @.git/config @{}", private.display());
    bench.write("tree/AGENTS.md", imports);
    let found = read(&bench);
    assert!(!found.text.contains("\nprivate"), "{}", found.text);
    assert!(found.notices.contains(&"CLAUDE.md is left out of the instructions: it leads out of the repo".to_owned()));
}

#[test]
fn a_pipe_is_not_opened() {
    let bench = Bench::new();
    rustix::fs::mknodat(CWD, bench.path("tree/AGENTS.md"), FileType::Fifo, Mode::RUSR, 0).unwrap();
    assert_eq!(read(&bench).notices, ["AGENTS.md is left out of the instructions: it is not a regular file"]);
}

#[test]
fn huge_instructions_are_cut_and_the_log_says_so() {
    let bench = Bench::new();
    bench.write("tree/AGENTS.md", "é".repeat(1 << 20));
    let found = read(&bench);
    assert!((256 * 1024..257 * 1024).contains(&found.text.len()));
    assert_eq!(found.notices, ["AGENTS.md is cut short: instructions are limited to 256 KiB"]);
}
