//! The flags that name an object store, and the client that they make.

use std::time::Duration;

use clap::{Args, ValueEnum};
use longshore_runtime::problem::Problem;
use object_store::{
    ClientConfigKey, RetryConfig,
    aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key},
    path::Path,
};
use reqwest::Url;

use crate::error::Result;

/// Short, because a reader is waiting, and the mover comes back by itself.
const RETRY_FOR: Duration = Duration::from_secs(10);

#[derive(Args, Clone, Default)]
pub struct ObjectStoreOptions {
    /// An S3-compatible store for logs and artifacts [default: they stay in Postgres]
    #[arg(long, env = "LONGSHORE_SERVER_OBJECT_STORE", value_name = "s3://BUCKET/PREFIX")]
    pub object_store: Option<String>,
    /// The store's address [default: AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL, or else Amazon's]
    #[arg(long, env = "LONGSHORE_SERVER_OBJECT_STORE_ENDPOINT", value_name = "URL", requires = "object_store")]
    pub object_store_endpoint: Option<String>,
    /// The bucket's region [default: AWS_REGION, AWS_DEFAULT_REGION, or else us-east-1]
    #[arg(long, env = "LONGSHORE_SERVER_OBJECT_STORE_REGION", value_name = "NAME", requires = "object_store")]
    pub object_store_region: Option<String>,
    /// Where the store's credentials come from
    #[arg(long, env = "LONGSHORE_SERVER_OBJECT_STORE_CREDENTIALS", value_name = "SOURCE", value_enum, default_value_t)]
    pub object_store_credentials: CredentialSource,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum CredentialSource {
    /// AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and AWS_SESSION_TOKEN if it is set
    #[default]
    Keys,
    /// Those if they are set, or else the role of this pod, container or instance
    Ambient,
}

/// A store as the flags describe it. Nothing has been asked of it yet.
#[derive(Clone)]
pub struct Client {
    pub s3: AmazonS3,
    pub url: String,
    pub endpoint: Option<String>,
    pub prefix: Path,
}

impl ObjectStoreOptions {
    pub(super) fn client(&self) -> Result<Option<Client>> {
        let Some(url) = &self.object_store else { return Ok(None) };
        let (bucket, prefix) = split(url)?;
        let retry = RetryConfig { max_retries: 2, retry_timeout: RETRY_FOR, ..RetryConfig::default() };
        // Every S3-compatible store has the plain form of a deletion.
        let mut builder = from_variables().with_bucket_name(bucket).with_retry(retry).with_disable_bulk_delete(true);
        if let Some(region) = &self.object_store_region {
            builder = builder.with_region(region);
        }
        check_credentials(&builder, self.object_store_credentials)?;

        let inherited = || builder.get_config_value(&Key::S3Endpoint).or(builder.get_config_value(&Key::Endpoint));
        let endpoint = self.object_store_endpoint.clone().or_else(inherited).as_deref().map(endpoint).transpose()?;
        if let Some(endpoint) = &endpoint {
            let plain = endpoint.starts_with("http:").to_string();
            builder = builder
                .with_config(Key::S3Endpoint, endpoint)
                .with_config(Key::Client(ClientConfigKey::AllowHttp), plain);
        }
        let s3 = builder
            .build()
            .map_err(|error| Problem::invalid(format!("the object store's settings are invalid: {error}")))?;
        let url = format!("s3://{bucket}/{prefix}").trim_end_matches('/').to_owned();
        Ok(Some(Client { s3, url, endpoint, prefix }))
    }
}

/// A secret that was read from a file often ends in a newline, and an empty variable is as good as none.
fn from_variables() -> AmazonS3Builder {
    let variables = std::env::vars_os().filter_map(|(name, value)| {
        let name = name.to_str().filter(|name| name.starts_with("AWS_"))?.to_ascii_lowercase();
        Some((name.parse::<Key>().ok()?, value.to_str().map(str::trim).filter(|value| !value.is_empty())?.to_owned()))
    });
    variables.fold(AmazonS3Builder::new(), |builder, (key, value)| builder.with_config(key, value))
}

fn split(url: &str) -> Result<(&str, Path)> {
    let invalid = || {
        Problem::invalid("--object-store does not name a bucket").hint("write it as s3://BUCKET or s3://BUCKET/PREFIX")
    };
    let rest = url.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("s3")).ok_or_else(invalid)?.1;
    let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
    if !is_name(bucket) {
        return Err(invalid().into());
    }
    let prefix = Path::parse(prefix)
        .map_err(|error| Problem::invalid(format!("the prefix in --object-store is invalid: {error}")))?;
    Ok((bucket, prefix))
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

fn endpoint(text: &str) -> Result<String> {
    let usable = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && !url.authority().contains('@')
            && url.query().or(url.fragment()).is_none()
    };
    let url = Url::parse(text).ok().filter(usable).ok_or_else(|| {
        Problem::invalid("the object store's endpoint is invalid")
            .hint("write it as https://HOST[:PORT], with no user or password")
    })?;
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

/// Without keys the client would ask the network for a role, which has to be the operator's choice.
fn check_credentials(builder: &AmazonS3Builder, source: CredentialSource) -> Result<()> {
    let keys = [(Key::AccessKeyId, "AWS_ACCESS_KEY_ID"), (Key::SecretAccessKey, "AWS_SECRET_ACCESS_KEY")];
    for (key, name) in keys.into_iter().chain([(Key::Token, "AWS_SESSION_TOKEN")]) {
        match builder.get_config_value(&key) {
            None if key != Key::Token && source == CredentialSource::Keys => {
                let hint = "set it, or use this machine's role with `--object-store-credentials ambient`";
                return Err(Problem::invalid(format!("the object store needs {name}, which is not set"))
                    .hint(hint)
                    .into());
            }
            // These two go into headers.
            Some(value) if key != Key::SecretAccessKey && !value.chars().all(|c| c.is_ascii_graphic()) => {
                return Err(Problem::invalid(format!("{name} holds a space or a character outside ASCII")).into());
            }
            _ => {}
        }
    }
    match builder.get_config_value(&Key::Region).filter(|region| !is_name(region)) {
        Some(region) => Err(Problem::invalid(format!("{region:?} is not the name of a region")).into()),
        None => Ok(()),
    }
}
