//! What a person or a worker keeps after joining a deployment.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use crate::{
    certificate::Facts,
    files,
    keeper::Keeper,
    outside,
    problem::{Kind, Problem},
    replicas::Replicas,
    tls::Connection,
};

/// Stored as one JSON file, so that a certificate and its key change together. Both, and the authority, are in PEM.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Credentials {
    pub name: String,
    pub servers: Vec<String>,
    pub authority: String,
    pub certificate: String,
    pub key: String,
    /// Where the three come from, under an outside authority. They are then stored empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<outside::Files>,
    /// Where a renewed certificate goes.
    #[serde(skip)]
    pub path: Option<PathBuf>,
}

impl Credentials {
    /// `None` where the file does not exist.
    pub fn load(path: &Path) -> Result<Option<Self>, Problem> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            Problem::new(Kind::NotAuthenticated, format!("cannot read the credentials in {}: {cause}", path.display()))
                .hint("fix or remove the file, and join again with a new token")
        };
        let stored: Self = match fs::read(path) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(unreadable(&error)),
        };
        Ok(Some(Self { path: Some(path.into()), ..stored }))
    }

    pub fn from_files(files: outside::Files, servers: Vec<String>) -> Result<Self, Problem> {
        let outside::Contents { certificate, key, authority, facts, .. } = files.read()?;
        let name = facts.name.ok_or_else(|| {
            Problem::invalid(format!("{} names no principal", files.certificate.display()))
                .hint("have it issued with a common name, or with the URI longshore:principal/NAME")
        })?;
        Ok(Self { name, servers, authority, certificate, key, files: Some(files), path: None })
    }

    pub fn facts(&self) -> Option<Facts> {
        Facts::of_pem(&self.certificate)
    }

    pub fn save(&self, path: &Path) -> Result<(), Problem> {
        let _turn = take_turn(path)?;
        self.write(path)
    }

    pub fn remove(path: &Path) -> Result<(), Problem> {
        let _turn = take_turn(path)?;
        fs::remove_file(path).map_err(|error| files::cannot("write", path, &error))
    }

    /// Leaves alone a file that no longer holds `replaced`: another command has renewed it, or logged in or out.
    pub(crate) fn save_renewal(&self, replaced: &str) -> Result<(), Problem> {
        let Some(path) = &self.path else { return Ok(()) };
        let _turn = take_turn(path)?;
        match Self::load(path)?.filter(|stored| stored.certificate == replaced) {
            Some(stored) => Self { servers: stored.servers, ..self.clone() }.write(path),
            None => Ok(()),
        }
    }

    fn write(&self, path: &Path) -> Result<(), Problem> {
        let Self { name, servers, files, .. } = self.clone();
        let stored = if files.is_some() { &Self { name, servers, files, ..Self::default() } } else { self };
        serde_json::to_vec_pretty(stored)
            .map_err(io::Error::from)
            .and_then(|json| files::write_private(path, &json))
            .map_err(|error| files::cannot("write", path, &error))
    }

    /// Opens a new mTLS connection to the first server that answers.
    pub async fn connect(&self) -> Result<Connection, Problem> {
        self.replicas()?.connection().await
    }

    /// For a caller that goes on when a replica fails.
    pub fn replicas(&self) -> Result<Replicas, Problem> {
        Replicas::new(Arc::new(Keeper::new(self.clone())?))
    }
}

/// Locks the folder, since the file itself is replaced. Some network file systems cannot, and a write is whole anyway.
fn take_turn(path: &Path) -> Result<File, Problem> {
    let open = || {
        let path = std::path::absolute(path)?;
        let folder = path.parent().ok_or(io::ErrorKind::InvalidFilename)?;
        files::create_private_dir(folder).and_then(|()| File::open(folder))
    };
    open().inspect(|folder| drop(folder.lock())).map_err(|error| files::cannot("write", path, &error))
}
