//! The Postgres that `up` runs when it is given no database.
//!
//! It listens only on a socket inside its own data folder, which nobody else can enter, so it needs no password.

mod account;
mod programs;
mod socket;

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use account::Account;
use longshore_client::{Result, output::Output};
use longshore_runtime::{
    files::{self, cannot},
    problem::Problem,
};
use rustix::process::{Pid, Signal, test_kill_process};
pub use socket::SocketFolder;

use super::{
    Folder, lock,
    log::Log,
    part::{self, GRACE, Part},
    poll,
};

pub const NAME: &str = "postgres";
const USER: &str = "longshore";
const PORT: u16 = 5432;

/// Letter case outside ASCII matters where a ticket is found by its key.
const CHARACTER_RULES: &str = if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" };

#[derive(Clone)]
pub struct Postgres {
    bin: PathBuf,
    account: Account,
    data: PathBuf,
    log: PathBuf,
}

impl Postgres {
    /// The programs that fit the folder's data, which are installed if need be.
    pub async fn find(folder: &Folder, output: &Output) -> Result<Self> {
        let data = folder.data(NAME);
        let account = Account::for_data(&data).await?;
        Ok(Self {
            bin: programs::find(account, major(&data), Some(output)).await?,
            account,
            data,
            log: folder.log(NAME),
        })
    }

    /// Where those programs are, with nothing installed.
    pub async fn look(folder: &Folder) -> Result<PathBuf> {
        let data = folder.data(NAME);
        programs::find(Account::for_data(&data).await?, major(&data), None).await
    }

    /// Returns once it is ready. Its process is in `parts` also when this fails or is dropped.
    pub async fn serve(self, parts: &mut Vec<Part>) -> Result<()> {
        self.initialise().await?;
        let part = parts.push_mut(self.clone().start()?);
        let pid = part.id();
        part.ready(async || self.check_ready(pid)).await
    }

    /// Makes the data folder unless it is there. One that is half made never has the final name.
    async fn initialise(&self) -> Result<()> {
        if self.data.exists() {
            return Ok(());
        }
        let draft = draft(&self.data);
        let (log_file, log) = Log::open(self.log.clone())?;
        let spawn = || {
            if draft.exists() {
                fs::remove_dir_all(&draft)?;
            }
            files::create_private_dir(&draft)?;
            self.account.give(&draft)?;
            let way = self.account.way_to(&draft)?;
            let mut command = self.account.command(&self.bin.join("initdb"));
            command.arg("--pgdata").arg(&way.path).args(["--username", USER, "--auth=trust", "--encoding=UTF8"]);
            part::spawn(command.args(["--locale=C", "--lc-ctype", CHARACTER_RULES]).kill_on_drop(true), log_file)
        };
        let mut initdb = spawn().map_err(|error| {
            cannot("set up Postgres in", &draft, &error).hint("give a database of your own with --database-url")
        })?;
        match initdb.wait().await {
            Ok(status) if status.success() => {}
            ended => return Err(log.cause("initdb", ended)),
        }
        let synced = fs::rename(&draft, &self.data).and_then(|()| File::open(self.data.join(".."))?.sync_all());
        synced.map_err(|error| cannot("make", &self.data, &error))
    }

    fn start(self) -> Result<Part> {
        let log = self.log.clone();
        let launch = move |log| {
            let way = self.account.way_to(&self.data)?;
            let mut command = self.account.command(&self.bin.join("postgres"));
            // Postgres works in its data folder, so `.` puts the socket there however long the path is.
            command.arg("-D").arg(&way.path).args(["-k", ".", "-h", "", "-p", &PORT.to_string()]);
            // After a crash, the id in the lock file may be another process's, and Postgres would not start. This is
            // how `pg_ctl` has one id passed over; Postgres still refuses while its shared memory is in use.
            command.envs(lock_file(&self.data).first().map(|pid| ("PG_GRANDPARENT_PID", pid)));
            part::spawn(&mut command, log)
        };
        // SIGINT is the fast shutdown, which does not wait for clients to leave.
        Part::start("Postgres", log, Signal::INT, Box::new(launch))
    }

    /// Reads the lock file, as `pg_ctl` does.
    fn check_ready(&self, pid: Option<u32>) -> Result<()> {
        let lines = lock_file(&self.data);
        let is_ours = lines.first().and_then(|line| line.parse().ok()) == pid;
        match lines.get(7).map(|status| status.trim()) {
            Some("ready") if is_ours => Ok(()),
            _ => Err(Problem::failed("it is still starting")),
        }
    }
}

fn major(data: &Path) -> Option<u32> {
    fs::read_to_string(data.join("PG_VERSION")).ok()?.trim().parse().ok()
}

/// Where a data folder is made.
pub fn draft(data: &Path) -> PathBuf {
    data.with_extension("new")
}

/// The lines of `postmaster.pid`, which goes when Postgres has stopped.
fn lock_file(data: &Path) -> Vec<String> {
    fs::read_to_string(data.join("postmaster.pid")).unwrap_or_default().lines().map(str::to_owned).collect()
}

/// The Postgres that is running on the folder's data.
pub async fn process(folder: &Folder) -> Result<Option<Pid>> {
    if lock_file(&folder.data(NAME)).is_empty() {
        return Ok(None);
    }
    Ok(SocketFolder::of(folder)?.listener().await)
}

/// Stops a Postgres that outlived its supervisor. False if there is none.
pub async fn stop_leftover(folder: &Folder) -> Result<bool> {
    let data = folder.data(NAME);
    let Some(pid) = process(folder).await? else { return Ok(false) };
    lock::send(pid, Signal::INT)?;
    let gone = async || Ok((lock_file(&data).is_empty() || test_kill_process(pid).is_err()).then_some(()));
    poll::until(GRACE * 2, gone).await?.map(|()| true).ok_or_else(|| {
        cannot("stop the Postgres in", &data, &io::ErrorKind::TimedOut.into()).hint(format!("it is process {pid}"))
    })
}
