-- A writer now locks a host's row, so rows need no version.
ALTER TABLE paces DROP COLUMN version;
ALTER TABLE paces DROP COLUMN prior;

-- Copies of what the JSON in ledger says, by which hosts are listed.
ALTER TABLE paces ADD COLUMN paused_until BIGINT NOT NULL DEFAULT 0;
ALTER TABLE paces ADD COLUMN held_until BIGINT NOT NULL DEFAULT 0;
ALTER TABLE paces ADD COLUMN awaited_until BIGINT NOT NULL DEFAULT 0;
ALTER TABLE paces ADD COLUMN failures BIGINT NOT NULL DEFAULT 0;

ALTER TABLE paces ADD COLUMN pause_ledger TEXT;
UPDATE paces SET pause_ledger = ledger, paused_until = coalesce(substring(ledger from '"paused_until":([0-9]{1,18})')::bigint, 0);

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
    id     BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    events TEXT NOT NULL
);
ALTER TABLE permit_journal ALTER events SET STORAGE EXTERNAL;

-- In the order of bytes, keys compare quickly and as replicas sort them.
ALTER TABLE paces ALTER host TYPE TEXT COLLATE "C";

-- The two steps of a pacing transaction. src/store/paces.rs has the same statements for SQLite. They are functions
-- here because a function keeps its plans, even behind PgBouncer, and planning cost more than all the rest.

-- Locks and returns the rows of some hosts, and then one row with only the time. A row that was skipped has no ledger.
CREATE FUNCTION lock_paces(skip_locked BOOLEAN, hosts TEXT[])
RETURNS TABLE (host TEXT, ledger TEXT, paused_until BIGINT, now BIGINT) LANGUAGE plpgsql
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET lock_timeout = '5s' AS $$
BEGIN
    -- Ends the transaction of a replica that freezes while it holds these locks.
    PERFORM set_config('idle_in_transaction_session_timeout', '1800ms', true);
    IF skip_locked THEN
        RETURN QUERY
        SELECT p.host, (SELECT l.ledger FROM paces l WHERE l.host = p.host FOR UPDATE SKIP LOCKED), p.paused_until, now
        FROM paces p WHERE p.host = ANY (hosts);
    ELSE
        RETURN QUERY
        SELECT p.host, (SELECT l.ledger FROM paces l WHERE l.host = p.host FOR UPDATE), p.paused_until, now
        FROM paces p WHERE p.host = ANY (hosts) ORDER BY p.host;
    END IF;
    now := date_part('epoch', clock_timestamp()) * 1000;
    RETURN NEXT;
END $$;

-- The first new_count rows had none to lock. If another transaction has made one meanwhile, this fails.
CREATE FUNCTION write_paces(new_count BIGINT, events TEXT, hosts TEXT[], ledgers TEXT[], idle BIGINT[], paused BIGINT[],
                            held BIGINT[], awaited BIGINT[], failed BIGINT[])
RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET lock_timeout = '5s' AS $$
BEGIN
    IF new_count > 0 THEN
        INSERT INTO paces (host, ledger, idle_at, paused_until, held_until, awaited_until, failures)
        SELECT * FROM unnest(hosts, ledgers, idle, paused, held, awaited, failed) LIMIT new_count;
    END IF;
    IF new_count < cardinality(hosts) THEN
        INSERT INTO paces (host, ledger, idle_at, paused_until, held_until, awaited_until, failures)
        SELECT * FROM unnest(hosts, ledgers, idle, paused, held, awaited, failed) OFFSET new_count
        ON CONFLICT (host) DO UPDATE
        SET ledger = excluded.ledger, idle_at = excluded.idle_at, paused_until = excluded.paused_until,
            held_until = excluded.held_until, awaited_until = excluded.awaited_until, failures = excluded.failures;
    END IF;
    IF events IS NOT NULL THEN
        INSERT INTO permit_journal (events) VALUES (write_paces.events);
    END IF;
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
END $$;
