-- A file's current record is normally its latest by time. After a step of the clock, a record can be stamped earlier
-- than one that was made before it. This names the last such record of a file; of the two, the higher id is current.
CREATE TABLE backdated_fetches (
    resource TEXT PRIMARY KEY,
    fetch_id INTEGER NOT NULL
);

-- A clock was set back by length_ms, so the records up to last_fetch_id may be that much older than they seem.
CREATE TABLE clock_steps (
    last_fetch_id INTEGER NOT NULL,
    length_ms     INTEGER NOT NULL
);
