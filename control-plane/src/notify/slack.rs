//! A notice as a message in its task's thread. Slack has no idempotency key, so a try in doubt looks before it posts.

use longshore_rules::{
    notify::{
        AnyNotice,
        slack::{Post, has_key},
    },
    text,
};
use reqwest::{RequestBuilder, header::CONTENT_TYPE};
use serde_json::{Value, json};
use url::form_urlencoded::Serializer;

use super::endpoint::{self, Endpoint, Failure, USUAL_PAUSE};
use crate::store::{
    self, Store,
    notice::{self, Claimed},
};

const MOST_PAGES: usize = 5;
/// In seconds, between Slack's clock and Postgres's.
const SKEW: i64 = 300;
/// Slack says of the first two that the call may have worked.
const PASSING: [&str; 6] = [
    "fatal_error",
    "internal_error",
    "org_login_required",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
];
const OVERRUN: [&str; 2] = ["ratelimited", "rate_limited"];
const NO_REPLIES: [&str; 3] =
    ["cannot_reply_to_message", "restricted_action_non_threadable_channel", "restricted_action_thread_locked"];

pub async fn post(
    store: &Store,
    slack: &Endpoint,
    channel: &str,
    lane: &str,
    item: &Claimed,
    notice: &AnyNotice,
) -> Result<(), Failure> {
    let db = store.get().await?;
    let thread = match item.task {
        Some(task) => notice::thread(&db, task, lane).await?,
        None => None,
    };
    let chat_id = store::principal::list(&db, Some(notice.person())).await?.pop().and_then(|user| user.chat_id);
    drop(db);
    let mut post = Post { notice, key: &item.key, channel, thread: thread.as_deref(), chat_id: chat_id.as_deref() };
    let mut answer = post_once(slack, &post, item).await?;
    // The channel may still take what the thread does not.
    if answer["error"].as_str().is_some_and(|error| NO_REPLIES.contains(&error)) && post.thread.take().is_some() {
        answer = post_once(slack, &post, item).await?;
    }
    if let Some((ts, task)) = accepted(answer)?["ts"].as_str().zip(item.task).filter(|_| post.thread.is_none()) {
        notice::begin_thread(&store.get().await?, task, lane, &text::line(ts, 100)).await?;
    }
    Ok(())
}

/// Slack's answer, which may be a refusal.
async fn post_once(slack: &Endpoint, post: &Post<'_>, item: &Claimed) -> Result<Value, Failure> {
    if item.in_doubt
        && let Some(earlier) = find(slack, post, item.created_at.as_second() - SKEW).await?
    {
        return Ok(json!({"ok": true, "ts": earlier["ts"]}));
    }
    let request = method(slack, "chat.postMessage").header(CONTENT_TYPE, "application/json; charset=utf-8");
    call(request.body(post.arguments().to_string())).await
}

pub async fn whoami(slack: &Endpoint) -> Result<String, Failure> {
    Ok(text::line(read(slack, "auth.test", &[]).await?["user"].as_str().unwrap_or_default(), 100))
}

/// A token that may not read the channel finds nothing, since a message twice is better than none.
async fn find(slack: &Endpoint, post: &Post<'_>, oldest: i64) -> Result<Option<Value>, Failure> {
    let name = if post.thread.is_some() { "conversations.replies" } else { "conversations.history" };
    let (oldest, mut cursor) = (oldest.to_string(), String::new());
    for _ in 0..MOST_PAGES {
        let thread = post.thread.unwrap_or_default();
        let fields =
            [("channel", post.channel), ("ts", thread), ("oldest", &oldest), ("limit", "200"), ("cursor", &cursor)];
        let page = match read(slack, name, &fields).await {
            Err(failure) if failure.is_final => {
                tracing::warn!(channel = post.channel, "a message may be posted twice: {}", failure.why);
                break;
            }
            page => page?,
        };
        if let Some(found) = page["messages"].as_array().into_iter().flatten().find(|it| has_key(it, post.key)) {
            return Ok(Some(found.clone()));
        }
        cursor = page["response_metadata"]["next_cursor"].as_str().unwrap_or_default().to_owned();
        if cursor.is_empty() {
            break;
        }
    }
    Ok(None)
}

/// Methods that read take a form, and no JSON. Empty fields are left out.
async fn read(slack: &Endpoint, name: &str, fields: &[(&str, &str)]) -> Result<Value, Failure> {
    let form = Serializer::new(String::new()).extend_pairs(fields.iter().filter(|(_, it)| !it.is_empty())).finish();
    accepted(call(method(slack, name).header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)).await?)
}

fn method(slack: &Endpoint, name: &str) -> RequestBuilder {
    slack.client.post(format!("{}{name}", slack.url)).bearer_auth(&slack.secret)
}

async fn call(request: RequestBuilder) -> Result<Value, Failure> {
    Ok(endpoint::send(request).await?.json().await?)
}

/// Slack refuses with a 200 whose body says so.
fn accepted(answer: Value) -> Result<Value, Failure> {
    if answer["ok"] == true {
        return Ok(answer);
    }
    let error = answer["error"].as_str().unwrap_or("an unknown error");
    let (is_passing, is_overrun) = (PASSING.contains(&error), OVERRUN.contains(&error));
    let remedy = match error {
        "channel_not_found" | "not_in_channel" => "; check the channel's id, and invite the app to it",
        "invalid_auth" | "not_authed" | "token_revoked" | "token_expired" | "account_inactive" => "; replace its token",
        "missing_scope" => "; the app needs chat:write, and channels:history or groups:history",
        _ => "",
    };
    Err(Failure {
        why: format!("Slack answered {}{remedy}", text::line(error, 100)),
        is_final: !is_passing && !is_overrun,
        in_doubt: is_passing,
        pause: is_overrun.then_some(USUAL_PAUSE),
    })
}
