//! The worker's metrics. Every attribute comes from a fixed set, or is its own name.

use std::{
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use longshore_runtime::{keeper::Keeper, telemetry};
use opentelemetry::{
    KeyValue, global,
    metrics::{Counter, Histogram},
};
use tokio::sync::watch;

pub struct Metrics {
    attempts: Histogram<f64>,
    setups: Counter<u64>,
    redials: Counter<u64>,
    reclaimed: Counter<u64>,
    unsaved: watch::Sender<Vec<Weak<Instant>>>,
}

/// Stands for edits that are due to be checkpointed, for as long as it is held.
pub type Unsaved = Arc<Instant>;

impl Metrics {
    pub fn new(worker: &str, keeper: Arc<Keeper>) -> Self {
        let meter = global::meter("longshore");
        telemetry::watch_certificates(worker, move || {
            keeper.held().facts.iter().map(|it| ("worker", it.clone())).collect()
        });
        let (unsaved, due) = watch::channel(Vec::<Weak<Instant>>::new());
        let name = [KeyValue::new("worker", worker.to_owned())];
        meter
            .f64_observable_gauge("longshore.worker.checkpoint.lag")
            .with_description("How long the most overdue checkpoint has been failing or on its way")
            .with_unit("s")
            .with_callback(move |gauge| {
                let lag = due.borrow().iter().filter_map(Weak::upgrade).map(|since| since.elapsed()).max();
                gauge.observe(lag.unwrap_or_default().as_secs_f64(), &name);
            })
            .build();
        Self {
            unsaved,
            attempts: telemetry::durations(
                "longshore.worker.attempt.duration",
                "From the arrival of a lease to its result",
                &[0.05, 0.1, 0.25, 1.0, 5.0, 15.0, 60.0, 180.0, 600.0, 1800.0, 3600.0],
            ),
            setups: meter
                .u64_counter("longshore.worker.setups")
                .with_description("Set-ups that were run or reused")
                .build(),
            redials: meter
                .u64_counter("longshore.worker.redials")
                .with_description("Sessions that were lost or could not be opened")
                .build(),
            reclaimed: meter
                .u64_counter("longshore.worker.reclaimed")
                .with_description("Room on the disk that was freed")
                .with_unit("By")
                .build(),
        }
    }

    pub fn attempt(&self, step: &'static str, result: String, took: Duration) {
        self.attempts.record(took.as_secs_f64(), &[KeyValue::new("step", step), KeyValue::new("result", result)]);
    }

    pub fn setup(&self, reused: bool) {
        self.setups.add(1, &[KeyValue::new("reused", reused)]);
    }

    pub fn reclaimed(&self, kind: &'static str, bytes: u64) {
        self.reclaimed.add(bytes, &[KeyValue::new("kind", kind)]);
    }

    pub fn unsaved(&self) -> Unsaved {
        let since = Arc::new(Instant::now());
        self.unsaved.send_modify(|all| {
            all.retain(|other| other.strong_count() > 0);
            all.push(Arc::downgrade(&since));
        });
        since
    }

    pub fn redial(&self) {
        self.redials.add(1, &[]);
    }
}
