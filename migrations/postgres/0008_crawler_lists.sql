-- From used_since to used_until, some replica ran with these crawlers listed: their names in lower case, one a line.
-- A listed crawler's files are stored under names that end in # and its name. Audits read here whose files applied.
CREATE TABLE crawler_lists (
    id         BIGINT PRIMARY KEY,
    names      TEXT NOT NULL,
    used_since BIGINT NOT NULL,
    used_until BIGINT NOT NULL
);
