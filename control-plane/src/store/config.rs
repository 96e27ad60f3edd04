//! The deployment's settings, which are a resource like any other.

use longshore_rules::{
    config::{Config, DEPLOYMENT},
    resource::Kind,
};

use super::{Db, resource};
use crate::error::Result;

pub async fn get(db: &impl Db) -> Result<Config> {
    let stored = resource::list(db, Kind::Config, Some(DEPLOYMENT)).await?;
    Ok(Config::resolve(&stored.iter().map(|stored| &stored.document).collect::<Vec<_>>())?)
}
