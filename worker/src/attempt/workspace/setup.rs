//! Reuses a set-up's result, or runs the set-up.

use std::{collections::BTreeSet, sync::Arc};

use longshore_proto::v1::FailureKind;
use tracing::instrument;

use super::{Layer, Workspace, secrets::Secrets};
use crate::{
    attempt::{guard::while_preparing, shell},
    disk::{Scratch, blocking},
    fault::Fault,
    gateway::Target,
    git::Author,
    worktree::{Manifest, Recipe, Reuse, SetupResult},
};

/// What the set-up of a task's commits takes from that of its base.
pub(super) struct OfBase {
    hosts: BTreeSet<Target>,
    /// `None` if it failed.
    result: Option<Arc<SetupResult>>,
}

impl Workspace<'_> {
    #[instrument(skip_all)]
    pub async fn prepare(&mut self) -> Result<(), Fault> {
        let (attempt, start) = (self.attempt, self.start);
        let Some((recipe, stacked)) = self.recipe().await? else { return self.check_out(None).await };
        let setups = &start.repo.setups;
        let look = async {
            match setups.find(&recipe, &start.store, &start.commit).await? {
                None if start.is_at_base() => {
                    let turn = setups.turn(&recipe, &start.commit).await;
                    anyhow::Ok((setups.find(&recipe, &start.store, &start.commit).await?, Some(turn)))
                }
                found => Ok((found, None)),
            }
        };
        let (found, turn) = attempt.limit.within(look).await?;
        attempt.worker.metrics.setup(found.is_some());
        match found {
            Some(reuse) => {
                drop(turn);
                self.reuse(reuse).await
            }
            None => Box::pin(self.set_up(recipe, stacked)).await,
        }
    }

    async fn reuse(&mut self, reuse: Reuse) -> Result<(), Fault> {
        self.setup_hosts.clone_from(&reuse.result.hosts);
        self.attempt.log.note(format!("reusing set-up from {}", reuse.result.layout.commit.short())).await;
        self.check_out(Some(reuse)).await
    }

    /// With whether the base is another task's work. `None` where the repo has no set-up.
    pub(super) async fn recipe(&self) -> Result<Option<(Recipe, bool)>, Fault> {
        let (source, start) = (self.attempt.source, self.start);
        if source.setup.trim().is_empty() {
            return Ok(None);
        }
        // Another task's work gets no secret as a base either, and its result serves only that base.
        let stacked = source.chosen_base && start.store.is_a_tasks(&start.base.commit).await?;
        let only_for = if stacked { start.base.commit.as_str() } else { "" };
        let recipe = Recipe {
            command: source.setup.clone(),
            env: source.env.clone(),
            keys: source.cache_keys.clone(),
            scope: source.setup_scope.clone() + only_for,
            tree: self.tree.inside.clone(),
        };
        Ok(Some((recipe, stacked)))
    }

    #[instrument(name = "setup", skip_all)]
    async fn set_up(&mut self, recipe: Recipe, stacked: bool) -> Result<(), Fault> {
        let (attempt, start, source) = (self.attempt, self.start, self.attempt.source);
        let on_changes = stacked || !start.is_at_base();
        let withheld = on_changes && !source.setup_secrets_on_changes && !source.setup_secrets.is_empty();
        let needs_base = !start.is_at_base() && (withheld || attempt.worker.sandbox.confines());
        let base = if needs_base { Some(self.of_base(&recipe).await?) } else { None };
        // Had the worker known the base's result, it would have come no further than this.
        if needs_base && let Some(reuse) = start.repo.setups.find(&recipe, &start.store, &start.commit).await? {
            return self.reuse(reuse).await;
        }
        self.seed = base.as_ref().and_then(|base| base.result.clone()).filter(|_| withheld);
        self.check_out(None).await?;
        for key in recipe.missing_keys(&self.prepared) {
            let note = format!("the cache key {key:?} is not a file in the repo, so each commit is set up anew");
            attempt.log.note(note).await;
        }
        if let Some(seed) = self.seed.clone() {
            attempt.log.note("the task's commits are set up without secrets, starting from the base's result").await;
            let (root, files, tree) = (self.root(), self.prepared.clone(), self.tree.inside.clone());
            self.lent.lend(blocking(move || seed.seed(&root, &files, &tree))).await?;
        }

        let secrets = if withheld { Secrets::default() } else { Secrets::fetch(attempt).await? };
        let gateway = attempt.setup_gateway(base.map(|base| base.hosts)).await?;
        attempt.log.note("running set-up").await;
        let mut launch = shell::script(&recipe.command, self.surroundings_behind(&gateway));
        secrets.give(&mut launch);
        let ran = self.lent.lend(shell::run(attempt, &self.guard, launch, attempt.limit.reached())).await?;
        self.setup_hosts = gateway.reached();
        ran.stopped.map(while_preparing).map_or(Ok(()), Err)?;
        if ran.exit_code != 0 {
            return Err(failure(ran.exit_code, &ran.tail, withheld));
        }

        let (root, before, checkouts) = (self.root(), self.prepared.clone(), self.checkouts.clone());
        let tidy = async {
            let left = blocking({
                let root = root.clone();
                move || checkouts.remove(&root)
            });
            secrets.scrub(attempt, root, before, left.await?).await
        };
        let after = Arc::new(self.lent.lend(tidy).await?);
        if start.is_at_base() {
            let result = self.save(recipe, &after).await?;
            start.repo.setups.keep(result.clone()).await;
            self.lent.adopt(result.clone(), after.clone());
            self.layer = Some(Layer::Shared(Reuse { result, outdated: Vec::new() }));
        } else if !source.services.is_empty() {
            self.layer = Some(Layer::Own(self.save(recipe, &after).await?));
        }
        Ok(self.settle(after).await?)
    }

    async fn save(&self, recipe: Recipe, after: &Arc<Manifest>) -> Result<Arc<SetupResult>, Fault> {
        let (layout, files) = (self.contents.layout.clone(), Scratch::under(&self.attempt.worker.transient));
        let (root, before, after) = (self.root(), self.prepared.clone(), after.clone());
        let mut result = blocking(move || SetupResult::save(recipe, layout, files, &root, &before, &after)).await?;
        result.hosts.clone_from(&self.setup_hosts);
        Ok(Arc::new(result))
    }

    /// A worker that has not seen the base's set-up run runs it now.
    pub(super) async fn of_base(&self, recipe: &Recipe) -> Result<OfBase, Fault> {
        let (attempt, start) = (self.attempt, self.start);
        if let Some(Reuse { result, .. }) = start.repo.setups.find(recipe, &start.store, &start.base.commit).await? {
            return Ok(OfBase { hosts: result.hosts.clone(), result: Some(result) });
        }
        attempt.log.note("the base is set up first, since the set-up of the task's commits follows from it").await;
        let base = start.at_base(attempt).await?;
        let mut workspace = Box::pin(Workspace::take(attempt, &base, Author::longshore())).await?;
        match Box::pin(workspace.prepare()).await {
            // The task may be the one that repairs it.
            Err(fault) if fault.0.kind() == FailureKind::SetupFailed => attempt.log.note("it fails on the base").await,
            prepared => prepared?,
        }
        let result = if let Some(Layer::Shared(reuse)) = &workspace.layer { Some(reuse.result.clone()) } else { None };
        Ok(OfBase { hosts: workspace.setup_hosts.clone(), result })
    }
}

fn failure(exit_code: i32, tail: &[u8], withheld: bool) -> Fault {
    let (which, remedy) = match withheld {
        false => (
            "",
            "allow any host that it says was refused, or change the command with `longshore repo set NAME --setup CMD`",
        ),
        true => (
            ", which gets no secret on a task's commits without --setup-secrets-on-changes,",
            "with `--cache-key`, the base's result serves commits that leave those files alone",
        ),
    };
    let what = format!("set-up{which} failed with exit code {exit_code}");
    shell::setup_failure(&what, tail)
        .quoting_after(&what)
        .hint(format!("`longshore task logs` has all its output; {remedy}"))
}
