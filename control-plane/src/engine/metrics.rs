//! What the engine counts. Each replica counts only what it committed, so sums across them are right.

use std::time::Duration;

use opentelemetry::{
    KeyValue, global,
    metrics::{Counter, Histogram},
};

use super::changes::{Change, Committed};

pub struct Metrics {
    enqueued: Counter<u64>,
    finished: Counter<u64>,
    attempts: Counter<u64>,
    commit_seconds: Histogram<f64>,
}

impl Metrics {
    pub fn new() -> Self {
        let meter = global::meter("longshore");
        let buckets = vec![0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0];
        Self {
            enqueued: meter.u64_counter("longshore.tasks.enqueued").build(),
            finished: meter.u64_counter("longshore.tasks.finished").build(),
            attempts: meter.u64_counter("longshore.attempts.ended").build(),
            commit_seconds: meter
                .f64_histogram("longshore.engine.commit.duration")
                .with_unit("s")
                .with_boundaries(buckets)
                .build(),
        }
    }

    pub fn committed(&self, committed: &Committed, took: Duration) {
        self.commit_seconds.record(took.as_secs_f64(), &[]);
        let created = committed.records.iter().filter(|(_, change)| *change == Change::Created);
        self.enqueued.add(created.count() as u64, &[]);
        for outcome in &committed.finished {
            self.finished.add(1, &[KeyValue::new("outcome", outcome.to_string())]);
        }
        for end in &committed.ended {
            self.attempts.add(1, &[KeyValue::new("result", end.result.clone())]);
        }
    }
}
