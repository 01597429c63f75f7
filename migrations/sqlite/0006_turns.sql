-- A writer now locks a host's row, so rows need no version.
ALTER TABLE paces DROP COLUMN version;
ALTER TABLE paces DROP COLUMN prior;

-- Copies of what the JSON in ledger says, by which hosts are listed.
ALTER TABLE paces ADD COLUMN paused_until INTEGER NOT NULL DEFAULT 0;
ALTER TABLE paces ADD COLUMN held_until INTEGER NOT NULL DEFAULT 0;
ALTER TABLE paces ADD COLUMN awaited_until INTEGER NOT NULL DEFAULT 0;
ALTER TABLE paces ADD COLUMN failures INTEGER NOT NULL DEFAULT 0;

-- The JSON was one flat object and now has parts. Each part picks its own fields out of the old object.
UPDATE paces SET paused_until = CASE WHEN json_valid(ledger) THEN coalesce(ledger ->> '$.paused_until', 0) ELSE 0 END,
                 ledger = '{"schedule":' || ledger || ',"pause":' || ledger || '}';

-- www. and the bare name now have one row. Where both had one, that which holds the host up longer stays.
INSERT INTO paces (host, idle_at, ledger, paused_until)
SELECT substr(host, 5), idle_at, ledger, paused_until FROM paces WHERE host LIKE 'www.%.%'
ON CONFLICT (host) DO UPDATE
SET idle_at = excluded.idle_at, ledger = excluded.ledger, paused_until = excluded.paused_until
WHERE excluded.idle_at > paces.idle_at;
DELETE FROM paces WHERE host LIKE 'www.%.%';

-- The grants and releases of one pacing transaction, as a JSON list, until they are moved to the record of permits.
CREATE TABLE permit_journal (
    id     INTEGER PRIMARY KEY,
    events TEXT NOT NULL
);

