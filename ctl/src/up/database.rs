//! The local deployment's database for a command other than `up`, whether the deployment is running or not.

use longshore_client::{Result, output::Output};

use super::{
    Folder,
    part::Part,
    postgres::{self, Postgres, SocketFolder},
    supervisor::{Turn, take_turn},
};

#[derive(Default)]
pub struct Database {
    /// A Postgres that was started for this command.
    started: Vec<Part>,
    socket: Option<SocketFolder>,
}

impl Database {
    /// Gives the connection string. With no supervisor running, this process takes its lock, so that `up` waits.
    pub async fn reach(&mut self, folder: &Folder, output: &Output) -> Result<String> {
        if let Some(url) = folder.options()?.database_url {
            return Ok(url);
        }
        folder.create()?;
        if matches!(take_turn(folder).await?, Turn::Ours) && postgres::process(folder).await?.is_none() {
            Postgres::find(folder, output).await?.serve(&mut self.started).await?;
        }
        Ok(self.socket.insert(SocketFolder::of(folder)?).connection_string())
    }

    /// Leaves running only what was.
    pub async fn close(self) {
        for part in self.started {
            part.stop().await;
        }
    }
}
