//! The flags of `longshore server`.

use std::{net::SocketAddr, num::NonZeroU32, path::PathBuf, sync::Arc, time::Duration};

use clap::Args;
use longshore_runtime::{outside::Files, problem::Problem};

use crate::{
    ObjectStoreOptions,
    identity::{ServerDir, Source, is_host},
};

pub const DEFAULT_PORT: u16 = 7443;

#[derive(Args, Clone)]
pub struct InitOptions {
    /// Postgres 15 or later, as a URL or a libpq string
    #[arg(long, env = "LONGSHORE_SERVER_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    pub database_url: String,
    /// The folder for the certificate authority
    #[arg(long, env = "LONGSHORE_SERVER_DIR")]
    pub dir: PathBuf,
    /// A name or address by which others reach a replica, as HOST or HOST:PORT (repeatable) [default: localhost]
    #[arg(long = "host", env = "LONGSHORE_SERVER_HOST", value_delimiter = ',', value_name = "NAME")]
    pub hosts: Vec<String>,
    /// The port at which others reach it [default: 7443]
    #[arg(long, env = "LONGSHORE_SERVER_PORT", value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub port: Option<u16>,
    #[command(flatten)]
    pub admin: AdminOptions,
}

#[derive(Args, Clone)]
pub struct TokenOptions {
    /// Postgres 15 or later, as a URL or a libpq string
    #[arg(long, env = "LONGSHORE_SERVER_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    pub database_url: String,
    /// The folder that `server init` filled
    #[arg(long, env = "LONGSHORE_SERVER_DIR")]
    pub dir: PathBuf,
    #[command(flatten)]
    pub admin: AdminOptions,
}

#[derive(Args, Clone)]
pub struct AdminOptions {
    /// The name of the admin to let in
    #[arg(long, env = "LONGSHORE_SERVER_ADMIN", default_value = "admin", value_name = "NAME")]
    pub admin: String,
    /// Make no token, but let an outside authority's certificates for that name count
    #[arg(long, env = "LONGSHORE_SERVER_OUTSIDE_CA")]
    pub outside_ca: bool,
}

#[derive(Args, Clone)]
pub struct MigrateOptions {
    /// Postgres 15 or later, as a URL or a libpq string
    #[arg(long, env = "LONGSHORE_SERVER_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    pub database_url: String,
    /// Change nothing, and fail if a migration is pending
    #[arg(long)]
    pub check: bool,
}

#[derive(Args, Clone)]
pub struct RunOptions {
    /// Postgres 15 or later, as a URL or a libpq string
    #[arg(long, env = "LONGSHORE_SERVER_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    pub database_url: String,
    /// The folder that `server init` filled
    #[arg(long, env = "LONGSHORE_SERVER_DIR")]
    pub dir: PathBuf,
    /// The address to listen on [default: 0.0.0.0 and the port given to `server init`]
    #[arg(long, env = "LONGSHORE_SERVER_LISTEN", value_name = "ADDR")]
    pub listen: Option<SocketAddr>,
    /// Where the other replicas reach this one, to pass terminals on: HOST or HOST:PORT [default: worked out from
    /// --listen and this machine's addresses]
    #[arg(long, env = "LONGSHORE_SERVER_RELAY_ADDRESS", value_name = "HOST", value_parser = host)]
    pub relay_address: Option<String>,
    /// An address on which to serve probes, pools' demand and forges' webhooks, in plain HTTP [default: none]
    #[arg(long, env = "LONGSHORE_SERVER_HTTP_LISTEN", value_name = "ADDR")]
    pub http_listen: Option<SocketAddr>,
    /// How long a silent worker keeps its leases
    #[arg(long, env = "LONGSHORE_SERVER_LEASE_TIME", default_value = "30s", value_name = "D", value_parser = lease_time)]
    pub lease_time: Duration,
    /// How long a statement may run in Postgres. Migrations, deletions, purges and the scorecard have no limit
    #[arg(long, env = "LONGSHORE_SERVER_STATEMENT_TIMEOUT", default_value = "60s", value_name = "D", value_parser = statement_timeout)]
    pub statement_timeout: Duration,
    /// The first wait after an outage of a remote, a model or a webhook; it doubles each time
    #[arg(long, env = "LONGSHORE_SERVER_RETRY_DELAY", default_value = "1s", value_name = "D", value_parser = retry_delay)]
    pub retry_delay: Duration,
    /// How often the pull requests of a quiet repo are polled; after a change it is up to 12 times as often
    #[arg(long, env = "LONGSHORE_SERVER_FORGE_POLL", default_value = "60s", value_name = "D", value_parser = forge_poll)]
    pub forge_poll: Duration,
    /// How many calls a second one person or worker may make to this replica; a burst may hold five times that
    #[arg(long, env = "LONGSHORE_SERVER_RATE_LIMIT", default_value = "2000", value_name = "N")]
    pub rate_limit: NonZeroU32,
    /// A folder that describes pools of workers, in pools.json, and holds their keys [default: none]
    #[arg(long, env = "LONGSHORE_SERVER_POOLS", value_name = "DIR")]
    pub pools: Option<PathBuf>,
    #[command(flatten)]
    pub certificates: CertificateOptions,
    #[command(flatten)]
    pub objects: ObjectStoreOptions,
}

#[derive(Args, Clone)]
pub struct CertificateOptions {
    /// How long the built-in authority's certificates last; they are renewed after a third of that
    #[arg(long, env = "LONGSHORE_SERVER_CERTIFICATE_LIFE", default_value = "30d", value_name = "D", value_parser = life)]
    certificate_life: Duration,
    /// The server's certificate from an outside authority, which then replaces the built-in one
    #[arg(long, env = "LONGSHORE_SERVER_TLS_CERT", value_name = "FILE", requires_all = ["tls_key", "client_ca"])]
    tls_cert: Option<PathBuf>,
    /// The key of --tls-cert
    #[arg(long, env = "LONGSHORE_SERVER_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The outside authorities that vouch for people and workers
    #[arg(long, env = "LONGSHORE_SERVER_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    client_ca: Option<PathBuf>,
}

impl CertificateOptions {
    pub(crate) fn source(&self, dir: &Arc<ServerDir>) -> Result<Source, Problem> {
        match (&self.tls_cert, &self.tls_key, &self.client_ca) {
            (Some(certificate), Some(key), Some(clients)) => Files::new(certificate, key, clients).map(Source::Outside),
            _ => Ok(Source::BuiltIn { dir: dir.clone(), life: self.certificate_life }),
        }
    }
}

fn host(text: &str) -> Result<String, String> {
    is_host(text).then(|| text.to_owned()).ok_or_else(|| "write it as HOST or HOST:PORT, without a scheme".into())
}

fn life(text: &str) -> Result<Duration, String> {
    duration_within(Duration::from_secs(3), Duration::from_hours(87_660), text)
}

fn lease_time(text: &str) -> Result<Duration, String> {
    duration_within(Duration::from_secs(1), Duration::from_hours(1), text)
}

fn statement_timeout(text: &str) -> Result<Duration, String> {
    duration_within(Duration::from_secs(1), Duration::from_hours(24), text)
}

fn retry_delay(text: &str) -> Result<Duration, String> {
    duration_within(Duration::from_millis(1), Duration::from_hours(1), text)
}

fn forge_poll(text: &str) -> Result<Duration, String> {
    duration_within(Duration::from_millis(100), Duration::from_hours(24), text)
}

fn duration_within(least: Duration, most: Duration, text: &str) -> Result<Duration, String> {
    match longshore_runtime::duration::parse(text)? {
        duration if (least..=most).contains(&duration) => Ok(duration),
        _ => Err(format!(
            "it must be between {} and {}",
            humantime::format_duration(least),
            humantime::format_duration(most)
        )),
    }
}
