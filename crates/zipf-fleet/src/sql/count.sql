-- The functions with which a host counts submissions, and their rate limiter.

-- Returns how many of `requested_count` requests the host may make now, and charges for them. The
-- burst size is one hour's allowance. `meter` holds the Unix time, in microseconds, up to which
-- the allowance is consumed. It is a sequence, because a rollback does not revert a sequence.
CREATE FUNCTION zipf.allow(caller zipf.host, requested_count integer) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    hour_micros constant bigint := 3600000000;
    request_micros bigint := hour_micros / caller.per_hour;
    now_micros bigint := extract(epoch FROM clock_timestamp()) * 1000000;
    spent_until_micros bigint := greatest(pg_sequence_last_value(caller.meter::regclass), now_micros);
    allowed_count integer := greatest(0, least(requested_count, caller.per_hour, (now_micros + hour_micros - spent_until_micros) / request_micros));
BEGIN
    IF allowed_count > 0 THEN
        PERFORM setval(caller.meter::regclass, spent_until_micros + allowed_count * request_micros);
    END IF;
    RETURN allowed_count;
END $$;

-- Returns the calling host. `token` identifies it if the session belongs to a connection pooler.
CREATE FUNCTION zipf.identify_host(schema_version integer, token bytea) RETURNS zipf.host
LANGUAGE plpgsql AS $$
DECLARE
    caller zipf.host;
    actual_version integer;
BEGIN
    SELECT version INTO STRICT actual_version FROM zipf.site;
    IF schema_version IS DISTINCT FROM actual_version THEN
        RAISE 'the fleet has schema % and this host expects %: upgrade the older of the two',
            actual_version, schema_version;
    END IF;
    SELECT * INTO caller FROM zipf.host WHERE role = session_user;
    IF caller.is_pooler THEN
        SELECT * INTO caller FROM zipf.host WHERE token_hash = sha256(token) AND NOT is_pooler;
    END IF;
    IF caller.name IS NULL THEN
        RAISE 'this host is not enrolled, or was revoked: run `zipfctl fleet enroll`';
    END IF;
    RETURN caller;
END $$;

-- Counts submissions in order, up to the host's allowance, and returns the estimate of each.
--
-- `numbers` are ascending sequence numbers within a stream. One that the stream has passed is not
-- counted, so a call is idempotent. Number 0 is a query. `acceptances` is the stream's total,
-- or 0 if it is unchanged. A call that has neither takes no lock.
-- `events` are 0 for none, 1 for a change, 2 for a login and 3 for a reset. A login is counted only
-- if its account's password has not been; `change_dates` is NULL where its date is unknown. A change
-- is not counted once its account has `attempt_limits` attempts, unless that is 0.
-- `outcomes` are 0 for not counted, 1 for counted, and 2 for a change past its attempt limit.
CREATE FUNCTION zipf.count_submissions(
    schema_version integer, token bytea, host_key_check bytea, memory_kib integer, passes integer,
    stream_id bigint, acceptances bigint, known_snapshot bigint,
    numbers bigint[], fingerprints bytea[], tags bytea[],
    events integer[], account_keys bytea[], change_dates integer[], attempt_limits bigint[],
    OUT estimates integer[], OUT outcomes integer[],
    OUT snapshot_number bigint, OUT since_snapshot integer, OUT new_snapshot text)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan
-- A plan that was made while a table was empty must still use its index when the table has grown.
SET enable_seqscan = off SET jit = off AS $$
DECLARE
    caller zipf.host := zipf.identify_host(schema_version, token);
    today integer := extract(epoch FROM now())::bigint / 86400;
    is_write boolean := cardinality(numbers) > 0 OR acceptances > 0;
    site_row zipf.site;
    stream_row zipf.stream;
    account_row zipf.account;
    newest zipf.generation;
    previous zipf.generation;
    initial_counted bigint;
    claimed_accepted bigint;
    account_event integer;
    account_key bytea;
    dedup_key bytea;
    is_new boolean;
    outcome integer;
    cells integer[];
    previous_cells integer[];
    summed_estimate integer;
BEGIN
    IF (length(host_key_check) = 32 AND memory_kib > 0 AND passes > 0 AND stream_id IS NOT NULL
        AND acceptances IS NOT NULL AND cardinality(numbers) <= @MAX_CALL_SIZE@) IS NOT TRUE THEN
        RAISE 'malformed call';
    END IF;
    IF NOT is_write THEN
        SELECT * INTO STRICT site_row FROM zipf.site;
    END IF;
    IF is_write OR site_row.key_check IS NULL THEN
        SELECT * INTO STRICT site_row FROM zipf.site FOR UPDATE;
    END IF;
    IF site_row.key_check IS NULL THEN
        UPDATE zipf.site SET key_check = host_key_check, hash_memory_kib = memory_kib, hash_passes = passes;
    ELSIF host_key_check <> site_row.key_check THEN
        RAISE 'wrong key: the fleet uses another one. Run `zipfctl fleet join` with a new bundle';
    ELSIF (memory_kib, passes) <> (site_row.hash_memory_kib, site_row.hash_passes) THEN
        RAISE 'hash parameter mismatch: the fleet has hash_memory_kib = % and hash_passes = %. Set those, and run `zipfctl reset --keep-key`',
            site_row.hash_memory_kib, site_row.hash_passes;
    END IF;

    estimates := '{}';
    outcomes := '{}';
    snapshot_number := site_row.snapshot;
    IF is_write THEN
        SELECT * INTO stream_row FROM zipf.stream WHERE host = caller.name AND id = stream_id;
        IF NOT FOUND THEN
            stream_row := ROW(caller.name, stream_id, 0, 0, 0, NULL);
        END IF;
        initial_counted := stream_row.counted;
        FOR newest IN SELECT * FROM zipf.generation ORDER BY number LOOP
            previous := coalesce(previous, newest);
        END LOOP;

        FOR request_index IN 1..zipf.allow(caller, cardinality(numbers)) LOOP
            account_event := events[request_index];
            account_key := account_keys[request_index];
            IF (length(fingerprints[request_index]) = 32 AND length(tags[request_index]) = 16 AND length(account_key) = 16
                AND numbers[request_index] >= 0 AND account_event BETWEEN 0 AND 3) IS NOT TRUE THEN
                RAISE 'malformed call';
            END IF;
            -- Bound to the fingerprint, so that a host cannot cache an estimate for another password.
            dedup_key := sha256(tags[request_index] || fingerprints[request_index]);
            SELECT estimate INTO summed_estimate FROM zipf.repeat WHERE tag = dedup_key AND expires > now();
            is_new := numbers[request_index] > stream_row.last_number;
            stream_row.last_number := greatest(stream_row.last_number, numbers[request_index]);
            outcome := (is_new AND summed_estimate IS NULL)::integer;

            IF account_event = 3 THEN
                UPDATE zipf.account SET generation = 0 WHERE key = account_key;
            ELSIF account_event > 0 AND is_new THEN
                SELECT * INTO account_row FROM zipf.account WHERE key = account_key;
                IF (account_row.attempt_expiry > now()) IS NOT TRUE THEN
                    account_row.attempt_count := 0;
                    account_row.attempt_expiry := now() + interval '24 hours' * (account_event = 1)::integer;
                END IF;
                IF account_event = 2 AND account_row.generation >= previous.number
                    AND account_row.change_date >= least(coalesce(change_dates[request_index], 0), today) THEN
                    outcome := 0;
                ELSIF account_event = 1 AND outcome = 1
                    AND attempt_limits[request_index] BETWEEN 1 AND account_row.attempt_count THEN
                    outcome := 2;
                ELSE
                    INSERT INTO zipf.account VALUES (account_key, newest.number + (newest.choices >= newest.capacity)::integer,
                        least(change_dates[request_index], today),
                        account_row.attempt_count + outcome * (account_event = 1)::integer, account_row.attempt_expiry)
                    ON CONFLICT (key) DO UPDATE SET generation = excluded.generation, change_date = excluded.change_date,
                        attempt_count = excluded.attempt_count, attempt_expiry = excluded.attempt_expiry;
                END IF;
            END IF;

            IF outcome = 1 AND newest.choices >= newest.capacity THEN
                PERFORM zipf.start_generation(NULL);
                previous := newest;
                SELECT * INTO STRICT newest FROM zipf.generation WHERE number = previous.number + 1;
            END IF;
            IF summed_estimate IS NULL THEN
                cells := zipf.access_cells(newest, fingerprints[request_index], outcome = 1);
                summed_estimate := zipf.estimate(cells);
                IF previous.number < newest.number THEN
                    previous_cells := zipf.access_cells(previous, fingerprints[request_index], false);
                    summed_estimate := summed_estimate + zipf.estimate(previous_cells);
                END IF;
            END IF;
            IF outcome = 1 THEN
                INSERT INTO zipf.repeat VALUES (dedup_key, summed_estimate, now() + interval '24 hours')
                ON CONFLICT (tag) DO UPDATE SET estimate = excluded.estimate, expires = excluded.expires;
                stream_row.counted := stream_row.counted + 1;
                site_row.recent_cells := site_row.recent_cells || cells;
                -- Every 64 submissions, or sooner if 64 would change a small sketch's noise floor.
                IF cardinality(site_row.recent_cells) / 4
                    >= least(64, 1 + newest.capacity / 64, newest.capacity - newest.choices) THEN
                    PERFORM zipf.renew_snapshot(site_row.recent_cells, site_row.recent_accepted);
                    newest.choices := newest.choices + cardinality(site_row.recent_cells) / 4;
                    site_row.recent_cells := '{}';
                    site_row.recent_accepted := 0;
                END IF;
            END IF;
            estimates := estimates || summed_estimate;
            outcomes := outcomes || outcome;
        END LOOP;

        -- A host's acceptances are capped by its counted submissions.
        claimed_accepted := least(greatest(acceptances, stream_row.accepted), stream_row.counted);
        IF cardinality(estimates) > 0 OR claimed_accepted > stream_row.accepted THEN
            IF stream_row.last_seen IS NULL THEN
                DELETE FROM zipf.stream WHERE host = caller.name AND id IN (
                    SELECT id FROM zipf.stream WHERE host = caller.name ORDER BY last_seen DESC OFFSET 100);
            END IF;
            INSERT INTO zipf.stream VALUES (caller.name, stream_id, stream_row.last_number, stream_row.counted, claimed_accepted, now())
            ON CONFLICT (host, id) DO UPDATE SET last_number = excluded.last_number,
                counted = excluded.counted, accepted = excluded.accepted, last_seen = excluded.last_seen;
            UPDATE zipf.host SET choices = choices + stream_row.counted - initial_counted, last_seen = now()
            WHERE name = caller.name;
            UPDATE zipf.site SET recent_cells = site_row.recent_cells,
                recent_accepted = site_row.recent_accepted + claimed_accepted - stream_row.accepted
            RETURNING snapshot INTO snapshot_number;
        END IF;
    END IF;

    since_snapshot := cardinality(site_row.recent_cells) / 4;
    IF snapshot_number IS DISTINCT FROM known_snapshot THEN
        new_snapshot := zipf.snapshot();
    END IF;
END $$;

-- Clears an account's attempts, and returns how many there were.
CREATE FUNCTION zipf.reset_attempts(schema_version integer, token bytea, account_key bytea, OUT cleared_count integer)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM zipf.identify_host(schema_version, token);
    PERFORM FROM zipf.site FOR UPDATE;
    cleared_count := coalesce((SELECT attempt_count FROM zipf.account WHERE key = account_key AND attempt_expiry > now()), 0);
    UPDATE zipf.account SET attempt_count = 0 WHERE key = account_key;
END $$;

-- The entry point of schema 1. A host that still calls it shows this message.
CREATE FUNCTION zipf.count_choices(integer, bytea, integer, integer, bigint, bigint[], bytea[], bytea[], bigint, bigint)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'the fleet has schema @SCHEMA_VERSION@ and this host expects 1: upgrade pam_zipf on this host';
END $$;
