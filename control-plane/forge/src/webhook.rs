//! Webhooks: whether one is the forge's, and what it suggests looking at. Nothing else in it is believed.

use base64::{Engine, prelude::BASE64_STANDARD};
use longshore_rules::{
    forge::{ForgeKind, RepoPath},
    ids::Commit,
    pull::view::PullNumber,
};
use reqwest::header::HeaderMap;
use ring::hmac;
use serde_json::Value;
use subtle::ConstantTimeEq;

/// What may have changed in a repo.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hint {
    pub repo: RepoPath,
    pub pull: Option<PullNumber>,
    /// One whose checks changed.
    pub commit: Option<Commit>,
    /// One that was pushed to or deleted, or whose pipeline changed.
    pub branch: Option<String>,
}

/// Takes the same time however much of a signature is right.
pub fn is_authentic(kind: ForgeKind, secret: &[u8], headers: &HeaderMap, body: &[u8]) -> bool {
    let header = |name: &str| Some(headers.get(name)?.as_bytes());
    let signed = |signature: Option<&[u8]>| {
        let signature = signature.and_then(|digits| hex::decode(digits).ok()).unwrap_or_default();
        hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, secret), body, &signature).is_ok()
    };
    !secret.is_empty()
        && match kind {
            ForgeKind::GitHub => signed(header("x-hub-signature-256").and_then(|it| it.strip_prefix(b"sha256="))),
            ForgeKind::Gitea => signed(header("x-gitea-signature").or(header("x-forgejo-signature"))),
            ForgeKind::GitLab => {
                header("x-gitlab-token").is_some_and(|token| token.ct_eq(secret).into())
                    || has_standard_signature(secret, headers, body) == Some(true)
            }
        }
}

/// GitLab's signing token follows Standard Webhooks. The time is not judged, since a replay only causes a look.
fn has_standard_signature(secret: &[u8], headers: &HeaderMap, body: &[u8]) -> Option<bool> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let key = BASE64_STANDARD.decode(secret.strip_prefix(b"whsec_")?).ok().filter(|key| !key.is_empty())?;
    let signed = [format!("{}.{}.", header("webhook-id")?, header("webhook-timestamp")?).as_bytes(), body].concat();
    let expected = BASE64_STANDARD.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), &signed));
    let mut signatures = header("webhook-signature")?.split(' ').filter_map(|it| it.strip_prefix("v1,"));
    Some(signatures.any(|signature| signature.as_bytes().ct_eq(expected.as_bytes()).into()))
}

/// `None` for an event that concerns no pull request, commit or branch.
pub fn hint(kind: ForgeKind, body: &[u8]) -> Option<Hint> {
    let event = payload(body)?;
    let first = |pointers: &[&str]| pointers.iter().filter_map(|at| event.pointer(at)).find(|value| !value.is_null());
    let (repo, pull, commit) = match kind {
        ForgeKind::GitHub | ForgeKind::Gitea => (
            first(&["/repository/full_name"]),
            first(&["/pull_request/number"]).or(first(&["/issue/pull_request"]).and(first(&["/issue/number"]))),
            first(&[
                "/sha",
                "/check_run/head_sha",
                "/check_suite/head_sha",
                "/workflow_run/head_sha",
                "/workflow_job/head_sha",
            ]),
        ),
        ForgeKind::GitLab => (
            first(&["/project/path_with_namespace"]),
            first(&[if event["object_kind"] == "merge_request" {
                "/object_attributes/iid"
            } else {
                "/merge_request/iid"
            }]),
            first(&["/object_attributes/sha", "/sha"]),
        ),
    };
    let branch = first(&["/ref", "/object_attributes/ref"])
        .and_then(Value::as_str)
        .filter(|name| !name.starts_with("refs/tags/"));
    let hint = Hint {
        repo: RepoPath::parse(repo?.as_str()?).ok()?,
        pull: pull.and_then(Value::as_u64).map(PullNumber),
        commit: commit.and_then(|commit| Commit::parse(commit.as_str()?).ok()),
        branch: branch
            .filter(|name| !name.contains('\0'))
            .map(|name| name.strip_prefix("refs/heads/").unwrap_or(name).to_owned()),
    };
    (hint.pull.is_some() || hint.commit.is_some() || hint.branch.is_some()).then_some(hint)
}

/// GitHub's default content type is a form with the JSON in one field.
fn payload(body: &[u8]) -> Option<Value> {
    if !body.starts_with(b"payload=") {
        return serde_json::from_slice(body).ok();
    }
    serde_json::from_str(&url::form_urlencoded::parse(body).next()?.1).ok()
}
