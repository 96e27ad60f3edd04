//! Trading a join token for a certificate. The private key never leaves this machine.

use base64::{Engine, prelude::BASE64_STANDARD};
use longshore_proto::v1::{EnrollRequest, JoinToken, identity_service_client::IdentityServiceClient};
use rcgen::{CertificateParams, KeyPair};

use crate::{credentials::Credentials, problem::Problem, replicas::Replicas, token};

/// Who is joining.
pub enum Joiner {
    Person,
    /// With its own choice of name, or else the token's.
    Worker(Option<String>),
}

pub struct Enrolment {
    token: JoinToken,
    key: KeyPair,
    joiner: Joiner,
}

impl Enrolment {
    /// `servers`, unless empty, replaces the addresses in the token.
    pub fn new(token: &str, servers: &[String], joiner: Joiner) -> Result<Self, Problem> {
        let mut token = token::decode(token)?;
        if !servers.is_empty() {
            token.servers = servers.to_vec();
        }
        Ok(Self { token, key: KeyPair::generate().map_err(key_problem)?, joiner })
    }

    /// The pinned authority, in PEM, as [`Credentials::authority`] will hold it.
    pub fn authority(&self) -> String {
        let body = BASE64_STANDARD.encode(&self.token.ca_certificate);
        let lines: Vec<_> = body.as_bytes().chunks(64).map(String::from_utf8_lossy).collect();
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
    }

    /// May be called again after a failure: the token is used once for this key.
    pub async fn send(&self) -> Result<Credentials, Problem> {
        let request = CertificateParams::default().serialize_request(&self.key).and_then(|request| request.pem());
        let (worker, name) = match &self.joiner {
            Joiner::Person => (false, None),
            Joiner::Worker(name) => (true, name.clone()),
        };
        let request = EnrollRequest {
            secret: self.token.secret.clone(),
            certificate_request: request.map_err(key_problem)?,
            worker,
            name,
        };
        let authority = self.authority();
        let replicas = Replicas::new(&self.token.servers, &authority, None)?;
        let request = &request;
        let enroll =
            |connection| async move { Ok(IdentityServiceClient::new(connection).enroll(request.clone()).await?) };
        // Without a certificate, only a call shows that a replica is not ready.
        let mut others = 1..self.token.servers.len();
        let response = loop {
            match replicas.call(enroll).await {
                Err(problem) if problem.kind.is_transient() && others.next().is_some() => {}
                answer => break answer?.into_inner(),
            }
        };
        Ok(Credentials {
            name: response.principal.unwrap_or_default().name,
            servers: self.token.servers.clone(),
            authority,
            certificate: response.certificate,
            key: self.key.serialize_pem(),
        })
    }
}

fn key_problem(error: rcgen::Error) -> Problem {
    Problem::failed(format!("cannot make a key: {error}"))
}
