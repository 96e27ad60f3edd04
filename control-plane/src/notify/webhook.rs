//! A notice as a webhook, by Standard Webhooks 1.0.

use jiff::Timestamp;
use longshore_rules::notify::{AnyNotice, signature::SigningKey};
use reqwest::header::CONTENT_TYPE;

use super::endpoint::{self, Endpoint, Failure};

pub async fn post(endpoint: &Endpoint, key: &str, notice: &AnyNotice) -> Result<(), Failure> {
    let (body, now) = (notice.payload().to_string(), Timestamp::now().as_second());
    let request = endpoint
        .client
        .post(endpoint.url.clone())
        .header(CONTENT_TYPE, "application/json")
        .header("webhook-id", key)
        .header("webhook-timestamp", now)
        .header("webhook-signature", SigningKey::new(&endpoint.secret)?.sign(key, now, &body));
    endpoint::send(request.body(body)).await.map(drop)
}
