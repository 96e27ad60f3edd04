//! Reading as much of a pull request as the rules can use, and no more, since every request is budgeted.

use futures::{StreamExt, TryFutureExt, TryStreamExt, future::try_join_all, stream};
use longshore_forge::Error as ForgeError;
use longshore_rules::{
    dispatch,
    ids::Commit,
    pull::{
        self, Basis, Details, MAX_EXCERPT_BYTES, Sight, text,
        view::{Check, Discussion, Login, Pull, PullState},
    },
};

use super::look::{Look, Result};
use crate::store;

/// The end of a log, in which the failure is looked for.
const LOG_TAIL_BYTES: usize = 1 << 20;
const REQUESTS_AT_ONCE: usize = 4;

impl Look<'_> {
    pub(super) async fn gather(&self, pull: Pull) -> Result<Sight> {
        let (task, client) = (self.task(), &self.linked.client);
        if pull.state != PullState::Open || task.cursor.outcome().is_some() || !task.target.writable {
            return Ok(Sight { pull, discussion: Discussion::default(), details: None });
        }
        if !task.follows(&self.record.settings.workflow) || task.paused_by.is_some() {
            return Ok(Sight { discussion: client.discussion(pull.number).await?, pull, details: None });
        }
        let talk = async {
            let discussion = client.discussion(pull.number).await?;
            Ok((self.writers(&discussion).await?, discussion))
        };
        let ((writers, discussion), checks, merge, protection, branch_tip) = tokio::try_join!(
            talk,
            client.checks(&pull.head),
            client.merge_state(&pull),
            client.merge_policy(&pull.base_branch),
            client.branch_tip(&pull.head_branch),
        )?;
        let queue_paused_by = self.queue_paused_by().await?;
        let mut details = Details {
            basis: Basis::of(task),
            at: self.claim.at,
            pace: self.loops.pace,
            policy: self.repo.pull_requests.clone(),
            auto_merge: self.repo.auto_merge,
            queue_paused_by,
            branch_tip,
            merge,
            protection,
            checks,
            base_checks: vec![],
            start_checks: vec![],
            logs: Default::default(),
            writers: writers.into_iter().collect(),
        };
        if !details.failed_checks().is_empty() {
            (details.base_checks, details.start_checks) = self.checks_of_base(&details.merge.base_tip).await?;
            let logs =
                try_join_all(pull::logs_wanted(task, &details).into_iter().map(|check| self.excerpt(check))).await?;
            details.logs = logs.into_iter().flatten().collect();
        }
        Ok(Sight { pull, discussion, details: Some(details) })
    }

    async fn queue_paused_by(&self) -> Result<Option<String>> {
        let holds = store::hold::all(&self.loops.store.get().await?).await?;
        let needs = dispatch::Needs::of(self.task(), &self.record.settings);
        Ok(holds.pauses().find(|pause| pause.covers(&needs)).map(|pause| pause.by.clone()))
    }

    async fn writers(&self, discussion: &Discussion) -> longshore_forge::Result<Vec<Login>> {
        let voices: Vec<_> = discussion.voices().into_iter().cloned().collect();
        let ask = |login: Login| async move { Ok(self.linked.client.can_write(&login).await?.then_some(login)) };
        let answers = stream::iter(voices).map(ask).buffer_unordered(REQUESTS_AT_ONCE);
        answers.try_collect::<Vec<_>>().map_ok(|writers| writers.into_iter().flatten().collect()).await
    }

    /// Those of its tip, and of the commit that the task's branch is on.
    async fn checks_of_base(&self, tip: &Commit) -> Result<(Vec<Check>, Vec<Check>)> {
        let start = async {
            let Some(start) = self.task().target.base.as_ref().filter(|start| *start != tip) else { return Ok(None) };
            match self.linked.client.checks(start).await {
                // A force-push can have taken the commit away.
                Err(ForgeError::NotFound(_) | ForgeError::Refused { .. }) => Ok(Some(vec![])),
                checks => checks.map(Some),
            }
        };
        let (of_tip, of_start) = tokio::try_join!(self.linked.client.checks(tip), start)?;
        Ok((of_tip.clone(), of_start.unwrap_or(of_tip)))
    }

    /// The author is better off without a log than not woken at all, so only a passing fault is waited out.
    async fn excerpt(&self, check: &Check) -> Result<Option<(String, String)>> {
        match self.linked.client.log_tail(check, LOG_TAIL_BYTES).await {
            Ok(log) => Ok(log.map(|log| (check.name.clone(), text::excerpt(log.as_bytes(), MAX_EXCERPT_BYTES)))),
            Err(error @ ForgeError::RateLimited { .. }) => Err(error.into()),
            Err(error @ ForgeError::Transient(_)) if self.claim.failures < 3 => Err(error.into()),
            Err(error) => {
                tracing::warn!("cannot read a CI log: {error}");
                Ok(None)
            }
        }
    }
}
