//! What each project spends in a day, which runs from midnight to midnight in UTC.

use longshore_proto::v1 as wire;
use longshore_rules::{
    config::DEPLOYMENT,
    ids::AttemptId,
    resource::{Document, Project},
    spend::{self, Caps, Pot, Prices, Usage},
    task::Fault,
};
use serde_json::Value;
use tokio_postgres::{Row, types::Json};

use super::{Db, meter::amount};
use crate::error::Result;

/// Makes all who spend or reserve for a project take turns, until the transaction ends.
pub async fn lock(db: &impl Db, project: &str) -> Result<()> {
    db.run("SELECT pg_advisory_xact_lock(hashtext('longshore spending'), hashtext($1))", &[&project]).await.map(drop)
}

/// A project's daily caps and the deployment's prices, as they are now.
pub async fn terms(db: &impl Db, project: &str) -> Result<(Caps, Prices)> {
    let sql = "SELECT (SELECT document FROM resources WHERE kind = 'project' AND name = $1),
                      (SELECT document->'prices' FROM resources WHERE kind = 'config' AND name = $2)";
    let row = db.one(sql, &[&project, &DEPLOYMENT]).await?;
    Ok((caps(row.get(0))?, row.try_get::<_, Option<Json<Prices>>>(1)?.map(|prices| prices.0).unwrap_or_default()))
}

/// Adds how far an attempt's usage has come since its last report.
pub async fn add(db: &impl Db, project: &str, before: Usage, after: Usage) -> Result<()> {
    // A lower cost for what was spent yesterday takes today no lower than nothing.
    let sql = "INSERT INTO daily_usage AS own (project, day, tokens, cost, estimated_tokens)
               VALUES ($1, (now() AT TIME ZONE 'UTC')::date, $2, greatest($3::bigint, 0), greatest($4::bigint, 0))
               ON CONFLICT (project, day) DO UPDATE SET tokens = own.tokens + $2, cost = greatest(own.cost + $3, 0),
                   estimated_tokens = greatest(own.estimated_tokens + $4, 0)";
    let figures = |usage: Usage| {
        let amount = usage.amount();
        [amount.tokens, amount.cost, if usage.is_exact() { 0 } else { amount.tokens }].map(u64::cast_signed)
    };
    let (before, after) = (figures(before), figures(after));
    let [tokens, cost, estimated] = [0, 1, 2].map(|index| after[index] - before[index]);
    if before != after {
        db.run(sql, &[&project, &tokens, &cost, &estimated]).await?;
    }
    Ok(())
}

/// Today's, without what is reserved for the attempt that is `asking`.
pub async fn pot(db: &impl Db, project: &str, caps: Caps, asking: Option<AttemptId>) -> Result<Pot> {
    if caps.are_lifted() {
        return Ok(Pot::default());
    }
    // A worker that is cut off stops its agents within a quarter of an hour, so a reserve lasts no longer than that day.
    let sql = "SELECT coalesce(tokens, 0), coalesce(cost, 0), held.*
               FROM (SELECT coalesce(sum(reserved_tokens), 0)::bigint, coalesce(sum(reserved_cost), 0)::bigint, count(*)
                     FROM meters JOIN attempts ON id = attempt_id
                     WHERE project = $1 AND (reserved_tokens > 0 OR reserved_cost > 0) AND id IS DISTINCT FROM $2
                       AND (ended_at IS NULL OR ended_at + interval '15 minutes' > date_trunc('day', now(), 'UTC'))) held
               LEFT JOIN daily_usage ON project = $1 AND day = (now() AT TIME ZONE 'UTC')::date";
    let row = db.one(sql, &[&project, &asking.map(|attempt| attempt.0)]).await?;
    Ok(Pot { caps, spent: amount(&row, 0), reserved: amount(&row, 2), rivals: row.get::<_, i64>(4).unsigned_abs() })
}

/// Holds the project's agents back if nothing of today is free, and else lets them go. True if that ends a hold.
pub async fn review(db: &impl Db, project: &str, caps: Caps) -> Result<bool> {
    let Some(Fault { message, hint, .. }) = pot(db, project, caps, None).await?.ends_day(project) else {
        return Ok(db.run("DELETE FROM spent_days WHERE project = $1", &[&project]).await? > 0);
    };
    let sql = "INSERT INTO spent_days AS own (project, reason, hint) VALUES ($1, $2, $3)
               ON CONFLICT (project) DO UPDATE SET reason = $2, hint = $3 WHERE own.reason <> $2";
    db.run(sql, &[&project, &message, &hint.unwrap_or_default()]).await.map(|_| false)
}

/// The projects that are held back.
pub async fn spent(db: &impl Db) -> Result<Vec<String>> {
    Ok(db.rows("SELECT project FROM spent_days ORDER BY project", &[]).await?.iter().map(|row| row.get(0)).collect())
}

pub async fn list(db: &impl Db, projects: Option<&[String]>, days: i32) -> Result<Vec<wire::DayUsage>> {
    let sql = "SELECT project, to_char(day, 'YYYY-MM-DD'), tokens, cost, estimated_tokens > 0,
                      (SELECT document FROM resources WHERE kind = 'project' AND name = project AND day = today)
               FROM daily_usage, (SELECT (now() AT TIME ZONE 'UTC')::date AS today) clock
               WHERE ($1::text[] IS NULL OR project = ANY($1)) AND day > today - $2::int ORDER BY day DESC, project";
    let day = |row: &Row| {
        let (spent, caps) = (amount(row, 2), caps(row.get(5))?);
        Ok(wire::DayUsage {
            project: row.get(0),
            day: row.get(1),
            tokens: spent.tokens,
            cost_usd: (spent.cost > 0).then(|| spend::dollars(spent.cost)),
            cost_estimated: spent.cost > 0 && row.get(4),
            max_daily_tokens: caps.tokens.limit(),
            max_daily_cost_usd: caps.cost.limit().map(spend::dollars),
        })
    };
    db.rows(sql, &[&projects, &days]).await?.iter().map(day).collect()
}

fn caps(project: Option<Value>) -> Result<Caps> {
    Ok(project.map(|document| Project::from_json(&document)?.daily_caps()).transpose()?.unwrap_or_default())
}
