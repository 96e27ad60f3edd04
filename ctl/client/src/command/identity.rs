//! `login`, `logout` and `whoami`.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use longshore_proto::v1::{Principal, identity_service_client::IdentityServiceClient};
use longshore_runtime::{
    credentials::Credentials,
    enrolment::{Enrolment, Joiner},
    outside::Files,
    word::Word,
};

use super::{Session, user};
use crate::{
    Result,
    contexts::{self, Contexts},
    input,
    link::{Link, Patience},
    output::{json, text},
    rpc,
};

#[derive(Args)]
pub struct Login {
    /// What `longshore token create` printed, or `-` to read it from stdin
    #[arg(required_unless_present = "cert", conflicts_with = "cert")]
    token: Option<String>,
    /// Reach the server here instead of at the token's address; repeat it for several replicas
    #[arg(long, value_name = "URL", value_delimiter = ',')]
    server: Vec<String>,
    /// Your certificate from an outside authority, in place of a token; it is read again at each use
    #[arg(long, value_name = "FILE", requires_all = ["key", "ca", "server"])]
    cert: Option<PathBuf>,
    /// The key of --cert
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// The outside authorities that vouch for the server
    #[arg(long, value_name = "FILE", requires = "cert")]
    ca: Option<PathBuf>,
}

impl Login {
    pub async fn run(self, session: &Session) -> Result<()> {
        if session.named_context.as_deref() == Some(contexts::LOCAL) {
            return Err(contexts::local_is_reserved().hint("choose another name with --context"));
        }
        let contexts = Contexts::open()?;
        contexts.prepare(session.named_context.as_deref())?;
        let credentials = match (&self.cert, &self.key, &self.ca) {
            (Some(cert), Some(key), Some(ca)) => {
                let credentials = Credentials::from_files(Files::new(cert, key, ca)?, self.server)?;
                // One that the server refuses must not become the current context.
                ask_who(&Link::connect(credentials.clone()).await?).await?;
                credentials
            }
            _ => enrol(&input::argument("token", &self.token.unwrap_or_default())?, &self.server).await?,
        };
        let name = session.named_context.clone().unwrap_or_else(|| contexts::default_name(&credentials));
        contexts.save(&name, &credentials)?;
        // `--context` picks a server for one command, and so leaves the current one alone.
        if session.named_context.is_none() {
            contexts.make_current(&name)?;
        }
        introduce(session, &Link::connect(contexts.load(&name)?).await?, &name).await
    }
}

/// A broken call may have spent the token on this key, so it is repeated; briefly, for a server that is not running.
async fn enrol(token: &str, servers: &[String]) -> Result<Credentials> {
    let enrolment = Enrolment::new(token, servers, Joiner::Person)?;
    let mut patience = Patience::new(Duration::from_millis(500));
    loop {
        match enrolment.send().await {
            Ok(credentials) => return Ok(credentials),
            Err(problem) => patience.pause(problem).await?,
        }
    }
}

pub fn logout(session: &Session) -> Result<()> {
    let name = session.required_context()?;
    if name == contexts::LOCAL {
        return Err(contexts::local_is_reserved().hint("`longshore context use NAME` turns to another"));
    }
    Contexts::open()?.remove(&name)?;
    session.output.either(|| Ok(serde_json::json!({"context": name})), || text::line(&format!("Logged out of {name}")))
}

pub async fn whoami(session: &Session) -> Result<()> {
    introduce(session, &session.connect().await?, &session.context()?.unwrap_or_default()).await
}

async fn ask_who(link: &Link) -> Result<Principal> {
    link.call(rpc!(IdentityServiceClient::who_am_i, ())).await
}

async fn introduce(session: &Session, link: &Link, context: &str) -> Result<()> {
    let principal = ask_who(link).await?;
    let credentials = link.credentials();
    let (servers, expires) =
        (&credentials.servers, credentials.facts().map(|facts| prost_types::Timestamp::from(facts.expires)));
    session.output.either(
        || {
            let mut document = json::render(&principal)?;
            document["context"] = context.into();
            document["servers"] = servers.clone().into();
            document["certificate_expires_at"] = expires.as_ref().map(json::render).transpose()?.into();
            Ok(document)
        },
        || {
            let (name, role, servers) = (&principal.name, principal.role().word(), servers.join(", "));
            [
                format!("Logged in as {name} ({role}) at {servers}, in the context {context}"),
                format!("Projects: {}", user::projects(&principal.projects)),
                format!("Certificate good until {}", text::time(expires)),
            ]
            .map(|line| text::line(&line))
            .join("\n")
        },
    )
}
