//! An attempt's networks, each with its gateway: one for a set-up, and one for its services, agent and checks.

use std::collections::BTreeSet;

use anyhow::Context;
use tokio::sync::OnceCell;

use super::Attempt;
use crate::{
    fault::Fault,
    gateway::{Gateway, Notes, Policy, Target},
    link::Log,
};

pub struct Networks {
    notes: Notes,
    main: OnceCell<Gateway>,
}

impl Networks {
    pub fn new(log: Log) -> Self {
        let write = move |line| {
            let log = log.clone();
            async move { log.note(line).await }
        };
        Self { notes: Notes::new(write), main: OnceCell::new() }
    }
}

impl Attempt<'_> {
    /// The one that services, the agent and checks share. It is opened at the first call.
    pub(super) async fn gateway(&self) -> Result<&Gateway, Fault> {
        self.networks.main.get_or_try_init(|| self.open_gateway(self.allowlist())).await
    }

    /// A set-up may reach more than the rest, so it shares its network with nothing. `known` is unset on the base.
    pub(super) async fn setup_gateway(&self, known: Option<BTreeSet<Target>>) -> Result<Gateway, Fault> {
        let policy = match known {
            None => self.allowlist().and_any_public_host(),
            Some(hosts) => self.allowlist().and_public_hosts(hosts),
        };
        self.open_gateway(policy).await
    }

    fn allowlist(&self) -> Policy {
        Policy::new(&self.source.repo, &self.source.allow_hosts)
    }

    async fn open_gateway(&self, policy: Policy) -> Result<Gateway, Fault> {
        let (worker, notes) = (self.worker, self.networks.notes.clone());
        let open = async {
            let policy = worker.sandbox.confines().then_some(policy);
            anyhow::Ok(Gateway::open(worker.uplink.clone(), worker.sandbox.network().await?, policy, notes)?)
        };
        Ok(open.await.context("cannot make the sandbox's network")?)
    }
}
