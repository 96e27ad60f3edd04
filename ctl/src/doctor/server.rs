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
    problem::{Kind, Problem},
};
use x509_parser::pem::parse_x509_pem;

use super::finding;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const EXPIRY_NOTICE_SECONDS: i64 = 14 * 86_400;

pub async fn check(session: &Session) -> Vec<Finding> {
    let loaded = session.required_context().and_then(|name| Ok((Contexts::open()?.load(&name)?, name)));
    let (credentials, name) = match loaded {
        Ok(loaded) => loaded,
        Err(problem) => {
            let level = if session.context() == Ok(None) { Level::Warning } else { Level::Failed };
            return vec![finding("context", level, Err(problem))];
        }
    };
    let mut findings = vec![
        finding("context", Level::Ok, Ok(format!("commands go to {name}, as {}", credentials.name))),
        certificate(&credentials, &name, SystemTime::now()),
    ];
    let answers = link::try_each(&credentials).await;
    // One replica that answers is enough to work with.
    let answering = credentials.servers.iter().zip(&answers).filter(|(_, answer)| answer.is_ok());
    let servers: Vec<_> = answering.map(|(server, _)| server.clone()).collect();
    let level = if servers.is_empty() { Level::Failed } else { Level::Warning };
    for (server, answer) in credentials.servers.iter().zip(answers) {
        findings.push(match answer {
            Ok(status) => finding("server.address", Level::Warning, same_version(server, &status.version)),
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

fn certificate(credentials: &Credentials, context: &str, now: SystemTime) -> Finding {
    let renew = match context {
        LOCAL => "run `longshore down`, and then `longshore up --detach`",
        _ => "get a new token from an admin, and run `longshore login TOKEN`",
    };
    let bad = |level, message: String| finding("context.certificate", level, Err(Problem::failed(message).hint(renew)));
    let pem = parse_x509_pem(credentials.certificate.as_bytes()).ok();
    let Some(end) = pem.and_then(|(_, pem)| Some(pem.parse_x509().ok()?.validity().not_after.timestamp())) else {
        return bad(Level::Failed, "the certificate cannot be read".to_owned());
    };
    let until = text::time(Some(prost_types::Timestamp { seconds: end, nanos: 0 }));
    match end - prost_types::Timestamp::from(now).seconds {
        ..0 => bad(Level::Failed, format!("the certificate expired at {until}")),
        0..EXPIRY_NOTICE_SECONDS => bad(Level::Warning, format!("the certificate expires at {until}")),
        _ => finding("context.certificate", Level::Ok, Ok(format!("the certificate is good until {until}"))),
    }
}
