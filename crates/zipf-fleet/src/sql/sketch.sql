-- Maintains the sketch. It computes no noise floor, limit or verdict.
-- schema.rs replaces each name between at-signs with the Rust constant.

-- Returns the big-endian 32-bit word at index `n` of a digest.
CREATE FUNCTION zipf.word(digest bytea, n integer) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$
    SELECT get_byte(digest, 4 * n)::bigint << 24 | (get_byte(digest, 4 * n + 1) << 16)
        | (get_byte(digest, 4 * n + 2) << 8) | get_byte(digest, 4 * n + 3)
$$;

-- Returns a cell's geometric noise: at least k with probability 2^(-k/2). It is derived from the
-- secret, because sampling it for every cell would block the fleet for minutes.
CREATE FUNCTION zipf.noise(secret bytea, cell_index integer) RETURNS integer
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    digest bytea := sha256(secret || int4send(cell_index));
BEGIN
    RETURN floor(-2 * ln((zipf.word(digest, 0) + 1) / 4294967296::float8) / ln(2::float8));
END $$;

CREATE FUNCTION zipf.estimate(cells integer[]) RETURNS integer
LANGUAGE sql IMMUTABLE AS $$ SELECT least(cells[1], cells[2], cells[3], cells[4]) $$;

-- Returns a fingerprint's four cells, noise included. If `is_increment`, it then increments them.
CREATE FUNCTION zipf.access_cells(target zipf.generation, fingerprint bytea, is_increment boolean) RETURNS integer[]
LANGUAGE plpgsql AS $$
DECLARE
    digest bytea := sha256(target.secret || fingerprint);
    parity integer := target.number % 2;
    cells integer[];
    cell_index integer;
    block_id integer;
    element integer;
    cell_value integer;
BEGIN
    FOR sketch_row IN 0..3 LOOP
        cell_index := sketch_row * target.width + zipf.word(digest, sketch_row) % target.width;
        block_id := cell_index / 256;
        element := cell_index % 256 + 1;
        -- Naming the partition saves two thirds of a statement's time.
        IF is_increment AND parity = 0 THEN
            UPDATE zipf.block_0 SET counts[element] = counts[element] + 1 WHERE slot = 0 AND id = block_id
            RETURNING counts[element] - 1 INTO STRICT cell_value;
        ELSIF is_increment THEN
            UPDATE zipf.block_1 SET counts[element] = counts[element] + 1 WHERE slot = 1 AND id = block_id
            RETURNING counts[element] - 1 INTO STRICT cell_value;
        ELSIF parity = 0 THEN
            SELECT counts[element] INTO STRICT cell_value FROM zipf.block_0 WHERE slot = 0 AND id = block_id;
        ELSE
            SELECT counts[element] INTO STRICT cell_value FROM zipf.block_1 WHERE slot = 1 AND id = block_id;
        END IF;
        cells := cells || cell_value + zipf.noise(target.secret, cell_index);
    END LOOP;
    RETURN cells;
END $$;

-- Adds `estimates` to a generation's estimate histogram.
CREATE FUNCTION zipf.add_to_tally(generation_number bigint, estimates integer[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO zipf.step AS old
    SELECT generation_number, 4, estimate + edge, sum(1 - 2 * edge)
    FROM unnest(estimates) estimate, generate_series(0, 1) edge GROUP BY 3
    ON CONFLICT (generation, part, level) DO UPDATE SET amount = old.amount + excluded.amount;
    DELETE FROM zipf.step WHERE generation = generation_number AND part = 4 AND amount = 0
        AND level IN (SELECT estimate + edge FROM unnest(estimates) estimate, generate_series(0, 1) edge);
END $$;

-- Merges the recent submissions into the snapshot, and deletes expired deduplication entries.
CREATE FUNCTION zipf.renew_snapshot(cells integer[], acceptances bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    newest bigint := (SELECT max(number) FROM zipf.generation);
    recent_count integer := cardinality(cells) / 4;
BEGIN
    INSERT INTO zipf.step AS old
    SELECT newest, (cell_ordinal - 1) % 4, cell, count(*) FROM unnest(cells) WITH ORDINALITY AS recent_cell (cell, cell_ordinal)
    WHERE cell < @LEVEL_COUNT@ GROUP BY 2, 3
    ON CONFLICT (generation, part, level) DO UPDATE SET amount = old.amount + excluded.amount;
    PERFORM zipf.add_to_tally(newest, array(
        SELECT zipf.estimate(cells[4 * n - 3 : 4 * n]) FROM generate_series(1, recent_count) n));
    UPDATE zipf.generation SET choices = choices + recent_count, accepted = accepted + acceptances
    WHERE number = newest;
    UPDATE zipf.site SET snapshot = snapshot + 1, recent_cells = '{}', recent_accepted = 0;
    DELETE FROM zipf.repeat WHERE tag = ANY (array(
        SELECT tag FROM zipf.repeat WHERE expires <= now() ORDER BY expires LIMIT 1000));
END $$;

-- Starts a generation, and deletes all but the one before it. If `requested_capacity` is NULL, it
-- has the newest generation's capacity, doubled if that one filled within a year.
CREATE FUNCTION zipf.start_generation(requested_capacity bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    now_seconds bigint := extract(epoch FROM now());
    newest zipf.generation;
    target zipf.generation;
BEGIN
    SELECT * INTO newest FROM zipf.generation ORDER BY number DESC LIMIT 1;
    target.number := coalesce(newest.number, 0) + 1;
    target.capacity := coalesce(requested_capacity, least(@MAX_CAPACITY@, newest.capacity
        << (newest.choices >= newest.capacity AND now_seconds - newest.started < 365 * 86400)::integer));
    target.width := 2;
    WHILE target.width < 2 * target.capacity LOOP
        target.width := 2 * target.width;
    END LOOP;
    target.secret := uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid());

    DELETE FROM zipf.generation WHERE number < newest.number;
    DELETE FROM zipf.account WHERE generation < newest.number AND attempt_expiry <= now();
    INSERT INTO zipf.generation VALUES (target.number, target.capacity, target.width, now_seconds, target.secret);
    EXECUTE format('TRUNCATE zipf.block_%s', target.number % 2);
    INSERT INTO zipf.block SELECT target.number % 2, id, array_fill(0, ARRAY[256])
    FROM generate_series(0, (4 * target.width - 1) / 256) id;
    PERFORM zipf.add_to_tally(target.number, array(
        SELECT min(zipf.noise(uuid_send(gen_random_uuid()), sketch_row))
        FROM generate_series(1, @DUMMY_SAMPLE_COUNT@) dummy_sample, generate_series(0, 3) sketch_row
        GROUP BY dummy_sample));
    UPDATE zipf.site SET snapshot = snapshot + 1;
END $$;

-- Returns the active generations as JSON, oldest first.
CREATE FUNCTION zipf.snapshot() RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT json_agg(json_build_object(
        'number', number, 'capacity', capacity, 'started', started,
        'choices', choices, 'accepted', accepted,
        'steps', (SELECT json_agg(ARRAY[part, level, amount] ORDER BY part, level)
                  FROM zipf.step WHERE generation = number)
    ) ORDER BY number)::text FROM zipf.generation
$$;
