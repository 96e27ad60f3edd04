//! Settings, a key at a time, at the layer of the deployment, a project or a repo.

use longshore_proto::v1::{
    Config, ConfigLayer, GetConfigRequest, Json, SetConfigRequest, Setting, WriteResourceRequest, config_layer::Of,
    config_service_server::ConfigService,
};
use longshore_rules::{
    config::{DEPLOYMENT, KEYS, Key},
    resource::{Document, Kind, Repo},
};
use longshore_runtime::problem::Problem;
use tonic::Request;

use super::{
    Access, Answer, Api, Caller,
    resource::{self, Verb},
};
use crate::{error::Result, store::resource::Stored};

#[tonic::async_trait]
impl ConfigService for Api {
    async fn get_config(&self, request: Request<GetConfigRequest>) -> Answer<Config> {
        self.call(Access::Read, request, |caller, request| async move {
            let only = request.key.as_deref().map(Key::named).transpose()?;
            let layers = layers(self, &caller, holder(request.layer)).await?;
            let keys = KEYS.iter().filter(|key| only.is_none_or(|only| only.name == key.name));
            Ok(Config { settings: keys.map(|key| setting(key, &layers)).collect() })
        })
        .await
    }

    async fn set_config(&self, request: Request<SetConfigRequest>) -> Answer<Setting> {
        self.call(Access::Admin, request, |caller, request| set(self, caller, request)).await
    }
}

async fn set(api: &Api, caller: Caller, request: SetConfigRequest) -> Result<Setting> {
    let (key, (kind, name)) = (Key::named(&request.key)?, holder(request.layer));
    if key.is_deployment_wide() && kind != Kind::Config {
        return Err(Problem::invalid(format!("{} is one setting for the whole deployment", key.name))
            .hint(format!("leave out --{kind}"))
            .into());
    }
    let patch = WriteResourceRequest {
        idempotency_key: request.idempotency_key,
        kind: kind.to_string(),
        name: name.clone(),
        document: Some(Json { text: key.patch(request.value.as_deref().map(str::trim))?.to_string() }),
        file: None,
    };
    resource::write(api, caller.clone(), Verb::Set, patch).await?;
    Ok(setting(key, &layers(api, &caller, (kind, name)).await?))
}

/// The resource that holds a layer's keys.
fn holder(layer: Option<ConfigLayer>) -> (Kind, String) {
    match layer.and_then(|layer| layer.of) {
        Some(Of::Repo(name)) => (Kind::Repo, name),
        Some(Of::Project(name)) => (Kind::Project, name),
        None => (Kind::Config, DEPLOYMENT.into()),
    }
}

/// That resource, and those that it falls back on.
async fn layers(api: &Api, caller: &Caller, first: (Kind, String)) -> Result<Vec<(Kind, Stored)>> {
    let db = api.store.get().await?;
    let (mut layers, mut next) = (Vec::new(), Some(first));
    while let Some((kind, name)) = next {
        let stored = resource::existing(&db, caller, kind, &name).await?;
        next = match kind {
            Kind::Repo => Some((Kind::Project, Repo::from_json(&stored.document)?.project().into())),
            Kind::Project => Some(holder(None)),
            _ => None,
        };
        layers.push((kind, stored));
    }
    Ok(layers)
}

fn setting(key: &Key, layers: &[(Kind, Stored)]) -> Setting {
    let set = layers.iter().find_map(|(kind, stored)| Some((key.value_in(&stored.document)?, kind, &stored.name)));
    let (value, source, source_name) = match set {
        Some((value, Kind::Config, _)) => (value, DEPLOYMENT, None),
        Some((value, kind, name)) => (value, kind.as_str(), Some(name.clone())),
        None => (key.built_in.into(), "built_in", None),
    };
    Setting { key: key.name.into(), value, source: source.into(), source_name, description: key.description.into() }
}
