//! A growing fleet of busy workers on one replica: what they cost it and Postgres, and whether any is taken for dead.

use std::{
    collections::VecDeque,
    env, fs,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use longshore_harness::{Fleet, SimulatedWorker};
use longshore_proto::v1::{
    AppendLogRequest, Lease, LogChunk, log_service_client::LogServiceClient, server_message::Body as In,
};
use longshore_runtime::{certificate, credentials::Credentials, tls::Connection};
use rcgen::{CertificateParams, Issuer, KeyPair, SanType};
use tokio::{
    task::JoinSet,
    time::{MissedTickBehavior, interval_at, sleep, timeout},
};
use uuid::Uuid;

use crate::{
    figures::{Figures, endurance, memory_mb, percentile_ms},
    queue,
};

/// `LONGSHORE_BENCH_WORKERS` gives others, for a larger machine.
const SIZES: &str = "250,500,1000,2000";
const SLOTS: usize = 4;
/// Of heartbeats under the default lease time, and of each slot's kilobyte of log.
const BEAT: Duration = Duration::from_secs(5);
const WINDOW: Duration = Duration::from_secs(10);
/// For one size's newcomers. If they take longer, it is the last.
const JOINING: Duration = Duration::from_secs(60);
const DIALS_AT_ONCE: usize = 16;

/// How long each heartbeat and each piece of a log waited for its answer.
#[derive(Default)]
struct Waits {
    heartbeats: Vec<Duration>,
    logs: Vec<Duration>,
}

pub async fn measure(figures: &mut Figures) {
    let sizes = env::var("LONGSHORE_BENCH_WORKERS").unwrap_or(SIZES.into());
    let sizes: Vec<usize> = sizes.split(',').map(|size| size.parse().expect("numbers, such as 500,1000")).collect();
    longshore_runtime::files::allow_open(1 << 20);
    let fleet = Fleet::start().workers(0).durable().server_args(&["--rate-limit", "1000000"]).await;
    let (callers, db) = (queue::callers(&fleet, "load").await, fleet.postgres.client().await);
    let (waits, mut workers, mut joined) = (Arc::new(Mutex::new(Waits::default())), JoinSet::new(), 0);
    let count = async |sql: &str| db.query_one(sql, &[]).await.unwrap().get::<_, i64>(0) as f64;

    for (step, &size) in sizes.iter().enumerate() {
        queue::load(&callers, (size - joined) * SLOTS, &queue::in_repo("app")).await;
        let newcomers = certify(&fleet, joined..size).await;
        let mut dials = stream::iter(&newcomers).map(dial).buffer_unordered(DIALS_AT_ONCE);
        let (dialled, earlier) = (Instant::now(), joined);
        let join = async {
            while let Some(Some((worker, bulk))) = dials.next().await {
                workers.spawn(work(worker, bulk, waits.clone()));
                joined += 1;
            }
        };
        let _ = timeout(JOINING, join).await;
        drop(dials);
        let join_rate = (joined - earlier) as f64 / dialled.elapsed().as_secs_f64();
        let is_last = joined < size || step + 1 == sizes.len();

        let rows = db.query("SELECT pid FROM pg_stat_activity", &[]).await.unwrap();
        let postgres: Vec<u32> = rows.iter().map(|row| row.get::<_, i32>(0).unsigned_abs()).collect();
        let groups = [&[fleet.server.id()][..], &postgres, &[std::process::id()]];
        let (began, before) = (Instant::now(), groups.map(cpu_seconds));
        *waits.lock().unwrap() = Waits::default();
        sleep(if is_last { endurance() } else { WINDOW }).await;
        let (seconds, after) = (began.elapsed().as_secs_f64(), groups.map(cpu_seconds));
        let Waits { mut heartbeats, mut logs } = std::mem::take(&mut *waits.lock().unwrap());

        figures.at_least(&format!("workers of {SLOTS} slots that joined"), joined as f64, "", size as f64);
        figures.show("  they joined at", join_rate, "a second");
        figures.show("  busy slots", count("SELECT count(*) FROM leases").await, "");
        for (index, who) in ["the replica", "Postgres", "the simulated workers"].iter().enumerate() {
            figures.show(&format!("  CPU of {who}"), (after[index] - before[index]) / seconds * 100.0, "% of a core");
        }
        let memory = memory_mb(&fleet.server, "VmHWM");
        match joined {
            ..=2000 => figures.at_most("  peak memory of the replica", memory, "MB", 512.0),
            _ => figures.show("  peak memory of the replica", memory, "MB"),
        }
        figures.show("  memory of Postgres", postgres.iter().map(|&pid| share_of_memory_mb(pid)).sum(), "MB");
        for (what, waits) in [("heartbeats", &mut heartbeats), ("pieces of logs", &mut logs)] {
            figures.show(&format!("  {what} answered"), waits.len() as f64 / seconds, "a second");
            if !waits.is_empty() {
                figures.show("    the wait's 99th percentile", percentile_ms(waits, 99), "ms");
            }
        }
        while workers.try_join_next().is_some() {}
        figures.at_most("  sessions lost", (joined - workers.len()) as f64, "", 0.0);
        let expired = count("SELECT count(*) FROM attempts WHERE ended_at IS NOT NULL").await;
        figures.at_most("  false expiries", expired, "", 0.0);
        if is_last || workers.len() < joined {
            break;
        }
    }
}

/// Signed here with the server's own authority, since one address may enrol only five workers a second.
pub async fn certify(fleet: &Fleet, numbers: std::ops::Range<usize>) -> Vec<Credentials> {
    let pem = fs::read_to_string(fleet.dir().join("server/authority.pem")).unwrap();
    let (authority, key) = pem.split_at(pem.find("-----BEGIN PRIVATE").unwrap());
    let issuer = Issuer::from_ca_cert_pem(authority, KeyPair::from_pem(key).unwrap()).unwrap();
    let names: Vec<_> = numbers.map(|number| format!("busy-{number}")).collect();
    let sql = "INSERT INTO principals (name, role) SELECT unnest($1::text[]), 'worker' RETURNING name, id";
    let (rows, key) =
        (fleet.postgres.client().await.query(sql, &[&names]).await.unwrap(), certificate::new_key().unwrap());
    let credentials = |row: &tokio_postgres::Row| {
        let (name, id): (String, Uuid) = (row.get(0), row.get(1));
        let uris = [format!("{}{name}", certificate::PRINCIPAL_URI), format!("{}{id}", certificate::ID_URI)];
        let mut params = CertificateParams::default();
        params.subject_alt_names = uris.map(|uri| SanType::URI(uri.try_into().unwrap())).into();
        let (certificate, servers) = (params.signed_by(&key, &issuer).unwrap().pem(), vec![fleet.url(0)]);
        let (authority, key) = (authority.into(), key.serialize_pem());
        Credentials { name, servers, authority, certificate, key, ..Credentials::default() }
    };
    rows.iter().map(credentials).collect()
}

/// A session, and a second connection for logs, as a real worker has.
async fn dial(credentials: &Credentials) -> Option<(SimulatedWorker, Connection)> {
    let bulk = credentials.connect().await.ok()?;
    Some((SimulatedWorker::dial(credentials, SimulatedWorker::hello(SLOTS as u32, &[])).await.ok()?, bulk))
}

/// Ends if its session does. It does not dial again, so its leases then expire.
async fn work(mut worker: SimulatedWorker, bulk: Connection, waits: Arc<Mutex<Waits>>) {
    let (mut held, mut unanswered) = (Vec::<Lease>::new(), VecDeque::new());
    let (mut beats, mut logs) = (beats(), JoinSet::new());
    loop {
        tokio::select! {
            _ = beats.tick() => {
                unanswered.push_back(Instant::now());
                worker.heartbeat(&held.iter().collect::<Vec<_>>()).await;
            }
            message = worker.try_next() => match message {
                Ok(In::Lease(lease)) => {
                    logs.spawn(log(lease.attempt_id.clone(), bulk.clone(), waits.clone()));
                    held.push(lease);
                }
                Ok(In::HeartbeatAck(_)) => {
                    waits.lock().unwrap().heartbeats.extend(unanswered.pop_front().map(|sent| sent.elapsed()));
                }
                Ok(_) => {}
                Err(_) => return,
            },
        }
    }
}

async fn log(attempt_id: String, bulk: Connection, waits: Arc<Mutex<Waits>>) {
    let (mut client, mut beats, mut offset) = (LogServiceClient::new(bulk), beats(), 0);
    loop {
        beats.tick().await;
        let data: String = (0..16).map(|_| format!("test {} of the suite ... ok\n", Uuid::new_v4())).collect();
        let (size, sent) = (data.len() as u64, Instant::now());
        let chunks = vec![LogChunk { raw: false, offset, data: data.into() }];
        if client.append_log(AppendLogRequest { attempt_id: attempt_id.clone(), chunks }).await.is_ok() {
            waits.lock().unwrap().logs.push(sent.elapsed());
            offset += size;
        }
    }
}

/// Out of step with the others.
fn beats() -> tokio::time::Interval {
    let mut beats = interval_at(tokio::time::Instant::now() + BEAT.mul_f64(fastrand::f64()), BEAT);
    beats.set_missed_tick_behavior(MissedTickBehavior::Skip);
    beats
}

/// In user and kernel mode, which `/proc` counts in hundredths of a second.
fn cpu_seconds(pids: &[u32]) -> f64 {
    let ticks = |pid| {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let fields = stat.rsplit_once(") ")?.1.split(' ');
        Some(fields.skip(11).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>())
    };
    pids.iter().filter_map(ticks).sum::<f64>() / 100.0
}

/// With its part of the shared buffers.
fn share_of_memory_mb(pid: u32) -> f64 {
    let totals = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap_or_default();
    let kib = totals.lines().find_map(|line| line.strip_prefix("Pss:")?.split_whitespace().next()?.parse::<f64>().ok());
    kib.unwrap_or_default() * 1024.0 / 1e6
}
