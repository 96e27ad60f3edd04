//! The folder in which `up` keeps everything.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use longshore_client::{Result, home};
use longshore_runtime::files::{self, cannot, remove_if_there};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Agents, Options, lock, postgres};

/// The processes that hold a lock and write a log here.
pub const SUPERVISOR: &str = "up";
pub const SERVER: &str = "server";
pub const WORKER: &str = "worker";

#[derive(Clone)]
pub struct Folder(PathBuf);

/// What a supervisor says of itself while it is ready.
#[derive(Clone, Serialize, Deserialize)]
pub struct Running {
    pub pid: i32,
    /// As this machine reaches it.
    pub server: String,
    /// As other machines do, where that differs.
    pub shared_at: Option<String>,
    pub slots: u32,
    pub place: Place,
    /// What its worker found when it started.
    pub agents: Agents,
}

impl Running {
    /// The one to tell people.
    pub fn address(&self) -> &str {
        self.shared_at.as_ref().unwrap_or(&self.server)
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// In a terminal or under a service manager, whose it is to restart.
    Foreground,
    Background,
}

/// Kept from the last start that worked.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub options: Options,
    pub port: Option<u16>,
}

impl Folder {
    pub fn locate() -> Result<Self> {
        Ok(Self(home::data()?.join("up")))
    }

    pub fn create(&self) -> Result<()> {
        files::create_private_dir(&self.logs()).map_err(|error| {
            cannot("make", &self.0, &error).hint(format!("set {} to a folder of yours", home::VARIABLE))
        })
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }

    pub fn log(&self, process: &str) -> PathBuf {
        self.logs().join(format!("{process}.log"))
    }

    pub fn lock(&self, process: &str) -> PathBuf {
        self.0.join(format!("{process}.lock"))
    }

    /// Where a process keeps its own files.
    pub fn data(&self, process: &str) -> PathBuf {
        self.0.join(process)
    }

    /// Whether a start has ever worked here.
    pub fn is_set_up(&self) -> bool {
        self.0.join("memory.json").exists()
    }

    pub fn memory(&self) -> Result<Memory> {
        Ok(self.read("memory.json")?.unwrap_or_default())
    }

    pub fn options(&self) -> Result<Options> {
        Ok(self.memory()?.options)
    }

    pub fn remember(&self, memory: &Memory) -> Result<()> {
        self.write("memory.json", memory)
    }

    /// `options`, with the last start's database and address where they name none. Forgetting the one would make its
    /// tasks seem lost, and the other would shut the team out.
    pub fn complete(&self, options: Options) -> Result<Options> {
        let last = self.options()?;
        let database_url = options.database_url.or(last.database_url).filter(|url| !url.is_empty());
        Ok(Options { database_url, listen: options.listen.or(last.listen), ..options })
    }

    /// The supervisor, if it is alive and ready. It must not ask this itself: see [`lock::holder`].
    pub fn running(&self) -> Result<Option<Running>> {
        let Some(holder) = lock::holder(&self.lock(SUPERVISOR))? else { return Ok(None) };
        Ok(self.read::<Running>("running.json")?.filter(|running| running.pid == holder.as_raw_pid()))
    }

    pub fn set_running(&self, running: Option<&Running>) -> Result<()> {
        match running {
            Some(running) => self.write("running.json", running),
            None => remove_if_there(&self.0.join("running.json")),
        }
    }

    /// What only a supervisor has a use for, and removes unless it is killed.
    pub fn debris(&self) -> [PathBuf; 2] {
        [self.0.join("running.json"), postgres::draft(&self.data(postgres::NAME))]
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let path = self.0.join(name);
        match fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(|error| cannot("read", &path, &error).hint("fix or remove the file")),
        }
    }

    fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let path = self.0.join(name);
        let json = serde_json::to_vec_pretty(value).map_err(io::Error::from);
        json.and_then(|json| files::write_private(&path, &json)).map_err(|error| cannot("write", &path, &error))
    }
}
