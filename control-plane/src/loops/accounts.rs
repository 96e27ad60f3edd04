//! Sending tasks on once a person has put their account right.

use std::{collections::BTreeMap, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream};
use longshore_rules::{
    resource::{Agent, Document, Kind},
    task::Input,
};

use super::{DUE_AT_ONCE, Loops};
use crate::{
    engine::{Engine, Job},
    error::Result,
    store::{self, Store},
};

/// A task that asks about a cooldown stops once that is over, however it has ended.
pub async fn wake_askers(loops: &Loops) -> Result<()> {
    let answered = store::cooldown::answered(&loops.store.get().await?, DUE_AT_ONCE).await?;
    for (task, cooldown) in answered {
        loops.offer_each(vec![task], Input::AccountResumed(cooldown)).await?;
    }
    Ok(())
}

/// A new key or a fallback for an agent reaches the tasks that a cooldown holds, although their settings are frozen.
/// Otherwise each would have to be put right by itself.
pub async fn follow_agents(store: &Store, engine: &Engine) -> Result<()> {
    let db = store.get().await?;
    let behind = store::cooldown::behind_agents(&db).await?;
    if behind.is_empty() {
        return Ok(());
    }
    let stored = store::resource::list(&db, Kind::Agent, None).await?.into_iter().map(|it| (it.name, it.document));
    let all = Kind::Agent.builtins().into_iter().map(|(name, document)| (name.to_owned(), document)).chain(stored);
    let agents = all.map(|(name, document)| Ok((name, Agent::from_json(&document)?)));
    let agents = Arc::new(agents.collect::<Result<BTreeMap<_, _>>>()?);
    drop(db);
    for cooldown in behind {
        let (db, mut outdated) = (store.get().await?, Vec::new());
        for (sha256, tasks) in store::cooldown::held_by(&db, cooldown.id).await? {
            if store::settings::get(&db, &sha256).await?.with_access_of(&agents).is_some() {
                outdated.extend(tasks);
            }
        }
        drop(db);
        let is_put_right = cooldown.needs_a_person && (cooldown.is_edited_since || !outdated.is_empty());
        let renew = |task| engine.offer(Job::RenewAccess { task, agents: agents.clone() });
        stream::iter(outdated).map(renew).buffer_unordered(DUE_AT_ONCE as usize).try_collect::<Vec<_>>().await?;
        if is_put_right {
            store::cooldown::end(&store.get().await?, &[cooldown.id]).await?;
        }
    }
    Ok(())
}
