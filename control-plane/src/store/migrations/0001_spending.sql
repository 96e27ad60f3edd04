-- The projects in which no agent starts, because nothing is left of a daily cap.
CREATE TABLE spent_days (
    project text PRIMARY KEY,
    reason text NOT NULL,
    hint text NOT NULL
);
