//! Keeps the worker's disk from filling: watches its room, reclaims what is idle, and answers `worker gc`.

mod item;
mod reclaim;
mod space;

use std::{collections::VecDeque, convert::Infallible, path::Path, time::Duration};

use longshore_proto::v1::{Collect, Collected, Disk};
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep, sleep_until},
};
use tracing::{info, warn};

pub use self::item::{Item, Kind};
use self::{reclaim::Reclaimer, space::Space};
use crate::{Options, attempt::Worker};

const WATCH_PERIOD: Duration = Duration::from_secs(1);

/// Between passes over what is idle, unless `--cache-age` is shorter.
const PASS_PERIOD: Duration = Duration::from_secs(10);

/// How many requests wait their turn, and how many answers are remembered.
const REQUESTS: usize = 8;

pub struct Upkeep<'a> {
    space: Space,
    reclaimer: Reclaimer<'a>,
    pass_period: Duration,
    disk: watch::Sender<Disk>,
    requests: mpsc::Receiver<Collect>,
    answers: mpsc::Sender<Collected>,
}

/// The session's side, which never waits for the disk.
pub struct Reports {
    disk: watch::Receiver<Disk>,
    requests: mpsc::Sender<Collect>,
    answers: mpsc::Receiver<Collected>,
}

pub enum Report {
    LowChanged,
    Collected(Collected),
}

impl<'a> Upkeep<'a> {
    pub async fn new(worker: &'a Worker, options: &Options, root: &Path) -> (Self, Reports) {
        let space = Space::new(root, options.min_free_disk).await;
        let reclaimer = Reclaimer::new(worker, options, space.clone());
        let (disk, watched) = watch::channel(Disk::default());
        let ((ask, requests), (answers, answered)) = (mpsc::channel(REQUESTS), mpsc::channel(REQUESTS));
        // The first hello must not invite leases to a disk that is full.
        publish(&space, &disk).await;
        let pass_period = options.cache_age.clamp(WATCH_PERIOD, PASS_PERIOD);
        let upkeep = Self { space, reclaimer, pass_period, disk, requests, answers };
        (upkeep, Reports { disk: watched, requests: ask, answers: answered })
    }

    /// The watch goes on during a long removal, so leases come again as soon as there is room.
    pub async fn run(mut self) -> Infallible {
        let watch = async {
            loop {
                sleep(WATCH_PERIOD).await;
                publish(&self.space, &self.disk).await;
            }
        };
        let reclaim = async {
            let (mut disk, mut next_pass) = (self.disk.subscribe(), Instant::now());
            let mut answered = VecDeque::<Collected>::new();
            loop {
                let request = tokio::select! {
                    biased;
                    () = sleep_until(next_pass) => None,
                    _ = disk.changed() => None,
                    request = self.requests.recv() => request,
                };
                let Some(request) = request else {
                    self.reclaimer.pass().await;
                    next_pass = Instant::now() + self.pass_period;
                    continue;
                };
                // A prune that ran again would report that there was nothing to remove.
                let answer = match answered.iter().find(|answer| answer.id == request.id) {
                    Some(answer) => answer.clone(),
                    None => self.reclaimer.collect(request).await,
                };
                answered.truncate(REQUESTS - 1);
                answered.push_front(answer.clone());
                // It is full only while there is no session, and the next one repeats the request.
                let _ = self.answers.try_send(answer);
            }
        };
        tokio::select! {
            never = watch => never,
            never = reclaim => never,
        }
    }
}

/// Wakes those who watch `disk` only when it becomes low, or stops being so.
async fn publish(space: &Space, disk: &watch::Sender<Disk>) {
    let now = space.measure().await;
    match (disk.send_if_modified(|known| std::mem::replace(known, now).low != now.low), now.low) {
        (true, true) => warn!("low on disk, so taking no leases: {}", space.shortage(now)),
        (true, false) => info!("the disk has room again"),
        (false, _) => {}
    }
}

impl Reports {
    pub fn disk(&self) -> Disk {
        *self.disk.borrow()
    }

    /// A request that finds the queue full is passed over, since the server repeats it.
    pub fn ask(&self, request: Collect) {
        let _ = self.requests.try_send(request);
    }

    /// Dropping the future loses nothing.
    pub async fn next(&mut self) -> Report {
        tokio::select! {
            Ok(()) = self.disk.changed() => Report::LowChanged,
            Some(collected) = self.answers.recv() => Report::Collected(collected),
            else => std::future::pending().await,
        }
    }
}
