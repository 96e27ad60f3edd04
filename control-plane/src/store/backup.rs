//! Copying all tables and sequences out and in. Postgres lists them, so a new one needs nothing here.

use bytes::Bytes;
use deadpool_postgres::{Object as Connection, Transaction};
use serde::{Deserialize, Serialize};
use tokio_postgres::{CopyInSink, CopyOutStream, IsolationLevel};

use super::{Db, column, object::Object};
use crate::error::Result;

/// Whatever the database's own settings are, values are spelled one way, and a long copy is not cut off.
const SETTINGS: &str = "SET DateStyle = 'ISO, YMD'; SET IntervalStyle = postgres; SET extra_float_digits = 3;
                        SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0;
                        SET idle_session_timeout = 0; SET row_security = off; SET enable_seqscan = on;";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Table {
    pub name: String,
    /// Without those that Postgres computes.
    pub columns: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Sequence {
    pub name: String,
    pub last_value: i64,
    pub is_called: bool,
}

/// What [`suspend_rules`] has to undo.
pub struct Suspended(Vec<String>);

impl Table {
    fn column_list(&self) -> String {
        column(&self.columns, |name| quoted(name)).join(", ")
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Sees the database as it is at its first query, and holds up no writer.
pub async fn snapshot(connection: &mut Connection) -> Result<Transaction<'_>> {
    connection.batch_execute(SETTINGS).await?;
    Ok(connection.build_transaction().isolation_level(IsolationLevel::RepeatableRead).read_only(true).start().await?)
}

pub async fn begin_restore(connection: &mut Connection) -> Result<Transaction<'_>> {
    connection.batch_execute(SETTINGS).await?;
    Ok(connection.transaction().await?)
}

/// They are locked, since a migration that rewrote one would make it look empty to an older snapshot.
pub async fn tables(db: &impl Db) -> Result<Vec<Table>> {
    let sql = "SELECT relname::text, ARRAY(SELECT attname::text FROM pg_attribute
                   WHERE attrelid = class.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum)
               FROM pg_class class JOIN pg_namespace schema ON schema.oid = relnamespace
               WHERE nspname = current_schema() AND relkind IN ('r', 'p') AND NOT relispartition
                 AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = class.oid AND deptype = 'e')
               ORDER BY relname";
    let tables: Vec<_> =
        db.rows(sql, &[]).await?.iter().map(|row| Table { name: row.get(0), columns: row.get(1) }).collect();
    if !tables.is_empty() {
        db.batch_execute(&format!("LOCK {} IN ACCESS SHARE MODE", names(&tables))).await?;
    }
    Ok(tables)
}

fn names(tables: &[Table]) -> String {
    column(tables, |table| quoted(&table.name)).join(", ")
}

/// A sequence is in no snapshot, but is never behind one.
pub async fn sequences(db: &impl Db) -> Result<Vec<Sequence>> {
    let sql = "SELECT sequencename::text FROM pg_sequences WHERE schemaname = current_schema() ORDER BY 1";
    let mut sequences = vec![];
    for row in db.rows(sql, &[]).await? {
        let name: String = row.get(0);
        let state = db.one(&format!("SELECT last_value, is_called FROM {}", quoted(&name)), &[]).await?;
        sequences.push(Sequence { name, last_value: state.get(0), is_called: state.get(1) });
    }
    Ok(sequences)
}

/// Passes over a sequence that this schema lacks.
pub async fn set_sequence(db: &impl Db, Sequence { name, last_value, is_called }: &Sequence) -> Result<()> {
    db.one("SELECT setval(to_regclass($1), $2, $3)", &[&quoted(name), last_value, is_called]).await.map(drop)
}

pub async fn copy_out(db: &Transaction<'_>, table: &Table) -> Result<CopyOutStream> {
    Ok(db.copy_out(&format!("COPY (SELECT {} FROM {}) TO STDOUT", table.column_list(), quoted(&table.name))).await?)
}

pub async fn copy_in(db: &Transaction<'_>, table: &Table) -> Result<CopyInSink<Bytes>> {
    Ok(db.copy_in(&format!("COPY {} ({}) FROM STDIN", quoted(&table.name), table.column_list())).await?)
}

/// Empties the tables, and lets them be filled in any order and with no trigger firing. It needs no superuser.
pub async fn suspend_rules(db: &impl Db, tables: &[Table]) -> Result<Suspended> {
    let sql = "SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
                      format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid))
               FROM pg_constraint WHERE contype = 'f' AND conparentid = 0 AND conrelid = ANY($1::text[]::regclass[])
               UNION ALL SELECT format('ALTER TABLE %s DISABLE TRIGGER USER', name), format('ALTER TABLE %s ENABLE TRIGGER USER', name)
               FROM unnest($1::text[]) name";
    let rows = db.rows(sql, &[&column(tables, |table| quoted(&table.name))]).await?;
    db.batch_execute(&column(&rows, |row| row.get::<_, &str>(0)).join(";")).await?;
    db.batch_execute(&format!("TRUNCATE {}", names(tables))).await?;
    Ok(Suspended(column(&rows, |row| row.get(1))))
}

impl Suspended {
    /// Postgres checks every foreign key as it comes back.
    pub async fn resume(self, db: &impl Db, tables: &[Table]) -> Result<()> {
        db.batch_execute(&format!("ANALYZE {}", names(tables))).await?;
        Ok(db.batch_execute(&self.0.join(";")).await?)
    }
}

/// Notes the objects that the snapshot has in the bucket, for [`next_objects`] to give once the snapshot has ended.
pub async fn list_objects(db: &Transaction<'_>) -> Result<()> {
    let sql = "DECLARE in_bucket CURSOR WITH HOLD FOR SELECT id, sha256, data FROM objects WHERE due_at IS NULL AND data IS NULL";
    Ok(db.batch_execute(sql).await?)
}

pub async fn next_objects(db: &Connection) -> Result<Vec<Object>> {
    Ok(db.query("FETCH 1000 FROM in_bucket", &[]).await?.iter().map(Object::of).collect())
}

pub struct Tasks {
    pub count: u64,
    /// The highest number that was handed out.
    pub last_number: i64,
    /// How many were made in the week before the backup.
    pub last_week: i64,
}

pub async fn tasks(db: &impl Db, taken_at: jiff::Timestamp) -> Result<Tasks> {
    let sql = "SELECT count(*), (SELECT last_value - (NOT is_called)::int FROM task_numbers),
                      count(*) FILTER (WHERE created_at > $1::timestamptz - interval '7 days') FROM tasks";
    let row = db.one(sql, &[&taken_at]).await?;
    Ok(Tasks { count: row.get::<_, i64>(0).unsigned_abs(), last_number: row.get(1), last_week: row.get(2) })
}

pub async fn set_next_task(db: &impl Db, number: i64) -> Result<()> {
    db.one("SELECT setval('task_numbers', $1, false)", &[&number]).await.map(drop)
}
