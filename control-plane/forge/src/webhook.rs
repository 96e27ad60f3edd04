//! Webhooks: whether one is the forge's, and what it suggests looking at. Nothing else in it is believed.

use std::borrow::Cow;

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
    let signed = |text: &[u8], signature: Option<&[u8]>| {
        let signature = signature.and_then(|digits| hex::decode(digits).ok()).unwrap_or_default();
        hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, secret), text, &signature).is_ok()
    };
    !secret.is_empty()
        && match kind {
            ForgeKind::GitHub => signed(body, header("x-hub-signature-256").and_then(|it| it.strip_prefix(b"sha256="))),
            // Of a form, Gitea signs the JSON and not the body.
            ForgeKind::Gitea => signed(&payload(body), header("x-gitea-signature").or(header("x-forgejo-signature"))),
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
    let event: Value = serde_json::from_slice(&payload(body)).ok()?;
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

/// The JSON. GitHub's default content type, and one of Gitea's, is a form with it in one field.
fn payload(body: &[u8]) -> Cow<'_, [u8]> {
    let field = if body.starts_with(b"payload=") { url::form_urlencoded::parse(body).next() } else { None };
    field.map_or(body.into(), |(_, json)| json.into_owned().into_bytes().into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn header(name: &'static str, value: &str) -> HeaderMap {
        [(name.parse().unwrap(), value.parse().unwrap())].into_iter().collect()
    }

    #[test]
    fn the_example_in_githubs_docs_is_authentic() {
        let signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let headers = header("x-hub-signature-256", signature);
        assert!(is_authentic(ForgeKind::GitHub, b"It's a Secret to Everybody", &headers, b"Hello, World!"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_push_is_read_alike_as_json_and_as_a_form_and_any_change_breaks_its_signature(
            branch in r#"[a-z/+&=%" é語]{1,12}"#,
            is_form in any::<bool>(),
        ) {
            let json = json!({"repository": {"full_name": "acme/api"}, "ref": format!("refs/heads/{branch}")}).to_string();
            let form = url::form_urlencoded::Serializer::new(String::new()).append_pair("payload", &json).finish();
            let body = if is_form { &form } else { &json };
            let sign = |text: &str| hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, b"key"), text.as_bytes()));
            for (kind, headers) in [
                (ForgeKind::GitHub, header("x-hub-signature-256", &format!("sha256={}", sign(body)))),
                (ForgeKind::Gitea, header("x-gitea-signature", &sign(&json))),
            ] {
                assert_eq!(hint(kind, body.as_bytes()).unwrap().branch.as_ref(), Some(&branch));
                assert!(is_authentic(kind, b"key", &headers, body.as_bytes()));
                assert!(!is_authentic(kind, b"key", &headers, body.replacen("acme", "acne", 1).as_bytes()));
            }
        }
    }
}
