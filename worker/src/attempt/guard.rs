//! What ends any of an attempt's programs besides its limit: a cap that is hit, or a service that has died.

use std::{io, process::ExitStatus, time::Duration};

use longshore_proto::v1::FailureKind;
use tokio::{sync::watch, time::sleep};

use crate::{
    disk::blocking,
    fault::Fault,
    sandbox::{Cap, Process},
};

const LOOK_INTERVAL: Duration = Duration::from_millis(250);

/// The kind of the fault that a cap gives. The program that was running says whose failure it is.
pub const CAPPED: FailureKind = FailureKind::AgentFailed;

#[derive(Clone)]
pub struct Guard {
    pub cap: Cap,
    death: watch::Sender<Option<Fault>>,
}

impl Guard {
    pub fn new(cap: Cap) -> Self {
        Self { cap, death: watch::Sender::default() }
    }

    /// As [`Process::supervise`]. It also has a reason where the program ended by itself over what the guard saw.
    pub async fn supervise(
        &self,
        process: Process,
        output: impl Future<Output = ()>,
        stop: impl Future<Output = Fault>,
    ) -> io::Result<(ExitStatus, Option<Fault>)> {
        let stop = async {
            tokio::select! {
                fault = stop => fault,
                fault = self.tripped() => fault,
            }
        };
        match process.supervise(output, stop).await? {
            (status, None) => Ok((status, self.trouble().await)),
            stopped => Ok(stopped),
        }
    }

    pub async fn tripped(&self) -> Fault {
        let mut deaths = self.death.subscribe();
        loop {
            tokio::select! {
                () = sleep(LOOK_INTERVAL) => {}
                _ = deaths.wait_for(Option::is_some) => {}
            }
            if let Some(fault) = self.trouble().await {
                return fault;
            }
        }
    }

    /// A cap comes first, since it may be what a service died of.
    pub async fn trouble(&self) -> Option<Fault> {
        let cap = self.cap.clone();
        let capped = blocking(move || cap.look()).await.map(|hit| {
            Fault::new(CAPPED, hit.to_string())
                .hint(format!("raise the cap with `longshore repo set NAME {}`", hit.flag()))
        });
        capped.or_else(|| self.death.borrow().clone())
    }

    /// The first is the one that counts.
    pub fn service_died(&self, fault: Fault) {
        self.death.send_if_modified(|death| death.is_none() && death.replace(fault).is_none());
    }

    /// For going on without services.
    pub fn reset(&self) {
        self.death.send_replace(None);
        self.cap.forget();
    }
}

/// A cap that the set-up or a service hits is their failure, and not the agent's.
pub fn while_preparing(mut fault: Fault) -> Fault {
    if fault.0.kind() == CAPPED {
        fault.0.set_kind(FailureKind::SetupFailed);
    }
    fault
}
