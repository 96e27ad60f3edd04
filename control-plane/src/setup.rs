//! `server init` and `server migrate`.

use longshore_proto::v1::{Principal, Role};
use longshore_runtime::problem::{Kind, Problem};

use crate::{
    InitOptions, MigrateOptions,
    error::{Error, Result},
    identity::{ServerDir, tokens},
    secrets::Secrets,
    store::{
        Store,
        migrations::{self, Migrated},
    },
};

/// Prepares the database and the folder, and returns a token for an admin. Repeating it keeps the authority.
pub async fn init(options: InitOptions) -> anyhow::Result<String> {
    let work = async {
        let store = Store::connect(&options.database_url, 1).await?;
        migrations::apply(&store).await?;
        let dir = ServerDir::init(&options.dir, options.hosts, options.port)?;
        let holder = Principal { name: options.admin, role: Role::Admin.into(), projects: vec![] };
        Secrets::init(&store.get().await?, &options.dir).await?;
        let token = tokens::create(&store.get().await?, &dir, holder, None, None).await?;
        Ok(tokens::text(&dir, token.id))
    };
    unwrapped(work.await)
}

pub async fn migrate(options: MigrateOptions) -> anyhow::Result<Migrated> {
    let work = async {
        let store = Store::connect(&options.database_url, 1).await?;
        if !options.check {
            return migrations::apply(&store).await;
        }
        match migrations::version(&store.get().await?).await? {
            version if version >= migrations::LATEST => Ok(Migrated { version, applied: 0 }),
            version => {
                let message =
                    format!("the schema is at version {version}, and this build needs {}", migrations::LATEST);
                Err(Problem::new(Kind::NotReady, message).hint("run `longshore server migrate`").into())
            }
        }
    };
    unwrapped(work.await)
}

/// Callers outside the crate look for the problem itself.
pub(crate) fn unwrapped<T>(result: Result<T>) -> anyhow::Result<T> {
    result.map_err(|Error(problem)| problem.into())
}
