//! Tokens and enrolment.

use longshore_proto::v1::{
    CreateTokenRequest, CreatedToken, EnrollRequest, EnrollResponse, Principal,
    identity_service_server::IdentityService,
};
use tonic::{Request, Response};

use super::{Answer, Api, duration};
use crate::{
    error::{Error, Result},
    identity::{Access, tokens},
    store::request::{self, Key},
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
        self.call(Access::Anyone, request, |caller, ()| async { Ok(caller) }).await
    }
}

async fn create_token(api: &Api, caller: Principal, request: CreateTokenRequest) -> Result<CreatedToken> {
    let key = Key::new(&caller.name, &request.idempotency_key, "create_token", &request)?;
    let ttl = duration("the token's life", request.ttl)?;
    let mut client = api.store.get().await?;
    let db = client.transaction().await?;
    // What is stored for a repeat holds the token's id in place of the token.
    let created = request::once(&db, key, async {
        let token = tokens::create(&db, &api.dir, &request.name, request.role(), request.uses, ttl).await?;
        let (role, expires_at) = (token.role.into(), token.expires_at);
        Ok(CreatedToken { token: token.id.to_string(), name: token.name, role, uses: token.uses, expires_at })
    });
    let created = created.await?;
    db.commit().await?;
    let id = created.token.parse().map_err(|error: uuid::Error| Error::internal("cannot read a token's id", error))?;
    Ok(CreatedToken { token: tokens::text(&api.dir, id), ..created })
}
