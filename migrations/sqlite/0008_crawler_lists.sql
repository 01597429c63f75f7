-- ../postgres explains this table.
CREATE TABLE crawler_lists (
    id         INTEGER PRIMARY KEY,
    names      TEXT NOT NULL,
    used_since INTEGER NOT NULL,
    used_until INTEGER NOT NULL
);
