-- Finds the files of a host. The key is a file's name without its scheme, in the order of bytes.
CREATE INDEX responses_by_host ON responses ((ltrim(resource, 'htps') COLLATE "C"));

-- Lists records by outcome. Every row has such a duration; as with fetches_by_time, the condition keeps the planner
-- from using this index for any query that does not repeat it.
CREATE INDEX fetches_by_outcome ON fetches (outcome, fetched_at) WHERE duration_ms >= 0;

-- Tells pruning whether a response is still in use.
CREATE INDEX fetches_by_response ON fetches (response_id);

-- Finds an override that equals a new one. A whole path can be too long for an index.
CREATE INDEX overrides_by_path ON overrides ((host || substr(coalesce(path, ''), 1, 500)));

-- sealed_until is explained in src/store/seal.rs, and the other two in src/model/trusted_time.rs.
INSERT INTO counters VALUES
    ('sealed_until', 0),
    ('doubted_for', 0),
    ('trusted_time', coalesce((SELECT fetched_at FROM fetches ORDER BY id DESC LIMIT 1),
                              (date_part('epoch', clock_timestamp()) * 1000)::bigint));
