---- People and workers

CREATE TABLE principals (
    name text PRIMARY KEY,
    role text NOT NULL CHECK (role IN ('viewer', 'member', 'admin', 'worker')),
    -- Empty for every project.
    projects text[] NOT NULL DEFAULT '{}' CHECK (role <> 'admin' OR projects = '{}'),
    -- In each certificate of the built-in authority, so that none passes to a later holder of the name.
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    outside_ca boolean NOT NULL DEFAULT false,
    email text,
    forge_login text,
    chat_id text,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- When each name was last revoked. No older token admits it, and no older outside certificate proves it.
CREATE TABLE revocations (
    name text PRIMARY KEY,
    at timestamptz NOT NULL
);

CREATE TABLE tokens (
    id uuid PRIMARY KEY,
    secret_sha256 text NOT NULL UNIQUE,
    name text NOT NULL,
    role text NOT NULL CHECK (role IN ('viewer', 'member', 'admin', 'worker')),
    projects text[] NOT NULL,
    uses integer NOT NULL,
    used integer NOT NULL DEFAULT 0 CHECK (used <= uses),
    revoked boolean NOT NULL DEFAULT false,
    created_by text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    expires_at timestamptz NOT NULL
);

-- Each use of a token, so that a repeated enrolment is not another.
CREATE TABLE enrolments (
    token_id uuid REFERENCES tokens,
    key_sha256 text,
    principal text NOT NULL REFERENCES principals ON DELETE CASCADE,
    PRIMARY KEY (token_id, key_sha256)
);

CREATE TABLE workers (
    name text PRIMARY KEY REFERENCES principals ON DELETE CASCADE,
    -- Of its live stream, or null.
    session uuid,
    replica text NOT NULL,
    -- When its process started, and which of that one's dials this is. Together they order hellos.
    started bigint NOT NULL,
    dial bigint NOT NULL,
    slots integer NOT NULL,
    agents text[] NOT NULL,
    agent_versions jsonb NOT NULL,
    labels jsonb NOT NULL,
    sandboxed boolean NOT NULL,
    docker boolean NOT NULL,
    version text NOT NULL,
    free_disk bigint,
    low_disk boolean NOT NULL,
    -- What becomes of its running stages while it is draining.
    drain text CHECK (drain IN ('hand_over', 'finish')),
    last_seen_at timestamptz NOT NULL
) WITH (fillfactor = 50);
CREATE INDEX workers_draining ON workers (name) WHERE drain IS NOT NULL;

-- Requests to collect a worker's garbage, on their way to its replica and back.
CREATE TABLE collections (
    worker text REFERENCES workers ON DELETE CASCADE,
    id uuid,
    options bytea NOT NULL,
    answer bytea,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (worker, id)
);

---- Resources and secrets

-- Documents are json and not jsonb, which would lose the order of a repo's checks.
CREATE TABLE resource_revisions (
    kind text,
    name text,
    revision bigint,
    -- Null records a removal.
    document json,
    updated_by text NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    current boolean NOT NULL,
    PRIMARY KEY (kind, name, revision),
    CHECK (document IS NOT NULL OR NOT current)
);
CREATE UNIQUE INDEX resources_current ON resource_revisions (kind, name) WHERE current;
CREATE VIEW resources AS
    SELECT kind, name, revision, document, updated_by, updated_at FROM resource_revisions WHERE current;

-- Replicas keep what they have worked out from the resources while this stays the same. It is random, since a
-- counter would repeat itself after a failover.
CREATE TABLE resource_edition (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    id uuid NOT NULL
);
INSERT INTO resource_edition (id) VALUES (gen_random_uuid());

CREATE FUNCTION renew_edition() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE resource_edition SET id = gen_random_uuid();
    RETURN NULL;
END $$;
CREATE TRIGGER renew_edition AFTER INSERT OR UPDATE OR DELETE ON resource_revisions EXECUTE FUNCTION renew_edition();

CREATE TABLE secrets (
    -- Empty for the deployment's.
    project text,
    name text,
    reference text,
    -- The value, which is empty for a reference, encrypted and bound to the three columns above.
    sealed bytea NOT NULL,
    updated_by text NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (project, name)
);

CREATE TRIGGER renew_edition AFTER INSERT OR DELETE ON secrets EXECUTE FUNCTION renew_edition();

-- Which key the replicas must have.
CREATE TABLE secrets_key (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    id text NOT NULL
);

---- Tasks

CREATE TABLE settings (
    sha256 text PRIMARY KEY,
    document json NOT NULL
);

CREATE SEQUENCE task_numbers;

CREATE TABLE tasks (
    id uuid PRIMARY KEY,
    number bigint NOT NULL UNIQUE,
    project text NOT NULL,
    repo text NOT NULL,
    submitter text NOT NULL,
    title text NOT NULL,
    brief_digest text NOT NULL,
    priority integer NOT NULL,
    tags text[] NOT NULL,
    -- Its writer holds that row against pruning, which is cheaper than a foreign key.
    settings text NOT NULL,
    traceparent text,
    created_at timestamptz NOT NULL,
    -- The rules' own state. The columns after it are derived from it, for indexes.
    machine_version smallint NOT NULL,
    machine json NOT NULL,
    state text NOT NULL,
    outcome text,
    lane text COLLATE "C",
    -- Since when it has had a lane, and the last transaction to leave it there.
    ready_at timestamptz,
    ready_in xid8,
    last_worker json,
    wake_at timestamptz,
    finished_at timestamptz,
    checkpointed_at timestamptz,
    kept boolean NOT NULL,
    -- Its head exists nowhere else.
    unpushed boolean NOT NULL,
    events integer NOT NULL,
    -- The key of the baseline that it runs or waits for.
    baseline text,
    -- Its item in the inbox. All are null for a task that needs nobody.
    inbox_need text,
    inbox_since timestamptz,
    -- The end of its claim, or else when it became free. Null while it is put to people.
    inbox_free_at timestamptz,
    inbox_claimed boolean,
    permits jsonb,
    pull_url text,
    ticket_id text,
    -- Its children are yet to be made.
    spawning boolean NOT NULL DEFAULT false,
    artifacts_removed_at timestamptz,
    -- Null for retention.
    artifacts_removed_by text,
    -- A bit for each rule of retention that has been applied. They count only while `finished_at` is still
    -- `retention_for`, so a task that is resumed starts afresh without the engine knowing of them.
    retention_applied integer,
    retention_for timestamptz,
    CHECK ((state = 'finished') = (outcome IS NOT NULL)),
    CHECK ((state = 'finished') = (finished_at IS NOT NULL)),
    CHECK ((state = 'queued') = (lane IS NOT NULL)),
    CHECK (state = 'waiting' OR wake_at IS NULL),
    CHECK (state = 'finished' OR (state = 'needs_input') = (inbox_need IS NOT NULL))
);
CREATE INDEX tasks_ready ON tasks (lane, priority DESC, number) INCLUDE (ready_at) WHERE lane IS NOT NULL;
CREATE INDEX tasks_arrived ON tasks (ready_in) WHERE ready_in IS NOT NULL;
CREATE INDEX tasks_delayed ON tasks (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX tasks_unfinished ON tasks (state, number) WHERE state <> 'finished';
CREATE INDEX tasks_by_tag ON tasks USING gin (tags) WHERE cardinality(tags) > 0;
CREATE INDEX tasks_comparing ON tasks (baseline) WHERE baseline IS NOT NULL;
-- One index for all the rules of retention, which a task enters only as it finishes.
CREATE INDEX tasks_finished ON tasks ((CASE WHEN retention_for = finished_at THEN retention_applied ELSE 0 END), finished_at)
    WHERE finished_at IS NOT NULL AND NOT kept;

CREATE INDEX tasks_inbox ON tasks (inbox_need, inbox_since, number) INCLUDE (id) WHERE inbox_need IS NOT NULL;
CREATE INDEX tasks_claimable ON tasks (inbox_need, inbox_free_at, number) WHERE inbox_free_at IS NOT NULL;
CREATE INDEX tasks_claimed ON tasks (inbox_free_at) WHERE inbox_claimed;
CREATE INDEX tasks_with_permits ON tasks (repo) WHERE permits IS NOT NULL;
CREATE UNIQUE INDEX tasks_one_a_pull_request ON tasks (pull_url, (machine#>>'{target,writable}'))
    WHERE pull_url IS NOT NULL AND finished_at IS NULL;
CREATE UNIQUE INDEX tasks_one_a_ticket ON tasks (ticket_id) WHERE ticket_id IS NOT NULL AND finished_at IS NULL;
CREATE INDEX tasks_by_ticket ON tasks (lower(machine#>>'{ticket,key}')) WHERE ticket_id IS NOT NULL;
CREATE INDEX tasks_by_ticket_url ON tasks (lower(machine#>>'{ticket,url}')) WHERE ticket_id IS NOT NULL;
CREATE INDEX tasks_spawning ON tasks (number) WHERE spawning;

-- Whose item of the inbox a task is. Empty where it is put to all people, and for a task that has none.
CREATE FUNCTION inbox_owner(free_at timestamptz, submitter text) RETURNS text IMMUTABLE
    RETURN CASE WHEN free_at IS NULL THEN '' ELSE submitter END;
-- The need is spelt so that a query has no choice between this index and `tasks_inbox`.
CREATE INDEX tasks_inbox_by_owner
    ON tasks ((inbox_need || ''), project, inbox_owner(inbox_free_at, submitter), inbox_since, number)
    INCLUDE (id, inbox_need, inbox_free_at, submitter) WHERE inbox_need IS NOT NULL;

-- These four tables get rows at every step, and a foreign key would cost as much as the row. Their writers hold the
-- task's lock instead.
CREATE FUNCTION delete_task_parts() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM briefs WHERE task_id = OLD.id;
    DELETE FROM attempts WHERE task_id = OLD.id;
    DELETE FROM events WHERE task_id = OLD.id;
    DELETE FROM artifacts WHERE task_id = OLD.id;
    RETURN NULL;
END $$;
CREATE TRIGGER delete_task_parts AFTER DELETE ON tasks FOR EACH ROW EXECUTE FUNCTION delete_task_parts();

-- What a repo's checks do on a base commit, shared by the tasks that start from it.
CREATE TABLE baselines (
    key text PRIMARY KEY,
    -- The task that runs them, for as long as its own `baseline` is this key.
    runner uuid NOT NULL,
    -- JSON, in zstd.
    results bytea,
    updated_at timestamptz NOT NULL DEFAULT now()
);

-- Apart from the task, whose row is rewritten at every step.
CREATE TABLE briefs (
    task_id uuid PRIMARY KEY,
    text text NOT NULL
);

-- Idempotency keys, with the task that a request was about or else its encoded response.
CREATE TABLE requests (
    principal text COLLATE "C",
    key text COLLATE "C",
    fingerprint text NOT NULL,
    task_id uuid,
    response bytea,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (principal, key)
);

CREATE TABLE attempts (
    id uuid PRIMARY KEY,
    task_id uuid NOT NULL,
    index integer NOT NULL,
    stage text NOT NULL,
    number integer NOT NULL,
    worker text NOT NULL,
    agent text,
    started_at timestamptz NOT NULL DEFAULT now(),
    ended_at timestamptz,
    result text,
    detail text,
    log_removed_at timestamptz,
    -- Null for retention.
    log_removed_by text,
    salvage_purged boolean NOT NULL DEFAULT false,
    UNIQUE (task_id, index),
    CHECK ((ended_at IS NULL) = (result IS NULL))
) WITH (fillfactor = 70);

CREATE TABLE events (
    task_id uuid,
    sequence integer,
    at timestamptz NOT NULL DEFAULT now(),
    actor text NOT NULL,
    kind text NOT NULL,
    stage text,
    message text NOT NULL,
    PRIMARY KEY (task_id, sequence)
);

---- Ties between tasks

-- Who is told what becomes of whom: the speaker is the listener's blocker, parent or child. It repeats what the
-- listener's machine says.
CREATE TABLE ties (
    speaker bigint REFERENCES tasks (number) ON DELETE CASCADE,
    listener bigint REFERENCES tasks (number) ON DELETE CASCADE,
    relation text CHECK (relation IN ('blocker', 'parent', 'child')),
    PRIMARY KEY (speaker, listener, relation)
);
CREATE INDEX ties_by_listener ON ties (listener);

-- News on its way to a listener. It is written with the speaker's change, and removed once the listener has it.
CREATE TABLE tidings (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    listener bigint NOT NULL,
    news jsonb NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

-- Whether a person or retention deletes a task, those that wait on it stop offering to resume it.
CREATE FUNCTION tell_of_deletion() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO tidings (listener, news)
    SELECT listener, jsonb_build_object('number', speaker, 'deleted', true) FROM ties
    WHERE speaker = OLD.number AND relation <> 'parent';
    RETURN OLD;
END $$;
CREATE TRIGGER tell_of_deletion BEFORE DELETE ON tasks FOR EACH ROW EXECUTE FUNCTION tell_of_deletion();

---- Leases and dispatch

-- Advances only while a control plane can write, so that an outage ages no lease.
CREATE TABLE lease_clock (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    ms bigint NOT NULL,
    ticked_at timestamptz NOT NULL,
    -- When no worker at all could last be heard.
    blackout_ms bigint,
    -- No lease has an earlier `written_in`, or will have.
    oldest xid8 NOT NULL DEFAULT '0'
);
INSERT INTO lease_clock (ms, ticked_at) VALUES (0, now());

-- Narrow, with spare room and no index on `renewed_ms`, so that most heartbeats are heap-only updates.
CREATE TABLE leases (
    attempt_id uuid PRIMARY KEY,
    -- A task has at most one live attempt, though one statement may end it and start the next.
    task_id uuid NOT NULL UNIQUE DEFERRABLE,
    worker text NOT NULL,
    submitter text NOT NULL,
    renewed_ms bigint NOT NULL,
    -- Rises whenever the task has something new for its worker.
    orders integer NOT NULL DEFAULT 0,
    -- The running limits that it counts towards.
    project text NOT NULL,
    repo text NOT NULL,
    agent text,
    -- A heartbeat moves it on now and then, so that a long attempt does not hold `oldest` back.
    written_in xid8 NOT NULL DEFAULT pg_current_xact_id()
) WITH (fillfactor = 50, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX leases_in_order ON leases (written_in);

-- For reading all of them, without passing over the ended ones that no vacuum has removed yet. After a restore,
-- `oldest` can be in this server's future.
CREATE VIEW live_leases AS
    SELECT * FROM leases WHERE written_in >= (SELECT least(oldest, pg_snapshot_xmin(pg_current_snapshot())) FROM lease_clock);

-- Copied from the documents of projects, repos and agents, so that dispatch sees at a glance that there are none.
CREATE TABLE running_limits (
    kind text,
    name text,
    most bigint NOT NULL CHECK (most > 0),
    PRIMARY KEY (kind, name)
);

-- When each submitter was last given a lease: the latest of their rows. One row that every dispatch updated would have
-- writers wait for each other, and get slower for as long as an old snapshot kept its versions.
CREATE TABLE turns (submitter text NOT NULL, at timestamptz NOT NULL);
CREATE INDEX turns_in_order ON turns (submitter, at);

CREATE TABLE pauses (
    what text CHECK (what IN ('queue', 'outbox')),
    -- Each is empty for all.
    project text,
    repo text,
    at_once boolean NOT NULL,
    paused_by text NOT NULL,
    paused_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (what, project, repo)
);

---- Accounts that rest

-- A row that `live_cooldowns` lacks is over, and goes when the next one is written.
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

---- Spending

-- What each attempt has used, by its worker's latest report. Apart from the attempt, whose row is the engine's.
CREATE TABLE meters (
    attempt_id uuid PRIMARY KEY REFERENCES attempts ON DELETE CASCADE,
    project text NOT NULL,
    -- Of that report. The one that comes with the result has the highest there is.
    sequence bigint NOT NULL,
    usage jsonb NOT NULL,
    effort jsonb NOT NULL DEFAULT '{}',
    -- What it may spend beyond that. A cost is in millionths of a dollar.
    reserved_tokens bigint NOT NULL CHECK (reserved_tokens >= 0),
    reserved_cost bigint NOT NULL CHECK (reserved_cost >= 0)
) WITH (fillfactor = 70);
CREATE INDEX meters_reserving ON meters (project) WHERE reserved_tokens > 0 OR reserved_cost > 0;

-- The sums of a task's meters, so that a report of usage reads one row however many attempts came before.
CREATE TABLE task_meters (
    task_id uuid PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    tokens bigint NOT NULL,
    cost bigint NOT NULL,
    reserved_tokens bigint NOT NULL,
    reserved_cost bigint NOT NULL
) WITH (fillfactor = 70);

-- By the day, in UTC, on which it was reported. It outlasts the tasks, so deleting one gives nothing back.
CREATE TABLE daily_usage (
    project text,
    day date,
    tokens bigint NOT NULL CHECK (tokens >= 0),
    cost bigint NOT NULL CHECK (cost >= 0),
    -- Those of the tokens whose cost no agent has told.
    estimated_tokens bigint NOT NULL,
    PRIMARY KEY (project, day)
) WITH (fillfactor = 70);

-- The projects in which no agent starts, because nothing is left of a daily cap.
CREATE TABLE spent_days (
    project text PRIMARY KEY,
    reason text NOT NULL,
    hint text NOT NULL
);

---- Artifacts and logs

-- Bytes in zstd parts. The first is here, so that a small blob is one row.
CREATE TABLE blobs (
    sha256 text COLLATE "C" PRIMARY KEY,
    size bigint NOT NULL,
    first_part bytea,
    upload_id uuid,
    -- One for each part, once it has moved to the object store.
    objects uuid[],
    CHECK ((first_part IS NULL) = (objects IS NOT NULL))
);
-- Anything smaller is cheaper as a row than as an object.
CREATE INDEX blobs_movable ON blobs (sha256) WHERE length(first_part) > 2000 OR upload_id IS NOT NULL;
CREATE INDEX blobs_by_upload ON blobs (upload_id) WHERE upload_id IS NOT NULL;
ALTER TABLE blobs ALTER first_part SET STORAGE EXTERNAL;

CREATE TABLE blob_parts (
    upload_id uuid,
    position integer,
    data bytea NOT NULL,
    PRIMARY KEY (upload_id, position)
);
ALTER TABLE blob_parts ALTER data SET STORAGE EXTERNAL;

CREATE TABLE artifacts (
    task_id uuid,
    -- The attempt's index, or 0 for what a person uploaded.
    attempt integer,
    kind text,
    name text,
    sha256 text COLLATE "C",
    size bigint NOT NULL,
    -- A short prompt or report, in zstd. Any other bytes are a blob.
    inline bytea,
    blob text COLLATE "C" GENERATED ALWAYS AS (CASE WHEN inline IS NULL THEN sha256 END) STORED REFERENCES blobs,
    -- The last checkpoint that it was uploaded for. With 0 it lasts, whether the task still needs it or not.
    checkpoint integer NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (task_id, attempt, kind, name, sha256)
);
-- With these two, a turn reads nothing of what earlier turns left for good.
CREATE INDEX artifacts_by_blob ON artifacts (blob, task_id, kind) WHERE blob IS NOT NULL;
CREATE INDEX artifacts_passing ON artifacts (task_id) WHERE checkpoint > 0 OR kind = 'conversation';

-- With no foreign key, since a log is too large to go in the transaction that deletes its attempt.
CREATE TABLE log_chunks (
    attempt_id uuid,
    raw boolean,
    start bigint,
    -- In zstd.
    data bytea NOT NULL,
    PRIMARY KEY (attempt_id, raw, start)
);
ALTER TABLE log_chunks ALTER data SET STORAGE EXTERNAL;

-- Runs of chunks that were joined into one object.
CREATE TABLE log_objects (
    object uuid PRIMARY KEY,
    attempt_id uuid NOT NULL,
    raw boolean NOT NULL,
    start bigint NOT NULL,
    finish bigint NOT NULL CHECK (finish > start)
);
CREATE INDEX log_objects_in_order ON log_objects (attempt_id, raw, finish);

-- Where this deployment's objects are: under `url`, in a folder that no other deployment has.
CREATE TABLE object_store (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    url text NOT NULL,
    endpoint text,
    folder uuid NOT NULL,
    -- The replica whose turn it is to move bytes there.
    mover uuid,
    mover_until timestamptz NOT NULL DEFAULT now()
);

-- Every object that may exist. Its row comes before it and goes after it, so the bucket is never listed.
CREATE TABLE objects (
    id uuid PRIMARY KEY,
    sha256 text NOT NULL,
    -- After a restore its bytes are here, until they have moved to the new deployment's own folder.
    data bytea,
    -- When it is to be deleted. Null while a blob or a log names it.
    due_at timestamptz,
    -- Its deletion has begun, so nothing may come to name it.
    doomed boolean NOT NULL DEFAULT false CHECK (due_at IS NOT NULL OR NOT doomed)
);
CREATE INDEX objects_loose ON objects (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX objects_restored ON objects (id) WHERE data IS NOT NULL;
ALTER TABLE objects ALTER data SET STORAGE EXTERNAL;

-- What may have lost its last name. The sweeps look here, and so scan nothing else.
-- A blob can be here many times, so that adding it never waits for a sweep.
CREATE TABLE loose_blobs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sha256 text COLLATE "C" NOT NULL
);
CREATE TABLE loose_uploads (upload_id uuid PRIMARY KEY, due_at timestamptz NOT NULL);
CREATE TABLE loose_logs (attempt_id uuid PRIMARY KEY);

CREATE FUNCTION loosen_blob() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO loose_blobs (sha256) VALUES (OLD.blob);
    RETURN NULL;
END $$;
CREATE TRIGGER loosen_blob AFTER DELETE OR UPDATE OF sha256 ON artifacts FOR EACH ROW
    WHEN (OLD.blob IS NOT NULL) EXECUTE FUNCTION loosen_blob();

CREATE FUNCTION loosen_log() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO loose_logs VALUES (OLD.id) ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
CREATE TRIGGER loosen_log AFTER DELETE ON attempts FOR EACH ROW EXECUTE FUNCTION loosen_log();

---- The outbox and the feed

CREATE TABLE outbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- Sent with every try, so that the receiver can tell a repeat.
    key text NOT NULL UNIQUE,
    kind text NOT NULL,
    -- Null for a schedule's notice, whose payload names its project and its owner.
    task_id uuid REFERENCES tasks ON DELETE CASCADE,
    state text NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'delivered', 'dead')),
    tries integer NOT NULL DEFAULT 0,
    -- The next try, or the end of the current claim.
    due_at timestamptz NOT NULL DEFAULT now(),
    claim uuid,
    last_error text,
    created_at timestamptz NOT NULL DEFAULT now(),
    -- These three are for an item that tells one of its project's destinations of an event.
    payload json,
    destination text,
    -- What it shares a limit on its rate with: a row of `request_budgets`.
    lane text,
    -- An earlier try may have arrived.
    in_doubt boolean NOT NULL DEFAULT false,
    CHECK (num_nulls(payload, destination, lane) IN (0, 3)),
    CHECK (task_id IS NOT NULL OR payload IS NOT NULL)
);
CREATE INDEX outbox_by_task ON outbox (task_id);
CREATE INDEX outbox_undelivered ON outbox (state, due_at) WHERE state <> 'delivered';

-- Each with what it is about: its task, or else its schedule.
CREATE VIEW dead_letters AS
    SELECT outbox.id, kind || coalesce(' (' || destination || ')', '') AS kind, coalesce(last_error, '') AS error,
           due_at AS since, number, coalesce(title, payload->>'schedule') AS title,
           coalesce(project, payload->>'project') AS project, coalesce(repo, payload->>'repo') AS repo,
           coalesce(submitter, payload->>'owner') AS owner
    FROM outbox LEFT JOIN tasks ON tasks.id = task_id WHERE outbox.state = 'dead';

CREATE TABLE request_budgets (
    connection text PRIMARY KEY,
    -- Of the connection's settings and credentials.
    tag text NOT NULL,
    -- When every request sent so far will have been earned.
    spent_until timestamptz NOT NULL,
    paused_until timestamptz
) WITH (fillfactor = 50);

-- Each task's first message in a channel.
CREATE TABLE slack_threads (
    task_id uuid REFERENCES tasks ON DELETE CASCADE,
    lane text,
    ts text NOT NULL,
    PRIMARY KEY (task_id, lane)
);

-- The events of one transaction, in their order.
CREATE TABLE feed (
    id bigint GENERATED ALWAYS AS IDENTITY,
    tasks uuid[] NOT NULL,
    sequences integer[] NOT NULL CHECK (cardinality(sequences) = cardinality(tasks)),
    -- The cursor of the last of them, given only once they have committed. Those before it count down by one.
    upto bigint
);
CREATE INDEX feed_unplaced ON feed (id) WHERE upto IS NULL;
CREATE UNIQUE INDEX feed_in_order ON feed (upto) WHERE upto IS NOT NULL;

---- Pull requests

-- When to look at each task's pull request. What the task makes of it is in `tasks.machine`.
CREATE TABLE pull_requests (
    task_id uuid PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    repo text NOT NULL,
    branch text NOT NULL,
    number bigint,
    head text,
    base_branch text,
    -- Null while there is no reason to look.
    due_at timestamptz,
    -- Counts the looks, and is the fence of the one that holds the claim.
    looks bigint NOT NULL DEFAULT 0,
    claimed_until timestamptz,
    failures integer NOT NULL DEFAULT 0,
    failing_since timestamptz,
    polled_until timestamptz NOT NULL DEFAULT 'infinity',
    -- Set while a change of the base is a reason to look.
    base_tip text,
    -- What the last poll saw. Null where something else has caused a look since.
    pulse text,
    base_pulse text,
    CHECK ((failures = 0) = (failing_since IS NULL))
);
CREATE INDEX pull_requests_due ON pull_requests (least(due_at, claimed_until)) WHERE least(due_at, claimed_until) IS NOT NULL;
CREATE INDEX pull_requests_polled ON pull_requests (repo, polled_until);

-- When each repo's pull requests are next polled, by whichever replica comes first.
CREATE TABLE pull_polls (
    repo text PRIMARY KEY,
    due_at timestamptz NOT NULL,
    began_at timestamptz NOT NULL DEFAULT now(),
    -- Why the last one failed.
    trouble text,
    changed_at timestamptz NOT NULL DEFAULT now()
);

-- For each repo with automatic reviews: when its open pull requests are next listed, by whichever replica comes first.
CREATE TABLE review_surveys (
    repo text PRIMARY KEY,
    due_at timestamptz NOT NULL DEFAULT now(),
    claimed_until timestamptz NOT NULL DEFAULT now(),
    -- Those that webhooks have told of since the last look.
    named bigint[] NOT NULL DEFAULT '{}',
    -- Those whose request stands, and has had its task.
    answered bigint[] NOT NULL DEFAULT '{}'
);

---- Tickets

-- What is known of a ticket. It holds none of its words, and outlasts its tasks, so deleting one starts no other.
CREATE TABLE cards (
    id text PRIMARY KEY,
    project text NOT NULL,
    connection text NOT NULL,
    key text NOT NULL,
    board text NOT NULL,
    -- The number of its latest task.
    task bigint,
    -- It has had its task, and has stood in the watch ever since.
    taken boolean NOT NULL DEFAULT false,
    -- Digests of its wording: as it came into the watch, and as a member accepted it.
    wording text,
    accepted text,
    -- Its `updated_at` as it came into the watch.
    worded_at timestamptz,
    -- Why intake does not start it.
    refusal text,
    -- When it was last judged or looked at, and its `updated_at` then, by the tracker's clock.
    read_at timestamptz,
    changed_at timestamptz,
    -- The rules' own state.
    memory jsonb NOT NULL DEFAULT '{}',
    due_at timestamptz,
    -- Counts the looks, and is the fence of the one that holds the claim.
    looks bigint NOT NULL DEFAULT 0,
    claimed_until timestamptz,
    failures integer NOT NULL DEFAULT 0,
    trouble text,
    -- Its task is unfinished, or it is owed something.
    active boolean NOT NULL GENERATED ALWAYS AS (due_at IS NOT NULL OR claimed_until IS NOT NULL) STORED
);
CREATE INDEX cards_active ON cards (project) WHERE active;
CREATE INDEX cards_watched ON cards (project, board) WHERE taken OR wording IS NOT NULL;
CREATE INDEX cards_troubled ON cards (project) WHERE trouble IS NOT NULL;

-- When each project's boards are next read, by whichever replica comes first.
CREATE TABLE intakes (
    project text PRIMARY KEY,
    due_at timestamptz DEFAULT now(),
    rounds bigint NOT NULL DEFAULT 0,
    claimed_until timestamptz,
    -- For each board, the latest change that has been seen, by the tracker's clock.
    cursors jsonb NOT NULL DEFAULT '{}',
    troubles text[] NOT NULL DEFAULT '{}'
);

---- Schedules

-- Where each schedule stands. Its settings are a resource.
CREATE TABLE schedules (
    name text PRIMARY KEY,
    -- In words: what `next_at` was worked out from.
    timetable text NOT NULL,
    -- Null while it is disabled.
    next_at timestamptz,
    -- Of the one firing that is under way.
    claim uuid,
    claimed_until timestamptz NOT NULL DEFAULT '-infinity',
    last_at timestamptz,
    last_result text CHECK (last_result IN ('started', 'skipped', 'refused')),
    last_task bigint,
    last_reason text,
    CHECK ((last_at IS NULL) = (last_result IS NULL))
);
CREATE INDEX schedules_due ON schedules (next_at) WHERE next_at IS NOT NULL;

CREATE VIEW standing_schedules AS
    SELECT schedules.*, own.document, own.updated_at, coalesce(own.document->>'owner', own.updated_by) AS owner,
           repo.project
    FROM schedules,
         LATERAL (SELECT * FROM resources WHERE kind = 'schedule' AND name = schedules.name LIMIT 1) own,
         LATERAL (SELECT coalesce(document->>'project', 'default') AS project FROM resources
                  WHERE kind = 'repo' AND name = own.document->>'repo' LIMIT 1) repo;

-- Those that are enabled, and whose last firing was refused.
CREATE VIEW refused_schedules AS SELECT * FROM standing_schedules WHERE next_at IS NOT NULL AND last_result = 'refused';

---- Terminals

-- People who are attached to terminals, and where. Nothing that they type or see is here.
CREATE TABLE terminal_lines (
    id uuid PRIMARY KEY,
    task bigint NOT NULL,
    person text NOT NULL,
    -- The replica that the person has reached, and how the others reach it.
    replica text NOT NULL,
    route json NOT NULL,
    -- The worker that was last rung, and what it is sent.
    worker text,
    ring bytea,
    -- Why the replica that the worker reached cannot pass its answer on.
    failure text,
    expires_at timestamptz NOT NULL
);
CREATE INDEX terminal_lines_task ON terminal_lines (task);
CREATE INDEX terminal_lines_ringing ON terminal_lines (worker) WHERE ring IS NOT NULL;
CREATE INDEX terminal_lines_expiry ON terminal_lines (expires_at);

---- The scorecard

-- All that the engine does for it is to add a row here as a task finishes.
-- A task can be here many times, so that adding it never waits.
CREATE TABLE unscored (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    task_id uuid NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);

CREATE FUNCTION unscore_task() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO unscored (task_id) VALUES (OLD.id);
    RETURN NULL;
END $$;
CREATE TRIGGER unscore_deleted AFTER DELETE ON tasks FOR EACH ROW EXECUTE FUNCTION unscore_task();

-- A report of usage can come after its task has finished, or at that very moment.
CREATE FUNCTION unscore_meter() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO unscored (task_id) SELECT task_id FROM attempts WHERE id = NEW.attempt_id;
    RETURN NULL;
END $$;
CREATE TRIGGER unscore_meter AFTER INSERT OR UPDATE ON meters FOR EACH ROW EXECUTE FUNCTION unscore_meter();

-- What each finished task has added to `score_sums`. It outlasts the task until that is taken out again.
CREATE TABLE scores (
    task_id uuid PRIMARY KEY,
    finished_at timestamptz NOT NULL,
    project text NOT NULL,
    -- Each is SPLIT:NAME.
    groups text[] NOT NULL,
    tally bytea NOT NULL
);
CREATE INDEX scores_in_time ON scores (finished_at);

-- Time, cut at each week and after some thousands of tasks. No cut moves a scored task to another period.
CREATE TABLE score_periods (start timestamptz PRIMARY KEY);

CREATE TABLE score_sums (
    -- Empty for all of them together, as are the split and the name of a total.
    project text COLLATE "C",
    split text COLLATE "C",
    period timestamptz,
    name text COLLATE "C",
    tasks bigint NOT NULL CHECK (tasks > 0),
    tally bytea NOT NULL,
    PRIMARY KEY (project, split, period, name)
) WITH (fillfactor = 80);

-- Each branch that has had a merge lately, and how far its commits have been read.
CREATE TABLE base_watches (
    repo text,
    branch text,
    tip text,
    -- Counts the readings. Of two that overlap, the first to end stands.
    readings bigint NOT NULL DEFAULT 0,
    due_at timestamptz NOT NULL DEFAULT now(),
    until timestamptz NOT NULL,
    PRIMARY KEY (repo, branch)
);

-- What became of each merged pull request. It goes with its task's score.
CREATE TABLE merges (
    task_id uuid PRIMARY KEY,
    repo text NOT NULL,
    branch text NOT NULL,
    number bigint NOT NULL,
    commit text NOT NULL,
    merged_at timestamptz NOT NULL,
    -- It has heard of every commit up to its watch's tip. Until then it is read from its own commit on.
    caught_up boolean NOT NULL DEFAULT false,
    aftermath jsonb NOT NULL DEFAULT '{}'
);
CREATE INDEX merges_by_base ON merges (repo, branch, merged_at);

---- Counts and the catalogue

-- What each transaction has done to tasks, until the counts and the catalogue have taken note. This is all that a write
-- pays for them.
CREATE TABLE task_changes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project text NOT NULL,
    state text NOT NULL,
    -- Empty outside the inbox.
    need text NOT NULL,
    owner text NOT NULL,
    -- How many more there are of these.
    tasks bigint NOT NULL,
    numbers bigint[],
    -- They are new, edited or deleted. Otherwise only their standing may have changed.
    anew boolean NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);

CREATE FUNCTION note_deletion() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO task_changes (project, state, need, owner, tasks, numbers, anew)
    SELECT project, state, coalesce(inbox_need, ''), inbox_owner(inbox_free_at, submitter), -count(*), array_agg(number), true
    FROM deleted GROUP BY 1, 2, 3, 4;
    RETURN NULL;
END $$;
CREATE TRIGGER note_deleted AFTER DELETE ON tasks REFERENCING OLD TABLE AS deleted EXECUTE FUNCTION note_deletion();

-- The sum of the changes that have left `task_changes`.
CREATE TABLE task_counts (
    project text,
    state text,
    need text,
    owner text,
    tasks bigint NOT NULL,
    PRIMARY KEY (project, state, need, owner)
) WITH (fillfactor = 50);

-- Exact in any snapshot. The changes are read in their index's order, since between vacuums most pages hold none.
CREATE VIEW task_totals AS
    SELECT project, state, need, owner, sum(tasks)::bigint AS tasks
    FROM (SELECT project, state, need, owner, tasks FROM task_counts
          UNION ALL (SELECT project, state, need, owner, tasks FROM task_changes ORDER BY id)) parts
    GROUP BY project, state, need, owner HAVING sum(tasks) <> 0;

-- A block is 8,192 task numbers in a row, and each bytea here is a set of them.
CREATE TABLE catalogue_blocks (
    block bigint PRIMARY KEY,
    -- Those that have changed since they were entered, and of these, those that must be read anew.
    stale bytea NOT NULL,
    unread bytea NOT NULL,
    stale_since timestamptz,
    -- Those whose words are entered.
    known bytea NOT NULL,
    -- For each 64 numbers, the microsecond in which the last of their tasks was made.
    made bigint[] NOT NULL
) WITH (fillfactor = 50);

-- The tasks of a block that have a term, such as `is:queued`, `repo:api` or `word:login`.
CREATE TABLE catalogue (
    block bigint,
    term text COLLATE "C",
    members bytea NOT NULL,
    PRIMARY KEY (block, term)
) WITH (fillfactor = 90, autovacuum_vacuum_scale_factor = 0.02);

---- Gauges and the audit log

-- The replica whose turn it is to export a set of the database's gauges.
CREATE TABLE gauge_turns (
    name text PRIMARY KEY,
    replica uuid NOT NULL,
    until timestamptz NOT NULL
) WITH (fillfactor = 50);

-- It refers to no other table, so it outlives all that it mentions.
CREATE TABLE audit (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT now(),
    actor text NOT NULL,
    action text NOT NULL,
    target text NOT NULL,
    task bigint,
    denied boolean NOT NULL,
    detail text
);
CREATE INDEX audit_by_task ON audit (task) WHERE task IS NOT NULL;
