
-- Accounts that rest. A row that `live_cooldowns` lacks is over, and goes when the next one is written.
CREATE TABLE cooldowns (
    id uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(),
    account text,
    -- Whose own key or login it is, and whose own secret. Each is empty for none.
    worker text,
    project text,
    -- With the other ids that mean the same account on that worker.
    accounts text[] NOT NULL,
    secrets text[] NOT NULL,
    -- When that worker's process started.
    worker_started bigint,
    -- The attempt that was refused.
    attempt_id uuid NOT NULL,
    task_id uuid NOT NULL,
    agent text NOT NULL,
    cause text NOT NULL,
    message text NOT NULL,
    hint text,
    since timestamptz NOT NULL DEFAULT now(),
    -- Null: until a person has put it right.
    until timestamptz,
    -- The one task that asks a person about it.
    asker uuid,
    PRIMARY KEY (account, worker, project)
);

-- A new value of a secret may be another account's, and a worker that has restarted may have a new key.
CREATE VIEW live_cooldowns AS
    SELECT id, account, nullif(worker, '') AS worker, nullif(project, '') AS project, accounts, attempt_id, task_id,
           agent, cause, message, hint, since, until, asker,
           ARRAY(SELECT DISTINCT own.project FROM secrets own WHERE own.project <> '' AND own.name = ANY(it.secrets)) AS spared
    FROM cooldowns it
    WHERE coalesce(until > now(), EXISTS (SELECT FROM tasks WHERE tasks.id = task_id))
      AND NOT EXISTS (SELECT FROM secrets its WHERE its.project = it.project AND its.name = ANY(it.secrets) AND its.updated_at > since)
      AND (project = '' OR EXISTS (SELECT FROM secrets its WHERE its.project = it.project AND its.name = ANY(it.secrets)))
      AND (worker = '' OR EXISTS (SELECT FROM workers WHERE name = worker AND (until IS NOT NULL OR started = worker_started)));

-- Those that need a person, and for which no task asks or is about to.
CREATE VIEW unattended_cooldowns AS
    SELECT * FROM live_cooldowns it
    WHERE until IS NULL AND NOT EXISTS (SELECT FROM leases WHERE leases.attempt_id = it.attempt_id)
      AND NOT EXISTS (SELECT FROM tasks WHERE tasks.id = asker AND inbox_need IS NOT NULL
                                          AND machine #>> '{failover,asks_for}' = it.id::text);
