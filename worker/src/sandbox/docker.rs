//! The worker's Docker socket, for the repos that ask for it.

use std::{
    os::unix::fs::FileTypeExt,
    path::{Path, PathBuf},
};

use longshore_runtime::problem::Problem;

use super::{Launch, Sandbox};

/// Its real path. Nothing is sent to it.
pub(super) fn socket(given: &Path) -> Result<PathBuf, Problem> {
    let refused = |cause: &dyn std::fmt::Display| {
        Problem::invalid(format!("cannot use {} as the Docker socket: {cause}", given.display()))
            .hint("start the daemon, and give --docker-socket the path of its socket")
    };
    let kind = given.metadata().map_err(|error| refused(&error))?.file_type();
    if kind.is_socket() {
        given.canonicalize().map_err(|error| refused(&error))
    } else {
        Err(refused(&"it is not a Unix socket"))
    }
}

impl Sandbox {
    pub fn has_docker(&self) -> bool {
        self.docker.is_some()
    }

    pub fn show_docker(&self, launch: &mut Launch) {
        if let Some(socket) = &self.docker {
            let place = self.place(socket.clone(), "docker.sock");
            launch.set([("DOCKER_HOST", format!("unix://{}", place.inside.display()))]);
            // That keeps nobody from connecting, only from changing who may.
            launch.read_only.push(place);
        }
    }
}
