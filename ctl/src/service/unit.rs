//! A service's files, whichever program runs it.

use std::{
    env, fs, io,
    path::{self, PathBuf},
    process::Stdio,
    time::Duration,
};

use clap::{Args, ValueEnum};
use longshore_client::Result;
use longshore_runtime::{
    files::{cannot, remove_if_there},
    problem::Problem,
};
use tokio::process::Command;

use super::{Launch, launchd, systemd};

const PREFIX: &str = "longshore-";

/// No file without these words is listed, replaced or removed.
pub const MARK: &str = "Written by `longshore service install`";

/// Time for `up` to stop a worker, a server and Postgres, one after the other.
pub const STOP_SECONDS: u64 = 150;
pub const STOP_LIMIT: Duration = Duration::from_secs(STOP_SECONDS + 30);

#[derive(Args)]
pub struct Place {
    /// What runs services here [default: launchd on macOS, else systemd]
    #[arg(long, global = true, env = "LONGSHORE_SERVICE_INIT")]
    init: Option<Init>,
    /// The folder of the units [default: this user's, and for root the system's]
    #[arg(long, global = true, value_name = "DIR", env = "LONGSHORE_SERVICE_UNIT_DIR")]
    unit_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Init {
    Systemd,
    Launchd,
}

pub struct Unit {
    pub name: String,
    pub folder: PathBuf,
    /// The machine's, and not one user's.
    pub is_system: bool,
    init: Init,
}

pub struct State {
    pub running: bool,
    /// As systemd or launchd puts it.
    pub words: String,
    pub pid: Option<u32>,
}

impl Place {
    pub fn unit(&self, name: &str) -> Result<Unit> {
        if !(1..=64).contains(&name.len()) || !name.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it)) {
            return Err(Problem::invalid(format!("{name:?} cannot be a service's name"))
                .hint("use up to 64 letters, digits, dashes and underscores"));
        }
        let init = self.init.unwrap_or(if cfg!(target_os = "macos") { Init::Launchd } else { Init::Systemd });
        let is_system = rustix::process::geteuid().is_root();
        let folder = match (&self.unit_dir, init, is_system) {
            (Some(folder), ..) => path::absolute(folder).map_err(|error| cannot("use", folder, &error))?,
            (None, Init::Systemd, true) => "/etc/systemd/system".into(),
            (None, Init::Systemd, false) => {
                let xdg = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
                xdg.map_or_else(|| in_home(".config"), Ok)?.join("systemd/user")
            }
            (None, Init::Launchd, true) => "/Library/LaunchDaemons".into(),
            (None, Init::Launchd, false) => in_home("Library/LaunchAgents")?,
        };
        Ok(Unit { name: name.to_owned(), folder, is_system, init })
    }

    pub fn installed(&self) -> Result<Vec<Unit>> {
        let folder = self.unit("up")?.folder;
        let entries = match fs::read_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(|error| cannot("read", &folder, &error))?,
        };
        let unit = |path: PathBuf| {
            let unit = self.unit(path.file_stem()?.to_str()?.strip_prefix(PREFIX)?).ok()?;
            (unit.path() == path && unit.is_ours()).then_some(unit)
        };
        let mut units: Vec<_> = entries.flatten().filter_map(|entry| unit(entry.path())).collect();
        units.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(units)
    }
}

pub fn in_home(path: &str) -> Result<PathBuf> {
    env::home_dir()
        .map(|home| home.join(path))
        .ok_or_else(|| Problem::invalid("this user has no home").hint("set HOME"))
}

impl Unit {
    /// What systemd and launchd know it by.
    pub fn label(&self) -> String {
        format!("{PREFIX}{}", self.name)
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(self.label()).with_extension(match self.init {
            Init::Systemd => "service",
            Init::Launchd => "plist",
        })
    }

    fn is_ours(&self) -> bool {
        fs::read_to_string(self.path()).is_ok_and(|text| text.contains(MARK))
    }

    pub fn check_free(&self) -> Result<()> {
        if self.path().symlink_metadata().is_ok() && !self.is_ours() {
            return Err(Problem::wrong_state(format!(
                "{} exists, and this command did not write it",
                self.path().display()
            ))
            .hint("remove it, or choose another name with --unit"));
        }
        Ok(())
    }

    pub fn text(&self, launch: &Launch) -> Result<String> {
        match self.init {
            Init::Systemd => systemd::text(self, launch),
            Init::Launchd => launchd::text(self, launch),
        }
    }

    pub fn write(&self, launch: &Launch) -> Result<()> {
        fs::create_dir_all(&self.folder).map_err(|error| cannot("make", &self.folder, &error))?;
        match self.init {
            Init::Systemd => systemd::write(self, launch),
            Init::Launchd => launchd::write(self, launch),
        }
    }

    pub async fn check_manager(&self) -> Result<()> {
        match self.init {
            Init::Systemd => systemd::check(self).await,
            Init::Launchd => launchd::check(self).await,
        }
    }

    /// Also at each boot. One that runs is restarted.
    pub async fn start(&self) -> Result<()> {
        match self.init {
            Init::Systemd => systemd::start(self).await,
            Init::Launchd => launchd::start(self).await,
        }
    }

    /// Returns once it has ended.
    pub async fn stop(&self) -> Result<()> {
        match self.init {
            Init::Systemd => systemd::stop(self).await,
            Init::Launchd => launchd::stop(self).await,
        }
    }

    pub async fn remove(&self) -> Result<()> {
        match self.init {
            Init::Systemd => systemd::remove(self).await,
            Init::Launchd => remove_if_there(&self.path()),
        }
    }

    pub async fn state(&self) -> Result<State> {
        match self.init {
            Init::Systemd => systemd::state(self).await,
            Init::Launchd => Ok(launchd::state(self).await),
        }
    }

    /// Where its log is, and how long it lives.
    pub fn advice(&self) -> String {
        match self.init {
            Init::Systemd => systemd::advice(self),
            Init::Launchd => launchd::advice(self),
        }
    }
}

/// Runs `systemctl` or `launchctl`, for its output.
pub async fn control(program: &str, arguments: &[&str]) -> Result<String> {
    let failed = |cause: &str| Problem::failed(format!("`{program} {}` failed: {}", arguments.join(" "), cause.trim()));
    let ended = Command::new(program).args(arguments).stdin(Stdio::null()).kill_on_drop(true).output();
    let ended = tokio::time::timeout(STOP_LIMIT, ended).await.map_err(|_| failed("it does not end"))?;
    let ended = ended.map_err(|error| failed(&error.to_string()))?;
    if !ended.status.success() {
        return Err(failed(&String::from_utf8_lossy(&ended.stderr)));
    }
    Ok(String::from_utf8_lossy(&ended.stdout).into_owned())
}
