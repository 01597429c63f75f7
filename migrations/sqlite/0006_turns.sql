-- A writer now locks a host's row, so rows need no version.
ALTER TABLE paces DROP COLUMN version;
ALTER TABLE paces DROP COLUMN prior;

-- Copies of what the JSON in ledger says, by which hosts are listed.
ALTER TABLE paces ADD COLUMN paused_until INTEGER NOT NULL DEFAULT 0;
ALTER TABLE paces ADD COLUMN held_until INTEGER NOT NULL DEFAULT 0;
ALTER TABLE paces ADD COLUMN awaited_until INTEGER NOT NULL DEFAULT 0;
ALTER TABLE paces ADD COLUMN failures INTEGER NOT NULL DEFAULT 0;

ALTER TABLE paces ADD COLUMN pause_ledger TEXT;
UPDATE paces SET pause_ledger = ledger, paused_until = CASE WHEN json_valid(ledger) THEN coalesce(ledger ->> '$.paused_until', 0) ELSE 0 END;

-- www. and the bare name now have one row. Where both had one, the longer pause stays, with the permits
-- of the row that holds the host up longer.
INSERT INTO paces (host, idle_at, ledger, paused_until, pause_ledger)
SELECT substr(host, 5), idle_at, ledger, paused_until, pause_ledger FROM paces WHERE host LIKE 'www.%.%'
ON CONFLICT (host) DO UPDATE
SET idle_at = CASE WHEN excluded.idle_at > paces.idle_at THEN excluded.idle_at ELSE paces.idle_at END,
    ledger = CASE WHEN excluded.idle_at > paces.idle_at THEN excluded.ledger ELSE paces.ledger END,
    paused_until = CASE WHEN excluded.paused_until > paces.paused_until THEN excluded.paused_until ELSE paces.paused_until END,
    pause_ledger = CASE WHEN excluded.paused_until > paces.paused_until THEN excluded.pause_ledger ELSE paces.pause_ledger END;
DELETE FROM paces WHERE host LIKE 'www.%.%';

-- The JSON was one flat object and now has parts. Each part picks its own fields out of an old object.
UPDATE paces SET ledger = '{"schedule":' || ledger || ',"pause":' || pause_ledger || '}';
ALTER TABLE paces DROP COLUMN pause_ledger;

-- The grants and releases of one pacing transaction, as a JSON list, until they are moved to the record of permits.
CREATE TABLE permit_journal (
    id     INTEGER PRIMARY KEY,
    events TEXT NOT NULL
);

