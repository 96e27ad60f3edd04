//! `server backup` and `server restore`, of a deployment that flags name or of the one that `up` keeps.

use std::path::{Path, PathBuf};

use clap::Args;
use longshore_client::{
    Result, home,
    output::{Output, Progress, text},
};
use longshore_control_plane::{BackupOptions, RestoreOptions};
use longshore_runtime::problem::Problem;
use serde_json::json;

use crate::{
    daemon,
    up::{Database, Folder, Memory, SERVER},
};

#[derive(Args)]
pub struct Deployment {
    /// Postgres 15 or later, as a URL or a libpq string [default: that of `up`]
    #[arg(long, env = "LONGSHORE_SERVER_DATABASE_URL", hide_env_values = true, value_name = "URL", requires = "dir")]
    database_url: Option<String>,
    /// The server's folder, which has the certificate authority [default: that of `up`]
    #[arg(long, env = "LONGSHORE_SERVER_DIR", requires = "database_url")]
    dir: Option<PathBuf>,
}

impl Deployment {
    pub async fn backup(self, options: BackupOptions, output: &Output) -> Result<()> {
        let is_local = self.dir.is_none();
        if is_local && !Folder::locate()?.data(SERVER).exists() {
            return Err(Problem::not_found(format!(
                "`up` has no deployment in {}",
                Folder::locate()?.root().display()
            ))
            .hint("name a server's with --database-url and --dir"));
        }
        let (is_piped, file) = (options.is_piped(), options.file.clone());
        let backup = async |url: &str, dir: &Path| longshore_control_plane::backup(url, dir, options).await;
        let saved = self.work(output, "backing up", backup).await?;
        let (whose, tasks) = (if is_local { "the local" } else { "the" }, text::count(saved.tasks, "task"));
        let said = format!("Backed up {whose} deployment, with {tasks}, in {}", bytesize::ByteSize(saved.bytes));
        if is_piped {
            output.note(&said);
        } else {
            output.either(|| Ok(json!(saved)), || text::line(&format!("{said}, to {}", file.display())))?;
        }
        output.note("Keep it private: it holds the key of the certificate authority");
        Ok(())
    }

    pub async fn restore(self, options: RestoreOptions, output: &Output) -> Result<()> {
        let local = self.dir.is_none().then(Folder::locate).transpose()?;
        if let Some(folder) = local.as_ref().filter(|folder| folder.is_set_up()) {
            return Err(Problem::wrong_state(format!("`up` already has a deployment in {}", folder.root().display()))
                .hint(format!(
                    "set {} to a new folder, or run `longshore down` and move that one aside",
                    home::VARIABLE
                )));
        }
        let restore = async |url: &str, dir: &Path| longshore_control_plane::restore(url, dir, options).await;
        let restored = self.work(output, "restoring", restore).await?;
        local
            .as_ref()
            .map(|folder| folder.remember(&Memory { port: Some(restored.port), ..Memory::default() }))
            .transpose()?;
        for table in &restored.skipped_tables {
            output.warn(&format!("the table {table} is not Longshore's, and was not restored"), None);
        }
        let (tasks, next) = (text::count(restored.tasks, "task"), restored.next_task);
        let said = format!("Restored {tasks} as of {:.0}; the next is ls-{next}", restored.taken_at);
        output.either(|| Ok(json!(restored)), || said)?;
        if local.is_some() {
            output.note(&format!("For workers on other machines, give `up` --listen 0.0.0.0:{}", restored.port));
        }
        let start = if local.is_some() { "up --detach" } else { "server run" };
        output.note(&format!(
            "Start it with `longshore {start}`. It comes up paused: once the old deployment is stopped, run \
             `longshore queue resume` and `longshore outbox resume`"
        ));
        Ok(())
    }

    /// A signal drops the work, which then takes back what it has half done.
    async fn work<T>(
        self,
        output: &Output,
        doing: &str,
        work: impl AsyncFnOnce(&str, &Path) -> anyhow::Result<T>,
    ) -> Result<T> {
        let stop = daemon::on_signal()?;
        let mut own = Database::default();
        let done = stop.run_until_cancelled(async {
            let (url, dir) = match self.database_url.zip(self.dir) {
                Some(named) => named,
                None => {
                    let folder = Folder::locate()?;
                    (own.reach(&folder, output).await?, folder.data(SERVER))
                }
            };
            let _progress = Progress::start(output, doing);
            Ok(work(&url, &dir).await?)
        });
        let done = done.await;
        own.close().await;
        done.unwrap_or_else(|| Err(Problem::failed(format!("{doing} was interrupted")).hint("run the command again")))
    }
}
