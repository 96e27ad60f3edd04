//! GitHub's webhooks, with the fields that say what each is about.

use serde_json::{Value, json};

use super::{
    checks::{progress, status_state},
    shapes::{self, Fields},
};
use crate::hosting::{Change, Delivery, Event, Host, hmac_sha256};

pub(super) fn delivery(host: &Host, event: &Event, secret: &str) -> Delivery {
    let (name, payload) = payload(host, event);
    let about = json!({"repository": shapes::repo(host, &event.repo), "sender": shapes::user(host, &event.by)});
    let body = payload.and(about).to_string();
    let headers = vec![
        ("user-agent", "GitHub-Hookshot/0".into()),
        ("x-github-event", name.into()),
        ("x-github-delivery", uuid::Uuid::new_v4().to_string()),
        ("x-hub-signature-256", format!("sha256={}", hmac_sha256(secret, &body))),
    ];
    Delivery { headers, body }
}

fn payload(host: &Host, event: &Event) -> (&'static str, Value) {
    let pull = |action: &str, number: &u64| {
        let pull = &host.repos[&event.repo].pulls[number];
        let ends = json!({"head": {"ref": pull.branch, "sha": pull.head}, "base": {"ref": pull.base, "sha": pull.base_commit}});
        json!({"action": action, "pull_request": ends.each("number", *number)})
    };
    let changed = |action: &str, number: &u64| ("pull_request", pull(action, number).each("number", *number));
    match &event.change {
        Change::Pushed { branch, before, after } => {
            let [from, to] = [before, after].map(|commit| commit.clone().unwrap_or("0".repeat(40)));
            let push = json!({"ref": format!("refs/heads/{branch}"), "before": from, "after": to});
            ("push", push.and(json!({"created": before.is_none(), "deleted": after.is_none()})))
        }
        Change::Checked(check) if check.log.is_none() => (
            "status",
            json!({"id": check.id, "sha": check.commit, "context": check.name, "state": status_state(check.state)}),
        ),
        Change::Checked(check) => {
            let (status, conclusion) = progress(check.state);
            let run = json!({"id": check.id, "name": check.name, "head_sha": check.commit, "pull_requests": []});
            let run = run.and(json!({"status": status, "conclusion": conclusion}));
            ("check_run", json!({"action": conclusion.map_or("created", |_| "completed"), "check_run": run}))
        }
        Change::Opened(number) => changed("opened", number),
        Change::Edited(number) => changed("edited", number),
        Change::HeadMoved(number) => changed("synchronize", number),
        Change::Closed(number) | Change::Merged(number) => changed("closed", number),
        Change::Reopened(number) => changed("reopened", number),
        Change::Queued(number) => changed("enqueued", number),
        Change::Dequeued(number) => changed("dequeued", number),
        Change::Reviewed { number, review } => {
            ("pull_request_review", pull("submitted", number).each("review", json!({"id": review})))
        }
        Change::Commented { number, comment } => {
            let comments = &host.repos[&event.repo].pulls[number].comments;
            let (name, about) = if comments.iter().any(|it| it.id == *comment && it.place.is_some()) {
                ("pull_request_review_comment", pull("created", number))
            } else {
                ("issue_comment", json!({"action": "created", "issue": {"number": number, "pull_request": {}}}))
            };
            (name, about.each("comment", json!({"id": comment})))
        }
    }
}
