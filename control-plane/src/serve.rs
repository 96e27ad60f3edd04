//! `server run`: starts the parts, and stops them in order.

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use longshore_runtime::{problem::Problem, shutdown::CancellationToken};
use tokio::net::TcpListener;
use tokio_util::task::TaskTracker;

use crate::{
    RunOptions,
    api::{self, Api, Parts, RateLimit, Terminals, Whereabouts},
    engine::Engine,
    error::{Error, Result, unwrapped},
    forges::Forges,
    identity::{Callers, Door, Peers, Pools, ServerDir, ServerTls, listener},
    loops::Loops,
    objects::Objects,
    plain_http,
    secrets::Secrets,
    signals::Signals,
    store::{Store, crowd::Crowd, migrations},
};

pub const CONNECTIONS: usize = 16;

/// A vanished peer can hold a graceful shutdown up for ever.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

/// Serves until `shutdown` is cancelled. Pending migrations are applied first.
pub async fn run(options: RunOptions, shutdown: CancellationToken) -> anyhow::Result<()> {
    unwrapped(serve(options, shutdown).await)
}

async fn serve(options: RunOptions, shutdown: CancellationToken) -> Result<()> {
    let RunOptions { database_url, lease_time, retry_delay, .. } = options;
    // Each worker holds two connections.
    longshore_runtime::files::allow_open(1 << 20);
    let dir = Arc::new(ServerDir::open(&options.dir)?);
    let tls = Arc::new(ServerTls::new(options.certificates.source(&dir)?)?);
    tls.export_expiry();
    let (store, engine_store) =
        Store::connect_replica(&database_url, CONNECTIONS, lease_time, options.statement_timeout).await?;
    migrations::apply(&store).await?;
    let secrets = Arc::new(Secrets::open(&store.get().await?, &options.dir).await?);
    let pools = Arc::new(Pools::open(&store.get().await?, options.pools.as_deref()).await?);
    let forges = Forges::new(store.clone(), secrets.clone());
    let objects = Objects::open(&store, &options.objects).await?;
    let address = options.listen.unwrap_or(SocketAddr::from((Ipv4Addr::UNSPECIFIED, dir.port())));
    let http_socket = plain_http::bind(options.http_listen).await?;
    let socket = TcpListener::bind(address).await.map_err(|error| {
        Problem::failed(format!("cannot listen on {address}: {error}")).hint("choose another address with --listen")
    })?;
    let peers = Arc::new(Peers::new(secrets.seed_of_peers())?);
    let whereabouts =
        Whereabouts::find(socket.local_addr().unwrap_or(address), options.relay_address.clone(), store.host()).await;
    let incoming = listener::accept(socket, tls.clone(), peers.clone());

    let signals = Arc::new(Signals::default());
    let (engine, writer) = Engine::new(engine_store, signals.clone(), retry_delay, lease_time);
    let mut writer = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(writer));
    let streams = TaskTracker::new();
    let api = Api::new(Parts {
        retry_delay,
        rate_limit: RateLimit::new(options.rate_limit),
        callers: Callers::new(store.clone(), pools.clone()),
        crowd: Crowd::new(&store),
        pools,
        store,
        objects,
        engine,
        dir,
        secrets,
        forges,
        tls: tls.clone(),
        door: Door::default(),
        signals,
        replica: format!("{address} on {}", whereabouts.machine),
        terminals: Terminals::new(peers, whereabouts),
        lease_time,
        streams: streams.clone(),
        shutdown: shutdown.clone(),
        roster: Default::default(),
        edition: Default::default(),
    });
    let loops = Loops {
        api: api.clone(),
        store: api.store.clone(),
        objects: api.objects.clone(),
        engine: api.engine.clone(),
        forges: api.forges.clone(),
        signals: api.signals.clone(),
        lease_time,
        retry_delay,
        pace: longshore_rules::pull::Pace(options.forge_poll),
    };

    let http = plain_http::Listener::new(api.clone());
    tracing::info!("listening on {address}");
    let server = async {
        api::serve(api, incoming, shutdown.cancelled()).await?;
        streams.close();
        streams.wait().await;
        Ok(())
    };
    let deadline = async {
        shutdown.cancelled().await;
        tokio::time::sleep(SHUTDOWN_GRACE).await;
    };
    tokio::select! {
        served = server => served,
        () = deadline => Ok(()),
        never = tls.keep_fresh() => match never {},
        never = http.serve(http_socket) => match never {},
        never = loops.run() => match never {},
        Err(panic) = &mut writer => Err(Error::internal("the engine stopped", panic)),
    }
}
