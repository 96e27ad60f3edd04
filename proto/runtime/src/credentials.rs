//! What a person or a worker keeps after joining a deployment.

use std::{fs, io, path::Path};

use serde::{Deserialize, Serialize};
use tonic::transport::Identity;

use crate::{
    files,
    problem::{Kind, Problem},
    replicas::Replicas,
    tls::Connection,
};

/// Stored as one JSON file. The three certificates and keys are in PEM.
#[derive(Clone, Serialize, Deserialize)]
pub struct Credentials {
    pub name: String,
    pub servers: Vec<String>,
    pub authority: String,
    pub certificate: String,
    pub key: String,
}

impl Credentials {
    /// `None` where the file does not exist.
    pub fn load(path: &Path) -> Result<Option<Self>, Problem> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            Problem::new(Kind::NotAuthenticated, format!("cannot read the credentials in {}: {cause}", path.display()))
                .hint("fix or remove the file, and join again with a new token")
        };
        match fs::read(path) {
            Ok(bytes) => serde_json::from_slice(&bytes).map(Some).map_err(|error| unreadable(&error)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(unreadable(&error)),
        }
    }

    pub fn save(&self, path: &Path) -> Result<(), Problem> {
        serde_json::to_vec_pretty(self)
            .map_err(io::Error::from)
            .and_then(|json| files::write_private(path, &json))
            .map_err(|error| Problem::failed(format!("cannot write {}: {error}", path.display())))
    }

    /// Opens a new mTLS connection to the first server that answers.
    pub async fn connect(&self) -> Result<Connection, Problem> {
        self.replicas()?.connection().await
    }

    /// For a caller that goes on when a replica fails.
    pub fn replicas(&self) -> Result<Replicas, Problem> {
        Replicas::new(&self.servers, &self.authority, Some(Identity::from_pem(&self.certificate, &self.key)))
    }
}
