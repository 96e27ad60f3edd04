//! `server restore`, in one transaction.

use std::{path::Path, pin::pin};

use deadpool_postgres::Transaction;
use futures::SinkExt;
use jiff::{SignedDuration, Timestamp};
use longshore_runtime::problem::Problem;
use serde::Serialize;
use tokio::io::{AsyncRead, BufReader};

use super::{
    RESTORE, RestoreOptions,
    archive::{Entry, Reader, damaged},
    folder, is_pipe,
};
use crate::{
    error::{Result, unwrapped},
    store::{self, Store, backup as copy, migrations, pause::Scope},
};

/// The least that is left out of the task numbers, and what the next one is rounded to.
const LEAST_GAP: i64 = 1000;

#[derive(Clone, Debug, Serialize)]
pub struct Restored {
    pub taken_at: Timestamp,
    pub tasks: u64,
    pub objects: u64,
    pub next_task: i64,
    /// The one that workers and people have been told.
    pub port: u16,
    /// Tables of other programs that shared the database.
    pub skipped_tables: Vec<String>,
}

/// Fills an empty database and folder, or leaves both as they were. The deployment comes up paused.
pub async fn restore(database_url: &str, dir: &Path, options: RestoreOptions) -> anyhow::Result<Restored> {
    let work = async {
        folder::check_vacant(dir)?;
        if is_pipe(&options.file) {
            return load(database_url, dir, &options, tokio::io::stdin()).await;
        }
        let file = tokio::fs::File::open(&options.file).await;
        let file =
            file.map_err(|error| Problem::invalid(format!("cannot read {}: {error}", options.file.display())))?;
        load(database_url, dir, &options, file).await
    };
    unwrapped(work.await)
}

async fn load(
    database_url: &str,
    dir: &Path,
    options: &RestoreOptions,
    input: impl AsyncRead + Unpin,
) -> Result<Restored> {
    let mut archive = Reader::new(BufReader::new(input)).await?;
    let Entry::Manifest { schema, taken_at, version, sequences } = archive.entry().await? else {
        return Err(damaged("it has no manifest"));
    };
    if schema > migrations::LATEST {
        let message = format!("the backup has schema version {schema}, and this build knows {}", migrations::LATEST);
        return Err(Problem::wrong_state(message).hint(format!("restore it with Longshore {version} or later")).into());
    }
    let (mut files, mut entry) = (vec![], archive.entry().await?);
    while let Entry::File { path } = entry {
        files.push((path, archive.all_data().await?));
        entry = archive.entry().await?;
    }

    let mut connection = Store::connect(database_url, 1).await?.get().await?;
    let db = copy::begin_restore(&mut connection).await?;
    // The rows go into the schema that they came from, and are then migrated like any others.
    let tables = make_tables(&db, schema).await?;
    let (mut entry, skipped_tables) = load_tables(&db, &tables, &mut archive, entry).await?;
    for sequence in &sequences {
        copy::set_sequence(&db, sequence).await?;
    }
    migrations::advance(&db, migrations::LATEST).await?;

    let mut objects = 0;
    while let Entry::Object { id } = entry {
        objects += u64::from(store::object::set_data(&db, id, Some(&archive.all_data().await?)).await?);
        entry = archive.entry().await?;
    }
    if !matches!(entry, Entry::End) || !store::object::disown(&db).await? {
        return Err(damaged("it lacks objects that its tables name"));
    }

    let tasks = copy::tasks(&db, taken_at).await?;
    let next_task = next_task(&tasks, store::now(&db).await?.duration_since(taken_at), options.next_task)?;
    copy::set_next_task(&db, next_task).await?;
    for scope in [Scope::Queue, Scope::Outbox] {
        // One that the backup holds would keep its author.
        store::pause::end(&db, scope).await?;
        store::pause::set(&db, scope, false, RESTORE).await?;
    }
    store::notice::doubt_all(&db).await?;
    let written = folder::write(dir, &files)?;
    db.commit().await?;
    written.keep();
    Ok(Restored {
        taken_at,
        tasks: tasks.count,
        objects,
        next_task,
        port: crate::identity::ServerDir::open(dir)?.port(),
        skipped_tables,
    })
}

/// Returns only those that it made.
async fn make_tables(db: &Transaction<'_>, schema: u32) -> Result<Vec<copy::Table>> {
    let in_use = || {
        Problem::wrong_state("the database already holds a deployment")
            .hint("restore into a new database, without running `server init` or `server migrate` on it")
    };
    if migrations::version(db).await? > 0 {
        return Err(in_use().into());
    }
    let others = copy::tables(db).await?;
    // Another process may have been first.
    if migrations::advance(db, schema).await?.applied != schema {
        return Err(in_use().into());
    }
    let mut tables = copy::tables(db).await?;
    tables.retain(|table| others.iter().all(|other| other.name != table.name));
    Ok(tables)
}

/// Returns the entry after the last table, and the names of the tables that it passed over.
async fn load_tables(
    db: &Transaction<'_>,
    tables: &[copy::Table],
    archive: &mut Reader<impl AsyncRead + Unpin>,
    mut entry: Entry,
) -> Result<(Entry, Vec<String>)> {
    let suspended = copy::suspend_rules(db, tables).await?;
    let (mut missing, mut skipped) = (tables.iter().collect::<Vec<_>>(), vec![]);
    while let Entry::Table(table) = entry {
        if let Some(at) = missing.iter().position(|own| own.name == table.name) {
            missing.swap_remove(at);
            let mut sink = pin!(copy::copy_in(db, &table).await?);
            while let Some(rows) = archive.data().await? {
                sink.send(rows).await?;
            }
            sink.finish().await?;
        } else {
            skipped.push(table.name);
        }
        entry = archive.entry().await?;
    }
    if let Some(table) = missing.first() {
        return Err(damaged(&format!("it lacks the table {}", table.name)));
    }
    suspended.resume(db, tables).await?;
    Ok((entry, skipped))
}

/// Tasks made after the backup have left their numbers in branches' names. This leaves out ten times as many as the
/// week before the backup would have used since.
fn next_task(tasks: &copy::Tasks, since: SignedDuration, chosen: Option<i64>) -> Result<i64> {
    match chosen {
        Some(number) if number > tasks.last_number => Ok(number),
        Some(_) => {
            Err(Problem::invalid(format!("--next-task must be above {}, which is taken", tasks.last_number)).into())
        }
        None => {
            let days = since.as_hours().max(0) / 24 + 1;
            let gap = (10 * tasks.last_week * days / 7).max(LEAST_GAP);
            Ok(((tasks.last_number + gap) / LEAST_GAP + 1) * LEAST_GAP)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_newer_schema_is_refused_before_anything_is_touched() {
        let mut file = vec![];
        let mut writer = super::super::archive::Writer::new(&mut file).await.unwrap();
        let (schema, version) = (migrations::LATEST + 1, "9.9.9".into());
        writer
            .entry(&Entry::Manifest { schema, taken_at: Timestamp::UNIX_EPOCH, version, sequences: vec![] })
            .await
            .unwrap();
        writer.finish().await.unwrap();
        let options = RestoreOptions { file: "-".into(), next_task: None };
        let refusal = load("not a URL", Path::new(""), &options, &file[..]).await.unwrap_err().0;
        assert_eq!(refusal.hint.unwrap(), "restore it with Longshore 9.9.9 or later");
    }

    #[test]
    fn the_gap_in_numbers_grows_with_the_pace_and_the_backups_age() {
        let next = |last_week, hours| {
            next_task(&copy::Tasks { count: 0, last_number: 7_042, last_week }, SignedDuration::from_hours(hours), None)
        };
        assert_eq!([next(7, 0), next(7_000, 0), next(7_000, 50)].map(Result::unwrap), [9_000, 18_000, 38_000]);
    }
}
