//! Lets a project's agents start again once a new day has begun, or its cap is raised.

use super::Loops;
use crate::{error::Result, signals::Topic, store::day};

pub async fn pass(loops: &Loops) -> Result<()> {
    let mut client = loops.store.get().await?;
    for project in day::spent(&client).await? {
        let db = client.transaction().await?;
        day::lock(&db, &project).await?;
        let (caps, _) = day::terms(&db, &project).await?;
        let released = day::review(&db, &project, caps).await?;
        db.commit().await?;
        if released {
            loops.signals.send(Topic::Queue);
        }
    }
    Ok(())
}
