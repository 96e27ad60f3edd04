//! Webhooks, with a secret token or, for a secret of the form `whsec_KEY`, a signature.

use base64::{Engine, prelude::BASE64_STANDARD};
use ring::hmac;
use serde_json::json;

use super::{Api, user, with};
use crate::hosting::{Change, Delivery, Event, Host};

pub(super) fn delivery(api: &Api, host: &Host, event: &Event, secret: &str) -> Delivery {
    let repo = &host.repos[&event.repo];
    let (name, payload) = match &event.change {
        Change::Pushed { branch, before, after } => {
            let [before, after] = [before, after].map(|sha| sha.clone().unwrap_or("0".repeat(40)));
            let name = format!("refs/heads/{branch}");
            ("Push Hook", json!({"object_kind": "push", "ref": name, "before": before, "after": after}))
        }
        Change::Checked(check) => {
            let pipeline = api.pipeline(host, repo, &check.commit);
            let request = api.request_of(&check.commit).map(|iid| json!({"iid": iid}));
            (
                "Pipeline Hook",
                json!({"object_kind": "pipeline", "object_attributes": pipeline, "merge_request": request}),
            )
        }
        Change::Commented { number, comment } => {
            let note = json!({"id": comment * 2, "noteable_type": "MergeRequest"});
            ("Note Hook", json!({"object_kind": "note", "object_attributes": note, "merge_request": {"iid": number}}))
        }
        Change::Opened(number)
        | Change::Edited(number)
        | Change::HeadMoved(number)
        | Change::Closed(number)
        | Change::Reopened(number)
        | Change::Merged(number)
        | Change::Queued(number)
        | Change::Dequeued(number)
        | Change::Reviewed { number, .. } => {
            let request = json!({"iid": number, "last_commit": {"id": repo.pulls[number].head}});
            ("Merge Request Hook", json!({"object_kind": "merge_request", "object_attributes": request}))
        }
    };
    let project = json!({"id": repo.id, "path_with_namespace": repo.name});
    let body = with(payload, json!({"user": user(host, &event.by), "project": project})).to_string();
    let mut headers = vec![("x-gitlab-event", name.to_owned())];
    match secret.strip_prefix("whsec_") {
        Some(key) => {
            let key = hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(key).unwrap());
            let (id, time) = (uuid::Uuid::new_v4().to_string(), jiff::Timestamp::now().as_second().to_string());
            let signature = BASE64_STANDARD.encode(hmac::sign(&key, format!("{id}.{time}.{body}").as_bytes()));
            let signature = format!("v1,{signature}");
            headers.extend([("webhook-id", id), ("webhook-timestamp", time), ("webhook-signature", signature)]);
        }
        None => headers.push(("x-gitlab-token", secret.into())),
    }
    Delivery { headers, body }
}
