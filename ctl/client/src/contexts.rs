//! The servers that this user has logged in to: one file of credentials each, and the name of the current one.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use longshore_runtime::{
    credentials::Credentials,
    files::{self, cannot},
    problem::{Kind, Problem},
};

use crate::{Result, home};

/// The context that `up` logs in.
pub const LOCAL: &str = "local";

pub fn local_is_reserved() -> Problem {
    Problem::invalid(format!("the context {LOCAL} belongs to `longshore up`"))
}

pub struct Contexts {
    folder: PathBuf,
}

impl Contexts {
    pub fn open() -> Result<Self> {
        Ok(Self { folder: home::config()?.join("contexts") })
    }

    /// What commands use when no `--context` is given.
    pub fn current(&self) -> Result<Option<String>> {
        let path = self.folder.join("current");
        match fs::read_to_string(&path) {
            Ok(name) => Ok(Some(name.trim().to_owned()).filter(|name| !name.is_empty())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(cannot("read", &path, &error)),
        }
    }

    pub fn make_current(&self, name: &str) -> Result<()> {
        let path = self.folder.join("current");
        files::write_private(&path, format!("{name}\n").as_bytes()).map_err(|error| cannot("write", &path, &error))
    }

    pub fn load(&self, name: &str) -> Result<Credentials> {
        Credentials::load(&self.file(name)?)?.ok_or_else(|| unknown(name))
    }

    /// Fails now if [`Contexts::save`] would, so that no token is spent on credentials that cannot be kept.
    pub fn prepare(&self, name: Option<&str>) -> Result<()> {
        name.map(|name| self.file(name)).transpose()?;
        files::create_private_dir(&self.folder).and_then(|()| tempfile::tempfile_in(&self.folder)).map(drop).map_err(
            |error| {
                Problem::failed(format!("cannot write in {}: {error}", self.folder.display()))
                    .hint(format!("set {} to a folder of yours", home::VARIABLE))
            },
        )
    }

    /// The first context becomes the current one.
    pub fn save(&self, name: &str, credentials: &Credentials) -> Result<()> {
        credentials.save(&self.file(name)?)?;
        match self.current()? {
            Some(_) => Ok(()),
            None => self.make_current(name),
        }
    }

    /// No other becomes the current one, or the next command would go to a server that nobody chose.
    pub fn remove(&self, name: &str) -> Result<()> {
        let file = self.file(name)?;
        if !file.exists() {
            return Err(unknown(name));
        }
        Credentials::remove(&file)?;
        if self.current()?.as_deref() == Some(name) { self.make_current("") } else { Ok(()) }
    }

    pub fn names(&self) -> Result<Vec<String>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.and_then(Iterator::collect::<io::Result<Vec<_>>>),
        };
        let entries = entries.map_err(|error| cannot("read", &self.folder, &error))?;
        let name = |entry: &fs::DirEntry| Some(entry.file_name().to_str()?.strip_suffix(".json")?.to_owned());
        let mut names: Vec<_> = entries.iter().filter_map(name).collect();
        names.sort();
        Ok(names)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn file(&self, name: &str) -> Result<PathBuf> {
        if name.is_empty() || name.len() > MAX_NAME_BYTES || !name.chars().all(fits_a_name) {
            return Err(Problem::invalid(format!("{name:?} cannot be a context's name"))
                .hint(format!("use up to {MAX_NAME_BYTES} letters, digits and any of - _ . : @")));
        }
        Ok(self.folder.join(format!("{name}.json")))
    }
}

fn unknown(name: &str) -> Problem {
    Problem::new(Kind::NotAuthenticated, format!("there is no context named {name:?}"))
        .hint("`longshore context list` shows them, and `longshore login TOKEN` adds one")
}

const MAX_NAME_BYTES: usize = 200;

fn fits_a_name(character: char) -> bool {
    character.is_alphanumeric() || "-_.:@".contains(character)
}

/// `alice@queue.example:7443`: a second login, as someone else or somewhere else, replaces nothing.
pub fn default_name(credentials: &Credentials) -> String {
    let server = credentials.servers.first().map_or("", |server| server.trim_start_matches("https://"));
    let name: String = format!("{}@{server}", credentials.name).chars().filter(|&c| fits_a_name(c)).collect();
    name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned()
}
