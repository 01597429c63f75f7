-- ../postgres explains each of these. fetches_by_response is made only when pruning is set.

CREATE INDEX responses_by_host ON responses (ltrim(resource, 'htps'));
CREATE INDEX fetches_by_outcome ON fetches (outcome, fetched_at) WHERE duration_ms >= 0;
CREATE INDEX overrides_by_path ON overrides (host || substr(coalesce(path, ''), 1, 500));

INSERT INTO counters VALUES
    ('sealed_until', 0),
    ('doubted_for', 0),
    ('trusted_time', coalesce((SELECT fetched_at FROM fetches ORDER BY id DESC LIMIT 1), unixepoch() * 1000));
