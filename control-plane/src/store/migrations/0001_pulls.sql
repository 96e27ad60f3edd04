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

CREATE INDEX tasks_with_permits ON tasks (repo) WHERE machine ? 'permits';

CREATE UNIQUE INDEX tasks_one_a_pull_request ON tasks ((machine#>>'{pull,opened,url}'), (machine#>>'{target,writable}'))
    WHERE state <> 'finished' AND machine#>>'{pull,opened,url}' IS NOT NULL;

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
