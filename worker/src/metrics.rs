//! The worker's metrics. Every attribute comes from a fixed set.

use std::time::Duration;

use opentelemetry::{
    KeyValue, global,
    metrics::{Counter, Histogram},
};

pub struct Metrics {
    attempts: Histogram<f64>,
    setups: Counter<u64>,
    redials: Counter<u64>,
    reclaimed: Counter<u64>,
}

impl Metrics {
    pub fn new() -> Self {
        let meter = global::meter("longshore");
        Self {
            attempts: meter
                .f64_histogram("longshore.worker.attempt.duration")
                .with_description("From the arrival of a lease to its result")
                .with_unit("s")
                .with_boundaries(vec![0.05, 0.1, 0.25, 1.0, 5.0, 15.0, 60.0, 180.0, 600.0, 1800.0, 3600.0])
                .build(),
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

    pub fn redial(&self) {
        self.redials.add(1, &[]);
    }
}
