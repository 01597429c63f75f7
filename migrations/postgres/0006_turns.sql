-- A writer now locks a host's row, so rows need no version.
ALTER TABLE paces DROP COLUMN version;
ALTER TABLE paces DROP COLUMN prior;

-- Copies of what the JSON in ledger says, by which hosts are listed.
ALTER TABLE paces ADD COLUMN paused_until BIGINT NOT NULL DEFAULT 0;
ALTER TABLE paces ADD COLUMN held_until BIGINT NOT NULL DEFAULT 0;
ALTER TABLE paces ADD COLUMN awaited_until BIGINT NOT NULL DEFAULT 0;
ALTER TABLE paces ADD COLUMN failures BIGINT NOT NULL DEFAULT 0;

-- The JSON was one flat object and now has parts. Each part picks its own fields out of the old object.
UPDATE paces SET paused_until = coalesce(substring(ledger from '"paused_until":([0-9]{1,18})')::bigint, 0),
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
    id     BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    events TEXT NOT NULL
);
ALTER TABLE permit_journal ALTER events SET STORAGE EXTERNAL;
