//! A reviewer's worktree. The commits that it judges neither instruct it nor run before it does.

use std::fs;

use tracing::instrument;

use super::Workspace;
use crate::{
    adapter::{self, Instructions},
    disk::blocking,
    fault::Fault,
    worktree::Reuse,
};

const WITHOUT_SETUP: &str = "The repository's set-up ran on the base and not on the commits under review, so a \
                             dependency that they add is not installed, and what it built is the base's.";

impl Workspace<'_> {
    /// Only the base's set-up runs: that of the task's commits could write in HOME, or change what the tree shows.
    #[instrument(name = "prepare", skip_all)]
    pub async fn prepare_for_review(&mut self, kind: &str) -> Result<(), Fault> {
        let (attempt, start) = (self.attempt, self.start);
        let (mut of_base, mut of_head) = (None, None);
        if let Some((recipe, _)) = self.recipe().await? {
            self.of_base(&recipe).await?;
            of_base = start.repo.setups.find(&recipe, &start.store, &start.base.commit).await?;
            of_head = start.repo.setups.find(&recipe, &start.store, &start.commit).await?;
        }
        if adapter::is_instructed(kind) {
            self.instructions = Some(self.instructions_of_base(of_base.clone()).await?);
        }
        match (of_head, of_base) {
            (None, Some(Reuse { result, .. })) => {
                attempt
                    .log
                    .note("the reviewer gets the base's set-up, and that of the task's commits is not run")
                    .await;
                self.instructions.iter_mut().for_each(|instructions| instructions.add(WITHOUT_SETUP));
                self.seed = Some(result);
                self.prepare_without_setup().await?;
            }
            (of_head, _) => self.check_out(of_head).await?,
        }
        // This outranks a `.gitattributes` that would have git show no diff of a file.
        let attributes = self.tree.host.join(".git/info/attributes");
        Ok(blocking(|| fs::write(attributes, "* !diff\n")).await?)
    }

    async fn instructions_of_base(&mut self, setup: Option<Reuse>) -> Result<Instructions, Fault> {
        let reset = self.lent.reset(self.start.store.directory(), &self.contents.base_layout, setup);
        self.attempt.limit.within(reset).await?;
        let tree = self.tree.host.clone();
        Ok(blocking(move || Instructions::for_reviewer(&tree)).await)
    }
}
