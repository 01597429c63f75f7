-- ../postgres explains these tables.

CREATE TABLE permits (
    granted_at  INTEGER NOT NULL,
    fetch_id    INTEGER,
    override_id INTEGER,
    delay_ms    INTEGER NOT NULL,
    bytes       INTEGER,
    host_key    INTEGER NOT NULL,
    serial      INTEGER NOT NULL,
    duration_ms INTEGER NOT NULL,
    status      INTEGER,
    ending      INTEGER NOT NULL,
    purpose     TEXT,
    agent       TEXT NOT NULL,
    api_key     TEXT,
    url         TEXT NOT NULL
);
CREATE INDEX permits_by_host ON permits (host_key, CAST(granted_at / 1000 - 2145916800 AS INTEGER));
CREATE INDEX permits_by_time ON permits (CAST(granted_at / 1000 - 2145916800 AS INTEGER));

CREATE TABLE daily_totals (
    host    TEXT NOT NULL,
    day     TEXT NOT NULL,
    agent   TEXT NOT NULL,
    api_key TEXT NOT NULL,
    outcome TEXT NOT NULL,
    count   INTEGER NOT NULL,
    bytes   INTEGER NOT NULL,
    PRIMARY KEY (host, day, agent, api_key, outcome)
) WITHOUT ROWID;
CREATE INDEX daily_totals_by_day ON daily_totals (day);

INSERT INTO counters VALUES ('permits_from', CAST(unixepoch('subsec') * 1000 AS INTEGER));
