-- Times are milliseconds since 1970 in UTC. Keep this in step with ../postgres, which explains each table.

CREATE TABLE bodies (
    sha256 BLOB PRIMARY KEY,
    size   INTEGER NOT NULL,
    packed BLOB NOT NULL
);

CREATE TABLE responses (
    id        INTEGER PRIMARY KEY,
    truncated INTEGER NOT NULL,
    resource  TEXT NOT NULL,
    sha256    BLOB,
    details   TEXT NOT NULL
);
CREATE INDEX responses_by_body ON responses (sha256) WHERE sha256 IS NOT NULL;

CREATE TABLE fetches (
    id            INTEGER PRIMARY KEY,
    file_key      INTEGER NOT NULL,
    fetched_at    INTEGER NOT NULL,
    expires_at    INTEGER NOT NULL,
    response_id   INTEGER NOT NULL,
    basis_id      INTEGER,
    failing_since INTEGER,
    duration_ms   INTEGER NOT NULL,
    outcome       INTEGER NOT NULL,
    superseded    INTEGER NOT NULL,
    status        INTEGER,
    cause         INTEGER,
    address       TEXT
);
CREATE INDEX fetches_by_file ON fetches (file_key, fetched_at);
CREATE INDEX fetches_by_time ON fetches (fetched_at) WHERE id > 0;

CREATE TABLE claims (
    resource   TEXT PRIMARY KEY,
    token      INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE paces (
    host    TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    prior   INTEGER NOT NULL,
    idle_at INTEGER NOT NULL,
    ledger  TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE overrides (
    id         INTEGER PRIMARY KEY,
    host       TEXT NOT NULL,
    subdomains INTEGER NOT NULL,
    path       TEXT,
    agent      TEXT,
    action     INTEGER NOT NULL,
    delay_ms   INTEGER,
    note       TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    created_by TEXT,
    expires_at INTEGER,
    ended_at   INTEGER,
    ended_by   TEXT
);
CREATE INDEX overrides_by_host ON overrides (host);

CREATE TABLE changes (
    seq        INTEGER PRIMARY KEY,
    changed_at INTEGER NOT NULL,
    subject    INTEGER NOT NULL,
    event      INTEGER NOT NULL,
    resource   TEXT
);

CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value INTEGER NOT NULL
);
INSERT INTO counters VALUES ('changes', 0), ('pruned_changes', 0), ('horizon', 0), ('fetch_ids', 0), ('override_ids', 0);
