//! A repo's services, which run beside an agent or the checks.
//!
//! They have a worktree and a HOME of their own, prepared like the agent's. So they write where they please, none of
//! it is an edit or a sign of the agent's progress, and a clean checkout between two checks does not disturb them.

mod service;

use std::{pin::pin, sync::atomic::Ordering};

use futures::future::join_all;
use longshore_proto::v1::FailureKind;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, info_span};

use self::service::Service;
use super::{Attempt, guard::while_preparing, workspace::Workspace};
use crate::fault::Fault;

pub struct Services<'a> {
    attempt: &'a Attempt<'a>,
    /// `None` where the repo has no services.
    site: Option<Workspace<'a>>,
    /// The agent may be here to repair what keeps them from starting.
    pub optional: bool,
}

impl<'a> Services<'a> {
    /// `workspace` is prepared.
    pub async fn beside(attempt: &'a Attempt<'a>, workspace: &Workspace<'a>) -> Result<Self, Fault> {
        let site = if attempt.source.services.is_empty() { None } else { Some(Box::pin(workspace.twin()).await?) };
        Ok(Self { attempt, site, optional: false })
    }

    /// Begins `work` once all are ready, and ends them after it. One that dies meanwhile trips the guard.
    pub async fn during<T>(self, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
        let Self { attempt, site, optional } = self;
        let Some(mut site) = site else { return work.await };
        let (guard, stop, mut work) = (site.guard.clone(), CancellationToken::new(), pin!(work));
        let mut surroundings = site.surroundings().await?;
        surroundings.set(attempt.variables());
        let service = |declared| Service::new(attempt, declared, &surroundings, &guard);
        let services: Vec<_> = attempt.source.services.iter().map(service).collect();

        let start = async {
            for service in &services {
                service.start().await.map_err(while_preparing)?;
            }
            Ok::<_, Fault>(())
        };
        let start_and_work = async {
            let _stop = stop.drop_guard_ref();
            start.instrument(info_span!("services")).await?;
            if optional {
                // One that has no `ready` shows only later that the task's commits broke it.
                services.iter().for_each(|service| service.dispensable.store(true, Ordering::Relaxed));
                guard.reset();
            }
            Ok::<_, Fault>(work.as_mut().await)
        };
        let lives = site.slot().lend(async {
            join_all(services.iter().map(|service| service.live(&stop))).await.into_iter().collect::<Result<(), _>>()
        });
        let (ended, done) = tokio::join!(lives, start_and_work);
        drop(site);
        if let Err(fault) = ended {
            attempt.log.note(fault).await;
        }
        match done {
            Err(fault) if optional && fault.0.kind() == FailureKind::SetupFailed => {
                attempt.log.note(fault).await;
                attempt.log.note("that is on the task's commits, so the agent starts without services").await;
                guard.reset();
                work.await
            }
            done => done?,
        }
    }
}
