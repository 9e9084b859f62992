-- The functions with which a host reports its status, and fetches the policy and the lists. None
-- takes the fleet's lock.

-- Replaces one host's `old_totals` by `new_totals` in the fleet's sums.
CREATE FUNCTION zipf.replace_totals(old_totals jsonb, new_totals jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    zero_names text[];
BEGIN
    -- Rows are locked in order of name, so that concurrent calls cannot deadlock.
    WITH updated AS (
        INSERT INTO zipf.total AS stored
        SELECT key, coalesce(added.value::bigint, 0) - coalesce(removed.value::bigint, 0)
        FROM jsonb_each_text(new_totals) added FULL JOIN jsonb_each_text(old_totals) removed USING (key)
        WHERE added.value IS DISTINCT FROM removed.value ORDER BY key
        ON CONFLICT (name) DO UPDATE SET value = stored.value + excluded.value
        RETURNING stored.name, stored.value)
    SELECT array_agg(name) INTO zero_names FROM updated WHERE value = 0;
    DELETE FROM zipf.total WHERE name = ANY (zero_names);
END $$;

-- Stores the host's `status_text` and `totals_text`, each unless it is NULL. Returns the signed manifest,
-- and the fleet's totals whose names start with `totals_prefix`, unless that is NULL.
CREATE FUNCTION zipf.poll_fleet(
    schema_version integer, token bytea, status_text text, totals_text text, totals_prefix text,
    OUT manifest text, OUT fleet_totals text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    caller zipf.host := zipf.identify_host(schema_version, token);
    old_totals jsonb;
    new_totals jsonb;
BEGIN
    IF length(status_text) > 4096 OR length(totals_text) > 1 << 20 THEN
        RAISE 'malformed call';
    END IF;
    new_totals := totals_text;
    IF totals_text IS NOT NULL AND EXISTS (
        SELECT FROM jsonb_each_text(new_totals) WHERE (length(key) <= 80 AND value ~ '^-?[0-9]{1,13}$') IS NOT TRUE) THEN
        RAISE 'malformed call';
    END IF;
    IF status_text IS NOT NULL THEN
        INSERT INTO zipf.host_report VALUES (caller.name, now(), status_text::jsonb)
        ON CONFLICT (host) DO UPDATE SET report_time = excluded.report_time, status = excluded.status
        RETURNING totals INTO old_totals;
        IF new_totals <> old_totals THEN
            UPDATE zipf.host_report SET totals = new_totals WHERE host = caller.name;
            PERFORM zipf.replace_totals(old_totals, new_totals);
        END IF;
        -- A host that schema 1 enrolled has no token until its first direct call.
        IF caller.token_hash IS NULL AND token IS NOT NULL THEN
            UPDATE zipf.host SET token_hash = sha256(token) WHERE name = caller.name;
        END IF;
    END IF;
    SELECT signed_text INTO STRICT manifest FROM zipf.manifest;
    IF totals_prefix IS NOT NULL THEN
        SELECT json_object_agg(name, value) INTO fleet_totals FROM zipf.total
        WHERE name >= totals_prefix AND name < totals_prefix || '~';
    END IF;
END $$;

-- Returns one chunk of a list. `is_busy` is true if too many hosts are downloading.
CREATE FUNCTION zipf.read_list_chunk(
    schema_version integer, token bytea, list_digest bytea, requested_index integer,
    OUT chunk bytea, OUT is_busy boolean)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    caller zipf.host := zipf.identify_host(schema_version, token);
    last_index integer := (SELECT max(chunk_index) FROM zipf.list_chunk WHERE digest = list_digest);
BEGIN
    is_busy := false;
    IF last_index > 0 THEN
        UPDATE zipf.download SET host = caller.name, expiry = now() + interval '1 minute' * (requested_index < last_index)::integer
        WHERE slot = (SELECT slot FROM zipf.download WHERE host = caller.name OR expiry <= now()
                      ORDER BY (host = caller.name) IS TRUE DESC LIMIT 1 FOR UPDATE SKIP LOCKED);
        is_busy := NOT FOUND;
    END IF;
    SELECT contents INTO chunk FROM zipf.list_chunk WHERE digest = list_digest AND chunk_index = requested_index AND NOT is_busy;
END $$;
