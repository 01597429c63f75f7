-- Times are milliseconds since 1970 in UTC. Keep this in step with ../sqlite.

-- Each distinct file once, compressed with zstd.
CREATE TABLE bodies (
    sha256 BYTEA PRIMARY KEY,
    size   INTEGER NOT NULL,
    packed BYTEA NOT NULL
);
ALTER TABLE bodies ALTER packed SET STORAGE EXTERNAL;

-- What a run of fetches of one file had in common. Its id is that of the first of them.
CREATE TABLE responses (
    id        BIGINT PRIMARY KEY,
    truncated SMALLINT NOT NULL,
    resource  TEXT NOT NULL,
    sha256    BYTEA,
    details   TEXT NOT NULL
);
CREATE INDEX responses_by_body ON responses (sha256) WHERE sha256 IS NOT NULL;

-- One row per attempt, never updated. A file's latest row is its current state.
-- file_key is the start of the SHA-256 of responses.resource. Wide columns come first, to save padding.
CREATE TABLE fetches (
    id            BIGINT PRIMARY KEY,
    file_key      BIGINT NOT NULL,
    fetched_at    BIGINT NOT NULL,
    expires_at    BIGINT NOT NULL,
    response_id   BIGINT NOT NULL,
    basis_id      BIGINT,
    failing_since BIGINT,
    duration_ms   INTEGER NOT NULL,
    outcome       SMALLINT NOT NULL,
    superseded    SMALLINT NOT NULL,
    status        SMALLINT,
    cause         SMALLINT,
    address       TEXT
);
CREATE INDEX fetches_by_file ON fetches (file_key, fetched_at);
-- Only queries that say "id > 0" can use this, so no planner walks it to find one file's rows.
CREATE INDEX fetches_by_time ON fetches (fetched_at) WHERE id > 0;
CREATE SEQUENCE fetch_ids;

-- The right to fetch a file, held by one replica until it expires.
CREATE TABLE claims (
    resource   TEXT PRIMARY KEY,
    token      BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

-- A row is replaced only by a writer whose prior equals its version.
CREATE TABLE paces (
    host    TEXT PRIMARY KEY,
    version BIGINT NOT NULL,
    prior   BIGINT NOT NULL,
    idle_at BIGINT NOT NULL,
    ledger  TEXT NOT NULL
) WITH (fillfactor = 50);

CREATE TABLE overrides (
    id         BIGINT PRIMARY KEY,
    host       TEXT NOT NULL,
    subdomains SMALLINT NOT NULL,
    path       TEXT,
    agent      TEXT,
    action     SMALLINT NOT NULL,
    delay_ms   BIGINT,
    note       TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    created_by TEXT,
    expires_at BIGINT,
    ended_at   BIGINT,
    ended_by   TEXT
);
CREATE INDEX overrides_by_host ON overrides (host);
CREATE SEQUENCE override_ids;

-- seq comes from counters, whose row stays locked until the commit, so rows become visible in order.
-- subject is the id of a fetch or an override.
CREATE TABLE changes (
    seq        BIGINT PRIMARY KEY,
    changed_at BIGINT NOT NULL,
    subject    BIGINT NOT NULL,
    event      SMALLINT NOT NULL,
    resource   TEXT
);

CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);
INSERT INTO counters VALUES ('changes', 0), ('pruned_changes', 0), ('horizon', 0);
