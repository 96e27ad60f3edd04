//! Setting, listing and removing secrets.

use longshore_proto::v1::{
    ListSecretsRequest, ListSecretsResponse, RemoveSecretRequest, Secret, SetSecretRequest, SetSecretResponse,
    secret_service_server::SecretService, set_secret_request::Source,
};
use longshore_rules::{resource::Kind, text};
use longshore_runtime::{mask, problem::Problem};
use tonic::Request;

use super::{Access, Answer, Api, Caller};
use crate::{
    error::Result,
    secrets::{self, Reference, title, uses},
    store::{self, request},
};

#[tonic::async_trait]
impl SecretService for Api {
    async fn set_secret(&self, request: Request<SetSecretRequest>) -> Answer<SetSecretResponse> {
        self.call(Access::Admin, request, |caller, request| set(self, caller, request)).await
    }

    async fn list_secrets(&self, request: Request<ListSecretsRequest>) -> Answer<ListSecretsResponse> {
        self.call(Access::Read, request, |caller, ListSecretsRequest { project: only }| async move {
            only.iter().try_for_each(|project| caller.check_project(project, &format!("project {project}")))?;
            let shown = |project: &String| caller.sees(project) && only.as_ref().is_none_or(|only| only == project);
            let mut secrets = store::secret::list(&self.store.get().await?).await?;
            secrets.retain(|secret| secret.project.as_ref().is_none_or(shown));
            Ok(ListSecretsResponse { secrets })
        })
        .await
    }

    async fn remove_secret(&self, request: Request<RemoveSecretRequest>) -> Answer<Secret> {
        self.call(Access::Admin, request, |caller, request| remove(self, caller, request)).await
    }
}

async fn set(api: &Api, caller: Caller, mut request: SetSecretRequest) -> Result<SetSecretResponse> {
    let (name, project) = (request.name.clone(), request.project.clone());
    check_names(&name, project.as_deref())?;
    let title = title(&name, project.as_deref());
    let (value, reference) = match &mut request.source {
        Some(Source::Value(given)) => {
            let value = secrets::clean(given)?;
            // The request's hash is stored.
            *given = api.secrets.tag(&value);
            (value, None)
        }
        Some(Source::Reference(text)) => (String::new(), Reference::parse(text).map(|_| Some(text.clone()))?),
        None => return Err(Problem::invalid("a secret needs a value or a reference").into()),
    };
    let mut deed = caller.deed(&request.idempotency_key, &request)?.on(&title);
    deed.entry.detail.clone_from(&reference);
    let secret = Secret { name, project, reference, updated_by: caller.name.clone(), updated_at: None };
    let sealed = api.secrets.seal(secret, &value)?;
    let warning = match api.secrets.value(&sealed).await {
        Ok(value) if value.trim().len() >= mask::SHORTEST => None,
        Ok(_) => Some(format!("the {title} is shorter than {} bytes, which is too short to redact", mask::SHORTEST)),
        Err(why) => Some(why),
    };

    let mut connection = api.store.get().await?;
    let db = connection.transaction().await?;
    let work = async {
        store::resource::lock(&db).await?;
        api.secrets.check_key(&db).await?;
        if let Some(project) = &sealed.secret.project {
            store::resource::check_exists(&db, Kind::Project, project).await?;
        }
        store::secret::set(&db, &sealed).await
    };
    let secret = request::once(&db, deed, work).await?;
    db.commit().await?;
    Ok(SetSecretResponse { secret: Some(secret), warning })
}

async fn remove(api: &Api, caller: Caller, request: RemoveSecretRequest) -> Result<Secret> {
    let (name, project) = (&request.name, request.project.as_deref());
    check_names(name, project)?;
    let title = title(name, project);
    let mut connection = api.store.get().await?;
    let db = connection.transaction().await?;
    let work = async {
        store::resource::lock(&db).await?;
        let removed = store::secret::remove(&db, name, project).await?;
        let Some(removed) = removed else {
            let hint = match store::secret::exists(&db, name, None).await? {
                true => "one of that name has another scope; `longshore secret list` shows its --project",
                false => "`longshore secret list` shows those that there are",
            };
            return Err(Problem::not_found(format!("there is no {title}")).hint(hint).into());
        };
        match &uses::left_without(&db, &removed).await?[..] {
            [] => Ok(removed),
            users => Err(Problem::wrong_state(format!("the {title} is in use by {}", text::list(users)))
                .hint("change those first, or let them finish; `longshore secret set` replaces its value")
                .into()),
        }
    };
    let removed = request::once(&db, caller.deed(&request.idempotency_key, &request)?.on(&title), work).await?;
    db.commit().await?;
    Ok(removed)
}

fn check_names(name: &str, project: Option<&str>) -> Result<()> {
    text::check_name("name for a secret", name)?;
    Ok(project.map_or(Ok(()), |project| text::check_name("project", project))?)
}
