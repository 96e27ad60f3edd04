//! What a forge announces, and the webhooks that carry it.

use ring::hmac;
use tokio::sync::mpsc;

use super::Check;

#[derive(Clone, Debug)]
pub struct Hook {
    pub repo: String,
    pub url: String,
    pub secret: String,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub by: String,
    pub repo: String,
    pub change: Change,
}

/// A lone number is a pull request's.
#[derive(Clone, Debug)]
pub enum Change {
    Pushed { branch: String, before: Option<String>, after: Option<String> },
    Checked(Check),
    Opened(u64),
    Edited(u64),
    HeadMoved(u64),
    Closed(u64),
    Reopened(u64),
    Merged(u64),
    Queued(u64),
    Dequeued(u64),
    Reviewed { number: u64, review: u64 },
    Commented { number: u64, comment: u64 },
}

#[derive(Clone, Debug)]
pub struct Delivery {
    pub headers: Vec<(&'static str, String)>,
    /// JSON
    pub body: String,
}

/// In hex.
pub fn hmac_sha256(secret: &str, body: &str) -> String {
    hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body.as_bytes()))
}

/// Posts each delivery to its URL once: forges do not try again by themselves.
pub(super) async fn deliver(mut deliveries: mpsc::Receiver<(String, Delivery)>) {
    longshore_runtime::tls::install_provider();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(std::time::Duration::from_secs(10));
    let client = client.build().unwrap();
    while let Some((url, Delivery { headers, body })) = deliveries.recv().await {
        let request = client.post(url).header("content-type", "application/json").body(body);
        headers.into_iter().fold(request, |request, (name, value)| request.header(name, value)).send().await.ok();
    }
}
