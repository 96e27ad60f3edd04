use std::io::Cursor;

use longshore_proto::v1::{AgentEvidence, ArtifactKind, Base, Conversation, Work, attempt_result::Evidence};
use longshore_runtime::digest::sha256;
use tempfile::TempDir;

use super::*;

fn spool() -> (TempDir, Spool) {
    let spools = tempfile::tempdir().unwrap();
    let spool = Spool::of(&Lease { attempt_id: Uuid::new_v4().to_string(), ..Lease::default() }, spools.path());
    (spools, spool.unwrap())
}

async fn add(parcel: &Parcel, kind: ArtifactKind, text: &str) -> String {
    parcel.add(kind, "", Cursor::new(text.to_owned())).await.unwrap()
}

/// With the files `bundle VERSION` and `diff VERSION`, and a conversation that names `parts`.
async fn state(parcel: &Parcel, version: u32, parts: &[&str]) -> AgentEvidence {
    let bundle_sha256 = add(parcel, ArtifactKind::Bundle, &format!("bundle {version}")).await;
    let diff_sha256 = add(parcel, ArtifactKind::Diff, &format!("diff {version}")).await;
    let parts = parts.iter().map(|part| sha256(part.as_bytes())).collect();
    AgentEvidence {
        work: Some(Work { bundle_sha256, diff_sha256, ..Work::default() }),
        conversation: Some(Conversation { parts, ..Conversation::default() }),
        ..AgentEvidence::default()
    }
}

async fn save(spool: &Spool, version: u32, new_part: &str, parts: &[&str]) {
    let parcel = spool.parcel();
    add(&parcel, ArtifactKind::Conversation, new_part).await;
    let state = state(&parcel, version, parts).await;
    parcel.checkpoint(Base::default(), state).await.unwrap();
    spool.sweep().await;
}

fn on_disk(spool: &Spool) -> Vec<String> {
    let paths = fs::read_dir(spool.folder()).unwrap().map(|entry| entry.unwrap().path());
    let blobs = paths.filter(|path| path.file_name().unwrap().len() == 64);
    let mut texts: Vec<_> = blobs.map(|path| fs::read_to_string(path).unwrap()).collect();
    texts.sort();
    texts
}

async fn after_restart(spools: &TempDir) -> Option<Record> {
    Spool::left_in(spools.path()).unwrap()[0].recover().await
}

#[tokio::test]
async fn only_the_newest_checkpoint_stays_with_every_part_that_it_names() {
    let (spools, spool) = spool();
    save(&spool, 1, "part a", &["the lease's", "part a"]).await;
    save(&spool, 2, "part b", &["the lease's", "part a", "part b"]).await;
    save(&spool, 3, "part c", &["the lease's", "part a", "part c"]).await;

    assert_eq!(on_disk(&spool), ["bundle 3", "diff 3", "part a", "part c"]);
    let record = after_restart(&spools).await.unwrap();
    let files: Vec<_> = record.files.iter().map(|file| fs::read_to_string(spool.path_of(file)).unwrap()).collect();
    assert_eq!(record.checkpoint, 3);
    assert_eq!(files, ["bundle 3", "diff 3", "part a", "part c"]);
}

#[tokio::test]
async fn a_sweep_spares_a_checkpoint_on_its_way_and_what_the_next_may_name() {
    let (_spools, spool) = spool();
    save(&spool, 1, "part a", &[]).await;
    let _on_its_way = spool.newest();
    save(&spool, 2, "part b", &[]).await;
    add(&spool.parcel(), ArtifactKind::Conversation, "part of a dropped parcel").await;

    spool.sweep().await;

    assert_eq!(on_disk(&spool), ["bundle 1", "bundle 2", "diff 1", "diff 2", "part of a dropped parcel"]);
}

#[tokio::test]
async fn a_result_without_evidence_has_the_last_checkpoints() {
    let (_spools, spool) = spool();
    save(&spool, 1, "part a", &["part a"]).await;
    let record = spool.conclude(AttemptResult::default(), &spool.parcel());
    assert_eq!((record.checkpoint, record.files.len()), (0, 3));
    assert_eq!(record.diff().unwrap().sha256, sha256(b"diff 1"));
}

#[tokio::test]
async fn a_result_that_is_torn_anywhere_gives_way_to_the_checkpoint() {
    let (spools, spool) = spool();
    save(&spool, 1, "part a", &[]).await;
    let parcel = spool.parcel();
    let evidence = Some(Evidence::Agent(state(&parcel, 2, &[]).await));
    let record = spool.conclude(AttemptResult { evidence, ..AttemptResult::default() }, &parcel);
    let (path, whole) = (spool.folder().join(RESULT), record.to_bytes());
    for length in 0..whole.len() {
        fs::write(&path, &whole[..length]).unwrap();
        assert_eq!(after_restart(&spools).await.unwrap().checkpoint, 1, "cut at {length}");
    }

    spool.seal(&record).await;
    assert_eq!(after_restart(&spools).await.unwrap().checkpoint, 0);
    fs::write(spool.path_of(record.diff().unwrap()), "").unwrap();
    assert_eq!(after_restart(&spools).await.unwrap().checkpoint, 1);
}
