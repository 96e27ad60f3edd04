//! Settings that were resolved a moment ago. Most tasks differ from the last few only in their words.

use super::{
    Admitted, Catalogue, Request, admit_with,
    catalogue::only_repo,
    criteria,
    resolve::{Resolved, resolve},
};
use crate::refusal::Refusal;

const KEPT: usize = 32;

/// For requests between which no resource has changed.
#[derive(Default)]
pub struct Memo(Vec<((Request, Vec<String>), Resolved)>);

impl Memo {
    /// Requests that resolve alike share one copy of their settings.
    pub fn admit(&mut self, request: Request, catalogue: &Catalogue) -> Result<Admitted, Refusal> {
        admit_with(request, |request, brief| self.resolve(request, brief, catalogue))
    }

    fn resolve(&mut self, request: &Request, brief: &str, catalogue: &Catalogue) -> Result<Resolved, Refusal> {
        let Request { brief: blank, digest, title, priority, tags, not_before, ticket, .. } = Request::default();
        // Which repo is the only one depends on who asks.
        let repo = Some(request.repo.clone().map_or_else(|| only_repo(catalogue), Ok)?);
        let rest = Request { brief: blank, digest, title, priority, tags, not_before, ticket, repo, ..request.clone() };
        let key = (rest, criteria::listed(brief));
        if let Some((_, resolved)) = self.0.iter().rfind(|(known, _)| *known == key) {
            return Ok(resolved.clone());
        }
        let resolved = resolve(&key.0, brief, catalogue)?;
        self.0.drain(..(self.0.len() + 1).saturating_sub(KEPT));
        self.0.push((key, resolved.clone()));
        Ok(resolved)
    }
}
