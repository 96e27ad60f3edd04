//! Tokens and enrolment.

use longshore_proto::v1::{
    CreateTokenRequest, CreatedToken, EnrollRequest, EnrollResponse, Principal,
    identity_service_server::IdentityService,
};
use longshore_runtime::word::Word;
use tonic::{Request, Response};

use super::{Access, Answer, Api, Caller, duration};
use crate::{
    error::{Error, Result},
    identity::tokens,
    store::request,
};

#[tonic::async_trait]
impl IdentityService for Api {
    async fn enroll(&self, request: Request<EnrollRequest>) -> Answer<EnrollResponse> {
        Ok(Response::new(tokens::enrol(&self.store, &self.dir, request.into_inner()).await?))
    }

    async fn create_token(&self, request: Request<CreateTokenRequest>) -> Answer<CreatedToken> {
        self.call(Access::Admin, request, |caller, request| create_token(self, caller, request)).await
    }

    async fn who_am_i(&self, request: Request<()>) -> Answer<Principal> {
        self.call(Access::Anyone, request, |caller, ()| async move { Ok(Principal::clone(&caller)) }).await
    }
}

async fn create_token(api: &Api, caller: Caller, request: CreateTokenRequest) -> Result<CreatedToken> {
    let deed = caller.deed(&request.idempotency_key, &request)?;
    let deed =
        deed.on(format!("token for {}", request.name)).detail(format!("with the role {}", request.role().word()));
    let ttl = duration("the token's life", request.ttl)?;
    let mut client = api.store.get().await?;
    let db = client.transaction().await?;
    // What is stored for a repeat holds the token's id in place of the token.
    let created = request::once(&db, deed, async {
        let holder = Principal { name: request.name.clone(), role: request.role, projects: request.projects.clone() };
        let token = tokens::create(&db, &api.dir, holder, request.uses, ttl).await?;
        let (role, expires_at) = (token.role.into(), token.expires_at);
        Ok(CreatedToken {
            token: token.id.to_string(),
            name: token.name,
            role,
            uses: token.uses,
            expires_at,
            projects: token.projects,
        })
    });
    let created = created.await?;
    db.commit().await?;
    let id = created.token.parse().map_err(|error: uuid::Error| Error::internal("cannot read a token's id", error))?;
    Ok(CreatedToken { token: tokens::text(&api.dir, id), ..created })
}
