//! `config`.

use clap::Subcommand;
use longshore_proto::v1::{GetConfigRequest, SetConfigRequest, Setting, config_service_client::ConfigServiceClient};

use super::Session;
use crate::{
    Result, link,
    output::{
        table::{Cell, table},
        text,
    },
    rpc,
};

#[derive(Subcommand)]
pub enum ConfigCommand {
    /// Show settings, and where each value comes from
    Get {
        /// The one to show [default: all]
        key: Option<String>,
    },
    /// Change a setting; tasks keep the defaults that they were enqueued with
    Set {
        /// As `config get` shows it
        key: String,
        /// The new value
        #[arg(allow_negative_numbers = true)]
        value: String,
    },
    /// Go back to a setting's built-in value
    Unset {
        /// As `config get` shows it
        key: String,
    },
}

impl ConfigCommand {
    pub async fn run(self, session: &Session) -> Result<()> {
        let (link, output) = (session.connect().await?, &session.output);
        let (key, value) = match self {
            Self::Get { key } => {
                let request = GetConfigRequest { key: key.clone() };
                let settings = link.call(rpc!(ConfigServiceClient::get_config, request)).await?.settings;
                return match &settings[..] {
                    [setting] if key.is_some() => output.show(setting, |_| list(&settings)),
                    all => output.list(all, "No settings", list),
                };
            }
            Self::Set { key, value } => (key, Some(value)),
            Self::Unset { key } => (key, None),
        };
        let request = SetConfigRequest { idempotency_key: link::idempotency_key(), key, value };
        let setting = link.call(rpc!(ConfigServiceClient::set_config, request)).await?;
        output.show(&setting, |it| text::line(&format!("{} is {} ({})", it.key, it.value, source(it))))
    }
}

fn list(settings: &[Setting]) -> String {
    let row = |it: &Setting| [&it.key, &it.value, &source(it), &it.description].map(Cell::from);
    table(["KEY", "VALUE", "SOURCE", "MEANING"], settings.iter().map(row))
}

fn source(setting: &Setting) -> String {
    setting.source.replace('_', " ")
}
