-- One row per permit. There is a partition for each day, made when it is first needed and dropped whole.
-- host_key is a hash of the host without www. With granted_at and serial it names a permit, but no index says so:
-- pg_restore --clean cannot drop the primary key of a partitioned table. Wide columns come first, to save padding.
CREATE TABLE permits (
    granted_at  BIGINT NOT NULL,
    fetch_id    BIGINT,
    override_id BIGINT,
    delay_ms    BIGINT NOT NULL,
    bytes       BIGINT,
    host_key    INTEGER NOT NULL,
    serial      INTEGER NOT NULL,
    duration_ms INTEGER NOT NULL,
    status      SMALLINT,
    ending      SMALLINT NOT NULL,
    purpose     TEXT,
    agent       TEXT NOT NULL,
    api_key     TEXT,
    url         TEXT NOT NULL
) PARTITION BY RANGE (granted_at);

-- Both indexes hold the time as seconds since 2038, which takes four bytes and lets equal keys be stored once.
CREATE INDEX permits_by_host ON permits (host_key, (CAST(granted_at / 1000 - 2145916800 AS INTEGER)));
CREATE INDEX permits_by_time ON permits ((CAST(granted_at / 1000 - 2145916800 AS INTEGER)));

-- How many permits or refusals of one day had one outcome. Rows with an empty host add up all hosts.
CREATE TABLE daily_totals (
    host    TEXT COLLATE "C" NOT NULL,
    day     TEXT COLLATE "C" NOT NULL,
    agent   TEXT COLLATE "C" NOT NULL,
    api_key TEXT COLLATE "C" NOT NULL,
    outcome TEXT COLLATE "C" NOT NULL,
    count   BIGINT NOT NULL,
    bytes   BIGINT NOT NULL,
    PRIMARY KEY (host, day, agent, api_key, outcome)
) WITH (fillfactor = 80);
CREATE INDEX daily_totals_by_day ON daily_totals (day);

-- Every permit that was granted at or after this time is on record.
INSERT INTO counters VALUES ('permits_from', (date_part('epoch', clock_timestamp()) * 1000)::bigint);
