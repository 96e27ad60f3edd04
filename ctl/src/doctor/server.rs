//! The context, each of its addresses, and what the deployment says of itself.

use std::time::SystemTime;

use longshore_client::{
    Result,
    command::Session,
    contexts::{Contexts, LOCAL},
    link::{self, Link},
    output::text,
    rpc,
};
use longshore_proto::v1::{Finding, Level, status_service_client::StatusServiceClient};
use longshore_runtime::{
    credentials::Credentials,
    keeper::Keeper,
    problem::{Kind, Problem},
};

use super::finding;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub async fn check(session: &Session) -> Vec<Finding> {
    let loaded = session.required_context().and_then(|name| Ok((Contexts::open()?.load(&name)?, name)));
    let (credentials, name) = match loaded {
        Ok(loaded) => loaded,
        Err(problem) => {
            let level = if session.context() == Ok(None) { Level::Warning } else { Level::Failed };
            return vec![finding("context", level, Err(problem))];
        }
    };
    // First, since it renews a certificate that is due.
    let answers = link::try_each(&credentials).await;
    let mut findings = vec![
        finding("context", Level::Ok, Ok(format!("commands go to {name}, as {}", credentials.name))),
        certificate(&name),
    ];
    // One replica that answers is enough to work with.
    let answering = credentials.servers.iter().zip(&answers).filter(|(_, answer)| answer.is_ok());
    let servers: Vec<_> = answering.map(|(server, _)| server.clone()).collect();
    let level = if servers.is_empty() { Level::Failed } else { Level::Warning };
    for (server, answer) in credentials.servers.iter().zip(answers) {
        findings.push(match answer {
            Ok((_, status)) => finding("server.address", Level::Warning, same_version(server, &status.version)),
            Err(problem) => finding("server.address", level, Err(with_a_hint(problem))),
        });
    }
    if !servers.is_empty() {
        findings.extend(diagnose(Credentials { servers, ..credentials }).await);
    }
    findings
}

fn with_a_hint(mut problem: Problem) -> Problem {
    problem.hint.get_or_insert_with(|| "look at the server's log".to_owned());
    problem
}

fn same_version(server: &str, version: &str) -> Result<String> {
    if version != VERSION {
        return Err(Problem::failed(format!("{server} has version {version}, and this client {VERSION}"))
            .hint("upgrade the older one; a command that it lacks fails until then"));
    }
    Ok(format!("{server} is ready, with this client's version, {VERSION}"))
}

async fn diagnose(credentials: Credentials) -> Vec<Finding> {
    match async { Link::connect(credentials).await?.call(rpc!(StatusServiceClient::diagnose, ())).await }.await {
        Ok(diagnosis) => diagnosis.findings,
        Err(problem) if problem.kind == Kind::NotAllowed => {
            let problem = Problem::failed("the deployment itself was not looked at").hint("ask an admin to run this");
            vec![finding("deployment", Level::Warning, Err(problem))]
        }
        Err(problem) => vec![finding("deployment", Level::Failed, Err(with_a_hint(problem)))],
    }
}

fn certificate(context: &str) -> Finding {
    let held = Contexts::open().and_then(|contexts| Ok(Keeper::new(contexts.load(context)?)?.held()));
    let held = match held {
        Ok(held) => held,
        Err(problem) => return finding("context.certificate", Level::Failed, Err(problem)),
    };
    let renew = match context {
        LOCAL => "run `longshore down`, and then `longshore up --detach`",
        _ if held.credentials.files.is_some() => "have its authority issue a new one into the same file",
        _ => "get a new token from an admin, and run `longshore login TOKEN`",
    };
    let bad = |level, message: String| finding("context.certificate", level, Err(Problem::failed(message).hint(renew)));
    let Some(facts) = &held.facts else { return bad(Level::Failed, "the certificate cannot be read".to_owned()) };
    let until = text::time(Some(facts.expires.into()));
    match facts.expires.duration_since(SystemTime::now()) {
        Err(_) => bad(Level::Failed, format!("the certificate expired at {until}")),
        Ok(left) if left < facts.life() / 10 => bad(Level::Warning, format!("the certificate expires at {until}")),
        Ok(_) => finding("context.certificate", Level::Ok, Ok(format!("the certificate is good until {until}"))),
    }
}
