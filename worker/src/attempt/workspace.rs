//! A slot while an attempt has it: its commit checked out, set up, and with a git directory of its own.

use std::{collections::BTreeSet, io, path::PathBuf, sync::Arc};

use longshore_proto::v1::FailureKind;
use tracing::{Instrument, info_span, instrument};

use super::{Attempt, checkouts::Checkouts, contents::Contents, shell, start::Start};
use crate::{
    adapter::Place,
    disk::{Scratch, blocking},
    fault::{Fault, one_line},
    gateway::{Gateway, Target},
    git::Author,
    sandbox::Launch,
    worktree::{HOME, Lent, Manifest, Recipe, Reuse, SetupResult, Slot, TREE, output_of_setup},
};

/// How much of a failed set-up's output its message quotes, which leaves room for the rest of the sentence.
const QUOTED_BYTES: usize = 1900;

pub struct Workspace<'a> {
    attempt: &'a Attempt<'a>,
    start: &'a Start,
    lent: Lent<'a>,
    gateway: &'a Gateway,
    /// The hosts that its set-up used, even if it failed.
    setup_hosts: BTreeSet<Target>,
    pub tree: Place,
    pub home: Place,
    pub contents: Arc<Contents>,
    pub checkouts: Arc<Checkouts>,
    /// The slot as programs find it, after the set-up.
    pub prepared: Arc<Manifest>,
    /// What the set-up wrote in the tree, by topmost path.
    pub setup_output: Arc<[PathBuf]>,
}

impl<'a> Workspace<'a> {
    /// `author` is who git commits as inside.
    pub async fn take(attempt: &'a Attempt<'a>, start: &'a Start, author: Author) -> Result<Self, Fault> {
        let (sandbox, mirror) = (&attempt.worker.sandbox, start.repo.mirror.directory());
        let fetch = Box::pin(Contents::fetch(attempt, start)).instrument(info_span!("git.contents"));
        let contents = Arc::new(attempt.limit.within(fetch).await?);
        let checkouts = Arc::new(Checkouts::new(attempt, start, &contents, author)?);
        let take = async { Ok::<_, Fault>(start.repo.worktrees.take(mirror, contents.base_layout.clone()).await) };
        let lent = attempt.limit.within(take).await?;
        let [tree, home] = [TREE, HOME].map(|name| sandbox.place(lent.root().join(name), name));
        let (prepared, setup_output) = (Arc::default(), Arc::default());
        let (gateway, setup_hosts) = (attempt.gateway().await?, BTreeSet::new());
        Ok(Self { attempt, start, lent, gateway, setup_hosts, tree, home, contents, checkouts, prepared, setup_output })
    }

    pub fn slot(&mut self) -> &mut Slot {
        &mut self.lent
    }

    pub fn root(&self) -> PathBuf {
        self.lent.root()
    }

    /// What every program of the repo's or the agent's gets.
    pub fn surroundings(&self) -> Launch {
        self.surroundings_behind(self.gateway)
    }

    fn surroundings_behind(&self, gateway: &Gateway) -> Launch {
        let mut launch = Launch {
            directory: self.tree.inside.clone(),
            read_only: self.checkouts.lenders.clone(),
            writable: vec![self.tree.clone(), self.home.clone()],
            ..Launch::default()
        };
        launch.set([("HOME", &self.home.inside)]);
        launch.set(&self.attempt.source.env);
        gateway.attach(&mut launch);
        launch
    }

    #[instrument(skip_all)]
    pub async fn prepare(&mut self) -> Result<(), Fault> {
        let (attempt, start) = (self.attempt, self.start);
        if attempt.source.setup.trim().is_empty() {
            return self.prepare_without_setup().await;
        }
        let recipe = Recipe {
            command: attempt.source.setup.clone(),
            env: attempt.source.env.clone(),
            keys: attempt.source.cache_keys.clone(),
            tree: self.tree.inside.clone(),
        };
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
                self.setup_hosts.clone_from(&reuse.result.hosts);
                attempt.log.note(format!("reusing set-up from {}", reuse.result.layout.commit.short())).await;
                self.check_out(Some(reuse)).await
            }
            None => self.set_up(recipe).await,
        }
    }

    pub async fn prepare_without_setup(&mut self) -> Result<(), Fault> {
        self.check_out(None).await
    }

    /// A file of the commit that a program has changed or removed, if there is one.
    pub async fn first_change(&self) -> io::Result<Option<PathBuf>> {
        let (root, prepared, setup_output) = (self.root(), self.prepared.clone(), self.setup_output.clone());
        blocking(move || {
            let now = Manifest::scan(&root)?;
            let mut changed =
                prepared.unlike(&now).filter_map(|(path, _)| Some(path.strip_prefix(TREE).ok()?.to_owned()));
            Ok(changed.find(|path| !setup_output.iter().any(|output| path.starts_with(output))))
        })
        .await
    }

    async fn check_out(&mut self, reuse: Option<Reuse>) -> Result<(), Fault> {
        self.setup_output = reuse.as_ref().map(|reuse| reuse.result.output.clone()).unwrap_or_default();
        let reset = self.lent.reset(self.start.store.directory(), &self.contents.layout, reuse);
        self.attempt.limit.within(reset).instrument(info_span!("checkout")).await?;
        self.prepared = self.lent.trusted().clone();
        Ok(self.write_git_directories().await?)
    }

    #[instrument(name = "setup", skip_all)]
    async fn set_up(&mut self, recipe: Recipe) -> Result<(), Fault> {
        let (attempt, start) = (self.attempt, self.start);
        self.check_out(None).await?;
        for key in recipe.missing_keys(&self.prepared) {
            attempt
                .log
                .note(format!("the cache key {key:?} is not a file in the repo, so each commit is set up anew"))
                .await;
        }
        let gateway = attempt.setup_gateway(self.hosts_of_base(&recipe).await?).await?;
        attempt.log.note("running set-up").await;
        let launch = shell::script(&recipe.command, self.surroundings_behind(&gateway));
        let ran = self.lent.lend(shell::run(attempt, launch, attempt.limit.reached())).await?;
        self.setup_hosts = gateway.reached();
        ran.stopped.map_or(Ok(()), Err)?;
        if ran.exit_code != 0 {
            return Err(setup_failure(ran.exit_code, &ran.tail));
        }

        let (root, before, checkouts) = (self.root(), self.prepared.clone(), self.checkouts.clone());
        let after = Arc::new(self.lent.lend(blocking(move || checkouts.remove(&root))).await?);
        if start.is_at_base() {
            let (layout, files) = (self.contents.layout.clone(), Scratch::under(&attempt.worker.transient));
            let (root, left) = (self.root(), after.clone());
            let mut result = blocking(move || SetupResult::save(recipe, layout, files, &root, &before, &left)).await?;
            result.hosts.clone_from(&self.setup_hosts);
            let result = Arc::new(result);
            start.repo.setups.keep(result.clone()).await;
            self.lent.adopt(result, after.clone());
        }
        self.setup_output = output_of_setup(&self.prepared, &after);
        self.prepared = after;
        Ok(self.write_git_directories().await?)
    }

    /// What the base's set-up used, where this is an agent's commit. A worker that has not seen it run runs it now.
    async fn hosts_of_base(&self, recipe: &Recipe) -> Result<Option<BTreeSet<Target>>, Fault> {
        let (attempt, start) = (self.attempt, self.start);
        if start.is_at_base() || !attempt.worker.sandbox.confines() {
            return Ok(None);
        }
        if let Some(reuse) = start.repo.setups.find(recipe, &start.store, &start.base.commit).await? {
            return Ok(Some(reuse.result.hosts.clone()));
        }
        attempt.log.note("the base is set up first, to learn which hosts the set-up uses").await;
        let base = start.at_base(attempt).await?;
        let mut workspace = Box::pin(Workspace::take(attempt, &base, Author::longshore())).await?;
        match Box::pin(workspace.prepare()).await {
            // The task may be the one that repairs it.
            Err(fault) if fault.0.kind() == FailureKind::SetupFailed => attempt.log.note("it fails on the base").await,
            prepared => prepared?,
        }
        Ok(Some(workspace.setup_hosts.clone()))
    }

    async fn write_git_directories(&mut self) -> io::Result<()> {
        let indexes: Vec<_> = self.checkouts.paths().map(|path| self.lent.index(path)).collect();
        let (root, checkouts) = (self.root(), self.checkouts.clone());
        let (files, excluded) = (self.prepared.clone(), self.setup_output.clone());
        self.lent.lend(blocking(move || checkouts.write(&root, &files, &indexes, &excluded))).await
    }
}

fn setup_failure(exit_code: i32, tail: &[u8]) -> Fault {
    let output = one_line(&String::from_utf8_lossy(tail));
    let message = match output.ceil_char_boundary(output.len().saturating_sub(QUOTED_BYTES)) {
        _ if output.is_empty() => format!("set-up failed with exit code {exit_code} and printed nothing"),
        0 => format!("set-up failed with exit code {exit_code}: {output}"),
        cut => format!("set-up failed with exit code {exit_code}: …{}", &output[cut..]),
    };
    Fault::new(FailureKind::SetupFailed, message)
        .hint("`longshore task logs` has all its output; change the command with `longshore repo set NAME --setup CMD`")
}
