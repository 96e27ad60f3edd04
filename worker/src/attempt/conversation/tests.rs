use std::{
    fs::{self, File},
    os::unix::fs::symlink,
    path::PathBuf,
};

use longshore_runtime::digest::MAX_ARTIFACT_BYTES;
use tempfile::TempDir;
use uuid::Uuid;

use super::{
    copy::{MAX_BYTES, Source, Update},
    parts::{Part, plan},
};
use crate::{adapter::LINE_LIMIT, redact::Redactor};

const KEY: &str = "dummy-key-of-the-worker";

struct Desk {
    root: TempDir,
    source: Source,
    id: Uuid,
    file: PathBuf,
}

impl Desk {
    fn new() -> Self {
        let (root, id) = (tempfile::tempdir().unwrap(), Uuid::new_v4());
        let scratch = root.path().join("scratch");
        let file = scratch.join(format!("claude/projects/tree/{id}.jsonl"));
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        let redactor = Redactor::default();
        redactor.add(longshore_runtime::mask::fingerprints("key", KEY, &[])).unwrap();
        let source = Source { scratch, kind: "claude".into(), redactor };
        Self { root, source, id, file }
    }

    /// The copy once the file holds `text`, and how much of it is unchanged.
    fn copy_of(&self, text: &str) -> (String, u64) {
        fs::write(&self.file, text).unwrap();
        let copy = self.root.path().join("copy");
        let Update { size, unchanged } = self.source.update(self.source.open(self.id).unwrap().1, &copy).unwrap();
        assert_eq!(size, fs::metadata(&copy).unwrap().len());
        (fs::read_to_string(copy).unwrap(), unchanged)
    }

    fn refusal(&self) -> String {
        self.source.open(self.id).unwrap_err().to_string()
    }
}

#[test]
fn the_copy_has_whole_lines_and_knows_what_was_rewritten() {
    let desk = Desk::new();
    assert_eq!(desk.copy_of("one\ntw"), ("one\n".into(), 0));
    assert_eq!(desk.copy_of("one\ntwo\nthree\nf"), ("one\ntwo\nthree\n".into(), 4));
    assert_eq!(desk.copy_of("one\ntwo\nthree\nfo"), ("one\ntwo\nthree\n".into(), 14));
    assert_eq!(desk.copy_of("one\nTWO\nthree\n"), ("one\nTWO\nthree\n".into(), 4));
    assert_eq!(desk.copy_of("one\nTW"), ("one\n".into(), 4));
}

#[test]
fn a_line_of_any_length_is_whole_or_absent() {
    let (desk, long) = (Desk::new(), format!("one\n{}", "x".repeat(LINE_LIMIT + 1)));
    assert_eq!(desk.copy_of(&long).0, "one\n");
    assert!(desk.copy_of(&format!("{long}\n")) == (format!("{long}\n"), 4));
}

#[test]
fn the_key_stays_out_and_is_no_rewrite() {
    let desk = Desk::new();
    desk.copy_of(&format!("KEY={KEY}\n"));
    assert_eq!(desk.copy_of(&format!("KEY={KEY}\nmore\n")), ("KEY=[redacted:key]\nmore\n".into(), 19));
}

#[test]
fn only_a_regular_file_of_a_bounded_size_is_read_and_through_no_link() {
    let desk = Desk::new();
    let (folder, outside) = (desk.file.parent().unwrap(), desk.root.path().join("outside"));
    let private = outside.join(desk.file.file_name().unwrap());
    fs::create_dir(&outside).unwrap();
    fs::write(&private, "the worker's own\n").unwrap();

    symlink(&private, &desk.file).unwrap();
    assert_eq!(desk.refusal(), "it is not a regular file");
    fs::remove_file(&desk.file).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(&desk.file).status().unwrap().success());
    assert_eq!(desk.refusal(), "it is not a regular file");
    fs::remove_file(&desk.file).unwrap();
    File::create(&desk.file).unwrap().set_len(MAX_BYTES + 1).unwrap();
    assert_eq!(desk.refusal(), "it is over 1 GiB");
    fs::remove_dir_all(folder).unwrap();
    symlink(&outside, folder).unwrap();
    assert_eq!(desk.refusal(), "the agent has written no file of it");
}

/// How many bytes are sent for a file that grows by these steps, and its size.
fn sent_for(steps: impl IntoIterator<Item = u64>) -> (u64, u64) {
    let (mut parts, mut size, mut sent) = (Vec::<Part>::new(), 0, 0);
    for step in steps {
        size = MAX_BYTES.min(size + step);
        for range in plan(&mut parts, size) {
            assert_eq!(range.start, parts.last().map_or(0, |last| last.end));
            assert!((1..=MAX_ARTIFACT_BYTES).contains(&(range.end - range.start)));
            sent += range.end - range.start;
            parts.push(Part { sha256: String::new(), end: range.end });
        }
        assert!(parts.len() <= 64 && parts.last().map_or(0, |last| last.end) == size);
    }
    (sent, size)
}

#[test]
fn parts_stay_few_and_within_the_artifact_limit_however_a_file_grows() {
    assert_eq!(sent_for([500, 0, 20, 7]), (527, 527));
    sent_for((0..30).rev().map(|power| 1 << power).chain([1; 100]));
    sent_for([1; 31].into_iter().chain([700 << 20]).chain([1; 100]));
    for seed in 0..50 {
        let mut random = fastrand::Rng::with_seed(seed);
        sent_for((0..2_000).map(|_| random.u64(..1 << 24) >> random.u32(..24)));
    }
}

#[test]
fn a_day_of_checkpoints_sends_each_byte_a_few_times() {
    for (checkpoints, most_times) in [(240, 4), (5_760, 7)] {
        let (sent, size) = sent_for([150_000].into_iter().chain(vec![10_000; checkpoints]));
        assert!(sent <= most_times * size, "{sent} for {size}");
    }
}
