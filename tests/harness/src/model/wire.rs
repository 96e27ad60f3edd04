//! The HTTP that the providers have in common.

use std::{
    io,
    time::{SystemTime, UNIX_EPOCH},
};

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use serde_json::Value;

use super::Reply;

/// Streams all the events, or only the first for a reply that breaks off.
pub fn events(reply: &Reply, events: Vec<Value>) -> Response {
    let frames = stream::iter(events).map(|event| {
        let name = event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
        Ok(format!("{name}data: {event}\n\n"))
    });
    let cut = async {
        // Yielding lets the server flush the first event before the error closes the connection.
        tokio::task::yield_now().await;
        Err(io::Error::from(io::ErrorKind::ConnectionReset))
    };
    let body = match reply {
        Reply::Cut => Body::from_stream(frames.take(1).chain(stream::once(cut))),
        Reply::Stall => Body::from_stream(frames.take(1).chain(stream::pending())),
        _ => Body::from_stream(frames),
    };
    ([("content-type", "text/event-stream")], body).into_response()
}

pub fn error(status: u16, headers: &[(&str, &str)], body: &Value) -> Response {
    let response = Response::builder().status(status).header("content-type", "application/json");
    let response = headers.iter().fold(response, |response, (name, value)| response.header(*name, *value));
    response.body(body.to_string().into()).expect("a valid response")
}

pub fn id(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::new_v4().simple())
}

/// The Unix time so many seconds from now.
pub fn from_now(seconds: i64) -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).expect("a clock past 1970").as_secs().cast_signed() + seconds
}
