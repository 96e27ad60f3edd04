//! The faults of a chaos run. They overlap, and each is undone after a while.

use std::{collections::BTreeMap, path::PathBuf, process::Command, time::Duration};

use fastrand::Rng;
use longshore_harness::{Fleet, Link, Process, Proxy, eventually};
use rustix::process::Signal;
use tokio::time::{Instant, sleep};

use super::LEASE_TIME;

const WORKERS: usize = 4;
const REPLICAS: usize = 2;
const GAP: Duration = Duration::from_secs(2);

/// About how long it takes to deal every kind of fault once.
pub const ROUND: Duration = GAP.saturating_mul(DECK.len() as u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    KillWorker,
    FreezeWorker,
    TerminateWorker,
    KillReplica,
    FreezeReplica,
    TerminateReplica,
    CrashPostgres,
    /// Between a worker and one replica.
    SilenceLink,
    ResetLink,
    /// Between a worker and both.
    IsolateWorker,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Victim {
    Worker(usize),
    Replica(usize),
    Postgres,
}

const DECK: [Fault; 10] = {
    use Fault::*;
    [
        KillWorker,
        FreezeWorker,
        TerminateWorker,
        KillReplica,
        FreezeReplica,
        TerminateReplica,
        CrashPostgres,
        SilenceLink,
        ResetLink,
        IsolateWorker,
    ]
};

struct Machine {
    command: Command,
    log: PathBuf,
    links: Vec<Proxy>,
}

pub struct Havoc<'a> {
    fleet: &'a mut Fleet,
    random: Rng,
    machines: Vec<Machine>,
    /// With when each is to end.
    active: Vec<(Fault, Victim, Instant)>,
    dealt: BTreeMap<Fault, usize>,
}

impl<'a> Havoc<'a> {
    /// Starts the workers, each of which reaches each replica through a proxy of its own.
    pub async fn new(fleet: &'a mut Fleet, random: Rng) -> Self {
        let mut machines = Vec::new();
        for name in (1..=WORKERS).map(|number| format!("w{number}")) {
            let links = vec![Proxy::to(fleet.addresses[0]).await, Proxy::to(fleet.addresses[1]).await];
            let servers = format!("--server={},{}", links[0].url(), links[1].url());
            let flags = [&servers, "--slots=4", "--checkpoint-interval=500ms"];
            let (mut command, log) =
                (fleet.worker(&name).args(&flags).command().await, fleet.dir().join(name + ".log"));
            fleet.workers.push(Process::spawn(&mut command, &log));
            machines.push(Machine { command, log, links });
        }
        let havoc = Self { fleet, random, machines, active: vec![], dealt: BTreeMap::new() };
        havoc.all_connected().await;
        havoc
    }

    /// Deals whole shuffled decks until `enough`.
    pub async fn wreak(&mut self, enough: impl Fn() -> bool) {
        while self.dealt.is_empty() || !enough() {
            let mut deck = DECK;
            self.random.shuffle(&mut deck);
            for fault in deck {
                let gap = GAP.mul_f64(0.5 + self.random.f64());
                self.pass(gap).await;
                self.deal(fault).await;
                if self.dealt.len() == DECK.len() && enough() {
                    return;
                }
            }
        }
    }

    /// Ends every fault, and says how many of each there were.
    pub async fn heal(mut self) -> (Vec<Proxy>, String) {
        while !self.active.is_empty() {
            self.pass(GAP).await;
        }
        self.pass(GAP).await;
        self.all_connected().await;
        let dealt: Vec<_> = self.dealt.iter().map(|(fault, count)| format!("{fault:?}={count}")).collect();
        (self.machines.into_iter().flat_map(|machine| machine.links).collect(), dealt.join(" "))
    }

    async fn all_connected(&self) {
        let connected = async || {
            let status = self.fleet.cli.run(&["--json", "status"]).await;
            (status.code == 0 && status.json()["workers"] == WORKERS).then_some(())
        };
        eventually("every worker to connect", connected).await;
    }

    /// Lets time go by, and ends the faults that fall due in it.
    async fn pass(&mut self, time: Duration) {
        let until = Instant::now() + time;
        while Instant::now() < until {
            sleep(Duration::from_millis(50)).await;
            for (fault, victim, _) in self.active.extract_if(.., |(.., end)| *end <= Instant::now()).collect::<Vec<_>>()
            {
                self.undo(fault, victim).await;
            }
            // One that starts while Postgres is down says so and ends, and a service manager starts it again.
            for index in 0..REPLICAS {
                if let Some(4 | 7) = self.fleet.replica(index).exited().and_then(|status| status.code()) {
                    self.fleet.restart_replica(index);
                }
            }
        }
    }

    async fn deal(&mut self, fault: Fault) {
        use Fault::*;
        let (worker, replica, share) = (self.random.usize(..WORKERS), self.random.usize(..REPLICAS), self.random.f64());
        let victim = match fault {
            KillReplica | FreezeReplica | TerminateReplica => Victim::Replica(replica),
            CrashPostgres => Victim::Postgres,
            _ => Victim::Worker(worker),
        };
        while self.active.iter().any(|(_, busy, _)| *busy == victim) {
            self.pass(Duration::from_millis(50)).await;
        }
        match fault {
            KillWorker | KillReplica => self.process(victim).kill(),
            FreezeWorker | FreezeReplica => self.process(victim).signal(Signal::STOP),
            TerminateWorker | TerminateReplica => self.process(victim).signal(Signal::TERM),
            CrashPostgres => self.fleet.postgres.crash(),
            SilenceLink => self.machines[worker].links[replica].set(Link::Silent),
            ResetLink => self.machines[worker].links[replica].set(Link::Reset),
            IsolateWorker => self.machines[worker].links.iter().for_each(|link| link.set(Link::Silent)),
        }
        let lease_times = match fault {
            FreezeWorker | FreezeReplica | SilenceLink | IsolateWorker => 1.3 + share,
            CrashPostgres => share / 2.0,
            _ => 1.5 * share,
        };
        self.active.push((fault, victim, Instant::now() + LEASE_TIME.mul_f64(lease_times)));
        *self.dealt.entry(fault).or_default() += 1;
    }

    async fn undo(&mut self, fault: Fault, victim: Victim) {
        match (fault, victim) {
            (Fault::FreezeWorker | Fault::FreezeReplica, _) => self.process(victim).signal(Signal::CONT),
            (_, Victim::Postgres) => self.fleet.postgres.restart().await,
            (_, Victim::Replica(index)) => self.fleet.restart_replica(index),
            (Fault::KillWorker | Fault::TerminateWorker, Victim::Worker(index)) => {
                // As a service manager does with one that is slow to stop.
                self.fleet.workers[index].kill();
                let Machine { command, log, .. } = &mut self.machines[index];
                self.fleet.workers[index] = Process::spawn(command, log);
            }
            (_, Victim::Worker(index)) => self.machines[index].links.iter().for_each(|link| link.set(Link::Up)),
        }
    }

    /// It fails the run if the process has ended by itself.
    fn process(&mut self, victim: Victim) -> &mut Process {
        let process = match victim {
            Victim::Worker(index) => &mut self.fleet.workers[index],
            Victim::Replica(index) => self.fleet.replica(index),
            Victim::Postgres => unreachable!("Postgres is only ever crashed"),
        };
        let code = process.exited().map(|status| status.code());
        assert!(matches!((victim, code), (_, None) | (Victim::Replica(_), Some(Some(4 | 7)))), "{}", process.output());
        process
    }
}
