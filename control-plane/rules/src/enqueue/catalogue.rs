//! Looking up the resources that a request names.

use std::borrow::Cow;

use serde_json::Value;

use crate::{
    refusal::Refusal,
    resource::{Document, Kind},
};

/// The stored resources that a request may refer to.
pub type Catalogue = [(Kind, String, Value)];

pub(super) fn find<D: Document>(catalogue: &Catalogue, name: &str) -> Result<D, Refusal> {
    D::from_json(&*document(catalogue, D::KIND, name)?)
}

pub(super) fn document<'a>(catalogue: &'a Catalogue, kind: Kind, name: &str) -> Result<Cow<'a, Value>, Refusal> {
    match catalogue.iter().find(|(of, stored, _)| *of == kind && stored == name) {
        Some((.., document)) => Ok(Cow::Borrowed(document)),
        None => kind.builtin(name).map(Cow::Owned).ok_or_else(|| kind.unknown(name)),
    }
}

pub(super) fn only_repo(catalogue: &Catalogue) -> Result<String, Refusal> {
    let mut repos = catalogue.iter().filter(|(kind, ..)| *kind == Kind::Repo);
    match (repos.next(), repos.next()) {
        (Some((_, name, _)), None) => Ok(name.clone()),
        (None, _) => {
            Err(Refusal::unknown("there is no repo yet").hint("add one with `longshore repo add NAME --url URL`"))
        }
        _ => Err(Refusal::invalid("the task names no repo, and there are several")
            .hint("choose one with --repo; `longshore repo list` shows them")),
    }
}
