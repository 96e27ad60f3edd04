-- Bytes in zstd parts. The first is here, so that a small blob is one row.
CREATE TABLE blobs (
    sha256 text COLLATE "C" PRIMARY KEY,
    size bigint NOT NULL,
    first_part bytea NOT NULL,
    upload_id uuid
);
CREATE INDEX blobs_by_upload ON blobs (upload_id) WHERE upload_id IS NOT NULL;
ALTER TABLE blobs ALTER first_part SET STORAGE EXTERNAL;

CREATE TABLE blob_parts (
    upload_id uuid,
    position integer,
    data bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (upload_id, position)
);
ALTER TABLE blob_parts ALTER data SET STORAGE EXTERNAL;

CREATE TABLE artifacts (
    task_id uuid REFERENCES tasks ON DELETE CASCADE,
    -- The attempt's index, or 0 for what a person uploaded.
    attempt integer,
    kind text,
    name text,
    sha256 text COLLATE "C" REFERENCES blobs,
    -- The last checkpoint that it was uploaded for. With 0 it lasts, whether the task still needs it or not.
    checkpoint integer NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (task_id, attempt, kind, name, sha256)
);

CREATE TABLE log_chunks (
    attempt_id uuid REFERENCES attempts ON DELETE CASCADE,
    raw boolean,
    start bigint,
    -- In zstd.
    data bytea NOT NULL,
    PRIMARY KEY (attempt_id, raw, start)
);
ALTER TABLE log_chunks ALTER data SET STORAGE EXTERNAL;
