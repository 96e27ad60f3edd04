//! `secret`.

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use clap::{Args, Subcommand};
use longshore_proto::v1::{
    ListSecretsRequest, RemoveSecretRequest, Secret, SetSecretRequest, secret_service_client::SecretServiceClient,
    set_secret_request::Source,
};
use longshore_runtime::problem::Problem;

use super::Session;
use crate::{
    Result, input, link,
    output::{
        table::{Cell, table},
        text,
    },
    rpc,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum SecretCommand {
    /// Add or replace a secret; without a flag its value comes from stdin, or from a hidden prompt
    Set {
        #[command(flatten)]
        which: Which,
        /// Read the value from this file
        #[arg(long, value_name = "FILE")]
        from_file: Option<PathBuf>,
        /// Have the control plane look it up at each use: env:NAME, file:/PATH or op://VAULT/ITEM/FIELD
        #[arg(long = "ref", value_name = "REFERENCE", conflicts_with = "from_file")]
        reference: Option<String>,
    },
    /// List secrets, without their values
    List {
        /// Only those that this project can use
        #[arg(long)]
        project: Option<String>,
    },
    /// Delete a secret that nothing uses
    Remove(Which),
}

#[derive(Args)]
pub struct Which {
    /// What repos and agents call it
    name: String,
    /// The project whose own it is [default: it is the whole deployment's]
    #[arg(long)]
    project: Option<String>,
}

impl SecretCommand {
    pub async fn run(self, session: &Session) -> Result<()> {
        let (link, output) = (session.connect().await?, &session.output);
        let idempotency_key = link::idempotency_key();
        match self {
            Self::Set { which: Which { name, project }, from_file, reference } => {
                let source = Some(match reference {
                    Some(reference) => Source::Reference(reference),
                    None => Source::Value(value(&name, from_file.as_deref())?),
                });
                let request = SetSecretRequest { idempotency_key, name, project, source };
                let response = link.call(rpc!(SecretServiceClient::set_secret, request)).await?;
                response.warning.iter().for_each(|warning| output.warn(warning, None));
                output.show(&response.secret.unwrap_or_default(), |secret| said("Set", secret))
            }
            Self::List { project } => {
                let response =
                    link.call(rpc!(SecretServiceClient::list_secrets, ListSecretsRequest { project })).await?;
                output.list(&response.secrets, "No secrets", |secrets| {
                    table(["NAME", "PROJECT", "SOURCE", "UPDATED", "BY"], secrets.iter().map(row))
                })
            }
            Self::Remove(Which { name, project }) => {
                session.confirm(&format!("delete the secret {name}"))?;
                let request = RemoveSecretRequest { idempotency_key, name, project };
                let removed = link.call(rpc!(SecretServiceClient::remove_secret, request)).await?;
                output.show(&removed, |secret| said("Removed", secret))
            }
        }
    }
}

fn value(name: &str, file: Option<&Path>) -> Result<String> {
    if file.is_some() || !io::stdin().is_terminal() {
        return input::Short::Kib64.read("secret", file.unwrap_or(Path::new("-")));
    }
    rpassword::prompt_password(format!("Value of {} (one line, not shown): ", text::line(name))).map_err(|error| {
        Problem::failed(format!("cannot ask for the value: {error}")).hint("pipe it in, or use --from-file")
    })
}

fn said(verb: &str, secret: &Secret) -> String {
    let scope = secret.project.as_ref().map_or("the deployment".to_owned(), |project| format!("project {project}"));
    text::line(&format!("{verb} secret {} of {scope}", secret.name))
}

pub fn row(secret: &Secret) -> [Cell; 5] {
    let Secret { name, project, reference, updated_by, updated_at } = secret.clone();
    [name, project.unwrap_or("(all)".into()), reference.unwrap_or("stored".into()), text::ago(updated_at), updated_by]
        .map(Cell::from)
}
