//! Every query, one file an entity.

pub mod artifact;
pub mod attempt;
pub mod audit;
pub mod backup;
pub mod baseline;
pub mod blob;
pub mod brief;
pub mod campaign;
pub mod card;
pub mod catalogue;
pub mod collection;
pub mod config;
pub mod connection;
pub mod cooldown;
pub mod crowd;
pub mod day;
pub mod event;
pub mod feed;
pub mod front;
pub mod gauge;
pub mod health;
pub mod hold;
pub mod inbox;
pub mod intake;
pub mod lease;
pub mod limit;
pub mod line;
pub mod log;
pub mod merge;
pub mod meter;
pub mod migrations;
pub mod notice;
pub mod object;
pub mod opening;
pub mod outbox;
pub mod pause;
mod permit;
pub mod poll;
mod pooler;
pub mod principal;
pub mod pull;
pub mod purge;
pub mod queue;
pub mod relay;
pub mod request;
pub mod resource;
pub mod retention;
pub mod schedule;
pub mod score;
mod script;
pub mod secret;
pub mod settings;
mod shared;
pub mod statement;
pub mod survey;
pub mod sweep;
pub mod task;
pub mod theirs;
pub mod tie;
mod tls;
pub mod token;
mod url;
pub mod worker;

use std::time::Duration;

use deadpool_postgres::{
    GenericClient, Hook, HookError, Manager, Object, Pool, PoolError, QueueMode, Runtime, Transaction,
};
use jiff::Timestamp;
use longshore_runtime::problem::{Kind, Problem};
use tokio_postgres::{Config, IsolationLevel, Row, types::ToSql};

pub use self::{script::Script, shared::Shared};
use self::{script::params, statement::Statement};
use crate::error::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(10);

/// Plans are kept for the life of a connection. One made while a table was nearly empty would go on scanning it
/// whole as it grows, and every query here has an index to use. JIT would take the price of a scan for real work.
const PLANNER: &str = "SET enable_seqscan = off; SET jit = off;";

/// The engine only ever joins a short array to rows by their key, and has no time to plan that again.
const PLANNER_OF_THE_ENGINE: &str = "SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_bitmapscan = off; SET plan_cache_mode = force_generic_plan;";

/// What is acknowledged must be on disk, whatever the database's default is. A stricter setting stands.
const DURABLE: &str =
    "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';";

#[derive(Clone)]
pub struct Store {
    pool: Pool,
    config: Config,
    tls: tls::Connector,
}

impl Store {
    /// Fails at once where Postgres cannot be reached or will not do.
    pub async fn connect(url: &str, connections: usize) -> Result<Self> {
        Self::open(url, connections, PLANNER.into()).await
    }

    /// A replica's pool, and one for its engine alone, which readers thus cannot starve.
    pub async fn connect_replica(
        url: &str,
        connections: usize,
        lease_time: Duration,
        statement_timeout: Duration,
    ) -> Result<(Self, Self)> {
        // A replica that freezes in a transaction would keep its locks from the others for ever.
        let idle = (lease_time / 6).clamp(Duration::from_secs(2), TIMEOUT).as_millis();
        // These are set once connected, since PgBouncer refuses them among the options of a connection.
        let shared = format!(
            "{PLANNER} SET idle_in_transaction_session_timeout = {idle}; SET statement_timeout = {};",
            statement_timeout.as_millis()
        );
        let engine = format!("{shared} {PLANNER_OF_THE_ENGINE} SET lock_timeout = {};", 2 * idle);
        Ok((Self::open(url, connections, shared).await?, Self::open(url, crate::engine::DESKS, engine).await?))
    }

    async fn open(url: &str, connections: usize, settings: String) -> Result<Self> {
        let (mut config, parameters) = url::parse(url).map_err(|error| {
            Problem::invalid(format!("the database URL is invalid: {error:#}"))
                .hint("write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE")
        })?;
        // Without it, a host that has vanished uses up all the time in which the URL's next could be tried.
        if config.get_connect_timeout().is_none() && config.get_hosts().len() > 1 {
            config.connect_timeout(TIMEOUT / 4);
        }
        let tls = tls::Connector::new(&mut config, &parameters).map_err(|error| {
            Problem::invalid(format!("cannot set up TLS to Postgres: {error:#}"))
                .hint("check sslmode, sslrootcert, sslcert and sslkey in --database-url")
        })?;
        config.application_name("longshore").keepalives_idle(TIMEOUT).tcp_user_timeout(3 * TIMEOUT);
        let pool = |size| {
            let pool = Pool::builder(Manager::new(config.clone(), tls.clone())).max_size(size).runtime(Runtime::Tokio1);
            // The connection that was used last has its statements prepared.
            pool.queue_mode(QueueMode::Lifo).create_timeout(Some(TIMEOUT)).wait_timeout(Some(TIMEOUT))
        };
        let unmade = |error| Error::internal("cannot make a connection pool", error);
        let unreachable = |error: PoolError| {
            Problem::new(Kind::CannotConnect, Error::from(error).0.message)
                .hint("check --database-url, and that Postgres is running")
        };
        let bare = pool(2).build().map_err(unmade)?;
        let (one, other) = tokio::try_join!(bare.get(), bare.get()).map_err(unreachable)?;
        pooler::check_sessions_are_kept([one, other]).await?;
        drop(bare);
        let pool = pool(connections).post_create(Hook::async_fn(move |client, _| {
            let settings = format!("{settings} {DURABLE}");
            Box::pin(async move { client.batch_execute(&settings).await.map_err(HookError::Backend) })
        }));
        let store = Self { pool: pool.build().map_err(unmade)?, config, tls };
        let client = store.pool.get().await.map_err(unreachable)?;
        let sql = "SELECT current_setting('server_version_num')::int / 10000, current_setting('server_encoding')";
        let row = client.one(sql, &[]).await?;
        match (row.get::<_, i32>(0), row.get(1)) {
            (15.., "UTF8") => Ok(store),
            (major, encoding) => Err(Problem::invalid(format!("the database is Postgres {major} in {encoding}"))
                .hint("use Postgres 15 or later, and a database made with ENCODING 'UTF8'")
                .into()),
        }
    }

    /// The first one in the URL that is not a Unix socket.
    pub fn host(&self) -> Option<&str> {
        self.config.get_hosts().iter().find_map(|host| match host {
            tokio_postgres::config::Host::Tcp(name) => Some(name.as_str()),
            tokio_postgres::config::Host::Unix(_) => None,
        })
    }

    pub async fn get(&self) -> Result<Object> {
        Ok(self.pool.get().await?)
    }
}

type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

/// A connection or a transaction. Each statement is prepared once a connection.
pub trait Db: GenericClient {
    fn rows(&self, sql: &str, params: Params<'_>) -> impl Future<Output = Result<Vec<Row>>> + Send {
        async move { Statement::begin(sql).end(self.query(&self.prepare_cached(sql).await?, params).await) }
    }

    fn one(&self, sql: &str, params: Params<'_>) -> impl Future<Output = Result<Row>> + Send {
        async move { Statement::begin(sql).end(self.query_one(&self.prepare_cached(sql).await?, params).await) }
    }

    fn maybe(&self, sql: &str, params: Params<'_>) -> impl Future<Output = Result<Option<Row>>> + Send {
        async move { Statement::begin(sql).end(self.query_opt(&self.prepare_cached(sql).await?, params).await) }
    }

    /// Returns how many rows it changed.
    fn run(&self, sql: &str, params: Params<'_>) -> impl Future<Output = Result<u64>> + Send {
        async move { Statement::begin(sql).end(self.execute(&self.prepare_cached(sql).await?, params).await) }
    }
}

impl<C: GenericClient> Db for C {}

/// The start of the transaction, by the database's clock.
pub async fn now(db: &impl Db) -> Result<Timestamp> {
    Ok(db.one("SELECT now()", &[]).await?.get(0))
}

/// Lifts the limit on a statement's time until the transaction ends. It is for work that grows with what is stored, and
/// would fail again at each try.
pub async fn unhurried(transaction: &impl Db) -> Result<()> {
    Ok(transaction.batch_execute("SET LOCAL statement_timeout = 0").await?)
}

/// For several reads that must agree with each other.
pub async fn snapshot(connection: &mut Object) -> Result<Transaction<'_>> {
    Ok(connection.build_transaction().isolation_level(IsolationLevel::RepeatableRead).read_only(true).start().await?)
}

/// One field of each item, as an array for `unnest`.
fn column<'a, T, U>(items: &'a [T], field: impl FnMut(&'a T) -> U) -> Vec<U> {
    items.iter().map(field).collect()
}

/// A count that a column's type or constraint keeps from being negative.
fn unsigned(row: &Row, name: &str) -> u32 {
    row.get::<_, i32>(name).unsigned_abs()
}

pub fn wire_time(time: Timestamp) -> prost_types::Timestamp {
    prost_types::Timestamp { seconds: time.as_second(), nanos: time.subsec_nanosecond() }
}

fn time(row: &Row, name: &str) -> Option<prost_types::Timestamp> {
    row.get::<_, Option<Timestamp>>(name).map(wire_time)
}
