//! What a worker may know of secrets under a lease: the values that it names, and fingerprints of the rest.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use longshore_proto::v1::{
    Fingerprints, GetLeaseFingerprintsRequest, GetLeaseSecretsRequest, LeaseSecrets, Secret, SecretPurpose,
};
use longshore_rules::{resource::Header, settings::Performer, workflow::Action};
use longshore_runtime::{
    mask,
    problem::{Kind, Problem},
    word::Word,
};

use super::{Api, Caller, claimed_lease, lease_forge, lease_is_over};
use crate::{
    error::{Error, Result},
    secrets::title,
    store::{self, audit, secret::Sealed, task::Record},
};

pub async fn fingerprints(api: &Api, caller: Caller, request: GetLeaseFingerprintsRequest) -> Result<Fingerprints> {
    api.secrets.fingerprints(&leased(api, &caller, &request.attempt_id).await?.1).await
}

pub async fn values(api: &Api, caller: Caller, request: GetLeaseSecretsRequest) -> Result<LeaseSecrets> {
    let (record, usable) = leased(api, &caller, &request.attempt_id).await?;
    let (purpose, repo) = (request.purpose(), &record.settings.repo);
    if purpose == SecretPurpose::Git && repo.borrows_git_credentials() {
        return lease_forge::git_credential(api, &caller, &record).await;
    }
    let agent = record.settings.performer_now(&record.machine).map(|performer| performer.agent);
    let (used, values): (Vec<_>, BTreeMap<_, _>) =
        try_join_all(named(&record, purpose)?.into_iter().map(|name| open(api, &record, &usable, name)))
            .await?
            .into_iter()
            .map(|(sealed, value)| (&sealed.secret, (&sealed.secret.name, value)))
            .unzip();

    // No value leaves before its use is on record.
    let entry = |secret: &&Secret| use_of(&caller, &record, title(&secret.name, secret.project.as_deref()), purpose);
    audit::insert(&api.store.get().await?, &used.iter().map(entry).collect::<Vec<_>>()).await?;

    let value = |name: &String| values.get(name).cloned().unwrap_or_default();
    let header = |header: &Header| match header {
        Header::Literal(text) => text.clone(),
        Header::Secret { secret } => value(secret),
    };
    let fingerprints = values.iter().flat_map(|(name, value)| mask::fingerprints(name, value, &[])).collect();
    let mut secrets = LeaseSecrets { fingerprints, ..LeaseSecrets::default() };
    match purpose {
        SecretPurpose::Git => {
            (secrets.git_secret, secrets.git_username) =
                (repo.git_secret.as_ref().map(value), repo.git_username.clone());
        }
        SecretPurpose::Setup => {
            secrets.setup_env = repo.setup_secrets.iter().map(|(key, name)| (key.clone(), value(name))).collect();
        }
        SecretPurpose::Model | SecretPurpose::Unspecified => {
            secrets.model_key = agent.and_then(|agent| agent.key_secret.as_ref()).map(value);
            let headers = agent.iter().flat_map(|agent| &agent.headers);
            secrets.model_headers = headers.map(|(name, it)| (name.clone(), header(it))).collect();
        }
    }
    Ok(secrets)
}

pub fn use_of(caller: &Caller, record: &Record, secret: String, purpose: SecretPurpose) -> audit::Entry {
    audit::Entry {
        action: "use_secret".into(),
        target: secret,
        task: Some(record.machine.number),
        detail: Some(format!("for {} in attempt {}", purpose.word(), record.machine.attempt_count())),
        ..caller.entry()
    }
}

/// The task of a current lease, and the secrets that its project can use, its own first.
async fn leased(api: &Api, caller: &Caller, attempt_id: &str) -> Result<(Record, Vec<Sealed>)> {
    let (lease, db) = (claimed_lease(&caller.name, attempt_id)?, api.store.get().await?);
    let (task, _) = store::lease::current(&db, &lease).await?.ok_or_else(lease_is_over)?;
    let record = store::task::get(&db, task).await?;
    if record.machine.cursor.lease() != Some(&lease) {
        return Err(lease_is_over());
    }
    let project = record.settings.repo.project();
    caller.check_project(project, &record.machine.number.to_string())?;
    let usable = store::secret::of_project(&db, project).await?;
    Ok((record, usable))
}

/// A set-up's secrets go with any lease that needs a checkout, since its worker may have to set the base up first.
fn named(Record { machine, settings, .. }: &Record, purpose: SecretPurpose) -> Result<BTreeSet<&String>> {
    let stage = machine.cursor.stage().and_then(|name| machine.stage(&settings.workflow, name));
    Ok(match (purpose, stage.map(|stage| &stage.action)) {
        (SecretPurpose::Git, _) => settings.repo.git_secret.iter().collect(),
        (SecretPurpose::Setup, Some(Action::Agent(_) | Action::Command(_))) => {
            settings.repo.setup_secrets.values().collect()
        }
        (SecretPurpose::Model, _) if let Some(Performer { agent, .. }) = settings.performer_now(machine) => {
            let in_headers = agent.headers.values().filter_map(|header| match header {
                Header::Secret { secret } => Some(secret),
                Header::Literal(_) => None,
            });
            agent.key_secret.iter().chain(in_headers).collect()
        }
        _ => return Err(Problem::new(Kind::NotAllowed, "the lease's step has no use for those secrets").into()),
    })
}

async fn open<'a>(api: &Api, record: &Record, usable: &'a [Sealed], name: &str) -> Result<(&'a Sealed, String)> {
    let missing = |message: String| {
        let number = record.machine.number;
        let hint =
            format!("put that right, or run `longshore secret set {name}`; then `longshore answer {number} retry`");
        Error::from(Problem::not_found(message).hint(hint))
    };
    let sealed = usable.iter().find(|sealed| sealed.secret.name == name).ok_or_else(|| {
        missing(format!("neither project {} nor the deployment has a secret {name}", record.settings.repo.project()))
    })?;
    Ok((sealed, api.secrets.value(sealed).await.map_err(missing)?))
}
