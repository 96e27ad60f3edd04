//! The deployment's settings, which are a resource like any other.

use longshore_rules::{
    config::{Config, DEPLOYMENT, Overrides},
    resource::{Document, Kind},
};

use super::{Db, resource};
use crate::error::Result;

pub async fn overrides(db: &impl Db) -> Result<Overrides> {
    let stored = resource::list(db, Kind::Config, Some(DEPLOYMENT)).await?.pop();
    Ok(stored.map(|stored| Overrides::from_json(&stored.document)).transpose()?.unwrap_or_default())
}

pub async fn get(db: &impl Db) -> Result<Config> {
    Ok(overrides(db).await?.resolve()?)
}
