//! Tells the server what one attempt has used as it goes, and brings back its allowance.

use std::{convert::Infallible, future::pending};

use futures::future::BoxFuture;
use longshore_proto::v1::{Allowance, ReportUsageRequest};
use tracing::warn;

use super::{Bulk, bulk::persist, courier::ends_lease, spool::Spool};
use crate::{attempt::Limit, fault::Fault, meter::Meter};

/// It is boxed here, since a caller that did so would keep a copy on the stack beneath the whole attempt.
pub fn keep_account<'a>(bulk: &'a Bulk, spool: &'a Spool, limit: &'a Limit) -> BoxFuture<'a, Infallible> {
    Box::pin(async move {
        tokio::select! {
            never = report(bulk, spool.attempt_id(), limit) => never,
            never = save(spool, &limit.meter) => never,
        }
    })
}

/// One report is on its way at a time, and each try has the latest figures, so an outage leaves no backlog.
async fn report(bulk: &Bulk, attempt_id: &str, limit: &Limit) -> Infallible {
    let (meter, mut sequence, mut known) = (&limit.meter, 0, 0);
    loop {
        meter.news_after(known).await;
        let send = || {
            let report;
            (report, known) = meter.report();
            sequence += 1;
            bulk.report_usage(ReportUsageRequest { attempt_id: attempt_id.to_owned(), sequence, ..report })
        };
        let allowance = match persist(send).await {
            Ok(allowance) => allowance,
            Err(problem) if ends_lease(&problem) => {
                limit.revoke("its lease is over");
                return pending().await;
            }
            Err(problem) => {
                warn!("the server refuses a report of usage: {problem}");
                Allowance { refusal: meter.is_capped().then(|| Fault::from(problem).0), ..Allowance::default() }
            }
        };
        meter.allow(known, allowance);
    }
}

/// For the next process, should this one be killed while the server is away.
async fn save(spool: &Spool, meter: &Meter) -> Infallible {
    let mut known = 0;
    loop {
        known = meter.news_after(known).await;
        spool.save_reading(&meter.last_reading().unwrap_or_default()).await;
    }
}
