//! `config`.

use clap::{Args, Subcommand};
use longshore_proto::v1::{
    ConfigLayer, GetConfigRequest, SetConfigRequest, Setting, config_layer::Of,
    config_service_client::ConfigServiceClient,
};

use super::{
    Session,
    resource::{self, Agent, Document, History},
};
use crate::{
    Result,
    link::{self, Link},
    output::{
        table::{Cell, table},
        text,
    },
    rpc,
};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum ConfigCommand {
    /// Show settings, and where each value comes from
    Get {
        /// The one to show [default: all]
        key: Option<String>,
        #[command(flatten)]
        layer: Layer,
    },
    /// Change a setting; tasks keep the defaults that they were enqueued with
    Set {
        /// As `config get` shows it
        key: String,
        /// The new value
        #[arg(allow_negative_numbers = true)]
        value: String,
        #[command(flatten)]
        layer: Layer,
    },
    /// Go back to the value of the project, the deployment or the built-in one
    Unset {
        /// As `config get` shows it
        key: String,
        #[command(flatten)]
        layer: Layer,
    },
    /// Show who changed the deployment's settings, when and how
    History(History),
}

#[derive(Args)]
pub struct Layer {
    /// For this project [default: the deployment]
    #[arg(long, value_name = "NAME", conflicts_with = "repo")]
    project: Option<String>,
    /// For this repo
    #[arg(long, value_name = "NAME")]
    repo: Option<String>,
}

impl ConfigCommand {
    pub async fn run(self, session: &Session) -> Result<()> {
        let output = &session.output;
        let (key, value, layer) = match self {
            Self::Get { key, layer } => {
                let settings = get(&session.connect().await?, key.clone(), layer).await?;
                return match &settings[..] {
                    [setting] if key.is_some() => output.show(setting, |_| list(&settings)),
                    all => output.list(all, "No settings", list),
                };
            }
            Self::History(history) => return history.run(session, "config", "deployment").await,
            Self::Set { key, value, layer } => (key, Some(value), layer),
            Self::Unset { key, layer } => (key, None, layer),
        };
        let request =
            SetConfigRequest { idempotency_key: link::idempotency_key(), key, value, layer: Some(layer.into()) };
        let setting = session.connect().await?.call(rpc!(ConfigServiceClient::set_config, request)).await?;
        output.show(&setting, |it| text::line(&format!("{} is {} ({})", it.key, value_of(it), source(it))))
    }
}

impl From<Layer> for ConfigLayer {
    fn from(layer: Layer) -> Self {
        Self { of: layer.repo.map(Of::Repo).or(layer.project.map(Of::Project)) }
    }
}

/// The agent that a repo, its project or the deployment has chosen. The default one counts as chosen once it has been
/// given a key or a server, since it then needs no login on any machine.
pub async fn chosen_agent(link: &Link, repo: &str) -> Result<Option<String>> {
    let setting = get(link, Some("agent".into()), Layer { project: None, repo: Some(repo.into()) }).await?.pop();
    let Some(setting) = setting else { return Ok(None) };
    if setting.source != "built_in" {
        return Ok(Some(setting.value));
    }
    let agent = Document::of(&resource::get::<Agent>(link, &setting.value).await?);
    Ok(agent.text("key_secret").or(agent.text("base_url")).map(|_| setting.value))
}

async fn get(link: &Link, key: Option<String>, layer: Layer) -> Result<Vec<Setting>> {
    let request = GetConfigRequest { key, layer: Some(layer.into()) };
    Ok(link.call(rpc!(ConfigServiceClient::get_config, request)).await?.settings)
}

fn list(settings: &[Setting]) -> String {
    let row = |it: &Setting| [&it.key, value_of(it), &source(it), &it.description].map(Cell::from);
    table(["KEY", "VALUE", "SOURCE", "MEANING"], settings.iter().map(row))
}

pub fn value_of(setting: &Setting) -> &str {
    if setting.value.is_empty() { "not set" } else { &setting.value }
}

pub fn source(setting: &Setting) -> String {
    format!("{} {}", setting.source.replace('_', " "), setting.source_name()).trim_end().to_owned()
}
