//! `server backup`.

use std::{io::IsTerminal, path::Path, pin::pin};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use longshore_runtime::problem::Problem;
use serde::Serialize;
use tempfile::NamedTempFile;
use tokio::io::AsyncWrite;

use super::{
    BackupOptions,
    archive::{Entry, Writer, unwritable},
    folder,
};
use crate::{
    error::{Error, Result, unwrapped},
    identity::ServerDir,
    objects::{self, Bucket},
    store::{self, Store, backup as copy, migrations},
};

#[derive(Clone, Debug, Serialize)]
pub struct BackedUp {
    pub taken_at: Timestamp,
    pub schema_version: u32,
    pub tasks: u64,
    /// How many it fetched from the object store.
    pub objects: u64,
    pub bytes: u64,
}

/// The file appears whole or not at all. It changes nothing in the deployment, which may be running.
pub async fn backup(database_url: &str, dir: &Path, options: BackupOptions) -> anyhow::Result<BackedUp> {
    let work = async {
        ServerDir::open(dir)?;
        if !options.is_piped() {
            return to_file(database_url, dir, &options).await;
        }
        if std::io::stdout().is_terminal() {
            return Err(Problem::invalid("a backup is not for a terminal").hint("name a file, or pipe it on").into());
        }
        save(database_url, dir, &options, tokio::io::stdout()).await
    };
    unwrapped(work.await)
}

async fn to_file(database_url: &str, dir: &Path, options: &BackupOptions) -> Result<BackedUp> {
    let (file, shown) = (&options.file, options.file.display());
    let refused = |error| Problem::invalid(format!("cannot write {shown}: {error}"));
    let parent = file.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    let parent = parent.canonicalize().map_err(refused)?;
    if dir.canonicalize().is_ok_and(|dir| parent.starts_with(dir)) {
        return Err(Problem::invalid(format!("{shown} is in the folder that is to be backed up")).into());
    }
    match file.symlink_metadata() {
        Ok(found) if !found.is_file() => {
            return Err(Problem::invalid(format!("{shown} is not a plain file"))
                .hint("name a file, or `-` for stdout")
                .into());
        }
        Ok(_) if !options.force => {
            return Err(Problem::wrong_state(format!("{shown} exists"))
                .hint("name another file, or add --force")
                .into());
        }
        _ => {}
    }

    // Only its owner can read a temporary file.
    let staged = NamedTempFile::with_prefix_in(".longshore-backup-", &parent).map_err(refused)?;
    let mut output = tokio::fs::File::from_std(staged.as_file().try_clone().map_err(unwritable)?);
    let backed_up = save(database_url, dir, options, &mut output).await?;
    output.sync_all().await.map_err(unwritable)?;
    if options.force { staged.persist(file) } else { staged.persist_noclobber(file) }.map_err(unwritable)?;
    std::fs::File::open(parent).and_then(|parent| parent.sync_all()).map_err(unwritable)?;
    Ok(backed_up)
}

async fn save(
    database_url: &str,
    dir: &Path,
    options: &BackupOptions,
    output: impl AsyncWrite + Unpin,
) -> Result<BackedUp> {
    let mut connection = Store::connect(database_url, 1).await?.get().await?;
    store::object::preserve(&connection).await?;
    let db = copy::snapshot(&mut connection).await?;
    let (tables, schema, taken_at) =
        (copy::tables(&db).await?, migrations::version(&db).await?, store::now(&db).await?);
    check_schema(schema)?;
    let bucket = objects::source(&db, &options.objects).await?;
    // After the snapshot, so that any key that its rows need is there.
    let files = folder::read(dir)?;

    let mut archive = Writer::new(output).await?;
    let (version, sequences) = (env!("CARGO_PKG_VERSION").into(), copy::sequences(&db).await?);
    archive.entry(&Entry::Manifest { schema, taken_at, version, sequences }).await?;
    for (path, contents) in files {
        archive.entry(&Entry::File { path }).await?;
        archive.data(&contents).await?;
    }
    for table in tables {
        let mut rows = pin!(copy::copy_out(&db, &table).await?);
        archive.entry(&Entry::Table(table)).await?;
        while let Some(row) = rows.try_next().await? {
            archive.data(&row).await?;
        }
    }
    let tasks = copy::tasks(&db, taken_at).await?.count;
    copy::list_objects(&db).await?;
    // An open snapshot slows the queue, so it ends before the bucket is read.
    db.commit().await?;

    let objects = match bucket {
        Some(bucket) => save_objects(&connection, &bucket, &mut archive).await?,
        None => 0,
    };
    Ok(BackedUp { taken_at, schema_version: schema, tasks, objects, bytes: archive.finish().await? })
}

async fn save_objects(
    db: &deadpool_postgres::Object,
    bucket: &Bucket,
    archive: &mut Writer<impl AsyncWrite + Unpin>,
) -> Result<u64> {
    let mut count = 0;
    loop {
        let page = copy::next_objects(db).await?;
        if page.is_empty() {
            return Ok(count);
        }
        let fetch =
            |object: store::object::Object| async move { Ok::<_, Error>((object.id, bucket.get(&object).await?)) };
        // A few at a time and then written, since a fetch that waited for a slow pipe would time out.
        let mut batches = stream::iter(page).chunks(8);
        while let Some(batch) = batches.next().await {
            for (id, data) in futures::future::try_join_all(batch.into_iter().map(fetch)).await? {
                archive.entry(&Entry::Object { id }).await?;
                archive.data(&data.0).await?;
                count += 1;
            }
        }
    }
}

fn check_schema(version: u32) -> Result<()> {
    let problem = match version {
        0 => Problem::invalid("the database holds no deployment").hint("check --database-url"),
        1..=migrations::LATEST => return Ok(()),
        _ => Problem::wrong_state(format!(
            "the schema is at version {version}, and this build knows {}",
            migrations::LATEST
        ))
        .hint("back it up with the version of Longshore that migrated it"),
    };
    Err(problem.into())
}
