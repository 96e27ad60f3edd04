//! `login`, `whoami` and `token`.

use std::time::Duration;

use clap::{Args, Subcommand};
use longshore_proto::v1::{CreateTokenRequest, CreatedToken, Role, identity_service_client::IdentityServiceClient};
use longshore_runtime::{
    credentials::Credentials,
    enrolment::{Enrolment, Joiner},
    word::Word,
};

use super::Session;
use crate::{
    Result,
    contexts::{self, Contexts},
    input,
    link::{self, Link, Patience},
    output::{json, text},
    rpc, values,
};

#[derive(Args)]
pub struct Login {
    /// What `longshore token create` printed, or `-` to read it from stdin
    token: String,
    /// Reach the server here instead of at the token's address; repeat it for several replicas
    #[arg(long, value_name = "URL", value_delimiter = ',')]
    server: Vec<String>,
}

impl Login {
    pub async fn run(self, session: &Session) -> Result<()> {
        if session.named_context.as_deref() == Some(contexts::LOCAL) {
            return Err(contexts::local_is_reserved().hint("choose another name with --context"));
        }
        let token = input::argument("token", &self.token)?;
        let contexts = Contexts::open()?;
        contexts.prepare(session.named_context.as_deref())?;
        let credentials = enrol(&token, &self.server).await?;
        let name = session.named_context.clone().unwrap_or_else(|| contexts::default_name(&credentials));
        contexts.save(&name, &credentials)?;
        // `--context` picks a server for one command, and so leaves the current one alone.
        if session.named_context.is_none() {
            contexts.make_current(&name)?;
        }
        introduce(session, &Link::connect(credentials).await?, &name).await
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

pub async fn whoami(session: &Session) -> Result<()> {
    introduce(session, &session.connect().await?, &session.context()?.unwrap_or_default()).await
}

async fn introduce(session: &Session, link: &Link, context: &str) -> Result<()> {
    let principal = link.call(rpc!(IdentityServiceClient::who_am_i, ())).await?;
    let servers = &link.credentials().servers;
    session.output.either(
        || {
            let mut document = json::render(&principal)?;
            document["context"] = context.into();
            document["servers"] = servers.clone().into();
            Ok(document)
        },
        || {
            let (name, role, servers) = (&principal.name, principal.role().word(), servers.join(", "));
            text::line(&format!("Logged in as {name} ({role}) at {servers}, in the context {context}"))
        },
    )
}

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Make a token for a person or a worker to join with
    Create {
        /// What its holder may do
        #[arg(long, value_parser = values::one_of::<Role>(), ignore_case = true)]
        role: Role,
        /// Who it is for
        #[arg(long)]
        name: String,
        /// A project to confine its holder to (repeatable) [default: all]
        #[arg(long = "project", value_name = "NAME")]
        projects: Vec<String>,
        /// How many may join with it [default: 1]
        #[arg(long, value_name = "N")]
        uses: Option<u32>,
        /// How long it can be used [default: 24h]
        #[arg(long, value_name = "DURATION", value_parser = values::duration)]
        ttl: Option<Duration>,
    },
}

impl TokenCommand {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self::Create { role, name, projects, uses, ttl } = self;
        let request = CreateTokenRequest {
            name,
            role: role.into(),
            projects,
            uses,
            ttl: ttl.map(values::wire_duration),
            ..Default::default()
        };
        let created = create_token(&session.connect().await?, request).await?;
        // The token stands alone on stdout, for `$(longshore token create ...)`.
        session.output.show(&created, |created| text::line(&created.token))?;
        let join = if role == Role::Worker { "worker run --dir DIR --join TOKEN" } else { "login TOKEN" };
        let (uses, expiry) = (text::count(created.uses, "use"), text::time(created.expires_at));
        session.output.note(&format!("Good for {uses} until {expiry}. Join with `longshore {join}`"));
        Ok(())
    }
}

pub async fn create_token(link: &Link, request: CreateTokenRequest) -> Result<CreatedToken> {
    let request = CreateTokenRequest { idempotency_key: link::idempotency_key(), ..request };
    link.call(rpc!(IdentityServiceClient::create_token, request)).await
}
