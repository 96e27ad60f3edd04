use super::*;

fn sent(log_file: &mut LogFile) -> Vec<u8> {
    log_file.close();
    let mut log = Vec::new();
    while let Some(chunk) = log_file.take() {
        assert_eq!(chunk.offset, log.len() as u64);
        assert!(chunk.data.len() <= MAX_PART_BYTES);
        log.extend(chunk.data);
    }
    log
}

fn numbered(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

#[test]
fn a_log_past_the_limit_keeps_its_head_and_tail_and_says_what_is_between() {
    let folder = tempfile::tempdir().unwrap();
    let head = 2 * MAX_PART_BYTES + 5;
    let mut log_file = LogFile { head_limit: head as u64, ..LogFile::new(false, folder.path()) };
    let output = numbered(head + 777 + TAIL_BYTES);
    output.chunks(50_000).for_each(|piece| log_file.push(piece));

    let notice = b"\nlongshore: 777 bytes are dropped here: the log is over 256 MiB\n";
    assert!(sent(&mut log_file) == [&output[..head], notice, &output[head + 777..]].concat());
}

#[test]
fn a_log_whose_tail_touches_its_head_is_whole() {
    let folder = tempfile::tempdir().unwrap();
    let mut log_file = LogFile { head_limit: 10, ..LogFile::new(false, folder.path()) };
    let output = numbered(10 + TAIL_BYTES);
    log_file.push(&output);
    assert!(sent(&mut log_file) == output);
}

#[test]
fn without_a_disk_the_end_of_a_log_still_arrives_and_a_note_has_its_own_line() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file"), "").unwrap();
    let mut log_file = LogFile::new(false, &folder.path().join("file"));
    log_file.push(b"half a li");
    log_file.push_line("a note\n");
    assert_eq!(sent(&mut log_file), b"half a li\na note\n");
}

#[test]
fn a_log_goes_on_live_once_the_disk_has_room_again() {
    let folder = tempfile::tempdir().unwrap();
    let obstacle = folder.path().join("file");
    fs::write(&obstacle, "").unwrap();
    let mut log_file = LogFile::new(false, &obstacle);
    let output = numbered(5 + TAIL_BYTES);
    log_file.push(&output);
    fs::remove_file(obstacle).unwrap();
    log_file.push(b"later");

    let notice = b"\nlongshore: 5 bytes are dropped here: the worker's disk could not hold them\n";
    assert!(log_file.take().unwrap().data == [notice, &output[5..], b"later"].concat());
}

/// The server keeps the first chunk that comes for an offset. A restart may fall before or after its arrival.
#[test]
fn restarts_at_any_moment_neither_double_nor_lose_a_byte() {
    for seed in 0..50 {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed));
        let mut log_file = LogFile::new(false, folder.path());
        let (mut written, mut server) = (Vec::new(), std::collections::BTreeMap::new());
        for _ in 0..60 {
            let piece: Vec<_> = (0..random.usize(..40)).map(|_| random.u8(..)).collect();
            log_file.push(&piece);
            written.extend(piece);
            let (chunk, restart) = (random.bool().then(|| log_file.take()).flatten(), random.bool());
            if let Some(chunk) = chunk.filter(|_| !restart || random.bool()) {
                server.entry(chunk.offset).or_insert(chunk.data);
            }
            if restart {
                log_file = LogFile::new(false, folder.path());
                log_file.resume().unwrap();
            }
        }
        while let Some(chunk) = log_file.take() {
            server.entry(chunk.offset).or_insert(chunk.data);
        }
        assert_eq!(server.into_values().flatten().collect::<Vec<_>>(), written, "seed {seed}");
    }
}
