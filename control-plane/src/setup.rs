//! `server init`, `server token` and `server migrate`.

use longshore_proto::v1::{Principal, Role};
use longshore_runtime::problem::{Kind, Problem};

use crate::{
    InitOptions, MigrateOptions, TokenOptions,
    engine::SYSTEM,
    error::{Result, unwrapped},
    identity::{ServerDir, tokens, users},
    options::AdminOptions,
    secrets::Secrets,
    store::{
        Store,
        audit::{self, Entry},
        migrations::{self, Migrated},
    },
};

/// Prepares the database and the folder, and lets an admin in as [`token`] does. Repeating it keeps the authority.
pub async fn init(options: InitOptions) -> anyhow::Result<Option<String>> {
    let work = async {
        let store = Store::connect(&options.database_url, 1).await?;
        migrations::apply(&store).await?;
        let dir = ServerDir::init(&options.dir, options.hosts, options.port)?;
        Secrets::init(&store.get().await?, &options.dir).await?;
        let_in(&store, &dir, options.admin, "server_init").await
    };
    unwrapped(work.await)
}

/// A token for an admin, or `None` for one whom an outside authority vouches for.
pub async fn token(options: TokenOptions) -> anyhow::Result<Option<String>> {
    let work = async {
        let dir = ServerDir::open(&options.dir)?;
        let store = Store::connect(&options.database_url, 1).await?;
        check_schema(&store).await?;
        let_in(&store, &dir, options.admin, "server_token").await
    };
    unwrapped(work.await)
}

async fn let_in(store: &Store, dir: &ServerDir, options: AdminOptions, action: &str) -> Result<Option<String>> {
    let admin = Principal { name: options.admin, role: Role::Admin.into(), projects: vec![] };
    let target = format!("user {}", admin.name);
    let mut client = store.get().await?;
    let db = client.transaction().await?;
    let (token, detail) = if options.outside_ca {
        users::add(&db, admin).await?;
        (None, "as an admin, for an outside authority".to_owned())
    } else {
        let token = tokens::create(&db, dir, admin, None, None, SYSTEM).await?;
        (Some(tokens::text(dir, &token.id)?), format!("as an admin, with the token {}", token.id))
    };
    let entry = Entry { actor: SYSTEM.into(), action: action.into(), target, detail: Some(detail), ..Entry::default() };
    audit::insert(&db, &[entry]).await?;
    db.commit().await?;
    Ok(token)
}

pub async fn migrate(options: MigrateOptions) -> anyhow::Result<Migrated> {
    let work = async {
        let store = Store::connect(&options.database_url, 1).await?;
        if options.check { check_schema(&store).await } else { migrations::apply(&store).await }
    };
    unwrapped(work.await)
}

async fn check_schema(store: &Store) -> Result<Migrated> {
    match migrations::version(&store.get().await?).await? {
        version if version >= migrations::LATEST => Ok(Migrated { version, applied: 0 }),
        version => {
            let message = format!("the schema is at version {version}, and this build needs {}", migrations::LATEST);
            Err(Problem::new(Kind::NotReady, message).hint("run `longshore server migrate`").into())
        }
    }
}
