//! The deployment's settings, a key at a time.

use longshore_proto::v1::{
    Config, GetConfigRequest, Json, SetConfigRequest, Setting, WriteResourceRequest,
    config_service_server::ConfigService,
};
use longshore_rules::{
    config::{DEPLOYMENT, KEYS, Key},
    resource::Kind,
};
use serde_json::Value;
use tonic::Request;

use super::{
    Access, Answer, Api, Caller,
    resource::{self, Verb},
};
use crate::error::{Error, Result};

#[tonic::async_trait]
impl ConfigService for Api {
    async fn get_config(&self, request: Request<GetConfigRequest>) -> Answer<Config> {
        self.call(Access::Read, request, |_, request| async move {
            let only = request.key.as_deref().map(Key::named).transpose()?;
            let overrides = resource::existing(&self.store.get().await?, Kind::Config, DEPLOYMENT).await?.document;
            let keys = KEYS.iter().filter(|key| only.is_none_or(|only| only.name == key.name));
            Ok(Config { settings: keys.map(|key| setting(key, &overrides)).collect() })
        })
        .await
    }

    async fn set_config(&self, request: Request<SetConfigRequest>) -> Answer<Setting> {
        self.call(Access::Admin, request, |caller, request| set(self, caller, request)).await
    }
}

async fn set(api: &Api, caller: Caller, request: SetConfigRequest) -> Result<Setting> {
    let key = Key::named(&request.key)?;
    let patch = WriteResourceRequest {
        idempotency_key: request.idempotency_key,
        kind: Kind::Config.to_string(),
        name: DEPLOYMENT.into(),
        document: Some(Json { text: key.patch(request.value.as_deref().map(str::trim))?.to_string() }),
    };
    let written = resource::write(api, caller, Verb::Set, patch).await?.document.unwrap_or_default();
    let overrides =
        serde_json::from_str(&written.text).map_err(|error| Error::internal("cannot read the config", error))?;
    Ok(setting(key, &overrides))
}

fn setting(key: &Key, document: &Value) -> Setting {
    let (value, source) =
        key.value_in(document).map_or((key.built_in.into(), "built_in"), |value| (value, "deployment"));
    Setting { key: key.name.into(), value, source: source.into(), description: key.description.into() }
}
